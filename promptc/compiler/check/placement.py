"""The rules about what stands ahead of history, and about where a prefix can end."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from promptc.artifact.manifest import ManifestBreakpoint
from promptc.artifact.model import LIFETIMES, OFF
from promptc.compiler.check.stranded import WARNING_TOKENS, use_of
from promptc.compiler.header import Header
from promptc.compiler.plan.flow import Flow, unconditional_part
from promptc.compiler.plan.segments import Draft
from promptc.compiler.residual import Text, has_output, span_of, statements_in
from promptc.compiler.tokens import text_tokens
from promptc.diagnostics.model import Diagnostic, Span, error, warning
from promptc.program.nodes import Body, Node
from promptc.providers.models import CacheRules

_MOVE_BELOW = "move it below {% history %}, into the user message"


def volatile_before_history(body: Body, flow: Flow) -> Iterator[Diagnostic]:
    first_uses: dict[str, Node] = {}
    # Where it is written comes before where it is only computed with.
    for statement in sorted(statements_in(body), key=lambda found: not has_output(found)):
        for name in flow.sources(unconditional_part(statement)):
            first_uses.setdefault(name, statement)
    for name, statement in first_uses.items():
        lifetime, rule = LIFETIMES[flow.levels[name]], "volatile-before-history"
        if lifetime == "request":
            message = f"`{name}` changes with each request, and stands ahead of the history"
            repair = (
                f'{_MOVE_BELOW}; or, if it holds for a conversation, declare it per = "session"'
            )
            yield error(rule, use_of(name, statement), message, repair)
        elif lifetime == "day":
            message = f"`{name}` stands ahead of the history, and changes at midnight"
            yield warning(rule, use_of(name, statement), message, _MOVE_BELOW)


def idle_cache_tags(body: Body, flow: Flow, after_history: bool) -> Iterator[Diagnostic]:
    """A {% cache %} behind something that no later request repeats."""
    cause = "the history" if after_history else None
    for statement in statements_in(body):
        if statement[0] == "cache" and cause:
            message = f"this breakpoint follows {cause}, so nothing could read it; it is not sent"
            yield warning("stranded-text", span_of(statement), message, f"move it above {cause}")
        elif not cause and statement[0] != "text" and has_output(statement):
            names = flow.sources(unconditional_part(statement))
            cause = next((f"`{n}`" for n in names if LIFETIMES[flow.levels[n]] == "request"), None)


def unbroken_lines(prefix: Sequence[Draft], tokenizer: str) -> Iterator[Diagnostic]:
    """Long text that shares its line, and so its block, with a shorter-lived value."""
    levels = pairwise([0, *(draft.prefix_level for draft in prefix)])
    for draft, (before, level) in zip(prefix, levels, strict=True):
        first = next(filter(has_output, draft.body), None)
        if level > before and isinstance(first, Text) and len(first.string) > WARNING_TOKENS:
            tokens = text_tokens(first.string, tokenizer)
            if tokens >= WARNING_TOKENS and "\n" not in first.string:
                message = f"about {tokens:,} tokens share a line with a {LIFETIMES[level]} value"
                repair = "a cached block ends at a line end, so start a new line here"
                span = first.origin_at(len(first.string)).span
                yield warning("stranded-text", span, message, repair)


def below_minimum(
    breakpoints: Sequence[ManifestBreakpoint], header: Header, rules: CacheRules
) -> Iterator[Diagnostic]:
    """Judges the longest prefix, unless an input of unknown length is part of it."""
    if not header.model or header.ttls["build"] == OFF or not breakpoints:
        return
    longest = breakpoints[-1]
    open_ended = not longest.exact and LIFETIMES.index(longest.lifetime) > LIFETIMES.index("day")
    if longest.tokens < rules.minimum_tokens and not open_ended:
        message = (
            f"the prefix is about {longest.tokens:,} tokens, and {rules.model}"
            f" caches nothing under {rules.minimum_tokens:,}"
        )
        repair = 'move more fixed text ahead of the inputs, or accept it: allow = ["below-minimum"]'
        yield warning("below-minimum", Span(header.file, header.body_offset), message, repair)
