"""Compiles a project to bytes in memory. Writing, checking and comparing all start from that."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from promptc.artifact.manifest import MANIFEST_FILE, Manifest, ManifestPrompt, ManifestVersion
from promptc.artifact.manifest_codec import dump_manifest, resolve_ref, version_from_json
from promptc.compiler.settings import Traffic, frozen
from promptc.compiler.sources import SourceFiles, Store, canonical_name
from promptc.diagnostics.model import Diagnostic, Refusal, has_errors
from promptc.project.built_files import Artifacts, read_built
from promptc.project.cache import CompileCache
from promptc.project.catalogue import Catalogue, Source
from promptc.project.config import Project
from promptc.project.folders import out_store, source_store
from promptc.project.workers import Outcome, Review, Worker

if TYPE_CHECKING:
    from promptc.compiler.pipeline import Compiled


class Build:
    """Where some prompts have errors, it still holds the others."""

    def __init__(
        self,
        project: Project,
        catalogue: Catalogue,
        outcomes: Mapping[Source, Outcome],
        worker: Worker,
        cache: CompileCache,
    ) -> None:
        self._worker, self._cache = worker, cache
        self._sources = {source.ref: source for source in outcomes}
        self._records = {source.file: record for source, (record, _) in outcomes.items()}
        # A fault in a shared file is one diagnostic, however many prompts meet it.
        found = {
            Diagnostic(*row) for record in self._records.values() for row in record.diagnostics
        }
        self.diagnostics = sorted({*project.config.diagnostics, *catalogue.diagnostics, *found})

        self._artifact_files: dict[str, bytes] = {}
        self._entry_texts: dict[str, str] = {}
        versions: dict[str, dict[str, ManifestVersion]] = {}
        for source in sorted(outcomes, key=lambda source: (source.name, source.version)):
            record, data = outcomes[source]
            if data is not None:
                self._artifact_files[source.artifact_file] = data
                entry = version_from_json(json.loads(record.entry))
                self._entry_texts[entry.digest] = record.entry
                versions.setdefault(source.name, {})[source.version] = entry
        self.manifest = Manifest(
            {
                name: ManifestPrompt(entries, dict(sorted(project.labels.get(name, {}).items())))
                for name, entries in versions.items()
            }
        )
        self.artifacts = Artifacts(self.manifest, self._artifact_files.__getitem__)

    @cached_property
    def files(self) -> dict[str, bytes]:
        """By name from the build folder. The manifest is last, which is the order of writing."""
        manifest = dump_manifest(self.manifest, lambda entry: self._entry_texts[entry.digest])
        return {**self._artifact_files, MANIFEST_FILE: manifest}

    def compiled(self, ref: str) -> "Compiled":
        """Compiles "name@version" again, from the same bytes, for its header and its origins."""
        return self._worker.compile(self._sources[ref])

    def traffic(self, ref: str) -> Traffic:
        return Traffic(**frozen(self._records[self._sources[ref].file].traffic))

    def save_cache(self) -> None:
        self._cache.save(self._records, self.files[MANIFEST_FILE])


def compile_project(
    project: Project,
    review: Review | None = None,
    progress: Callable[[int, int], None] | None = None,
    store: Store | None = None,
) -> Build:
    """Writes nothing. `progress` is told how many of how many prompts have been compiled.

    `store` stands in for the source folder on disk.
    """
    files = SourceFiles(store or source_store(project))
    catalogue = Catalogue(project, files)
    cache = CompileCache(project, review.__qualname__ if review else "")
    built = out_store(project)
    outcomes: dict[Source, Outcome] = {}
    changed = []
    for source in catalogue.sources:
        data = read_built(built, source.artifact_file)
        if data and (record := cache.find(source.file, files, data)):
            outcomes[source] = record, data
        else:
            changed.append(source)
    worker = Worker(files, project.settings, review)
    for index, outcome in enumerate(worker.outcomes(changed)):
        outcomes[changed[index]] = outcome
        if progress:
            progress(index + 1, len(changed))
    return Build(project, catalogue, outcomes, worker, cache)


def compile_one(project: Project, ref: str, review: Review | None = None) -> "Compiled":
    """Compiles only the version that `ref` means. Raises LoadError for no such, or Refusal."""
    files = SourceFiles(source_store(project))
    return Worker(files, project.settings, review).compile_or_refuse(
        find_source(project, files, ref)
    )


def find_source(project: Project, files: SourceFiles, ref: str) -> Source:
    """Raises Refusal if names or labels are faulty, as `ref` could then mean the wrong version."""
    catalogue = Catalogue(project, files)
    if has_errors(catalogue.diagnostics):
        raise Refusal(*sorted(catalogue.diagnostics))
    unbuilt = ManifestVersion("", ())
    prompts = {
        name: ManifestPrompt(dict.fromkeys(versions, unbuilt), project.labels.get(name, {}))
        for name, versions in catalogue.prompts.items()
    }
    name, version = resolve_ref(canonical_name(ref), prompts.get, prompts.keys)
    return catalogue.prompts[name][version]
