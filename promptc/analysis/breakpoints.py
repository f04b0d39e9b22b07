"""Which of a prompt's breakpoints a provider really keeps an entry for."""

from promptc.artifact.manifest import ManifestBreakpoint, ManifestVersion
from promptc.artifact.model import OFF, Artifact
from promptc.providers.markers import Marker, choose_markers, planned, purpose_of
from promptc.providers.models import CacheRules


def breakpoint_name(point: ManifestBreakpoint) -> str:
    return {"tools": "tools", "requested": "{% cache %}"}.get(point.reason, point.lifetime)


def keeps_history(artifact: Artifact) -> bool:
    """Whether each turn of a conversation can read the turns before it."""
    ahead = artifact.segments[: artifact.history]
    stable = all(segment.lifetime != "request" for segment in ahead)
    return artifact.history is not None and artifact.history_ttl != OFF and stable


def marked(artifact: Artifact, rules: CacheRules, conversation: bool = False) -> list[bool]:
    """For each breakpoint, whether it gets one of a request's markers."""
    plan = planned(artifact, rules)
    candidates = [
        Marker((index, 0), ttl, purpose_of(point)) for index, (point, ttl) in enumerate(plan) if ttl
    ]
    # The end of a conversation is always worth the most.
    limit = rules.marker_limit - (conversation and keeps_history(artifact))
    chosen = {marker.place[0] for marker in choose_markers(candidates, limit)}
    return [index in chosen for index in range(len(plan))]


def cached(artifact: Artifact, entry: ManifestVersion, rules: CacheRules) -> list[bool]:
    """For each breakpoint, whether a request can leave an entry there."""
    return [
        (has_marker or rules.kind == "automatic") and not is_too_short(point, rules)
        for point, has_marker in zip(entry.breakpoints, marked(artifact, rules), strict=True)
    ]


def is_too_short(point: ManifestBreakpoint, rules: CacheRules) -> bool:
    """Never said where open-ended inputs add to the prefix."""
    return point.exact and all(prefix.tokens < rules.minimum_tokens for prefix in point.prefixes)
