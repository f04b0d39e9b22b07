import json
import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from tests.diff.edits import CONFIG, PROMPT, edit, make_shop
from tests.projects import MODEL, POLICY

HOSTILE = '</pre><script>document.title = "ran"</script><img src=x>'


def explained(project, ref="p"):
    result = project.run("explain", ref, "--format", "json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_it_shows_the_breakpoints_that_the_manifest_has(project):
    found = explained(make_shop(project))
    lifetimes = list(dict.fromkeys(segment["lifetime"] for segment in found["segments"]))
    assert lifetimes == ["build", "variant", "session", "request"]
    manifest = (project.root / "build/manifest.json").read_text()
    assert all(it in manifest for point in found["breakpoints"] for it in point["hashes"])
    text = project.run("explain", "p").stdout
    assert all(point["why"] in text for point in found["breakpoints"])
    assert "find, refund" in text


def test_it_says_which_breakpoint_a_conversation_leaves_unmarked(project):
    caveats = [point["caveat"] for point in explained(make_shop(project))["breakpoints"]]
    assert caveats[0].startswith("no marker in a conversation")
    assert caveats[1:] == [None] * 3
    chat = project.load()["p"].start(lang="en", customer="Ada")
    assert "cache_control" not in json.dumps(chat.ask(question="Hi").anthropic()["tools"])


def test_a_short_prefix_and_an_automatic_cache(project):
    project.prompt("Be brief.\n{{ q }}", '[inputs]\nq = "string"')
    assert "too short to cache" in project.run("explain", "p").stdout
    make_shop(project, CONFIG.replace(MODEL, "openai/gpt-5.4"))
    assert "caches automatically" in project.run("explain", "p").stdout


def test_prompts_that_could_share_a_prefix(project):
    project.write("prompts/policy.md", POLICY)
    body = '{% include "policy.md" %}\nTAG\nYou are NAME.\n{{ q }}'

    def shared(**tags):
        for name, tag in tags.items():
            source = body.replace("NAME", name).replace("TAG", tag)
            model = 'model = "anthropic/claude-opus-5-6"\n' * (name == "other")
            project.prompt(source, f'{model}[inputs]\nq = "string"', name)
        return [(it["refs"], it["file"], it["line"]) for it in explained(project, "a")["shared"]]

    assert shared(a="Both.", b="Both.", other="Both.") == [(["b@1"], "prompts/a.prompt.j2", 7)]
    assert shared(a="{% cache %}", b="") != []
    assert shared(a="{% cache %}", b="{% cache %}") == []


def test_another_prompts_error_does_not_stop_it(project):
    make_shop(project).prompt("{{ now() }}", name="broken")
    assert explained(project)["ref"] == "p@1"
    assert project.run("explain", "broken").exit_code == 1
    unknown = project.run("explain", "brokn")
    assert unknown.exit_code == 2
    assert "broken" in unknown.stderr


@pytest.fixture
def page(project):
    edit(make_shop(project), PROMPT, "Be brief.", HOSTILE)
    edit(project, PROMPT, '"A shop."', f"'{HOSTILE}'")
    assert project.run("explain", "p", "--html", "p.html").exit_code == 0
    return project.root / "p.html"


def test_the_page_holds_the_whole_text_as_text(project, page):
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(page.read_text("utf-8"))
    assert not tags & {"script", "img", "link"}
    assert POLICY + HOSTILE in "".join(texts)
    assert project.run("explain", "p", "--html").stdout == page.read_text("utf-8")


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_runs_nothing_from_the_page(page, tmp_path):
    flags = "headless disable-gpu no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path}/b",
    ]
    dom = subprocess.run(
        [*command, page.as_uri()], capture_output=True, text=True, timeout=60
    ).stdout
    assert "<title>p@1 · promptc</title>" in dom
    assert "&lt;script&gt;" in dom
