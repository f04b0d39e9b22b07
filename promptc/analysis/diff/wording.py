"""Says in a few words how one text or value differs from another."""

import json
import re
import unicodedata
from collections import Counter
from typing import Any

from promptc.analysis.diff.lines import changed_words
from promptc.program.nodes import ROLES

_QUOTED_CHARS = 40
_TIMESTAMP = re.compile(
    r"\b\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?)?"
    r"|\b\d\d?[./]\d\d?[./]\d{4}\b|\b\d\d?:\d\d:\d\d\b|\b1\d{9}(?:\d{3})?\b"
)
_ID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{12,}\b", re.I)
_TURN = re.compile(rf"^\{{% (?:{'|'.join(ROLES)}) %\}}$", re.M)
_TAG_EDGE = re.compile(r"\{%|%\}")
_TAG = re.compile(r"\{%.*?%\}|\{\{.*?\}\}")


def describe(old: str, new: str) -> str:
    """Names the kind of edit if a reviewer could overlook it, and else quotes or sizes it."""
    if _without_blanks(old) == _without_blanks(new):
        return _unseen(old, new)
    if unicodedata.normalize("NFC", old) == unicodedata.normalize("NFC", new):
        return "the same letters in another Unicode form"
    for pattern, name in ((_TIMESTAMP, "a timestamp"), (_ID, "an id")):
        if pattern.split(old) == pattern.split(new):
            return f"only {name} changed"
    if sorted(old.split("\n")) == sorted(new.split("\n")):
        return "lines reordered"
    before, after = changed_words(old, new)
    removed, added = old[before].strip(), new[after].strip()
    if not (old and new) and (turns := len(_TURN.findall(old or new))):
        return f"{turns:,} message{'s' * (turns > 1)} {'added' if new else 'removed'}"
    if removed and added and _TAG_EDGE.search(removed + added):
        if _TAG.sub("", old) == _TAG.sub("", new):
            return "only template logic changed, which may or may not print other text"
        return "template logic changed"
    if _quotable(removed) and _quotable(added) and (removed or added):
        if removed and added:
            return f"`{removed}` changed to `{added}`"
        return f"`{added}` added" if added else f"`{removed}` removed"
    verb = "reworded" if removed and added else "added" if added else "removed"
    return f"{extent(added or removed)} {verb}"


def extent(text: str) -> str:
    """The text itself if it is short, or else its size."""
    text = text.strip()
    if text and _quotable(text):
        return f"`{text}`"
    lines, words = text.count("\n") + 1, len(text.split())
    return f"{lines:,} lines" if lines > 1 else f"{words:,} words" if words > 1 else "a line"


def change(subject: str, old: Any, new: Any) -> str:
    """How a setting changed. None stands for one that is not set."""
    if new is None:
        return f"{subject} removed"
    if old is None:
        return f"{subject} set to {shown(new)}"
    return f"{subject} changed from {shown(old)} to {shown(new)}"


def shown(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return f"`{text}`" if len(text) <= 2 * _QUOTED_CHARS else f"`{text[: 2 * _QUOTED_CHARS]}...`"


def _quotable(text: str) -> bool:
    return len(text) <= _QUOTED_CHARS and "\n" not in text and "`" not in text


def _without_blanks(text: str) -> str:
    solid = "".join(text.split())
    return solid if solid.isprintable() else "".join(filter(str.isprintable, solid))


def _unseen(old: str, new: str) -> str:
    before, after = Counter(old), Counter(new)
    for surplus, verb in ((after - before, "added"), (before - after, "removed")):
        for character in surplus:
            if not character.isprintable() and character not in "\n\t":
                name = unicodedata.name(character, "control character").lower()
                article = "an" if name[0] in "aeiou" else "a"
                return f"{article} {name} (U+{ord(character):04X}) {verb}"
    return "whitespace only"
