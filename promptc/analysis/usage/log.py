"""Opens usage logs as tables: the requests, their kinds, and the cached layers of each kind."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from promptc.analysis.usage.database import Database, open_database
from promptc.analysis.usage.files import KIND_KEYS, SEPARATOR, load_records
from promptc.errors import PromptcError
from promptc.providers.models import CacheRules, Overrides, rules_for
from promptc.providers.table import TTL_SECONDS

# The position of a conversation's earlier turns, after every breakpoint.
HISTORY = 1000


class Layer(NamedTuple):
    """The text from one cached breakpoint to the next."""

    # Its breakpoint's place in a record's lists, from 1, and that of the layer ahead of it.
    position: int
    previous: int
    lifetime: str
    inputs: str
    # None in an automatic cache.
    ttl: str | None
    seconds: int


class Kind(NamedTuple):
    """What many records have in common."""

    # Its value in the column `kind`.
    key: int
    prompt: str
    version: str
    build: str
    model: str
    rules: CacheRules
    batch: bool
    warmup: bool
    minimum_tokens: int
    lifetimes: Sequence[str]
    layers: Sequence[Layer]
    requests: int
    read_tokens: int
    write_tokens: int
    # Stamps.
    first: int
    last: int


class Log(NamedTuple):
    """In the database, the view `requests` has the records, each with its `number` in `kinds`."""

    database: Database
    files: Sequence[str]
    skipped_lines: int
    kinds: Sequence[Kind]

    @property
    def first(self) -> int:
        return min(kind.first for kind in self.kinds)

    @property
    def last(self) -> int:
        return max(kind.last for kind in self.kinds)


@contextmanager
def open_log(patterns: Sequence[str], model_rules: Overrides) -> Iterator[Log]:
    with open_database() as database:
        files = load_records(database, patterns)
        rules = cache(lambda model: rules_for(model, model_rules))
        found: dict[int, Kind] = {}
        for key, description, *sums in database.rows("""
            SELECT kind, any_value(description), count(*), sum(read), sum(written), min(stamp),
                max(stamp) FROM stamped GROUP BY kind ORDER BY min(stamp), kind"""):
            values = dict(zip(KIND_KEYS, description.split(SEPARATOR), strict=False))
            try:
                found[key] = _kind(key, values, rules(values["model"]), sums)
            except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
                continue
        [(lines,)] = database.rows("SELECT count(*) FROM records")
        if not found:
            name = files[0] if len(files) == 1 else f"these {len(files):,} files"
            others = f" among its {lines:,} lines" if lines and len(files) == 1 else ""
            raise PromptcError(
                f"there is no usage record in {name}{others}. A record is a line of UTF-8 JSON"
                " as `promptc.UsageLog` writes it; for a log of requests, use `promptc audit`"
            )
        database.put("kinds", {"number": "INTEGER", "kind": "UBIGINT"}, enumerate(found))
        database.rows("CREATE VIEW requests AS FROM stamped JOIN kinds USING (kind)")
        kinds = list(found.values())
        yield Log(database, files, lines - sum(kind.requests for kind in kinds), kinds)


def _kind(key: int, values: dict[str, str], rules: CacheRules, sums: Sequence[int]) -> Kind:
    """Raises if the values are not those of a record."""
    lifetimes, ttls, inputs = (
        [str(it or "") for it in json.loads(values[f"prefix_{name}"] or "[]")][: HISTORY - 1]
        for name in ("lifetimes", "ttls", "inputs")
    )
    points = [
        *zip(range(1, HISTORY), lifetimes, ttls, inputs, strict=False),
        (HISTORY, "history", values["history_ttl"], ""),
    ]
    automatic = rules.kind == "automatic" and not any(ttl for _, _, ttl, _ in points)
    layers: list[Layer] = []
    names: list[str] = []
    for position, lifetime, ttl, own in points:
        names += filter(None, [own])
        if ttl or automatic:
            previous = layers[-1].position if layers else 0
            seconds = TTL_SECONDS[ttl] if ttl else rules.idle_seconds
            layers.append(
                Layer(position, previous, lifetime, ",".join(names), ttl or None, seconds)
            )
            names = []
    return Kind(
        key,
        values["prompt"],
        values["version"],
        values["build"],
        values["model"],
        rules,
        values["batch"] == "true",
        values["warmup"] == "true",
        min(max(int(float(values["minimum_tokens"] or 0)), 0), 10**9),
        lifetimes,
        layers,
        *sums,
    )
