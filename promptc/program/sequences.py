"""Lets a template walk through a value only where the order is fixed and the value stays whole."""

from collections.abc import Iterable, Iterator, MappingView, Set
from itertools import islice
from typing import Any

from promptc.program.faults import nondeterministic
from promptc.program.limits import check_items
from promptc.program.nodes import Shape
from promptc.program.state import Lazy

_ORDERED = frozenset({list, tuple, dict, range, Lazy, type({}.items()), type({}.values())})


def is_set(value: Any) -> bool:
    return isinstance(value, Set) and not isinstance(value, MappingView)


def iterable(value: Any) -> Any:
    """`value` itself, if it is safe to walk through."""
    if type(value) in _ORDERED:
        return value
    if isinstance(value, str):
        check_items(len(value))
    elif is_set(value):
        raise nondeterministic(
            "a set's order changes from one process to the next", "use `| sort`, or pass a list"
        )
    elif isinstance(value, Iterator):
        raise nondeterministic(
            "reading a generator or an iterator would empty it for the next render", "pass a list"
        )
    return value


def contains(item: Any, container: Any) -> bool:
    if type(container) is not str and isinstance(container, Iterator):
        iterable(container)
    return item in container


def unpack(value: Any, shape: Shape) -> tuple[Any, ...]:
    items = tuple(islice(iterable(value), len(shape) + 1))
    if len(items) != len(shape):
        raise TypeError(f"there are not exactly {len(shape)} values to unpack")
    return tuple(
        item if inner is None else unpack(item, inner)
        for item, inner in zip(items, shape, strict=True)
    )


def make_dict(source: Any = (), /, **members: Any) -> dict[Any, Any]:
    if hasattr(source, "keys"):
        return dict(source, **members)
    pairs: Iterable[Any] = (unpack(pair, (None, None)) for pair in iterable(source))
    return dict(pairs, **members)


def make_range(*bounds: int) -> range:
    numbers = range(*bounds)
    check_items((numbers.stop - numbers.start) // numbers.step)
    return numbers


def lazy_if_iterator(fresh: Any) -> Any:
    """A filter's or a method's own iterator belongs to this render, so it may be read."""
    return Lazy(fresh) if hasattr(type(fresh), "__next__") and type(fresh) is not Lazy else fresh
