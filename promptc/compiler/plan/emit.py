"""Writes drafts as an artifact's segments, in a form that only a real change can alter."""

from collections.abc import Sequence
from typing import Any

from promptc.artifact.model import LIFETIMES, Segment
from promptc.compiler.limits import MAX_PROGRAM_DEPTH, exceeded
from promptc.compiler.plan.segments import Draft
from promptc.compiler.residual import Text, span_of, with_text_joined
from promptc.program.nodes import Node, walk


class _TooDeep(Exception):
    pass


def emit_segments(drafts: Sequence[Draft]) -> list[Segment]:
    """Variables are numbered in order of appearance, and text is a list of lines."""
    numbers: dict[int, int] = {}
    segments = []
    for draft in drafts:
        text = draft.text
        content = [_statement(s, numbers) for s in draft.body] if text is None else text
        segments.append(Segment(LIFETIMES[draft.level], content, draft.opens, draft.closes))
    return segments


def _statement(statement: Node, numbers: dict[int, int]) -> Any:
    try:
        return _plain(statement, numbers, MAX_PROGRAM_DEPTH)
    except _TooDeep:
        message = "the conditions, loops and calls that depend on inputs nest too deeply here"
        raise exceeded(span_of(statement), message, "flatten them") from None


def _plain(tree: Any, numbers: dict[int, int], room: int) -> Any:
    if not isinstance(tree, list) or not tree:
        return tree
    if not room:
        raise _TooDeep
    if isinstance(tree, Text):
        return ["text", *tree.string.splitlines(keepends=True)]
    if tree[0] == "var":
        return ["var", numbers.setdefault(tree[1], len(numbers) + 1)]
    if isinstance(tree[0], list):
        tree = with_text_joined(tree)
    return [_plain(part, numbers, room - 1) for part in tree]


def filters_called(segments: Sequence[Segment], declared: Sequence[str]) -> tuple[str, ...]:
    """Those of the application's filters that the programs can call, by name or through `map`."""
    called: set[str] = set()
    programs = [s.content for s in segments if declared and not isinstance(s.content, str)]
    for node in walk(programs):
        if node[0] == "filter":
            called.add(node[1])
        if node[:2] == ["filter", "map"] and node[3:]:
            computed = isinstance(node[3], list) and node[3][0] != "keyword"
            called.update(declared if computed else (n for n in node[3:] if isinstance(n, str)))
    return tuple(sorted(called.intersection(declared)))
