"""promptc's own tags: the roles, `history`, `cache` and `media`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser

from promptc.program.nodes import ROLES

# An offset in the file, a kind, and the source text.
RawToken: TypeAlias = tuple[int, str, str]
_CLOSING_TAGS = tuple(f"end{role}" for role in ROLES)


class Tag(NamedTuple):
    """Jinja2 allows no new kinds of node, so a tag is a statement that calls one of these."""

    operation: str
    role: str | None = None


class PromptTags(Extension):
    tags = {*ROLES, "history", "cache", "media"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        offset, _, name = next(parser.stream)
        if name not in ROLES:
            operands = [parser.parse_expression()] if name == "media" else []
            return [_statement(Tag(name), offset, operands)]
        # A role is no scope, so its body stands between two statements rather than inside one.
        body = parser.parse_statements((f"name:end{name}",))
        closing = _statement(Tag("close"), next(parser.stream).lineno, [])
        return [_statement(Tag("open", name), offset, []), *body, closing]


def _statement(tag: Tag, offset: int, operands: list[nodes.Expr]) -> nodes.ExprStmt:
    call = nodes.Call(nodes.Const(tag, lineno=offset), operands, [], None, None, lineno=offset)
    return nodes.ExprStmt(call, lineno=offset)


def tag_of(statement: nodes.ExprStmt) -> tuple[Tag, list[nodes.Expr]] | None:
    match statement.node:
        case nodes.Call(node=nodes.Const(value=Tag() as tag), args=operands):
            return tag, operands
    return None


def without_tag_line_breaks(tokens: Iterable[RawToken]) -> Iterator[RawToken]:
    """One line break after a role's opening tag, and one before its closing tag, are the tag's."""
    found = [token for token in tokens if token[1] != "whitespace"]
    for index, (offset, kind, text) in enumerate(found):
        if kind == "data":
            match found[max(index - 3, 0) : index]:
                case [(_, "block_begin", _), (_, "name", name), (_, "block_end", end)]:
                    if name in ROLES and "\n" not in end and text.startswith("\n"):
                        offset, text = offset + 1, text[1:]
            match found[index + 1 : index + 3]:
                case [(_, "block_begin", _), (_, "name", name)] if name in _CLOSING_TAGS:
                    text = text.removesuffix("\n")
        yield offset, kind, text
