"""The forecast of `promptc cost`, for people and for programs."""

from collections.abc import Iterator
from typing import Any

from promptc.analysis.cost import Bill, per_month
from promptc.artifact.model import OFF
from promptc.present.lines import Line, Styled, table
from promptc.present.words import count, dollars, estimate


def cost_lines(bill: Bill) -> Iterator[Line]:
    shape = bill.shape
    name = shape.artifact.ref if shape.artifact.name else "A prefix"
    size = f"{estimate(round(shape.prefix_tokens))} tokens that repeat"
    yield [Styled(name, "strong"), f" on {shape.rules.model}: {size}"]
    yield []
    rows: list[Line] = [
        [Styled(title, "quiet") for title in ("Input bill", "a day", "a month", "hit rate")],
        _row("Without caching", bill.uncached_usd_per_day),
        _row(f"With caching ({_ttls(bill)})", bill.cached_usd_per_day, bill.forecast.hit_rate),
    ]
    if saved := bill.saved_usd_per_day:
        word, style = ("Saved", "good") if saved > 0 else ("Lost", "error")
        rows.append([Styled(word, style), *_row("", abs(saved))[1:]])
    yield from table(rows, right=(1, 2, 3), indent="  ")
    yield []
    yield from ([sentence] for sentence in _advice(bill))
    if bill.cached and bill.break_even:
        yield []
        titles = ("Forecast by TTL", "a day", "a month", "hit rate", "a write pays from")
        rows = [[Styled(title, "quiet") for title in titles]]
        for ttl, even in bill.break_even.items():
            option = bill.by_ttl[ttl]
            pays = f"{count(even.requests, 'request')} ({even.hit_rate:.0%} hits)"
            rows.append([*_row(ttl, option.usd_per_day, option.hit_rate), pays])
        yield from table(rows, right=(1, 2, 3), indent="  ")
    yield []
    yield [Styled("A forecast, not a measurement. It assumes:", "quiet")]
    yield from ([Styled(f"  {assumption}", "quiet")] for assumption in bill.assumptions)


def _row(title: str, usd_per_day: float | None, hit_rate: float | None = None) -> Line:
    rate = "" if hit_rate is None else f"{hit_rate:.1%}"
    return [title, dollars(usd_per_day), dollars(per_month(usd_per_day)), rate]


def _ttls(bill: Bill) -> str:
    if bill.shape.rules.kind == "automatic":
        return "automatic"
    return ", ".join(dict.fromkeys(bill.shape.markers().values())) or "no markers"


def _advice(bill: Bill) -> Iterator[str]:
    rules, best, warming = bill.shape.rules, bill.best, bill.warming
    least = max(rules.minimum_tokens, rules.block_tokens)
    could_differ = bill.cached or bill.saved_share or (best and best.changes)
    if not could_differ and bill.shape.prefix_tokens < least:
        yield f"Too short to cache: this model needs {least:,} tokens."
        if bill.shape.markers():
            yield "Turn caching off, or move more of the fixed text into the prefix."
        return
    if bill.saved_share < 0:
        yield f"Caching loses money here: it adds {-bill.saved_share:.0%} to the bill."
    elif bill.saved_share:
        yield f"Caching saves {bill.saved_share:.0%} of the input bill."
    if rules.kind == "automatic":
        yield "This model caches by itself, and writes cost nothing extra: there is no TTL to set."
    if not best:
        return
    if bill.hit_rate_given and bill.saved_share < 0:
        yield "Turn caching off, or find why it misses with `promptc audit`."
    elif best.changes:
        verb = "Turn caching off" if best.ttl == OFF else "Best TTL"
        changes = ", ".join(f'{name} = "{ttl}"' for name, ttl in best.changes.items())
        yield f"{verb}: under [cache], set {changes}, for {_monthly(best.usd_per_day)}."
    elif best.ttl == OFF:
        yield "Leave caching off: too few requests would find an entry."
    else:
        yield "No other TTL would be notably cheaper."
    if warming and warming.pays:
        yield (
            f"Warming would be cheaper still: {_monthly(warming.usd_per_day)}, with a TTL of"
            f" {warming.ttl} and `promptc warm` every {warming.every_minutes:g} minutes."
        )
    elif warming:
        yield "Warming on a schedule does not pay."


def _monthly(usd_per_day: float) -> str:
    return f"{dollars(per_month(usd_per_day))} a month"


def cost_json(bill: Bill) -> dict[str, Any]:
    shape, billed = bill.shape, bill.forecast.billed
    even = bill.break_even.get(shape.first_ttl or OFF)
    document = {
        "ref": shape.artifact.ref if shape.artifact.name else None,
        "model": shape.rules.model,
        "requests_per_day": bill.requests_per_day,
        "prefix_tokens": round(shape.prefix_tokens),
        "ttl": shape.first_ttl,
        "uncached_usd_per_day": bill.uncached_usd_per_day,
        "cached_usd_per_day": bill.cached_usd_per_day,
        "saved_usd_per_day": bill.saved_usd_per_day,
        "uncached_usd_per_month": per_month(bill.uncached_usd_per_day),
        "cached_usd_per_month": per_month(bill.cached_usd_per_day),
        "hit_rate": bill.forecast.hit_rate,
        "tokens_per_request": {
            "uncached": billed.uncached,
            "read": billed.read,
            "written": billed.written,
        },
        "break_even_requests": even and even.requests,
        "break_even_hit_rate": even and even.hit_rate,
        "best_ttl": bill.best and bill.best.ttl,
        "usd_per_day_by_ttl": {ttl: it.usd_per_day for ttl, it in bill.by_ttl.items()},
        "best": bill.best and bill.best._asdict(),
        "warming": bill.warming and bill.warming._asdict(),
        "advice": list(_advice(bill)),
        "assumptions": bill.assumptions,
    }
    return {key: _rounded(value) for key, value in document.items()}


def _rounded(value: Any) -> Any:
    """Without the noise of binary fractions, which would print 226.8 as 226.80000000000004."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return round(value, 9) if isinstance(value, float) else value
