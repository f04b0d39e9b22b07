"""Puts a report together from usage logs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import TypeVar

from promptc.analysis.prices import prices_for
from promptc.analysis.usage.drops import Step, find_drops
from promptc.analysis.usage.gaps import Gaps, find_gaps
from promptc.analysis.usage.log import Log, open_log
from promptc.analysis.usage.misses import find_deploys, find_misses, reason_for
from promptc.analysis.usage.model import (
    SECOND,
    Cause,
    Latency,
    Misses,
    Reason,
    Report,
    Totals,
    Version,
    time_of,
)
from promptc.analysis.usage.pricing import SIZE_CLASS, PriceBook, paid_for
from promptc.analysis.usage.selection import Selection, Shown, select
from promptc.analysis.usage.ttls import advise_ttls
from promptc.analysis.usage.versions import compare_versions
from promptc.compiler.settings import Settings

# By prompt and label, the version.
Labels = Mapping[str, Mapping[str, str]]
_Loss = TypeVar("_Loss", Misses, Cause)


def usage_report(
    patterns: Sequence[str], selection: Selection, settings: Settings, labels: Labels
) -> Report:
    with ThreadPoolExecutor(1) as background:
        # DuckDB leaves Python idle while it reads, and the first price is slow to look up.
        prices = background.submit(prices_for, "anthropic/claude")
        with open_log(patterns, settings.model_rules) as log:
            shown, gaps = select(log, selection), find_gaps(log)
            find_misses(log, gaps)
            prices.result()
            return _Reporter(log, shown, gaps, PriceBook(settings.prices)).report(labels)


class _Reporter:
    def __init__(self, log: Log, shown: Shown, gaps: Gaps, book: PriceBook) -> None:
        self._log, self._shown, self._gaps, self._book = log, shown, gaps, book
        self._unit = book.unit(log.kinds)
        self._deploys = find_deploys(log)
        self._unpriced: set[str] = set()

    def report(self, labels: Labels) -> Report:
        log, shown = self._log, self._shown
        steps, latencies = self._steps(), self._latencies()
        misses = self._misses(steps)
        versions = self._versions(labels, misses, latencies)
        totals, periods = Totals(), defaultdict[int, Totals](Totals)
        for version in versions:
            totals.add(version.totals)
            for period, own in version.periods.items():
                periods[period].add(own)
        drops = (
            drop
            for number, own in steps.items()
            for drop in find_drops(shown.prompts[number], list(own.values()))
        )
        first, last = time_of(shown.within.start), time_of(shown.within.stop - 1)
        refs = {(it.prompt, it.version) for it in versions}
        ttls = advise_ttls(log, self._gaps, self._book, shown.within)
        return Report(
            files=log.files,
            skipped_lines=log.skipped_lines,
            first=first,
            last=last,
            origin=time_of(shown.origin),
            period=timedelta(seconds=shown.period // SECOND),
            period_count=max(periods) + 1,
            totals=totals,
            periods=dict(sorted(periods.items())),
            versions=versions,
            hit_latency=latencies.get((None, False)),
            miss_latency=latencies.get((None, True)),
            causes=_causes(misses),
            misses=misses,
            drops=sorted(drops, key=lambda it: (it.time, it.prompt)),
            deploys=[
                it
                for it in self._deploys.values()
                if (it.prompt, it.version) in refs and first <= it.time <= last
            ],
            trials=list(compare_versions(log, shown, versions)),
            ttls=sorted(
                (it for it in ttls if (it.prompt, it.version) in refs),
                key=lambda it: (-(it.saves_usd or 0), -it.saves_share),
            ),
            unpriced_models=sorted(self._unpriced),
        )

    def _versions(
        self,
        labels: Labels,
        misses: Sequence[Misses],
        latencies: Mapping[tuple[int | None, bool], Latency],
    ) -> list[Version]:
        shown = self._shown
        periods: dict[int, dict[int, Totals]] = defaultdict(lambda: defaultdict(Totals))
        models: dict[int, set[str]] = defaultdict(set)
        for ref, period, number, when, size, requests, *tokens in self._log.database.rows(f"""
            SELECT ref, (stamp - {shown.origin}) // {shown.period}, number, stamp // {self._unit},
                {SIZE_CLASS}, count(*), sum(input), sum(read), sum(written), sum(written_long)
            FROM shown GROUP BY ALL ORDER BY ALL"""):
            kind, totals = self._log.kinds[number], Totals(requests, *tokens[:3])
            if prices := self._book.at(kind, self._unit, when, size):
                totals.priced_requests, totals.paid = requests, paid_for(kind, prices, *tokens)
                totals.full_price = totals.input_tokens * prices.input / 1e6
            else:
                self._unpriced.add(kind.model)
            periods[ref][period].add(totals)
            models[ref].add(kind.model)
        missed = Counter[tuple[str, str]]()
        for group in misses:
            missed[group.reason.prompt, group.reason.version] += group.requests
        versions = []
        for ref, own in periods.items():
            (prompt, version), totals = shown.refs[ref], Totals()
            for part in own.values():
                totals.add(part)
            names = [label for label, meant in labels.get(prompt, {}).items() if meant == version]
            hits, lost = latencies.get((ref, False)), latencies.get((ref, True))
            about = (prompt, version, names, sorted(models[ref]))
            versions.append(Version(*about, totals, dict(own), missed[prompt, version], hits, lost))
        return sorted(versions, key=lambda it: (-it.totals.paid, -it.totals.input_tokens, it.ref))

    def _steps(self) -> dict[int, dict[int, Step]]:
        """By prompt, and in the order of time."""
        steps: dict[int, dict[int, Step]] = defaultdict(dict)
        for prompt, step, *sums in self._log.database.rows("""
            SELECT prompt, stamp // width, count(*), sum(input), sum(read)
            FROM shown JOIN caches USING (number) WHERE NOT warmup GROUP BY ALL ORDER BY ALL"""):
            steps[prompt][step] = Step(*sums)
        return steps

    def _misses(self, steps: dict[int, dict[int, Step]]) -> list[Misses]:
        """Also enters each loss in its step."""
        reasons: dict[tuple[object, ...], Reason] = {}
        groups: dict[Reason, tuple[int, int, float | None, int, int]] = {}
        for row in self._log.database.rows(f"""
            SELECT prompt, stamp // width, number, cause, layer, miss_reason, stamp // {self._unit},
                {SIZE_CLASS}, count(*), sum(lost), sum(lost_written), sum(lost_long), min(stamp),
                max(stamp)
            FROM misses JOIN chosen_kinds USING (number) GROUP BY ALL ORDER BY ALL"""):
            prompt, at, number, cause, layer, said, when, size = row[:8]
            requests, lost, written, long, first, last = row[8:]
            kind, step, usd = self._log.kinds[number], steps[prompt][at], None
            if not (reason := reasons.get(key := row[2:6])):
                deployed = (kind.prompt, kind.build) in self._deploys
                reason = reasons[key] = reason_for(kind, cause, layer, said, self._gaps, deployed)
            if prices := self._book.at(kind, self._unit, when, size):
                usd = paid_for(kind, prices, lost, 0, written, long) - lost * prices.read / 1e6
            step.lost_tokens += lost
            step.losses.append((reason, lost, usd, first, last))
            count, tokens, paid, start, end = groups.get(reason) or (0, 0, None, first, last)
            span = min(start, first), max(end, last)
            groups[reason] = (count + requests, tokens + lost, _plus(paid, usd), *span)
        return _worst_first(
            Misses(reason, requests, lost, usd, time_of(first), time_of(last))
            for reason, (requests, lost, usd, first, last) in sorted(groups.items())
        )

    def _latencies(self) -> dict[tuple[int | None, bool], Latency]:
        """By version, or None for all, and whether the requests missed."""
        rows = self._log.database.rows("""
            SELECT ref, missed, count(*), quantile_cont(latency, [0.5, 0.95]) FROM (
                SELECT ref, latency, misses.id IS NOT NULL AS missed
                FROM shown JOIN caches USING (number) LEFT JOIN misses USING (id)
                WHERE latency IS NOT NULL AND NOT warmup AND (missed OR read > 0))
            GROUP BY GROUPING SETS ((ref, missed), (missed))""")
        return {(ref, missed): Latency(count, *times) for ref, missed, count, times in rows}


def _plus(usd: float | None, more: float | None) -> float | None:
    return more if usd is None else usd + (more or 0)


def _causes(misses: Sequence[Misses]) -> list[Cause]:
    causes: dict[str, Cause] = {}
    for reason, requests, lost, usd, _, _ in misses:
        so_far = causes.get(reason.cause) or Cause(reason.cause, 0, 0, None)
        sums = (so_far.requests + requests, so_far.lost_tokens + lost)
        causes[reason.cause] = Cause(reason.cause, *sums, _plus(so_far.lost_usd, usd))
    return _worst_first(causes.values())


def _worst_first(losses: Iterable[_Loss]) -> list[_Loss]:
    return sorted(losses, key=lambda it: (-(it.lost_usd or 0), -it.lost_tokens))
