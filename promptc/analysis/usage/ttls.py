"""Recommends TTLs by replaying the log's real gaps at each TTL that the model offers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations_with_replacement

from promptc.analysis.prices import Prices, prices_for
from promptc.analysis.usage.gaps import Gaps
from promptc.analysis.usage.log import Kind, Log
from promptc.analysis.usage.model import SECOND, TtlAdvice
from promptc.analysis.usage.pricing import DAY, PriceBook
from promptc.artifact.model import LIFETIMES, OFF
from promptc.providers.table import TTL_SECONDS

# A setting is worth changing if it saves this share of what the marked text costs.
_WORTH_A_CHANGE = 0.02
# Fewer requests, or a log shorter than any TTL, cannot show what a TTL would catch.
_LEAST_REQUESTS = 10
_ORDER = (*LIFETIMES, "history")


@dataclass
class _Replay:
    """Of one [cache] key of one version."""

    tokens: float = 0
    reuses: int = 0
    # By TTL.
    written: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    caught: Counter[str] = field(default_factory=Counter)

    def usd(self, ttl: str, prices: Prices) -> float:
        if ttl == OFF:
            return self.tokens * prices.input / 1e6
        written = self.written[ttl]
        return (written * prices.write[ttl] + (self.tokens - written) * prices.read) / 1e6


def advise_ttls(log: Log, gaps: Gaps, book: PriceBook, within: range) -> Iterator[TtlAdvice]:
    """`within` holds the stamps to judge by."""
    by_ttl = ", ".join(
        f"""sum(CASE WHEN gap <= {seconds * SECOND} THEN greatest(size - earlier_size, 0)
            ELSE size END), sum(uses - 1 + coalesce(gap <= {seconds * SECOND}, false)::INTEGER)"""
        for seconds in TTL_SECONDS.values()
    )
    replays: dict[tuple[str, str], dict[str, _Replay]] = defaultdict(lambda: defaultdict(_Replay))
    for index, tokens, reuses, *figures in log.database.rows(f"""
        SELECT layer, sum(tokens), sum(uses - (gap IS NULL)::INTEGER), {by_ttl}
        FROM slots JOIN layers USING (layer)
        -- A value that keeps changing wants mending, not another TTL.
        ANTI JOIN changing ON changing.place = layers.place AND NOT own
            AND stretch = first // {gaps.stretch}
        WHERE last >= {within.start} AND first < {within.stop} GROUP BY layer ORDER BY layer"""):
        kind, layer = gaps.layers[index]
        if kind.batch:
            # A batch is recorded when its results are read, so its gaps are not the real ones.
            continue
        replay = replays[kind.prompt, kind.version][layer.lifetime]
        replay.tokens += tokens
        replay.reuses += reuses
        for ttl, written, caught in zip(TTL_SECONDS, figures[::2], figures[1::2], strict=True):
            replay.written[ttl] += written
            replay.caught[ttl] += caught

    kinds: dict[tuple[str, str], list[Kind]] = defaultdict(list)
    for kind in log.kinds:
        if not (kind.warmup or kind.batch) and kind.first < within.stop:
            kinds[kind.prompt, kind.version].append(kind)
    for key, own in sorted(kinds.items()):
        # The newest build decides which markers there are; its busiest kind has the usual ones.
        newest = max(own, key=lambda kind: kind.last)
        same = (it for it in own if (it.build, it.model) == (newest.build, newest.model))
        current: dict[str, str] = {}
        for kind in sorted(same, key=lambda kind: kind.requests):
            current |= {it.lifetime: it.ttl for it in kind.layers if it.ttl}
        current = {
            name: current[name] for name in _ORDER if name in current and name in replays[key]
        }
        enough = sum(kind.requests for kind in own) >= _LEAST_REQUESTS
        if current and enough and set(current.values()) <= set(newest.rules.ttls):
            prices = book.at(newest, DAY, newest.last // DAY, 0)
            if log.last - log.first >= TTL_SECONDS[newest.rules.ttls[0]] * SECOND:
                yield _advice(newest, current, replays[key], prices)


def _advice(
    kind: Kind, current: Mapping[str, str], replays: Mapping[str, _Replay], known: Prices | None
) -> TtlAdvice:
    # Only the ratios decide, so a model without a price is taken to have the usual ones.
    prices = known or prices_for(kind.model, None, {kind.rules.model: {"input": 1, "read": 0.1}})
    assert prices

    def usd(settings: Mapping[str, str]) -> float:
        return sum(replays[name].usd(ttl, prices) for name, ttl in settings.items())

    def changes(settings: Mapping[str, str]) -> dict[str, str]:
        return {name: ttl for name, ttl in settings.items() if ttl != current[name]}

    # A provider takes longer TTLs only ahead of shorter ones.
    orders = combinations_with_replacement((*reversed(kind.rules.ttls), OFF), len(current))
    options = [current, *(dict(zip(current, order, strict=True)) for order in orders)]
    best = min(options, key=lambda it: usd(it) * (1 + _WORTH_A_CHANGE) ** len(changes(it)))
    saves = usd(current) - usd(best)
    reused = {
        name: {ttl: replays[name].caught[ttl] / replays[name].reuses for ttl in kind.rules.ttls}
        for name in current
        if replays[name].reuses
    }
    share, amount = saves / (usd(current) or 1), saves if known else None
    return TtlAdvice(kind.prompt, kind.version, current, changes(best), amount, share, reused)
