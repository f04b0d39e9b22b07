"""Lays out the charts of a usage report: scales, ticks and SVG paths."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from math import ceil, floor, log10
from typing import NamedTuple

from promptc.analysis.usage.model import EPOCH, Report, Totals

_TICK_SECONDS = (
    *(1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200),
    *(86_400 * days for days in (1, 2, 7, 14, 28, 91, 182, 364)),
)
_TICK_WIDTH = 62
_WIDEST_BAR = 48
# In periods.
_LONGEST_JOIN, _FEW_POINTS = 6, 20


class Bar(NamedTuple):
    period: int
    totals: Totals
    x: float
    width: float


class Chart:
    """Time runs over `width`, and values from 0 at `height` to at least `most` at the top."""

    def __init__(self, report: Report, width: int, height: int, most: float, marks: int = 4):
        self._report, self.width, self.height = report, width, height
        rough = (most or 1) / marks
        power = 10 ** floor(log10(rough))
        step = next(it * power for it in (1, 2, 2.5, 5, 10) if it * power >= rough * 0.999)
        self.levels: list[float] = [step * n for n in range(ceil((most or 1) / step - 1e-9) + 1)]

    def x(self, time: datetime) -> float:
        report = self._report
        return round((time - report.origin) / report.period / report.period_count * self.width, 1)

    def y(self, value: float) -> float:
        return round(self.height * (1 - value / self.levels[-1]), 1)

    def ticks(self) -> Iterator[tuple[float, str]]:
        report = self._report
        length = report.period * report.period_count
        least = length.total_seconds() * _TICK_WIDTH / self.width
        step = timedelta(seconds=next((it for it in _TICK_SECONDS if it >= least), least))
        time = EPOCH - (EPOCH - report.origin) // step * step
        while time < report.origin + length:
            if step > timedelta(days=28):
                label = f"{time:%Y-%m-%d}"
            elif step >= timedelta(days=1) or f"{time:%X}" == "00:00:00":
                label = f"{time:%b} {time.day}"
            else:
                label = f"{time:%H:%M}" if step >= timedelta(minutes=1) else f"{time:%H:%M:%S}"
            yield self.x(time), label
            time += step

    def bars(self, periods: Mapping[int, Totals]) -> Iterator[Bar]:
        room = self.width / self._report.period_count
        width = min(room * 0.8, _WIDEST_BAR)
        for period, totals in sorted(periods.items()):
            yield Bar(period, totals, round((period + 0.5) * room - width / 2, 1), round(width, 1))

    def stack(self, periods: Mapping[int, Totals], *fields: str) -> list[str]:
        """For each field a path, whose bars stand on those of the fields before it."""
        paths = [""] * len(fields)
        for _, totals, x, width in self.bars(periods):
            below = 0.0
            for index, field in enumerate(fields):
                if value := getattr(totals, field):
                    paths[index] += f"M{x} {self.y(below)}h{width}V{self.y(below + value)}H{x}z"
                    below += value
        return paths

    def line(self, periods: Mapping[int, Totals], field: str) -> str:
        """Broken where there were no requests for a while."""
        path, previous = "", -_LONGEST_JOIN - 1
        for bar in self.bars(periods):
            path += ("L" if bar.period - previous <= _LONGEST_JOIN else "M") + self._top(bar, field)
            previous = bar.period
        return path

    def dots(self, periods: Mapping[int, Totals], field: str) -> str:
        """For the periods that the line does not reach, or for all if they are few."""
        near = [step for step in range(-_LONGEST_JOIN, _LONGEST_JOIN + 1) if step]
        return "".join(
            f"M{self._top(bar, field)}h0"
            for bar in self.bars(periods)
            if len(periods) <= _FEW_POINTS or all(bar.period + it not in periods for it in near)
        )

    def _top(self, bar: Bar, field: str) -> str:
        return f"{bar.x + bar.width / 2:.1f} {self.y(getattr(bar.totals, field))}"


def chart_maker(report: Report) -> Callable[..., Chart]:
    def chart(
        width: int, height: int, periods: Mapping[int, Totals], *fields: str, marks: int = 4
    ) -> Chart:
        """High enough for each of the fields; with none, for a rate."""
        values = (getattr(totals, field) for totals in periods.values() for field in fields)
        return Chart(report, width, height, max(values, default=1), marks)

    return chart
