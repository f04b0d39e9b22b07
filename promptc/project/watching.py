"""Waits for a project's sources to be saved."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import watchfiles

from promptc.diagnostics.model import Refusal
from promptc.project.config import CONFIG_FILE, ProjectError, find_project

_TICK_MS = 200


class _Layout(NamedTuple):
    """What to watch. Editors and git replace files and folders, which a watch on them outlives."""

    config: bytes = b""
    source_dir: Path | None = None
    source_inode: int = 0
    out_dir: Path = Path()


def watch(root: Path) -> Iterator[None]:
    """Yields at the start, and after each change to a source or to promptc.toml. Never ends.

    A save made while the caller works is not lost, and a faulty promptc.toml does not stop it.
    """
    while True:
        layout = _layout(root)
        for index, changed in enumerate(_ticks(layout)):
            if _layout(root) != layout:
                break
            if changed or not index:
                yield


def _layout(root: Path) -> _Layout:
    config = b""
    try:
        config = (root / CONFIG_FILE).read_bytes()
        project = find_project(root)
        source_dir = project.source_dir
        return _Layout(config, source_dir, source_dir.stat().st_ino, project.out_dir)
    except (OSError, ProjectError, Refusal):
        return _Layout(config)


def _ticks(layout: _Layout) -> Iterator[bool]:
    """Whether a source changed, several times a second."""
    source_dir = layout.source_dir
    while source_dir is None:
        time.sleep(_TICK_MS / 1000)
        yield False

    def is_source(_: watchfiles.Change, name: str) -> bool:
        path = Path(name)
        hidden = any(part.startswith(".") for part in path.parts[len(source_dir.parts) :])
        return not (hidden or name.endswith("~") or path.is_relative_to(layout.out_dir))

    changes = watchfiles.watch(
        source_dir, watch_filter=is_source, rust_timeout=_TICK_MS, yield_on_timeout=True
    )
    yield from map(bool, changes)
