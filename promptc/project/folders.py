"""A folder on disk, listed once and read without following a link out of it."""

import os
import sys
from collections.abc import Collection
from pathlib import Path
from unicodedata import normalize

from promptc.compiler.sources import MAX_FILE_BYTES
from promptc.project.config import Project, ProjectError


class FolderStore:
    """A `Store`. It leaves out hidden names, which is what editors and macOS give their litter."""

    def __init__(
        self, path: Path, folder: str, skip: Path | None = None, limit: int = sys.maxsize
    ) -> None:
        self.folder = folder
        self.links: set[str] = set()
        self.folders: set[str] = set()
        # Why some folders could not be listed.
        self.failures: list[OSError] = []
        # Bytes, so that names are UTF-8 in every locale.
        self.paths: dict[str, bytes] = {}
        self.names: Collection[str] = self.paths
        self._limit = limit
        self._list(os.fsencode(path), os.fsencode(skip or ""))

    def read(self, name: str) -> bytes:
        with open(self.paths[name], "rb", buffering=0) as file:  # noqa: PTH123
            if os.fstat(file.fileno()).st_size > self._limit:
                return file.read(self._limit + 1)
            return file.readall()

    def _list(self, top: bytes, skip: bytes) -> None:
        pending = [("", top)]
        while pending:
            prefix, path = pending.pop()
            try:
                entries = list(os.scandir(path))
            except OSError as failure:
                self.failures.append(failure)
                continue
            # A virtual environment holds other projects' prompts.
            if any(entry.name == b"pyvenv.cfg" for entry in entries) and prefix:
                continue
            for entry in entries:
                if entry.name.startswith(b".") or entry.path == skip:
                    continue
                name = prefix + normalize("NFC", entry.name.decode(errors="surrogateescape"))
                if entry.is_symlink():
                    self.links.add(name)
                elif entry.is_dir():
                    self.folders.add(name)
                    pending.append((name + "/", entry.path))
                    continue
                elif not entry.is_file():
                    continue
                # A second spelling of one name is kept apart, for the catalogue to refuse.
                self.paths[normalize("NFD", name) if name in self.paths else name] = entry.path


def source_store(project: Project) -> FolderStore:
    """Raises ProjectError unless all of the folder can be listed: a gap would prune its prompts."""
    store = FolderStore(project.source_dir, project.source, project.out_dir, MAX_FILE_BYTES)
    for failure in store.failures:
        raise ProjectError(
            f"the source folder {os.fsdecode(failure.filename)} cannot be listed: "
            f"{failure.strerror}; `source` in promptc.toml says where the prompts are"
        )
    return store


def out_store(project: Project) -> FolderStore:
    return FolderStore(project.out_dir, project.out)
