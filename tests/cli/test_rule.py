import json
import os

import pytest

from promptc.diagnostics.explained import explained_rules
from promptc.diagnostics.rules import RULES
from promptc.present.rule import rules_page
from tests.projects import POLICY, REPOSITORY


def build(project, files):
    for path, text in {"promptc.toml": "", "prompts/policy.md": POLICY, **files}.items():
        project.write(path, text)
    return project.diagnostics()


def test_every_rule_is_explained():
    assert explained_rules().keys() == RULES.keys()


@pytest.mark.parametrize("name", RULES)
def test_the_wrong_example_breaks_its_rule_and_no_other(project, name):
    rule = explained_rules()[name]
    found = build(project, rule.wrong)
    assert {it["rule"] for it in found} == {name}
    assert {it["severity"] for it in found} <= set(rule.severity.split(" or "))


@pytest.mark.parametrize("name", RULES)
def test_the_right_example_builds_without_a_word(project, name):
    assert build(project, explained_rules()[name].right) == []
    assert project.manifest()["prompts"]


def test_the_manuals_page_is_up_to_date():
    """PROMPTC_UPDATE=1 writes it again."""
    page, text = REPOSITORY / "docs/rules.md", rules_page(explained_rules().values())
    if os.environ.get("PROMPTC_UPDATE"):
        page.write_text(text, encoding="utf-8")
    assert page.read_text(encoding="utf-8") == text


def test_the_command_needs_no_project(project):
    (project.root / "promptc.toml").unlink()
    listed = project.run("rule").stdout
    assert all(f"  {name} " in listed for name in RULES)
    wrong, right = (
        project.run("rule", "invisible-character").stdout.split("Wrong")[1].split("Right")
    )
    assert "30<U+00A0>days" in wrong
    assert "30 days" in right
    (rule,) = json.loads(project.run("rule", "syntax", "--format", "json").stdout)["rules"]
    assert (rule["name"], rule["waivable"]) == ("syntax", False)
    assert "{% raw %}" in rule["right"]["prompts/p.prompt.j2"]


def test_a_mistyped_rule_gets_the_nearest(project):
    result = project.run("rule", "stranded_txt")
    assert result.exit_code == 2
    assert "did you mean 'stranded-text'?" in result.stderr


@pytest.mark.parametrize("config", [None, "", "not toml", "labels.gone.live = '1'"])
def test_explain_shows_a_rule_whatever_state_the_project_is_in(project, config):
    project.prompt("{{ now() }}")
    (project.root / "promptc.toml").unlink()
    if config is not None:
        project.write("promptc.toml", config)
    result = project.run("explain", "syntax")
    assert (result.exit_code, result.stdout) == (0, project.run("rule", "syntax").stdout)


def test_explain_prefers_a_prompt_of_that_name(project):
    project.prompt("Hi", name="syntax")
    assert project.run("explain", "syntax").stdout.startswith("syntax@1")


def test_a_failed_build_says_once_where_to_read_more(project):
    project.prompt("Generated at 12:03:44\n{{ now() }} {{ uuid4() }} {{ nope }}")
    result = project.run("build")
    assert result.exit_code == 1
    assert result.output.count("promptc rule") == 1
    assert "`promptc rule nondeterministic`" in result.stdout.splitlines()[-1]
    project.prompt("Hi")
    assert "promptc rule" not in project.run("build").output
