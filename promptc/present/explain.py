"""An explanation, for a terminal and as JSON."""

import re
from collections.abc import Iterator
from typing import Any

from promptc.analysis.explain import Explanation, History, Part, Shared, Stop
from promptc.artifact.model import Input
from promptc.present.build import breakpoint_json, prefix_hash, prefix_tokens
from promptc.present.lines import Line, Styled, table
from promptc.present.words import estimate, place, some

_PREVIEW_CHARS = 60


def explain_lines(explanation: Explanation) -> Iterator[Line]:
    artifact = explanation.artifact
    yield [Styled(artifact.ref, "strong"), f"  {artifact.description}".rstrip()]
    yield [Styled(cache_words(explanation), "quiet")]
    yield []
    heading = [Styled(word, "quiet") for word in ("", "role", "lifetime", "tokens", "text")]
    parts = [step for step in explanation.steps if isinstance(step, Part)]
    rows = iter(table([heading, *map(_part_row, parts)], right={3}))
    yield next(rows)
    for step in explanation.steps:
        if isinstance(step, Part):
            yield next(rows)
        elif isinstance(step, History):
            yield [Styled(f"┆  {history_title(step)}", "strong"), f": {step.reason}"]
        else:
            yield from _stop_lines(step)
    if not artifact.breakpoints:
        yield [Styled("No breakpoint", "warning"), ": nothing ahead of the history is cached."]
    if artifact.inputs:
        yield []
        heading = [Styled(word, "quiet") for word in ("input", "per", "type")]
        yield from table([heading, *map(_input_row, artifact.inputs)])
    for shared in explanation.shared[:3]:
        yield []
        yield [Styled("Could share", "warning"), f": {shared_words(shared)}"]
        yield ["  ", Styled("help:", "accent"), " ", shared_help(shared)]


def _stop_lines(stop: Stop) -> Iterator[Line]:
    corner, edge = (Styled(rule, stop.point.lifetime) for rule in ("├─ ", "│  "))
    title, hashed = Styled(stop_title(stop), "strong"), Styled(prefix_hash(stop.point), "quiet")
    yield [corner, title, "  ", hashed]
    yield [edge, Styled(stop.reason, "quiet")]
    if stop.caveat:
        yield [edge, Styled(stop.caveat, "warning")]


def _part_row(part: Part) -> Line:
    # Statements say least about what a segment holds.
    start = part.text[:2000]
    text = " ".join((re.sub(r"\{%(?! media).*?%\}", " ", start).strip() or start).split())
    preview = text if len(text) <= _PREVIEW_CHARS else f"{text[: _PREVIEW_CHARS - 3]}..."
    bar, lifetime = Styled("█", part.lifetime), Styled(part.lifetime, part.lifetime)
    return [bar, part.role, lifetime, part_tokens(part), preview]


def _input_row(declared: Input) -> Line:
    return [declared.name, Styled(declared.per, declared.per), input_words(declared)]


def part_tokens(part: Part) -> str:
    """With a plus where inputs add to the estimate."""
    return estimate(part.tokens) + "+" * bool(part.inputs)


def cache_words(explanation: Explanation) -> str:
    rules = explanation.rules
    how = f"at up to {rules.marker_limit} markers" if rules.marker_limit else "automatically"
    model = rules.model or "No model is named; Claude"
    return f"{model} caches {how}, from {rules.minimum_tokens:,} tokens. Tokens are estimates."


def stop_title(stop: Stop) -> str:
    kind = f"{stop.point.ttl} breakpoint" if stop.point.ttl else "prefix ends"
    return f"{kind} at {prefix_tokens(stop.point)}"


def history_title(history: History) -> str:
    return f"history, {history.ttl}" if history.ttl else "history"


def input_words(declared: Input) -> str:
    words = " | ".join(map(str, declared.choices)) if declared.choices else declared.type
    if declared.default is not None:
        return f"{words}, default {str(declared.default)[:_PREVIEW_CHARS]}"
    return words + ", optional" * declared.optional


def shared_words(shared: Shared) -> str:
    tokens, refs = estimate(shared.tokens), some(shared.refs, 4)
    return f"{tokens} tokens are the same in {refs}, with no breakpoint where they part."


def shared_help(shared: Shared) -> str:
    return f"put {{% cache %}} ahead of {place(shared.span)}, and at the same place in the others"


def explain_json(explanation: Explanation) -> dict[str, Any]:
    artifact, steps = explanation.artifact, explanation.steps
    parts = [_located(step._asdict()) for step in steps if isinstance(step, Part)]
    return {
        "ref": artifact.ref,
        "description": artifact.description,
        "model": artifact.model,
        "minimum_tokens": explanation.rules.minimum_tokens,
        "inputs": [declared._asdict() for declared in artifact.inputs],
        "tools": parts.pop(0) if artifact.tools else None,
        "segments": parts,
        "breakpoints": [
            {**breakpoint_json(step.point), "why": step.reason, "caveat": step.caveat or None}
            for step in steps
            if isinstance(step, Stop)
        ],
        "history": next((step._asdict() for step in steps if isinstance(step, History)), None),
        "shared": [_located(shared._asdict()) for shared in explanation.shared],
    }


def _located(fields: dict[str, Any]) -> dict[str, Any]:
    span = fields.pop("span")
    return {**fields, "file": span and span.file.path, "line": span and span.line}
