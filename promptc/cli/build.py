"""promptc build: compiles the sources into the build folder, or checks that it matches them."""

import click

from promptc.cli import streams
from promptc.cli.sources import compile_all, current_project, out_folder
from promptc.present.build import check_lines, manifest_json, prefix_lines, written_line
from promptc.present.diagnostics import diagnostic_lines, diagnostics_json
from promptc.project.output import check_build, write_build


@click.command()
@click.option("--check", is_flag=True, help="Write nothing; fail if the build is out of date.")
@streams.format_option("diagnostics")
@click.pass_context
def build(ctx: click.Context, check: bool, as_json: bool) -> None:
    """Compile the prompts, and show their cached prefixes.

    \b
    Examples:
      promptc build
      promptc build --check      in CI
    """
    project = current_project()
    built = compile_all(project)
    folder = out_folder(project)
    if check:
        staleness = check_build(project, built)
        files = {
            "stale": staleness.stale,
            "missing": staleness.missing,
            "orphaned": staleness.orphaned,
        }
        lines = list(check_lines(folder, files))
    else:
        changes = write_build(project, built)
        files = {
            "written": changes.written,
            "unchanged": changes.unchanged,
            "removed": changes.removed,
        }
        lines = [
            *prefix_lines(built.manifest, set(changes.written)),
            written_line(built.manifest, folder, files),
        ]
    if as_json:
        diagnostics = diagnostics_json(built.diagnostics)
        streams.show_json(
            {"diagnostics": diagnostics, "prompts": manifest_json(built.manifest), **files}
        )
    else:
        streams.show([*diagnostic_lines(built.diagnostics), *lines])
    if check and any(files.values()):
        ctx.exit(streams.FINDINGS)
