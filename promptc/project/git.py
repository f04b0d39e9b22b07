"""A git revision's files, read from the repository without touching the work tree or the index."""

import io
import os
import posixpath
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NoReturn
from unicodedata import normalize

from promptc.project.config import ProjectError

_LINK_MODE = b"120000"
_DEEPEN = (
    "this clone is shallow; run `git fetch --unshallow`, "
    "or in GitHub Actions give actions/checkout `fetch-depth: 0`"
)


class Revision:
    """Paths run from `root`, which may be any folder of the repository. Raises ProjectError."""

    def __init__(self, root: Path, ref: str, merge_base: bool = False) -> None:
        self._root = root
        place = self._run("rev-parse", "--is-shallow-repository", "--show-prefix")
        if place.returncode:
            raise ProjectError(
                f"{ref!r} is not a folder with a build or a project, and git says: {_said(place)}"
            )
        shallow, _, prefix = _text(place.stdout).partition("\n")
        self._prefix, is_shallow = prefix, shallow == "true"
        commit = self._commit(ref) or self._refuse_unknown(ref, is_shallow)
        if merge_base:
            commit = _text(self._run("merge-base", "HEAD", commit).stdout)
            if not commit:
                reason = _DEEPEN if is_shallow else "leave out --merge-base"
                raise ProjectError(f"HEAD and {ref} have no commit in common: {reason}")
        self.commit = commit
        self.title = f"{'the merge base with ' if merge_base else ''}{ref} ({commit[:7]})"

    def file(self, name: str) -> bytes | None:
        blobs = [blob for _, blob, _ in self._entries(name)]
        return self.read(blobs)[blobs[0]] if blobs else None

    def folder(self, name: str) -> "_Tree":
        """A `Store`, which is empty if the revision has no such folder."""
        tree = _Tree(self, name)
        for mode, blob, path in self._entries(name):
            inner = normalize("NFC", path)
            if "/." not in f"/{inner}":
                tree.blobs[inner] = blob
                if mode == _LINK_MODE:
                    tree.links.add(inner)
        return tree

    def read(self, blobs: Collection[bytes]) -> dict[bytes, bytes]:
        output = self._output("cat-file", "--batch", stdin=b"".join(b + b"\n" for b in blobs))
        stream, contents = io.BytesIO(output), {}
        for blob in blobs:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise ProjectError(f"this clone lacks files of {self.title}; run `git fetch`")
            contents[blob] = stream.read(int(size) + 1)[:-1]
        return contents

    def _entries(self, name: str) -> Iterator[tuple[bytes, bytes, str]]:
        """The mode, the blob and the path from `name`, of each file at or under it."""
        path = posixpath.normpath(posixpath.join(self._prefix, name))
        if path.split("/")[0] in ("", ".."):
            return
        listing = self._output("ls-tree", "-rz", "--full-tree", self.commit, "--", path)
        for line in listing.split(b"\0")[:-1]:
            details, _, found = line.partition(b"\t")
            mode, kind, blob = details.split()
            if kind == b"blob":
                yield mode, blob, _text(found).removeprefix(f"{path}/")

    def _commit(self, ref: str) -> str:
        # Two steps, as a ref such as ":/text" would take a suffix for more of its text.
        for suffix in ("", "^{commit}"):
            found = self._run("rev-parse", "--verify", "--quiet", "--end-of-options", ref + suffix)
            ref = _text(found.stdout)
        return ref if ref.isalnum() else ""

    def _refuse_unknown(self, ref: str, is_shallow: bool) -> NoReturn:
        if self._commit(f"origin/{ref}"):
            repair = f"did you mean 'origin/{ref}'?"
        else:
            repair = _DEEPEN if is_shallow else "check its spelling, or run `git fetch`"
        raise ProjectError(
            f"{ref!r} is neither a git revision nor a folder with a build or a project: {repair}"
        )

    def _output(self, *arguments: str, stdin: bytes = b"") -> bytes:
        result = self._run(*arguments, stdin=stdin)
        if result.returncode:
            raise ProjectError(f"git cannot read {self.title}: {_said(result)}")
        return result.stdout

    def _run(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        environment = {**os.environ, "GIT_LITERAL_PATHSPECS": "1"}
        # Git gives its hooks this alone, and would then take a subfolder for the top.
        if "GIT_WORK_TREE" not in environment:
            environment.pop("GIT_DIR", None)
        command = ["git", *(os.fsdecode(a.encode(errors="surrogateescape")) for a in arguments)]
        try:
            return subprocess.run(
                command, input=stdin, capture_output=True, cwd=self._root, env=environment
            )
        except FileNotFoundError:
            raise ProjectError(
                "comparing with a revision needs git, which is not on PATH"
            ) from None


class _Tree:
    def __init__(self, revision: Revision, folder: str) -> None:
        self.folder = folder
        self.blobs: dict[str, bytes] = {}
        self.links: set[str] = set()
        self._revision = revision
        self._contents: dict[bytes, bytes] = {}

    @property
    def names(self) -> Collection[str]:
        return self.blobs

    def read(self, name: str) -> bytes:
        blob = self.blobs[name]
        if blob not in self._contents:
            # A process for each file is quickest for a few, and one for them all after that.
            wanted = [blob] if len(self._contents) < 8 else set(self.blobs.values())
            self._contents |= self._revision.read(wanted)
        return self._contents[blob]


def _text(output: bytes) -> str:
    return output.decode(errors="surrogateescape").removesuffix("\n")


def _said(result: subprocess.CompletedProcess[bytes]) -> str:
    return _text(result.stderr).removeprefix("fatal: ")
