"""Writes a build-time value as an expression, so that its exact type survives JSON."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from promptc.program.faults import BadProgram, unsupported
from promptc.program.limits import check_bits
from promptc.program.nodes import Expression, Node
from promptc.program.sequences import make_range
from promptc.program.state import Stateful, note_escape
from promptc.program.undefined import UNDEFINED_KINDS, StrictUndefined, Undefined

_INFINITY = float("inf")
_VIEWS = {"dict_keys": dict.keys, "dict_values": dict.values, "dict_items": dict.items}


def _from_iso(kind: str) -> Callable[[str], Any]:
    return lambda text: getattr(import_module("datetime"), kind).fromisoformat(text)


CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "string": lambda *lines: "".join(lines),
    "float": float,
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "dict": lambda *flat: dict(zip(flat[::2], flat[1::2], strict=True)),
    "range": make_range,
    "undefined": lambda kind, subject: UNDEFINED_KINDS[kind](subject),
    "markup": lambda text: import_module("markupsafe").Markup("".join([text])),
    "group": lambda key, items: import_module("jinja2.filters")._GroupTuple(key, items),
    "timedelta": lambda *parts: import_module("datetime").timedelta(*parts),
    **{kind: _from_iso(kind) for kind in ("date", "datetime", "time")},
    **_VIEWS,
}


def encode(value: Any) -> Expression:
    """Raises a Fault for a value that is not data."""
    kind = type(value)
    if kind is str:
        lines = value.splitlines(keepends=True)
        return ["string", *lines] if len(lines) > 1 else value
    if kind is int:
        check_bits(value.bit_length())
    if kind is float and not abs(value) < _INFINITY:
        return ["float", repr(value)]
    if kind in (int, float, bool, type(None)):
        return value  # type: ignore[no-any-return]
    if isinstance(value, Stateful):
        note_escape(value)
    return _construction(value)


def _construction(value: Any) -> Node:
    kind = type(value)
    name = kind.__name__
    if kind in (list, tuple):
        return [name, *map(encode, value)]
    if kind is dict:
        return ["dict", *(encode(part) for pair in value.items() for part in pair)]
    if kind is range:
        return ["range", value.start, value.stop, value.step]
    if isinstance(value, Undefined):
        return ["undefined", "strict" if kind is StrictUndefined else "lenient", value.subject]
    if name in _VIEWS:
        # A view of a dict that the template made would show its later changes.
        (viewed,) = import_module("gc").get_referents(value)
        return [name, encode(viewed)]
    if name == "Markup":
        return ["markup", encode(str(value))]
    if name == "_GroupTuple":
        return ["group", *map(encode, value)]
    if name == "timedelta":
        return [name, value.days, value.seconds, value.microseconds]
    if name in ("date", "datetime", "time"):
        return [name, value.isoformat()]
    raise unsupported(
        "only data can be kept for later, where an input decides what happens to it",
        "call the macro or method here, or choose between the calls with `{% if %}`",
    )


def decode(expression: Expression) -> Any:
    """The value that `encode` wrote. Raises BadProgram for anything else."""
    if not isinstance(expression, list):
        return expression
    try:
        return CONSTRUCTORS[expression[0]](*map(decode, expression[1:]))
    except Exception as error:
        raise BadProgram("a constant is malformed") from error


def is_constant(expression: Expression) -> bool:
    return not isinstance(expression, list) or (
        expression[0] in CONSTRUCTORS and all(map(is_constant, expression[1:]))
    )
