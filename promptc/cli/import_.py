"""promptc import: turns existing templates into prompts, and shows that they render the same."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import click

from promptc.cli import streams
from promptc.cli.lint import hints_from, template_options
from promptc.errors import InputError


@click.command("import")
@template_options
@click.option(
    "--inputs",
    type=click.File("rb"),
    multiple=True,
    metavar="FILE",
    help="Real inputs to compare on: an object or a list, in JSON, JSON Lines, YAML or TOML.",
)
@click.option(
    "--into",
    type=click.Path(file_okay=False, path_type=Path),
    help="The project's folder. By default the nearest project, or a new one here.",
)
@click.option("--dry-run", is_flag=True, help="Convert and compare, but write nothing.")
@streams.format_option("prompts", "left_out", "diagnostics", "skipped", "files")
@click.pass_context
def import_(
    ctx: click.Context,
    /,
    path: Path,
    inputs: Sequence[IO[bytes]],
    into: Path | None,
    dry_run: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Turn existing templates into prompts that render the same.

    PATH is a Jinja file, a YAML or TOML file that holds templates, a Prompty file, or a folder
    of them. Each is compared with what Jinja2 renders. Nothing is overwritten, and what cannot
    be carried over is listed.

    \b
    Examples:
      promptc import templates/ && promptc build
      promptc import templates/ --trim-blocks --inputs real-calls.jsonl
      promptc import chat.prompty --into services/support --dry-run
    """
    from promptc.adopt.destination import Destination
    from promptc.adopt.importing import plan_import
    from promptc.present import adopt as reports

    samples = [sample for file in inputs for sample in _samples(file)]
    destination = Destination(into)
    with streams.progress("Importing") as advance:
        result = plan_import(
            path, hints_from({**options, "samples": samples}), destination, advance
        )
    files = list(map(_shown, destination.planned()))
    if not dry_run:
        destination.write()
    if as_json:
        streams.show_json(reports.import_json(result, files))
    else:
        folder = _shown(destination.project.source_dir) + "/"
        streams.show(reports.import_lines(result, folder, files, dry_run))
    if result.left_out:
        ctx.exit(streams.FINDINGS)


def _shown(path: Path) -> str:
    return Path(os.path.relpath(path) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _samples(file: IO[bytes]) -> list[dict[str, Any]]:
    from promptc.cli.inputs import name_of, read_values
    from promptc.compiler.data_files import format_of

    form = format_of(name_of(file))
    data = read_values(file, "json" if form == "text" else form)
    samples = data if isinstance(data, list) else [data]
    if not all(isinstance(it, dict) and all(type(key) is str for key in it) for it in samples):
        example = '{"question": "..."}'
        raise InputError(f"{name_of(file)}: it must hold objects of inputs, such as {example}")
    return samples
