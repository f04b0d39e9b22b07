"""Decides which requests missed the cache, how many tokens each lost, and why."""

from collections import Counter

from promptc.analysis.usage.gaps import CACHEABLE, HASH, Gaps
from promptc.analysis.usage.log import HISTORY, Kind, Log
from promptc.analysis.usage.model import Deploy, Reason, time_of

# A loss counts from this many tokens, or from this share of a short prefix.
_LEAST_TOKENS, _LEAST_SHARE = 256, 0.25
# A read is far below what was expected under this share of a billed size, or of an estimate.
_OF_BILLED, _OF_ESTIMATE = 0.95, 0.5
# An automatic cache reports no writes, so an entry that should be gone must show in the read.
_OF_AUTOMATIC = 0.75
# A prefix that was never cached, and whose estimate passes the minimum by less, fell short of it.
_NEAR_MINIMUM = 1.1


def find_misses(log: Log, gaps: Gaps) -> None:
    """Makes the table `misses` from the view `shown`."""
    _describe_caches(log)
    log.database.rows(f"""
        CREATE TABLE misses AS
        WITH suspects AS MATERIALIZED (
            SELECT id, number, stamp, hashes, ends, talk, exact, expected, input, read, written,
                written_long, miss_reason, marked, says_writes, step,
                written > 0 OR NOT marked AND latency IS NOT NULL AS may_race,
                written > 0 AND (talk IS NULL OR NOT marks_end) AS rewrote,
                read + written = 0 AND (input < shortest OR list_max(ends) < shortest
                    OR expected > 0 AND list_max(ends) < doubtful)
                    AND list_max(ends) > 0 AS short
            FROM shown JOIN caches USING (number)
            WHERE NOT warmup AND (
                short OR rewrote AND expected > 0
                OR expected - read >= least({_LEAST_TOKENS}, greatest(1, expected * {_LEAST_SHARE}))
                OR talk IS NOT NULL AND NOT exact AND input - read >= {_LEAST_TOKENS})
        ), uses AS (
            SELECT id, layer, position, ttl, stamp, exact, expected, input, ends[position] AS size,
                {HASH} AS hash, stamp // {gaps.slot} AS slot, may_race
            FROM suspects JOIN layers USING (number) WHERE NOT short AND {CACHEABLE}
        ), found AS (
            -- Requests that start before the first reply all find an entry as the first one did.
            SELECT uses.*,
                stamp = idle.first OR may_race AND stamp <= idle.ready AS is_first,
                may_race AND stamp <= late.ready AS is_late,
                CASE WHEN is_first THEN idle.gap WHEN is_late THEN late.gap ELSE 0 END AS idled,
                CASE WHEN is_first THEN idle.earlier_size ELSE late.earlier_size END AS earlier
            FROM uses
            LEFT JOIN (FROM slots WHERE coalesce(gap > {gaps.slot}, true)) AS idle
                ON uses.hash = idle.hash AND slot = idle.first // {gaps.slot}
            LEFT JOIN (FROM slots WHERE coalesce(gap > {gaps.slot}, true)
                    AND ready // {gaps.slot} > first // {gaps.slot}) AS late
                ON uses.hash = late.hash AND slot = late.first // {gaps.slot} + 1
        ), states AS (
            SELECT id, layer, position, coalesce(idled > ttl, true) AS gone, idled IS NULL AS new,
                CASE WHEN position < {HISTORY} THEN least(size, expected)
                    WHEN exact THEN expected
                    -- On an application's own history, only the log knows the previous size.
                    WHEN gone AND expected + earlier::BIGINT < input THEN expected + earlier
                END AS reach
            FROM found
        ), judged AS (
            SELECT id, max(reach) AS target, coalesce(max(reach) FILTER (NOT gone), 0) AS warm,
                bool_or(position = {HISTORY} AND NOT gone) AS continues,
                -- Layers are numbered in order, so this is the first that was gone.
                min(layer * 2 + new::INTEGER) FILTER (gone) AS lost_layer
            FROM states WHERE reach IS NOT NULL GROUP BY id
        ), weighed AS (
            SELECT id, suspects.number, stamp, input, written, written_long, miss_reason,
                layer, target,
                CASE WHEN short THEN least(list_max(ends), input)
                    WHEN rewrote THEN written
                    WHEN written > 0 THEN least(written, target - read)
                    ELSE target - read END AS lost,
                CASE WHEN short THEN 'too-short'
                    WHEN says_writes AND read + written = 0 THEN 'not-billed'
                    WHEN read + step - 1 < warm
                        * CASE WHEN continues THEN {_OF_BILLED} ELSE {_OF_ESTIMATE} END
                    THEN 'not-billed'
                    WHEN layer IS NULL THEN CASE WHEN rewrote THEN 'not-billed' END
                    WHEN written = 0 AND read + step - 1 >= target
                        * CASE WHEN exact THEN {_OF_BILLED} WHEN marked THEN {_OF_ESTIMATE}
                            ELSE {_OF_AUTOMATIC} END
                    THEN NULL
                    WHEN lost_layer % 2 = 0 THEN 'expired'
                    WHEN changing.place IS NOT NULL THEN 'value-changing'
                    -- Nothing could have cached a session's own text before it began.
                    WHEN NOT own THEN 'new-prefix'
                END AS cause
            FROM suspects LEFT JOIN judged USING (id)
            LEFT JOIN layers ON layer = lost_layer // 2
            LEFT JOIN changing
                ON changing.place = layers.place AND stretch = stamp // {gaps.stretch}
        )
        SELECT id, number, stamp, input, cause, lost,
            CASE WHEN cause NOT IN ('too-short', 'not-billed') THEN layer END AS layer,
            CASE WHEN cause = 'not-billed' THEN miss_reason END AS miss_reason,
            least(lost, written) AS lost_written, least(lost, written_long) AS lost_long
        FROM weighed
        WHERE cause = 'too-short' OR cause IS NOT NULL AND target > 0
            AND lost >= least({_LEAST_TOKENS}, target * {_LEAST_SHARE})""")


