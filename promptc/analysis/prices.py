"""What a model charges for input: genai-prices' offline data, under a project's overrides."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from promptc.project.config import Project
from promptc.project.state import load_state, save_state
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

# For each key of _LISTED_AS and each hour that differs: the tiers, as a start and a price.
_Listed = dict[str, list[list[tuple[int, float]]]]
_todays: dict[str, _Listed] = {}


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
    if on or batch:
        listed = _listed(rules.provider, rules.name, on or _today(), batch)
    elif (key := f"{_today()} {rules.model}") in _todays:
        listed = _todays[key]
    else:
        listed = _todays[key] = _listed(rules.provider, rules.name, _today(), False)
    rates = {key: fmean(_in_tier(it, prompt_tokens) for it in day) for key, day in listed.items()}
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


@contextmanager
def remembered_prices(project: Project) -> Iterator[None]:
    """Keeps today's prices between commands, as importing genai-prices can take most of one."""
    installed = Path(getattr(find_spec("genai_prices"), "origin", "")).stat().st_ctime_ns
    stamp = f"{_today()} {installed}"
    stored = load_state(project, "prices").get(stamp, {})
    _todays.update(stored)
    yield
    if _todays.keys() != stored.keys():
        save_state(project, "prices", {stamp: _todays})


def _today() -> date:
    return datetime.now(UTC).date()


@lru_cache(maxsize=1024)
def _listed(provider: str, name: str, on: date, batch: bool) -> _Listed:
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
    return {key: list(map(_tiers, values)) for key, values in listed.items() if None not in values}


def _tiers(price: Any) -> list[tuple[int, float]]:
    later = [(tier.start, float(tier.price)) for tier in getattr(price, "tiers", ())]
    return [(-1, float(getattr(price, "base", price))), *later]


def _in_tier(tiers: list[tuple[int, float]], prompt_tokens: float) -> float:
    return [price for start, price in tiers if prompt_tokens > start][-1]
