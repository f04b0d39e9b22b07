"""The rules' explanations, for a terminal, as JSON and as the manual's page."""

from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from textwrap import wrap
from typing import Any

from promptc.diagnostics.explained import Explained
from promptc.present.lines import Line, Styled, table, visible

_TERMINAL_COLUMNS = 80
_PAGE_COLUMNS = 100
_LANGUAGES = {"toml": "toml", "json": "json", "md": "text"}
_INTRODUCTION = """\
# Rules

<!-- Edit promptc/diagnostics/explanations/; PROMPTC_UPDATE=1 pytest tests/cli writes this page. -->

Each diagnostic names its rule, as in `error[stranded-text]`. An error fails the build, and a
warning does not. `allow = ["stranded-text"]` in a prompt's header waives a rule, where it can be.

```sh
promptc rule
promptc rule stranded-text
```

The tests build every example. Each is a whole project, but for an empty `promptc.toml` and a
`prompts/policy.md` of about 2,000 tokens. A right example shows only the files that differ.
"""


def rule_json(rule: Explained) -> dict[str, Any]:
    return {**rule._asdict(), "explanation": " ".join(rule.explanation.split())}


def index_lines(rules: Collection[Explained]) -> Iterator[Line]:
    rows = table([[Styled(rule.name, "accent"), rule.summary] for rule in rules], indent="  ")
    for topic, pairs in groupby(zip(rules, rows, strict=True), lambda pair: pair[0].topic):
        yield [Styled(topic, "strong")]
        yield from (row for _, row in pairs)
        yield []
    yield ["`promptc rule NAME` explains one, with a wrong and a right example."]


def rule_lines(rule: Explained) -> Iterator[Line]:
    yield [Styled(rule.name, "strong"), f" ({rule.severity})"]
    for paragraph in (_headline(rule), rule.explanation, _waiver(rule)):
        yield []
        yield from ([line] for line in _wrapped(paragraph, _TERMINAL_COLUMNS))
    for title, style, files in (("Wrong", "error", rule.wrong), ("Right", "good", _repair(rule))):
        yield []
        yield [Styled(title, style)]
        for path, text in files.items():
            yield ["  ", Styled(path, "quiet")]
            for line in text.splitlines():
                yield [Styled("  | ", "quiet"), line]


def rules_page(rules: Collection[Explained]) -> str:
    lines = [_INTRODUCTION, "| Rule | Severity | Can be waived | When |", "|---|---|---|---|"]
    for rule in rules:
        waivable = "yes" if rule.waivable else "no"
        lines += [
            f"| [{rule.name}](#{rule.name}) | {rule.severity} | {waivable} | {rule.summary} |"
        ]
    for topic, group in groupby(rules, lambda rule: rule.topic):
        lines += ["", f"## {topic}"]
        for rule in group:
            lines += ["", f"### {rule.name}"]
            for paragraph in (_headline(rule), rule.explanation):
                lines += ["", *_wrapped(paragraph, _PAGE_COLUMNS)]
            lines += [*_fenced("Wrong", rule.wrong), *_fenced("Right", _repair(rule))]
    return "\n".join([*lines, ""])


def _fenced(title: str, files: Mapping[str, str]) -> Iterator[str]:
    for index, (path, text) in enumerate(files.items()):
        caption = f"and `{path}`:" if index else f"**{title}**, in `{path}`:"
        language = _LANGUAGES.get(path.rpartition(".")[2], "jinja")
        yield from ("", caption, "", f"```{language}", *map(visible, text.splitlines()), "```")


def _repair(rule: Explained) -> dict[str, str]:
    return {path: text for path, text in rule.right.items() if text != rule.wrong.get(path)}


def _headline(rule: Explained) -> str:
    return f"{rule.summary.removesuffix('.')}: {rule.consequence}."


def _waiver(rule: Explained) -> str:
    if rule.waivable:
        return f'To waive it for one prompt, put allow = ["{rule.name}"] in its header.'
    return "It cannot be waived."


def _wrapped(paragraph: str, columns: int) -> list[str]:
    return wrap(paragraph, columns, break_on_hyphens=False)
