"""Turns a value into text as `str` does, if that text is the same in every process."""

import re
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, MappingView
from itertools import chain
from types import SimpleNamespace
from typing import Any

from promptc.program.faults import Fault, nondeterministic, too_large
from promptc.program.limits import MAX_VALUE_DEPTH, check_bits, check_chars, check_items
from promptc.program.sequences import is_set
from promptc.program.state import Stateful
from promptc.program.undefined import Undefined

_SCALARS = frozenset({float, bool, type(None), range, bytes, complex})
_SEQUENCES = (list, tuple, deque, MappingView)
_ADDRESS = r" at 0x[0-9a-fA-F]{6}"
_ESCAPE = r"\\(?:\\|U(000[1-3][0-9a-f]{4}))"


def to_text(value: Any) -> str:
    kind = type(value)
    if kind is str:
        return value  # type: ignore[no-any-return]
    if kind is int:
        check_bits(value.bit_length())
    elif kind not in _SCALARS:
        check_printable(value)
        if isinstance(value, list | tuple | dict):
            return _keep_new_characters(str(value))
    return str(value)


def concat(*values: Any) -> str:
    return join_texts("", [value if type(value) is str else to_text(value) for value in values])


def join_texts(separator: str, texts: list[str]) -> str:
    check_chars(sum(map(len, texts)) + len(separator) * len(texts))
    return separator.join(texts)


def check_printable(value: Any, *, as_repr: bool = False) -> None:
    """Raises unless everything in `value` has a fixed text, of a size that fits in memory."""
    level, items, chars = [value], 0, 0
    for depth in range(MAX_VALUE_DEPTH):
        below: list[Any] = []
        for part in level:
            kind = type(part)
            if kind is str:
                chars += len(part)
            elif kind is int:
                check_bits(part.bit_length())
            elif kind not in _SCALARS:
                below += part if kind is list else _parts(part, as_repr or depth > 0)
                check_items(items + len(below))
        check_chars(chars)
        if not below:
            return
        level, items = below, items + len(below)
    raise too_large(f"this value nests over {MAX_VALUE_DEPTH} deep", "print a part of it")


def _parts(value: Any, as_repr: bool) -> Iterable[Any]:
    """The values that show in the text of this one."""
    if type(value) is dict:
        return chain(value, value.values())
    if is_set(value):
        raise nondeterministic("a set prints in a changing order", "use `| sort`, or pass a list")
    if isinstance(value, Iterator):
        raise unprinted_iterator()
    if isinstance(value, OrderedDict | defaultdict):
        raise nondeterministic(
            f"how a {type(value).__name__} prints depends on the process or the Python version",
            "print `dict(value)`, or use `| tojson`",
        )
    if isinstance(value, Mapping):
        return chain(value, value.values())
    if isinstance(value, _SEQUENCES):
        return value  # type: ignore[return-value]
    if isinstance(value, BaseException):
        return value.args
    if isinstance(value, str | Undefined):
        return ()
    return _fields(value, as_repr)


def _fields(value: Any, as_repr: bool) -> Iterable[Any]:
    kind: Any = type(value)
    if isinstance(value, Stateful) or (callable(value) and kind.__str__ is object.__str__):
        raise nondeterministic(
            f"a {'method or function' if kind.__module__ == 'builtins' else kind.__name__.lower()}"
            " prints as its place in memory or its inner state, not as data",
            'call it, or print one of its attributes; for a key such as "items", write x["items"]',
        )
    if kind.__module__ == "builtins" or re.search(_ADDRESS, (repr if as_repr else str)(value)):
        raise nondeterministic(
            f"an object of type {kind.__name__} prints as its place in memory",
            "print one of its attributes, or give its class a __str__ and a __repr__",
        )
    # Dataclasses, pydantic and attrs write a text for the class that shows all its fields.
    has_own_text = kind.__str__ is not object.__str__ and not as_repr
    if hasattr(kind, "__pydantic_fields__"):
        if not has_own_text or kind.__str__.__module__.startswith("pydantic"):
            return [field for _, field in value.__repr_args__()]
    elif not has_own_text:
        if isinstance(value, SimpleNamespace):
            return vars(value).values()
        fields = getattr(kind, "__dataclass_fields__", {}).values()
        shown = (*fields, *getattr(kind, "__attrs_attrs__", ()))
        return [getattr(value, field.name, None) for field in shown if field.repr]
    return ()


def unprinted_iterator() -> Fault:
    return nondeterministic(
        "a generator prints as its place in memory", "add `| list` or `| join(', ')`"
    )


def _keep_new_characters(shown: str) -> str:
    """Python escapes characters that are newer than itself. This prints them as later ones do."""
    if "\\U" not in shown:
        return shown
    from unicodedata import category

    def restore(match: re.Match[str]) -> str:
        character = chr(int(match[1] or "0", 16))
        return character if category(character) == "Cn" else match[0]

    return re.sub(_ESCAPE, restore, shown)
