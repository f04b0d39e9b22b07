"""Tells variants apart behind an open-ended input, where the manifest has one hash for them all."""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import product
from math import prod
from typing import Any

from promptc.artifact.model import Artifact
from promptc.compiler.plan.emit import filters_called
from promptc.compiler.plan.prefixes import MAX_VARIANTS
from promptc.program.executor import link
from promptc.program.faults import Fault
from promptc.program.nodes import inputs_read, walk

Choices = Mapping[str, Any]


def differing_variants(old: Artifact, new: Artifact, last: int) -> list[Choices] | None:
    """The choices for which the segments up to `last` may differ; None if that is all of them."""
    sides = [_Writer(artifact, last) for artifact in (old, new)]
    values = dict(sorted({**sides[1].choices, **sides[0].choices}.items()))
    if prod(map(len, values.values())) > MAX_VARIANTS:
        return None
    variants = [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]
    differing: list[Choices]
    try:
        differing = [it for it in variants if sides[0].written(it) != sides[1].written(it)]
    except Fault:
        return None
    return None if differing == variants else differing


class _Writer:
    """Runs the segments that choices alone decide. The others stand for themselves."""

    def __init__(self, artifact: Artifact, last: int) -> None:
        self._segments = artifact.segments[: last + 1]
        self._runs: dict[int, Callable[[Choices], object]] = {}
        self.choices: dict[str, tuple[Any, ...]] = {}
        declared = {given.name: given for given in artifact.inputs}
        nodes = [list(walk(segment.content)) for segment in self._segments]
        variables = [{node[1] for node in own if node[0] == "var"} for own in nodes]
        uses = Counter(number for own in variables for number in own)
        self._defaults: list[object] = [artifact.undefined]
        for index, segment in enumerate(self._segments):
            reads = {name: declared[name].possible_values for name in inputs_read(segment.content)}
            self._defaults += [declared[name].default for name in reads]
            alone = all(uses[number] == 1 for number in variables[index])
            # Nothing here bounds a loop or a recursion.
            brief = not any(node[0] in ("for", "def") for node in nodes[index])
            ours = not filters_called([segment], artifact.filters)
            if reads and all(reads.values()) and alone and brief and ours:
                self._runs[index] = link(
                    [segment.content], undefined=artifact.undefined, filters={}
                )
                self.choices |= {name: values for name, values in reads.items() if values}

    def written(self, choices: Choices) -> str:
        given = {name: value for name, value in choices.items() if value is not None}
        outputs = [
            (it.opens, it.closes, self._runs[index](given) if index in self._runs else it.content)
            for index, it in enumerate(self._segments)
        ]
        return repr((outputs, self._defaults))
