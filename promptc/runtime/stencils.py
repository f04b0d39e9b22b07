"""Makes repeated requests quickly, from a stencil: one finished request with holes in it.

The writer looks at a program's text only to see whether it is blank and where its lines end. So it
writes the stencil from stand-ins, and any outputs of the same shape fit the holes.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from promptc.artifact.model import Artifact
from promptc.errors import RenderError
from promptc.program.nodes import Output
from promptc.providers.api import Item, Layout
from promptc.providers.plain import copier
from promptc.providers.writer import Sent, Writer

Outputs = Sequence[Output]
# For each program, the name of the test that its output passes.
Shape = tuple[str, ...]
Fill = Callable[[Outputs], tuple[Item, Sent]]

# What a program wrote -> the test for it, in Python.
_TESTS = {
    "empty": "{0} == ''",
    "last": "type({0}) is str and {0} and not {0}.isspace()",
    "lines": "type({0}) is str and {0}[-1:] == '\\n' and not {0}.isspace()",
    "words": "type({0}) is str and {0} and '\\n' not in {0} and not {0}.isspace()",
}
# Lone surrogates, which no source file can hold.
_OPEN, _CLOSE = "\udfff", "\udffe"
_MOST_SHAPES = 32
# Compiling a literal that is longer than this costs more than it will soon save.
_LONGEST_LITERAL = 2000


class Press:
    """Writes one prompt's requests for one API and model."""

    def __init__(
        self, artifact: Artifact, lay_out: Callable[[Outputs], Layout], api: str, model: str | None
    ) -> None:
        self.writer = Writer(artifact, api, model)
        self._lay_out = lay_out
        self._programs = [
            (index, segment.closes)
            for index, segment in enumerate(artifact.segments)
            if not isinstance(segment.content, str)
        ]
        # A shape gets its stencil when it comes again: a process may send only one request.
        self._fills: dict[Shape, Fill | None] = {}
        # The request with no history and no keywords. It becomes the first stencil's function.
        self.write: Fill = self._write_any

    def shape(self, outputs: Outputs) -> Shape | None:
        """None if no stencil can serve."""
        shape = []
        for index, closes in self._programs:
            output = outputs[index]
            if not isinstance(output, str) or output.isspace():
                return None
            if not output or closes:
                shape.append("last" if output else "empty")
            elif output[-1] == "\n" or "\n" not in output:
                shape.append("lines" if output[-1] == "\n" else "words")
            else:
                return None
        return tuple(shape)

    def stencil(self, shape: Shape) -> tuple[Item, Sent] | None:
        """The request for outputs of that shape, with holes that `split_holes` finds."""
        contents = (segment.content for segment in self.writer.artifact.segments)
        stand_ins = [content if isinstance(content, str) else "" for content in contents]
        if _OPEN in "".join(stand_ins):
            return None
        for (index, _), kind in zip(self._programs, shape, strict=True):
            if kind != "empty":
                stand_ins[index] = f"{_OPEN}{index}{_CLOSE}" + "\n" * (kind == "lines")
        layout = self._lay_out(stand_ins)
        # The end of a last assistant message is checked, so its text matters.
        if layout.messages and layout.messages[-1][0] == "assistant":
            return None
        try:
            return self.writer.write(layout, None, {})
        except RenderError:
            return None

    def split_holes(self, text: str, shape: Shape, line_break: str = "\n") -> list[str | int]:
        """A stencil's text, as fixed pieces and the indexes of the outputs between them."""
        kinds = {index: kind for (index, _), kind in zip(self._programs, shape, strict=True)}
        first, *rest = re.split(f"{_OPEN}([0-9]+){_CLOSE}", text)
        pieces: list[str | int] = [first]
        for index, after in zip(map(int, rest[::2]), rest[1::2], strict=True):
            pieces += [index, after.removeprefix(line_break) if kinds[index] == "lines" else after]
        return [piece for piece in pieces if piece != ""] or [""]

    def _write_any(self, outputs: Outputs) -> tuple[Item, Sent]:
        shape = self.shape(outputs)
        if fill := self._fills.get(shape) if shape is not None else None:
            return fill(outputs)
        written = self.writer.write(self._lay_out(outputs), None, {})
        if shape in self._fills and shape is not None:
            if fill := self._compile(shape):
                self.write = self.write if any(self._fills.values()) else fill
                self._fills = {**self._fills, shape: fill}
        elif shape is not None and len(self._fills) < _MOST_SHAPES:
            self._fills = {**self._fills, shape: None}
        return written

    def _compile(self, shape: Shape) -> Fill | None:
        """Text reaches the function by name. Only keys are written into it, as literals."""
        stencil = self.stencil(shape)
        if stencil is None:
            return None
        names: dict[str, Any] = {"otherwise": self._write_any, "sent": stencil[1]}

        def name(value: Any) -> str:
            names[f"v{len(names)}"] = value
            return f"v{len(names) - 1}"

        def source(value: Any) -> str:
            if isinstance(value, str):
                pieces = self.split_holes(value, shape)
                terms = [f"o{piece}" if isinstance(piece, int) else name(piece) for piece in pieces]
                return " + ".join(terms) if len(terms) < 3 else f"''.join(({', '.join(terms)}))"
            if not isinstance(value, dict | list):
                return name(value)
            if _weight(value) > _LONGEST_LITERAL:
                return f"{name(copier(value))}()"
            if isinstance(value, list):
                return f"[{', '.join(map(source, value))}]"
            return "{" + ", ".join(f"{key!r}: {source(item)}" for key, item in value.items()) + "}"

        indexes = [index for index, _ in self._programs]
        tests = [_TESTS[kind].format(f"o{i}") for i, kind in zip(indexes, shape, strict=True)]
        lines = [
            "def fill(outputs):",
            *(f"o{index} = outputs[{index}]" for index in indexes),
            f"if {' and '.join(tests) or True}: return {source(stencil[0])}, sent",
            "return otherwise(outputs)",
        ]
        exec("\n    ".join(lines), names)
        fill: Fill = names["fill"]
        return fill


def _weight(value: Any) -> float:
    """About how long its literal would be; with a hole inside, it must be one at any length."""
    if isinstance(value, dict | list):
        return 10 + sum(map(_weight, value.values() if isinstance(value, dict) else value))
    return float("-inf") if isinstance(value, str) and _OPEN in value else 10
