"""Prices each miss, and groups the misses that have one repair."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from promptc.analysis.audit.model import Group, Miss
from promptc.analysis.audit.sent import Sent
from promptc.analysis.audit.verdict import Verdict
from promptc.analysis.prices import PriceOverrides, Prices, prices_for

# A smaller share of a request is within the error of comparing an estimate with a bill.
_MEASURABLE = 0.1
# Prices step up at round numbers of tokens.
_TIER_STEP = 1000
_INDEX = re.compile(r"\[\d+\]")
_PLACED = ("clock", "random-id", "text-changed", "setting-changed", "below-minimum")


class PriceList:
    def __init__(self, overrides: PriceOverrides) -> None:
        self._overrides = overrides
        self._known: dict[tuple[str, int, bool], Prices | None] = {}

    def of(self, model: str, prompt_tokens: int, batch: bool) -> Prices | None:
        tier = -(-prompt_tokens // _TIER_STEP) * _TIER_STEP
        if model and (model, tier, batch) not in self._known:
            prices = prices_for(model, None, self._overrides, prompt_tokens=tier, batch=batch)
            self._known[model, tier, batch] = prices
        return self._known.get((model, tier, batch))


def missed(sent: Sent, verdict: Verdict, price_list: PriceList) -> Miss | None:
    """None if the provider billed a read after all. The bill outranks every estimate."""
    lost, usage = verdict.lost_tokens, sent.usage
    total = verdict.read_tokens + lost
    if usage and usage.input_tokens and not sent.view.stored:
        estimated = sent.tokens(len(sent.keys)) or 1
        billed = estimated * usage.read_tokens / usage.input_tokens
        if lost >= _MEASURABLE * estimated and billed >= verdict.read_tokens + lost / 2:
            return None
        total = usage.input_tokens
        lost = min(round(lost * total / estimated), total - usage.read_tokens)
    if lost <= 0:
        return None
    model, usd = sent.view.rules.model, None
    if prices := price_list.of(model, total, bool(usage and usage.batch)):
        ttl = _written_for(sent, verdict)
        usd = lost * (prices.write.get(ttl, prices.input) - prices.read) / 1e6
    return Miss(sent.place, verdict.earlier.place, verdict.fault, model, lost, usd)


def _written_for(sent: Sent, verdict: Verdict) -> str:
    """The TTL at which the lost text was written again; empty if it paid the plain price."""
    if sent.usage and not sent.usage.write_tokens:
        return ""
    if verdict.fault.cause == "below-minimum" and not verdict.doubt:
        return ""
    middle = verdict.read_tokens + verdict.lost_tokens / 2
    return next((ttl for at, ttl in sent.breakpoints.items() if sent.tokens(at + 1) > middle), "")


def total_usd(misses: Sequence[Miss]) -> float | None:
    known = [miss.lost_usd for miss in misses if miss.lost_usd is not None]
    return sum(known) if known or not misses else None


def grouped(misses: Sequence[Miss]) -> list[Group]:
    """Worst first: by dollars, or by tokens if any price is unknown."""
    by_repair = defaultdict(list)
    for miss in misses:
        cause, path = miss.fault.cause, miss.fault.path
        place = _generalised(path) if cause in _PLACED else ""
        by_repair[cause, place, miss.fault.site, miss.model].append(miss)
    groups = [
        Group(
            max(alike, key=lambda miss: miss.lost_tokens),
            alike,
            sum(miss.lost_tokens for miss in alike),
            total_usd(alike),
        )
        for alike in by_repair.values()
    ]
    priced = all(group.lost_usd is not None for group in groups)
    return sorted(groups, key=lambda it: -((it.lost_usd or 0) if priced else it.lost_tokens))


@lru_cache(maxsize=4096)
def _generalised(path: str) -> str:
    """A fault in the turns moves along as a conversation grows."""
    return path if path.startswith("system") else _INDEX.sub("[]", path)
