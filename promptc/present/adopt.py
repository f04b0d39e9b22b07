"""The reports of `lint` and `import`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from promptc.adopt.importing import Import, Imported
from promptc.adopt.lifetimes import GIVEN
from promptc.adopt.review import Review
from promptc.artifact.model import LIFETIMES
from promptc.compiler.settings import JinjaOptions
from promptc.diagnostics.model import Diagnostic
from promptc.present.diagnostics import diagnostic_lines, diagnostics_json, tally
from promptc.present.lines import Line, Styled, table
from promptc.present.words import count, some

_MOST_LISTED = 10


def review_lines(review: Review) -> Iterator[Line]:
    for diagnostic, labels in review.findings:
        yield from _diagnostic_in(diagnostic, labels)
    yield from _guess_lines(review)
    yield from _skipped_lines(review.skipped)
    found = tally([finding.diagnostic for finding in review.findings])
    yield [f"Checked {count(len(review.inputs), 'template')}: {found or 'no findings'}."]


def _diagnostic_in(diagnostic: Diagnostic, labels: Sequence[str]) -> Iterator[Line]:
    *lines, blank = diagnostic_lines([diagnostic])
    yield from lines
    if list(labels) != [diagnostic.file]:
        yield ["  ", Styled("from:", "accent"), " ", labels[0]]
        for label in labels[1:_MOST_LISTED]:
            yield [" " * 8, label]
        if rest := labels[_MOST_LISTED:]:
            yield [" " * 8, f"and {len(rest):,} more"]
    yield blank


def _guess_lines(review: Review) -> Iterator[Line]:
    names: dict[str, set[str]] = {lifetime: set() for lifetime in LIFETIMES}
    for guesses in review.inputs.values():
        for name, guess in guesses.items():
            if guess.reason != GIVEN:
                names[guess.lifetime].add(name)
    rows: list[Line] = [[Styled(per, per), some(sorted(it), 20)] for per, it in names.items() if it]
    if rows:
        yield ["Lifetimes are guessed from names and use; correct one with --per NAME=LIFETIME."]
        yield from table(rows, indent="  ")
        yield []


def _skipped_lines(skipped: Mapping[str, str]) -> Iterator[Line]:
    entries = sorted(skipped.items())
    for label, reason in entries[:_MOST_LISTED]:
        yield [Styled(f"Not taken for a prompt: {label}: {reason}", "quiet")]
    if rest := entries[_MOST_LISTED:]:
        yield [Styled(f"and {len(rest):,} more, which --format json lists", "quiet")]


def review_json(review: Review) -> dict[str, Any]:
    return {
        "diagnostics": [
            {**diagnostics_json([found])[0], "tokens": found.tokens or None, "templates": labels}
            for found, labels in review.findings
        ],
        "templates": [
            {
                "template": label,
                "inputs": [
                    {"name": name, "per": per, "guessed": reason != GIVEN, "reason": reason}
                    for name, (per, reason) in guesses.items()
                ],
            }
            for label, guesses in review.inputs.items()
        ],
        "skipped": _skipped_json(review.skipped),
    }


def _skipped_json(skipped: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"template": label, "reason": reason} for label, reason in sorted(skipped.items())]


def import_lines(
    result: Import, folder: str, files: Sequence[str], dry_run: bool
) -> Iterator[Line]:
    rows = table([_row(prompt) for prompt in result.prompts])
    for row, prompt in zip(rows, result.prompts, strict=True):
        yield row
        for note in prompt.notes:
            yield ["  ", Styled("note:", "accent"), " ", note]
    yield from [[]] if rows else []
    for diagnostic, labels in _by_fault(result).items():
        yield from _diagnostic_in(diagnostic, labels)
    yield from _skipped_lines(result.skipped)
    if result.left_out:
        yield [Styled("Left out", "error"), f" {some(list(result.left_out), _MOST_LISTED)}."]
    if not result.prompts:
        yield ["Nothing was imported."]
        return
    equal = [prompt for prompt in result.prompts if prompt.comparison.equal]
    kinds = dict.fromkeys(prompt.jinja for prompt in equal)
    for options in kinds:
        names = [prompt.name for prompt in equal if prompt.jinja == options]
        which = f" {some(names, _MOST_LISTED)}" if len(kinds) > 1 else ""
        yield [f"Compared{which} with Jinja2 under {_options(options)}."]
    yield ["Check that the application sets the same, and the lifetimes guessed in each header."]
    yield [
        Styled("Would import" if dry_run else "Imported", "good"),
        f" {count(len(result.prompts), 'prompt')} into {folder}, {len(equal):,} shown equal;",
        f" {count(len(files), 'new file')}.",
        "" if dry_run else " Next: promptc build",
    ]


def _row(prompt: Imported) -> Line:
    found = prompt.comparison
    verdict = Styled("not compared", "warning")
    if found.equal:
        given = f", {found.given:,} of them given" if found.given else ""
        verdict = Styled(f"equal on {count(found.equal, 'sample')}{given}", "good")
    allow = f"allows {', '.join(prompt.allow)}" if prompt.allow else ""
    unchanged = "" if prompt.is_new else "already there"
    return [Styled(prompt.name, "strong"), verdict, allow and Styled(allow, "warning"), unchanged]


def _options(options: JinjaOptions) -> str:
    switches = [name for name, value in options._asdict().items() if value is True]
    return f"{', '.join(switches) or 'its default whitespace'} and {options.undefined} undefined"


def _by_fault(result: Import) -> dict[Diagnostic, list[str]]:
    labels: dict[Diagnostic, list[str]] = {}
    for label, diagnostics in result.left_out.items():
        for diagnostic in diagnostics:
            labels.setdefault(diagnostic, []).append(label)
    return labels


def import_json(result: Import, files: Sequence[str]) -> dict[str, Any]:
    return {
        "prompts": [
            {
                "template": prompt.label,
                "name": prompt.name,
                "file": prompt.file,
                "new": prompt.is_new,
                "equal": True if prompt.comparison.equal else None,
                "samples": prompt.comparison.equal,
                "given_samples": prompt.comparison.given,
                "allow": prompt.allow,
                "notes": prompt.notes,
            }
            for prompt in result.prompts
        ],
        "left_out": list(result.left_out),
        "diagnostics": [
            {**diagnostics_json([found])[0], "templates": labels}
            for found, labels in _by_fault(result).items()
        ],
        "skipped": _skipped_json(result.skipped),
        "files": list(files),
    }
