"""Offers the places that are worth a marker. Each request takes the best that fit its provider."""

from collections.abc import Sequence

from promptc.artifact.model import AFTER_TOOLS, LIFETIMES, OFF, Breakpoint
from promptc.compiler.header import Header
from promptc.compiler.plan.segments import Draft
from promptc.compiler.residual import statements_in

_REQUEST = LIFETIMES.index("request")


def place_breakpoints(prefix: Sequence[Draft], header: Header, has_media: bool) -> list[Breakpoint]:
    """`prefix` is the segments ahead of any history."""
    usable = {
        index: draft
        for index, draft in enumerate(prefix)
        if draft.prefix_level < _REQUEST and ((text := draft.text) is None or text.strip())
    }
    reasons: dict[int, str] = {}
    if any(not tool.get("defer_loading") for tool in header.tools):
        reasons[AFTER_TOOLS] = "tools"
    # An image that comes or goes loses the messages' cache, though not the system text's.
    if has_media and (last := _last_of_system(prefix)) in usable:
        reasons[last] = "system"
    ends = {draft.prefix_level: index for index, draft in usable.items()}
    reasons.update((index, "lifetime") for index in ends.values())
    reasons.update((index, "requested") for index, draft in usable.items() if draft.requested)
    if 0 in ends:
        reasons[ends[0]] = "build"
    breakpoints = []
    for index, reason in sorted(reasons.items()):
        lifetime = LIFETIMES[0 if index == AFTER_TOOLS else prefix[index].prefix_level]
        if header.ttls[lifetime] != OFF:
            breakpoints.append(Breakpoint(index, lifetime, header.ttls[lifetime], reason))
    return breakpoints


def opens_turn(draft: Draft) -> bool:
    """Whether it can start a message other than a system message."""
    roles = [draft.opens, *(s[1] for s in statements_in(draft.body) if s[0] == "open")]
    return any(role not in (None, "system") for role in roles)


def _last_of_system(prefix: Sequence[Draft]) -> int:
    return next((index for index, draft in enumerate(prefix) if opens_turn(draft)), len(prefix)) - 1
