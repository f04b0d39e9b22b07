"""Reads what names say, and makes the names of prompts."""

import re
from collections.abc import Iterable

_ENDINGS = re.compile(r"(\.(prompt|md|txt|xml|html?|j2|jinja2?|tmpl|tpl))*(\.\w+)$", re.IGNORECASE)
_UNPORTABLE = re.compile(r'[\x00-\x1f\x7f<>:"\\|?*@/\udc80-\udcff]')
_RESERVED = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower())


def stem_of(file_name: str) -> str:
    """Without its ending, or several as in "support.md.j2"."""
    return _ENDINGS.sub("", file_name)


def prompt_name(parts: Iterable[str]) -> str:
    """A name that every file system can hold, and that has no version in it."""
    portable = (_UNPORTABLE.sub("-", part).strip(". ") or "-" for part in parts)
    return "/".join(_RESERVED.sub(r"\1-", part) for part in portable)


def role_named(name: str) -> str:
    words = set(words_of(name))
    if words & {"user", "human", "question", "query", "turn"}:
        return "" if "system" in words else "user"
    return "system" if words & {"system", "sys"} else ""
