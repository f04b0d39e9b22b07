"""Builds a scratch project in this process or in another, and looks at what it wrote."""

import os
import subprocess
import sys

from promptc.diagnostics.model import has_errors
from promptc.project.build import compile_project
from promptc.project.config import find_project
from promptc.project.output import write_build
from tests.projects import REPOSITORY


def build(project):
    found = find_project(project.root)
    built = compile_project(found)
    assert not has_errors(built.diagnostics), built.diagnostics
    return write_build(found, built)


def errors(project):
    return [found for found in project.diagnostics() if found["severity"] == "error"]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def start(folder, *arguments, python=sys.executable, env=None, **options):
    """Starts Python with these arguments, or else `promptc build`."""
    return subprocess.Popen(
        [python, *(arguments or ("-m", "promptc", "build"))],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(REPOSITORY), **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        **options,
    )


def finish(process, code=0):
    output = process.communicate(timeout=120)[0].decode(errors="replace")
    assert process.returncode == code, output
    return output


def git(folder, *arguments, check=True):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    command = ["git", *identity, "-c", "init.defaultBranch=main", *arguments]
    return subprocess.run(command, cwd=folder, env=env, check=check, capture_output=True, text=True)


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Change")
