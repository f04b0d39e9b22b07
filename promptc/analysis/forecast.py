"""Forecasts what a prompt's average request is billed, once its traffic is steady."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from promptc.analysis.arrivals import Arrivals, declares_turns
from promptc.analysis.input_sizes import input_tokens
from promptc.analysis.prices import Billed, PriceOverrides, Prices, prices_for
from promptc.analysis.shape import HISTORY, Layer, Shape
from promptc.providers.table import TTL_SECONDS

SHARED = ("build", "day", "variant", "tenant")


class Stretch(NamedTuple):
    """Tokens that are read or missed together, in some share of the requests."""

    share: float
    earlier_turns: float
    # It ends where they do.
    layer: Layer
    tokens: float
    # None in an automatic cache.
    ttl: str | None
    seconds: int

    @property
    def entry(self) -> tuple[int, int, bool]:
        """How long its entries last, how many variants they have, and if a tenant has its own."""
        return self.seconds, self.layer.variants, "tenant" in self.layer.lifetimes


class Forecast(NamedTuple):
    billed: Billed
    # The share that is read of the tokens that could be. A conversation's newest turn cannot.
    hit_rate: float


def forecast(
    shape: Shape, arrivals: Arrivals, hit_rate: float | None = None, warm: tuple[str, ...] = ()
) -> Forecast:
    """`hit_rate` replaces the one that the traffic implies. Lifetimes in `warm` always hit."""
    uncached = sum(share * _layers(shape, turns)[-1].tokens for turns, share in arrivals.turns)
    read = readable = 0.0
    written: dict[str, float] = defaultdict(float)
    for stretch in stretches(shape, arrivals):
        tokens, lifetime = stretch.share * stretch.tokens, stretch.layer.lifetime
        hit = 0.0
        if lifetime != "request":
            readable += tokens
            given = 1 if lifetime in warm else hit_rate
            hit = 1 - miss_rate(stretch, arrivals) if given is None else given
        read += tokens * hit
        if stretch.ttl:
            written[stretch.ttl] += tokens * (1 - hit)
    uncached = max(0, uncached - read - sum(written.values()))
    return Forecast(Billed(uncached, read, dict(written)), readable and read / readable)


def miss_rate(stretch: Stretch, arrivals: Arrivals) -> float:
    if stretch.layer.lifetime == "request":
        return 1
    miss = arrivals.late(stretch.seconds) if stretch.earlier_turns else 1
    if stretch.layer.lifetime in SHARED:
        miss *= arrivals.idle(*stretch.entry)
    if "day" in stretch.layer.lifetimes and arrivals.requests_per_day:
        miss += in_use(stretch, arrivals) / arrivals.requests_per_day
    return min(miss, 1)


def in_use(stretch: Stretch, arrivals: Arrivals) -> float:
    """How many reads of the stretch are lost if its text changes, as at a deploy or at midnight."""
    if stretch.layer.lifetime in SHARED:
        return arrivals.entries_in_use(*stretch.entry)
    if stretch.layer.lifetime == "session" and stretch.earlier_turns:
        return arrivals.conversations_in_use(stretch.seconds)
    return 0


def stretches(shape: Shape, arrivals: Arrivals) -> Iterator[Stretch]:
    """All that is cached. A layer with no marker, or below the minimum, joins the next."""
    rules, markers = shape.rules, shape.markers()
    automatic = rules.kind == "automatic"
    for turns, share in arrivals.turns:
        start = 0.0
        for layer in _layers(shape, turns):
            ttl = markers.get(layer.segment)
            end = layer.tokens
            if rules.block_tokens > 1:
                end -= end % rules.block_tokens
            if (ttl or automatic) and layer.tokens >= rules.minimum_tokens and end > start:
                seconds = TTL_SECONDS[ttl] if ttl else rules.idle_seconds
                yield Stretch(share, turns, layer, end - start, ttl, seconds)
                start = end


def _layers(shape: Shape, earlier_turns: float) -> list[Layer]:
    """The prompt's own, then what the previous request held, then what is new."""
    layers = list(shape.layers)
    if shape.has_history:
        last, exchange = layers[-1], shape.turn_tokens + shape.reply_tokens
        end = last.tokens + earlier_turns * exchange + shape.turn_tokens
        if earlier_turns:
            hashes = dict.fromkeys(last.hashes, 0.0)
            layers.append(Layer(HISTORY, end - exchange, last.lifetimes | {"session"}, hashes))
        layers.append(Layer(HISTORY, end, last.lifetimes | {"request"}))
    return layers


def prices_of(shape: Shape, billed: Billed, overrides: PriceOverrides) -> Prices | None:
    """Today's, in the tier of the average request."""
    return prices_for(shape.rules.model, None, overrides, prompt_tokens=billed.total)


def assumptions(shape: Shape, arrivals: Arrivals, prices: Prices | None) -> list[str]:
    """What a figure rests on, as sentences that name the settings to change."""
    traffic, last, model = arrivals.traffic, shape.layers[-1], shape.rules.model

    def source(key: str, declared: bool = False) -> str:
        return "" if declared or getattr(traffic, key) is not None else f" (assumed; set {key})"

    if prices:
        ttls = [ttl for ttl in TTL_SECONDS if ttl in shape.markers().values()]
        writes = "".join(f", {ttl} write ${prices.write[ttl]:g}" for ttl in ttls)
        said = [f"{model}, per million tokens: input ${prices.input:g}, read ${prices.read:g}"]
        said[0] += writes
    elif model:
        said = [f'{model} has no known price: set input and read under [prices."{model}"]']
    else:
        said = ["the prompt names no model, so its price is unknown"]
    if not shape.rules.known:
        said.append(f"{model} is not in the table of models, so its cache rules are a guess")
    if requests := arrivals.requests_per_day:
        said.append(f"{figure(requests)} requests a day, at random times")
    else:
        said.append("a cache that is always warm (set requests_per_day under [traffic])")
    if last.variants > 1:
        said.append(f"{last.variants:,} variants, used equally")
    if "tenant" in last.lifetimes:
        said.append(f"{arrivals.tenants:,} tenants{source('tenants')}")
    if shape.conversational:
        turns = source("turns_per_conversation", declares_turns(traffic))
        said.append(f"{figure(arrivals.mean_turns)} turns a conversation{turns}")
        if not isinstance(pause := arrivals.pauses, tuple):
            said.append(f"{figure(pause)} s between turns{source('seconds_between_turns')}")
    if shape.has_history:
        said.append(f"replies of {shape.reply_tokens:,} tokens{source('reply_tokens')}")
    sizes = input_tokens(shape.artifact, traffic)
    said += [f"{lifetime} inputs of {size:,} tokens" for lifetime, size in sizes.items() if size]
    if missing := [f"{lifetime}_tokens" for lifetime, tokens in sizes.items() if tokens is None]:
        other = "other " * (len(missing) < len(sizes))
        said.append(f"{other}inputs' own text is not counted (set {', '.join(missing)})")
    return said


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
