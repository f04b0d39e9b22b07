"""Lines of a report, and the one place where they become terminal text.

Every piece passes through `visible`, so nothing that a user wrote can act on a terminal.
"""

import unicodedata
from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeAlias

import click


class Styled(NamedTuple):
    text: str
    style: str


Piece: TypeAlias = str | Styled
Line: TypeAlias = Sequence[Piece]

# Style -> colour, and whether it is bold.
_STYLES = {
    "error": ("red", True),
    "warning": ("yellow", True),
    "good": ("green", True),
    "strong": (None, True),
    "quiet": ("bright_black", False),
    "accent": ("cyan", False),
    "removed": ("red", False),
    "added": ("green", False),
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
    if not colour:
        return visible(piece.text)
    foreground, bold = _STYLES[piece.style]
    return click.style(visible(piece.text), fg=foreground, bold=bold or None)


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
