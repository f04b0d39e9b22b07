"""Renders the original with Jinja2, sandboxed, and the prompt with promptc, on the same inputs."""

import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import Any, TypeAlias

from jinja2 import FunctionLoader, StrictUndefined, Template, TemplateSyntaxError, Undefined
from jinja2.sandbox import SandboxedEnvironment, safe_range

from promptc.adopt.conversion import Conversion
from promptc.adopt.library import Library
from promptc.adopt.model import Sample, obstacle
from promptc.adopt.prompty_roles import ROLE_LINE
from promptc.adopt.samples import generate
from promptc.compiler.settings import JinjaOptions
from promptc.compiler.sources import canonical_name
from promptc.diagnostics.model import Refusal
from promptc.errors import CacheWarning, InputError, RenderError
from promptc.program.arithmetic import multiply, power
from promptc.runtime.linked import Linked
from promptc.runtime.request import message_text

Messages: TypeAlias = list[tuple[str, str]]

_MAX_STEPS = 200_000


@dataclass
class Comparison:
    # How many samples gave the same text on both sides, and how many of those the user gave.
    equal: int = 0
    given: int = 0
    # Of those, how many differ in whitespace that Prompty trims from the ends of a message.
    untrimmed: int = 0
    # Of the user's samples, how many Jinja2 itself fails on.
    failing: int = 0
    # Why promptc refuses a generated sample that Jinja2 renders.
    refusal: str = ""


class _Sandbox(SandboxedEnvironment):
    """With promptc's limits on a product or a power, and one on all the ranges of a render."""

    intercepted_binops = frozenset({"*", "**"})

    steps_left = 0

    def render(self, template: Template, values: Sample) -> str:
        self.globals["range"], self.steps_left = self._range, _MAX_STEPS
        return template.render(values)

    def _range(self, *bounds: int) -> range:
        numbers = safe_range(*bounds)
        self.steps_left -= len(numbers)
        if self.steps_left < 0:
            raise OverflowError
        return numbers

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        return (multiply if operator == "*" else power)(left, right)


def compare(conversion: Conversion, constants: Sample) -> Comparison:
    """Raises Refusal if they differ. `constants` are the values that [vars] now gives."""
    original, result = conversion.original, Comparison()
    sides = _Sides(conversion)
    names = {*conversion.inputs, original.history}
    given = [sample for sample in conversion.samples if not names.isdisjoint(sample)]
    generated = generate(conversion.inputs, conversion.uses.inputs, original.history)
    for number, sample in enumerate([*given, *generated], 1):
        is_given = number <= len(given)
        which = f"your sample {number}" if is_given else "a generated sample"
        try:
            old = sides.old({**sample, **constants})
        except Exception:
            result.failing += is_given
            continue
        try:
            new = sides.new(sample)
        except (InputError, RenderError) as failure:
            if is_given and not sides.lacks_input(sample):
                raise _differs(conversion, f"promptc refuses {which}: {failure}") from None
            result.failing += is_given
            result.refusal = result.refusal if is_given else str(failure)
            continue
        if original.kind == "prompty" and new != old == _trimmed(new):
            result.untrimmed += 1
        elif new != old:
            raise _differs(conversion, f"on {which}, {_difference(old, new)}")
        result.equal += 1
        result.given += is_given
    if result.refusal and not result.equal:
        raise _differs(conversion, f"promptc refuses every sample: {result.refusal}")
    return result


class _Sides:
    def __init__(self, conversion: Conversion) -> None:
        assert conversion.artifact
        self._original, self._inputs = conversion.original, conversion.inputs
        filters = {name: _stand_in(name) for name in conversion.uses.filters}
        self._linked = Linked(conversion.artifact, filters, None)
        self._sandbox = environment = _environment(conversion.library, self._original.jinja)
        environment.filters.update(filters)
        try:
            self._template = environment.from_string(self._original.text)
        except (TemplateSyntaxError, SyntaxError, RecursionError) as failure:
            raise _differs(conversion, f"Jinja2 cannot compile it: {failure}") from None

    def lacks_input(self, sample: Sample) -> bool:
        return bool(self._linked.inputs.missing(sample))

    def old(self, sample: Sample) -> Messages:
        defaults = {name: e["default"] for name, e in self._inputs.items() if "default" in e}
        values = deepcopy({**defaults, **sample})
        if self._original.kind != "prompty":
            return [("user", self._sandbox.render(self._template, values))]
        if (history := self._original.history) and self._original.thread:
            values[history] = "".join(f"\n{role}:\n{text}\n" for role, text in self._past(sample))
        first, *rest = ROLE_LINE.split(self._sandbox.render(self._template, values))
        roles = ["system" if rest else "user", *map(str.lower, rest[::2])]
        return _trimmed(list(zip(roles, [first, *rest[1::2]], strict=True)))

    def new(self, sample: Sample) -> Messages:
        values = {name: value for name, value in sample.items() if name in self._inputs}
        with warnings.catch_warnings(action="ignore", category=CacheWarning):
            outputs = self._linked.run(self._linked.inputs.check(values))
        layout, _, split = self._linked.lay_out(outputs)
        messages = [(message[0], message_text(message)) for message in layout]
        messages[split:split] = self._past(sample)
        if self._original.kind == "prompty":
            return [(role, text) for role, text in messages if text.strip()]
        return messages

    def _past(self, sample: Sample) -> Iterator[tuple[str, str]]:
        try:
            for message in sample.get(self._original.history) or ():
                yield message["role"], str(message["content"])
        except (TypeError, KeyError):
            raise InputError("its history is not a list of roles and contents") from None


@lru_cache(maxsize=8)
def _environment(library: Library, options: JinjaOptions) -> _Sandbox:
    def load(name: str) -> str | None:
        files = library.files
        is_there = canonical_name(name) in library.on_disk
        return files.text(name, files.start_of(name)).text if is_there else None

    return _Sandbox(
        loader=FunctionLoader(load),
        extensions=["jinja2.ext.loopcontrols", "jinja2.ext.do"],
        trim_blocks=options.trim_blocks,
        lstrip_blocks=options.lstrip_blocks,
        keep_trailing_newline=options.keep_trailing_newline,
        undefined=Undefined if options.undefined == "lenient" else StrictUndefined,
        optimized=False,
    )


def _stand_in(name: str) -> Callable[..., str]:
    """For a filter of the application's. It shows that both sides pass the same arguments."""

    def record(*arguments: Any, **named: Any) -> str:
        shown = [*map(str, arguments), *(f"{key}={value}" for key, value in named.items())]
        return f"{name}({', '.join(shown)})"

    return record


def _trimmed(messages: Messages) -> Messages:
    return [(role, text.strip()) for role, text in messages if text.strip()]


def _difference(old: Messages, new: Messages) -> str:
    """Says where, and quotes nothing, since a sample may be private."""
    roles = [", ".join(role for role, _ in side) or "none" for side in (old, new)]
    if roles[0] != roles[1]:
        return f"the messages were {roles[0]}, and would be {roles[1]}"
    index = next(index for index in range(len(old)) if old[index] != new[index])
    pairs = zip_longest(old[index][1].split("\n"), new[index][1].split("\n"))
    line = next(number for number, (was, now) in enumerate(pairs, 1) if was != now)
    return f"the text would differ from line {line} of the {old[index][0]} message"


def _differs(conversion: Conversion, message: str) -> Refusal:
    repair = "change the template until both agree, or write this prompt by hand"
    return Refusal(obstacle(conversion.original.start, message, repair))
