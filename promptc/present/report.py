"""A usage report in the terminal."""

from collections.abc import Iterator, Sequence, Sized

from promptc.analysis.usage.model import Report, Version
from promptc.present import report_words as say
from promptc.present.lines import Line, Styled, table
from promptc.present.words import count, dollars, short_hash

_ROWS = 10
_BARS = "▁▂▃▄▅▆▇█"
_TREND_WIDTH = 20


def report_lines(report: Report, whole: bool = False) -> Iterator[Line]:
    totals, rows = report.totals, None if whole else _ROWS
    when = say.span(report.first, report.last, report)
    yield [Styled(count(totals.requests, "request"), "strong"), f", {when} UTC"]
    yield [
        *("Hit rate ", Styled(say.percent(totals.hit_rate), "strong")),
        f" of {say.tokens(totals.input_tokens)} input tokens.",
    ]
    yield [say.savings(report)]
    for section in (_versions, _drops, _misses, _trials, _ttls):
        if lines := list(section(report, rows)):
            yield []
            yield from lines
    if report.hit_latency or report.miss_latency:
        yield []
        yield from _latency(report)
    if caveats := say.caveats(report):
        yield []
        for caveat in caveats:
            yield [Styled("note", "warning"), f": {caveat}"]
    if report.fail_under is not None:
        word = Styled("Failed", "error") if report.failed else Styled("Passed", "good")
        side = "under" if report.failed else "not under"
        yield []
        yield [word, f": the hit rate, {totals.hit_rate:.2%}, is {side} {report.fail_under:.2%}."]


def _grid(titles: Sequence[str], rows: Sequence[Line], right: range) -> list[Line]:
    return table([[Styled(title, "quiet") for title in titles], *rows], right, "  ")


def _more(items: Sized, rows: int | None) -> Iterator[Line]:
    if rows and len(items) > rows:
        yield [Styled(f"  and {len(items) - rows:,} more; --all shows them", "quiet")]


def _versions(report: Report, rows: int | None) -> Iterator[Line]:
    titles = ("prompt", "requests", "read", "written", "uncached", "spend", "saved", "hit rate")
    body: list[Line] = []
    for version in report.versions[:rows]:
        own = version.totals
        sizes = map(say.tokens, (own.read_tokens, own.write_tokens, own.uncached_tokens))
        money = dollars(own.spend_usd), dollars(own.saved_usd)
        rate = say.percent(own.hit_rate), Styled(_trend(report, version), "accent")
        body.append([version.ref, f"{own.requests:,}", *sizes, *money, *rate])
    yield from _grid((*titles, "over time"), body, range(1, 8))
    yield from _more(report.versions, rows)


def _trend(report: Report, version: Version) -> str:
    rates = version.hit_rates(report.period_count, _TREND_WIDTH)
    return "".join(" " if it is None else _BARS[round(it * (len(_BARS) - 1))] for it in rates)


def _drops(report: Report, rows: int | None) -> Iterator[Line]:
    if report.drops:
        yield [Styled("Drops", "strong")]
    for drop in report.worst_drops(rows):
        title = f"{drop.prompt}: {say.drop_title(drop)}"
        yield ["  ", Styled(title, "error"), f", {say.drop_time(drop, report)}"]
        cause = say.CAUSE_TITLES[drop.reason.cause]
        yield [f"    {cause}: {say.detail(drop.reason)} ({say.drop_size(drop)})"]
    yield from _more(report.drops, rows)
    if report.deploys:
        yield from [[]] * bool(report.drops)
        yield [Styled("New builds", "strong")]
    for it in report.deploys[-(rows or 0) :]:
        builds = f"{short_hash(it.build)}, after {short_hash(it.previous_build)}"
        yield [f"  {say.moment(it.time, report)}  {it.prompt}@{it.version}  {builds}"]
    yield from _more(report.deploys, rows)


def _misses(report: Report, rows: int | None) -> Iterator[Line]:
    if not report.causes:
        yield [Styled("No request missed the cache.", "good")]
        return
    yield [Styled("Misses", "strong")]
    body: list[Line] = []
    for cause in report.causes:
        groups = [it for it in report.misses if it.reason.cause == cause.cause]
        figures = f"{cause.requests:,}", say.tokens(cause.lost_tokens), dollars(cause.lost_usd)
        body.append([*figures, Styled(say.CAUSE_TITLES[cause.cause], "warning")])
        for it in groups[: rows and rows // 3]:
            figures = f"{it.requests:,}", say.tokens(it.lost_tokens), dollars(it.lost_usd)
            quiet = (Styled(figure, "quiet") for figure in figures)
            body.append([*quiet, f"  {it.reason.ref}: {say.detail(it.reason)}"])
        body += (["", "", "", *more] for more in _more(groups, rows and rows // 3))
        body.append(["", "", "", Styled(f"  {say.CAUSE_HELP[cause.cause]}", "quiet")])
    yield from _grid(("requests", "tokens", "lost", "cause"), body, range(3))


def _trials(report: Report, rows: int | None) -> Iterator[Line]:
    titles = ("version", "requests", "hit rate", "tokens each", "per 1,000", "median")
    for trial in report.trials[:rows]:
        yield [
            Styled(f"Versions of {trial.prompt}", "strong"),
            f", {say.trial_time(trial, report)}",
        ]
        body = [
            [
                f"{side.version} {side.label}".strip(),
                f"{side.totals.requests:,}",
                say.percent(side.totals.hit_rate),
                f"{side.totals.tokens_per_request:,.0f}",
                dollars(side.totals.usd_per_1000_requests),
                say.seconds(side.median_seconds),
            ]
            for side in trial.sides
        ]
        yield from _grid(titles, body, range(1, 6))
    yield from _more(report.trials, rows)


def _ttls(report: Report, rows: int | None) -> Iterator[Line]:
    if report.ttls:
        yield [Styled("TTLs", "strong"), ", from the real gaps"]
    for advice in report.ttls[:rows]:
        yield [f"  {advice.ref}: {say.ttl_advice(advice)}"]
        if advice.changes:
            yield [Styled(f"    {say.ttl_evidence(advice)}", "quiet")]
    yield from _more(report.ttls, rows)


def _latency(report: Report) -> Iterator[Line]:
    yield [Styled("Latency", "strong")]
    body = [
        [name, f"{it.requests:,}", say.seconds(it.median_seconds), say.seconds(it.p95_seconds)]
        for name, it in (("hits", report.hit_latency), ("misses", report.miss_latency))
        if it
    ]
    yield from _grid(("", "requests", "median", "95th percentile"), body, range(1, 4))
