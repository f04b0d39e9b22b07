"""Recognises a clock, a random id or reordered JSON where two texts part."""

import json
import re
from typing import Any

from promptc.analysis.diff.lines import common_end, common_start

_WINDOW_CHARS = 64
_MOST_VALUES = 12

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_ZONE = r"(?: ?[ap]\.?m\b)?(?:z|[+-]\d\d:?\d\d)?"
_TIME = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?{_ZONE}"
_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d{4}年\d+月\d+日"
    rf"|{_MONTH} +{_DAY}(?:,? \d{{4}})?|{_DAY} (?:of )?(?:{_MONTH}(?:,? \d{{4}})?|\w+ 20\d\d))"
)
_CLOCK = re.compile(
    rf"(?<!\d)(?:(?:{_WEEKDAY},? )?{_DATE}(?:(?:t|,? |,? at | - ){_TIME})?"
    rf"|\d\d?:\d\d:\d\d(?:[.,]\d+)?{_ZONE}|20\d{{6}}[t_-]\d{{6}}z?"
    r"|(?<![\w-])1[5-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?(?![\w-]))(?!\d)",
    re.I,
)
# Opening hours look the same, so these are a clock only beside a word for the present.
_PART_OF_CLOCK = re.compile(rf"{_TIME}|{_WEEKDAY}|{_MONTH} \d{{4}}|20\d{{6}}\b", re.I)
_PRESENT = re.compile(r"\b(?:now|today|current(?:ly)?|time|date|clock|it is|it's|utc)\b", re.I)

_WORD = re.compile(r"[\w-]+", re.A)
_RANDOM = re.compile(
    r"\d{8}|(?=[a-fA-F]*\d)[0-9a-fA-F]{8}|(?=[a-zA-Z\d]{8})[a-zA-Z]*\d+[a-zA-Z]+\d"
    r"|(?:[a-z]{1,3}[A-Z]{1,3}){4}"
)
_NAMED_ID = re.compile(
    r"(?:(?:\b|_)(?i:u?u?id|guid|nonce|trace|seed|pid|request|session|run)|[a-z]Id)\W{1,5}$"
)
_TEMPORARY = re.compile(r"(?:[/\\](?:te?mp|var/folders)[/\\]\S*)$", re.I)
_JSON_TOKEN = re.compile(r"[^\s{}\[\],]+")


def volatile_at(old: str, new: str, at: int) -> tuple[str, int, int] | None:
    """ "clock" or "random-id" if both texts have one at `at`, with where it stops in each."""
    start = max(0, at - _WINDOW_CHARS)
    windows, offset = [text[start : at + _WINDOW_CHARS] for text in (old, new)], at - start
    lead = windows[0][:offset].rpartition("\n")[2]
    for cause, pattern in (("clock", _CLOCK), ("clock", _PART_OF_CLOCK), ("random-id", _WORD)):
        if pattern is _PART_OF_CLOCK and not _PRESENT.search(lead):
            continue
        first = _covering(pattern, windows[0], offset)
        second = first and _covering(pattern, windows[1], offset)
        if not (first and second) or first[0] == second[0]:
            continue
        if pattern is not _WORD or _are_ids(first[0], second[0], windows[0][: first.start()]):
            return cause, start + first.end(), start + second.end()
    return None


def is_plain_date(text: str) -> bool:
    """Whether it holds a date and no time of day, and so may be a fact and not a clock."""
    return bool(re.search(_DATE, text, re.I)) and not re.search(r"\d:\d\d", text)


def _covering(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str] | None:
    for match in pattern.finditer(text, text.rfind("\n", 0, at) + 1):
        if match.end() >= at:
            return match if match.start() <= at else None
    return None


def _are_ids(old: str, new: str, lead: str) -> bool:
    random = [bool(_RANDOM.search(word)) for word in (old, new)]
    if all(random) or (any(random) and len(old) == len(new)) or _TEMPORARY.search(lead):
        return True
    return bool(_NAMED_ID.search(lead)) and any(map(str.isdigit, old + new))


def only_volatile(old: str, new: str) -> str | None:
    """The cause of the first difference, if the texts differ in nothing but clocks and ids."""
    cause = None
    for _ in range(_MOST_VALUES):
        if old == new:
            return cause
        if not (found := volatile_at(old, new, common_start(old, new))):
            return None
        cause, old, new = cause or found[0], old[found[1] :], new[found[2] :]
    return None


def keys_reordered(old: str, new: str) -> bool:
    """Whether the texts are, or hold, the same JSON with its keys in another order."""
    if abs(len(old) - len(new)) > len(old) // 4 or "{" not in old:
        return False
    before, after = _parsed(old), _parsed(new)
    if not isinstance(before, str):
        return bool(before == after and repr(before) != repr(after))
    if len(old) != len(new):
        return False
    start = old.rfind("{", 0, common_start(old, new))
    stop = old.find("}", len(old) - common_end(old, new))
    spans = [text[start : stop + 1 or None] for text in (old, new)]
    if start < 0 or not ('":' in spans[0] or "':" in spans[0]):
        return False
    return sorted(_JSON_TOKEN.findall(spans[0])) == sorted(_JSON_TOKEN.findall(spans[1]))


def _parsed(value: Any) -> Any:
    """The value, with JSON in its strings decoded, as a tool call's arguments are."""
    if isinstance(value, dict):
        return {key: _parsed(item) for key, item in value.items()}
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return _parsed(json.loads(value))
        except (ValueError, RecursionError):
            pass
    return value
