"""Where a command's words go: results to standard output, all else to standard error."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TextIO, TypeVar

import click

from promptc.diagnostics.model import Diagnostic
from promptc.present.diagnostics import diagnostic_lines, diagnostics_json, tally
from promptc.present.lines import Line, Styled, paint

FINDINGS = 1
COULD_NOT_RUN = 2
# What shells expect after Ctrl-C.
INTERRUPTED = 130

_EMPTY_JSON = "promptc.empty_json"
_Command = TypeVar("_Command", bound=Callable[..., Any])


def format_option(*lists: str) -> Callable[[_Command], _Command]:
    """Adds --format, given to the command as `as_json`.

    `lists` are the keys that its JSON has even when the command fails.
    """

    def remember(ctx: click.Context, _: click.Parameter, value: str) -> bool:
        if value == "json":
            ctx.meta[_EMPTY_JSON] = {key: [] for key in lists}
        return value == "json"

    return click.option(
        "--format",
        "as_json",
        type=click.Choice(["text", "json"]),
        default="text",
        show_default=True,
        callback=remember,
        help="For people, or for programs.",
    )


def show(lines: Iterable[Line]) -> None:
    _write(lines, sys.stdout)


def show_json(document: Mapping[str, Any]) -> None:
    # ASCII, so that it is the same JSON in every terminal's encoding.
    click.echo(json.dumps(document, indent=2, default=str))


def say(lines: Iterable[Line]) -> None:
    _write(lines, sys.stderr)


def say_error(message: str) -> None:
    first, *rest = message.split("\n")
    say([[Styled("error", "error"), ": ", first], *([line] for line in rest)])


def report_refusal(ctx: click.Context, diagnostics: Sequence[Diagnostic]) -> None:
    """Reports faults in the sources. They are the result of `build`, and stop any other command."""
    if _EMPTY_JSON in ctx.meta:
        show_json({**ctx.meta[_EMPTY_JSON], "diagnostics": diagnostics_json(diagnostics)})
        return
    lines = [*diagnostic_lines(diagnostics), [f"{tally(diagnostics)}; nothing was written."]]
    (show if ctx.invoked_subcommand == "build" else say)(lines)


def report_failure(ctx: click.Context, message: str) -> None:
    if _EMPTY_JSON in ctx.meta:
        show_json({**ctx.meta[_EMPTY_JSON], "error": message})
    say_error(message)


def _write(lines: Iterable[Line], stream: TextIO) -> None:
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    click.echo("".join(paint(line, colour) + "\n" for line in lines), stream, nl=False)
