"""promptc build: compiles the sources into the build folder, or checks that it matches them."""

import click

from promptc.cli import streams
from promptc.cli.sources import compile_all, current_project, repository_prefix
from promptc.present import build as reports
from promptc.present import diagnostics
from promptc.project.output import check_build, write_build


@click.command()
@click.option("--check", is_flag=True, help="Write nothing; fail if the build is out of date.")
@click.option("--watch", is_flag=True, help="Build on each save, and say what the edit burns.")
@streams.format_option("diagnostics", review=True)
@click.pass_context
def build(ctx: click.Context, check: bool, watch: bool, form: str) -> None:
    """Compile the prompts, and show their cached prefixes.

    \b
    Examples:
      promptc build
      promptc build --watch
      promptc build --check --format github
    """
    if watch:
        from promptc.cli.watch import build_on_save

        if check or form != "text":
            raise click.UsageError("--watch goes with neither --check nor --format")
        return build_on_save()
    project = current_project()
    built = compile_all(project)
    if check:
        files = check_build(project, built)._asdict()
        details = reports.stale_lines(project.out, files)
        outcome = reports.check_line(project.out, files)
    else:
        files = write_build(project, built)._asdict()
        details = list(reports.prefix_lines(built.manifest, set(files["written"])))
        outcome = reports.written_line(built.manifest, project.out, files)

    if form == "json":
        found = diagnostics.diagnostics_json(built.diagnostics)
        prompts = reports.manifest_json(built.manifest)
        streams.show_json({"diagnostics": found, "prompts": prompts, **files})
    elif form == "markdown":
        streams.show_markup(diagnostics.diagnostics_markdown(built.diagnostics, outcome, details))
    elif form == "github":
        prefix = repository_prefix()
        streams.show_markup(diagnostics.diagnostics_annotations(built.diagnostics, prefix))
        streams.show_markup(reports.stale_annotations(prefix + project.out, files if check else {}))
        streams.say([outcome])
    else:
        streams.show([*diagnostics.diagnostic_lines(built.diagnostics), *details, outcome])
    if check and any(files.values()):
        ctx.exit(streams.FINDINGS)
