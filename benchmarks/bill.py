"""Simulates the input bill of promptc's defaults, of the usual recipes, and of the best possible.

python -m benchmarks.bill [--seed N] [MODEL ...]
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from math import inf
from statistics import geometric_mean

from benchmarks.traffic import Application, Requests
from benchmarks.workloads import COLD, WORKLOADS, Workload
from promptc.analysis.prices import Prices, prices_for
from promptc.analysis.simulator import Prefix, Simulator
from promptc.providers.cache_view import CacheView
from promptc.providers.table import TTL_SECONDS

MODELS = ("anthropic/claude-sonnet-5-6", "openai/gpt-6.2-sol")


def simulated(requests: Requests, prices: Prices) -> float:
    cache = Simulator()
    return sum(prices.usd(cache.send(view, at)) for at, view in requests)


def limit(requests: Requests, prices: Prices, fixed: bool = False) -> float:
    """Each block's cheapest bill with the future known, free of limits on markers and minimums.

    If `fixed`, a block has one TTL or none throughout, as when only its rate of use is known.
    """
    root, rules = Prefix(), requests[0][1].rules
    uses: dict[tuple[Prefix, int], list[float]] = defaultdict(list)
    for at, view in requests:
        for prefix, block in zip(root.along(view), view.blocks, strict=True):
            uses[prefix, block.tokens(rules.tokenizer)].append(at)
    price = _best_fixed if fixed else _best_of_all
    return sum(size * price(times, prices, rules.ttls) for (_, size), times in uses.items()) / 1e6


def _best_of_all(times: list[float], prices: Prices, ttls: tuple[str, ...]) -> float:
    # The least that the uses so far can cost: in all, and so as to leave an entry of each TTL.
    least, holding = 0.0, dict.fromkeys(ttls, inf)
    for previous, at in pairwise([-inf, *times]):
        for ttl, held in holding.items():
            reading = held + prices.read if at - previous <= TTL_SECONDS[ttl] else inf
            holding[ttl] = min(reading, least + prices.write[ttl])
        least = min(least + prices.input, *holding.values())
    return least


def _best_fixed(times: list[float], prices: Prices, ttls: tuple[str, ...]) -> float:
    gaps = [at - previous for previous, at in pairwise([-inf, *times])]
    cached = (
        sum(prices.read if gap <= TTL_SECONDS[ttl] else prices.write[ttl] for gap in gaps)
        for ttl in ttls
    )
    return min(len(times) * prices.input, *cached)


def recipes(requests: Requests) -> dict[str, Callable[[CacheView], CacheView]]:
    """The usual ways to mark the same blocks. All but one use the provider's default TTL."""
    first = requests[0][1]
    short, long = first.rules.ttls
    system = sum(block.level != "messages" for block in first.blocks) - 1
    static = -1
    while len({view.blocks[static + 1].text for _, view in requests}) == 1:
        static += 1

    def marking(markers: dict[int, str], last: str | None = short) -> Callable:
        def mark(view: CacheView) -> CacheView:
            blocks = [it._replace(marker=markers.get(n)) for n, it in enumerate(view.blocks)]
            return view._replace(blocks=blocks, automatic=last)

        return mark

    return {
        "No caching": marking({}, last=None),
        "Automatic": marking({}),
        "System + last": marking({system: short}),
        "Static + last": marking({static: short}),
        f"Static {long} + last": marking({static: long}),
    }


def measure(workload: Workload, model: str, seed: int = 0) -> tuple[dict[str, float], float]:
    """Each way's bill as a multiple of the limit, and the forecast as a multiple of promptc's."""
    application, prices = Application(workload, model), prices_for(model)
    requests, forecast = application.requests(seed), application.forecast()
    bills = {
        name: simulated([(at, mark(view)) for at, view in requests], prices)
        for name, mark in recipes(requests).items()
    }
    bills["promptc"] = bills["As advised"] = simulated(requests, prices)
    if advice := forecast.best.changes:
        bills["As advised"] = simulated(Application(workload, model, advice).requests(seed), prices)
    bills["Best fixed TTLs"] = limit(requests, prices, fixed=True)
    least = limit(requests, prices)
    expected = len(requests) * prices.usd(forecast.forecast.billed)
    return {name: usd / least for name, usd in bills.items()}, expected / bills["promptc"]


def report(model: str, seed: int) -> None:
    results = {workload.name: measure(workload, model, seed) for workload in WORKLOADS}
    ways = list(results[WORKLOADS[0].name][0])
    means = {way: geometric_mean(bills[way] for bills, _ in results.values()) for way in ways}
    results |= {"**Geometric mean**": (means, None), COLD.name: measure(COLD, model, seed)}
    print(f"{model}: the simulated bill, as a multiple of the limit\n")
    print("| Workload |", " | ".join(ways), "| Forecast error |")
    print("|---" + "|--:" * (len(ways) + 1) + "|")
    for name, (bills, expected) in results.items():
        error = f"{expected - 1:+.1%}" if expected else ""
        print(f"| {name} |", " | ".join(f"{bills[way]:.2f}" for way in ways), f"| {error} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=MODELS, help="Claude, or GPT from 5.6 on")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for model in arguments.models:
        report(model, arguments.seed)


if __name__ == "__main__":
    main()
