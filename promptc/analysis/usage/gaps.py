"""Finds, from a log alone, how long each cache entry had lain idle whenever it was used.

No TTL is shorter than a slot, so only an entry's first use in a slot can find it gone. That keeps
the sorting to one row for each entry and slot.
"""

from typing import NamedTuple

from promptc.analysis.usage.log import HISTORY, Kind, Layer, Log
from promptc.analysis.usage.model import SECOND
from promptc.providers.table import TTL_SECONDS

# A layer keeps changing where this many of its hashes come and go, and make up this share of its
# uses. Many tenants and sessions call only once, but a build or a day should have one hash.
_FLEETING_HASHES = 5
_FLEETING_SHARE = {"build": 0.0, "day": 0.0, "variant": 0.4, "tenant": 0.8, "session": 0.9}
_STRETCHES, _NEIGHBOURS = 500, 8
# An entry is `ready` with the first reply. Where a record has no latency, that takes so long.
_ASSUMED_SECONDS = 2

# Of a row of `requests` joined with `layers`.
HASH = f"CASE WHEN position = {HISTORY} THEN talk ELSE hashes[position] END"
CACHEABLE = f"""CASE WHEN position = {HISTORY} THEN talk IS NOT NULL AND input >= minimum
    ELSE ends[position] >= minimum END"""


class Gaps(NamedTuple):
    """The tables `layers`, `slots` and `changing`. A row's `layer` is its place in `layers`."""

    layers: list[tuple[Kind, Layer]]
    # In stamps.
    slot: int
    stretch: int


def find_gaps(log: Log) -> Gaps:
    numbered = [(n, kind, layer) for n, kind in enumerate(log.kinds) for layer in kind.layers]
    # Layers that differ only in how they were sent or marked are one `place` in a build.
    places: dict[tuple[str, str, str, int], int] = {}
    log.database.put(
        "layers",
        dict.fromkeys(("layer", "number", "position", "previous", "minimum", "place"), "INTEGER")
        | {"ttl": "BIGINT", "fleeting_share": "DOUBLE", "own": "BOOLEAN", "shared": "BOOLEAN"},
        (
            (
                *(index, number, layer.position, layer.previous, kind.minimum_tokens),
                places.setdefault((kind.prompt, kind.build, kind.model, layer.position), index),
                layer.seconds * SECOND,
                _FLEETING_SHARE.get(layer.lifetime),
                layer.lifetime == "session",
                layer.lifetime in ("build", "day", "variant"),
            )
            for index, (number, kind, layer) in enumerate(numbered)
        ),
    )
    slot = max(1, min([*TTL_SECONDS.values(), *(it.seconds for *_, it in numbered)])) * SECOND
    span = log.last - log.first
    gaps = Gaps([(kind, layer) for _, kind, layer in numbered], slot, max(slot, span // _STRETCHES))
    log.database.rows(f"""
        CREATE TABLE slots AS
        WITH uses AS (
            SELECT {HASH} AS hash, layer, stamp,
                stamp + (coalesce(latency, {_ASSUMED_SECONDS}) * 1000)::BIGINT * {SECOND // 1000}
                    AS replied, greatest(0,
                CASE WHEN position = {HISTORY} THEN input ELSE ends[position] END
                - CASE WHEN ends[previous] >= minimum THEN ends[previous] ELSE 0 END) AS size
            FROM requests JOIN layers USING (number) WHERE {CACHEABLE}
        ), grouped AS (
            SELECT hash, min(layer) AS layer, min(stamp) AS first, max(stamp) AS last,
                count(*)::INTEGER AS uses, max(size) AS size, sum(size)::BIGINT AS tokens,
                min(replied) AS ready
            FROM uses WHERE hash IS NOT NULL GROUP BY hash, stamp // {slot}
        )
        SELECT *, first - lag(last) OVER entry AS gap, lag(size) OVER entry AS earlier_size,
            lead(first) OVER entry IS NULL AS final
        FROM grouped WINDOW entry AS (PARTITION BY hash ORDER BY first)""")
    # A clock that shows minutes repeats for a moment, so a shared hash may be fleeting yet reused.
    log.database.rows(f"""
        CREATE TABLE changing AS
        WITH marked AS NOT MATERIALIZED (
            SELECT place, fleeting_share, first // {gaps.stretch} AS stretch, first, last, uses,
                gap IS NULL AND final AND (uses = 1 OR shared AND last - first < {span // 10})
                    AS fleeting
            FROM slots JOIN layers USING (layer) WHERE fleeting_share IS NOT NULL
        ), bursts AS (
            SELECT place, stretch, min(min(first)) OVER near AS began,
                max(max(last)) OVER near AS ended
            FROM marked WHERE fleeting GROUP BY place, stretch
            WINDOW near AS (
                PARTITION BY place ORDER BY stretch RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING)
            QUALIFY sum(count(*)) OVER near >= {_FLEETING_HASHES}
        ), counted AS (
            -- What ended before a burst began, or began after it, says nothing against it.
            SELECT place, fleeting_share, stretch, count_if(fleeting) AS hashes,
                count(began) > 0 AS in_burst,
                sum(uses * (fleeting::INTEGER - fleeting_share)) AS excess
            FROM marked LEFT JOIN bursts USING (place, stretch)
            WHERE coalesce(last >= began AND first <= ended, true) GROUP BY ALL
        )
        SELECT place, stretch FROM counted
        WINDOW
            earlier AS (PARTITION BY place ORDER BY stretch ROWS {_NEIGHBOURS} PRECEDING),
            later AS (PARTITION BY place ORDER BY stretch DESC ROWS {_NEIGHBOURS} PRECEDING)
        QUALIFY in_burst AND excess >= 0
            OR sum(hashes) OVER earlier >= {_FLEETING_HASHES} AND sum(excess) OVER earlier >= 0
            OR sum(hashes) OVER later >= {_FLEETING_HASHES} AND sum(excess) OVER later >= 0""")
    return gaps
