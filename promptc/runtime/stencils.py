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
from promptc.runtime.code import Code

Outputs = Sequence[Output]
# For each program, the name of the test that its output passes.
Shape = tuple[str, ...]
# A method for a Request with no history. Notes in it how it was sent, and gives its arguments.
Fill = Callable[[Any], Item]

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
        self._api = api
        self._lay_out = lay_out
        self._programs = [
            (index, segment.closes)
            for index, segment in enumerate(artifact.segments)
            if not isinstance(segment.content, str)
        ]
        # A shape gets its stencil when it comes again: a process may send only one request.
        self._fills: dict[Shape, Fill | None] = {}
        # The first stencil's function, which passes any other shape on to `write`.
        self.fill: Fill | None = None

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

    def write(self, request: Any) -> Item:
        """The arguments of a request that has no history and no keywords."""
        shape = self.shape(request._outputs)
        if shape is not None and (fill := self._fills.get(shape)):
            return fill(request)
        arguments, request._sent = self.writer.write(self._lay_out(request._outputs), None, {})
        if shape is not None and (shape in self._fills or len(self._fills) < _MOST_SHAPES):
            self._fills[shape] = fill = self._compile(shape) if shape in self._fills else None
            self.fill = self.fill or fill
        return arguments

    def _compile(self, shape: Shape) -> Fill | None:
        stencil = self.stencil(shape)
        if stencil is None:
            return None
        code = Code(otherwise=self.write, sent=stencil[1], api=self._api)
        name = code.name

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
            return (
                "{"
                + ", ".join(f"{str(key)!r}: {source(item)}" for key, item in value.items())
                + "}"
            )

        indexes = [index for index, _ in self._programs]
        tests = [_TESTS[kind].format(f"o{i}") for i, kind in zip(indexes, shape, strict=True)]
        lines = [
            "def fill(request, /, **overrides):",
            "if overrides: return request._write(api, overrides)",
            *(f"o{index} = request._outputs[{index}]" for index in indexes),
            f"if not ({' and '.join(tests) or True}): return otherwise(request)",
            "request._sent = sent",
            f"return {source(stencil[0])}",
        ]
        return code.function("\n    ".join(lines))


def _weight(value: Any) -> float:
    """About how long its literal would be; with a hole inside, it must be one at any length."""
    if isinstance(value, dict | list):
        return 10 + sum(map(_weight, value.values() if isinstance(value, dict) else value))
    return float("-inf") if isinstance(value, str) and _OPEN in value else 10
