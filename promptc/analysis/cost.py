"""Weighs a prompt's bill against the other ways to cache it: other TTLs, none, or warming."""

from collections.abc import Iterable, Mapping
from itertools import product
from math import floor
from typing import NamedTuple

from promptc.analysis.arrivals import DAY_SECONDS, Arrivals, declares_turns
from promptc.analysis.forecast import (
    Forecast,
    assumptions,
    forecast,
    miss_rate,
    prices_of,
    stretches,
)
from promptc.analysis.prices import Billed, PriceOverrides, Prices
from promptc.analysis.shape import HISTORY, Shape, plain_shape
from promptc.artifact.model import OFF
from promptc.compiler.settings import Traffic
from promptc.providers.models import CacheRules
from promptc.providers.table import TTL_SECONDS

MONTH_DAYS = 30
# A setting is worth changing if it saves this share of the bill.
_WORTH_A_CHANGE = 0.005
# A marker that misses less often than this pays at any provider's prices.
_SURELY_PAYS = 0.25
# What `promptc warm` can fill, and how far into the TTL it would run again.
_WARMABLE = ("build", "day", "variant")
_WARM_AT = 0.9


class Option(NamedTuple):
    """The bill with other [cache] settings."""

    changes: Mapping[str, str]
    # Of the first marker that takes effect, or "off".
    ttl: str
    usd_per_day: float
    hit_rate: float


class BreakEven(NamedTuple):
    # The fewest requests on one entry, and the lowest hit rate, at which writing it pays.
    requests: int
    hit_rate: float


class Warming(NamedTuple):
    ttl: str
    every_minutes: float
    # The whole bill, with the requests that keep the cache warm.
    usd_per_day: float
    pays: bool


class Loss(NamedTuple):
    # Those whose markers cost more than they save, and the share of the bill that they waste.
    lifetimes: list[str]
    share: float
    # The best [cache] settings.
    changes: Mapping[str, str]
    # The lifetimes that have no marker because those take the model's last.
    displaced: list[str]


class Bill(NamedTuple):
    """All that `promptc cost` says. Dollars are None, and there are no options, without a price."""

    shape: Shape
    requests_per_day: float
    forecast: Forecast
    assumptions: list[str]
    # Whether anything at all is long enough, and marked.
    cached: bool
    hit_rate_given: bool
    uncached_usd_per_day: float | None = None
    cached_usd_per_day: float | None = None
    # These rest on the traffic, even where a hit rate was given. Each TTL is for all lifetimes.
    by_ttl: Mapping[str, Option] = {}
    best: Option | None = None
    warming: Warming | None = None
    break_even: Mapping[str, BreakEven] = {}

    @property
    def saved_usd_per_day(self) -> float | None:
        if self.uncached_usd_per_day is None or self.cached_usd_per_day is None:
            return None
        return self.uncached_usd_per_day - self.cached_usd_per_day

    @property
    def saved_share(self) -> float:
        return (self.saved_usd_per_day or 0) / (self.uncached_usd_per_day or 1)


def per_month(usd_per_day: float | None) -> float | None:
    return usd_per_day and usd_per_day * MONTH_DAYS


def bill(
    shape: Shape, traffic: Traffic, overrides: PriceOverrides, hit_rate: float | None = None
) -> Bill:
    """The traffic must say how many requests there are."""
    arrivals = Arrivals(traffic, shape.conversational)
    requests = arrivals.requests_per_day or 0
    expected = forecast(shape, arrivals, hit_rate)
    prices = prices_of(shape, expected.billed, overrides)
    cached = any(it.layer.lifetime != "request" for it in stretches(shape, arrivals))
    said = assumptions(shape, arrivals, prices)
    if hit_rate is not None:
        said.append("the hit rate given, except in the forecasts by TTL and for warming")
    result = Bill(shape, requests, expected, said, cached, hit_rate is not None)
    if not prices:
        return result
    result = result._replace(
        uncached_usd_per_day=requests * prices.usd(Billed(expected.billed.total)),
        cached_usd_per_day=requests * prices.usd(expected.billed),
    )
    ttls, settings = shape.rules.ttls if shape.rules.marker_limit else (), shape.cache()
    if not ttls or prices.read >= prices.input:
        return result
    best = _cheapest(shape, arrivals, prices, dict.fromkeys(settings, (OFF, *ttls)))
    warmings = [it for ttl in ttls if (it := _warming(shape, arrivals, prices, best, ttl))]
    return result._replace(
        by_ttl={
            ttl: _option(shape, arrivals, prices, dict.fromkeys(settings, ttl))
            for ttl in (OFF, *ttls)
        },
        best=best,
        warming=min(warmings, key=lambda it: it.usd_per_day, default=None),
        break_even={ttl: _break_even(prices, ttl) for ttl in ttls},
    )


