"""The folder that a template's includes are named from, as the compiler's source files."""

import os
from collections import ChainMap
from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path

from promptc.adopt.include_names import Pattern, Slot
from promptc.adopt.originals import shown
from promptc.compiler.sources import MAX_FILE_BYTES, SourceFiles, canonical_name
from promptc.project.folders import FolderStore


class Library:
    """A `Store`: a folder, or none, and files that exist only in memory."""

    def __init__(self, root: Path | None) -> None:
        self.folder = shown(root or Path())
        self._disk = FolderStore(root, self.folder, limit=MAX_FILE_BYTES) if root else None
        self.on_disk = self._disk.paths if self._disk else {}
        self.links: Collection[str] = self._disk.links if self._disk else ()
        self.in_memory: dict[str, bytes] = {}
        self.names: Collection[str] = ChainMap(self.in_memory, self.on_disk)
        self.files = SourceFiles(self)
        self._numbers = count()

    def read(self, name: str) -> bytes:
        if name in self.in_memory or not self._disk:
            return self.in_memory[name]
        return self._disk.read(name)

    def add(self, source: str) -> str:
        """Gives each draft of a prompt a name of its own, since `files` reads a name only once."""
        name = f"<draft {next(self._numbers)}>"
        self.in_memory[name] = source.encode()
        return name

    def location(self, name: str) -> Path:
        return Path(os.fsdecode(self.on_disk[name]))


def root_for(template: Path, top: Path, patterns: Collection[Pattern]) -> Path:
    """The folder from which most of its includes are found. Of equals, the one nearest `top`."""
    roots = list(_candidates(template, top))
    scores = [sum(_is_found(root, pattern) for pattern in patterns) for root in roots]
    return roots[scores.index(max(scores))] if any(scores) else template.parent


def _candidates(template: Path, top: Path) -> Iterator[Path]:
    yield from (folder for folder in reversed(template.parents) if folder.is_relative_to(top))
    # Above the path that was given, but never above the working folder.
    if not top.is_absolute():
        yield from top.parents


def _is_found(root: Path, pattern: Pattern) -> bool:
    first = pattern[0] if pattern else ""
    if isinstance(first, Slot):
        return False
    name = canonical_name(first if len(pattern) == 1 else first.rpartition("/")[0])
    # Unlike Path.exists, this takes a name of any length.
    return bool(name) and os.path.exists(root / name)  # noqa: PTH110
