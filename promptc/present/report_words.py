"""The sentences of a usage report, which the terminal, the JSON and the page share."""

from datetime import datetime, timedelta
from pathlib import Path

from promptc.analysis.usage.model import Drop, Latency, Reason, Report, Trial, TtlAdvice
from promptc.present.words import count, dollars, short_hash, some

CAUSE_TITLES = {
    "new-prefix": "New prefix",
    "expired": "Expired",
    "too-short": "Too short",
    "value-changing": "A value keeps changing",
    "not-billed": "Expected but not billed",
}
CAUSE_HELP = {
    "new-prefix": "Each is written once. `promptc diff` prices a change before it ships.",
    "expired": "The gap since the last use was longer than the TTL.",
    "too-short": "Move more fixed text into the prefix, or use a model with a lower minimum.",
    "value-changing": "Look for a clock or an id in that value, and move it into the last turn.",
    "not-billed": "A gateway may drop markers or edit requests; `promptc audit` tells.",
}
_UNITS = ((86_400, "d", "day"), (3600, "h", "hour"), (60, "m", "minute"), (1, "s", "second"))


def percent(share: float) -> str:
    return f"{share:.1%}"


def whole_percent(share: float) -> str:
    return f"{share:.0%}"


def axis_dollars(usd: float) -> str:
    if usd >= 1000:
        return f"${tokens(usd)}"
    whole, _, cents = f"{usd:.8f}".rstrip("0").partition(".")
    return f"${whole}.{cents:0<2}" if cents else f"${whole}"


def tokens(number: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{letter}"
    return f"{number:.0f}"


def seconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f} s"


def median(latency: Latency | None) -> str:
    return seconds(latency.median_seconds if latency else None)


def moment(time: datetime, report: Report) -> str:
    exact = report.period < timedelta(minutes=1)
    return f"{time:%Y-%m-%d %H:%M}" + (f":{time:%S}" if exact else "")


def span(start: datetime, end: datetime, report: Report) -> str:
    first, last = moment(start, report), moment(end, report)
    if first == last:
        return first
    return f"{first} to {last.partition(' ')[2] if start.date() == end.date() else last}"


def file_names(report: Report) -> str:
    """Without their folders, since a page gets passed around."""
    return some([Path(name).name for name in report.files if name != "-"] or ["standard input"], 2)


def period(report: Report) -> str:
    """As in "per hour" or "per 2 hours"."""
    total = int(report.period.total_seconds())
    size, _, name = next(unit for unit in _UNITS if total % unit[0] == 0)
    return count(total // size, name).removeprefix("1 ")


def _ttl(total: int) -> str:
    size, letter, _ = next(unit for unit in _UNITS[1:] if total % unit[0] == 0)
    return f"{total // size}{letter}"


def detail(reason: Reason) -> str:
    inputs = " or ".join(f"`{name}`" for name in reason.inputs.split(",") if name)
    build = f"build {short_hash(reason.build)}"
    if reason.cause == "too-short":
        return f"the model caches no prefix under {reason.minimum_tokens:,} tokens"
    if reason.cause == "not-billed":
        said = f"; the provider says {reason.provider_reason}" if reason.provider_reason else ""
        return f"a prefix that should have been in the cache was not read{said}"
    if reason.cause == "expired":
        entry = (
            "a conversation" if reason.lifetime == "history" else f"the {reason.lifetime} prefix"
        )
        return f"{entry} lay idle for over {_ttl(reason.ttl_seconds)}"
    if reason.cause == "value-changing":
        subject = inputs or "a tool or a setting given at run time"
        since = f", in {build}" if reason.deployed else ""
        return f"{subject} keeps changing the {reason.lifetime} prefix{since}"
    if reason.lifetime == "history":
        return f"a conversation that was trimmed, moved or begun before the log, in {build}"
    if reason.lifetime != "build":
        return f"first use of a {reason.lifetime} prefix{inputs and f' ({inputs})'}, in {build}"
    return f"{build} brought a new prefix" if reason.deployed else f"first use of {build}"


def drop_title(drop: Drop) -> str:
    return f"hit rate fell from {drop.hit_rate_before:.0%} to {drop.hit_rate:.0%}"


def drop_time(drop: Drop, report: Report) -> str:
    if drop.until:
        return span(drop.time, drop.until, report)
    return f"from {moment(drop.time, report)} to the end of the log"


def drop_size(drop: Drop) -> str:
    cost = "" if drop.lost_usd is None else f", {dollars(drop.lost_usd)} lost"
    return count(drop.requests, "request") + cost


def trial_time(trial: Trial, report: Report) -> str:
    if trial.during:
        return f"side by side from {span(*trial.during, report)}"
    return "over the whole log"


def ttl_advice(advice: TtlAdvice) -> str:
    if not advice.changes:
        kept = ", ".join(f"{name} {ttl}" for name, ttl in advice.current.items())
        return f"keep {kept}"
    changes = ", ".join(f'{name} = "{ttl}"' for name, ttl in advice.changes.items())
    amount = f"{advice.saves_share:.0%} of what the marked text cost"
    if advice.saves_usd is not None:
        amount = f"{dollars(advice.saves_usd)}, {amount}"
    return f"under [cache], set `{changes}`; that would have saved {amount}"


def ttl_evidence(advice: TtlAdvice) -> str:
    """For the settings to change, or else for the shortest-lived one."""
    sentences = []
    for name in advice.changes or list(advice.current)[-1:]:
        shares = advice.reused_within.get(name, {})
        within = ", ".join(f"{share:.0%} within {ttl}" for ttl, share in shares.items())
        sentences.append(f"{name} reuses: {within or 'none'}")
    return "; ".join(sentences)


def savings(report: Report) -> str:
    totals = report.totals
    if totals.saved_usd is None:
        return "No price is known, so there are no figures in dollars."
    verb = "saved" if totals.saved_usd >= 0 else "added"
    return (
        f"Input cost {dollars(totals.spend_usd)}, against {dollars(totals.uncached_usd)} without"
        f" caching: it {verb} {dollars(abs(totals.saved_usd))}, or {abs(totals.saved_share):.0%}."
    )


def caveats(report: Report) -> list[str]:
    said = []
    if report.skipped_lines:
        said.append(f"Skipped {count(report.skipped_lines, 'line')}: torn, or no usage record.")
    for model in report.unpriced_models[:6]:
        repair = f'set input and read under [prices."{model}"] in promptc.toml'
        said.append(f"{model or 'A request with no model'} has no price, so dollars leave it out")
        said[-1] += f"; {repair}." if model else "."
    return said
