"""The prefix hash recipe: BLAKE3 over a run of fields, each framed by its length and its kind.

The frame follows its field. Read from the end, the bytes still split only one way, and a field can
be hashed in pieces before its length is known.
"""

from blake3 import blake3


class PrefixHash:
    """The hash of the fields so far. It never changes, so many requests can go on from one."""

    __slots__ = ("_hasher", "_kind", "_length")

    def __init__(self, hasher: blake3 | None = None, kind: bytes = b"", length: int = 0) -> None:
        self._hasher = hasher or blake3()
        self._kind = kind
        self._length = length

    def field(self, kind: bytes, data: str | bytes, *, join: bool = False) -> "PrefixHash":
        """With one more field, whose kind is one letter. `join` extends a last one of that kind."""
        if isinstance(data, str):
            data = data.encode("utf-8", "surrogatepass")
        if join and kind == self._kind:
            return PrefixHash(self._hasher.copy().update(data), kind, self._length + len(data))
        return PrefixHash(self._framed().update(data), kind, len(data))

    def hex(self) -> str:
        return self._framed().hexdigest()

    def _framed(self) -> blake3:
        frame = self._length.to_bytes(8, "little") + self._kind if self._kind else b""
        return self._hasher.copy().update(frame)
