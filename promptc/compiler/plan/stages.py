"""Sorts statements into stages: runs of the prompt with one shortest lifetime so far.

Output keeps its order. Work that writes nothing waits for the stage that has its inputs, so that
`{% set q = question | trim %}` at the top does not spoil the text below it.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from promptc.compiler.plan.flow import Flow, unconditional_part
from promptc.compiler.residual import (
    Statement,
    Text,
    bodies_of,
    conditional,
    has_output,
    interleaved,
    span_of,
    tests_of,
)
from promptc.program.nodes import Body, Expression, Node


class Key(NamedTuple):
    level: int
    # Grows at each message's edge and each {% cache %}.
    serial: int


Placed: TypeAlias = list[tuple[Key, Node]]


def in_stages(body: Body, flow: Flow, level: int) -> list[tuple[int, Body]]:
    """Each stage's level, from `level` on, and its statements."""
    placed, _ = _Stager(flow).place(body, Key(level, 0), 0, outermost=True)
    return [(key.level, statements) for key, statements in sorted(_grouped(placed).items())]


def _grouped(placed: Placed) -> dict[Key, Body]:
    stages: dict[Key, Body] = {}
    for key, statement in placed:
        stages.setdefault(key, []).append(statement)
    return stages


class _Stager:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._guards = 0

    def place(self, body: Body, at: Key, control: int, outermost: bool) -> tuple[Placed, Key]:
        """Where each statement goes, and the stage that the output has reached."""
        placed: Placed = []
        for statement in _with_cache_at_line_ends(body):
            if outermost and statement[0] == "open":
                at = Key(at.level, at.serial + 1)
            own = max(control, self._flow.level(unconditional_part(statement)))
            key = Key(max(at.level, own), at.serial)
            if statement[0] == "if":
                parts, end = self._place_branches(statement, key, own)
                placed += parts
                at = end if has_output(statement) else at
                continue
            placed.append((key, statement))
            if has_output(statement):
                at = key
            if statement[0] == "cache" or (outermost and statement[0] == "close"):
                at = Key(at.level, at.serial + 1)
        return placed, at

    def _place_branches(self, statement: Node, start: Key, control: int) -> tuple[Placed, Key]:
        """An `if` that spans stages is decided once, and has a part in each of them."""
        tests, span = tests_of(statement), span_of(statement)
        results = [self.place(body, start, control, False) for body in bodies_of(statement)]
        arms = [_grouped(placed) for placed, _ in results]
        end = Key(max(key.level for _, key in results), max(key.serial for _, key in results))
        keys = sorted({key for arm in arms for key in arm}) or [start]
        placed: Placed = []
        if len(keys) > 1 or (keys != [start] and self._flow.touches_state(["tuple", *tests])):
            # Below zero, to stay clear of the variables that folding numbered.
            self._guards -= 1
            guard = ["var", self._guards]
            choice = ["choose", *interleaved(tests, list(range(len(arms))))]
            placed.append((start, Statement(["set", guard, choice], span)))
            self._flow.define(self._guards, choice)
            numbered: list[Expression] = [["==", guard, number] for number in range(len(tests))]
            tests = numbered
        placed += [(k, conditional(tests, [arm.get(k, []) for arm in arms], span)) for k in keys]
        return placed, end


def _with_cache_at_line_ends(body: Body) -> Iterator[Node]:
    """A {% cache %} at the end of a line comes after that line's break."""
    skip = False
    for index, statement in enumerate(body):
        if skip:
            skip = False
            continue
        match body[max(index - 1, 0) : index + 2] if statement[0] == "cache" else None:
            case [before, _, Text() as after] if after[1].startswith("\n") and not (
                isinstance(before, Text) and before[-1].endswith("\n")
            ):
                line_break, rest = after.split(1)
                yield from (line_break, statement, *([rest] if rest.origins else []))
                skip = True
            case _:
                yield statement
