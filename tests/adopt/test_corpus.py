"""Other people's real templates."""

import json
from pathlib import Path

import jinja2
import pytest


@pytest.mark.parametrize("name", ["holmesgpt", "openhands"])
def test_real_templates_render_what_jinja2_rendered(app, corpus, name):
    prompts = app.imported(path=corpus / name / "templates")
    rows = json.loads((corpus / name / "cases.json").read_bytes())
    assert len(rows) >= 18
    for row in rows:
        prompt = prompts[Path(row["name"]).with_suffix("").as_posix()]
        assert [prompt.render(**inputs).text for inputs in row["inputs"]] == row["expected"]


def test_the_whole_corpus_imports_into_one_project_and_builds(app, corpus):
    report = app.report("import", path=corpus, exit_code=0)
    endings = (".j2", ".jinja2", ".prompty")
    assert len(report["prompts"]) == sum(path.suffix in endings for path in corpus.rglob("*"))
    assert all(prompt["equal"] for prompt in report["prompts"])
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    chat = app.load()["promptflow/prompty/chat-basic_chat"]
    assert chat.render(question="Q", history=history).openai_chat()["messages"][1:3] == history
    assert not any(b"AZURE_OPENAI" in data for data in app.files().values())


def test_lint_finds_the_clock_and_the_prompts_that_strand_most(app, corpus):
    folder = corpus / "holmesgpt/templates"
    found = app.report("lint", path=folder.parent, exit_code=1)["diagnostics"]
    assert (found[0]["rule"], Path(found[0]["file"]).name) == (
        "clock-in-prefix",
        "_current_date_time.jinja2",
    )

    # Jinja2 shows how much text follows the first value that belongs to one alert.
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(folder))
    values = dict.fromkeys(("resource", "investigation", "conversation_history"), "\0")
    values |= {"issue": {"source_type": "\0"}, "toolsets": [], "sections": {}}
    stranding = {
        name
        for name in environment.list_templates()
        if len(environment.get_template(name).render(values).partition("\0")[2]) > 20_000
    }
    errors = [d for d in found if (d["rule"], d["severity"]) == ("stranded-text", "error")]
    assert {Path(label).name for d in errors for label in d["templates"]} == stranding != set()
