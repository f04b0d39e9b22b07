"""promptc diff: says which caches a change burns, why, and what it costs."""

import math
from collections.abc import Callable

import click

from promptc.analysis.diff.gate import CHECKS, Gate, failures
from promptc.analysis.diff.model import Comparison
from promptc.cli import streams
from promptc.cli.sources import compile_all, current_project, repository_prefix
from promptc.cli.usage_option import logged_traffic, usage_option
from promptc.compiler.settings import Traffic
from promptc.errors import PromptcError
from promptc.present.diff import Report, diff_lines
from promptc.present.diff_formats import diff_annotations, diff_json, diff_markdown
from promptc.project.build import Build
from promptc.project.config import Project
from promptc.project.snapshots import Snapshot, current_build, previous_build, snapshot_at


def _checks(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    choice = click.Choice(list(CHECKS))
    return [choice.convert(it.strip(), option, ctx) for value in given for it in value.split(",")]


def _usd(given: str) -> float:
    usd = float(given.removeprefix("$"))
    if not 0 <= usd < math.inf:
        raise ValueError(f"{given} is not an amount of dollars")
    return usd


@click.command()
@click.option("--against", metavar="REF|DIR", help="A git revision, a build or a project.")
@click.option("--merge-base", is_flag=True, help="Use the commit where HEAD left that revision.")
@click.option(
    "--fail-on",
    multiple=True,
    callback=_checks,
    metavar="|".join(CHECKS),
    help="Exit 1 on a lost cache, on less caching for good, or on broken callers. May be repeated.",
)
@click.option("--max-usd", type=_usd, metavar="USD", help="Exit 1 above this one-off cost.")
@click.option("--max-usd-per-day", type=_usd, metavar="USD", help="The same, for the daily rise.")
@click.option("--all", "whole", is_flag=True, help="Show every prompt, edit and line.")
@usage_option
@streams.format_option("prompts", review=True)
@click.pass_context
def diff(
    ctx: click.Context,
    against: str | None,
    merge_base: bool,
    fail_on: list[str],
    max_usd: float | None,
    max_usd_per_day: float | None,
    whole: bool,
    usage: tuple[str, ...],
    form: str,
) -> None:
    """Say which caches a change burns, why, and at what cost.

    Compares the sources with the build folder or, if those agree, with the last build that
    differed. It leaves the build alone.

    \b
    Examples:
      promptc diff
      promptc diff --usage usage.jsonl
      promptc diff --against origin/main --merge-base --format markdown
      promptc diff --against HEAD --fail-on recurring,interface --max-usd-per-day 20
    """
    if against is None and merge_base:
        raise click.UsageError("--merge-base needs --against")
    if against == "":
        raise click.UsageError("--against is empty; is a variable not set?")
    project = current_project()
    built = compile_all(project)
    old, basis = _baseline(project, built, against, merge_base)
    gate = Gate(fail_on, max_usd, max_usd_per_day)
    if old is None and gate.is_set:
        raise PromptcError(f"a gate needs something to compare with. {basis}")
    if usage:
        comparison = _compare_at_logged_traffic(project, old, built, usage)
    else:
        comparison = compare_with(project, old, built)
    failed = failures(gate, comparison) if gate.is_set else None
    report = Report(comparison, basis, failed, compared=old is not None)
    if form == "json":
        streams.show_json(diff_json(report))
    elif form == "markdown":
        streams.show_markup(diff_markdown(report, whole))
    elif form == "github":
        streams.show_markup(diff_annotations(report, repository_prefix()))
    else:
        streams.show(diff_lines(report, whole))
    if failed:
        ctx.exit(streams.FINDINGS)


def compare_with(
    project: Project,
    old: Snapshot | None,
    new: Build,
    traffic: Callable[[str], Traffic] | None = None,
) -> Comparison:
    if old is None or old.manifest == new.manifest:
        return Comparison()
    from promptc.analysis.diff.compare import compare
    from promptc.analysis.prices import remembered_prices

    with streams.progress("Comparing") as advance, remembered_prices(project):
        return compare(project, old, new, traffic or new.traffic, advance)


def _compare_at_logged_traffic(
    project: Project, old: Snapshot | None, new: Build, usage: tuple[str, ...]
) -> Comparison:
    from promptc.analysis.usage.build_traffic import BuildTraffic

    with logged_traffic(usage, project.settings) as logged:
        if old is None:
            return Comparison()
        measured = BuildTraffic(new, old.manifest, logged)
        comparison = compare_with(project, old, new, measured.of)
        return comparison._replace(assumptions=[*measured.assumptions(), *comparison.assumptions])


def _baseline(
    project: Project, built: Build, against: str | None, merge_base: bool
) -> tuple[Snapshot | None, str]:
    """What to compare with, and a sentence that says so."""
    if against:
        old = snapshot_at(project, against, merge_base)
        how = ", compiled for the purpose" if old.compiled else ""
        return old, f"Compared the sources with {old.title}{how}."
    folder, repair = f"{project.out}/", "name a revision or a folder with --against."
    current = current_build(project)
    if current is None:
        return None, f"There is no build in {folder} yet; run `promptc build`, or {repair}"
    if current.manifest != built.manifest:
        return current, f"Compared the sources with {folder}."
    if previous := previous_build(project):
        return previous, f"{folder} matches the sources, so compared it with the previous build."
    return None, f"{folder} matches the sources, and there is no previous build here; {repair}"
