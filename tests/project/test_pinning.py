import pytest

from promptc.diagnostics.model import Refusal
from promptc.errors import LoadError
from promptc.project.config import find_project
from promptc.project.pinning import pin
from tests.project.driving import build, contents, errors


def test_a_pin_stops_an_edited_partial_until_it_is_renewed(project):
    project.write("prompts/policy.md", "30 days")
    project.prompt("{% include 'policy.md' %}", name="p@1")
    project.prompt("{% include 'policy.md' %}!", name="p@2")
    project.write("promptc.toml", "labels.p.live = '1'")
    build(project)
    released = contents(project.root / "build")
    assert project.run("pin", "p").exit_code == 0
    build(project)
    assert contents(project.root / "build") == released

    project.write("prompts/policy.md", "14 days")
    found = [(fault["rule"], fault["file"], fault["line"]) for fault in errors(project)]
    assert found == [("pin-changed", "prompts/p@1.prompt.j2", 2)]
    assert contents(project.root / "build") == released
    assert project.run("pin", "p@1").exit_code == 0
    assert project.load()["p"].render().text == "14 days"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Hi", "+++\nPIN\n+++\nHi"),
        ("\ufeff\r\nHi\r\n", "\ufeff+++\r\nPIN\r\n+++\r\n\r\nHi\r\n"),
        ("+++\n+++\nHi", "+++\nPIN\n+++\nHi"),
        (
            "\ufeff+++\r\n[vars]\r\npin = 'x'\r\n+++\r\nHi",
            "\ufeff+++\r\nPIN\r\n[vars]\r\npin = 'x'\r\n+++\r\nHi",
        ),
        (
            "\n+++\n# ş\n  'pin'='old' # why\n+++\npin = 'y'",
            "\n+++\n# ş\n  PIN # why\n+++\npin = 'y'",
        ),
        (
            "+++\ndescription = '''\npin = 'no'\n'''\npin = \"\"\n+++\nHi",
            "+++\ndescription = '''\npin = 'no'\n'''\nPIN\n+++\nHi",
        ),
    ],
)
def test_pinning_changes_no_other_byte(project, before, after):
    path = project.write("prompts/p.prompt.j2", before)
    path.chmod(0o640)
    digest = pin(find_project(project.root), "p")
    assert path.read_bytes().decode() == after.replace("PIN", f'pin = "{digest}"')
    assert path.stat().st_mode & 0o777 == 0o640
    assert errors(project) == []
    assert list(path.parent.iterdir()) == [path]


def test_only_a_sound_prompt_can_be_pinned(project):
    path = project.prompt("{{ missing }}", name="support")
    with pytest.raises(Refusal):
        pin(find_project(project.root), "support")
    with pytest.raises(LoadError, match="support"):
        pin(find_project(project.root), "suport")
    assert path.read_text() == "{{ missing }}"
