"""A diagnostic: the place, the fault, the consequence and the repair."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from promptc.diagnostics.rules import RULES

_EXCERPT_CHARS = 160


@dataclass(frozen=True, slots=True, eq=False)
class SourceFile:
    # From the project's root, with forward slashes.
    path: str
    # Without a byte-order mark, and with "\n" for every line end.
    text: str


class Span(NamedTuple):
    file: SourceFile
    offset: int = 0
    length: int = 1

    @property
    def line(self) -> int:
        return self.file.text.count("\n", 0, self.offset) + 1

    @property
    def column(self) -> int:
        return self.offset - self.file.text.rfind("\n", 0, self.offset)


@dataclass(frozen=True, slots=True, order=True)
class Diagnostic:
    file: str
    line: int
    column: int
    rule: str
    severity: str
    message: str
    consequence: str
    help: str
    # The source line, cut down if it is long, and the part of it to underline.
    excerpt: str
    underline_start: int
    underline_length: int
    # Of stranded text: about how much, and the lifetime of the value that strands it.
    tokens: int = 0
    lifetime: str = ""


class Refusal(Exception):
    """Stops a stage that cannot go on. Whoever catches it reports the diagnostics."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics


def error(rule: str, span: Span, message: str, help: str) -> Diagnostic:
    return _diagnose(rule, "error", span, message, help)


def warning(rule: str, span: Span, message: str, help: str) -> Diagnostic:
    return _diagnose(rule, "warning", span, message, help)


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity == "error" for diagnostic in diagnostics)


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a slip for."""
    by_folded = {candidate.casefold(): candidate for candidate in sorted(known)}
    matches = get_close_matches(word.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def _diagnose(rule: str, severity: str, span: Span, message: str, help: str) -> Diagnostic:
    text, column = span.file.text, span.column
    start = span.offset - min(column - 1, _EXCERPT_CHARS * 2 // 3)
    excerpt = text[start : start + _EXCERPT_CHARS].partition("\n")[0]
    underline_start = span.offset - start
    return Diagnostic(
        file=span.file.path,
        line=span.line,
        column=column,
        rule=rule,
        severity=severity,
        message=message,
        consequence=RULES[rule].consequence,
        help=help,
        excerpt=excerpt,
        underline_start=underline_start,
        underline_length=max(1, min(span.length, len(excerpt) - underline_start)),
    )
