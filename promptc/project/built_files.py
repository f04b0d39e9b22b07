"""The files of a build folder, wherever it is kept."""

from collections.abc import Callable, Iterator, Mapping

from promptc.artifact.codec import load_artifact
from promptc.artifact.manifest import Manifest, artifact_file
from promptc.artifact.model import Artifact
from promptc.compiler.sources import Store


def read_built(store: Store, name: str) -> bytes | None:
    """With the line ends that promptc wrote. None for a link, and for a file that is not there."""
    if name not in store.names or name in store.links:
        return None
    try:
        data = store.read(name)
    except FileNotFoundError:
        return None
    return data.replace(b"\r\n", b"\n") if b"\r" in data else data


def looks_like_artifact(name: str) -> bool:
    return name.count("@") == 1 and name.endswith(".json")


def listed_files(manifest: Manifest) -> dict[str, str]:
    """The digest that each artifact's file should hold."""
    return {
        artifact_file(name, version): entry.digest
        for name, prompt in manifest.prompts.items()
        for version, entry in prompt.versions.items()
    }


class Artifacts(Mapping[str, Artifact]):
    """By "name@version", each parsed when it is first asked for."""

    def __init__(self, manifest: Manifest, read: Callable[[str], bytes]) -> None:
        self._files = {file.removesuffix(".json"): file for file in listed_files(manifest)}
        self._read = read
        self._parsed: dict[str, Artifact] = {}

    def __getitem__(self, ref: str) -> Artifact:
        if ref not in self._parsed:
            self._parsed[ref] = load_artifact(self._read(self._files[ref]), self._files[ref])
        return self._parsed[ref]

    def __contains__(self, ref: object) -> bool:
        return ref in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)
