"""promptc build: compiles the sources into the build folder, or checks that it matches them."""

import click

from promptc.cli import streams
from promptc.cli.sources import compile_all, current_project, repository_prefix
from promptc.diagnostics.model import Refusal
from promptc.present import build as reports
from promptc.present import diagnostics
from promptc.project.build import Build
from promptc.project.config import Project
from promptc.project.output import Changes, check_build, write_build
from promptc.project.typed_file import require_room, typed_file, typed_state, write_typed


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
    try:
        project = current_project()
        built = compile_all(project)
    except Refusal as refusal:
        streams.report_refusal(ctx, refusal.diagnostics)
        if form == "text":
            streams.show([diagnostics.further_reading(refusal.diagnostics)])
        ctx.exit(streams.FINDINGS)
    module = typed_file(project) or ""
    if check:
        files = check_build(project, built)._asdict()
        state = typed_state(project, module, _typed_text(built)) if module else "unchanged"
        details = reports.stale_lines(project.out, files)
        outcome = reports.check_line(project.out, files, module if state != "unchanged" else "")
    else:
        changes, state = write_all(project, built)
        files = changes._asdict()
        details = list(reports.prefix_lines(built.manifest, set(files["written"])))
        outcome = reports.written_line(built.manifest, project.out, files)
    details += reports.typed_change(module, state)
    module_is_stale = check and state != "unchanged"

    if form == "json":
        found = diagnostics.diagnostics_json(built.diagnostics)
        prompts = reports.manifest_json(built.manifest)
        types = {"types": {"file": module, "state": state}} if module else {}
        streams.show_json({"diagnostics": found, "prompts": prompts, **files, **types})
    elif form == "markdown":
        streams.show_markup(diagnostics.diagnostics_markdown(built.diagnostics, outcome, details))
    elif form == "github":
        prefix = repository_prefix()
        streams.show_markup(diagnostics.diagnostics_annotations(built.diagnostics, prefix))
        streams.show_markup(reports.stale_annotations(prefix + project.out, files if check else {}))
        if module_is_stale:
            streams.show_markup([reports.stale_annotation(prefix + module, state)])
        streams.say([outcome])
    else:
        streams.show([*diagnostics.diagnostic_lines(built.diagnostics), *details, outcome])
    if module_is_stale or (check and any(files.values())):
        ctx.exit(streams.FINDINGS)


def write_all(project: Project, built: Build) -> tuple[Changes, str]:
    """Writes the build, and the typed module if the project has one. Gives that module's state."""
    module = typed_file(project)
    if not module:
        return write_build(project, built), "unchanged"
    require_room(project, module)
    return write_build(project, built), write_typed(project, module, _typed_text(built))


def _typed_text(built: Build) -> str:
    from promptc.adopt.typed import typed_module

    return typed_module(built.manifest, built.artifacts)
