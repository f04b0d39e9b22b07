"""A comparison for a terminal, in the words that its other formats share."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from promptc.analysis.diff.gate import Failure
from promptc.analysis.diff.model import Cause, Comparison, Fate, Finding, Verdict
from promptc.present.lines import Line, Piece, Styled, table
from promptc.present.words import count, dollars, estimate, place, some, variant

# What fits a screen.
SHOWN_FINDINGS = 4
SHOWN_CAUSES = 3
SHOWN_ROWS = 6
_COLUMNS = 98
_KEYS = re.compile(r" \((assumed; )?set [\w, ]+\)")

HEADING = ("prompt", "burns", "burned", "kept", "once", "a day", "breakpoints")
FIGURES = (2, 3, 4, 5)


class Report(NamedTuple):
    comparison: Comparison
    # What was compared with what, or why nothing was.
    basis: str
    # None where no gate was asked for.
    failures: Sequence[Failure] | None = None
    compared: bool = True


def diff_lines(report: Report, whole: bool = False) -> Iterator[Line]:
    comparison = report.comparison
    yield headline(report)
    yield [Styled(report.basis, "quiet")]
    for words in recurrences(comparison):
        yield [Styled("Recurring", "error"), f": {words}"]
    findings = comparison.findings if whole else comparison.findings[:SHOWN_FINDINGS]
    for finding in findings:
        yield []
        yield [effect(finding), " in ", some(finding.refs, len(finding.refs) if whole else 4)]
        causes = finding.causes if whole else worst_causes(finding, 1 if findings[2:] else None)
        for cause in causes:
            yield [
                "  ",
                Styled(f"{place(cause.span)}: " if cause.span else "", "strong"),
                cause.detail,
            ]
            yield from (["    ", *line] for line in hunk(cause, whole))
        if rest := finding.causes[len(causes) :]:
            yield [Styled(f"  ... and {count(len(rest), 'more edit')} in this file", "quiet")]
    if rest_found := comparison.findings[len(findings) :]:
        yield [Styled(f"... and {count(len(rest_found), 'more finding')}", "quiet")]
    if comparison.verdicts:
        verdicts = comparison.verdicts if whole else comparison.verdicts[:SHOWN_ROWS]
        yield []
        yield from table(
            [[Styled(word, "quiet") for word in HEADING], *map(row, verdicts)], FIGURES
        )
        if hidden := comparison.verdicts[len(verdicts) :]:
            yield [Styled(f"... and {len(hidden):,} more; --all shows everything", "quiet")]
    if notes := [*conversations(comparison), *assumed(comparison)]:
        yield []
        wrapped = (line for note in notes for line in textwrap.wrap(note, _COLUMNS))
        yield from ([Styled(line, "quiet")] for line in wrapped)
    if report.failures is not None:
        yield []
        yield from gate_lines(report.failures)


def headline(report: Report) -> Line:
    comparison = report.comparison
    verdicts = comparison.verdicts
    if not verdicts:
        return [
            Styled("No prompt changed." if report.compared else "Nothing to compare.", "strong")
        ]
    recurring = [verdict for verdict in verdicts if verdict.recurs]
    breaking = [verdict for verdict in verdicts if verdict.breaks_callers]
    burning = [verdict for verdict in verdicts if verdict.burns]
    parts: list[Piece] = []
    for group, one, several, style in (
        (recurring, "now caches less", "now cache less", "error"),
        (breaking, "breaks its callers", "break their callers", "error"),
        (burning, "burns its cache", "burn their caches", "warning"),
    ):
        if group:
            subject = f"{len(group):,}" if parts else count(len(group), "prompt")
            parts += [", "] * bool(parts) + [
                Styled(f"{subject} {several if group[1:] else one}", style)
            ]
    if not parts:
        parts = [
            Styled("No cache is lost", "good"),
            f" in {count(len(verdicts), 'changed prompt')}",
        ]
    if _has_money(comparison):
        once, daily = comparison.one_off_usd, comparison.recurring_usd_per_day
        if once is None:
            return [*parts, ": the cost is unknown."]
        each_day = "unknown cost" if daily is None else dollars(daily, signed=True)
        parts.append(
            f": {dollars(once)} once, {'nothing recurring' if daily == 0 else each_day + ' a day'}"
        )
    return [*parts, "."]


def _has_money(comparison: Comparison) -> bool:
    changed = (verdict for verdict in comparison.verdicts if verdict.status == "changed")
    return any(it.burns or it.recurs or it.recurring_usd_per_1000_requests for it in changed)


def recurrences(comparison: Comparison) -> Iterator[str]:
    recurring = [verdict for verdict in comparison.verdicts if verdict.recurs]
    for verdict in recurring[:SHOWN_CAUSES]:
        usd = verdict.recurring_usd_per_1000_requests
        rate = f" ({dollars(usd, signed=True)} per 1,000 requests)" if usd else ""
        yield f"in {verdict.ref}, {verdict.recurs}{rate}"
    if rest := recurring[SHOWN_CAUSES:]:
        yield f"likewise in {some([verdict.ref for verdict in rest], 4)}"


def effect(finding: Finding) -> Styled:
    if finding.breaks_callers:
        return Styled("Breaks callers", "error")
    if finding.burns:
        onwards = "" if finding.burns == "messages" else " onwards"
        return Styled(f"Burns {finding.burns}{onwards}", "warning")
    return Styled("Burns nothing", "good")


def worst_causes(finding: Finding, limit: int | None = None) -> list[Cause]:
    """The first few, with those that burn ahead of those that do not."""
    return sorted(finding.causes, key=lambda cause: not cause.burns)[: limit or SHOWN_CAUSES]


def hunk(cause: Cause, whole: bool) -> Iterator[Line]:
    if cause.old or cause.new:
        # Imported late, so that a diff with nothing to say starts as fast as a build.
        from promptc.present.hunks import hunk_lines

        yield from hunk_lines(cause.old, cause.new, whole)


def row(verdict: Verdict) -> list[Piece]:
    """The cells under HEADING."""
    if verdict.status != "changed":
        style = "good" if verdict.status == "added" else "error"
        return [verdict.ref, "", "", "", "", "", Styled(verdict.status, style)]
    states = (
        (state, ", ".join(_fate(fate) for fate in verdict.breakpoints if fate.state == state))
        for state in ("kept", "dropped", "lost")
    )
    return [
        verdict.ref,
        Styled(verdict.burns, "warning") if verdict.burns else "nothing",
        estimate(verdict.burned_tokens) if verdict.burned_tokens else "0",
        estimate(verdict.kept_tokens) if verdict.kept_tokens else "0",
        dollars(verdict.one_off_usd),
        dollars(verdict.recurring_usd_per_day, signed=True),
        "; ".join(f"{state} {names}" for state, names in states if names),
    ]


def _fate(fate: Fate) -> str:
    notes = [some(list(map(variant, fate.variants)), 2)] if fate.variants else []
    notes += [] if fate.cached else ["not cached"]
    return f"{fate.name} ({', '.join(notes)})" if notes else fate.name


def conversations(comparison: Comparison) -> Iterator[str]:
    if refs := sorted(verdict.ref for verdict in comparison.verdicts if verdict.hits_conversations):
        yield (
            f"Live conversations of {some(refs, 3)} pay for their history again if they are "
            "rendered anew; a saved Conversation keeps the prefix that it began with."
        )


def assumed(comparison: Comparison) -> Iterator[str]:
    if _has_money(comparison):
        # The JSON also names the key under [traffic] that replaces each one.
        said = list(dict.fromkeys(_KEYS.sub("", words) for words in comparison.assumptions))
        rest = f"; and {len(said[10:])} more in --format json" if said[10:] else ""
        yield f"Assumed: {'; '.join(said[:10])}{rest}."


def gate_lines(failures: Sequence[Failure]) -> Iterator[Line]:
    if not failures:
        yield [Styled("Gate passed.", "good")]
    for failure in failures:
        yield [Styled("Gate failed", "error"), f": {failure_words(failure)}."]


def failure_words(failure: Failure) -> str:
    if failure.refs:
        return f"`--fail-on {failure.check}` in {some(failure.refs, 4)}"
    span = "once" if failure.check == "one-off" else "a day"
    limit = f"the limit of {dollars(failure.limit_usd)} {span}"
    return f"{dollars(failure.usd)} is over {limit}"
