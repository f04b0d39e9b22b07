"""The closed set of operations on values. The compiler folds with it, and programs run on it."""

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from promptc.program import access, arithmetic, methods, sequences, state
from promptc.program.constants import CONSTRUCTORS
from promptc.program.printing import concat
from promptc.program.undefined import UNDEFINED_KINDS, Undefined

if TYPE_CHECKING:
    from promptc.program.filters import Environment

# Operations whose first operand is the name of what they call.
NAMED_CALLS = ("filter", "test", "method")
# Filters that always give a generator. `reverse` does too, unless it is given text.
LAZY_FILTERS = frozenset(
    {"batch", "items", "map", "reject", "rejectattr", "select", "selectattr", "slice", "unique"}
)


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    return default_value if isinstance(value, Undefined) or (boolean and not value) else value


# These must know our undefined values, or are too common to be worth importing Jinja2 for.
OWN_FUNCTIONS: dict[tuple[str, str], Callable[..., Any]] = {
    ("filter", "default"): _default,
    ("filter", "d"): _default,
    ("filter", "length"): len,
    ("filter", "count"): len,
    ("test", "defined"): lambda value: not isinstance(value, Undefined),
    ("test", "undefined"): lambda value: isinstance(value, Undefined),
    ("test", "none"): lambda value: value is None,
}

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **CONSTRUCTORS,
    "+": arithmetic.add,
    "-": arithmetic.subtract,
    "*": arithmetic.multiply,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": arithmetic.modulo,
    "**": arithmetic.power,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": sequences.contains,
    "not": operator.not_,
    "negative": operator.neg,
    "positive": operator.pos,
    "concat": concat,
    "slice": access.sliced,
    "call": methods.call,
    "make_dict": sequences.make_dict,
    "namespace": lambda *args, **kwargs: state.Namespace(sequences.make_dict(*args, **kwargs)),
    "cycler": state.Cycler,
    "joiner": state.Joiner,
    "own": state.own,
    "assign": state.assign_member,
}


class Operations:
    """The operations, for one kind of undefined value and one application's filters."""

    def __init__(self, undefined: str, filters: Mapping[str, Callable[..., Any]]) -> None:
        self.undefined = UNDEFINED_KINDS[undefined]
        self.functions: dict[str, Callable[..., Any]] = {
            **_FUNCTIONS,
            "attribute": partial(access.attribute, self.undefined),
            "item": partial(access.item, self.undefined),
        }
        self._application_filters = filters
        self._found: dict[tuple[str, str], Callable[..., Any]] = {}

    def find(self, kind: str, name: str) -> Callable[..., Any]:
        """The filter, test or method of that name, as a function of the value and its arguments."""
        if (function := self._found.get((kind, name))) is None:
            function = self._found[kind, name] = self._make(kind, name)
        return function

    def _make(self, kind: str, name: str) -> Callable[..., Any]:
        if kind == "method":
            return partial(methods.call_method, self.undefined, name)
        if kind == "filter" and name in self._application_filters:
            function = self._application_filters[name]
            if hasattr(function, "jinja_pass_arg"):
                function = self._environment().bind(function)
            return partial(methods.call_application, f"filter `{name}`", function)
        if (kind, name) in OWN_FUNCTIONS:
            return OWN_FUNCTIONS[kind, name]
        from promptc.program.filters import guarded

        return guarded(kind, name, self._environment())

    def _environment(self) -> "Environment":
        from promptc.program.filters import Environment

        return Environment(self.undefined, self.find)
