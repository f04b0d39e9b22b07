"""Warns, once, when something that should hold still keeps changing the prefix."""

import re
import sys
import time
from collections.abc import Iterable
from typing import Any

from promptc.artifact.model import Input
from promptc.errors import CacheWarning
from promptc.providers.tools import Tool, tool_name
from promptc.providers.writer import Sent, Writer

WINDOW_SECONDS = 6 * 3600
# The values that an input of each lifetime may take in one window. A day has a few, across zones.
MOST_VALUES = {"day": 8, "variant": 32}
MOST_TOOL_SETS = 3


def _warn(message: str) -> None:
    """Warns at the line of the application that called the loader."""
    import warnings

    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("promptc.runtime"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, CacheWarning, stacklevel=level)


class ValueGuard:
    """Counts the values of one `day` or `variant` input."""

    def __init__(self, ref: str, declared: Input) -> None:
        self._ref = ref
        self._declared = declared
        self._since = time.monotonic()
        # Popping is atomic, so only one thread gets to warn.
        self._warnings = [True]
        self.seen: set[Any] = set()

    def see(self, value: Any) -> None:
        if not self._warnings:
            return
        if time.monotonic() - self._since > WINDOW_SECONDS:
            self._since = time.monotonic()
            self.seen.clear()
        name, kind, per = self._declared[:3]
        if kind in ("list", "object", "any") and not isinstance(value, str | int | float):
            # An address tells two equal objects apart, though they print alike.
            value = hash(re.sub(" at 0x[0-9a-fA-F]+", "", repr(value)))
        elif kind in ("image", "document"):
            value = hash(value.identity())
        self.seen.add(value)
        if len(self.seen) > MOST_VALUES[per]:
            try:
                self._warnings.pop()
            except IndexError:
                return
            _warn(
                f"{self._ref}: input {name!r} is declared per {per}, but has taken more than "
                f"{MOST_VALUES[per]} values within hours, and each rewrites the cache from there "
                "on. If it holds a clock or an id, make it per request and print it last."
            )


class ToolGuard:
    """Follows the tools that an application finds at run time."""

    def __init__(self, ref: str) -> None:
        self._ref = ref
        self._definitions: dict[str, str] = {}
        self._sets: list[set[str]] = []
        self._warned = False

    def see(self, tools: Iterable[Tool]) -> None:
        if self._warned:
            return
        definitions = {tool_name(tool): repr(tool) for tool in tools}
        changed = [
            n for n, text in definitions.items() if self._definitions.setdefault(n, text) != text
        ]
        if set(definitions) not in self._sets:
            self._sets.append(set(definitions))
        if changed:
            fault = f"the tool {changed[0]!r} is not defined as it was before"
        elif len(self._sets) > MOST_TOOL_SETS:
            name = min(self._sets[-1] ^ self._sets[-2])
            fault = f"its set of tools keeps changing, this time by {name!r}"
        else:
            return
        self._warned = True
        _warn(
            f"{self._ref}: with_tools: {fault}. Tools come first, so each change rewrites the "
            "whole cache. Keep paths, times and ids out of them, and always offer the same ones."
        )


class SettingsGuard:
    """Follows the keywords that a conversation's requests are sent with."""

    def __init__(self, ref: str) -> None:
        self._ref = ref
        self._last: dict[Writer, dict[str, Any]] = {}
        self._warned = False

    def see(self, sent: Sent) -> None:
        now = sent.cache_keywords()
        before = self._last.setdefault(sent.writer, now)
        if before != now and not self._warned:
            self._warned = True
            name = min(key for key in before | now if before.get(key) != now.get(key))
            _warn(
                f"{self._ref}: {name} changed in the middle of a conversation, which rewrites its "
                "cache. Give every request the same, side calls included."
            )
