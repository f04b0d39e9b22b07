import json

from tests.diff.edits import PARTIAL, PROMPT, edit, line_of, make_shop


def test_check_names_each_file_that_is_out_of_date(project):
    make_shop(project).prompt("Hi", name="gone")
    project.run("build")
    assert project.run("build", "--check").exit_code == 0
    (project.root / "prompts/gone.prompt.j2").rename(project.root / "prompts/new.prompt.j2")
    edit(project, PARTIAL, "Rule", "Law")

    result = project.run("build", "--check", "--format", "json")
    found = json.loads(result.stdout)
    assert result.exit_code == 1
    assert sorted(found["stale"]) == ["manifest.json", "p@1.json"]
    assert (found["missing"], found["orphaned"]) == (["new@1.json"], ["gone@1.json"])
    for form in ("text", "markdown", "github"):
        result = project.run("build", "--check", "--format", form)
        assert result.exit_code == 1
        assert "build/gone@1.json" in result.stdout


def test_an_error_has_its_place_in_each_format(project):
    edit(make_shop(project), PROMPT, "Be brief.", "It is {{ now() }}.")
    line = line_of(project, PROMPT, "now()")
    (found,) = project.diagnostics()
    assert (found["file"], found["line"], found["column"]) == (PROMPT, line, 10)
    assert f"{PROMPT}:{line}:10: error[nondeterministic]" in project.run("build").stdout
    annotation = f"::error file={PROMPT},line={line},col=10,title=nondeterministic::"
    assert project.run("build", "--format", "github").stdout.startswith(annotation)
    markdown = project.run("build", "--format", "markdown").stdout
    assert markdown.startswith("### promptc: Failed with 1 error.\n\n```text\n")


def test_a_failure_is_json_too(project):
    (project.root / "promptc.toml").unlink()
    result = project.run("build", "--format", "json")
    assert result.exit_code == 2
    assert json.loads(result.stdout).keys() == {"diagnostics", "error"}


def test_a_pinned_version_refuses_to_change_until_it_is_pinned_again(project):
    assert make_shop(project).run("pin", "p").exit_code == 0
    assert project.run("build", "--check").exit_code == 0
    edit(project, PARTIAL, "Rule", "Law")
    assert [found["rule"] for found in project.diagnostics()] == ["pin-changed"]
    digest = json.loads(project.run("pin", "p", "--format", "json").stdout)["pin"]
    assert project.diagnostics() == []
    assert digest in (project.root / "build/manifest.json").read_text()
