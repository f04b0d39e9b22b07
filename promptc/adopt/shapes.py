"""What a template's use of a value says about it."""

from dataclasses import dataclass, field
from typing import Any

from promptc.adopt.include_names import UNKNOWN, Pattern

MAX_DEPTH = 6


@dataclass(eq=False)
class Shape:
    # Of "text", "number", "date", "list", "mapping", "tuple", "called", "tested" and "defaulted".
    signs: set[str] = field(default_factory=set)
    members: dict[str, "Shape"] = field(default_factory=dict)
    # Of what a loop, an index or a call gets from it.
    inner: "Shape | None" = None
    # What it is compared with.
    constants: list[Any] = field(default_factory=list)
    # The forms of its text, in case it names a file.
    patterns: list[Pattern] = field(default_factory=lambda: UNKNOWN)
    # Of a macro.
    parameters: dict[str, "Shape"] = field(default_factory=dict)

    def member(self, name: str) -> "Shape":
        return self.members.setdefault(name, Shape())

    def content(self, sign: str) -> "Shape":
        self.signs.add(sign)
        self.inner = self.inner or Shape()
        return self.inner

    def absorb(self, other: "Shape", depth: int = 0) -> None:
        """Takes on the uses of a macro's parameter that it is passed as."""
        if other is self or depth > MAX_DEPTH:
            return
        self.signs |= other.signs
        self.constants += [value for value in other.constants if value not in self.constants]
        for name, shape in list(other.members.items()):
            self.members.setdefault(name, shape).absorb(shape, depth + 1)
        if other.inner:
            self.inner = self.inner or other.inner
            self.inner.absorb(other.inner, depth + 1)
