"""A comparison as JSON, as a pull request's comment, and as its annotations."""

from collections.abc import Iterator
from typing import Any

from promptc.analysis.diff.model import Cause, Finding, Verdict
from promptc.present import diff, markup
from promptc.present.lines import Line, paint
from promptc.present.words import count, place, some

_SHOWN_FINDINGS = 6
_FOLDED_ROWS = 200


def diff_json(report: diff.Report) -> dict[str, Any]:
    comparison = report.comparison
    gate = None
    if report.failures is not None:
        failures = [failure._asdict() for failure in report.failures]
        gate = {"passed": not failures, "failures": failures}
    return {
        "prompts": list(map(_verdict_json, comparison.verdicts)),
        "findings": [
            {**finding._asdict(), "causes": list(map(_cause_json, finding.causes))}
            for finding in comparison.findings
        ],
        "one_off_usd": _rounded(comparison.one_off_usd),
        "recurring_usd_per_day": _rounded(comparison.recurring_usd_per_day),
        "assumptions": comparison.assumptions,
        "compared": report.compared,
        "basis": report.basis,
        "gate": gate,
    }


def _verdict_json(verdict: Verdict) -> dict[str, Any]:
    return {
        **{key: _rounded(it) if "usd" in key else it for key, it in verdict._asdict().items()},
        "causes": list(map(_cause_json, verdict.causes)),
        "breakpoints": [fate._asdict() for fate in verdict.breakpoints],
        "breaks_callers": verdict.breaks_callers,
    }


def _cause_json(cause: Cause) -> dict[str, Any]:
    span = cause.span
    return {
        "kind": cause.kind,
        "file": span and span.file.path,
        "line": span and span.line,
        **{key: getattr(cause, key) for key in ("detail", "burns", "old", "new")},
    }


def _rounded(usd: float | None) -> float | None:
    return usd and round(usd, 8)


def diff_markdown(report: diff.Report, whole: bool) -> list[str]:
    return markup.comment(_blocks(report, whole))


def _blocks(report: diff.Report, whole: bool) -> Iterator[str]:
    comparison = report.comparison
    yield f"### promptc: {_prose(diff.headline(report))}"
    for line in diff.gate_lines(report.failures) if report.failures else ():
        yield f"> [!CAUTION]\n> {_prose(line)}"
    for words in diff.recurrences(comparison):
        yield f"**Recurring:** {markup.prose(words)}."
    findings = comparison.findings if whole else comparison.findings[:_SHOWN_FINDINGS]
    for finding in findings:
        yield from _finding_blocks(finding, whole)
    if rest := comparison.findings[len(findings) :]:
        yield f"... and {count(len(rest), 'more finding')}."
    if verdicts := comparison.verdicts:
        rows = [
            [markup.code(verdict.ref), *(_prose([cell]) for cell in diff.row(verdict)[1:])]
            for verdict in verdicts[:_FOLDED_ROWS]
        ]
        grid = markup.grid([diff.HEADING, *rows], diff.FIGURES)
        title = f"{'The worst' if verdicts[_FOLDED_ROWS:] else 'All'} {len(rows)} prompts"
        yield markup.folded(title, grid) if rows[diff.SHOWN_ROWS :] else grid
    notes = (*diff.conversations(comparison), report.basis, *diff.assumed(comparison))
    yield f"<sub>{' '.join(map(markup.prose, notes))}</sub>"


def _finding_blocks(finding: Finding, whole: bool) -> Iterator[str]:
    refs = some(list(map(markup.code, finding.refs)), 4)
    yield f"**{diff.effect(finding).text}** in {refs}"
    causes = finding.causes if whole else diff.worst_causes(finding)
    for cause in causes:
        where = f"{markup.code(place(cause.span))}: " if cause.span else ""
        item = [f"- {where}{markup.prose(cause.detail)}"]
        if lines := list(diff.hunk(cause, whole)):
            item += markup.fenced(lines, "diff").split("\n")
        yield "\n  ".join(item)
    if rest := finding.causes[len(causes) :]:
        yield f"- ... and {count(len(rest), 'more edit')} in this file"


def _prose(line: Line) -> str:
    return markup.prose(paint(line, colour=False))


def diff_annotations(report: diff.Report, prefix: str) -> Iterator[str]:
    """`prefix` leads from the repository's root to the project's."""
    summary = (paint(diff.headline(report), colour=False), report.basis)
    details = (*diff.recurrences(report.comparison), *diff.assumed(report.comparison))
    yield markup.annotation("notice", "\n".join((*summary, *details)), title="promptc diff")
    failing = {ref for failure in report.failures or () for ref in failure.refs}
    for finding in report.comparison.findings:
        for cause in diff.worst_causes(finding):
            level = "warning" if failing.isdisjoint(finding.refs) else "error"
            yield markup.annotation(
                level if cause.burns or cause.breaks_callers else "notice",
                f"{cause.detail}\nin {some(finding.refs)}",
                file=cause.span and prefix + cause.span.file.path,
                line=cause.span and cause.span.line,
                title=f"promptc: {diff.effect(finding._replace(burns=cause.burns)).text.lower()}",
            )
    for failure in report.failures or ():
        yield markup.annotation("error", diff.failure_words(failure), title="promptc: gate failed")
