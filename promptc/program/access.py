"""What a dot and a subscript can reach."""

from collections import defaultdict
from collections.abc import Mapping, MappingView
from functools import lru_cache
from typing import Any

from promptc.program.faults import nondeterministic, unsupported
from promptc.program.state import Namespace, Stateful, namespace_member
from promptc.program.undefined import MISSING, Undefined

_DATA = (str, int, float, list, tuple, range, type(None), Mapping, MappingView, BaseException)
# Members that Python's own types have only in some versions.
_NEWER_MEMBERS = {("int", "is_integer"), ("bool", "is_integer"), ("float", "from_number")}
_NEWER_MEMBERS |= {("date", "strptime"), ("time", "strptime")}


def attribute(undefined: type[Undefined], value: Any, name: str) -> Any:
    """`value.name`: as in Jinja2, a member comes before a key."""
    found = member(value, name)
    if found is MISSING:
        found = _entry(value, name)
    return undefined(f"`.{name}`") if found is MISSING else found


def item(undefined: type[Undefined], value: Any, key: Any, may_quote: bool = True) -> Any:
    """`value[key]`: as in Jinja2, a key comes before a member."""
    found = _entry(value, key)
    if found is MISSING and isinstance(key, str):
        found = member(value, key)
    if found is MISSING:
        quoted = may_quote and type(key) in (str, int)
        return undefined(f"`[{key!r}]`" if quoted else "the item asked for")
    return found


def sliced(value: Any, start: Any, stop: Any, step: Any) -> Any:
    return value[start:stop:step]


def member(value: Any, name: str) -> Any:
    """A public attribute of data or of an application's object, or MISSING."""
    kind: type = type(value)
    if _is_open(kind, name):
        return getattr(value, name, MISSING)
    if kind is Namespace:
        return namespace_member(value, name)
    if isinstance(value, Undefined):
        value.fail()
    # Otherwise it is the name of a key, such as "_id".
    return MISSING


@lru_cache(maxsize=4096)
def _is_open(kind: type, name: str) -> bool:
    """Whether Python's own attribute is the answer. Raises if a template may not ask for it."""
    if kind is Namespace or issubclass(kind, Undefined):
        return False
    if name.startswith("_"):
        if issubclass(kind, Mapping) and not hasattr(kind, name):
            return False
        raise unsupported(
            "a name that starts with an underscore is private to its object",
            "give the object a public attribute, or pass the value as an input",
        )
    if (kind.__name__, name) in _NEWER_MEMBERS:
        raise nondeterministic(f"`.{name}` exists only in some Python versions", "do without it")
    # Functions, classes, modules and frames lead out of the data and into the interpreter.
    internal = kind.__module__.partition(".")[0] in ("builtins", "promptc")
    if issubclass(kind, type) or (internal and not issubclass(kind, (*_DATA, Stateful))):
        raise unsupported(
            f"a template cannot look inside a value of type {kind.__name__}",
            'pass plain data; for a key such as "items", write x["items"]',
        )
    return True


def _entry(value: Any, key: Any) -> Any:
    if type(key) is str:
        if type(value) is dict:
            return value.get(key, MISSING)
        # A failure costs many times as much as this test.
        if type(value) is str or not hasattr(type(value), "__getitem__"):
            return MISSING
    try:
        # Reading a missing key would add it to the caller's dict.
        if isinstance(value, defaultdict) and value.default_factory and key not in value:
            return value.default_factory()
        return value[key]
    except (AttributeError, TypeError, LookupError):
        return MISSING
