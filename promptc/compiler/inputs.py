"""[inputs]: what a caller gives, with each value's type and lifetime."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from promptc.artifact.model import INPUT_TYPES, LIFETIMES, Input
from promptc.compiler.plain_values import is_plain
from promptc.compiler.toml_document import Document, table_of
from promptc.diagnostics.model import nearest, warning

_TYPE_NAMES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    date: "date",
    datetime: "datetime",
    list: "list",
    dict: "object",
}
# What Python and JSON Schema call them.
_OTHER_NAMES = {kind.__name__: name for kind, name in _TYPE_NAMES.items()}
_OTHER_NAMES |= {"array": "list", "text": "string"}
_CLOCK_OR_NONCE = re.compile(
    r"(^|_)(now|timestamp|clock|nonce|uuid|guid|date_?(and_)?time|(request|trace|run)_id)(_|$)"
    r"|^((current|local|utc|system)_)*time(_(utc|iso|str|string))?$"
)

INPUT_SCHEMA = {
    **table_of(
        type={"type": "string"},
        per={"enum": LIFETIMES[1:]},
        choices={"type": "array", "minItems": 1, "title": "a list of values"},
        optional={"type": "boolean"},
        default={},
        description={"type": "string"},
    ),
    "type": ["string", "object"],
}


def read_input(document: Document, name: str, entry: Mapping[str, Any]) -> Input | None:
    """None if it is faulty, which is reported."""
    choices, default = entry.get("choices"), entry.get("default")
    if not is_plain(document, ("inputs", name), entry):
        return None
    kind = entry.get("type") or _common_type(choices or ([] if default is None else [default]))
    found = Input(
        name=name,
        type=kind,
        per=entry.get("per", "variant" if choices or kind == "boolean" else "request"),
        choices=tuple(choices) if choices else None,
        optional=entry.get("optional", False),
        default=default,
    )
    if fault := _fault(found):
        key, message, repair = fault
        document.fault(("inputs", name, key), message, repair)
        return None
    _check_clock(document, found)
    return found


def suggests_clock(name: str) -> bool:
    """Whether a value of this name is likely to be new on every request."""
    return bool(_CLOCK_OR_NONCE.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def _common_type(values: list[Any]) -> str:
    kinds = {_TYPE_NAMES[type(value)] for value in values}
    if kinds == {"integer", "number"}:
        return "number"
    return kinds.pop() if len(kinds) == 1 else "any"


def _has_type(value: Any, kind: str) -> bool:
    actual = _TYPE_NAMES[type(value)]
    return kind in (actual, "any") or (actual, kind) == ("integer", "number")


def _fault(found: Input) -> tuple[str, str, str] | None:
    """The key at fault, the message and the repair."""
    name, kind, choices, default = found.name, found.type, found.choices or (), found.default
    if kind not in INPUT_TYPES:
        match = _OTHER_NAMES.get(kind.lower()) or nearest(kind, INPUT_TYPES)
        repair = f"did you mean {match!r}?" if match else f"use one of {', '.join(INPUT_TYPES)}"
        return "type", f"input {name!r} has the unknown type {kind!r}", repair
    if any(isinstance(choice, list | dict) for choice in choices):
        repair = "let the choices be names, and look the values up in [vars]"
        return "choices", f"a choice of {name!r} is a list or a table", repair
    if kind in ("image", "document") and (choices or default is not None):
        return "type", f"the {kind} {name!r} cannot have choices or a default", "remove them"
    repair = "change the value or the type; only strings take quotes"
    if not all(_has_type(choice, kind) for choice in choices):
        return "choices", f"a choice of {name!r} is not of type {kind}", repair
    if len(set(choices)) < len(choices):
        return "choices", f"two choices of {name!r} are equal", "keep one of the two"
    if default is not None and not _has_type(default, kind):
        return "default", f"the default of {name!r} is not of type {kind}", repair
    if default is not None and choices and repr(default) not in map(repr, choices):
        return "default", f"the default of {name!r} is not among its choices", "add it to them"
    return None


def _check_clock(document: Document, found: Input) -> None:
    if found.per in ("session", "request"):
        return
    keys = ("inputs", found.name, "per")
    repair = (
        'declare it per = "request" and print it in the last user message,\n'
        'or pass only the date: { type = "date", per = "day" }'
    )
    if found.type == "datetime" and not found.choices:
        message = f"{found.name!r} is a datetime, but claims to change only per {found.per}"
        document.fault(keys, message, repair, "clock-in-prefix")
    elif suggests_clock(found.name) and not found.possible_values and found.type != "date":
        message = (
            f"{found.name!r} is named like a clock or a nonce, "
            f"but claims to change only per {found.per}"
        )
        span = document.span(*keys)
        document.report(warning("clock-in-prefix", span, message, repair))
