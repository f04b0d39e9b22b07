"""What an expression folds to: a Python value if it is known, or else one of these."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, TypeAlias

from promptc.diagnostics.model import Span
from promptc.program.methods import uncallable
from promptc.program.nodes import Body, Expression, Node
from promptc.program.undefined import MISSING

Value: TypeAlias = Any


class Dynamic:
    """Known only at run time. One that a name holds is safe to compute again, and cheap."""

    __slots__ = ("node",)

    def __init__(self, node: Node) -> None:
        self.node = node


# The value of an expression whose fault has been reported. It lets folding go on to find more.
FAILED = Dynamic(["failed"])
# Stands for the `loop` of a recursive loop over an input, which has no form at run time.
RECURSIVE_LOOP: Node = ["var", 0]


class Keyword(NamedTuple):
    """A named argument."""

    name: str
    value: Value


class Merge:
    """What a name holds after a run-time `if` that sets it. It becomes code only if it is read."""

    def __init__(self, tests: list[Expression], arms: list[tuple[Body, Value]], span: Span) -> None:
        self.tests = tests
        self.arms = arms
        self.span = span
        self.result: Value = None
        self.may_be_unset: bool = any(
            held is MISSING or (isinstance(held, Merge) and held.may_be_unset) for _, held in arms
        )


def or_else(value: Value, outer: Value) -> Value:
    """A name that has not been set hides nothing."""
    if isinstance(value, Merge) and value.may_be_unset and outer is not MISSING:
        # What the same `if` decides has no value yet inside it, so each arm takes its own.
        is_twin = isinstance(outer, Merge) and outer.tests is value.tests
        outers = [held for _, held in outer.arms] if is_twin else [outer] * len(value.arms)
        arms = [(body, or_else(v, o)) for (body, v), o in zip(value.arms, outers, strict=True)]
        return Merge(value.tests, arms, value.span)
    return outer if value is MISSING else value


class Routine:
    """A macro, a block or a global function: it exists only while the prompt is built."""

    def __call__(self, *_arguments: object) -> NoReturn:
        raise uncallable()


class Global(Routine):
    def __init__(self, operation: str) -> None:
        self.operation = operation


GLOBALS = {name: Global(name) for name in ("range", "namespace", "cycler", "joiner")}
GLOBALS["dict"] = Global("make_dict")


class Members:
    """An imported file, or `self`."""

    def __init__(self, find: Callable[[str], Value]) -> None:
        self.find = find


class OneOf(Routine):
    """Macros or imported files, of which a run-time `if` picked one."""

    def __init__(self, tests: list[Node], options: list[Value]) -> None:
        # Safe to compute again. There is one option more, for when none holds.
        self.tests = tests
        self.options = options


def is_build_time_only(value: Value) -> bool:
    return isinstance(value, Routine | Members)
