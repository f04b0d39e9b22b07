"""Chooses the folders of a new project, so that they suit what is already there."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple


class Folder(NamedTuple):
    name: str
    # Why it is not the default.
    reason: str = ""


def source_folder(root: Path) -> Folder:
    setup = _setuptools_files(root)
    # With no src/ and no list of packages, it takes each folder with a Python name for one.
    discovers = setup is not None and not re.search(r"packages|py.modules|package.dir", setup)
    if discovers and not any((root / name).exists() for name in ("src", "prompts")):
        return Folder("prompt-sources", "setuptools would take prompts/ for a package")
    return Folder("prompts")


def out_folder(root: Path) -> Folder:
    if _is_ignored(root, "build"):
        reason = "git ignores build/, and artifacts are meant to be committed"
    elif _setuptools_files(root) is not None:
        reason = "setuptools writes into build/, and it is often deleted"
    elif (root / "build").is_file() or any(root.glob("build/*")):
        reason = "build/ is in use"
    else:
        return Folder("build")
    return Folder("prompt-artifacts", reason)


def _setuptools_files(root: Path) -> str | None:
    """The text of the files that configure setuptools, if that is what builds this project."""
    pyproject, *others = (
        _read(root / name) for name in ("pyproject.toml", "setup.py", "setup.cfg")
    )
    backend = re.search(r"^\s*build-backend\s*=\s*.(\w+)", pyproject, re.MULTILINE)
    is_package = (
        "[project]" in pyproject or (root / "setup.py").exists() or "[metadata]" in others[1]
    )
    uses_it = backend[1] == "setuptools" if backend else is_package
    return "".join((pyproject, *others)) if uses_it else None


def _is_ignored(root: Path, name: str) -> bool:
    try:
        asked = ["git", "check-ignore", "--quiet", f"{name}/manifest.json"]
        answer = subprocess.run(asked, cwd=root, capture_output=True).returncode
    except OSError:
        answer = -1
    if answer in (0, 1):
        return answer == 0
    # Not a repository yet, but its .gitignore says what it will be.
    pattern = rf"^(/|\*\*/)?{name}(/\**)?\s*$"
    return bool(re.search(pattern, _read(root / ".gitignore"), re.MULTILINE))


def _read(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