def _describe_caches(log: Log) -> None:
    reads, writes, cached = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    for kind in log.kinds:
        reads[kind.model] += kind.read_tokens
        writes[kind.model] += kind.write_tokens
        cached[kind.build, kind.model] += kind.read_tokens + kind.write_tokens
    rows = []
    for number, kind in enumerate(log.kinds):
        marks = [layer.position for layer in kind.layers if layer.ttl]
        # Some servers take markers and report reads, but never a write.
        says_writes = bool(marks and (writes[kind.model] or not reads[kind.model]))
        doubtful = 0 if cached[kind.build, kind.model] else kind.minimum_tokens * _NEAR_MINIMUM
        switches = (kind.warmup, bool(marks), HISTORY in marks, says_writes)
        rows.append(
            (number, kind.rules.block_tokens, kind.minimum_tokens, int(doubtful), *switches)
        )
    columns = dict.fromkeys(("number", "step", "shortest", "doubtful"), "BIGINT")
    columns |= dict.fromkeys(("warmup", "marked", "marks_end", "says_writes"), "BOOLEAN")
    log.database.put("caches", columns, rows)


def find_deploys(log: Log) -> dict[tuple[str, str], Deploy]:
    """By prompt and build, in the order of time."""
    latest: dict[tuple[str, str | None], str] = {}
    seen, deploys = set(), {}
    for kind in log.kinds:
        if (key := (kind.prompt, kind.build)) in seen:
            continue
        seen.add(key)
        previous = latest.get((kind.prompt, kind.version)) or latest.get((kind.prompt, None))
        if previous:
            time = time_of(kind.first)
            deploys[key] = Deploy(time, kind.prompt, kind.version, kind.build, previous)
        latest[kind.prompt, kind.version] = latest[kind.prompt, None] = kind.build
    return deploys


def reason_for(
    kind: Kind, cause: str, layer: int | None, said: str | None, gaps: Gaps, deployed: bool
) -> Reason:
    """For a row of `misses`."""
    reason = Reason(cause, kind.prompt, kind.version, provider_reason=said or "")
    if layer is None:
        return reason._replace(minimum_tokens=kind.minimum_tokens * (cause == "too-short"))
    lost = gaps.layers[layer][1]
    reason = reason._replace(lifetime=lost.lifetime)
    if cause == "expired":
        return reason._replace(ttl_seconds=lost.seconds)
    # A tenant's or a day's first use is none of a deploy's doing.
    deployed &= cause != "new-prefix" or lost.lifetime in ("build", "variant")
    return reason._replace(inputs=lost.inputs, build=kind.build, deployed=deployed)
