"""Makes a segment of each stage, ending it at a line end so that it can be a block of its own."""

from collections.abc import Collection
from itertools import chain, takewhile
from typing import NamedTuple

from promptc.compiler.plan.flow import Flow
from promptc.compiler.plan.stages import in_stages
from promptc.compiler.residual import (
    Text,
    bodies_of,
    has_output,
    statements_in,
    with_bodies,
    with_text_joined,
)
from promptc.program.nodes import Body, Node, inputs_read

# A line longer than this is worth more in the cache than the risk that `_cut` guards against.
_MAX_HELD_CHARS = 2000
_NOTHING, _BLANK, _WORDS = range(3)


class Draft(NamedTuple):
    """A segment that still knows its sources."""

    # Among the lifetimes: the shortest that it depends on, and that anything up to its end does.
    level: int
    prefix_level: int
    body: Body
    opens: str | None
    closes: bool
    # Whether a {% cache %} follows it.
    requested: bool = False

    @property
    def text(self) -> str | None:
        return _text_of(self.body)


def draft_segments(body: Body, flow: Flow, level: int, optional: Collection[str]) -> list[Draft]:
    """`level` is that of all that comes before, and `optional` names inputs that may be omitted."""
    stages = in_stages(body, flow, level)
    drafts: list[Draft] = []
    carried: Body = []
    waiting: Body = []
    for index, (prefix_level, statements) in enumerate(stages):
        requested = any(statement[0] == "cache" for statement in statements_in(statements))
        statements = _without_cache(statements)
        work = [statement for statement in statements if not has_output(statement)]
        output = [statement for statement in statements if has_output(statement)]
        if all(statement[0] in ("text", "open", "close") for statement in output):
            waiting, statements = waiting + work, carried + output
        else:
            waiting, statements = [], waiting + carried + statements
        opening = next((s for s in statements if s[0] == "open"), None)
        closes = any(statement[0] == "close" for statement in statements)
        content, carried = (
            with_text_joined([s for s in statements if s[0] not in ("open", "close")]),
            [],
        )
        if not closes:
            later = chain.from_iterable(stage for _, stage in stages[index + 1 :])
            rest = list(takewhile(lambda statement: statement[0] != "close", later))
            content, carried = _cut(content, _BLANK in _may_write(rest, optional))
        text = _text_of(content)
        if text is None or text.strip() or (opening and closes):
            role = opening[1] if opening else None
            drafts.append(Draft(flow.level(content), prefix_level, content, role, closes))
        elif closes:
            drafts[-1] = drafts[-1]._replace(
                body=with_text_joined(drafts[-1].body + content), closes=True
            )
        else:
            carried = [*([opening] if opening else []), *content, *carried]
        if requested and drafts:
            drafts[-1] = drafts[-1]._replace(requested=True)
    return drafts


def _text_of(body: Body) -> str | None:
    if all(isinstance(statement, Text) for statement in body):
        return "".join(piece for statement in body for piece in statement[1:])
    return None


def _without_cache(body: Body) -> Body:
    kept: Body = []
    for statement in body:
        if statement[0] == "if":
            statement = with_bodies(statement, list(map(_without_cache, bodies_of(statement))))
        if statement[0] != "cache":
            kept.append(statement)
    return kept


def _cut(content: Body, rest_may_be_blank: bool) -> tuple[Body, Body]:
    """Takes off the unfinished line at the end.

    Whitespace joins its neighbour. So where the rest of the message may be only whitespace, the
    last line goes with it, or the block's end would depend on a later input.
    """
    if not (content and isinstance(last := content[-1], Text)):
        return content, []
    text = last.string
    cut = text.rfind("\n") + 1
    if rest_may_be_blank and not text[cut:].strip():
        line = text.rfind("\n", 0, len(text.rstrip())) + 1
        if text[:line].strip() and cut - line <= _MAX_HELD_CHARS:
            cut = line
    if cut == len(text):
        return content, []
    head, tail = last.split(cut)
    return [*content[:-1], *([head] if cut else [])], [tail]


def _may_write(body: Body, optional: Collection[str]) -> set[int]:
    """Whether these statements can write nothing, only whitespace, or words."""
    kinds = {_NOTHING}
    for statement in body:
        kinds = {max(so_far, kind) for so_far in kinds for kind in _kinds(statement, optional)}
        if kinds == {_WORDS}:
            break
    return kinds


def _kinds(statement: Node, optional: Collection[str]) -> set[int]:
    if isinstance(statement, Text):
        return {_BLANK if statement.string.isspace() else _WORDS}
    if statement[0] in ("print", "media"):
        unsure = any(name in optional for name in inputs_read(statement))
        return {_NOTHING, _WORDS} if unsure or statement[1][0] == "choose" else {_WORDS}
    bodies = bodies_of(statement) or [[]]
    return set().union(*(_may_write(body, optional) for body in bodies))
