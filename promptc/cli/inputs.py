"""The options that give a prompt its inputs and its filters."""

import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

import click

from promptc.artifact.model import Artifact
from promptc.cli.values import Values
from promptc.compiler.data_files import format_of, parse
from promptc.compiler.sources import MAX_FILE_BYTES, decode
from promptc.diagnostics.model import Refusal
from promptc.errors import InputError
from promptc.runtime.prompt import Prompt

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _pairs(_: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    if not all("=" in pair for pair in given):
        raise click.BadParameter(f"write it as {option.metavar}")
    return dict(pair.split("=", 1) for pair in given)


def input_options(command: _Command) -> _Command:
    """Gives the command `inputs`, `texts` and `text_files` for `read_inputs`, and `filters`."""
    for flag, name, metavar, purpose in (
        ("--filter", "filters", "NAME=MODULE:FUNCTION", "One of the application's filters."),
        ("--set-file", "text_files", "NAME=FILE", "One input, from a file's text."),
        ("--set", "texts", "NAME=VALUE", "One input, read as its type. Wins over --inputs."),
    ):
        option = click.option(
            flag, name, multiple=True, callback=_pairs, metavar=metavar, help=purpose
        )
        command = option(command)
    purpose = "Inputs in JSON, TOML or YAML; - reads JSON from standard input."
    return click.option("--inputs", type=click.File("rb"), metavar="FILE", help=purpose)(command)


def read_inputs(
    artifact: Artifact,
    inputs: IO[bytes] | None,
    texts: Mapping[str, str],
    text_files: Mapping[str, str],
) -> dict[str, Any]:
    values = {}
    if inputs:
        form = format_of(name_of(inputs))
        data = read_values(inputs, form if form in ("toml", "yaml") else "json")
        try:
            values = Values(artifact, folder_of(inputs)).from_data(data)
        except InputError as error:
            raise InputError(f"{name_of(inputs)}: {error}") from None
    read = {}
    for name, path in text_files.items():
        with Path(path).open("rb") as file:
            read[name] = read_values(file, "text")
    return values | Values(artifact).from_text({**read, **texts})


def load_prompt(artifact: Artifact, filters: Mapping[str, str]) -> Prompt:
    if missing := [name for name in artifact.filters if name not in filters]:
        repair = f"add --filter {missing[0]}=MODULE:FUNCTION"
        raise InputError(f"{artifact.ref} calls the application's filter {missing[0]!r}; {repair}")
    if filters:
        # As `python -m` does.
        sys.path.insert(0, str(Path.cwd()))
    try:
        functions = {name: pkgutil.resolve_name(place) for name, place in filters.items()}
    except Exception as error:
        raise InputError(f"--filter cannot be imported: {type(error).__name__}: {error}") from None
    return Prompt(artifact, functions)


def name_of(file: IO[bytes]) -> str:
    return str(getattr(file, "name", "<stdin>"))


def folder_of(file: IO[bytes]) -> Path:
    return Path(name_of(file)).absolute().parent.resolve()


def read_values(file: IO[bytes], form: str) -> Any:
    try:
        return parse(decode(file.read(MAX_FILE_BYTES + 1), name_of(file)), form, None, False)
    except Refusal as refusal:
        fault = refusal.diagnostics[0]
        repair = fault.help.partition("; [data]")[0]
        raise InputError(f"{fault.file}:{fault.line}: {fault.message}; {repair}") from None
