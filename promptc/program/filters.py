"""Jinja2's own filters and tests, from an allow-list, each behind the checks that it needs."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from textwrap import TextWrapper
from typing import Any, TypeAlias

from jinja2.defaults import DEFAULT_POLICIES
from jinja2.filters import FILTERS, make_attrgetter
from jinja2.tests import TESTS

from promptc.program import access, arithmetic, methods
from promptc.program.faults import Fault, nondeterministic
from promptc.program.limits import MAX_DIGITS, check_bits, check_chars, check_items
from promptc.program.printing import check_printable, join_texts, to_text
from promptc.program.sequences import contains, is_set, iterable, lazy_if_iterator
from promptc.program.state import Lazy
from promptc.program.undefined import MISSING, Undefined

Function: TypeAlias = Callable[..., Any]
# Takes the environment and Jinja2's function, then what the template passes.
Guard: TypeAlias = Callable[..., Any]

REFUSED_FILTERS = {
    "random": ("`random` picks anew in each build", "pick in the application, and pass an input"),
    "pprint": ("`pprint` differs between Python versions", "use `| tojson(indent=2)`"),
}
_MAX_PRECISION = 400


class Environment:
    """All that Jinja2's filters ask of an environment or a context."""

    autoescape = False
    policies = DEFAULT_POLICIES

    def __init__(self, undefined: type[Undefined], find: Callable[[str, str], Function]) -> None:
        self.environment = self
        self.undefined_kind = undefined
        self.find = find
        self.getitem: Function = partial(access.item, undefined)

    def undefined(self, _hint: str) -> Undefined:
        return self.undefined_kind("the item asked of an empty sequence")

    def call_filter(self, name: str, value: Any, args: Any, kwargs: Any, context: Any) -> Any:
        return self.find("filter", name)(value, *args, **kwargs)

    def with_default(self, default: Any) -> "Environment":
        """Jinja2 applies a `default=` only to its own undefined values, so this does it first."""
        if default is None:
            return self
        getitem, defaulting = self.getitem, Environment(self.undefined_kind, self.find)
        defaulting.getitem = lambda value, key: (
            default if isinstance(found := getitem(value, key), Undefined) else found
        )
        return defaulting

    def bind(self, function: Function) -> Function:
        return partial(function, self) if hasattr(function, "jinja_pass_arg") else function


def guarded(kind: str, name: str, environment: Environment) -> Function:
    """The filter or test of that name, ready to call."""
    guards, originals = (FILTER_GUARDS, FILTERS) if kind == "filter" else (TEST_GUARDS, TESTS)
    if kind == "filter" and name in REFUSED_FILTERS:
        raise nondeterministic(*REFUSED_FILTERS[name])
    if name not in guards:
        raise Fault(f"there is no {kind} of that name", "check its spelling")
    original: Any = originals.get(name)
    # Beneath the wrapper that serves asynchronous templates.
    original = environment.bind(getattr(original, "__wrapped__", original))
    guard = guards[name]
    return partial(guard, environment, original) if guard else original


def _text(value: Any) -> Any:
    """Markup and other kinds of `str` stay what they are, as they do in Jinja2."""
    return value if isinstance(value, str) or hasattr(value, "__html__") else to_text(value)


