"""What diff compares with, when it fails, and what a pull request sees."""

import re
import shutil
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from tests.diff.edits import (
    CONFIG,
    PARTIAL,
    PROMPT,
    TRAFFIC,
    build,
    causes,
    commit,
    edit,
    git,
    make_shop,
    report,
    verdict,
)
from tests.projects import POLICY, ScratchProject


def reword(project):
    edit(project, PARTIAL, "Rule 5:", "Law 5:")


def test_it_says_what_it_compared_and_leaves_the_build_alone(shop):
    reword(shop)
    files = {path: path.read_bytes() for path in shop.root.glob("build/*")}
    before = report(shop)
    assert files == {path: path.read_bytes() for path in shop.root.glob("build/*")}
    build(shop)
    build(shop)
    after = report(shop)
    assert before["prompts"] == after["prompts"] != []
    assert before["basis"] == "Compared the sources with build/."
    assert "previous build" in after["basis"]


@pytest.mark.parametrize("removed", [".promptc", "build"])
@pytest.mark.parametrize("gate", [("--fail-on", "burn"), ("--max-usd", "0")])
def test_with_nothing_to_compare_a_gate_cannot_pass(shop, removed, gate):
    shutil.rmtree(shop.root / removed)
    plain, gated = shop.run("diff"), shop.run("diff", *gate)
    assert (plain.exit_code, gated.exit_code) == (0, 2)
    assert plain.stdout.startswith("Nothing to compare")
    assert "--against" in gated.stderr


def test_each_check_fails_on_its_own_kind_of_change(project):
    def failing():
        gates = (("--fail-on", check) for check in ("burn", "recurring", "interface"))
        return [gate[1] for gate in gates if project.run("diff", *gate).exit_code == 1]

    make_shop(project)
    reword(project)
    assert failing() == ["burn"]
    build(project)
    edit(project, PROMPT, "[inputs]", '[inputs]\nplan = "string"')
    assert failing() == ["interface"]
    assert project.run("diff", "--fail-on", "burn, interface").exit_code == 1
    build(project)
    edit(project, PROMPT, "[inputs]", '[cache]\nhistory = "off"\n[inputs]')
    assert failing() == ["recurring"]


def test_limits_in_dollars(project):
    make_shop(project, CONFIG + TRAFFIC)
    project.write(PARTIAL, POLICY * 2)
    found = report(project)
    for option, usd in (
        ("--max-usd", found["one_off_usd"]),
        ("--max-usd-per-day", found["recurring_usd_per_day"]),
    ):
        assert project.run("diff", option, str(usd * 1.01)).exit_code == 0
        over = project.run("diff", option, str(usd * 0.99))
        assert over.exit_code == 1
        assert "over the limit" in over.stdout


def test_a_limit_on_an_unknown_cost_cannot_pass(shop):
    shop.write(PARTIAL, POLICY * 2)
    result = shop.run("diff", "--max-usd-per-day", "1000")
    assert result.exit_code == 2
    assert "[traffic]" in result.stderr


@pytest.mark.parametrize(
    "options",
    [
        ("--max-usd", "nan"),
        ("--max-usd", "-1"),
        ("--fail-on", "burns"),
        ("--merge-base",),
        ("--against", ""),
        ("--against", "nowhere"),
    ],
)
def test_bad_options_exit_2(shop, options):
    assert shop.run("diff", *options).exit_code == 2


@pytest.mark.parametrize("artifacts", ["committed", "ignored"])
def test_against_a_merge_base_from_a_subfolder(tmp_path, artifacts):
    project = make_shop(ScratchProject(tmp_path / "services/shop"))
    if artifacts == "ignored":
        project.write(".gitignore", "build/\n")
    commit(tmp_path)
    git(tmp_path, "branch", "feature")
    edit(project, PROMPT, "Be brief", "Be kind")
    build(project)
    commit(tmp_path)
    git(tmp_path, "switch", "feature")
    reword(project)
    status = git(tmp_path, "status", "--porcelain")

    assert len(verdict(project, "--against", "main")["causes"]) == 2
    own = verdict(project, "--against", "main", "--merge-base")
    assert causes(own) == [(PARTIAL, 6, "`Rule` changed to `Law`")]
    assert git(tmp_path, "status", "--porcelain") == status
    annotations = project.run("diff", "--against", "HEAD", "--format", "github").stdout
    assert f"::warning file=services/shop/{PARTIAL},line=6," in annotations