def losing_markers(shape: Shape, traffic: Traffic, overrides: PriceOverrides) -> Loss | None:
    """Judges a tenant's or a conversation's markers only if the traffic says how many there are."""
    undeclared = [] if traffic.tenants else ["tenant"]
    undeclared += [] if declares_turns(traffic) else ["session", "history"]
    judged = [name for name, ttl in shape.cache().items() if ttl != OFF and name not in undeclared]
    arrivals = Arrivals(traffic, shape.conversational)
    doubtful = (
        it.ttl and miss_rate(it, arrivals) > _SURELY_PAYS
        for it in stretches(shape, arrivals)
        if ("history" if it.layer.segment == HISTORY else it.layer.lifetime) in judged
    )
    # A session's text is covered by the end of its conversation.
    crowded = [name for name in _unmarked(shape) if name in judged and name != "session"]
    # Most prompts stop here, which spares a build the import of the prices.
    if not (crowded or any(doubtful)):
        return None
    if not (prices := prices_of(shape, forecast(shape, arrivals).billed, overrides)):
        return None
    without = _cheapest(shape, arrivals, prices, dict.fromkeys(judged, (OFF,)))
    if not without.changes:
        return None
    best = _cheapest(shape, arrivals, prices, dict.fromkeys(judged, (OFF, *shape.rules.ttls)))
    share = 1 - without.usd_per_day / _option(shape, arrivals, prices, {}).usd_per_day
    still = _unmarked(shape.with_cache(without.changes))
    displaced = [name for name in crowded if name not in (*still, *without.changes)]
    return Loss(list(without.changes), share, best.changes, displaced)


def _unmarked(shape: Shape) -> list[str]:
    """The lifetimes whose last breakpoint gets none of the model's markers."""
    ends, markers = {it.lifetime: it.segment for it in shape.artifact.breakpoints}, shape.markers()
    return [name for name, segment in ends.items() if markers and segment not in markers]


def stranded_usd_per_day(
    rules: CacheRules, tokens: int, lifetime: str, traffic: Traffic, overrides: PriceOverrides
) -> float | None:
    """What fixed text costs behind a value of `lifetime`, over its cost in the shared prefix."""
    # It would join a prefix of unknown length, so the minimum does not decide.
    rules = rules._replace(minimum_tokens=0, block_tokens=1)
    behind, ahead = plain_shape(rules, tokens, lifetime), plain_shape(rules, tokens)
    arrivals = Arrivals(traffic, behind.conversational)
    if not (prices := prices_of(behind, Billed(tokens), overrides)):
        return None
    now, moved = (_option(it, arrivals, prices, {}).usd_per_day for it in (behind, ahead))
    return now - moved


def _option(shape: Shape, arrivals: Arrivals, prices: Prices, changes: Mapping[str, str]) -> Option:
    shape = shape.with_cache(changes)
    billed, hit_rate = forecast(shape, arrivals)
    usd = (arrivals.requests_per_day or 0) * prices.usd(billed)
    return Option(changes, next(iter(billed.written), OFF), usd, hit_rate)


def _cheapest(
    shape: Shape, arrivals: Arrivals, prices: Prices, choices: Mapping[str, Iterable[str]]
) -> Option:
    """The best way to keep or change each of these [cache] settings."""
    ways = ([{}, *({name: ttl} for ttl in ttls)] for name, ttls in choices.items())
    options = (
        _option(shape, arrivals, prices, {name: it[name] for it in way for name in it})
        for way in product(*ways)
    )

    def burden(option: Option) -> float:
        # Of two that save the same, the better leaves the marker that all requests share.
        changes = len(option.changes) + ("build" in option.changes) / 2
        return option.usd_per_day * float((1 + _WORTH_A_CHANGE) ** changes)

    return min(options, key=burden)


def _break_even(prices: Prices, ttl: str) -> BreakEven:
    miss, saved = prices.write[ttl] - prices.read, prices.input - prices.read
    requests = floor(miss / saved) + 1
    return BreakEven(max(1, requests), 1 - saved / max(miss, saved))


def _warming(
    shape: Shape, arrivals: Arrivals, prices: Prices, best: Option, ttl: str
) -> Warming | None:
    shape = shape.with_cache({**best.changes, **dict.fromkeys(_WARMABLE, ttl)})
    warm = [it.layer for it in stretches(shape, arrivals) if it.layer.lifetime in _WARMABLE]
    if not warm:
        return None
    every = TTL_SECONDS[shape.markers()[warm[-1].segment]] * _WARM_AT
    pings = Billed(read=warm[-1].tokens * warm[-1].variants * DAY_SECONDS / every)
    billed = forecast(shape, arrivals, warm=_WARMABLE).billed
    usd = (arrivals.requests_per_day or 0) * prices.usd(billed) + prices.usd(pings)
    return Warming(ttl, every / 60, usd, usd * (1 + _WORTH_A_CHANGE) < best.usd_per_day)
