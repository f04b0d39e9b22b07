"""Builds to compare with: the one in the build folder, the one before it, or one from elsewhere."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from promptc.artifact.manifest import MANIFEST_FILE, Manifest
from promptc.artifact.manifest_codec import is_manifest, load_manifest
from promptc.artifact.model import Artifact
from promptc.compiler.sources import SourceFiles, Store
from promptc.diagnostics.model import Refusal, has_errors
from promptc.errors import LoadError
from promptc.project.build import Build, compile_project
from promptc.project.built_files import Artifacts, listed_files, read_built
from promptc.project.cache import content_hash, fingerprints_behind
from promptc.project.config import CONFIG_FILE, Project, ProjectError, find_project, read_project
from promptc.project.folders import FolderStore, out_store, source_store
from promptc.project.state import load_state, save_state

_PREVIOUS = "previous"
# From a source's name to the fingerprint that it had, where that is known.
_Fingerprints = Callable[[str], str | None]


@dataclass(frozen=True, slots=True)
class Snapshot:
    # For a report, such as "build/" or "main (3f2a1c9)".
    title: str
    manifest: Manifest
    artifacts: Mapping[str, Artifact]
    # Whether the source at a path from the root differs now from then; None if that is unknown.
    source_changed: Callable[[str], bool | None]
    # Whether it had no artifacts, and was compiled for the comparison.
    compiled: bool = False


def current_build(project: Project) -> Snapshot | None:
    """Raises LoadError if the build folder is damaged."""
    return _built(project, f"{project.out}/", out_store(project))


def previous_build(project: Project) -> Snapshot | None:
    """The different build that the present one replaced, if that happened in this checkout."""
    store, kept = out_store(project), load_state(project, _PREVIOUS)
    if kept.get("successor") != content_hash(read_built(store, MANIFEST_FILE) or b""):
        return None

    def read(name: str) -> bytes | None:
        return kept["files"][name].encode() if name in kept["files"] else read_built(store, name)

    return _snapshot(project, "the previous build", read)


def keep_as_previous(project: Project, store: Store, successor: Build) -> None:
    """Saves what `successor` is about to replace, unless that is not one whole build."""
    manifest = read_built(store, MANIFEST_FILE) or b""
    files, staying = {}, listed_files(successor.manifest)
    try:
        for name, digest in listed_files(load_manifest(manifest, MANIFEST_FILE)).items():
            if staying.get(name) != digest:
                files[name] = _vouched(read_built(store, name), name, digest).decode()
        files[MANIFEST_FILE] = manifest.decode()
    except (LoadError, UnicodeDecodeError):
        return
    successor_hash = content_hash(successor.files[MANIFEST_FILE])
    save_state(project, _PREVIOUS, {"successor": successor_hash, "files": files})


def snapshot_at(project: Project, against: str, merge_base: bool = False) -> Snapshot:
    """Of a build folder, another project's folder, or a git revision. Raises ProjectError.

    `merge_base` takes the commit where HEAD left that revision.
    """
    try:
        found = None if merge_base else _of_folder(project, against)
        return found or _of_revision(project, against, merge_base)
    except Refusal as refusal:
        first = next(found for found in refusal.diagnostics if found.severity == "error")
        raise ProjectError(
            f"{against} cannot be compiled for the comparison: "
            f"{first.file}:{first.line}: {first.message}"
        ) from None


def _of_folder(project: Project, title: str) -> Snapshot | None:
    folder = Path(title)
    if (folder / CONFIG_FILE).is_file():
        other = find_project(folder)
        return _of_project(project, title, other, out_store(other), lambda: source_store(other))
    if not (folder / MANIFEST_FILE).is_file():
        return None
    return _built(project, title, FolderStore(folder, title))


def _of_revision(project: Project, ref: str, merge_base: bool) -> Snapshot:
    from promptc.project.git import Revision

    revision = Revision(project.root, ref, merge_base)
    config = revision.file(CONFIG_FILE)
    if config is None:
        title = f"{revision.title}, which has no {CONFIG_FILE} in this folder"
        return Snapshot(title, Manifest({}), {}, lambda _: None)
    then = read_project(project.root, config)
    built = revision.folder(then.out)
    return _of_project(project, revision.title, then, built, lambda: revision.folder(then.source))


def _of_project(
    project: Project, title: str, other: Project, built: Store, sources: Callable[[], Store]
) -> Snapshot:
    files = cache(lambda: SourceFiles(sources()))
    if found := _built(project, title, built, lambda name: files().fingerprint(name)):
        return found
    build = compile_project(other, store=files().store)
    if has_errors(build.diagnostics):
        raise Refusal(*build.diagnostics)
    changed = _comparison(project, files().fingerprint)
    return Snapshot(title, build.manifest, build.artifacts, changed, compiled=True)


def _built(
    project: Project, title: str, store: Store, then: _Fingerprints | None = None
) -> Snapshot | None:
    if not is_manifest(read_built(store, MANIFEST_FILE) or b""):
        return None
    return _snapshot(project, title, lambda name: read_built(store, name), then)


def _snapshot(
    project: Project,
    title: str,
    read: Callable[[str], bytes | None],
    then: _Fingerprints | None = None,
) -> Snapshot:
    data = read(MANIFEST_FILE) or b""
    recorded = cache(lambda: fingerprints_behind(project, data))
    then = then or (lambda name: recorded().get(name))
    manifest = load_manifest(data, f"{MANIFEST_FILE} of {title}")
    digests = listed_files(manifest)
    artifacts = Artifacts(
        manifest, lambda name: _vouched(read(name), f"{name} of {title}", digests[name])
    )
    return Snapshot(title, manifest, artifacts, _comparison(project, then))


def _vouched(data: bytes | None, label: str, digest: str) -> bytes:
    if data is None or digest.encode() not in data:
        raise LoadError(
            f"{label} is missing, or is not the one that its manifest lists; "
            "run `promptc build`, and commit all that it writes"
        )
    return data


def _comparison(project: Project, then: _Fingerprints) -> Callable[[str], bool | None]:
    now = cache(lambda: SourceFiles(source_store(project)))

    def source_changed(path: str) -> bool | None:
        name = path.removeprefix(f"{project.source}/")
        return None if (old := then(name)) is None else old != now().fingerprint(name)

    return source_changed