def _on_text(_: Environment, run: Function, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    return run(value if type(value) is str else _text(value), *args, **kwargs)


def _on_items(_: Environment, run: Function, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    return lazy_if_iterator(run(iterable(value), *args, **kwargs))


def _on_data(_: Environment, run: Function, /, *args: Any, **kwargs: Any) -> Any:
    values = [list(value) if type(value) is Lazy else value for value in args]
    for value in (*values, *kwargs.values()):
        check_printable(value)
    return run(*values, **kwargs)


def _attr(environment: Environment, _: Function, value: Any, name: str) -> Any:
    found = access.member(value, name)
    return environment.undefined_kind("the attribute asked for") if found is MISSING else found


def _batch(
    env: Environment, run: Function, value: Any, linecount: int, fill_with: Any = None
) -> Any:
    check_items(0 if fill_with is None else linecount)
    return _on_items(env, run, value, linecount, fill_with)


def _center(_: Environment, run: Function, value: Any, width: int = 80) -> Any:
    check_chars(width)
    return run(_text(value), width)


def _format(_: Environment, __: Function, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    if args and kwargs:
        raise TypeError("`format` takes positional or named arguments, not both")
    return arithmetic.modulo(_text(value), kwargs or args)


def _groupby(
    environment: Environment,
    run: "partial[Any]",
    value: Any,
    attribute: Any,
    default: Any = None,
    case_sensitive: bool = False,
) -> Any:
    defaulting = environment.with_default(default)
    return run.func(defaulting, iterable(value), attribute, None, case_sensitive)


def _indent(_: Environment, run: Function, s: Any, width: Any = 4, *args: Any, **kw: Any) -> Any:
    # Jinja2 would add a line break to the caller's list before it failed.
    if not isinstance(s, str):
        raise TypeError(f"`indent` takes text, not {type(s).__name__}")
    check_chars(len(s) + (s.count("\n") + 1) * (len(width) if isinstance(width, str) else width))
    return run(s, width, *args, **kw)


def _int(_: Environment, run: Function, value: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(value, str) and sum(map(str.isdigit, value[: 2 * MAX_DIGITS])) >= MAX_DIGITS:
        check_bits(len(value) * 4)
    return run(value, *args, **kwargs)


def _items(_: Environment, run: Function, value: Any) -> Lazy:
    return Lazy(run({} if isinstance(value, Undefined) else value))


def _picked(environment: Any, value: Any, attribute: Any) -> Any:
    items = iterable(value)
    return items if attribute is None else map(make_attrgetter(environment, attribute), items)


def _join(env: Environment, _: Function, value: Any, d: Any = "", attribute: Any = None) -> str:
    return join_texts(to_text(d), list(map(to_text, _picked(env, value, attribute))))


def _json(_: Environment, __: Function, value: Any, indent: Any = None) -> str:
    _check_json(value, indent)
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _tojson(_: Environment, run: Function, value: Any, indent: Any = None) -> Any:
    _check_json(value, indent)
    return run(value, indent)


def _check_json(value: Any, indent: Any) -> None:
    if isinstance(value, Undefined):
        value.fail()
    if indent is not None:
        check_items((len(indent) if isinstance(indent, str) else indent) * 10_000)


def _map(env: Environment, run: "partial[Any]", value: Any, /, *args: Any, **kwargs: Any) -> Lazy:
    defaulting = env if args else env.with_default(kwargs.get("default"))
    return Lazy(run.func(defaulting, iterable(value), *args, **kwargs))


def _replace(_: Environment, __: Function, s: Any, old: Any, new: Any, count: Any = None) -> str:
    return methods.replace(to_text(s), to_text(old), to_text(new), -1 if count is None else count)


def _round(
    _: Environment, run: Function, value: Any, precision: Any = 0, *rest: Any, **kw: Any
) -> Any:
    if abs(precision or 0) > _MAX_PRECISION:
        check_bits(abs(precision) * 5)
    return run(value, precision, *rest, **kw)


def _select(
    keep: bool, env: Environment, _: Function, value: Any, /, *args: Any, **kwargs: Any
) -> Lazy:
    return Lazy(_selected(env, iterable(value), None, keep, args, kwargs))


def _selectattr(
    keep: bool, env: Environment, _: Function, value: Any, attribute: Any, /, *args: Any, **kw: Any
) -> Lazy:
    return Lazy(_selected(env, iterable(value), attribute, keep, args, kw))


def _selected(
    env: Any, items: Any, attribute: Any, keep: bool, args: Any, kwargs: Any
) -> Iterator[Any]:
    """Jinja2's own finds the test again for each item, which takes longer than the test."""
    if not items:
        return
    test, args = (env.find("test", args[0]), args[1:]) if args else (bool, ())
    is_key = type(attribute) is str and attribute.isidentifier()
    pick = None if is_key else make_attrgetter(env, attribute)
    for item in items:
        picked = pick(item) if pick else env.getitem(item, attribute)
        if bool(test(picked, *args, **kwargs)) is keep:
            yield item


def _slice(env: Environment, run: Function, value: Any, slices: int, fill_with: Any = None) -> Any:
    check_items(slices)
    return _on_items(env, run, value, slices, fill_with)


def _sort(_: Environment, run: Function, value: Any, *args: Any, **kwargs: Any) -> Any:
    # Items that tie, such as "a" and "A", would keep a set's changing order.
    return run(sorted(value, key=to_text) if is_set(value) else iterable(value), *args, **kwargs)


def _sum(
    env: Environment, _: Function, iterable: Any, attribute: Any = None, start: Any = 0
) -> Any:
    # From left to right, where Python 3.12 and later round floats differently.
    return reduce(arithmetic.add, _picked(env, iterable, attribute), start)


def _truncate(
    _: Environment,
    run: Function,
    s: Any,
    length: int = 255,
    killwords: bool = False,
    end: str = "...",
    leeway: int | None = None,
) -> Any:
    # Jinja2 checks these with `assert`, which `python -O` skips.
    if length < len(end) or (leeway or 0) < 0:
        raise TypeError("`truncate` needs a length that fits its ending, and no negative leeway")
    return run(s, length, killwords, end, leeway)


class _Wrapper(TextWrapper):
    """Keeps the space before a long word on a full line, which only some Python releases do."""

    def _handle_long_word(
        self, reversed_chunks: list[str], cur_line: list[str], cur_len: int, width: int
    ) -> None:
        if self.break_long_words and cur_len == width:
            cur_line.append("")
        else:
            super()._handle_long_word(reversed_chunks, cur_line, cur_len, width)


def _wordwrap(
    _: Environment,
    __: Function,
    s: str,
    width: int = 79,
    break_long_words: bool = True,
    wrapstring: str | None = None,
    break_on_hyphens: bool = True,
) -> str:
    wrapper = _Wrapper(width, expand_tabs=False, replace_whitespace=False)
    wrapper.break_long_words, wrapper.break_on_hyphens = break_long_words, break_on_hyphens
    lines = [line for paragraph in s.splitlines() for line in wrapper.wrap(paragraph) or [""]]
    return join_texts("\n" if wrapstring is None else wrapstring, lines)


def _xmlattr(_: Environment, run: Function, d: Mapping[str, Any], autospace: bool = True) -> Any:
    shown = (pair for pair in d.items() if not isinstance(pair[1], Undefined | None))
    return run({key: _text(value) for key, value in shown}, autospace)


def _on_number(_: Environment, run: Function, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(value, str | bytes):
        raise TypeError("this test takes a number, not text")
    return run(value, *args, **kwargs)


def _sameas(_: Environment, __: Function, value: Any, other: Any) -> bool:
    if not any(side is None or type(side) is bool for side in (value, other)):
        raise nondeterministic(
            "`sameas` depends on where Python keeps a value, except with none, true and false",
            "use `==`",
        )
    return value is other


def _is_known(kind: str, environment: Environment, _: Function, value: Any) -> bool:
    try:
        return bool(environment.find(kind, value))
    except Fault:
        return False


def _each(names: str, guard: Guard | None) -> dict[str, Guard | None]:
    return dict.fromkeys(names.split(), guard)


FILTER_GUARDS = {
    **_each("abs dictsort filesizeformat float", None),
    **_each("capitalize e escape forceescape lower safe string striptags title", _on_text),
    **_each("trim upper wordcount", _on_text),
    **_each("first last list max min reverse unique", _on_items),
    **_each("urlencode urlize", _on_data),
    "attr": _attr,
    "batch": _batch,
    "center": _center,
    "format": _format,
    "groupby": _groupby,
    "indent": _indent,
    "int": _int,
    "items": _items,
    "join": _join,
    "json": _json,
    "map": _map,
    "reject": partial(_select, False),
    "rejectattr": partial(_selectattr, False),
    "replace": _replace,
    "round": _round,
    "select": partial(_select, True),
    "selectattr": partial(_selectattr, True),
    "slice": _slice,
    "sort": _sort,
    "sum": _sum,
    "tojson": _tojson,
    "truncate": _truncate,
    "wordwrap": _wordwrap,
    "xmlattr": _xmlattr,
}
TEST_GUARDS = {
    **_each("boolean callable escaped false float integer iterable mapping number", None),
    **_each("sequence string true == != < <= > >= eq equalto ge greaterthan gt le", None),
    **_each("lessthan lt ne", None),
    **_each("lower upper", _on_text),
    **_each("divisibleby even odd", _on_number),
    "filter": partial(_is_known, "filter"),
    "test": partial(_is_known, "test"),
    "in": lambda _, __, value, seq: contains(value, seq),
    "sameas": _sameas,
}
