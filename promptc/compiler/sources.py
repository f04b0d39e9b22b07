"""The files of a source folder, as text that is the same on every machine."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple, Protocol, TypeVar, cast
from unicodedata import normalize

from blake3 import blake3

from promptc.diagnostics.model import Diagnostic, Refusal, SourceFile, Span, error, nearest

MAX_FILE_BYTES = 32 * 2**20

_WILDCARD = re.compile(r"[*?[]")
# A query is a file's name, or this and a glob. No name starts with it.
_GLOB_QUERY = "/"
_Value = TypeVar("_Value")


class Store(Protocol):
    """A source folder. Names run from it, with forward slashes, in Unicode's composed form."""

    @property
    def folder(self) -> str:
        """Its own path, as diagnostics show it."""

    @property
    def names(self) -> Collection[str]: ...

    @property
    def links(self) -> Collection[str]:
        """Those of the names that are symbolic links."""

    def read(self, name: str) -> bytes:
        """May stop anywhere beyond MAX_FILE_BYTES. Raises OSError."""


class MemoryStore:
    def __init__(
        self, files: Mapping[str, bytes], folder: str = "prompts", links: Collection[str] = ()
    ) -> None:
        self._files = {normalize("NFC", name): data for name, data in files.items()}
        self.folder = folder
        self.names: Collection[str] = self._files
        self.links = links

    def read(self, name: str) -> bytes:
        return self._files[name]


class _Reading(NamedTuple):
    data: bytes
    fingerprint: str


class SourceFiles:
    """Reads each file once, so that a build sees one state of it.

    Names are matched against the store's listing, never handed to the file system: that keeps
    a build inside its folder, and as strict about letter case on macOS as on Linux.
    """

    def __init__(self, store: Store, edits: Mapping[str, bytes] = {}) -> None:
        """`edits` stand in for the store's files of those names."""
        self.store, self._edits = store, edits
        # What was asked for since the last `queries.clear()`; see `fingerprint`.
        self.queries: set[str] = set()
        self._readings: dict[str, _Reading] = {}
        self._results: dict[Hashable, tuple[object, tuple[Diagnostic, ...]]] = {}
        self._globs: dict[str, list[str]] = {}

    def path(self, name: str) -> str:
        return posixpath.normpath(f"{self.store.folder}/{name}")

    def start_of(self, name: str) -> Span:
        """A place to report a fault of the file as a whole."""
        return Span(SourceFile(self.path(name), ""))

    def exists(self, name: str) -> bool:
        """Also true where `text` has more to say than "missing", as for a link."""
        name = canonical_name(name)
        self.queries.add(name)
        return name in self.store.names or self._objection(name) is not None

    def text(self, name: str, at: Span, encoding: str = "utf-8") -> SourceFile:
        """The same object for the same file. Raises Refusal, at `at` if it cannot be opened."""
        name = canonical_name(name)
        self.queries.add(name)
        return self.once(decode, self._open(name, at), self.path(name), encoding)

    def once(self, read: Callable[..., _Value], *arguments: Hashable) -> _Value:
        """`read(*arguments)`, or its Refusal, shared by all who ask. Nobody may change it."""
        key = (read, *arguments)
        if key not in self._results:
            try:
                self._results[key] = read(*arguments), ()
            except Refusal as refusal:
                self._results[key] = None, refusal.diagnostics
        value, diagnostics = self._results[key]
        if diagnostics:
            raise Refusal(*diagnostics)
        return cast(_Value, value)

    def is_glob(self, name: str) -> bool:
        return bool(_WILDCARD.search(name)) and not self.exists(name)

    def glob(self, pattern: str, at: Span) -> list[str]:
        """The sorted names that match, or the one that is no glob. Raises Refusal for none."""
        if not self.is_glob(pattern):
            return [pattern]
        pattern = canonical_name(pattern)
        self.queries.add(_GLOB_QUERY + pattern)
        if names := self._matches(pattern):
            return names
        message = f"no file in {self.store.folder}/ matches {pattern!r}"
        raise Refusal(error("missing-file", at, message, "add one, or correct the pattern"))

    def fingerprint(self, query: str) -> str:
        """Changes whenever the answer to one of `queries` does."""
        if query.startswith(_GLOB_QUERY):
            return repr([(name, name in self.store.links) for name in self._matches(query[1:])])
        if query not in self.store.names or query in self.store.links:
            return "refused" if self._objection(query) else "missing"
        try:
            return self._read(query).fingerprint
        except OSError:
            return "unreadable"

    def _open(self, name: str, at: Span) -> bytes:
        if objection := self._objection(name):
            raise Refusal(error("unreadable-file", at, *objection))
        if name not in self.store.names:
            message = f"there is no file {name!r} in {self.store.folder}/"
            raise Refusal(error("missing-file", at, message, self.once(self._suggest, name)))
        try:
            return self._read(name).data
        except OSError as failure:
            message = f"{self.path(name)} cannot be read: {failure.strerror}"
            raise Refusal(error("unreadable-file", at, message, "check its permissions")) from None

    def _objection(self, name: str) -> tuple[str, str] | None:
        """Why a build would not read this name even if there were such a file, and the repair."""
        folder, slashed = self.store.folder, f"/{name}/"
        if "/../" in slashed:
            message = f"{name!r} may lead outside {folder}/, and a build reads nothing else"
            return message, f"keep the file in {folder}/, and name it from there with no .."
        if "/." in slashed:
            return f"{name!r} is hidden: a build skips names that start with a dot", "rename it"
        while name and self.store.links:
            if name in self.store.links:
                message = f"{self.path(name)} is a symbolic link, which a build does not follow"
                return message, "put the file or folder itself there"
            name = name.rpartition("/")[0]
        return None

    def _read(self, name: str) -> _Reading:
        if name not in self._readings:
            data = self._edits[name] if name in self._edits else self.store.read(name)
            self._readings[name] = _Reading(data, blake3(data).hexdigest(16))
        return self._readings[name]

    def _suggest(self, name: str) -> str:
        neighbours = self._by_ending.get(name.rpartition(".")[2].casefold(), [])
        base = "/" + posixpath.basename(name)
        elsewhere = (known for known in neighbours if f"/{known}".endswith(base))
        if match := next(elsewhere, None) or nearest(name, neighbours or self.store.names):
            return f"did you mean {match!r}?"
        return f"add it; names run from {self.store.folder}/, with forward slashes"

    @cached_property
    def _sorted_names(self) -> list[str]:
        return sorted(self.store.names)

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        # Spares a missing partial the comparison with thousands of prompts.
        groups: dict[str, list[str]] = {}
        for name in self._sorted_names:
            groups.setdefault(name.rpartition(".")[2].casefold(), []).append(name)
        return groups

    def _matches(self, pattern: str) -> list[str]:
        if pattern not in self._globs:
            names, stem, parts = self._sorted_names, _WILDCARD.split(pattern)[0], pattern.split("/")
            onwards = map(names.__getitem__, range(bisect_left(names, stem), len(names)))
            candidates = takewhile(lambda name: name.startswith(stem), onwards)
            self._globs[pattern] = [name for name in candidates if _fits(name.split("/"), parts)]
        return self._globs[pattern]


