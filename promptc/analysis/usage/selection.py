"""Narrows a log to the requests that a report is about, as the view `shown`."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

from promptc.analysis.usage.log import Kind, Log
from promptc.analysis.usage.model import SECOND, stamp_of, time_of
from promptc.diagnostics.model import nearest
from promptc.errors import PromptcError

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_PERIOD_SECONDS = (
    *(1, 2, 5, 10, 30, _MINUTE, 2 * _MINUTE, 5 * _MINUTE, 15 * _MINUTE, 30 * _MINUTE),
    *(_HOUR, 2 * _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR, _DAY, 2 * _DAY, 7 * _DAY, 28 * _DAY),
)
_MOST_PERIODS = 100
# So many steps in all are searched for drops, and at least so many for each prompt.
_STEPS, _LEAST_STEPS = 8000, 200
_Key = TypeVar("_Key")


class Selection(NamedTuple):
    """The other requests still show which entries were in the cache."""

    # Names, or name@version.
    prompts: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None


class Shown(NamedTuple):
    """In the view, `prompt` and `ref` number a request's prompt and version."""

    prompts: list[str]
    refs: list[tuple[str, str]]
    # Stamps. Periods are for charts, and the view's `width` is a finer step for finding drops.
    within: range
    period: int

    @property
    def origin(self) -> int:
        return self.within.start // self.period * self.period


def select(log: Log, selection: Selection) -> Shown:
    chosen = [(n, kind) for n, kind in enumerate(log.kinds) if _is_named(kind, selection.prompts)]
    names = sorted({name for kind in log.kinds for name in _names(kind)})
    for asked in selection.prompts:
        if asked not in names:
            match = nearest(asked, names)
            repair = f"; did you mean {match!r}?" if match else ""
            raise PromptcError(f"the log has no request for {asked!r}{repair}")
    prompts = _numbered(kind.prompt for _, kind in chosen)
    refs = _numbered((kind.prompt, kind.version) for _, kind in chosen)
    log.database.put(
        "chosen",
        {"number": "INTEGER", "kind": "UBIGINT", "prompt": "INTEGER", "ref": "INTEGER"},
        (
            (n, kind.key, prompts[kind.prompt], refs[kind.prompt, kind.version])
            for n, kind in chosen
        ),
    )
    start = stamp_of(selection.since) if selection.since else log.first
    stop = stamp_of(selection.until) if selection.until else log.last + 1
    between = f"stamp >= {max(start, log.first)} AND stamp < {min(stop, log.last + 1)}"
    spans = log.database.rows(f"""
        SELECT prompt, count(*), min(stamp), max(stamp) FROM stamped JOIN chosen USING (kind)
        WHERE {between} GROUP BY prompt""")
    if not spans:
        first, last = (f"{time_of(it):%Y-%m-%d %H:%M}" for it in (log.first, log.last))
        raise PromptcError(f"no request is in that time; the log runs from {first} to {last} UTC")
    steps = max(_LEAST_STEPS, _STEPS // len(spans))
    log.database.put(
        "widths",
        {"prompt": "INTEGER", "width": "BIGINT"},
        ((n, 1 + (last - first) // steps * (count > steps)) for n, count, first, last in spans),
    )
    log.database.rows("CREATE TABLE chosen_kinds AS FROM chosen JOIN widths USING (prompt)")
    log.database.rows(
        f"CREATE VIEW shown AS FROM stamped JOIN chosen_kinds USING (kind) WHERE {between}"
    )
    within = range(min(it[2] for it in spans), max(it[3] for it in spans) + 1)
    least = (within.stop - within.start) / SECOND / _MOST_PERIODS
    seconds = next((it for it in _PERIOD_SECONDS if it >= least), int(least // _DAY + 1) * _DAY)
    return Shown(list(prompts), list(refs), within, seconds * SECOND)


def _names(kind: Kind) -> tuple[str, str]:
    return kind.prompt, f"{kind.prompt}@{kind.version}"


def _is_named(kind: Kind, asked: Sequence[str]) -> bool:
    return not asked or any(name in asked for name in _names(kind))


def _numbered(values: Iterable[_Key]) -> dict[_Key, int]:
    return {value: number for number, value in enumerate(dict.fromkeys(values))}
