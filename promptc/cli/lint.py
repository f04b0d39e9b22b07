"""promptc lint: reviews existing templates, with no project and no headers."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from promptc.artifact.model import LIFETIMES
from promptc.cli import streams
from promptc.diagnostics.model import has_errors

if TYPE_CHECKING:
    from promptc.adopt.model import Hints

_Command = TypeVar("_Command", bound=Callable[..., Any])
_SWITCHES = ("trim_blocks", "lstrip_blocks", "keep_trailing_newline")


def _lifetimes(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    pairs = {name: lifetime for name, _, lifetime in (pair.partition("=") for pair in given)}
    if not set(pairs.values()) <= set(LIFETIMES[1:]):
        raise click.BadParameter(f"write NAME=LIFETIME, with one of {', '.join(LIFETIMES[1:])}")
    return pairs


def _choices(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, list[str]]:
    if not all("=" in pair for pair in given):
        raise click.BadParameter("write it as NAME=A,B")
    return {name: values.split(",") for name, _, values in (pair.partition("=") for pair in given)}


def template_options(command: _Command) -> _Command:
    """Gives the command `path`, and the keywords that `hints_from` reads."""
    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    options = [
        click.argument("path", type=click.Path(exists=True, path_type=Path)),
        *(
            click.option(f"--{flag}/--no-{flag}", default=None, help="As the application sets it.")
            for flag in (name.replace("_", "-") for name in _SWITCHES)
        ),
        click.option(
            "--undefined",
            type=click.Choice(["lenient", "strict"]),
            help="strict if the application uses StrictUndefined.",
        ),
        click.option("--root", type=folder, help="The folder that includes are named from."),
    ]
    for flag, name, metavar, callback, purpose in (
        ("--match", "files", "GLOB", None, "Take these files for the templates."),
        ("--field", "fields", "GLOB", None, "Take these fields, by dotted key, for the templates."),
        ("--per", "lifetimes", "NAME=LIFETIME", _lifetimes, "How often an input changes."),
        ("--choices", "choices", "NAME=A,B", _choices, "The values of an input that names a file."),
    ):
        options.append(
            click.option(
                flag, name, multiple=True, metavar=metavar, callback=callback, help=purpose
            )
        )
    for option in reversed(options):
        command = option(command)
    return command


def hints_from(options: Mapping[str, Any]) -> "Hints":
    from promptc.adopt.model import Hints

    jinja = {name: options[name] for name in (*_SWITCHES, "undefined")}
    others = {name: value for name, value in options.items() if name not in jinja}
    return Hints({name: value for name, value in jinja.items() if value is not None}, **others)


@click.command()
@template_options
@streams.format_option("diagnostics", "templates", "skipped")
@click.pass_context
def lint(ctx: click.Context, /, path: Path, as_json: bool, **options: Any) -> None:
    """Find what breaks the cache in existing templates.

    PATH is a Jinja file, a YAML or TOML file that holds templates, a Prompty file, or a folder
    of them. It needs no project, writes nothing and guesses how often each input changes.

    \b
    Examples:
      promptc lint templates/
      promptc lint templates/system.j2 --per handbook=tenant
      promptc lint agents.yaml --field '*.instructions' --format json
    """
    from promptc.adopt.review import review_path
    from promptc.present import adopt as reports

    with streams.progress("Reviewing") as advance:
        review = review_path(path, hints_from(options), advance)
    if as_json:
        streams.show_json(reports.review_json(review))
    else:
        streams.show(reports.review_lines(review))
    if has_errors(finding.diagnostic for finding in review.findings):
        ctx.exit(streams.FINDINGS)
