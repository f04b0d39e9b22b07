import os
import random
import shutil

import pytest

from promptc.diagnostics.model import has_errors
from promptc.project import workers
from promptc.project.build import compile_project
from promptc.project.config import find_project
from promptc.project.output import write_build
from tests.project.driving import build, contents, finish, start
from tests.projects import MODEL, POLICY

BODIES = (
    "{% include 'shared.md' %}",
    "{% include 'extra/a.md' ignore missing %} {{ company }}",
    "{% include ['extra/b.md', 'shared.md'] %}",
    "+++\ndata.all = 'extra/*.md'\n+++\n{% for path in all %}{{ path }}{{ all[path] }}{% endfor %}",
    "+++\ntools = ['tools/*.json']\n+++\nUse them.",
    "+++\ninputs.n.choices = ['a', 'b']\n+++\n{% include 'extra/' ~ n ~ '.md' ignore missing %}.",
    "+++\ninputs.q = 'string'\n+++\n{{ q }}\n" + POLICY[:2000],
)
PROMPTS = [f"prompts/{name}.prompt.j2" for name in ("a", "b", "c@2", "d/a", "d/e", "f", "g", "h")]
PARTIALS = [f"prompts/{name}.md" for name in ("shared", "extra/a", "extra/b", "extra/c")]
TOOLS = ["prompts/tools/a.json", "prompts/tools/b.json"]


def compiled_count(project):
    counts = [0]
    compile_project(find_project(project.root), progress=lambda _, total: counts.append(total))
    return counts[-1]


def configure(project, rng):
    text = f"model = '{MODEL}'\nvars.company = {rng.choice(['1', '1.0', 'true'])}\n"
    project.write(
        "promptc.toml", f"{text}jinja.keep_trailing_newline = {rng.choice(['true', 'false'])}"
    )


def edit(project, rng):
    group = rng.choice([PROMPTS, PROMPTS, PARTIALS, PARTIALS, TOOLS])
    name, other = rng.sample(group, 2)
    path, word = project.root / name, rng.choice(["one", "two", "six"])
    match rng.choice(["write"] * 6 + ["rename", "delete", "configure", "damage"]):
        case "write" if group is PROMPTS:
            project.write(name, rng.choice(BODIES) + word)
        case "write":
            text = rng.choice([f"{word}\n", "{% include 'extra/c.md' ignore missing %}!"])
            project.write(name, f'{{"name": "{word}"}}' if group is TOOLS else text)
        case "rename" if path.exists():
            project.write(other, path.read_bytes())
            path.unlink()
        case "delete":
            path.unlink(missing_ok=True)
        case "configure":
            configure(project, rng)
        case "damage":
            for artifact in (project.root / "build").glob(f"{word[0].replace('o', 'a')}*@*"):
                artifact.write_bytes(artifact.read_bytes().replace(b"one", b"two"))
    # Nothing may hang on a time.
    for path in project.root.rglob("*"):
        os.utime(path, (0, 0))


@pytest.mark.parametrize("seed", range(4))
def test_an_incremental_build_equals_a_clean_one(project, tmp_path, seed):
    rng, written = random.Random(seed), 0
    configure(project, rng)
    for name, body in zip(PROMPTS, BODIES, strict=False):
        project.write(name, body)
    for _ in range(50):
        for name, text in {PARTIALS[0]: "x", PARTIALS[1]: "y", TOOLS[0]: '{"name": "t"}'}.items():
            if not (project.root / name).exists() and rng.random() < 0.7:
                project.write(name, text)
        edit(project, rng)
        clean = tmp_path / "clean"
        shutil.copytree(project.root, clean, ignore=shutil.ignore_patterns("build", ".promptc"))
        found = find_project(project.root)
        incremental, expected = compile_project(found), compile_project(find_project(clean))
        shutil.rmtree(clean)
        assert (incremental.files, incremental.diagnostics) == (
            expected.files,
            expected.diagnostics,
        )
        if not has_errors(incremental.diagnostics):
            write_build(found, incremental)
            written += 1
            on_disk = contents(project.root / "build")
            assert on_disk == {".gitattributes": on_disk[".gitattributes"], **expected.files}
    assert written >= 10


def test_only_the_prompts_that_an_edit_reaches_are_compiled(project):
    project.write("prompts/shared.md", "x")
    for name, body in {"a": BODIES[0], "b": BODIES[0], "c": "Alone."}.items():
        project.prompt(body, "traffic.tenants = [2, 1]", name=name)
    build(project)
    assert compiled_count(project) == 0
    assert compile_project(find_project(project.root)).traffic("a@1").tenants == (2, 1)
    project.write("prompts/shared.md", "y")
    assert compiled_count(project) == 2


def test_a_cache_from_another_place_is_not_trusted(project, tmp_path):
    project.prompt("Hi")
    build(project)
    project.root = project.root.rename(tmp_path / "moved")
    assert compiled_count(project) == 1


def test_a_build_with_nothing_to_do_leaves_the_heavy_libraries_alone(project):
    project.prompt("{{ rows }}", "data.rows = 'rows.yaml'")
    project.write("prompts/rows.yaml", "1")
    arguments = ("-X", "importtime", "-m", "promptc", "build")
    assert "jinja2" in finish(start(project.root, *arguments))
    lines = finish(start(project.root, *arguments)).splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert not imported & {"jinja2", "rich", "genai_prices", "ruamel.yaml", "multiprocessing"}


@pytest.mark.parametrize("threads", [1, 2], ids=["forked", "spawned"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_many_cores_give_what_one_does(project, monkeypatch, threads):
    project.write("prompts/shared.md", "x")
    for index in range(70):
        project.prompt(f"{BODIES[index % 3]} {index}", name=f"p{index}")
    found, builds = find_project(project.root), []
    monkeypatch.setattr(workers.threading, "active_count", lambda: threads)
    for cores in (1, 2):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, n=cores: range(n), raising=False)
        builds.append(compile_project(found))
    assert has_errors(builds[0].diagnostics)
    assert (builds[0].files, builds[0].diagnostics) == (builds[1].files, builds[1].diagnostics)
