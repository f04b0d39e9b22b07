"""Turns a Prompty body's role lines into role tags, and its loop over roles into history."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from jinja2 import Environment

from promptc.compiler.parse.syntax import parse
from promptc.compiler.settings import JinjaOptions
from promptc.diagnostics.model import Refusal, Span, error

ROLE_LINE = re.compile(r"(?im)^[ \t]*+#?[ \t]*+(system|user|assistant)[ \t]*+:[ \t]*+(?:\n|\Z)")

_NOT_CARRIED = (
    (
        re.compile(
            r"(?im)^[ \t]*+#?[ \t]*+((function|tool|developer)|(system|user|assistant)\[.*\])"
            r"[ \t]*:[ \t]*$|^#{0,2} ?(tool_calls:[ \t]*$|name:[ \t]*\n++\S+\s+#{0,2} ?content:)"
        ),
        "a template holds only plain system, user and assistant messages",
        "remove this one, and pass it in history=",
    ),
    (
        re.compile(r"!\[[^\]\n]{0,80}\]\(\s*\{\{"),
        "Prompty sends this as an image, which has no text to compare",
        'import the file without it; then add {% media NAME %}, and NAME = "image" to [inputs]',
    ),
)
_HISTORY_LOOP = re.compile(
    r"""(?P<guard>\{%-?\s*if\s+(?P<tested>\w+)\s*-?%\}\s*)?
    \{%-?\s*for\s+(?P<item>\w+)\s+in\s+(?P<name>\w+)\s*-?%\}\s*(?:\#\s*)?
    \{\{\s*(?P=item)(?:\.role|\[["']role["']\])\s*\}\}[ \t]*:[ \t]*\n\s*
    \{\{\s*(?P=item)(?:\.content|\[["']content["']\])\s*\}\}\s*
    \{%-?\s*endfor\s*-?%\}(?(guard)\s*\{%-?\s*endif\s*-?%\})""",
    re.VERBOSE,
)
_OPENING = re.compile(r"(if|for|macro|call|filter|with|block|raw)\b|set\b[^=]*$")
# Wrapped in a filter, a message is one value, and text of this length is worth more in the cache.
_MAX_WRAPPED_CHARS = 1000


@dataclass
class _Piece:
    # "text", "role", "value", "comment", "tag", or "boundary" for a tag that no message spans.
    kind: str
    source: str
    depth: int = 0


def with_role_tags(start: Span, options: JinjaOptions, threads: Sequence[str]) -> tuple[str, str]:
    """The body from `start` on, and the input that history replaces. Raises Refusal."""
    parse(start.file, start.offset, options)
    for pattern, message, repair in _NOT_CARRIED:
        if found := pattern.search(start.file.text, start.offset):
            raise Refusal(error("unsupported", Span(start.file, found.start()), message, repair))
    text, history = _with_history(start.file.text[start.offset :], threads)
    pieces = _pieces(text)
    # Prompty takes text ahead of the first role for the system's. A request needs a user's, too.
    role: str | None = "system" if any(piece.kind == "role" for piece in pieces) else "user"
    parts = []
    for divides, group in groupby(pieces, lambda piece: piece.kind in ("role", "boundary")):
        if not divides:
            parts.append(_message(role, list(group)))
            continue
        for piece in group:
            role = piece.source if piece.kind == "role" else None
            parts.append("" if role else piece.source + "\n")
    return "".join(parts), history


def _with_history(text: str, threads: Sequence[str]) -> tuple[str, str]:
    loop = _HISTORY_LOOP.search(text)
    if loop and loop["tested"] in (None, loop["name"]):
        return f"{text[: loop.start()]}{{% history %}}{text[loop.end() :]}", loop["name"]
    for name in threads:
        if found := re.search(rf"\{{\{{\s*{re.escape(name)}\s*\}}\}}", text):
            return f"{text[: found.start()]}{{% history %}}{text[found.end() :]}", name
    return text, ""


def _pieces(text: str) -> list[_Piece]:
    pieces: list[_Piece] = []
    # The tags of each block that is open.
    blocks: list[list[_Piece]] = []
    dividing: list[list[_Piece]] = []
    for kind, source in _lexed(text):
        word = source[2:-2].strip("-+ \t\n") if kind == "tag" else ""
        piece = _Piece("boundary" if word == "history" else kind, source, len(blocks))
        if _OPENING.match(word):
            blocks.append([piece])
        elif blocks and word.startswith(("end", "else", "elif")):
            piece.depth -= 1
            (blocks.pop() if word.startswith("end") else blocks[-1]).append(piece)
        elif kind == "role":
            dividing += blocks
        pieces.append(piece)
    for tags in dividing:
        for tag in tags:
            tag.kind = "boundary"
    return pieces


def _lexed(text: str) -> Iterator[tuple[str, str]]:
    """Pieces that add up to the text, where Jinja2's tokens leave out what a `-` strips."""
    kinds = {"block": "tag", "raw": "tag", "variable": "value", "comment": "comment"}
    position = done = 0
    for _, token, source in Environment(keep_trailing_newline=True).lex(text):
        position = text.index(source, position)
        family, _, edge = token.partition("_")
        if family in kinds and (edge == "begin" or token == "raw_end"):
            yield from _split_at_roles(text, done, position)
            done = position
        if family in kinds and (edge == "end" or token == "raw_begin"):
            end = position + len(source.rstrip())
            yield kinds[family], text[done:end]
            done = end
        position += len(source)
    yield from _split_at_roles(text, done, len(text))


def _split_at_roles(text: str, start: int, end: int) -> Iterator[tuple[str, str]]:
    for line in ROLE_LINE.finditer(text, start, end):
        if line[0].endswith("\n") or end == len(text):
            yield "text", text[start : line.start()]
            yield "role", line[1].lower()
            start = line.end()
    yield "text", text[start:end]


def _message(role: str | None, pieces: list[_Piece]) -> str:
    """Prompty trims each message. So does this, except for the whitespace in a value."""
    solid = [piece for piece in pieces if piece.source.strip()]
    text = "".join(piece.source for piece in pieces).strip()
    if not role or not any(_writes(piece) for piece in solid):
        return text + "\n" * bool(text)
    fixed = [p for p in solid if p.kind == "text" and p.depth == solid[0].depth]
    starts_open, ends_open = (piece.kind in ("tag", "comment") for piece in (solid[0], solid[-1]))
    if (starts_open and len(text) <= _MAX_WRAPPED_CHARS) or (ends_open and not fixed):
        text = f"{{% filter trim %}}{text}{{% endfilter %}}"
    elif ends_open:
        last = next(index for index, piece in enumerate(pieces) if piece is fixed[-1])
        head = "".join(piece.source for piece in pieces[: last + 1]).strip()
        # The + keeps the first line break of the tail from trim_blocks.
        tail = text[len(head) :]
        text = f"{head}{{% set ending +%}}{tail}{{% endset %}}{{{{ ending.rstrip() }}}}"
    return f"{{% {role} %}}\n{text}\n{{% end{role} %}}\n"


def _writes(piece: _Piece) -> bool:
    return piece.kind in ("text", "value") or (piece.kind == "tag" and "include" in piece.source)
