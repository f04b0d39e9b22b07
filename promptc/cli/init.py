"""promptc init: starts a working project from the files in starter/."""

import os
import shlex
from importlib.resources import files
from pathlib import Path

import click

from promptc.cli import streams
from promptc.present.lines import Line, Styled, table
from promptc.project.config import CONFIG_FILE
from promptc.project.starting import out_folder, source_folder

_STARTER = ("partials/guidelines.md", "assistant@1.prompt.j2")
_STARTER_STEPS = (
    ("promptc explain assistant", "see what is cached, and why"),
    ('promptc render assistant --set question="Hi"', "print a request"),
    ("promptc diff", "after an edit, see which caches it burns"),
)


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Start a project here, or in FOLDER.

    Overwrites nothing. In an existing project, it keeps clear of a build/ that git ignores or
    another tool uses.

    \b
    Examples:
      promptc init
      promptc init services/support
    """
    if os.path.lexists(folder / CONFIG_FILE):
        streams.show([[f"{folder / CONFIG_FILE} is already there, so nothing was written."]])
        return
    folder.mkdir(parents=True, exist_ok=True)
    source, out = source_folder(folder), out_folder(folder)
    chosen = {key: it for key, it in (("source", source), ("out", out)) if it.reason}
    settings = "".join(f'{key} = "{it.name}"  # {it.reason}\n' for key, it in chosen.items())

    starter, sources = files("promptc.cli") / "starter", folder / source.name
    contents = {sources / name: (starter / "prompts" / name).read_bytes() for name in _STARTER}
    if any(map(os.path.lexists, contents)) or any(sources.glob("**/*.prompt.j2")):
        contents = {}
    steps = [("promptc build", f"compile the prompts into {out.name}/, which you commit")]
    steps += _STARTER_STEPS if contents else ()
    # The config comes last: it is what makes a second `init` stop.
    config = (starter / CONFIG_FILE).read_bytes()
    contents[folder / CONFIG_FILE] = f"{settings}\n".lstrip().encode() + config
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)

    if folder.resolve() != Path.cwd().resolve():
        steps.insert(0, (f"cd {shlex.quote(str(folder))}", ""))
    lines: list[Line] = [[Styled("Created", "good"), f" {path}"] for path in reversed(contents)]
    lines += [[f'Chose {key} = "{it.name}": {it.reason}.'] for key, it in chosen.items()]
    rows: list[Line] = [[Styled(command, "strong"), purpose] for command, purpose in steps]
    streams.show([*lines, [], ["Next:"], *table(rows, indent="  ")])
