import json

import pytest

from tests.diff.edits import git

SETUPTOOLS = '[build-system]\nbuild-backend = "setuptools.build_meta"\n[project]\nname = "a"\n'


@pytest.fixture
def empty(project):
    (project.root / "promptc.toml").unlink()
    return project


def test_every_step_that_it_suggests_works(empty):
    assert "promptc init" in empty.run("build").stderr
    assert empty.run("init").exit_code == 0
    assert empty.diagnostics() == []
    assert empty.run("diff").exit_code == empty.run("explain", "assistant").exit_code == 0
    request = json.loads(empty.run("render", "assistant", "--set", "question=Hi").stdout)
    assert "cache_control" in request["system"][-1]


def test_it_overwrites_nothing(empty):
    own = empty.write("prompts/partials/guidelines.md", "Mine.")
    empty.run("init")
    config = empty.write("promptc.toml", "# Mine.")
    assert empty.run("init").exit_code == 0
    assert (own.read_text(), config.read_text()) == ("Mine.", "# Mine.")


@pytest.mark.parametrize(
    ("files", "source", "out"),
    [
        ({"pyproject.toml": SETUPTOOLS.replace("setuptools", "hatchling")}, "prompts", "build"),
        ({".gitignore": "*.pyc\r\nbuild/\r\n"}, "prompts", "prompt-artifacts"),
        ({"build/app.js": ""}, "prompts", "prompt-artifacts"),
        ({"setup.py": "setup(packages=['a'])"}, "prompts", "prompt-artifacts"),
        ({"pyproject.toml": SETUPTOOLS, "src/a.py": ""}, "prompts", "prompt-artifacts"),
        ({"pyproject.toml": SETUPTOOLS, "a/__init__.py": ""}, "prompt-sources", "prompt-artifacts"),
    ],
)
def test_it_suits_an_existing_project(empty, files, source, out):
    for name, content in files.items():
        empty.write(name, content)
    empty.run("init")
    assert empty.run("build").exit_code == 0
    assert (empty.root / source / "assistant@1.prompt.j2").is_file()
    assert (empty.root / out / "assistant@1.json").is_file()


def test_it_asks_git_what_a_parent_folder_ignores(empty):
    git(empty.root, "init")
    empty.write(".gitignore", "[Bb]uild*\n")
    assert "git ignores build/" in empty.run("init", "services/shop").stdout
