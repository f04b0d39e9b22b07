"""One side of a comparison: a version's artifact, with what the cache makes of it."""

from functools import cached_property

from promptc.analysis.breakpoints import cached
from promptc.analysis.outline import Outline
from promptc.artifact.manifest import ManifestVersion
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

    def cached_segments(self, outliving: str) -> int:
        """How many leading segments are read from an entry that outlives this lifetime."""
        longer = LIFETIMES[: LIFETIMES.index(outliving)]
        points = zip(self.entry.breakpoints, self.cached, strict=True)
        ends = [point.segment for point, held in points if held and point.lifetime in longer]
        return max(ends, default=AFTER_TOOLS) + 1
