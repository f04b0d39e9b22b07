"""What a change to a prompt costs: once, to refill the cache, and from then on."""

from typing import NamedTuple

from promptc.analysis.arrivals import Arrivals
from promptc.analysis.forecast import assumptions, forecast, in_use, prices_of, stretches
from promptc.analysis.prices import PriceOverrides, Prices
from promptc.analysis.shape import Shape, shape_of
from promptc.artifact.manifest import ManifestVersion
from promptc.artifact.model import Artifact
from promptc.compiler.settings import Traffic

Version = tuple[Artifact, ManifestVersion]


class ChangeCost(NamedTuple):
    """A figure is None where it cannot be known, and negative where it is a saving."""

    one_off_usd: float | None
    recurring_usd_per_day: float | None
    recurring_usd_per_1000_requests: float | None
    assumptions: tuple[str, ...]


def change_cost(
    old: Version,
    new: Version,
    traffic: Traffic,
    price_overrides: PriceOverrides,
    *,
    kept_tokens: int = 0,
) -> ChangeCost:
    """`kept_tokens` is how far an automatic cache still matches, which need not be a breakpoint."""
    before, after = shape_of(*old, traffic), shape_of(*new, traffic)
    arrivals = Arrivals(traffic, before.conversational or after.conversational)
    old_billed, new_billed = forecast(before, arrivals).billed, forecast(after, arrivals).billed
    old_prices = prices_of(before, old_billed, price_overrides)
    prices = prices_of(after, new_billed, price_overrides)
    said = assumptions(after, arrivals, prices)
    if before.rules.model != after.rules.model:
        said.insert(0, f"before: {assumptions(before, arrivals, old_prices)[0]}")
    one_off = per_day = per_1000 = None
    if prices:
        one_off = _refill(before, after, arrivals, prices, kept_tokens)
    if prices and old_prices:
        extra = prices.usd(new_billed) - old_prices.usd(old_billed)
        per_1000 = extra * 1000
        # No difference is none at any traffic.
        per_day = extra * (arrivals.requests_per_day or 0)
        if extra and not arrivals.requests_per_day:
            per_day = None
    return ChangeCost(one_off, per_day, per_1000, tuple(said))


def _refill(before: Shape, after: Shape, arrivals: Arrivals, prices: Prices, kept: int) -> float:
    """The price of writing again what would have been read."""
    stored = {digest for layer in before.layers for digest in layer.hashes}
    # A prefix that survives takes all that is ahead of it along.
    intact = [it.tokens for it in after.layers if it.hashes and it.hashes.keys() <= stored]
    usd = 0.0
    for stretch in stretches(after, arrivals):
        layer, tokens = stretch.layer, stretch.tokens
        if layer.tokens <= max(intact, default=0):
            continue
        if not stretch.ttl:
            tokens = min(tokens, layer.tokens - kept)
        lost = [max(0, tokens + more) for it, more in layer.hashes.items() if it not in stored]
        premium = (prices.write[stretch.ttl] if stretch.ttl else prices.input) - prices.read
        usd += stretch.share * in_use(stretch, arrivals) * sum(lost) / layer.variants * premium
    return usd / 1e6
