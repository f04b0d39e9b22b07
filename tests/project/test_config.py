import shutil

import pytest

from promptc.diagnostics.model import Refusal
from promptc.project.config import ProjectError, find_project
from tests.project.driving import build, contents, errors


def refusals(project, toml):
    project.write("promptc.toml", toml)
    with pytest.raises(Refusal) as caught:
        find_project(project.root)
    return caught.value.diagnostics


def test_an_empty_config_is_found_from_a_subfolder(project):
    project.write("promptc.toml", "")
    found = find_project(project.prompt("Hi", name="deep/er/p").parent)
    assert (found.root, found.source, found.out) == (project.root, "prompts", "build")
    assert (found.settings.model, found.settings.max_tokens) == (None, 4096)


def test_no_config_names_init(tmp_path):
    with pytest.raises(ProjectError, match="promptc init"):
        find_project(tmp_path)


def test_a_config_from_windows_is_read(project):
    project.write("promptc.toml", "\ufeffsource = 'şablonlar'\r\n[vars]\r\na = '''x\r\ny'''\r\n")
    project.write("şablonlar/p.prompt.j2", "{{ a }}")
    assert project.load()["p"].render().text == "x\ny"


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("modle = 'a/b'", "did you mean 'model'"),
        ("[trafic]", "did you mean 'traffic'"),
        ("[traffic]\nrequest_per_day = 1", "did you mean 'requests_per_day'"),
        ("[labels.p]\nlive = 1", "put it in quotes"),
        ("[labels.p]\n'a@b' = '1'", "cannot be a name"),
        ("[prices.'a/b']\ninput = -1", "from 0"),
        ("[prices.sonnet]", "provider/model"),
        ("[models.'a/b']\nminimum_token = 1", "did you mean 'minimum_tokens'"),
        ("[models.'a/b']\nttls = ['2h']", "list of TTLs"),
        ("source = '../prompts'", "outside the project"),
        ("source = '/prompts'", "outside the project"),
        ("source = 'a\\b'", "forward slashes"),
        ("out = 'prompts/'", "holds the sources"),
        ("out = '.'", "holds the sources"),
        ("out = '.promptc'", "disposable"),
    ],
)
def test_a_faulty_config_says_where_and_how_to_repair_it(project, toml, said):
    [found] = refusals(project, toml)
    assert (found.file, found.line) == ("promptc.toml", 1 + toml.count("\n"))
    assert said in f"{found.message}\n{found.help}"


def test_all_faults_of_a_config_come_together(project):
    found = refusals(project, "ot = 'x'\nmax_tokens = -1\n[jinja]\nundefined = 'lax'")
    assert [diagnostic.line for diagnostic in found] == [1, 2, 4]


def test_traffic_and_prices_never_change_an_artifact(project):
    project.prompt("Hi")
    build(project)
    before = contents(project.root / "build")
    with (project.root / "promptc.toml").open("a") as config:
        config.write("[traffic]\nrequests_per_day = 9\n[prices.'a/b']\ninput = 1.5\n")
    project.prompt("Hi", "[traffic]\ntenants = 3")
    build(project)
    assert contents(project.root / "build") == before


def test_an_unknown_model_warns_once_until_its_rules_are_given(project):
    project.prompt("Hi", name="a")
    project.prompt("Hi", name="b")
    project.write("promptc.toml", "model = 'anthropic/claude-saga-9'\n")
    assert [d["file"] for d in project.diagnostics() if d["rule"] == "unknown-model"] == [
        "promptc.toml"
    ]
    project.write(
        "promptc.toml", "model = 'anthropic/claude-saga-9'\n[models.'anthropic/claude-saga-9']"
    )
    assert "unknown-model" not in [found["rule"] for found in project.diagnostics()]


def test_labels_choose_among_versions(project):
    for name in ("evals/ölçü@1", "evals/ölçü@2.1-rc"):
        project.prompt(name, name=name)
    project.write("promptc.toml", "[labels.'evals/ölçü']\nlive = '1'\ncanary = '2.1-rc'")
    prompts = project.load()
    assert prompts["evals/ölçü"].render().text == "evals/ölçü@1"
    assert prompts["evals/ölçü@canary"].render().text == "evals/ölçü@2.1-rc"


