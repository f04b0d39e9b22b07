"""The project that a command works on, compiled from its current sources."""

from pathlib import Path

from promptc.diagnostics.model import Refusal, has_errors
from promptc.project.build import Build, compile_project
from promptc.project.config import Project, find_project


def current_project() -> Project:
    return find_project(Path.cwd())


def compile_all(project: Project) -> Build:
    """Raises Refusal if any prompt has an error."""
    build = compile_project(project)
    if has_errors(build.diagnostics):
        raise Refusal(*build.diagnostics)
    return build


def out_folder(project: Project) -> str:
    """The build folder as reports name it: from the project's root, like any source."""
    inside = project.out_dir.is_relative_to(project.root)
    return (project.out_dir.relative_to(project.root) if inside else project.out_dir).as_posix()
