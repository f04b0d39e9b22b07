"""Measures a prompt's traffic in a usage log, in the terms of [traffic]."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from promptc.analysis.arrivals import DAY_SECONDS
from promptc.analysis.shape import shape_of
from promptc.analysis.usage.log import Log
from promptc.analysis.usage.model import SECOND, time_of
from promptc.artifact.manifest import ManifestVersion
from promptc.artifact.model import Artifact
from promptc.compiler.settings import Traffic
from promptc.errors import PromptcError

# A mix of lengths or of pauses is given as so many equally likely values, and tenants' shares as
# at most so many.
_MIX, _MOST_TENANTS = 500, 10_000
_MOST_TURNS = 1000
# A read within these multiples of the estimate is taken to be of the whole shared prefix.
_LEAST_SCALE, _MOST_SCALE = 0.6, 1.6


class LoggedTraffic:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._kinds: dict[str, list[int]] = defaultdict(list)
        for number, kind in enumerate(log.kinds):
            if not kind.warmup:
                self._kinds[kind.prompt].append(number)
        requests = sum(kind.requests for kind in log.kinds)
        seconds = (time_of(log.last) - time_of(log.first)).total_seconds()
        if not seconds:
            raise PromptcError("the log covers no time, so it gives no rate; record for longer")
        # Between n requests there are n - 1 gaps.
        self.days = seconds * requests / (requests - 1) / DAY_SECONDS

    @property
    def prompts(self) -> Collection[str]:
        return self._kinds.keys()

    def source(self) -> str:
        """A sentence for a forecast's assumptions."""
        log = self._log
        files = log.files[0] if len(log.files) == 1 else f"{len(log.files):,} logs"
        first, last = (f"{time_of(it):%Y-%m-%d %H:%M}" for it in (log.first, log.last))
        said = f"traffic as measured in {files}, {first} to {last} UTC"
        said += ", which is less than a day" if self.days < 0.95 else ""
        return said + (f"; skipped lines: {log.skipped_lines:,}" if log.skipped_lines else "")

    def requests_per_day(self) -> float:
        return sum(kind.requests for kind in self._log.kinds if not kind.warmup) / self.days

    def of(
        self,
        artifact: Artifact,
        entry: ManifestVersion,
        declared: Traffic,
        versions: Collection[str] = (),
    ) -> Traffic:
        """Of those versions or, if the log has none of them, of all of the prompt's.

        What the log cannot show stays as declared.
        """
        kinds, everything = self._log.kinds, self._kinds[artifact.name]
        numbers = [n for n in everything if kinds[n].version in versions] or everything
        self._log.database.put(
            "wanted",
            dict.fromkeys(("number", "tenant", "session", "shared"), "INTEGER"),
            ((number, *_places(kinds[number].lifetimes)) for number in numbers),
        )
        # Conversations that open alike have one hash, so a request that did not grow starts anew.
        self._log.database.rows(f"""
            CREATE OR REPLACE TABLE own AS
            WITH keyed AS (
                SELECT number, stamp, coalesce(talk, hashes[session]) AS talk, ends, exact,
                    hashes[tenant] AS tenant, hashes[greatest(tenant - 1, 0)] AS ahead_of_tenant,
                    ends[shared] AS shared, expected, input, read
                FROM requests JOIN wanted USING (number))
            SELECT *, (stamp - lag(stamp) OVER turns) / {SECOND} AS pause,
                input - CASE WHEN exact THEN expected ELSE lag(input) OVER turns END AS growth,
                talk IS NULL OR pause IS NULL
                    OR {artifact.history is not None} AND growth <= 0 AND NOT exact AS opens
            FROM keyed WINDOW turns AS (PARTITION BY coalesce(talk, stamp) ORDER BY stamp)""")
        measured = {
            "requests_per_day": sum(kinds[n].requests for n in numbers) / self.days,
            "conversations_per_day": None,
            **self._conversations(),
            **self._tenants(),
            **self._sizes(artifact, entry, numbers),
        }
        return declared._replace(**measured)

    def _conversations(self) -> dict[str, Any]:
        lengths = self._mix(f"""
            SELECT least(count(*), {_MOST_TURNS}) AS value FROM (
                SELECT talk, count_if(opens) OVER (PARTITION BY talk ORDER BY stamp) AS opened
                FROM own WHERE talk IS NOT NULL)
            GROUP BY talk, opened""")
        pauses = self._mix("SELECT greatest(0.001, pause) AS value FROM own WHERE NOT opens")
        found = {"turns_per_conversation": lengths, "seconds_between_turns": pauses}
        return {key: mix for key, mix in found.items() if mix}

    def _mix(self, values: str) -> tuple[float, ...]:
        """Sorted values, or the means of equal runs of them."""
        rows = self._log.database.rows(f"""
            SELECT avg(value) FROM (
                SELECT value, (row_number() OVER (ORDER BY value) - 1) * {_MIX} // count(*) OVER ()
                    AS part
                FROM ({values}))
            GROUP BY part ORDER BY part""")
        return tuple(value for (value,) in rows)

    def _tenants(self) -> dict[str, Any]:
        """A tenant has another hash under each prefix, so the busiest prefix speaks for all."""
        rows = self._log.database.rows("""
            WITH counted AS (
                SELECT ahead_of_tenant AS prefix, count(*) AS uses
                FROM own WHERE tenant IS NOT NULL GROUP BY prefix, tenant)
            SELECT uses FROM counted WHERE prefix IS NOT DISTINCT FROM (
                SELECT prefix FROM counted GROUP BY prefix ORDER BY sum(uses) DESC, prefix LIMIT 1)
            ORDER BY uses DESC""")
        if len(rows) > _MOST_TENANTS:
            return {"tenants": len(rows)}
        return {"tenants": tuple(uses for (uses,) in rows)} if rows else {}

    def _sizes(
        self, artifact: Artifact, entry: ManifestVersion, numbers: Sequence[int]
    ) -> dict[str, int]:
        """What the inputs print: the logged sizes, less the template's own text."""
        shape, start = shape_of(artifact, entry, Traffic()), 0.0
        own: dict[str, float] = defaultdict(float)
        for layer in shape.layers:
            own[layer.lifetime] += layer.tokens - start
            start = layer.tokens
        logged: dict[str, float] = defaultdict(float)
        requests = sum(self._log.kinds[n].requests for n in numbers)
        for number, place, tokens in self._log.database.rows("""
            SELECT number, place, sum(ends[place]::BIGINT - coalesce(ends[place - 1], 0))
            FROM (SELECT number, ends, generate_subscripts(ends, 1) AS place FROM own) GROUP BY ALL
            ORDER BY ALL"""):
            for lifetime in self._log.kinds[number].lifetimes[place - 1 : place]:
                logged[lifetime] += (tokens or 0) / requests
        sizes = {
            f"{it}_tokens": logged[it] - own[it] for it in ("tenant", "session") if it in logged
        }
        # A prefix is only estimated, so its billed size is taken from the requests that read it.
        [(turn, growth)] = self._log.database.rows(f"""
            WITH billed AS (
                SELECT coalesce(median(read / shared), 1) AS scale FROM own
                WHERE opens AND shared > 0 AND read / shared
                    BETWEEN {_LEAST_SCALE} AND {_MOST_SCALE})
            SELECT avg(input - coalesce(ends[-1], 0) * scale) FILTER (opens AND NOT exact),
                avg(growth) FILTER (NOT opens AND {shape.has_history})
            FROM own, billed""")
        fixed = shape.turn_tokens + own["request"]
        if turn is not None:
            sizes["request_tokens"] = turn - fixed
            if growth is not None:
                sizes["reply_tokens"] = growth - max(turn, fixed)
        return {key: max(0, round(size)) for key, size in sizes.items()}


def _places(lifetimes: Sequence[str]) -> tuple[int, int, int]:
    """Of the first tenant's and session's breakpoints and the last shared one; 0 if none."""
    tenant, session = (
        lifetimes.index(it) + 1 if it in lifetimes else 0 for it in ("tenant", "session")
    )
    return tenant, session, session - 1 if session else len(lifetimes)
