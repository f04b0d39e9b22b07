"""The project that prompts are imported into. Nothing that is there is ever replaced."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from promptc.compiler.sources import SourceFiles
from promptc.project.catalogue import SUFFIX, Catalogue
from promptc.project.config import (
    CONFIG_FILE,
    ProjectError,
    find_project,
    find_root,
    read_project,
)
from promptc.project.folders import FolderStore
from promptc.project.starting import out_folder, source_folder


class Destination:
    def __init__(self, folder: Path | None) -> None:
        """The project in `folder`, or else the nearest one. Where there is none, a new one."""
        root = (folder or _nearest_root()).resolve()
        # The bytes of a promptc.toml that is yet to be written.
        self.new_config = None if os.path.lexists(root / CONFIG_FILE) else _config_for(root)
        self.project = (
            read_project(root, self.new_config) if self.new_config else find_project(root)
        )
        project = self.project
        if not project.source_dir.resolve().is_relative_to(root) or project.source_dir.is_file():
            raise ProjectError(f"{project.source_dir} is not a folder inside the project")
        self._store = FolderStore(project.source_dir, project.source, project.out_dir)
        prompts = Catalogue(project, SourceFiles(self._store)).prompts
        self._prompts = {name.casefold(): versions for name, versions in prompts.items()}
        self._spellings = {n.casefold(): n for n in (*self._store.names, *self._store.folders)}
        # By name from the source folder.
        self.new_files: dict[str, bytes] = {}

    def has(self, name: str) -> bool:
        return name in self._store.names or name in self.new_files

    def objection(self, name: str, data: bytes) -> str | None:
        """Why that file cannot stand in the source folder, if it cannot."""
        shown = f"{self.project.source}/{name}"
        for part in _with_folders(name):
            if (taken := self._spellings.get(part.casefold(), part)) != part:
                return f"{shown} and {self.project.source}/{taken} differ only in case"
            if part in self._store.links or (part != name and self.has(part)):
                return f"{self.project.source}/{part} is in the way of {shown}"
        if self.has(name):
            there = self.new_files[name] if name in self.new_files else self._store.read(name)
            return None if there == data else f"{shown} is taken by a file with other content"
        if name.casefold() in self._spellings or os.path.lexists(self.project.path(shown)):
            return f"{shown} is taken"
        if self.project.path(shown).is_relative_to(self.project.out_dir):
            return f"{shown} would be in the build folder"
        if name.endswith(SUFFIX) and name.removesuffix(SUFFIX).casefold() in self._prompts:
            return f"the project has a prompt named {name.removesuffix(SUFFIX)} already"
        return None

    def add(self, files: Mapping[str, bytes]) -> None:
        for name, data in files.items():
            if not self.has(name):
                self.new_files[name] = data
                self._spellings |= {part.casefold(): part for part in _with_folders(name)}

    def planned(self) -> dict[Path, bytes]:
        """In the order of writing: an interrupted import leaves no prompt without its partials."""
        project = self.project
        names = sorted(self.new_files, key=lambda name: (name.endswith(SUFFIX), name))
        files = {project.path(f"{project.source}/{n}"): self.new_files[n] for n in names}
        if files and self.new_config:
            return {project.root / CONFIG_FILE: self.new_config, **files}
        return files

    def write(self) -> None:
        for path, data in self.planned().items():
            path.parent.mkdir(parents=True, exist_ok=True)
            file = path.open("xb")
            try:
                with file:
                    file.write(data)
            except BaseException:
                # Half a file would stand in the way of the next attempt.
                path.unlink()
                raise


def _nearest_root() -> Path:
    try:
        return find_root(Path.cwd())
    except ProjectError:
        return Path.cwd()


def _config_for(root: Path) -> bytes:
    folders = {"source": source_folder(root), "out": out_folder(root)}
    lines = [f'{key} = "{it.name}"  # {it.reason}\n' for key, it in folders.items() if it.reason]
    lines += ["# Until a model is named here, each request needs model=.\n"]
    return "".join([*lines, '# model = "anthropic/claude-sonnet-5-6"\n']).encode()


def _with_folders(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition("/")[0]
