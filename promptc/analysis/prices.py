"""What a model charges for input: genai-prices' offline data, under a project's overrides."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from functools import lru_cache
from statistics import mean
from typing import Any, NamedTuple

from promptc.providers.models import rules_for

# "provider/model" -> "input", "read" or "write_<ttl>" -> USD per million tokens.
PriceOverrides = Mapping[str, Mapping[str, float]]

# What Claude and GPT charge for a write, as a multiple of input. genai-prices lacks some of these.
_WRITE_RATES = {"5m": 1.25, "30m": 1.25, "1h": 2.0, "12h": 2.5}
_LISTED_AS = {
    "input": "input_mtok",
    "read": "cache_read_mtok",
    "write_5m": "cache_write_mtok",
    "write_30m": "cache_write_mtok",
    "write_1h": "cache_write_1h_mtok",
}


class Billed(NamedTuple):
    """Input tokens by the price that they pay. A forecast's are expected values."""

    uncached: float = 0
    read: float = 0
    # By TTL. An automatic cache charges nothing for writing, so its misses count as uncached.
    written: Mapping[str, float] = {}
    # For each breakpoint of a simulated request, in order, whether all ahead of it was read.
    hits: tuple[bool, ...] = ()

    @property
    def total(self) -> float:
        return self.uncached + self.read + sum(self.written.values())


class Prices(NamedTuple):
    """In USD per million tokens."""

    input: float
    read: float
    # For every TTL.
    write: Mapping[str, float]

    def usd(self, billed: Billed) -> float:
        written = sum(tokens * self.write[ttl] for ttl, tokens in billed.written.items())
        return (billed.uncached * self.input + billed.read * self.read + written) / 1e6


def prices_for(
    model: str | None,
    on: date | None = None,
    overrides: PriceOverrides | None = None,
    *,
    prompt_tokens: float = 0,
    batch: bool = False,
) -> Prices | None:
    """The prices of "provider/model" or of a bare name; None if they are unknown.

    `on` is today unless given. Where prices vary by the hour, a date gets the day's mean and a
    datetime its own. `prompt_tokens` chooses the tier of a model that charges more for long
    prompts. An override of `input` alone scales the listed cache prices with it.
    """
    rules = rules_for(model)
    listed = _listed(rules.provider, rules.name, on or datetime.now(UTC).date(), batch)
    rates = {key: mean(_in_tier(it, prompt_tokens) for it in day) for key, day in listed.items()}
    if "input" in rates:
        rates.setdefault("read", rates["input"])
    own = (overrides or {}).get(rules.model, {})
    # Overrides are standard prices, and every provider that takes batches halves them.
    own = {key: price / 2 if batch else price for key, price in own.items()}
    if "input" in own and rates.get("input"):
        rates = {key: price * own["input"] / rates["input"] for key, price in rates.items()}
    rates |= own
    if not {"input", "read"} <= rates.keys():
        return None
    premium = rules.kind == "breakpoints" and rules.family in ("claude", "gpt")
    write = {
        ttl: rates.get(f"write_{ttl}", rates["input"] * (rate if premium else 1))
        for ttl, rate in _WRITE_RATES.items()
    }
    return Prices(rates["input"], rates["read"], write)


@lru_cache(maxsize=1024)
def _listed(provider: str, name: str, on: date, batch: bool) -> dict[str, list[Any]]:
    """Each price that genai-prices lists: one value, or one for each hour where they differ."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, model = get_snapshot().find_provider_model(name, None, provider, None)
    except LookupError:
        return {}
    hours = (datetime.combine(on, time(hour), UTC) for hour in range(24))
    context = {"processing": "batch"} if batch else None
    day = [model.get_prices(at, context) for at in ([on] if isinstance(on, datetime) else hours)]
    if all(prices == day[0] for prices in day):
        day = day[:1]
    listed = {key: [getattr(prices, field) for prices in day] for key, field in _LISTED_AS.items()}
    return {key: values for key, values in listed.items() if None not in values}


def _in_tier(price: Any, prompt_tokens: float) -> float:
    tiers = [tier.price for tier in getattr(price, "tiers", ()) if prompt_tokens > tier.start]
    return float(tiers[-1] if tiers else getattr(price, "base", price))
