"""One side of a comparison: a version's artifact, with what the cache makes of it."""

from functools import cached_property

from promptc.analysis.breakpoints import cached, keeps_history, marked
from promptc.analysis.outline import Outline
from promptc.artifact.manifest import ManifestBreakpoint, ManifestVersion
from promptc.artifact.model import AFTER_TOOLS, LIFETIMES, Artifact
from promptc.providers.models import rules_for


class Version:
    def __init__(self, artifact: Artifact, entry: ManifestVersion) -> None:
        self.artifact, self.entry = artifact, entry
        self.rules = rules_for(artifact.model, artifact.model_rules)
        self.outline = Outline(artifact)

    @cached_property
    def cached(self) -> list[bool]:
        return cached(self.artifact, self.entry, self.rules)

    @cached_property
    def crowded_out(self) -> list[ManifestBreakpoint]:
        """Those that would have a marker in a conversation, if the model took more."""
        points = zip(
            self.entry.breakpoints,
            marked(self.artifact, self.rules, conversation=True),
            strict=True,
        )
        return [point for point, has_marker in points if point.ttl and not has_marker]

    def cached_segments(self, outliving: str) -> int:
        """How many leading segments are read from an entry that outlives this lifetime."""
        if outliving == "request" and keeps_history(self.artifact):
            return self.artifact.history or 0
        points = zip(self.entry.breakpoints, self.cached, strict=True)
        ends = [
            point.segment
            for point, held in points
            if held and point not in self.crowded_out and outlives(point.lifetime, outliving)
        ]
        return max(ends, default=AFTER_TOOLS) + 1


def outlives(lifetime: str, other: str) -> bool:
    return LIFETIMES.index(lifetime) < LIFETIMES.index(other)
