"""The stored form of a conversation: JSON that survives a database which reorders keys."""

import json
from binascii import a2b_base64
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from promptc.artifact.hashing import PrefixHash
from promptc.errors import LoadError
from promptc.program.nodes import Attachment, Closing, Opening
from promptc.providers.api import Call
from promptc.providers.media import Media, to_base64
from promptc.runtime.entries import Received, Results, Turn

FORMAT = 1


def _zoned(text: str, zone: str | None) -> datetime:
    from zoneinfo import ZoneInfo

    moment = datetime.fromisoformat(text)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


# What JSON lacks is a list that starts with "$" and a tag. Tag -> its type, its parts, its maker.
_KINDS: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "list": (list, list, lambda *items: list(items)),
    "tuple": (tuple, list, lambda *items: items),
    "dict": (dict, lambda value: value.items(), lambda *pairs: dict(pairs)),
    "float": (float, lambda value: [repr(value)], float),
    "decimal": (Decimal, lambda value: [str(value)], Decimal),
    "bytes": (bytes, lambda value: [to_base64(value)], a2b_base64),
    "date": (date, lambda value: [value.isoformat()], date.fromisoformat),
    "datetime": (datetime, lambda v: [v.isoformat(), getattr(v.tzinfo, "key", None)], _zoned),
    "media": (Media, lambda v: [v.media_type, v.data, v.url, v.file_id], Media),
    **{kind.__name__.lower(): (kind, list, kind) for kind in (Opening, Closing, Attachment, Call)},
    **{
        kind.__name__.lower(): (kind, lambda v: v.content, kind)
        for kind in (Turn, Received, Results)
    },
}
_TAGS = {kind: tag for tag, (kind, _, _) in _KINDS.items()}


def pack(value: Any) -> Any:
    """`value` as JSON's own types. A TypeError names the first type that has no stored form."""
    kind = type(value)
    if kind in (str, int, bool, type(None)):
        return value
    if kind is dict and all(type(key) is str for key in value):
        return {key: pack(item) for key, item in value.items()}
    if kind is list and value[:1] != ["$"]:
        return [pack(item) for item in value]
    if kind not in _TAGS:
        raise TypeError(kind.__name__)
    return ["$", _TAGS[kind], *map(pack, _KINDS[_TAGS[kind]][1](value))]


def _unpack(value: Any) -> Any:
    if type(value) is dict:
        return {key: _unpack(item) for key, item in value.items()}
    if type(value) is not list:
        return value
    if value[:1] == ["$"]:
        return _KINDS[value[1]][2](*map(_unpack, value[2:]))
    return [_unpack(item) for item in value]


def write_saved(prompt: str, state: dict[str, Any]) -> str:
    """Both parts stay strings inside it, because the order of keys is part of a prefix."""
    text = json.dumps(pack(state), separators=(",", ":"))
    return json.dumps(
        {"format": FORMAT, "digest": _digest(prompt, text), "prompt": prompt, "state": text}
    )


def read_saved(saved: str | bytes | dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The artifact's text and the state."""
    try:
        # A database's JSON column gives it back parsed.
        document = saved if isinstance(saved, dict) else json.loads(saved)
        if type(document["format"]) is int and document["format"] > FORMAT:
            raise LoadError("a newer promptc saved this conversation; upgrade promptc to resume it")
        prompt, text = document["prompt"], document["state"]
        if document["format"] == FORMAT and document["digest"] == _digest(prompt, text):
            return prompt, _unpack(json.loads(text))
    except (TypeError, LookupError, ValueError, RecursionError):
        pass
    raise LoadError(
        "the saved conversation is damaged; pass resume() the whole text that dumps() gave"
    )


def _digest(prompt: str, state: str) -> str:
    return PrefixHash().field(b"p", prompt).field(b"c", state).hex()