def test_a_shallow_clone_is_told_how_to_deepen(shop, tmp_path):
    commit(shop.root)
    reword(shop)
    commit(shop.root)
    git(tmp_path, "clone", "--depth=1", shop.root.as_uri(), "clone")
    shop.root = tmp_path / "clone"
    result = shop.run("diff", "--against", "HEAD~1", "--fail-on", "burn")
    assert result.exit_code == 2
    assert "fetch-depth: 0" in result.stderr


def test_against_a_folder(shop, tmp_path):
    shutil.copytree(shop.root / "build", tmp_path / "released")
    reword(shop)
    build(shop)
    assert causes(verdict(shop, "--against", str(tmp_path / "released")))[0][:2] == (PARTIAL, 6)


@pytest.mark.parametrize("form", ["text", "json", "markdown", "github"])
def test_errors_in_the_sources_fail_in_every_format(shop, form):
    edit(shop, PROMPT, "Be brief", "{{ now() }}")
    for command in ("diff", "build"):
        result = shop.run(command, "--format", form)
        assert result.exit_code == 1
        assert "nondeterministic" in result.output


HOSTILE = [
    "<img src=x>",
    "[a](http://e.example)",
    "@someone #12",
    "`` ``` ````",
    "` <b>x</b> `",
    "a | b \\| c",
    "**x** _y_ ~z~ $m$",
    "www.example.com",
    "%0A::error::x",
    "x\n```\n# Title\n::error::x\n</details>",
    "\x1b[31m\x9b2J\u202e",
]


@pytest.mark.parametrize("text", HOSTILE)
def test_users_text_stays_text(shop, text):
    edit(shop, PARTIAL, "politely", text)
    edit(shop, PROMPT, "[inputs]", "[params.anthropic]\nstop_sequences = ['<i>|`@x']\n[inputs]")

    markdown = shop.run("diff", "--format", "markdown").stdout
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    assert [token.tag for token in tokens if token.type == "heading_open"] == ["h3"]
    assert [it.content for it in (*tokens, *inline) if "html" in it.type] == ["<sub>", "</sub>"]
    assert not {"link_open", "image", "em_open", "s_open"} & {it.type for it in inline}
    assert not re.search(
        r"@\w|#\d|www\.", " ".join(it.content for it in inline if it.type == "text")
    )

    annotations = shop.run("diff", "--format", "github").stdout.splitlines()
    assert [line.split()[0] for line in annotations] == ["::notice", "::warning", "::notice"]
    assert "%0A::" not in annotations[1]
    assert "%0A::" not in text or "%0A::" in unquote(annotations[1])

    for output in (markdown, *annotations, shop.run("diff").stdout):
        assert not re.search("[\x1b\x9b\u202e]", output)


def test_the_terminal_draws_what_cannot_be_seen(shop):
    edit(shop, PARTIAL, "Rule 3: answer", "Rule 3:\xa0answer")
    edit(shop, PARTIAL, "cite it.\nRule 9", "cite it.  \nRule 9")
    text = shop.run("diff").stdout
    assert "+ Rule 3:<U+00A0>answer" in text
    assert "cite it.··\n" in text


def test_a_long_line_is_cut_round_the_edit(shop):
    shop.write(PARTIAL, POLICY.replace("\n", " "))
    build(shop)
    edit(shop, PARTIAL, "Rule 70:", "Law 70:")
    (line,) = [line for line in shop.run("diff").stdout.splitlines() if line.startswith("    +")]
    assert "Law 70:" in line
    assert len(line) <= 100
    assert "Rule 129" in shop.run("diff", "--all").stdout
