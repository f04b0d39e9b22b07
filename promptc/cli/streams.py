"""Where a command's words go: results to standard output, all else to standard error."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO, TypeVar

import click

from promptc.diagnostics.model import Diagnostic
from promptc.present import diagnostics as reports
from promptc.present.lines import Line, Styled, paint

FINDINGS = 1
COULD_NOT_RUN = 2
# What shells expect after Ctrl-C.
INTERRUPTED = 130

_FORMAT = "promptc.format"
_PATIENCE_SECONDS = 0.4
_Command = TypeVar("_Command", bound=Callable[..., Any])


def format_option(*lists: str, review: bool = False) -> Callable[[_Command], _Command]:
    """Adds --format, given to the command as `as_json`.

    `lists` are the keys that its JSON has even when the command fails. `review` adds the formats
    for pull requests, and the command then gets the format's name, as `form`.
    """

    def remember(ctx: click.Context, _: click.Parameter, form: str) -> bool | str:
        ctx.meta[_FORMAT] = (form, {key: [] for key in lists})
        return form if review else form == "json"

    audience = "For people, programs, a pull request's comment or its annotations."
    return click.option(
        "--format",
        "form" if review else "as_json",
        type=click.Choice(["text", "json", *(["markdown", "github"] if review else [])]),
        default="text",
        callback=remember,
        help=audience if review else "For people, or for programs.",
    )


def show(lines: Iterable[Line]) -> None:
    _write(lines, sys.stdout)


def show_json(document: Mapping[str, Any]) -> None:
    # ASCII, so that it is the same JSON in every terminal's encoding.
    click.echo(json.dumps(document, indent=2, default=str))


def show_markup(lines: Iterable[str]) -> None:
    """Writes Markdown, HTML or annotations, which are UTF-8 whatever the locale."""
    click.echo("".join(line + "\n" for line in lines).encode(errors="replace"), nl=False)


def say(lines: Iterable[Line]) -> None:
    _write(lines, sys.stderr)


def say_error(message: str) -> None:
    first, *rest = message.split("\n")
    say([[Styled("error", "error"), ": ", first], *([line] for line in rest)])


def say_warning(message: str) -> None:
    say([[Styled("warning", "warning"), ": ", message]])


def report_refusal(ctx: click.Context, diagnostics: Sequence[Diagnostic]) -> None:
    """Reports faults in the sources. They are the result of `build`, and stop any other command."""
    form, empty = ctx.meta.get(_FORMAT, ("text", {}))
    outcome: Line = [Styled("Failed", "error"), f" with {reports.tally(diagnostics)}."]
    if form == "json":
        show_json({**empty, "diagnostics": reports.diagnostics_json(diagnostics)})
    elif form == "markdown":
        show_markup(reports.diagnostics_markdown(diagnostics, outcome))
    elif form == "github":
        from promptc.cli.sources import repository_prefix

        show_markup(reports.diagnostics_annotations(diagnostics, repository_prefix()))
    else:
        write = show if "build" in (ctx.invoked_subcommand, ctx.info_name) else say
        write([*reports.diagnostic_lines(diagnostics), outcome])


def report_failure(ctx: click.Context, message: str) -> None:
    form, empty = ctx.meta.get(_FORMAT, ("text", {}))
    if form == "json":
        show_json({**empty, "error": message})
    say_error(message)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """Gives a function to call with the work done and the total, if that is known.

    A bar appears only on a terminal, and only once the work has proved slow.
    """
    due = time.monotonic() + _PATIENCE_SECONDS if sys.stderr.isatty() else float("inf")
    bars: list[Any] = []

    def advance(done: int, total: int | None) -> None:
        if time.monotonic() < due:
            return
        if not bars:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.add_task(label, total=total)
            bars.append(stack.enter_context(bar))
        bars[0].update(0, completed=done, total=total)

    with ExitStack() as stack:
        yield advance


def _write(lines: Iterable[Line], stream: TextIO) -> None:
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    click.echo("".join(paint(line, colour) + "\n" for line in lines), stream, nl=False)
