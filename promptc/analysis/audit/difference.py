"""Says where a request first parts from an earlier one, and what kind of change that is."""

import json
from typing import NamedTuple

from promptc.analysis.audit.bodies import setting_name
from promptc.analysis.audit.model import Fault
from promptc.analysis.audit.sent import Sent
from promptc.analysis.audit.volatile import keys_reordered, only_volatile, volatile_at
from promptc.analysis.diff.lines import common_end, common_start
from promptc.analysis.diff.wording import change, describe, shown
from promptc.providers.cache_view import MEDIA_KINDS
from promptc.providers.models import LEVELS

_LEAD_CHARS = 50
_TRAIL_CHARS = 70
# Longer texts are not searched for a name for the edit.
_DESCRIBED_CHARS = 400
_VOLATILE = {"clock": "a date or time changed", "random-id": "an id changed"}
_REORDERED = "the same JSON, with its keys in another order"


class Difference(NamedTuple):
    fault: Fault
    # The first block that the change loses, and how many of its characters still agree.
    block: int
    chars: int = 0


def parting(earlier: Sent, sent: Sent) -> int:
    """How many blocks the two have in common for the cache."""
    pairs = enumerate(zip(earlier.keys, sent.keys, strict=False))
    shortest = min(len(earlier.keys), len(sent.keys))
    return next((index for index, (old, new) in pairs if old != new), shortest)


def difference(earlier: Sent, sent: Sent, continues: bool) -> Difference | None:
    """None if one is the start of the other. `continues`: they are of one conversation."""
    index = parting(earlier, sent)
    if index in (len(earlier.keys), len(sent.keys)):
        return None
    level = min((it.blocks[index].level for it in (earlier, sent)), key=LEVELS.index)
    same = earlier.digests[index] == sent.digests[index]
    if fault := _setting(earlier, sent, level if not same else sent.blocks[index].level):
        return Difference(fault, index)
    if level == "tools":
        return Difference(_tools(earlier, sent, index), index)
    old, new = earlier.blocks[index], sent.blocks[index]
    at = common_start(old.value, new.value) if old.level == new.level else 0
    if continues and level == "messages":
        cause, detail = _history(earlier, sent, index)
    else:
        cause, detail = _text(old.value, new.value, at, "text-changed")
    if old.level != new.level:
        cause, detail = (
            "text-changed",
            f"system text {'added' if new.level == level else 'removed'}",
        )
    before, after = _excerpt(old.value, at), _excerpt(new.value, at)
    if old.kind in MEDIA_KINDS or new.kind in MEDIA_KINDS:
        before, after, at = old.kind, new.kind, 0
    site = 0 if cause == "history-rewritten" else _site(new.value, at, cause)
    return Difference(Fault(cause, new.path, detail, before, after, site), index, at)


def _setting(earlier: Sent, sent: Sent, level: str) -> Fault | None:
    """The first changed setting among those that `level` depends on."""
    ahead = LEVELS[: LEVELS.index(level) + 1]
    old, new = (
        {(setting_name(it), it.text): it for it in side.view.settings if it.level in ahead}
        for side in (earlier, sent)
    )
    gone = [it for key, it in old.items() if key not in new]
    come = [it for key, it in new.items() if key not in old]
    if not (gone or come):
        return None
    first = (come or gone)[0]
    name = setting_name(first)
    was, now = (next((it for it in its if setting_name(it) == name), None) for its in (gone, come))
    before, after = (it.text if it else "" for it in (was, now))
    if was and now and keys_reordered(before, after):
        at = common_start(before, after)
        return Fault("key-order", first.path, _REORDERED, _excerpt(before, at), _excerpt(after, at))
    cause = "setting-changed" if name == first.path else "tools-changed"
    if name in ("images", "citations"):
        return Fault(cause, name, f"the request {'now has' if now else 'no longer has'} {name}")
    subject = name if name == first.path else "a server tool"
    return Fault(cause, first.path, change(subject, was and was.value, now and now.value))


def _tools(earlier: Sent, sent: Sent, index: int) -> Fault:
    old, new = ([block.value for block in it.blocks[: it.tools]] for it in (earlier, sent))
    path = (sent if index < sent.tools else earlier).blocks[index].path
    if index < min(len(old), len(new)):
        was, now = _name(old[index]), _name(new[index])
        if was == now:
            at = common_start(old[index], new[index])
            cause, detail = _text(old[index], new[index], at, "tools-changed")
            excerpts = _excerpt(old[index], at), _excerpt(new[index], at)
            return Fault(cause, path, f"in the tool {shown(now)}, {detail}", *excerpts)
        if sorted(old) == sorted(new) or sorted(map(_name, old)) == sorted(map(_name, new)):
            return Fault("tool-order", path, f"{shown(now)} stands where {shown(was)} stood")
    gone, come = (
        sorted(set(map(_name, set(these) - set(those))))
        for these, those in ((old, new), (new, old))
    )
    changes = [
        f"{', '.join(map(shown, names[:3]))}{' and more' * bool(names[3:])} {verb}"
        for names, verb in (
            ([name for name in come if name not in gone], "added"),
            ([name for name in gone if name not in come], "removed"),
        )
        if names
    ]
    return Fault("tools-changed", path, "; ".join(changes) or "a tool is listed twice")


def _name(tool: str) -> str:
    definition = json.loads(tool)
    return str(definition.get("name") or definition.get("type") or next(iter(definition), ""))


def _text(old: str, new: str, at: int, otherwise: str) -> tuple[str, str]:
    if keys_reordered(old, new):
        return "key-order", _REORDERED
    if found := volatile_at(old, new, at):
        return found[0], _VOLATILE[found[0]]
    if old == new:
        return otherwise, "the same text has another role, or is in another message"
    start = max(0, at - _LEAD_CHARS)
    spared = common_end(old[at:], new[at:])
    spans = [text[start : len(text) - max(0, spared - _LEAD_CHARS)] for text in (old, new)]
    if max(map(len, spans)) <= _DESCRIBED_CHARS:
        return otherwise, describe(*spans)
    if len(old) == len(new) and sorted(old.split("\n")) == sorted(new.split("\n")):
        return otherwise, "lines reordered"
    return otherwise, f"the text differs from character {at + 1:,}"


def _history(earlier: Sent, sent: Sent, index: int) -> tuple[str, str]:
    old, new = earlier.blocks[index], sent.blocks[index]
    if old.kind == "thinking" and new.kind != "thinking":
        return "history-rewritten", "a thinking block was dropped"
    if keys_reordered(old.value, new.value):
        return "key-order", _REORDERED
    moved = sent.digests[index] in earlier.digests[index + 1 :]
    if moved and old.opens and sent.end <= earlier.end + sent.end - sent.replied - 1:
        return "history-rewritten", "earlier turns were dropped"
    if not moved and (cause := only_volatile(old.value, new.value)):
        return cause, _VOLATILE[cause]
    if index >= earlier.asked:
        return "history-rewritten", "the last turn came back other than it was sent"
    return "history-rewritten", "an earlier turn was changed"


def _excerpt(text: str, at: int) -> str:
    """The line round `at`. Where it ends there, the next one too, so that the difference shows."""
    start = max(at - _LEAD_CHARS, text.rfind("\n", 0, at) + 1)
    stop = text.find("\n", at + 1, at + _TRAIL_CHARS)
    return text[start : stop if stop >= 0 else at + _TRAIL_CHARS]


def _site(text: str, at: int, cause: str) -> int:
    """Where an edit is, by its line. Clocks and ids of one block have one repair."""
    return text.count("\n", 0, at) if cause == "text-changed" else 0
