"""Sets a prompt's versions side by side, over the time in which they all had requests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from promptc.analysis.usage.log import Log
from promptc.analysis.usage.model import Side, Totals, Trial, Version, time_of
from promptc.analysis.usage.selection import Shown

_MOST_SIDES = 4


def compare_versions(log: Log, shown: Shown, versions: Sequence[Version]) -> Iterator[Trial]:
    by_prompt: dict[str, list[Version]] = defaultdict(list)
    for version in versions:
        by_prompt[version.prompt].append(version)
    trials = {name: _rivals(own) for name, own in sorted(by_prompt.items()) if len(own) > 1}
    if not trials:
        return
    everything = range((shown.within.stop - shown.origin) // shown.period + 1)
    spans = {name: _overlap(sides) for name, sides in trials.items()}
    numbers = {ref: number for number, ref in enumerate(shown.refs)}
    log.database.put(
        "sides",
        {"ref": "INTEGER", "start": "BIGINT", "stop": "BIGINT"},
        (
            (numbers[name, side.version], *_stamps(shown, spans[name] or everything))
            for name, sides in trials.items()
            for side in sides
        ),
    )
    medians = dict(
        log.database.rows("""
            SELECT ref, median(latency) FROM shown JOIN sides USING (ref)
            WHERE stamp >= start AND stamp < stop GROUP BY ref""")
    )
    for name, sides in trials.items():
        periods, rows = spans[name] or everything, []
        for side in sides:
            totals = Totals()
            for period in periods:
                totals.add(side.periods.get(period) or Totals())
            median = medians.get(numbers[name, side.version])
            rows.append(Side(side.version, ", ".join(side.labels), totals, median))
        start, stop = _stamps(shown, periods)
        during = time_of(max(start, shown.within.start)), time_of(min(stop, shown.within.stop))
        yield Trial(name, during if spans[name] else None, rows)


def _rivals(versions: Sequence[Version]) -> list[Version]:
    """Those with labels and those used last; the live or else the busiest one comes first."""
    recent = sorted(versions, key=lambda it: (not it.labels, -max(it.periods), it.version))
    sides = recent[:2]
    for version in recent[2:_MOST_SIDES]:
        if _overlap([*sides, version]):
            sides.append(version)
    return sorted(sides, key=lambda it: ("live" not in it.labels, -it.totals.requests, it.version))


def _overlap(versions: Sequence[Version]) -> range:
    """Empty where one version only took over from another."""
    start, last = max(min(it.periods) for it in versions), min(max(it.periods) for it in versions)
    together = range(start, last + 1)
    has_all = all(any(period in it.periods for period in together) for it in versions)
    return together if has_all and len(together) > 1 else range(0)


def _stamps(shown: Shown, periods: range) -> tuple[int, int]:
    return shown.origin + periods.start * shown.period, shown.origin + periods.stop * shown.period