def canonical_name(name: str) -> str:
    """One spelling for "p", "./p" and "/p", which Jinja2's loaders all take from the top."""
    return "/".join(part for part in normalize("NFC", name).split("/") if part not in ("", "."))


def decode(data: bytes, path: str, encoding: str = "utf-8") -> SourceFile:
    """Drops a byte-order mark and unifies line ends. Raises Refusal; never guesses an encoding."""
    if len(data) > MAX_FILE_BYTES:
        message = f"the file is larger than {MAX_FILE_BYTES >> 20} MB"
        repair = "split it, or pass its text as an input"
        raise Refusal(error("limit-exceeded", Span(SourceFile(path, "")), message, repair))
    try:
        text = _unify(data.decode(encoding))
        if (offset := text.find("\0")) < 0:
            return SourceFile(path, text)
        message = "the file holds a NUL character, as UTF-16 and binary files do"
    except UnicodeDecodeError as failure:
        text = _unify(data.decode(encoding, "replace"))
        offset = len(_unify(failure.object[: failure.start].decode(encoding, "replace")))
        message = f"byte 0x{failure.object[failure.start]:02X} is not valid {encoding.upper()}"
        if data.startswith((b"\xff\xfe", b"\xfe\xff")):
            message += "; it starts the byte-order mark of UTF-16"
    repair = (
        "save the file as UTF-8; [data] can also declare an encoding, as in\n"
        'faq = { file = "faq.csv", encoding = "cp1254" }'
    )
    span = Span(SourceFile(path, text.replace("\0", "\ufffd")), offset)
    raise Refusal(error("unreadable-file", span, message, repair))


def _unify(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _fits(parts: Sequence[str], patterns: Sequence[str]) -> bool:
    # How many parts the patterns so far can have used up.
    reached = {0}
    for pattern in patterns:
        if pattern == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if parts[n:] and fnmatchcase(parts[n], pattern)}
        if not reached:
            return False
    return len(parts) in reached
