"""Brings the build folder into line with a build, or says how it differs.

The folder is often shared with other tools, and applications load from it meanwhile. So only files
that promptc wrote are replaced or removed, and each is replaced whole.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from promptc.artifact.codec import is_artifact
from promptc.artifact.json_text import canonical
from promptc.artifact.manifest import MANIFEST_FILE
from promptc.artifact.manifest_codec import is_manifest, load_manifest
from promptc.errors import LoadError
from promptc.project.build import Build
from promptc.project.built_files import listed_files, looks_like_artifact, read_built
from promptc.project.config import Project, ProjectError
from promptc.project.folders import FolderStore, out_store
from promptc.project.snapshots import keep_as_previous

_STAGING = ".promptc-staging-"
_ATTRIBUTES_FILE = ".gitattributes"
_ATTRIBUTES = b"""\
# Keeps git from changing the line ends of what promptc writes.
/.gitattributes -text
/manifest.json -text
*@*.json -text
"""


class Staleness(NamedTuple):
    """Names from the build folder."""

    stale: list[str]
    missing: list[str]
    orphaned: list[str]


class Changes(NamedTuple):
    """Names from the build folder."""

    written: list[str]
    unchanged: list[str]
    removed: list[str]


def check_build(project: Project, build: Build) -> Staleness:
    return _Folder(out_store(project)).compare(build.files)


def write_build(project: Project, build: Build) -> Changes:
    """Raises ProjectError, or OSError as on a full disk, before it has replaced anything."""
    with _locked(project.out_dir):
        folder = _Folder(out_store(project))
        stale, missing, orphaned = folder.compare(build.files)
        folder.require_room(stale, missing)
        changed = {*stale, *missing}
        writes = {name: data for name, data in build.files.items() if name in changed}
        changes = Changes(list(writes), [n for n in build.files if n not in changed], orphaned)
        if not os.path.lexists(project.out_dir / _ATTRIBUTES_FILE):
            writes = {_ATTRIBUTES_FILE: _ATTRIBUTES, **writes}
        # Where case is ignored, removing "A" after writing "a" would remove "a".
        folded = {name.casefold() for name in changed}
        with _staged(project.out_dir, writes) as staged:
            if MANIFEST_FILE in stale:
                keep_as_previous(project, folder.store, build)
            folder.remove([name for name in orphaned if name.casefold() in folded])
            for name, path in staged.items():
                target = project.path(f"{project.out}/{name}")
                _make_folder(target.parent)
                path.replace(target)
        folder.remove([name for name in orphaned if name.casefold() not in folded])
        build.save_cache()
    return changes


class _Folder:
    """The build folder as it stands, and which of its files are promptc's."""

    def __init__(self, store: FolderStore) -> None:
        self.store = store

    def compare(self, files: Mapping[str, bytes]) -> Staleness:
        names = self.store.names
        return Staleness(
            stale=[n for n, data in files.items() if n in names and self._read(n) != data],
            missing=[name for name in files if name not in names],
            orphaned=sorted(
                name
                for name in names
                if name not in files and looks_like_artifact(name) and self._is_orphan(name)
            ),
        )

    def require_room(self, stale: list[str], missing: list[str]) -> None:
        blocked = [name for name in stale if not self._may_replace(name)]
        # A file or a link where a folder is needed, or a folder where a file is.
        folders = {str(at) for name in missing for at in PurePosixPath(name).parents}
        blocked += sorted(folders.intersection(self.store.names))
        blocked += sorted(self.store.folders.intersection(missing))
        if blocked:
            raise ProjectError(
                f"{self.store.folder}/{blocked[0]} is in the way, and promptc did not write it; "
                'move it, or give promptc another folder with out = "..." in promptc.toml'
            )

    def remove(self, names: list[str]) -> None:
        for name in names:
            path = Path(os.fsdecode(self.store.paths[name]))
            path.unlink(missing_ok=True)
            with suppress(OSError):
                for emptied in path.parents[: name.count("/")]:
                    emptied.rmdir()

    def _read(self, name: str) -> bytes:
        return read_built(self.store, name) or b""

    @cached_property
    def _listed(self) -> Mapping[str, str]:
        try:
            return listed_files(load_manifest(self._read(MANIFEST_FILE), MANIFEST_FILE))
        except LoadError:
            return {}

    def _may_replace(self, name: str) -> bool:
        if name in self.store.links:
            return False
        data = self._read(name)
        # A power cut can leave a file empty, or full of zeros.
        if not data.strip(b"\0"):
            return True
        if name != MANIFEST_FILE:
            return is_artifact(data) or name in self._listed
        # Web bundlers write a manifest.json too, but theirs is valid JSON.
        artifacts = map(self._read, filter(looks_like_artifact, self.store.names))
        return is_manifest(data) or (not _is_json(data) and any(map(is_artifact, artifacts)))

    def _is_orphan(self, name: str) -> bool:
        if name in self._listed:
            return name not in self.store.links
        try:
            data = self._read(name)
        except OSError:
            return False
        # Under any name but its own it is somebody's copy. A conflict may keep it from parsing.
        parts = zip(("name", "version"), name.removesuffix(".json").split("@"), strict=False)
        lines = (f'\n  "{key}": {canonical(part)},'.encode(errors="replace") for key, part in parts)
        return is_artifact(data) and all(line in data for line in lines)


def _is_json(data: bytes) -> bool:
    try:
        json.loads(data)
    except (ValueError, RecursionError):
        return False
    return True


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Makes builds into one folder take turns. The lock never outlives its process."""
    _make_folder(folder)
    with ExitStack() as stack:
        # Without a lock, on Windows and some network disks, each file is still replaced whole.
        if sys.platform != "win32":
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _staged(folder: Path, files: Mapping[str, bytes]) -> Iterator[dict[str, Path]]:
    """Writes all the files before any is moved into place, so that a full disk changes nothing."""
    for abandoned in folder.glob(f"{_STAGING}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    staging = folder / f"{_STAGING}{os.getpid()}"
    staged = {name: staging / str(index) for index, name in enumerate(files)}
    try:
        if files:
            staging.mkdir()
        for name, path in staged.items():
            try:
                path.write_bytes(files[name])
            except OSError as failure:
                raise ProjectError(
                    f"{folder / name} cannot be written: {failure.strerror}; nothing was changed"
                ) from None
            _share(path, 0o644)
        yield staged
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(exist_ok=True)
        _share(path, path.stat().st_mode | 0o755)


def _share(path: Path, mode: int) -> None:
    """Applications often run as another user than the one who built. Some disks have no modes."""
    with suppress(OSError):
        path.chmod(mode)
