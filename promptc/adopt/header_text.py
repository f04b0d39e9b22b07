"""Writes a header as a person would: an input on each line, with a comment beside it."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any


def header_text(values: Mapping[str, Any], comments: Mapping[tuple[str, ...], str]) -> str:
    """`comments` are by the path of their key."""
    return "+++\n" + "\n".join(_table(values, (), comments)).strip("\n") + "\n+++\n"


def _table(
    values: Mapping[str, Any], path: tuple[str, ...], comments: Mapping[tuple[str, ...], str]
) -> Iterator[str]:
    tables = {k: v for k, v in values.items() if isinstance(v, dict) and path in ((), ("params",))}
    if path and len(tables) < len(values):
        yield f"\n[{'.'.join(path)}]" + _comment(comments.get(path))
    for key, value in values.items():
        if key not in tables:
            yield f"{_key(key)} = {_value(value)}" + _comment(comments.get((*path, key)))
    for key, table in tables.items():
        yield from _table(table, (*path, key), comments)


def _comment(text: str | None) -> str:
    return f"  # {text}" if text else ""


def _key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _value(key)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        members = ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items())
        return f"{{ {members} }}" if members else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    # TOML reads JSON's strings and numbers, but wants this one character escaped too.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
