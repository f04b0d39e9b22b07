"""Writes a version's digest into its header, so that a build fails if it would change."""

import os
import re
from pathlib import Path

from promptc.compiler.header import Header, read_header
from promptc.compiler.sources import SourceFiles
from promptc.diagnostics.model import Refusal, has_errors
from promptc.project.build import find_source
from promptc.project.config import Project
from promptc.project.folders import source_store
from promptc.project.replacing import replace_text
from promptc.project.workers import Worker

_BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n?|\n")
_VALUE = re.compile(r"""\s*=\s*("{3}|'{3}|"|').*?\1""", re.DOTALL)


def pin(project: Project, ref: str) -> str:
    """Changes no other byte of the file. Gives the digest; raises Refusal if `ref` has errors."""
    store = source_store(project)
    files = SourceFiles(store)
    source = find_source(project, files, ref)
    header, diagnostics = read_header(source.file, files, project.settings)
    if header is None or has_errors(diagnostics):
        raise Refusal(*sorted(diagnostics))
    ahead, behind = _around_pin(store.read(source.file).decode(), header)

    # An old pin would fail the very compile that gives the new one.
    edits = {} if header.pin is None else {source.file: (ahead + behind).encode()}
    worker = Worker(SourceFiles(store, edits), project.settings, None)
    entry = worker.compile_or_refuse(source).entry
    assert entry
    digest = entry.digest
    if digest != header.pin:
        replace_text(
            Path(os.fsdecode(store.paths[source.file])), f'{ahead}pin = "{digest}"{behind}'
        )
    return digest


def _around_pin(saved: str, header: Header) -> tuple[str, str]:
    """The file as it is saved, on either side of the place for `pin = "..."`."""
    line_ends = list(_LINE_END.finditer(saved))
    newline = line_ends[0][0] if line_ends else "\n"
    if not header.body_offset:
        body = saved.removeprefix(_BOM)
        return f"{_BOM if body != saved else ''}+++{newline}", f"{newline}+++{newline}{body}"
    # With no pin, this is the header's first line.
    key = header.span("pin")
    start = line_ends[key.line - 2].end() + key.column - 1
    value = header.pin is not None and _VALUE.match(saved, start + key.length)
    return saved[:start], saved[value.end() :] if value else newline + saved[start:]
