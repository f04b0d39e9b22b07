"""promptc explain: draws a prompt's prefix."""

from pathlib import Path

import click

from promptc.analysis import explain as analysis
from promptc.cli import streams
from promptc.cli.sources import compile_all, current_project, ref_argument
from promptc.compiler.sources import SourceFiles
from promptc.diagnostics.model import Refusal
from promptc.diagnostics.rules import RULES
from promptc.present.explain import explain_json, explain_lines
from promptc.project.build import compile_one
from promptc.project.catalogue import Catalogue
from promptc.project.config import ProjectError
from promptc.project.folders import source_store


@click.command()
@ref_argument
@click.option(
    "--html",
    "page",
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Write a page with the whole text, coloured by lifetime.",
)
@streams.format_option("segments", "breakpoints")
@click.pass_context
def explain(ctx: click.Context, ref: str, page: str | None, as_json: bool) -> None:
    """Draw a prompt's segments and breakpoints, with their reasons.

    If REF is no prompt's name but a rule's, explains that rule.

    \b
    Examples:
      promptc explain support
      promptc explain support@canary --html support.html
    """
    if page and as_json:
        raise click.UsageError("choose one of --html and --format json")
    if ref in RULES and not page and not _is_prompt(ref):
        from promptc.cli.rule import rule

        ctx.invoke(rule, name=ref, as_json=as_json)
        return None
    project = current_project()
    compiled = compile_one(project, ref)
    others = compile_all(project, strict=False).artifacts.values()
    explanation = analysis.explain(compiled, others)
    if as_json:
        return streams.show_json(explain_json(explanation))
    if not page:
        return streams.show(explain_lines(explanation))
    from promptc.present.explain_page import explain_page

    html = explain_page(explanation)
    if page == "-":
        return streams.show_markup([html])
    Path(page).write_bytes(f"{html}\n".encode())
    streams.say([[f"Wrote {page}."]])


def _is_prompt(name: str) -> bool:
    """A rule is most wanted where the project is faulty, so that is no obstacle."""
    try:
        project = current_project()
        return name in Catalogue(project, SourceFiles(source_store(project))).prompts
    except (ProjectError, Refusal):
        return False
