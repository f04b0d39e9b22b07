"""The sorted index of a build. It has no totals, so edits to different prompts merge cleanly."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

MANIFEST_FILE = "manifest.json"


@dataclass(frozen=True, slots=True)
class Prefix:
    """What stands ahead of a breakpoint, for one combination of choices."""

    choices: Mapping[str, Any]
    hash: str
    # An estimate, which leaves out whatever open-ended inputs add.
    tokens: int


@dataclass(frozen=True, slots=True)
class ManifestBreakpoint:
    segment: int
    lifetime: str
    # The TTL that the prompt's own model gets; None where its API takes no markers.
    ttl: str | None
    reason: str
    # False where a run-time value decides the bytes, so that the hash is of the program so far.
    exact: bool
    prefixes: tuple[Prefix, ...]

    @property
    def tokens(self) -> int:
        return min(prefix.tokens for prefix in self.prefixes)


@dataclass(frozen=True, slots=True)
class ManifestVersion:
    digest: str
    breakpoints: tuple[ManifestBreakpoint, ...]


@dataclass(frozen=True, slots=True)
class ManifestPrompt:
    versions: Mapping[str, ManifestVersion]
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Manifest:
    prompts: Mapping[str, ManifestPrompt]


def artifact_file(name: str, version: str) -> str:
    """Where a version's artifact lives, from the build folder."""
    return f"{name}@{version}.json"
