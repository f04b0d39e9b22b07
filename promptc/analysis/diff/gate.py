"""Decides whether a comparison may be merged."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from promptc.analysis.diff.model import Comparison, Verdict
from promptc.errors import PromptcError

# What --fail-on takes, and whether a verdict fails it.
CHECKS: dict[str, Callable[[Verdict], object]] = {
    "burn": lambda verdict: verdict.burns,
    "recurring": lambda verdict: verdict.recurs,
    "interface": lambda verdict: verdict.breaks_callers,
}


class Gate(NamedTuple):
    fail_on: Collection[str] = ()
    max_one_off_usd: float | None = None
    max_usd_per_day: float | None = None

    @property
    def is_set(self) -> bool:
        return bool(self.fail_on) or (self.max_one_off_usd, self.max_usd_per_day) != (None, None)


class Failure(NamedTuple):
    # One of CHECKS, "one-off" or "per-day".
    check: str
    refs: tuple[str, ...]
    # For a limit.
    usd: float | None = None
    limit_usd: float | None = None


def failures(gate: Gate, comparison: Comparison) -> list[Failure]:
    """Raises PromptcError for a limit on a cost that is unknown: a gate never passes unseen."""
    found = []
    for check, fails in CHECKS.items():
        refs = tuple(verdict.ref for verdict in comparison.verdicts if fails(verdict))
        if refs and check in gate.fail_on:
            found.append(Failure(check, refs))
    for check, usd, limit in (
        ("one-off", comparison.one_off_usd, gate.max_one_off_usd),
        ("per-day", comparison.recurring_usd_per_day, gate.max_usd_per_day),
    ):
        if limit is None or (usd is None and found):
            continue
        if usd is None:
            raise PromptcError(
                f"the {check} cost is unknown, so its limit cannot be checked; it needs the "
                "model's price, and a daily figure needs requests_per_day under [traffic]"
            )
        if usd > limit:
            found.append(Failure(check, (), usd, limit))
    return found
