import os
import shutil
import sys
from unicodedata import normalize

import pytest

import promptc
from tests.project.driving import build, commit, contents, finish, git, start
from tests.projects import POLICY, REPOSITORY, ScratchProject

AWKWARD = {
    "prompts/ölçü/iade.prompt.j2": """\
+++
tools = ["tools/*.json"]
[vars]
at = 2027-01-04T23:30:00Z
[data]
pages = "ölçü/*.md"
[inputs]
plan = { choices = ["b", "a", "c"] }
beta = "boolean"
question = "string"
+++
{% system %}
{% for path, text in pages.items() %}{{ path }}: {{ text }}{% endfor %}
{% include "ölçü/iade_politikası.md" %}
{{ at }} {{ 1234567.5 }} {{ "ıİ" | upper }} {{ ["b", "a", "b"] | unique | join }}
{{ plan }} {{ beta }}
{% endsystem %}
{% user %}{{ question }}{% enduser %}
""",
    "prompts/ölçü/iade_politikası.md": POLICY,
    "prompts/ölçü/Z.md": "Z\n",
    "prompts/ölçü/çay.md": "Ç\n",
}
EXAMPLES = {f"prompts/{name}": data for name, data in contents(REPOSITORY / "prompts").items()}
SOURCES = {
    "promptc.toml": (REPOSITORY / "promptc.toml").read_bytes(),
    **EXAMPLES,
    **{name: text.encode() for name, text in AWKWARD.items()},
}
OTHER_PYTHONS = os.environ.get("PROMPTC_OTHER_PYTHONS", "").split(os.pathsep)


def lay_out(root, sources):
    project = ScratchProject(root)
    for name, data in sources:
        project.write(name, data)
    return project


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    project = lay_out(tmp_path_factory.mktemp("reference"), SOURCES.items())
    finish(start(project.root, env={"TZ": "UTC", "PYTHONHASHSEED": "1", "LC_ALL": "C.UTF-8"}))
    return contents(project.root / "build")


@pytest.mark.parametrize("python", [sys.executable, *OTHER_PYTHONS])
def test_the_same_sources_give_the_same_bytes_anywhere(tmp_path, reference, python):
    if not python:
        pytest.skip("PROMPTC_OTHER_PYTHONS names no other interpreter")
    # In the opposite order, with a Windows checkout's line ends and a Mac's names.
    sources = [(normalize("NFD", n), data.replace(b"\n", b"\r\n")) for n, data in SOURCES.items()]
    project = lay_out(tmp_path / "başka bir yer", reversed(sources))
    elsewhere = {
        "TZ": "Pacific/Kiritimati",
        "PYTHONHASHSEED": "4242",
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
    }
    for cache in ("cold", "warm"):
        finish(start(project.root / "prompts/tools", python=python, env=elsewhere, umask=0o077))
        assert contents(project.root / "build") == reference, cache


def test_a_committed_build_survives_autocrlf(project, tmp_path):
    project.prompt("One\nTwo", name="deep/p")
    build(project)
    git(project.root, "init")
    commit(project.root)
    assert ".promptc" not in git(project.root, "ls-files").stdout
    git(tmp_path, "clone", "-c", "core.autocrlf=true", "project", "clone")
    clone = tmp_path / "clone"
    assert b"\r\n" in (clone / "prompts/deep/p.prompt.j2").read_bytes()
    assert contents(clone / "build") == contents(project.root / "build")
    project.root = clone
    assert project.run("build", "--check").exit_code == 0


def test_a_build_whose_line_ends_were_changed_still_loads_and_checks(project):
    project.prompt("One\nTwo")
    build(project)
    for name, data in contents(project.root / "build").items():
        project.write(f"build/{name}", data.replace(b"\n", b"\r\n"))
    assert project.run("build", "--check").exit_code == 0
    assert promptc.load(project.root / "build")["p"].render().text == "One\nTwo"


def merge_edits(project, ours, theirs):
    for name in "abc":
        project.prompt(POLICY, name=name)
    build(project)
    git(project.root, "init")
    commit(project.root)
    for branch, (name, text) in {"theirs": theirs, "ours": ours}.items():
        git(project.root, "checkout", "-b", branch, "main")
        project.prompt(text, name=name)
        build(project)
        commit(project.root)
    return git(project.root, "merge", "--no-edit", "theirs", check=False)


@pytest.mark.parametrize(("ours", "theirs"), ["ab", "bc", "cd"])
def test_edits_to_different_prompts_merge_cleanly(project, ours, theirs):
    merge = merge_edits(project, (ours, f"Ours. {POLICY}"), (theirs, "Theirs."))
    assert merge.returncode == 0, merge.stdout
    assert project.run("build", "--check").exit_code == 0


def test_a_build_repairs_conflict_markers(project):
    merge_edits(project, ("a", f"Ours.\n{POLICY}"), ("a", f"{POLICY}Theirs.\n"))
    for name in ("manifest.json", "a@1.json"):
        assert b"<<<<<<<" in (project.root / "build" / name).read_bytes()
    assert project.load()["a"].render().text == f"Ours.\n{POLICY}Theirs."
    repaired = contents(project.root / "build")
    shutil.rmtree(project.root / "build")
    build(project)
    assert contents(project.root / "build") == repaired


def test_a_conflicted_artifact_of_a_removed_prompt_is_pruned(project):
    merge_edits(project, ("a", "Ours."), ("a", "Theirs."))
    (project.root / "prompts/a.prompt.j2").unlink()
    assert build(project).removed == ["a@1.json"]
