"""The statements that folding leaves for run time, each knowing where it came from."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from promptc.diagnostics.model import Span
from promptc.program.nodes import Body, Expression, Node, branches

# Statements that add to a request, or mark a place in it.
OUTPUT = frozenset({"text", "print", "media", "open", "close", "cache", "history"})


class Origin(NamedTuple):
    span: Span
    # Whether the text is the value of an expression there, rather than written out.
    printed: bool

    def shifted(self, by: int) -> "Origin":
        return self if self.printed else Origin(Span(self.span.file, self.span.offset + by), False)


class Statement(list[Any]):
    __slots__ = ("span",)

    def __init__(self, parts: Iterable[Any], span: Span) -> None:
        super().__init__(parts)
        self.span = span


class Text(list[Any]):
    """A "text" statement, in pieces that each have an origin."""

    __slots__ = ("origins",)

    def __init__(self, pieces: Iterable[tuple[str, Origin]] = ()) -> None:
        super().__init__(["text"])
        self.origins: list[Origin] = []
        for piece, origin in pieces:
            self.add(piece, origin)

    def add(self, piece: str, origin: Origin) -> None:
        if piece:
            self.append(piece)
            self.origins.append(origin)

    @property
    def string(self) -> str:
        return "".join(self[1:])

    def pieces(self) -> Iterator[tuple[str, Origin]]:
        return zip(self[1:], self.origins, strict=True)

    def split(self, at: int) -> tuple["Text", "Text"]:
        head, tail = Text(), Text()
        for piece, origin in self.pieces():
            head.add(piece[:at], origin)
            if at < len(piece):
                tail.add(piece[at:], origin.shifted(at))
            at = max(at - len(piece), 0)
        return head, tail

    def origin_at(self, offset: int) -> Origin:
        for piece, origin in self.pieces():
            if offset < len(piece):
                return origin.shifted(offset)
            offset -= len(piece)
        return origin.shifted(len(piece))


def span_of(statement: Node) -> Span:
    if isinstance(statement, Text):
        return statement.origins[0].span
    assert isinstance(statement, Statement)
    return statement.span


def bodies_of(statement: Node) -> list[Body]:
    """The bodies of an `if` or a `for`."""
    if statement[0] == "if":
        return [*statement[2:-1:2], statement[-1]]
    return statement[-2:] if statement[0] == "for" else []


def with_bodies(statement: Node, bodies: list[Body]) -> Statement:
    if statement[0] == "for":
        return Statement([*statement[:-2], *bodies], span_of(statement))
    return conditional(tests_of(statement), bodies, span_of(statement))


def tests_of(statement: Node) -> list[Expression]:
    return [test for test, _ in branches(statement)[0]]


def conditional(tests: list[Expression], bodies: list[Body], span: Span) -> Statement:
    return Statement(["if", *interleaved(tests, bodies)], span)


def interleaved(tests: list[Expression], results: list[Any]) -> list[Any]:
    """Each test and its result, then the one result more, for when no test holds."""
    return [*(part for pair in zip(tests, results, strict=False) for part in pair), results[-1]]


def statements_in(body: Body) -> Iterator[Node]:
    """In the order written, with those inside each `if` and `for`."""
    for statement in body:
        yield statement
        for inner in bodies_of(statement):
            yield from statements_in(inner)


def has_output(statement: Node) -> bool:
    return any(inner[0] in OUTPUT for inner in statements_in([statement]))


def copied(body: Body) -> Body:
    """With new bodies throughout. Other statements are shared."""
    return [with_bodies(s, list(map(copied, bodies_of(s)))) if bodies_of(s) else s for s in body]


def silenced(body: Body) -> Body:
    """The same work with nothing written. Bodies change in place, as folding may add to them."""
    body[:] = [
        Statement(["do", statement[1]], span_of(statement))
        if statement[0] == "print"
        else statement
        for statement in body
        if statement[0] == "print" or statement[0] not in OUTPUT
    ]
    for statement in body:
        for inner in bodies_of(statement):
            silenced(inner)
    return body


def with_text_joined(body: Body) -> Body:
    joined: Body = []
    run: list[Text] = []
    for statement in (*body, None):
        if isinstance(statement, Text):
            run.append(statement)
            continue
        joined += [Text(chain.from_iterable(map(Text.pieces, run)))] if run[1:] else run
        joined += [statement] if statement else []
        run = []
    return joined
