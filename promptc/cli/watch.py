"""promptc build --watch: builds on each save, and says what that edit burns."""

import time
from contextlib import suppress
from pathlib import Path

import click

from promptc.cli import streams
from promptc.cli.build import write_all
from promptc.cli.diff import compare_with
from promptc.cli.sources import compile_all, current_project
from promptc.diagnostics.model import Refusal
from promptc.errors import LoadError, PromptcError
from promptc.present.build import written_line
from promptc.present.diagnostics import diagnostic_lines
from promptc.present.diff import Report, diff_lines
from promptc.present.lines import Styled
from promptc.project.config import find_root
from promptc.project.snapshots import current_build
from promptc.project.watching import watch


def build_on_save() -> None:
    """Runs until it is interrupted, whatever is wrong with the sources meanwhile."""
    saves = watch(find_root(Path.cwd()))
    with suppress(KeyboardInterrupt):
        for _ in saves:
            try:
                _build()
            except Refusal as refusal:
                streams.report_refusal(click.get_current_context(), refusal.diagnostics)
            except BrokenPipeError:
                raise
            except (PromptcError, OSError) as error:
                streams.say_error(str(error))
            waiting = f"{time.strftime('%X')} Watching for changes; Ctrl-C stops."
            streams.say([[Styled(waiting, "quiet")], []])


def _build() -> None:
    project = current_project()
    built = compile_all(project)
    lines = list(diagnostic_lines(built.diagnostics))
    # A damaged build has no verdict, and is about to be replaced.
    with suppress(LoadError):
        if old := current_build(project):
            report = Report(compare_with(project, old, built), f"Compared with {project.out}/.")
            lines += diff_lines(report)
    changes, _ = write_all(project, built)
    streams.show([*lines, written_line(built.manifest, project.out, changes._asdict())])
