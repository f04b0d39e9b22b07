"""What a comparison finds: causes, each prompt's verdict, and findings across prompts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from promptc.diagnostics.model import Span
from promptc.providers.models import LEVELS


class Cause(NamedTuple):
    # "text", "tool", "schema", "model", "setting", "input", "breakpoint", "label", "version",
    # "interface" or "program".
    kind: str
    detail: str
    # In the new sources. None for what has no place there.
    span: Span | None = None
    # The first level that this alone loses.
    burns: str | None = None
    # The text before and after, where that is worth showing.
    old: str = ""
    new: str = ""

    @property
    def breaks_callers(self) -> bool:
        return self.kind == "interface"


class Fate(NamedTuple):
    """What becomes of one of the old build's breakpoints."""

    name: str
    tokens: int
    # "kept", "lost", or "dropped": its prefix stands, but the new build has no breakpoint there.
    state: str
    # False where the provider held no entry anyway: it was too short, or got no marker.
    cached: bool
    # The combinations of choices that lose it, where others keep it.
    variants: tuple[Mapping[str, Any], ...] = ()


class Verdict(NamedTuple):
    # "name@version", or the label or bare name that now means another version.
    ref: str
    # "changed", "added" or "removed".
    status: str
    causes: tuple[Cause, ...]
    burns: str | None = None
    breakpoints: tuple[Fate, ...] = ()
    burned_tokens: int = 0
    kept_tokens: int = 0
    # Whether a conversation that is under way reads its history anew.
    hits_conversations: bool = False
    # Why less is cached from now on, if it is.
    recurs: str | None = None
    one_off_usd: float | None = None
    recurring_usd_per_day: float | None = None
    recurring_usd_per_1000_requests: float | None = None

    @property
    def breaks_callers(self) -> bool:
        return any(cause.breaks_callers for cause in self.causes)


class Finding(NamedTuple):
    """The edits to one file, each once, with every prompt that they reach."""

    causes: tuple[Cause, ...]
    refs: tuple[str, ...]
    burns: str | None
    breaks_callers: bool


class Comparison(NamedTuple):
    # Both worst first.
    verdicts: Sequence[Verdict] = ()
    findings: Sequence[Finding] = ()
    # Sums over the changed prompts, which are None if any part is unknown.
    one_off_usd: float | None = 0.0
    recurring_usd_per_day: float | None = 0.0
    assumptions: Sequence[str] = ()


def depth(level: str | None) -> int:
    """How far into a request a loss starts; a lower figure loses more."""
    return LEVELS.index(level) if level else len(LEVELS)


def first_level(levels: Iterable[str | None]) -> str | None:
    return min(levels, key=depth, default=None)
