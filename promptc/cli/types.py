"""promptc types: writes the module with which type checkers know the prompts."""

from pathlib import Path

import click

from promptc.adopt.typed import typed_module
from promptc.cli import streams
from promptc.cli.sources import compile_all, current_project
from promptc.present.build import typed_lines
from promptc.project.typed_file import choose_file, remember_file, write_typed


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@streams.format_option()
def types(file: Path | None, as_json: bool) -> None:
    """Write a typed module, for mypy, pyright and editors.

    With its load() in place of promptc's, they catch a wrong prompt name, a missing input and a
    bad choice. FILE is prompt_types.py unless you name another, which promptc.toml then records.
    From then on `promptc build` keeps it up to date, and `build --check` fails if it is stale.

    \b
    Examples:
      promptc types
      promptc types src/shop/prompts.py
    """
    project = current_project()
    name = choose_file(project, file)
    built = compile_all(project)
    state = write_typed(project, name, typed_module(built.manifest, built.artifacts))
    remembered = remember_file(project, name)
    if as_json:
        streams.show_json({"file": name, "state": state, "added_to_config": remembered})
    else:
        streams.show(typed_lines(name, state, remembered))
