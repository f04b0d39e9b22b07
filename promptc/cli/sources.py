"""The project that a command works on, compiled from its current sources."""

from contextlib import suppress
from pathlib import Path

import click

from promptc.analysis.money_rules import with_money
from promptc.cli import streams
from promptc.compiler.settings import Settings
from promptc.diagnostics.model import Refusal, has_errors
from promptc.errors import PromptcError
from promptc.project.build import Build, compile_project
from promptc.project.config import Project, ProjectError, find_project, find_root


def current_project() -> Project:
    return find_project(Path.cwd())


def optional_project() -> Project | None:
    """For commands that need no project, but follow its models and prices if there is one."""
    try:
        return current_project()
    except ProjectError:
        return None


def current_settings() -> Settings:
    project = optional_project()
    return project.settings if project else Settings()


def compile_all(project: Project, strict: bool = True) -> Build:
    """Raises Refusal if any prompt has an error, unless that is not `strict`."""
    with streams.progress("Compiling") as advance:
        build = compile_project(project, with_money, advance)
    if strict and has_errors(build.diagnostics):
        raise Refusal(*build.diagnostics)
    return build


def repository_prefix() -> str:
    """The path from the top of the git repository to the project, as annotations need it."""
    root = find_root(Path.cwd())
    top = next((at for at in (root, *root.parents) if (at / ".git").exists()), root)
    return "".join(f"{part}/" for part in root.relative_to(top).parts)


def _complete_ref(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    from promptc.compiler.sources import SourceFiles
    from promptc.project.catalogue import Catalogue
    from promptc.project.folders import source_store

    refs: list[str] = []
    with suppress(PromptcError, Refusal, OSError):
        project = current_project()
        for name, versions in Catalogue(
            project, SourceFiles(source_store(project))
        ).prompts.items():
            refs += [name, *(f"{name}@{tag}" for tag in (*versions, *project.labels.get(name, ())))]
    return [ref for ref in refs if ref.startswith(start)]


# A prompt's name, with or without @version or @label, which the shell can complete.
ref_argument = click.argument("ref", shell_complete=_complete_ref)
