"""The JSON of a build: readable in a review, and the same bytes on every machine."""

import json
from json.encoder import encode_basestring
from typing import Any

from promptc.errors import LoadError

_WIDTH = 100
canonical = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def readable(value: Any, indent: str = "") -> str:
    """Keys keep their order. What is short stays on one line."""
    if not isinstance(value, dict | list | tuple):
        return repr(value) if type(value) is int else canonical(value)
    inner, is_object = indent + "  ", isinstance(value, dict)
    members = [
        encode_basestring(item) if type(item) is str else readable(item, inner)
        for item in (value.values() if isinstance(value, dict) else value)
    ]
    if is_object:
        members = [f"{encode_basestring(k)}: {m}" for k, m in zip(value, members, strict=True)]
    brackets = "{}" if is_object else "[]"
    line = ", ".join(members) if len(members) < 12 else "\n"
    if len(line) + len(inner) <= _WIDTH and "\n" not in line:
        return f"{brackets[0]}{line}{brackets[1]}"
    return enclose(brackets, members, indent)


def enclose(brackets: str, members: list[str], indent: str) -> str:
    """One member on each line."""
    if not members:
        return brackets
    lines = f",\n{indent}  ".join(members)
    return f"{brackets[0]}\n{indent}  {lines}\n{indent}{brackets[1]}"


def parse(data: bytes, label: str) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        cause = "holds merge conflict markers" if b"\n<<<<<<<" in data else "is not whole JSON"
        raise damaged(label, cause) from None


def check_format(document: Any, newest: int, label: str) -> None:
    number = document.get("format") if isinstance(document, dict) else None
    if type(number) is not int or number < 1:
        raise damaged(label, "has no format number")
    if number > newest:
        raise LoadError(
            f"{label} has format {number}, and this promptc reads formats up to {newest}."
            " Upgrade promptc, or build with the version that the application uses."
        )


def damaged(label: str, cause: str) -> LoadError:
    return LoadError(f"{label} {cause}. Run `promptc build` to write it again from the sources.")
