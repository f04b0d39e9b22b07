"""promptc render: prints a request, or a batch file."""

import base64
import json
import sys
from typing import IO, Any

import click

from promptc.cli import streams
from promptc.cli.batch import Batch
from promptc.cli.inputs import input_options, load_prompt, read_inputs
from promptc.cli.sources import current_project, ref_argument
from promptc.errors import InputError
from promptc.project.build import compile_one
from promptc.providers.models import API_NAMES, rules_for


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name} is not an encoding; try utf-16 or cp1252") from None
    return name


@click.command()
@ref_argument
@click.option("--to", "api", type=click.Choice(API_NAMES), help="By default, the model's own API.")
@click.option("--model", metavar="NAME", help="Instead of the prompt's own.")
@input_options
@click.option(
    "--each", type=click.File("rb"), metavar="ROWS", help="JSON Lines or CSV, to a batch."
)
@click.option("--id", "id_column", metavar="NAME", help="The column that gives each custom_id.")
@click.option("--ignore", multiple=True, metavar="NAME", help="A column to leave out, unremarked.")
@click.option("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="Of the rows.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "text"]),
    default="json",
    help="The SDK's arguments, or only the messages' text.",
)
def render(
    ref: str,
    api: str | None,
    model: str | None,
    filters: dict[str, str],
    each: IO[bytes] | None,
    id_column: str | None,
    ignore: tuple[str, ...],
    encoding: str,
    form: str,
    **given: Any,
) -> None:
    """Print a request, or a batch file with one for each row.

    Renders the sources as they are now, and sends nothing.

    \b
    Examples:
      promptc render support --inputs case.json --set lang=tr
      promptc render support@canary --inputs case.json --format text
      promptc render evals/grade --each rows.csv > batch.jsonl
    """
    artifact = compile_one(current_project(), ref).artifact
    assert artifact
    prompt, values = load_prompt(artifact, filters), read_inputs(artifact, **given)
    if form == "text":
        if each:
            raise click.UsageError("a batch file is JSON; leave out --format text")
        return _print(prompt.render(**values).text)
    if not (model or artifact.model):
        repair = "add --model, or set model in promptc.toml; --format text needs none"
        raise InputError(f"{artifact.ref} names no model; {repair}")
    api = api or rules_for(model or artifact.model).api
    if each:
        return Batch(prompt, api, model, values, id_column, ignore).write(each, encoding)
    arguments = prompt.render(**values).to(api, **({"model": model} if model else {}))
    _print(json.dumps(arguments, indent=2, ensure_ascii=False, default=_base64))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _print(text: str) -> None:
    """Byte for byte, but for a terminal, on which no character may act."""
    if sys.stdout.isatty():
        streams.show([line] for line in text.split("\n"))
    else:
        streams.show_markup([text])
