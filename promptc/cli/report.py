"""promptc report: shows what the cache really did, from usage logs."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from promptc.cli import streams
from promptc.errors import PromptcError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _time(given: str) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", given):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: float(ago[1])})
        time = datetime.fromisoformat(given)
    except (ValueError, OverflowError):
        message = f"{given!r} is neither a time, as 2027-01-04T09:00, nor an age, as 90m or 7d"
        raise ValueError(message) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _rate(given: str) -> float:
    rate = float(given.removesuffix("%"))
    if not 0 <= rate <= 100:
        raise ValueError(f"{given} is not a hit rate, such as 0.8 or 80%")
    return rate / 100 if rate > 1 or given.endswith("%") else rate


@click.command()
@click.argument("usage", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("--html", "page", metavar="FILE", help="Also write a page of charts; - for stdout.")
@click.option("--fail-under", type=_rate, metavar="RATE", help="Exit 1 below this hit rate.")
@click.option("--prompt", "prompts", multiple=True, metavar="NAME[@VERSION]", help="Only these.")
@click.option("--since", type=_time, metavar="TIME", help="A time in UTC, or an age such as 1h.")
@click.option("--until", type=_time, metavar="TIME", help="The same, for the end.")
@click.option("--all", "whole", is_flag=True, help="Show every row in the terminal.")
@streams.format_option("prompts", "causes", "misses", "drops")
@click.pass_context
def report(
    ctx: click.Context,
    usage: tuple[str, ...],
    page: str | None,
    fail_under: float | None,
    prompts: tuple[str, ...],
    since: datetime | None,
    until: datetime | None,
    whole: bool,
    as_json: bool,
) -> None:
    """Show what the cache really did, from usage logs.

    Gives the hit rate, the spend and the savings, and the cause of each miss. USAGE is files or
    globs of JSON Lines, gzip or Parquet, as request.record writes them; - is standard input.

    \b
    Examples:
      promptc report usage.jsonl
      promptc report 'logs/**/*.jsonl.gz' --html report.html
      promptc report usage.jsonl --since 1h --prompt support --fail-under 80%
    """
    from promptc.analysis.usage.report import usage_report
    from promptc.analysis.usage.selection import Selection
    from promptc.cli.sources import optional_project
    from promptc.compiler.settings import Settings
    from promptc.present.report import report_lines
    from promptc.present.report_json import report_json

    if page == "-" and as_json:
        raise click.UsageError("choose one of --html - and --format json")
    if page and page != "-":
        _refuse_to_replace_a_log(Path(page))
    project = optional_project()
    settings, labels = (project.settings, project.labels) if project else (Settings(), {})
    result = usage_report(usage, Selection(prompts, since, until), settings, labels)
    result = result._replace(fail_under=fail_under)
    if page:
        from promptc.present.report_page import report_page

        if page == "-":
            streams.show_markup([report_page(result)])
        else:
            Path(page).parent.mkdir(parents=True, exist_ok=True)
            Path(page).write_bytes(f"{report_page(result)}\n".encode(errors="replace"))
            streams.say([[f"Wrote {page}."]])
    if as_json:
        streams.show_json(report_json(result))
    elif page != "-":
        streams.show(report_lines(result, whole))
    if result.failed:
        ctx.exit(streams.FINDINGS)


def _refuse_to_replace_a_log(page: Path) -> None:
    """`--html logs/*.jsonl` would otherwise write the page over the first log."""
    if page.is_file():
        with page.open("rb") as file:
            start = file.read(256).removeprefix(b"\xef\xbb\xbf").lstrip()
        if start and not start.startswith(b"<") and page.suffix.lower() not in (".html", ".htm"):
            raise PromptcError(f"{page} exists and is not a page; give --html another name")
