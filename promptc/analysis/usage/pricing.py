"""Prices logged tokens at the rates of their own day, hour and size of request."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta

from promptc.analysis.prices import Billed, PriceOverrides, Prices, prices_for
from promptc.analysis.usage.log import Kind
from promptc.analysis.usage.model import SECOND, time_of

HOUR, DAY = 3600 * SECOND, 86_400 * SECOND
# Of a request. Every tier of prices starts at a multiple of 4,000 tokens, and none below 32,000.
SIZE_CLASS = "CASE WHEN input > 32000 THEN (input + 3999::BIGINT) // 4000 * 4000 ELSE 0 END"
# Looking a day up is slow, so prices that agree at both ends of so many days hold between them.
_STEADY_DAYS = 32


class PriceBook:
    def __init__(self, overrides: PriceOverrides) -> None:
        self._overrides = overrides
        self._known: dict[tuple[str, bool, int, int, int], Prices | None] = {}

    def unit(self, kinds: Iterable[Kind]) -> int:
        """The time for which all their prices hold."""
        latest = {kind.model: time_of(kind.last).date() for kind in kinds}
        # Three days, as a weekend may have no peak hours.
        days = [
            (model, day - timedelta(back)) for model, day in latest.items() for back in range(3)
        ]
        hourly = any(
            self._look_up(model, day) != self._look_up(model, datetime.combine(day, time(), UTC))
            for model, day in days
        )
        return HOUR if hourly else DAY

    def at(self, kind: Kind, unit: int, count: int, size: int) -> Prices | None:
        """The prices `count` units after 1970, for a request of that class of size."""
        key = (kind.model, kind.batch, unit, count, size)
        if key not in self._known:
            self._known[key] = self._find(kind, unit, count, size)
        return self._known[key]

    def _find(self, kind: Kind, unit: int, count: int, size: int) -> Prices | None:
        when = time_of(count * unit)
        if unit == HOUR:
            return self._look_up(kind.model, when, size, kind.batch)
        if start := count % _STEADY_DAYS:
            ends = [self.at(kind, unit, count - start + it, size) for it in (0, _STEADY_DAYS)]
            if ends[0] == ends[1]:
                return ends[0]
        return self._look_up(kind.model, when.date(), size, kind.batch)

    def _look_up(self, model: str, on: date, size: int = 0, batch: bool = False) -> Prices | None:
        if not model:
            return None
        return prices_for(model, on, self._overrides, prompt_tokens=size, batch=batch)


def paid_for(kind: Kind, prices: Prices, tokens: int, read: int, written: int, long: int) -> float:
    """`written` is a part of `tokens`, and `long` a part of that."""
    ttls = kind.rules.ttls or ("5m", "1h")
    writes = {ttls[0]: written - long}
    writes[ttls[-1]] = writes.get(ttls[-1], 0) + long
    return prices.usd(Billed(tokens - read - written, read, writes))
