"""The shape of a program: JSON lists whose first item names an operation."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

Node: TypeAlias = list[Any]
# In an expression's place, anything but a list is a literal.
Expression: TypeAlias = Node | str | int | float | bool | None
Body: TypeAlias = list[Node]
# For each name in `a, (b, c)`: None, or the shape of the names in its brackets.
Shape: TypeAlias = "tuple[Shape | None, ...]"

ROLES = ("system", "user", "assistant")


class Opening(NamedTuple):
    """In a program's output: a message of this role starts here."""

    role: str


class Closing(NamedTuple):
    """In a program's output: the current message ends here."""


class Attachment(NamedTuple):
    """In a program's output: the value of an image or document input stands here."""

    name: str
    value: Any


# Plain text, unless the program places media or opens and closes messages itself.
Output: TypeAlias = str | list[str | Opening | Closing | Attachment]


def walk(tree: Expression) -> Iterator[Node]:
    """Every operation in a node or a body, parents first, in the order written."""
    stack = [tree]
    while stack:
        node = stack.pop()
        if isinstance(node, list) and node:
            if isinstance(node[0], str):
                yield node
                if node[0] == "text":
                    continue
            stack.extend(reversed(node))


def inputs_read(tree: Expression) -> list[str]:
    """The inputs that a node or a body reads, each once, in order of first use."""
    return list(dict.fromkeys(node[1] for node in walk(tree) if node[0] in ("input", "media")))


def branches(statement: Node) -> tuple[list[tuple[Expression, Body]], Body]:
    """An `if` statement's tests, each with its body, and the body for when none holds."""
    return list(zip(statement[1:-1:2], statement[2:-1:2], strict=True)), statement[-1]


def target_shape(target: Node) -> "Shape | None":
    """None for a single variable."""
    return tuple(map(target_shape, target[1:])) if target[0] == "tuple" else None
