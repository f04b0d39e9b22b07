"""Looks through cached text for what can change without anyone meaning it to."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from unicodedata import is_normalized, name, normalize

from promptc.artifact.model import LIFETIMES
from promptc.compiler.plan.segments import Draft
from promptc.compiler.residual import Text, statements_in
from promptc.diagnostics.model import Diagnostic, warning

_CONTROLS = r"\x01-\x08\x0b\x0c\x0e-\x1f\x7f"
_INVISIBLE = re.compile(
    rf"[{_CONTROLS}\x80-\xa0\xad\u034f\u180e\u2000-\u200b\u200e\u200f\u2028-\u202f\u2060-\u2069"
    r"\u3164\ufeff]"
    # Emoji and several scripts need joiners and tags; beside an ASCII character they do nothing.
    r"|(?<![^\x00-\x7f])[\u200c\u200d\U000e0000-\U000e007f]"
)
_PLAIN_ASCII = bytes(range(32, 127)) + b"\t\n\r"
_TIME = re.compile(r":(?<=\d:)\d\d\b")
_STAMP = re.compile(
    r"(?i)\b(generated|built|compiled|rendered|exported|updated|modified|synced|as of"
    r"|(current|today's) (date|time)|time is|timestamp)\b[^\n]{0,40}\d$"
)
_WORD = re.compile(r"\S+")


def check_characters(prefix: Sequence[Draft]) -> Iterator[Diagnostic]:
    """At most one warning of each kind for each file, so that a pasted page is one finding."""
    seen = set()
    for draft in prefix:
        if LIFETIMES[draft.prefix_level] == "request":
            return
        for text in (s for s in statements_in(draft.body) if isinstance(s, Text)):
            for piece, origin in text.pieces():
                for offset, rule, message, repair in _findings(piece):
                    if (message, origin.span.file) not in seen:
                        seen.add((message, origin.span.file))
                        yield warning(rule, origin.shifted(offset).span, message, repair)


@lru_cache(maxsize=256)
def _findings(text: str) -> tuple[tuple[int, str, str, str], ...]:
    found: dict[str, tuple[int, str, str, str]] = {}
    if not text.isascii() or text.encode().translate(None, _PLAIN_ASCII):
        for match in _INVISIBLE.finditer(text):
            label = f"U+{ord(match[0]):04X} {name(match[0], '').lower()}".rstrip()
            message = f"the cached text holds an invisible character, {label}"
            repair = "delete it, or type a plain space in its place"
            found.setdefault(label, (match.start(), "invisible-character", message, repair))
    if not is_normalized("NFC", text):
        word = next((w for w in _WORD.finditer(text) if normalize("NFC", w[0]) != w[0]), None)
        message = "the cached text has accents stored apart from their letters"
        repair = "save the file in Unicode's composed form, NFC"
        found[message] = (word.start() if word else 0, "invisible-character", message, repair)
    for match in _TIME.finditer(text):
        start = max(match.start() - 80, 0)
        if stamp := _STAMP.search(text, start, match.start()):
            message = "the cached text says when it was written"
            repair = "remove the time, or move it into a {# comment #}"
            found[message] = (stamp.start(), "timestamp-in-prefix", message, repair)
            break
    return tuple(found.values())
