"""Finds prompts in a build, reading each one's artifact when it is first asked for."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from promptc.artifact.codec import load_artifact
from promptc.artifact.manifest import MANIFEST_FILE, artifact_file
from promptc.artifact.manifest_codec import _HEAD as MANIFEST_HEAD
from promptc.artifact.manifest_codec import load_manifest, read_prompt, resolve_ref
from promptc.errors import LoadError
from promptc.runtime.linked import Filters, Linked, Sink
from promptc.runtime.prompt import Prompt

if TYPE_CHECKING:
    from importlib.resources.abc import Traversable

    from promptc.runtime.conversation import Conversation

_MOST_RESUMED = 64


def load(
    build: "str | os.PathLike[str] | Traversable" = "build",
    *,
    filters: Filters | None = None,
    usage: Sink | None = None,
    reload: bool = False,
) -> "Prompts":
    """The prompts in a build folder, which may lie in a package or a zip. Nothing is written.

    `filters` are the application's own, by name. `usage` is called with each usage record. With
    `reload`, every look-up reads the files again, so a running server follows `build --watch`.
    """
    if usage is not None and not callable(usage):
        raise LoadError("usage= takes a callable, such as promptc.UsageLog(path)")
    return Prompts(build, dict(filters or {}), usage, reload)


class Prompts:
    """A build. `prompts["name"]`, `prompts["name@version"]` or `prompts["name@label"]`."""

    def __init__(self, build: Any, filters: Filters, usage: Sink | None, reload: bool) -> None:
        # A later change of directory must not move it.
        is_path = isinstance(build, str | os.PathLike)
        self._build = os.path.abspath(build) if is_path else build  # noqa: PTH100
        self._filters = filters
        self._usage = usage
        self._reload = reload
        self._manifest = self._read(MANIFEST_FILE)
        if not self._manifest.startswith(MANIFEST_HEAD.encode()):
            # Unless it is only laid out differently, this says what is wrong with it.
            load_manifest(self._manifest, self._label(MANIFEST_FILE))
        self._by_ref: dict[str, Prompt] = {}
        # A file's name -> its prompt and, if it may change, its bytes.
        self._by_file: dict[str, tuple[Prompt, bytes]] = {}
        self._resumed: dict[str, Linked] = {}

    def __repr__(self) -> str:
        return f"<Prompts in {self._build}>"

    def __getitem__(self, ref: str) -> Prompt:
        if self._reload or ref not in self._by_ref:
            self._by_ref[ref] = self._load(*self._resolve(ref))
        return self._by_ref[ref]

    def __contains__(self, ref: str) -> bool:
        name, _, version = ref.partition("@")
        found = read_prompt(self._current_manifest(), name, self._label(MANIFEST_FILE))
        return found is not None and (
            not version or version in found.versions or version in found.labels
        )

    def __iter__(self) -> Iterator[str]:
        """The names of the prompts, in order."""
        return iter(load_manifest(self._current_manifest(), self._label(MANIFEST_FILE)).prompts)

    def resume(self, saved: str | bytes | dict[str, Any]) -> "Conversation":
        """The conversation that `dumps` saved, on the prefix that it began with."""
        from promptc.runtime.conversation import Conversation

        return Conversation.loads(saved, self._link_saved)

    def _link_saved(self, source: str) -> Linked:
        """A server resumes on every call, so what a saved artifact needs is prepared only once."""
        linked = self._resumed.get(source)
        if linked is None:
            artifact = load_artifact(source.encode(), "the saved conversation's prompt")
            if len(self._resumed) >= _MOST_RESUMED:
                self._resumed.clear()
            linked = self._resumed[source] = Linked(artifact, self._filters, self._usage)
        return linked

    def _current_manifest(self) -> bytes:
        return self._read(MANIFEST_FILE) if self._reload else self._manifest

    def _resolve(self, ref: str) -> tuple[str, str]:
        manifest, label = self._current_manifest(), self._label(MANIFEST_FILE)
        return resolve_ref(ref, lambda name: read_prompt(manifest, name, label), self.__iter__)

    def _load(self, name: str, version: str) -> Prompt:
        file = artifact_file(name, version)
        prompt, known = self._by_file.get(file, (None, b""))
        if prompt and not self._reload:
            return prompt
        data = self._read(file)
        if prompt is None or data != known:
            artifact = load_artifact(data, self._label(file))
            if (artifact.name, artifact.version) != (name, version):
                raise LoadError(f"{self._label(file)} holds {artifact.ref}; run `promptc build`")
            prompt = Prompt(artifact, self._filters, self._usage)
            self._by_file[file] = (prompt, data if self._reload else b"")
        return prompt

    def _label(self, file: str) -> str:
        return f"{str(self._build).rstrip('/')}/{file}"

    def _read(self, file: str) -> bytes:
        try:
            if isinstance(self._build, str):
                return _read_path(self._build, file)
            data: bytes = self._build.joinpath(*file.split("/")).read_bytes()
        except (OSError, KeyError, ImportError) as error:
            reason = getattr(error, "strerror", None) or "No such file"
            raise LoadError(
                f"cannot read {self._label(file)} ({reason}); "
                "run `promptc build`, and give load() the folder that it writes"
            ) from None
        return data


def _read_path(folder: str, file: str) -> bytes:
    path = os.path.join(folder, *file.split("/"))  # noqa: PTH118
    try:
        with open(path, "rb") as opened:  # noqa: PTH123
            return opened.read()
    except NotADirectoryError:
        # The way leads through a file, as `__file__` does in a zipped application.
        from zipimport import zipimporter

        return zipimporter(folder).get_data(path)
