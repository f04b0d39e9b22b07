"""Chooses which places in a request get a cache marker, and with what TTL, for every API."""

from collections.abc import Iterable
from typing import NamedTuple

from promptc.artifact.layout import Place
from promptc.artifact.model import DEFAULT_TTLS, LIFETIMES, OFF, Artifact, Breakpoint
from promptc.providers.models import CacheRules, rules_for
from promptc.providers.table import TTL_SECONDS

# What a marker is for, worthiest first. "found" is one that the application put there.
WORTH = (
    *("end", "build", "previous", "history", "requested", "system"),
    *(lifetime for lifetime in LIFETIMES[1:] if lifetime != "session"),
    *("found", "session", "tools"),
)


class Marker(NamedTuple):
    place: Place
    ttl: str
    # One of WORTH.
    purpose: str


def purpose_of(breakpoint: Breakpoint) -> str:
    if breakpoint.reason != "lifetime":
        return breakpoint.reason
    return breakpoint.lifetime


def planned(
    artifact: Artifact, rules: CacheRules | None = None
) -> list[tuple[Breakpoint, str | None]]:
    """The breakpoints, each with the TTL that the model gets; None where it gets no marker.

    The model is the prompt's own, unless `rules` are given.
    """
    rules = rules or rules_for(artifact.model, artifact.model_rules)
    if not rules.ttl(""):
        return [(breakpoint, None) for breakpoint in artifact.breakpoints]
    # Longer TTLs must come first. A default gives way to a shorter TTL ahead of it. One that the
    # author set lengthens those ahead, since its write pays for their text as well.
    ttls: list[str] = []
    asked = [(breakpoint.lifetime, breakpoint.ttl) for breakpoint in artifact.breakpoints]
    if artifact.history is not None and artifact.history_ttl != OFF:
        asked.append(("history", artifact.history_ttl))
    for lifetime, wish in asked:
        ttl = rules.ttl(wish) or wish
        if ttls and wish == DEFAULT_TTLS.get(lifetime):
            ttl = min(ttl, ttls[-1], key=TTL_SECONDS.__getitem__)
        ttls = [max(earlier, ttl, key=TTL_SECONDS.__getitem__) for earlier in (*ttls, ttl)]
    return [
        (breakpoint, ttl if rules.marks_tools or breakpoint.reason != "tools" else None)
        for breakpoint, ttl in zip(artifact.breakpoints, ttls, strict=False)
    ]


def choose_markers(candidates: Iterable[Marker], limit: int) -> list[Marker]:
    """The worthiest candidates that fit the limit and keep longer TTLs first, in prefix order.

    Of two with the same purpose, the later is worth more, since it covers more.
    """
    chosen: list[Marker] = []
    for marker in sorted(sorted(candidates, reverse=True), key=lambda m: WORTH.index(m.purpose)):
        if len(chosen) >= limit:
            break
        if all(_agree(*sorted((marker, other))) for other in chosen):
            chosen.append(marker)
    return sorted(chosen)


def _agree(earlier: Marker, later: Marker) -> bool:
    return earlier.place != later.place and TTL_SECONDS[earlier.ttl] >= TTL_SECONDS[later.ttl]
