"""Works out the manifest's entry: the hash and the size of each prefix, for each choice."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, product
from math import prod
from typing import Any

from promptc.artifact import json_text
from promptc.artifact.hashing import PrefixHash
from promptc.artifact.layout import Message, Place, lay_out
from promptc.artifact.manifest import ManifestBreakpoint, Prefix
from promptc.artifact.model import AFTER_TOOLS, Artifact, Segment
from promptc.compiler.limits import BASE_STEPS
from promptc.compiler.plan.breakpoints import opens_turn
from promptc.compiler.plan.emit import filters_called
from promptc.compiler.plan.segments import Draft
from promptc.compiler.residual import span_of
from promptc.compiler.tokens import segment_tokens, text_tokens
from promptc.diagnostics.model import Diagnostic, error, warning
from promptc.program.constants import encode
from promptc.program.executor import link
from promptc.program.faults import Fault, too_large
from promptc.program.nodes import Output, inputs_read
from promptc.providers import prefix as recipe
from promptc.providers.markers import planned
from promptc.providers.models import rules_for

MAX_VARIANTS = 64
# The kinds of hashed field that the model reads: text, tools and an output schema.
_BILLED_FIELDS = (b"x", b"t", b"o")


class Prefixes:
    def __init__(self, artifact: Artifact, drafts: Sequence[Draft]) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._artifact, self._drafts = artifact, drafts
        self._rules = rules_for(artifact.model, artifact.model_rules)
        self._recipe = recipe.Prefix(artifact, self._rules)
        self._inputs = {declared.name: declared for declared in artifact.inputs}
        end = artifact.breakpoints[-1].segment + 1 if artifact.breakpoints else 0
        # The segments at the start that choices alone decide, and what they write for each.
        self._known = self._decided_by_choices(artifact.segments[:end])
        self._variants = list(self._run(self._known))
        if not self._variants:
            self._known, self._variants = [], [({}, ())]

    def breakpoints(self) -> tuple[ManifestBreakpoint, ...]:
        return tuple(
            ManifestBreakpoint(
                segment=point.segment,
                lifetime=point.lifetime,
                ttl=ttl,
                reason=point.reason,
                exact=point.segment < len(self._known),
                prefixes=self._prefixes(point.segment),
            )
            for point, ttl in planned(self._artifact, self._rules)
        )

    def _decided_by_choices(self, segments: Sequence[Segment]) -> Sequence[Segment]:
        for end, segment in enumerate(segments):
            choices = [self._inputs[name].possible_values for name in _reads(segments[: end + 1])]
            too_many = not all(choices) or prod(len(c or ()) for c in choices) > MAX_VARIANTS
            if too_many or filters_called([segment], self._artifact.filters):
                return segments[:end]
        return segments

    def _run(
        self, segments: Sequence[Segment]
    ) -> Iterator[tuple[dict[str, Any], Sequence[Output]]]:
        parts = [segment.content for segment in segments]
        if all(isinstance(part, str) for part in parts):
            yield {}, parts  # type: ignore[misc]
            return
        repeats = count()

        def on_repeat() -> None:
            if next(repeats) > 2 * BASE_STEPS:
                raise too_large("the loops here run for millions of passes", "shorten them")

        run = link(parts, undefined=self._artifact.undefined, filters={}, on_repeat=on_repeat)
        names = sorted(_reads(segments))
        for combination in product(*(self._inputs[name].possible_values or () for name in names)):
            choices = dict(zip(names, combination, strict=True))
            try:
                yield choices, run({n: value for n, value in choices.items() if value is not None})
            except Fault as fault:
                if not self.diagnostics or fault.rule != "render-error":
                    self._report(fault, choices)
                if fault.rule != "render-error":
                    return

    def _report(self, fault: Fault, choices: Mapping[str, Any]) -> None:
        statements = [s for draft in self._drafts for s in draft.body if s[0] != "text"]
        blamed = (s for s in statements if set(fault.inputs) & set(inputs_read(s)))
        chosen = ", ".join(f"{name} = {value!r}" for name, value in choices.items())
        message = f"with {chosen}, {fault.message}" if choices else fault.message
        # Callers may never make this choice, and the loader would tell them.
        diagnose = warning if fault.rule == "render-error" and choices else error
        span = span_of(next(blamed, statements[0]))
        self.diagnostics.append(diagnose(fault.rule, span, message, fault.help))

    def _prefixes(self, last: int) -> tuple[Prefix, ...]:
        known = self._known[: last + 1]
        names = sorted(_reads(known))
        found: dict[str, Prefix] = {}
        for choices, outputs in self._variants:
            relevant = {name: choices[name] for name in names}
            if repr(relevant) not in found:
                measure = self._exact if last < len(self._known) else self._by_program
                found[repr(relevant)] = Prefix(relevant, *measure(last, outputs[: last + 1]))
        return tuple(found.values())

    def _exact(self, last: int, outputs: Sequence[Output]) -> tuple[str, int]:
        messages, ends = lay_out(self._known, outputs)
        place = None if last == AFTER_TOOLS else ends[last]
        return self._hash(messages, place), self._tokens(messages, place)

    def _by_program(self, last: int, outputs: Sequence[Output]) -> tuple[str, int]:
        """What is known, then the programs for the rest and all that decides what they write."""
        segments, tokenizer = self._artifact.segments[: last + 1], self._rules.tokenizer
        rest = segments[len(outputs) :]
        defaults = [encode(self._inputs[name].default) for name in _reads(rest)]
        contents = [*outputs, *(segment.content for segment in rest)]
        edges = [(segment.opens, segment.closes) for segment in segments]
        described = json_text.canonical([contents, edges, defaults, self._artifact.undefined])
        role = "user" if any(map(opens_turn, self._drafts[: last + 1])) else "system"
        texts = (t for out in outputs for t in ([out] if isinstance(out, str) else out))
        # A full stop stands in for the text, so that the tools and the schema ahead of it count.
        tokens = self._tokens([(role, ["."])], (0, 0)) - text_tokens(".", tokenizer)
        tokens += sum(segment_tokens(segment, tokenizer) for segment in rest)
        tokens += sum(text_tokens(text, tokenizer) for text in texts if isinstance(text, str))
        return self._hash([(role, [described])], (0, 0)), tokens

    def _hash(self, messages: list[Message], place: Place | None) -> str:
        (state,) = self._recipe.fold(PrefixHash(), self._recipe.hash_field, messages, [place])
        return str(state.hex())

    def _tokens(self, messages: list[Message], place: Place | None) -> int:
        def add(tokens: int, field: recipe.Field) -> int:
            billed = field[0] in _BILLED_FIELDS
            return tokens + (text_tokens(field[1], self._rules.tokenizer) if billed else 0)

        return int(self._recipe.fold(0, add, messages, [place])[0])


def _reads(segments: Sequence[Segment]) -> list[str]:
    return inputs_read([s.content for s in segments if not isinstance(s.content, str)])
