"""What a template can call: listed methods of Python's own types, and the application's."""

from collections.abc import Callable, MutableMapping, MutableSequence, MutableSet
from functools import lru_cache, partial
from typing import Any

from promptc.program.access import attribute, member
from promptc.program.faults import Fault, nondeterministic, unsupported
from promptc.program.limits import check_chars, check_items
from promptc.program.sequences import iterable, lazy_if_iterator, make_dict
from promptc.program.state import Joiner, Loop, Namespace, OwnDict, OwnList, Stateful, note_change
from promptc.program.undefined import MISSING, Undefined

_TEXT = """capitalize casefold center count endswith expandtabs find index isalnum isalpha isascii
    isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper join ljust
    lower lstrip partition removeprefix removesuffix replace rfind rindex rjust rpartition rsplit
    rstrip split splitlines startswith strip swapcase title upper zfill"""
_DATE = "isocalendar isoformat isoweekday replace strftime toordinal weekday"
# By the class that defines them, so that a subclass's own methods count as the application's.
_ALLOWED = {
    owner: frozenset(names.split())
    for owner, names in {
        "builtins.str": f"{_TEXT} format format_map",
        "markupsafe.Markup": f"{_TEXT} striptags unescape",
        "builtins.int": "bit_length",
        "builtins.float": "is_integer",
        "builtins.list": "copy count index",
        "builtins.tuple": "count index",
        "builtins.range": "count index",
        "builtins.dict": "copy get items keys values",
        "builtins.mappingproxy": "get items keys values",
        "datetime.date": _DATE,
        "datetime.datetime": f"{_DATE} date time timestamp tzname utcoffset",
        "datetime.time": "isoformat replace strftime",
        "datetime.timedelta": "total_seconds",
    }.items()
}
_CONTAINER_CHANGES = "append clear extend insert pop popitem remove reverse setdefault sort update"
MUTATORS = frozenset(_CONTAINER_CHANGES.split())
LIBRARY_MUTATORS = MUTATORS | {
    *("add", "appendleft", "discard", "extendleft", "move_to_end", "popleft", "rotate", "subtract")
}
STATE_CHANGES = MUTATORS | {"next", "reset", "changed"}
KNOWN_METHODS = STATE_CHANGES.union(*_ALLOWED.values(), ["cycle"])


def call_method(undefined: type[Undefined], name: str, value: Any, /, *args: Any, **kw: Any) -> Any:
    kind: Any = type(value)
    if builtin := _builtin_method(kind, name):
        return builtin(value, *args, **kw)
    method = MISSING if kind is Namespace else member(value, name)
    if method is MISSING:
        return call(attribute(undefined, value, name), *args, **kw)
    if isinstance(value, Stateful):
        return method(*args, **kw)
    return call_application(f"method `{name}`", method, *args, **kw)


def call(callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(callee, Joiner | Loop | Undefined):
        raise uncallable()
    return callee(*args, **kwargs)


def uncallable() -> Fault:
    return unsupported(
        "only macros, joiners and methods written as `value.name(...)` can be called",
        "call it in the application and pass the result, or declare a filter under [jinja]",
    )


def call_application(label: str, function: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    try:
        return lazy_if_iterator(function(*args, **kw))
    except Fault:
        raise
    except Exception as error:
        raise Fault(
            f"the application's {label} raised {type(error).__name__}",
            "see the exception that caused this one",
        ) from error


@lru_cache(maxsize=1024)
def _builtin_method(kind: type, name: str) -> Callable[..., Any] | None:
    """None unless one of Python's own types defines the method. Raises if it may not be called."""
    owner = next((base for base in kind.__mro__ if name in vars(base)), None)
    if owner is None:
        return None
    if name in LIBRARY_MUTATORS and issubclass(kind, MutableSequence | MutableMapping | MutableSet):
        if kind in (OwnList, OwnDict):
            return partial(_mutate, name)
        raise unsupported(
            f"`.{name}()` would change a value that this template did not make",
            "change a copy: `{% set mine = items | list %}` or `{% set mine = dict(given) %}`",
        )
    allowed = _ALLOWED.get(f"{owner.__module__}.{owner.__name__}")
    if allowed is None and owner.__module__ != "builtins":
        return None
    if name in (allowed or ()):
        guard = _GUARDS.get(name) if name != "replace" or issubclass(kind, str) else None
        return guard or vars(owner)[name]
    if owner.__module__ == "datetime":
        raise nondeterministic(
            f"`.{name}()` may read the clock, the time zone or the locale",
            "compute it in the application, and pass the result as an input",
        )
    raise unsupported(
        f"`{owner.__name__}.{name}()` is not among the methods that a template may call",
        "use a filter, or compute it in the application",
    )


def _mutate(name: str, container: Any, /, *args: Any, **kwargs: Any) -> Any:
    note_change(container)
    if name == "update":
        return container.update(make_dict(*args, **kwargs))
    if name == "sort" and "key" in kwargs:
        raise uncallable()
    if name == "extend":
        args = tuple(list(iterable(items)) for items in args)
        check_items(len(container) + sum(map(len, args)))
    return getattr(container, name)(*args, **kwargs)


def _pad(name: str, text: str, width: int, /, *fill: str) -> Any:
    check_chars(width)
    return getattr(text, name)(width, *fill)


def _expandtabs(text: str, /, tabsize: int = 8) -> str:
    check_chars(len(text) + text.count("\t") * tabsize)
    return text.expandtabs(tabsize)


def _join(separator: str, items: Any, /) -> str:
    texts = list(iterable(items))
    check_chars(sum(len(separator) + len(text) for text in texts))
    # Markup would print whatever it is given.
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("`.join()` takes only text; the filter `| join` takes anything")
    return separator.join(texts)


def replace(text: str, old: str, new: str, count: int = -1, /) -> str:
    if not isinstance(new, str):
        raise TypeError("`.replace()` takes only text")
    if len(new) > len(old):
        times = text.count(old) if count < 0 else min(count, len(text) + 1)
        check_chars(len(text) + times * (len(new) - len(old)))
    return text.replace(old, new, count)


def _format(template: str, /, *args: Any, **kwargs: Any) -> str:
    from promptc.program.formatting import format_fields

    return format_fields(template, args, kwargs)


def _strftime(moment: Any, /, format: str) -> str:
    from promptc.program.formatting import strftime

    return strftime(moment, format)


def _timestamp(moment: Any, /) -> Any:
    if moment.utcoffset() is None:
        raise nondeterministic(
            "the timestamp of a time without an offset depends on the machine's time zone",
            "give the time an offset",
        )
    return moment.timestamp()


_GUARDS: dict[str, Callable[..., Any]] = {
    **{name: partial(_pad, name) for name in ("center", "ljust", "rjust", "zfill")},
    "expandtabs": _expandtabs,
    "join": _join,
    "replace": replace,
    "format": _format,
    "format_map": lambda template, fields, /: _format(template, **fields),
    "strftime": _strftime,
    "timestamp": _timestamp,
}
