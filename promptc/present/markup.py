"""Markdown and GitHub's annotations, written so that users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from promptc.present.lines import Line, paint, visible

# GitHub refuses a comment of more than 65,536 characters.
_COMMENT_CHARS = 60_000
# A word that GitHub would make a mention, a reference, an emoji or a link, however it is escaped.
_LIVE_WORD = r"[^\s`]*(?:[@#]\w|:[\w+-]+:|://|www\.|GH-\d)[^\s`]*(?<![.,;])"
_CODE = re.compile(rf"`([^`]+)`|(?<![^\s`])({_LIVE_WORD})")
_PUNCTUATION = re.compile(r"[\\`*_\[\]<>&|~$!]")


def prose(text: str) -> str:
    """A line of Markdown in which nothing is markup but `code`."""
    pieces = _CODE.split(visible(text))
    written = ""
    for index, piece in enumerate(pieces):
        if index % 3 == 0:
            written += _PUNCTUATION.sub(r"\\\g<0>", piece)
        elif piece:
            # Two spans that touched would be read as one longer fence.
            written += (" " if written.endswith("`") else "") + code(piece)
    return written


def code(text: str) -> str:
    text = visible(text)
    ticks = _longer_than_any_ticks(text, 1)
    return f"`{text}`" if ticks == "`" else f"{ticks} {text} {ticks}"


def fenced(lines: Iterable[Line], language: str = "text") -> str:
    text = "\n".join(paint(line, colour=False) for line in lines).rstrip("\n")
    fence = _longer_than_any_ticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _longer_than_any_ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def grid(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> str:
    """A table of Markdown cells, the first row its heading."""
    rule = ["--:" if column in right else "---" for column in range(len(rows[0]))]
    return "\n".join(
        "| " + " | ".join(re.sub(r"\\?\|", r"\\|", cell) for cell in row) + " |"
        for row in (rows[0], rule, *rows[1:])
    )


def folded(summary: str, body: str) -> str:
    """`summary` must hold none of the users' text."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def comment(blocks: Iterable[str]) -> list[str]:
    """As many whole blocks as one comment can hold."""
    kept, room = [], _COMMENT_CHARS
    for block in blocks:
        room -= len(block) + 2
        if room < 0:
            kept.append("The rest is too long for a comment; `--format json` has it all.")
            break
        kept.append(block)
    return ["\n\n".join(kept)]


def annotation(level: str, message: str, **properties: str | int | None) -> str:
    """A workflow command. `level` is "error", "warning" or "notice"."""
    named = ",".join(
        f"{key}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value is not None
    )
    return f"::{level} {named}::{_escape(message)}"


def _escape(text: str) -> str:
    return "%0A".join(map(visible, text.replace("%", "%25").split("\n")))
