"""Lines of a report, and the one place where they become terminal text.

Every piece passes through `visible`, so nothing that a user wrote can act on a terminal.
"""

import unicodedata
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypeAlias

import click


class Styled(NamedTuple):
    text: str
    style: str


Piece: TypeAlias = str | Styled
Line: TypeAlias = Sequence[Piece]

_STYLES: dict[str, dict[str, Any]] = {
    "error": {"fg": "red", "bold": True},
    "warning": {"fg": "yellow", "bold": True},
    "good": {"fg": "green", "bold": True},
    "strong": {"bold": True},
    "quiet": {"dim": True},
    "accent": {"fg": "cyan"},
    "removed": {"fg": "red"},
    "removed words": {"fg": "red", "reverse": True},
    "added": {"fg": "green"},
    "added words": {"fg": "green", "reverse": True},
    # Lifetimes, from cool to hot.
    "build": {"fg": "green"},
    "day": {"fg": "cyan"},
    "variant": {"fg": "blue"},
    "tenant": {"fg": "magenta"},
    "session": {"fg": "yellow"},
    "request": {"fg": "red"},
}
_TAB = "    "


def visible(text: str) -> str:
    """The text, with control and invisible characters drawn as <U+00A0> and tabs as spaces."""
    if text.isprintable():
        return text
    return "".join(map(_draw, text))


def _draw(character: str) -> str:
    if character == "\t":
        return _TAB
    # A character newer than this Python's tables is most likely an emoji.
    if character.isprintable() or unicodedata.category(character) == "Cn":
        return character
    return f"<U+{ord(character):04X}>"


def width(piece: Piece) -> int:
    """The terminal columns that a piece takes."""
    text = visible(piece if isinstance(piece, str) else piece.text)
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def paint(line: Line, colour: bool) -> str:
    return "".join(_paint_piece(piece, colour) for piece in line)


def _paint_piece(piece: Piece, colour: bool) -> str:
    if isinstance(piece, str):
        return visible(piece)
    if not (colour and piece.text):
        return visible(piece.text)
    return click.style(visible(piece.text), **_STYLES[piece.style])


def table(rows: Sequence[Line], right: Collection[int] = (), indent: str = "") -> list[Line]:
    """Rows of equal length in columns; those numbered in `right` are flush right."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines: list[Line] = []
    for row in rows:
        line: list[Piece] = [indent]
        for column, cell in enumerate(row):
            padding = " " * (widths[column] - width(cell))
            if widths[column]:
                line += [padding, cell, "  "] if column in right else [cell, padding, "  "]
        while line and isinstance(line[-1], str) and not line[-1].strip():
            line.pop()
        lines.append(line)
    return lines
