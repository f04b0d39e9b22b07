"""Where a project keeps its typed module, and whether that file is up to date."""

import json
import os
import re
from pathlib import Path

from promptc.project.config import CONFIG_FILE, Project, ProjectError, require_inside
from promptc.project.replacing import replace_text

DEFAULT_FILE = "prompt_types.py"
MARK = "# Written by `promptc types`, and kept up to date by `promptc build`. Do not edit."
# Editors look for their schema directive on the first line.
_CONFIG_START = re.compile(r"(\ufeff?)(?:(#:schema[^\r\n]*)\r?\n?)?")


def typed_file(project: Project) -> str | None:
    """From the root: the file that promptc.toml names, or the default one if promptc wrote it."""
    if project.types:
        return project.types
    return DEFAULT_FILE if MARK in _read(project.path(DEFAULT_FILE)) else None


def typed_state(project: Project, name: str, text: str) -> str:
    """One of "missing", "stale" and "unchanged"."""
    path = project.path(name)
    return "unchanged" if _read(path) == text else "stale" if path.exists() else "missing"


def require_room(project: Project, name: str) -> None:
    """Raises ProjectError unless the module can be written there with nothing lost."""
    path = project.path(name)
    if path.is_relative_to(project.root):
        require_inside(project.root, path)
    text = _read(path)
    if path.is_symlink() or path.is_dir() or (text.strip() and MARK not in text):
        raise ProjectError(
            f"{name} is in the way, and promptc did not write it; "
            "move it, or give the typed module another file"
        )


def write_typed(project: Project, name: str, text: str) -> str:
    """Gives "written" or "unchanged". Raises ProjectError."""
    require_room(project, name)
    if typed_state(project, name, text) == "unchanged":
        return "unchanged"
    project.path(name).parent.mkdir(parents=True, exist_ok=True)
    replace_text(project.path(name), text)
    return "written"


def choose_file(project: Project, given: Path | None) -> str:
    """The module's name from the root. Raises ProjectError if builds would keep another one."""
    kept = typed_file(project)
    if given is None:
        return kept or DEFAULT_FILE
    name = Path(os.path.relpath(given.parent.resolve() / given.name, project.root)).as_posix()
    if given.suffix != ".py" or not name.isprintable() or "\\" in name:
        raise ProjectError(f"{given} is not a module's file; name one such as app/{DEFAULT_FILE}")
    if kept not in (None, name):
        repair = f"change `types` in {CONFIG_FILE}" if project.types else "delete it first"
        raise ProjectError(f"the typed module is {kept}; to move it, {repair}")
    return name


def remember_file(project: Project, name: str) -> bool:
    """Adds `types` to promptc.toml if builds would not find the module, and says whether it did."""
    if typed_file(project) == name:
        return False
    path = (project.root / CONFIG_FILE).resolve()
    saved = path.read_bytes().decode()
    newline = "\r\n" if "\r\n" in saved else "\n"
    start = _CONFIG_START.match(saved)
    assert start
    directive = start[2] + newline if start[2] else ""
    setting = f"types = {json.dumps(name, ensure_ascii=False)}{newline}"
    replace_text(path, start[1] + directive + setting + saved[start.end() :])
    return True


def _read(path: Path) -> str:
    """As promptc wrote it, whatever a checkout or an editor did to its line ends."""
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
