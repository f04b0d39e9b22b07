"""Runs each page of the manual, top to bottom, in a copy of the example project.

A fence marked `file=PATH` is written to that path. In `sh`, each `promptc` line runs, and must
exit with 0 or as its `# exit N` says. The `python` fences of a page share one namespace.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest
from markdown_it import MarkdownIt

from promptc.program.filters import FILTER_GUARDS, TEST_GUARDS
from promptc.program.operations import OWN_FUNCTIONS, Operations
from tests.loopback import Loopback
from tests.projects import REPOSITORY, ScratchProject

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def run_commands(project, script):
    for line in script.replace("\\\n", " ").splitlines():
        for command in line.split(" && "):
            if command.startswith("cd "):
                project.root /= command.removeprefix("cd ")
                project.root.mkdir(exist_ok=True)
                os.chdir(project.root)
            elif command.startswith("promptc "):
                words = shlex.split(command, comments=True)[1:]
                target = words[-1] if words[-2:-1] == [">"] else None
                result = project.run(*(words[:-2] if target else words))
                expected = re.search(r"# exit (\d)", command)
                assert result.exit_code == (int(expected[1]) if expected else 0), result.output
                if target:
                    project.write(target, result.stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    project = ScratchProject(tmp_path)
    shutil.copy(REPOSITORY / "promptc.toml", tmp_path)
    for folder in ("prompts", "build"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    with Loopback() as server:
        for provider, path in (("ANTHROPIC", ""), ("OPENAI", "/v1")):
            monkeypatch.setenv(f"{provider}_BASE_URL", server.url + path)
            monkeypatch.setenv(f"{provider}_API_KEY", "dummy")
        module.client = server.anthropic()
        for fence in (token for token in tokens_of(page) if token.type == "fence"):
            language, _, path = fence.info.partition(" file=")
            if path:
                project.write(path, fence.content)
            elif language == "sh":
                run_commands(project, fence.content)
            elif language == "python":
                source = "\n" * (fence.map[0] + 1) + fence.content
                exec(compile(source, page, "exec"), vars(module))


def anchors_of(page):
    tokens = tokens_of(page)
    titles = (tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links_of(page):
    inline = (child for token in tokens_of(page) for child in token.children or ())
    targets = (child.attrs.get("href") or child.attrs.get("src") for child in inline)
    return [target for target in targets if target and "://" not in target]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_lists_each_page():
    listed = {Path(link).name for link in links_of(PAGES[0])}
    assert {page.name for page in PAGES[1:]} <= listed


@pytest.mark.parametrize(("kind", "guards"), [("filter", FILTER_GUARDS), ("test", TEST_GUARDS)])
def test_the_manual_lists_exactly_the_filters_and_tests_that_work(kind, guards):
    page = (REPOSITORY / "docs/language.md").read_text("utf-8")
    listed = re.search(rf"\| {kind.title()}s \| `(.*)`", page)[1].split()
    assert set(listed) == {*guards, *(name for of, name in OWN_FUNCTIONS if of == kind)}


def test_the_format_names_each_operation():
    page = (REPOSITORY / "docs/artifacts.md").read_text("utf-8")
    operations = Operations("strict", {}).functions
    assert [
        name for name in operations if f'["{name}"' not in page and f"`{name}`" not in page
    ] == []
