"""Which source files differ from those that the old build was made from."""

from contextlib import suppress
from functools import cache, cached_property

from promptc.compiler.sources import SourceFiles
from promptc.diagnostics.model import Refusal, SourceFile
from promptc.project.catalogue import SUFFIX
from promptc.project.config import Project
from promptc.project.folders import source_store
from promptc.project.snapshots import Snapshot


class Edited:
    def __init__(self, project: Project, old: Snapshot) -> None:
        self._project, self._changed = project, cache(old.source_changed)

    def __call__(self, file: SourceFile) -> bool | None:
        """None where the old build's sources are not known, as for a bare build folder."""
        return self._changed(file.path)

    @cached_property
    def partials(self) -> list[SourceFile]:
        files, found = SourceFiles(source_store(self._project)), []
        for name in sorted(files.store.names):
            if not name.endswith(SUFFIX) and self._changed(files.path(name)):
                with suppress(Refusal):
                    found.append(files.text(name, files.start_of(name)))
        return found
