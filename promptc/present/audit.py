"""An audit's findings, for people and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from promptc.analysis.audit.model import CAUSES, Audit, Group, Miss, Place, Remark
from promptc.present.hunks import hunk_lines
from promptc.present.lines import Line, Styled
from promptc.present.words import count, dollars, estimate

_PLACES_SHOWN = 5


def audit_json(audit: Audit) -> dict[str, Any]:
    return {
        "requests": audit.requests,
        "lost_tokens": audit.lost_tokens,
        "lost_usd": _rounded(audit.lost_usd),
        "groups": [_group_json(group) for group in audit.groups],
        "misses": [_miss_json(miss) for miss in audit.misses],
        "rejected": [_remark_json(remark) for remark in audit.rejected],
        "skipped_lines": audit.skipped,
    }


def _miss_json(miss: Miss) -> dict[str, Any]:
    return {
        "line": miss.place.line,
        "cause": miss.fault.cause,
        "path": miss.fault.path,
        "lost_tokens": miss.lost_tokens,
        "lost_usd": _rounded(miss.lost_usd),
        "file": miss.place.file,
        "model": miss.model or None,
        "earlier": miss.earlier._asdict(),
        "detail": miss.fault.detail,
        "before": miss.fault.before,
        "after": miss.fault.after,
    }


def _group_json(group: Group) -> dict[str, Any]:
    worst = group.worst
    return {
        "cause": worst.fault.cause,
        "path": worst.fault.path,
        "model": worst.model or None,
        "count": len(group.misses),
        "lost_tokens": group.lost_tokens,
        "lost_usd": _rounded(group.lost_usd),
        "worst": worst.place._asdict(),
        "help": CAUSES[worst.fault.cause],
    }


def _remark_json(remark: Remark) -> dict[str, Any]:
    return {**remark.place._asdict(), "reason": remark.reason}


def _rounded(usd: float | None) -> float | None:
    return None if usd is None else round(usd, 6)


def audit_lines(audit: Audit, top: int) -> Iterator[Line]:
    for group in audit.groups[:top]:
        yield from _group_lines(group)
        yield []
    if rest := audit.groups[top:]:
        yield [f"... and {count(len(rest), 'smaller group')}; --top shows more."]
        yield []
    if audit.rejected:
        refused = count(len(audit.rejected), "request")
        yield [Styled("rejected", "error"), f": {refused} with markers that get HTTP 400"]
        for place, reason in audit.rejected[:_PLACES_SHOWN]:
            yield [f"  {_place(place)}: {reason}"]
        yield []
    requests = count(audit.requests, "request")
    if audit.misses:
        misses = count(len(audit.misses), "miss", "misses")
        loss = _loss(audit.lost_tokens, audit.lost_usd)
        yield [Styled(misses, "error"), f" in {requests}: {loss}."]
        yield [Styled("Tokens are estimates, and dollars are at today's list prices.", "quiet")]
        if any(group.lost_usd is None for group in audit.groups):
            note = "Dollars leave out models with no known price; --model names an unnamed one."
            yield [Styled(note, "quiet")]
    else:
        yield [Styled("No misses", "good"), f" in {requests}."]
    if audit.requests and not audit.timed:
        expiry = "is guessed from the bill" if audit.billed else "was not checked"
        yield [Styled(f"The log has no times, so expiry {expiry}.", "quiet")]
    if audit.requests and not audit.billed:
        yield [
            Styled("The log has no usage, so what the provider billed was not checked.", "quiet")
        ]


def _group_lines(group: Group) -> Iterator[Line]:
    worst = group.worst
    fault, misses = worst.fault, count(len(group.misses), "miss", "misses")
    loss = _loss(group.lost_tokens, group.lost_usd)
    yield [
        Styled(fault.cause, "error"),
        " at ",
        Styled(fault.path, "strong"),
        f": {misses}, {loss}",
    ]
    yield [f"  {_place(worst.place)}, against {_place(worst.earlier, worst.place)}: {fault.detail}"]
    if fault.before != fault.after:
        for line in hunk_lines(fault.before, fault.after, whole=False):
            yield ["    ", *line]
    if len(group.misses) > 1:
        others = [miss.place for miss in group.misses[: _PLACES_SHOWN + 1] if miss is not worst]
        yield [Styled(f"  also: {_places(others, worst.place, len(group.misses) - 1)}", "quiet")]
    if worst.model:
        yield [Styled(f"  model: {worst.model}", "quiet")]
    yield ["  ", Styled("help", "accent"), f": {CAUSES[fault.cause]}"]


def _loss(tokens: int, usd: float | None) -> str:
    return f"{estimate(tokens)} tokens" + ("" if usd is None else f" and {dollars(usd)}") + " lost"


def _place(place: Place, beside: Place | None = None) -> str:
    same_file = beside and beside.file == place.file
    return f"line {place.line}" if same_file else f"{place.file}:{place.line}"


def _places(places: Sequence[Place], beside: Place, total: int) -> str:
    shown = ", ".join(_place(place, beside) for place in places[:_PLACES_SHOWN])
    return f"{shown} and {total - _PLACES_SHOWN:,} more" if total > _PLACES_SHOWN else shown


def skipped_words(audit: Audit) -> str:
    place, reason = audit.first_skipped[0]
    return f"skipped {count(audit.skipped, 'line')}, the first at {_place(place)}: {reason}"
