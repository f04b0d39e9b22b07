"""Diagnostics, for a terminal, a pull request and as JSON."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from promptc.diagnostics.model import Diagnostic
from promptc.present import markup
from promptc.present.lines import Line, Styled, paint, width
from promptc.present.words import count

_JSON_KEYS = ("rule", "severity", "message", "help", "file", "line", "column", "consequence")


def diagnostics_json(diagnostics: Iterable[Diagnostic]) -> list[dict[str, Any]]:
    return [{key: getattr(diagnostic, key) for key in _JSON_KEYS} for diagnostic in diagnostics]


def diagnostic_lines(diagnostics: Iterable[Diagnostic]) -> Iterator[Line]:
    """Each diagnostic, and a blank line after it."""
    for diagnostic in diagnostics:
        yield [
            Styled(f"{diagnostic.file}:{diagnostic.line}:{diagnostic.column}: ", "strong"),
            Styled(f"{diagnostic.severity}[{diagnostic.rule}]", diagnostic.severity),
            f": {diagnostic.message}",
        ]
        if diagnostic.excerpt:
            yield from _excerpt(diagnostic)
        for label, text in (("note", diagnostic.consequence), ("help", diagnostic.help)):
            if text:
                first, *rest = text.split("\n")
                yield ["  ", Styled(f"{label}:", "accent"), " ", first]
                yield from (["        ", line] for line in rest)
        yield []


def further_reading(diagnostics: Sequence[Diagnostic]) -> Line:
    """Names the rule of the first error, as an example that can be pasted."""
    rule = min(diagnostics, key=lambda diagnostic: diagnostic.severity).rule
    return [Styled(f"`promptc rule {rule}` explains that rule, with an example.", "quiet")]


def _excerpt(diagnostic: Diagnostic) -> Iterator[Line]:
    number, start = str(diagnostic.line), diagnostic.underline_start
    ahead = diagnostic.excerpt[:start]
    underlined = diagnostic.excerpt[start:][: diagnostic.underline_length]
    yield [Styled(f"  {number} | ", "quiet"), diagnostic.excerpt]
    yield [
        Styled(f"  {' ' * len(number)} | ", "quiet"),
        " " * width(ahead),
        Styled("^" * width(underlined) or "^", diagnostic.severity),
    ]


def diagnostics_markdown(
    diagnostics: Iterable[Diagnostic], outcome: Line, details: Sequence[Line] = ()
) -> list[str]:
    """A comment that starts with the outcome, and has errors before warnings."""
    worst_first = sorted(diagnostics, key=lambda diagnostic: diagnostic.severity)
    return markup.comment(
        [
            f"### promptc: {markup.prose(paint(outcome, colour=False))}",
            *(markup.fenced(diagnostic_lines([diagnostic])) for diagnostic in worst_first),
            *([markup.fenced(details)] if details else []),
        ]
    )


def diagnostics_annotations(diagnostics: Iterable[Diagnostic], prefix: str) -> Iterator[str]:
    """`prefix` leads from the repository's root to the project's."""
    for diagnostic in diagnostics:
        yield markup.annotation(
            diagnostic.severity,
            f"{diagnostic.message}\nnote: {diagnostic.consequence}\nhelp: {diagnostic.help}",
            file=prefix + diagnostic.file,
            line=diagnostic.line,
            col=diagnostic.column,
            title=diagnostic.rule,
        )


def tally(diagnostics: Sequence[Diagnostic]) -> str:
    """Such as "2 errors, 1 warning"."""
    severities = [diagnostic.severity for diagnostic in diagnostics]
    return ", ".join(
        count(severities.count(severity), severity)
        for severity in ("error", "warning")
        if severity in severities
    )
