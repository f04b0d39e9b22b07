"""The sorted index of a build. It has no totals, so edits to different prompts merge cleanly."""

from collections.abc import Mapping
from typing import Any, NamedTuple

MANIFEST_FILE = "manifest.json"


class Prefix(NamedTuple):
    """What stands ahead of a breakpoint, for one combination of choices."""

    choices: Mapping[str, Any]
    hash: str
    # An estimate, which leaves out whatever open-ended inputs add.
    tokens: int


class ManifestBreakpoint(NamedTuple):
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


class ManifestVersion(NamedTuple):
    digest: str
    breakpoints: tuple[ManifestBreakpoint, ...]


class ManifestPrompt(NamedTuple):
    versions: Mapping[str, ManifestVersion]
    labels: Mapping[str, str] = {}


class Manifest(NamedTuple):
    prompts: Mapping[str, ManifestPrompt]


def artifact_file(name: str, version: str) -> str:
    """Where a version's artifact lives, from the build folder."""
    return f"{name}@{version}.json"
