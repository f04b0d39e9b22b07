"""Moves a diagnostic from the draft of a prompt to the place in the user's own file."""

import re
from dataclasses import replace
from functools import cached_property

from promptc.adopt.model import Original
from promptc.diagnostics.model import Diagnostic, Span, error

# How far ahead a line is looked for. Escapes and folding hide some lines altogether.
_REACH_CHARS = 4000


class Places:
    def __init__(self, original: Original, path: str, header: str, body: str) -> None:
        """`path` is the draft's."""
        self._original, self._path = original, path
        self._header_lines, self._lines = header.count("\n"), body.split("\n")

    def moved(self, diagnostic: Diagnostic) -> Diagnostic:
        own = self._original.file.path

        def place(match: re.Match[str]) -> str:
            return f"{own}:{self._span(int(match[1]), 1, 1).line}" if match[1] else own

        mention = re.compile(rf"{re.escape(self._path)}(?::(\d+))?")
        message, help = (mention.sub(place, text) for text in (diagnostic.message, diagnostic.help))
        if diagnostic.file != self._path:
            return replace(diagnostic, message=message, help=help)
        span = self._span(diagnostic.line, diagnostic.column, diagnostic.underline_length)
        return replace(
            error(diagnostic.rule, span, message, help),
            severity=diagnostic.severity,
            consequence=diagnostic.consequence,
            tokens=diagnostic.tokens,
            lifetime=diagnostic.lifetime,
        )

    def _span(self, line: int, column: int, length: int) -> Span:
        index, file = line - 1 - self._header_lines, self._original.file
        if not 0 <= index < len(self._lines):
            return self._original.start
        text, (start, is_there) = self._lines[index], self._starts[index]
        if is_there:
            return Span(file, start + max(column - 1 - len(text) + len(text.lstrip()), 0), length)
        for lead in (12, 3, 0):
            begin = max(column - 1 - lead, 0)
            found = file.text.find(text[begin : column - 1 + length], start)
            if found >= 0:
                return Span(file, found + column - 1 - begin, length)
        return Span(file, start)

    @cached_property
    def _starts(self) -> list[tuple[int, bool]]:
        """For each line, where its first word is in the file; or where the search had got to."""
        source, position, starts = self._original.file.text, self._original.start.offset, []
        for line in map(str.strip, self._lines):
            found = source.find(line, position, position + len(line) + _REACH_CHARS)
            starts.append((max(found, position), found >= 0))
            position = found + len(line) if found >= 0 else position
        return starts
