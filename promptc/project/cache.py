"""Remembers what each prompt compiled to, so that a build compiles only what changed.

A record is reused when three things hold, each by content and never by time: the toolchain and the
settings are the same; every file and glob that the compile asked for gives the same answer; and the
build folder still holds the very bytes that it produced.
"""

import os
import sys
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from blake3 import blake3

from promptc.compiler.sources import SourceFiles
from promptc.project.config import Project
from promptc.project.state import load_state, rename_state, save_state

_STATE = "compiled"
_EARLIER_STATE = "compiled-earlier"


class Record(NamedTuple):
    """The outcome of one compile, as JSON values. One that failed has no entry."""

    # Query -> fingerprint.
    dependencies: Mapping[str, str]
    diagnostics: list[Any]
    # Its text in the manifest, which is slow to lay out.
    entry: str = ""
    data_hash: str = ""
    traffic: Mapping[str, Any] = {}


class CompileCache:
    def __init__(self, project: Project, reviewer: str) -> None:
        self._project = project
        described = ascii((_toolchain(), reviewer, project.source, project.settings))
        self._key = content_hash(described.encode())
        stored = load_state(project, _STATE)
        records = stored["records"] if stored.get("key") == self._key else {}
        self._manifest_hash = stored.get("manifest")
        self._records = {file: Record(*fields) for file, fields in records.items()}

    def find(self, file: str, files: SourceFiles, built: bytes) -> Record | None:
        record = self._records.get(file)
        if record is None or record.data_hash != content_hash(built):
            return None
        unchanged = all(files.fingerprint(key) == old for key, old in record.dependencies.items())
        return record if unchanged else None

    def save(self, records: Mapping[str, Record], manifest: bytes) -> None:
        manifest_hash = content_hash(manifest)
        if manifest_hash != self._manifest_hash:
            rename_state(self._project, _STATE, _EARLIER_STATE)
        elif records == self._records:
            return
        document = {"key": self._key, "manifest": manifest_hash, "records": records}
        save_state(self._project, _STATE, document)


def fingerprints_behind(project: Project, manifest: bytes) -> dict[str, str]:
    """Of the sources that gave this manifest, if it is one of the last two built here."""
    for name in (_STATE, _EARLIER_STATE):
        stored = load_state(project, name)
        if stored.get("manifest") == content_hash(manifest):
            records = (Record(*fields) for fields in stored["records"].values())
            return {key: old for record in records for key, old in record.dependencies.items()}
    return {}


def content_hash(data: bytes) -> str:
    return blake3(data).hexdigest(16)


@cache
def _toolchain() -> str:
    """Stands for promptc's own code, the interpreter and the versions of installed packages."""
    hasher = blake3(sys.version.encode())
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        hasher.update(path.read_bytes())
    # importlib.metadata would take longer than the rest of a build with nothing to do.
    jinja = find_spec("jinja2")
    installed = Path(str(jinja and jinja.origin)).parent.parent.glob("*.dist-info")
    return hasher.update(b" ".join(sorted(map(os.fsencode, installed)))).hexdigest()
