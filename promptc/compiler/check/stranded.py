"""Finds long-lived text that is billed in full because a shorter-lived value stands ahead of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from promptc.artifact.model import LIFETIMES
from promptc.compiler.fold.outcomes import Outcomes
from promptc.compiler.header import Header
from promptc.compiler.plan.flow import Flow, unconditional_part
from promptc.compiler.residual import Text, bodies_of, has_output, span_of, statements_in
from promptc.compiler.tokens import text_tokens
from promptc.diagnostics.model import Diagnostic, Span, error, warning
from promptc.program.nodes import Body, Expression, Node

ERROR_TOKENS = 1024
WARNING_TOKENS = 256
_TENANT, _SESSION, _REQUEST = map(LIFETIMES.index, ("tenant", "session", "request"))
_TAG_END = re.compile(r"%}|}}")


@dataclass(frozen=True)
class _Behind:
    """What follows a place in the prompt."""

    # Of the text, for each level that it could be cached at.
    tokens: tuple[int, ...] = (0,) * len(LIFETIMES)
    # The last of that text, and the inputs that may be large.
    last: Span | None = None
    large: frozenset[str] = field(default_factory=frozenset)

    def plus(self, tokens: int, level: int, span: Span) -> "_Behind":
        counts = tuple(count + tokens * (at == level) for at, count in enumerate(self.tokens))
        return _Behind(counts, self.last or (span if tokens > 20 else None), self.large)


class StrandedText:
    def __init__(self, header: Header, flow: Flow, outcomes: Outcomes, tokenizer: str) -> None:
        self._flow, self._outcomes, self._tokenizer = flow, outcomes, tokenizer
        self._unbounded = {declared.name for declared in header.inputs if declared.may_be_large}
        self._definitions: dict[int, Expression] = {}
        # For each input, the place where most lies behind it.
        self._worst: dict[str, tuple[int, Node, _Behind]] = {}

    def find(self, body: Body, history: Span | None) -> Iterator[Diagnostic]:
        """`history` is the tag that the body follows, if it does."""
        self._definitions = {
            s[1][1]: s[2] for s in statements_in(body) if s[0] == "set" and s[1][0] == "var"
        }
        # Text ahead of every short-lived value need not be measured, and is most of a prompt.
        first = next((i for i, s in enumerate(body) if self._flow.level(s) >= _TENANT), len(body))
        behind = self._walk(body[first:], 0, _Behind())
        shortest = _REQUEST if history else _TENANT
        for name, (tokens, statement, after) in reversed(self._worst.items()):
            if self._flow.levels[name] >= shortest:
                yield from self._judge(name, tokens, use_of(name, statement), after, bool(history))
        if history and sum(behind.tokens[:_SESSION]) < ERROR_TOKENS:
            tokens = sum(self._walk(body[:first], 0, behind).tokens[:_SESSION])
            if tokens >= ERROR_TOKENS:
                message = f"about {tokens:,} tokens that could be cached are sent anew in each turn"
                found = warning("stranded-text", history, message, "move them above the history")
                yield replace(found, tokens=tokens, lifetime="request")

    def _judge(
        self, name: str, tokens: int, span: Span, behind: _Behind, in_turn: bool
    ) -> Iterator[Diagnostic]:
        level = self._flow.levels[name]
        subject = f"`{name}` changes with each {LIFETIMES[level]}"
        other = f"or, if `{name}` changes less often, say so with `per` in [inputs]"
        if tokens >= WARNING_TOKENS:
            last = behind.last or span
            end = f"which ends at {last.file.path}:{last.line}"
            move = f"move `{name}` below that text, {end}"
            if in_turn:
                move = f"move that text, {end}, above {{% history %}}"
            message = f"{subject}, and about {tokens:,} tokens of longer-lived text lie behind it"
            diagnose = error if tokens >= ERROR_TOKENS and level > _TENANT else warning
            found = diagnose("stranded-text", span, message, f"{move}; {other}")
            yield replace(found, tokens=tokens, lifetime=LIFETIMES[level])
        elif large := sorted(n for n in behind.large if self._flow.levels[n] < level):
            message = (
                f"{subject}, and `{large[0]}`, which lasts longer and may be large, follows it"
            )
            yield warning("stranded-text", span, message, f"put `{large[0]}` first; {other}")

    def _walk(self, body: Body, control: int, behind: _Behind) -> _Behind:
        """From the end. `control` is the level of the tests and loops that the body is under."""
        for statement in reversed(body):
            if isinstance(statement, Text):
                text = statement.string
                end = statement.origin_at(max(len(text.rstrip()) - 1, 0)).span
                behind = behind.plus(text_tokens(text, self._tokenizer), control, end)
            elif has_output(statement):
                behind = self._passing(statement, control, behind)
                for name in self._flow.sources(unconditional_part(statement)):
                    tokens = sum(behind.tokens[: self._flow.levels[name]])
                    if tokens >= self._worst.get(name, (0,))[0]:
                        self._worst[name] = tokens, statement, behind
        return behind

    def _passing(self, statement: Node, control: int, behind: _Behind) -> _Behind:
        match statement:
            case ["media", name]:
                return self._with_large(["input", name], control, behind)
            case ["print", value]:
                behind = self._with_large(value, control, behind)
                return self._within(value, control, behind, span_of(statement))
            case ["for", _, items, _, test, *_]:
                behind = self._with_large(items, control, behind)
                control = max(control, self._flow.level(["tuple", items, test]))
            case ["if", *_]:
                control = max(control, self._flow.level(unconditional_part(statement)))
        ways = [self._walk(body, control, behind) for body in bodies_of(statement)] or [behind]
        tokens = tuple(map(max, zip(*(way.tokens for way in ways), strict=True)))
        last = max(ways, key=lambda way: sum(way.tokens)).last
        return _Behind(tokens, last, behind.large.union(*(way.large for way in ways)))

    def _with_large(self, value: Expression, control: int, behind: _Behind) -> _Behind:
        """An input may be large if it is written whole. One of its attributes seldom is."""
        while isinstance(value, list) and value[0] in ("filter", "method") and value[1] != "length":
            value = value[2]
        match value:
            case ["input", name] if name in self._unbounded and control <= self._flow.levels[name]:
                return replace(behind, large=behind.large | {name})
        return behind

    def _within(self, value: Expression, control: int, behind: _Behind, span: Span) -> _Behind:
        """Counts the fixed text that a printed value is made of."""
        level = max(control, self._flow.level(value))
        if level < _TENANT and (text := self._longest(value)):
            return behind.plus(text_tokens(text, self._tokenizer), level, span)
        match value:
            case ["capture", body]:
                return self._walk(body, control, behind)
            case ["var", number] if number in self._definitions:
                return self._within(self._definitions.pop(number), control, behind, span)
            case ["filter" | "method", _, *operands] | [("concat" | "+" | "%"), *operands]:
                for operand in reversed(operands):
                    behind = self._within(operand, control, behind, span)
        return behind

    def _longest(self, value: Expression) -> str:
        try:
            texts = [found for found in self._outcomes.of(value) if isinstance(found, str)]
        except Exception:
            # Only an estimate is lost: a value that cannot be listed is not counted.
            return ""
        return max(texts, key=len, default="")


def use_of(name: str, statement: Node) -> Span:
    """Where a statement names the input, or else where it starts."""
    span = span_of(statement)
    end = _TAG_END.search(span.file.text, span.offset)
    word = re.compile(rf"(?<![\w.]){re.escape(name)}(?!\w)")
    found = word.search(span.file.text, span.offset, end.start() if end else span.offset)
    return Span(span.file, found.start(), len(name)) if found else span