@pytest.mark.parametrize(
    ("names", "toml", "said"),
    [
        (["a/p@1", "a/p@2"], "", '[labels."a/p"]\nlive = "1"'),
        (["p@1", "p@2"], "labels.p.canary = '2'", "which is live"),
        (["p"], "labels.p.live = '3'", "no version '3'"),
        (["support"], "labels.suport.live = '1'", "did you mean 'support'"),
        (["p"], "labels.p.1 = '1'", "also a version"),
        (["p", "p@1"], "", "are both p@1"),
        (["Support", "support"], "", "differ only in case"),
        (["Support", "support@1"], "", "differ only in case"),
        (["Evals/a", "evals/b"], "", "differ only in case"),
        (["caf\xe9", "cafe\u0301"], "", "accents"),
        (["p@"], "", "an @ and a version"),
        (["a@b/p"], "", "an @ and a version"),
        (["why?"], "", "every system"),
        (["aux/p"], "", "every system"),
        (["\udcff"], "", "UTF-8"),
    ],
    ids=ascii,
)
def test_a_name_or_label_that_could_mislead_is_refused(project, names, toml, said):
    project.write("promptc.toml", toml)
    for name in names:
        project.prompt("Hi", name=name)
    [found] = errors(project)
    assert said in f"{found['message']}\n{found['help']}"
    assert not (project.root / "build").exists()


def test_litter_is_skipped_and_a_near_miss_is_named(project):
    project.prompt("Hi")
    for name in ("._p.prompt.j2", ".old/q.prompt.j2", "p.prompt.j2~", "r.prompt.j2.txt"):
        project.write(f"prompts/{name}", b"\xff")
    skipped = [found["file"] for found in project.diagnostics() if found["rule"] == "skipped-file"]
    assert skipped == ["prompts/r.prompt.j2.txt"]
    assert list(project.manifest()["prompts"]) == ["p"]


def test_the_root_can_be_the_source_folder(project):
    project.write("promptc.toml", "source = '.'")
    project.write(
        "p.prompt.j2", "{{ all | length }}".join(["+++\ndata.all = '**/*.json'\n+++\n", ""])
    )
    project.write("a.json", "1")
    project.write("venv/pyvenv.cfg", "")
    project.write("venv/lib/other.prompt.j2", "{{ broken")
    build(project)
    assert project.load()["p"].render().text == "1"


def test_a_missing_source_folder_prunes_nothing(project):
    project.prompt("Hi")
    build(project)
    shutil.rmtree(project.root / "prompts")
    result = project.run("build")
    assert (result.exit_code, "source folder" in result.output) == (2, True)
    assert (project.root / "build/p@1.json").exists()


@pytest.mark.parametrize(
    ("body", "header"),
    [
        ("{% include '../../outside/note.json' %}", ""),
        ("{% include 'OUTSIDE/note.json' %}", ""),
        ("{% include 'link.json' %}", ""),
        ("{% include 'linked/note.json' ignore missing %}", ""),
        ("{% include '.note.json' ignore missing %}", ""),
        ("{{ x }}", "data.x = 'link.json'"),
        ("{{ x }}", "data.x = '*.json'"),
        ("{{ x }}", "data.x = 'linked/*.json'"),
        ("{{ x }}", "data.x = '../../outside/*.json'"),
        ("Hi", "tools = ['link.json']"),
        ("Hi", "output_schema = '../../outside/note.json'"),
    ],
)
def test_a_build_reads_nothing_outside_the_project(project, tmp_path, body, header):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "note.json").write_text('{"name": "private"}')
    folder = project.prompt(body.replace("OUTSIDE", str(outside)), header).parent
    (folder / "link.json").symlink_to(outside / "note.json")
    (folder / "linked").symlink_to(outside)
    result = project.run("build")
    assert result.exit_code == 1
    assert "private" not in result.output


@pytest.mark.parametrize("name", ["promptc.toml", "prompts", "build"])
def test_a_link_out_of_the_project_is_not_followed(project, tmp_path, name):
    project.prompt("Hi")
    build(project)
    (project.root / name).rename(tmp_path / name)
    (project.root / name).symlink_to(tmp_path / name)
    with pytest.raises(ProjectError, match="symbolic link"):
        find_project(project.root)
