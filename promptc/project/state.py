""".promptc/: what one build leaves for the next. Any of it may be lost or damaged at no harm."""

import json
import os
from contextlib import suppress
from typing import Any

from blake3 import blake3

from promptc.project.config import STATE_FOLDER, Project

_FORMAT = b"1"


def load_state(project: Project, name: str) -> dict[str, Any]:
    """Empty unless `save_state` wrote it, whole, in this very folder."""
    path = project.root / STATE_FOLDER / name
    with suppress(OSError):
        if not (path.parent.is_symlink() or path.is_symlink()):
            checksum, _, body = path.read_bytes().partition(b"\n")
            if checksum == _checksum(project, body):
                return dict(json.loads(body))
    return {}


def save_state(project: Project, name: str, document: dict[str, Any]) -> None:
    """Does nothing where it cannot write."""
    folder = project.root / STATE_FOLDER
    if folder.is_symlink():
        return
    body = json.dumps(document, separators=(",", ":")).encode()
    files = {".gitignore": b"*\n", name: _checksum(project, body) + b"\n" + body}
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
        for file, data in files.items():
            (folder / "writing").unlink(missing_ok=True)
            (folder / "writing").write_bytes(data)
            (folder / "writing").replace(folder / file)


def rename_state(project: Project, name: str, new_name: str) -> None:
    folder = project.root / STATE_FOLDER
    with suppress(OSError):
        if not folder.is_symlink():
            (folder / name).replace(folder / new_name)


def _checksum(project: Project, body: bytes) -> bytes:
    # With the path in it, a cache that someone committed cannot vouch for a stale build in CI.
    return blake3(_FORMAT + os.fsencode(project.root)).update(body).hexdigest().encode()
