"""A JSON or JSON Lines file, as plain values."""

import json
import re
from typing import Any

from promptc.compiler.plain_values import DUPLICATE, TOO_DEEP, Flaw, find_flaw
from promptc.compiler.toml_document import Keys
from promptc.diagnostics.model import Refusal, SourceFile, Span, error

_GAP = re.compile(r"[\s,:]*")
_LINE = re.compile(r"\S.*")


def read_json(file: SourceFile, json_only: bool, start: int = 0, end: int | None = None) -> Any:
    """Raises Refusal."""
    try:
        value = loads(file.text[start:end])
        flaw = find_flaw(value, json_only)
    except json.JSONDecodeError as failure:
        message = f"invalid JSON: {failure.msg[0].lower()}{failure.msg[1:].removesuffix(' at')}"
        repair = "JSON takes double quotes, and no comments or trailing commas"
        if failure.msg == "Extra data":
            repair = "a file holds one value; name it .jsonl if it has one on each line"
        raise Refusal(error("syntax", Span(file, start + failure.pos), message, repair)) from None
    except RecursionError:
        flaw = TOO_DEEP
    except ValueError:
        flaw = Flaw((), "holds a number beyond 64 bits", "put it in quotes")
    if flaw:
        span = Span(file, _offset(file.text, start, flaw.keys[:8]))
        raise Refusal(error(flaw.rule, span, flaw.message, flaw.help))
    return value


def read_json_lines(file: SourceFile, json_only: bool) -> list[Any]:
    return [read_json(file, json_only, *line.span()) for line in _LINE.finditer(file.text)]


def _mark_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        table[key] = DUPLICATE if key in table else value
    return table


# Leaves DUPLICATE under a repeated key, for `find_flaw`.
loads = json.JSONDecoder(object_pairs_hook=_mark_duplicates).decode


def _offset(text: str, start: int, keys: Keys) -> int:
    """Where the value at `keys` starts in valid JSON; of a duplicate, the last."""

    def skip(position: int) -> int:
        gap = _GAP.match(text, position)
        return gap.end() if gap else position

    read, found = json.JSONDecoder().raw_decode, skip(start)
    for key in keys:
        position, index = skip(found + 1), 0
        while text[position] not in "]}":
            name = index
            if isinstance(key, str):
                name, position = read(text, position)
            if name == key:
                found = skip(position)
            position, index = skip(read(text, skip(position))[1]), index + 1
    return found
