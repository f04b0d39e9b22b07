import shutil

import pytest

from promptc.errors import LoadError
from promptc.project.config import ProjectError, find_project
from promptc.project.snapshots import current_build, previous_build, snapshot_at
from tests.project.driving import build, commit, contents, git
from tests.projects import ScratchProject


def texts(snapshot):
    return {ref: artifact.segments[0].content for ref, artifact in snapshot.artifacts.items()}


def at(project, against, **options):
    return snapshot_at(find_project(project.root), against, **options)


def test_the_previous_build_is_the_last_that_differed(project):
    found = find_project(project.root)
    assert current_build(found) is None
    for name in "abc":
        project.prompt(f"old {name}", name=name)
    build(project)
    assert previous_build(found) is None
    project.prompt("new a", name="a")
    (project.root / "prompts/c.prompt.j2").unlink()
    changed = current_build(found).source_changed
    assert [changed(f"prompts/{name}.prompt.j2") for name in "abz"] == [True, False, None]
    build(project)
    build(project)
    assert texts(current_build(found)) == {"a@1": "new a", "b@1": "old b"}
    assert texts(previous_build(found)) == {"a@1": "old a", "b@1": "old b", "c@1": "old c"}
    assert previous_build(found).source_changed("prompts/a.prompt.j2")


def test_a_build_from_elsewhere_has_no_previous_one(project):
    for text in ("one", "two"):
        project.prompt(text)
        build(project)
    shutil.rmtree(project.root / "build")
    project.prompt("three")
    build(project)
    assert previous_build(find_project(project.root)) is None


def test_an_artifact_that_the_manifest_does_not_list_is_noticed(project):
    project.prompt("one")
    build(project)
    manifest = (project.root / "build/manifest.json").read_bytes()
    project.prompt("two")
    build(project)
    project.write("build/manifest.json", manifest)
    with pytest.raises(LoadError, match="promptc build"):
        texts(current_build(find_project(project.root)))


@pytest.fixture
def nested(tmp_path):
    """A project in a subfolder of its repository, with a build committed on main."""
    project = ScratchProject(tmp_path / "repository/services/dükkan [1]")
    project.write("prompts/ş.md", "one")
    project.prompt("{% include 'ş.md' %}", name="ç/p")
    build(project)
    git(tmp_path / "repository", "init")
    commit(project.root)
    return project


def test_a_revision_gives_its_committed_artifacts_and_touches_nothing(nested, tmp_path):
    nested.write("prompts/ş.md", "committed, but not built")
    commit(nested.root)
    nested.write("prompts/ş.md", "not committed")
    before = contents(tmp_path)
    snapshot = at(nested, "main")
    assert (texts(snapshot), snapshot.compiled) == ({"ç/p@1": "one"}, False)
    assert snapshot.title.startswith("main (")
    assert snapshot.source_changed("prompts/ş.md")
    assert snapshot.source_changed("prompts/ç/p.prompt.j2") is False
    assert contents(tmp_path) == before


def test_a_revision_without_artifacts_is_compiled_with_its_own_config(nested):
    shutil.rmtree(nested.root / "build")
    nested.write("promptc.toml", "source = '.'\nvars.word = 'two'")
    shutil.rmtree(nested.root / "prompts")
    for index in range(12):
        nested.write(f"q{index}.prompt.j2", f"{{{{ word }}}} {index}")
    commit(nested.root)
    nested.write("promptc.toml", "")
    snapshot = at(nested, "HEAD")
    assert snapshot.compiled
    assert texts(snapshot) == {f"q{index}@1": f"two {index}" for index in range(12)}


def test_a_revision_that_does_not_compile_is_an_error(nested):
    shutil.rmtree(nested.root / "build")
    nested.write("prompts/ş.md", "{{ now() }}")
    commit(nested.root)
    with pytest.raises(ProjectError, match=r"cannot be compiled.*prompts/ş\.md:1"):
        at(nested, "HEAD")


def test_before_the_project_existed_there_were_no_prompts(nested, tmp_path):
    later = ScratchProject(tmp_path / "repository/later")
    assert texts(at(later, "main")) == {}


def test_the_merge_base_leaves_out_what_main_did_since(nested):
    git(nested.root, "branch", "feature")
    nested.write("prompts/ş.md", "two")
    build(nested)
    commit(nested.root)
    git(nested.root, "checkout", "feature")
    assert texts(at(nested, "main")) == {"ç/p@1": "two"}
    assert texts(at(nested, "main", merge_base=True)) == {"ç/p@1": "one"}


def test_it_works_inside_a_git_hook(nested, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "repository/.git"))
    assert texts(at(nested, "HEAD")) == {"ç/p@1": "one"}


def test_a_shallow_clone_says_how_to_deepen_it(nested, tmp_path):
    git(nested.root, "checkout", "-b", "feature")
    nested.write("prompts/ş.md", "two")
    commit(nested.root)
    url = (tmp_path / "repository").as_uri()
    git(tmp_path, "clone", "--depth=1", "--no-single-branch", url, "clone")
    nested.root = tmp_path / "clone/services" / nested.root.name
    for ref, merge_base in (("HEAD~1", False), ("origin/main", True)):
        with pytest.raises(ProjectError, match="fetch-depth: 0"):
            at(nested, ref, merge_base=merge_base)
    with pytest.raises(ProjectError, match="did you mean 'origin/main'"):
        at(nested, "main")


@pytest.mark.parametrize("ref", ["mian", "--all", "main..HEAD", "^main", "HEAD^{tree}", "prompts"])
def test_an_unknown_revision_is_an_error(nested, ref):
    with pytest.raises(ProjectError, match="neither a git revision nor a folder"):
        at(nested, ref)


def test_a_folder_may_be_a_build_or_a_project(project, nested):
    assert texts(at(project, str(nested.root / "build"))) == {"ç/p@1": "one"}
    assert not at(project, str(nested.root)).compiled
    shutil.rmtree(nested.root / "build")
    assert texts(at(project, str(nested.root))) == {"ç/p@1": "one"}
    assert not (nested.root / "build").exists()
    with pytest.raises(ProjectError, match="not a folder with a build"):
        at(project, "main")
