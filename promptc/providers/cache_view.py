"""A request as its provider's cache sees it: blocks in order, markers and settings."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from json import JSONEncoder
from typing import Any, NamedTuple

from promptc.providers.models import LEVELS, CacheRules
from promptc.providers.table import TTL_SECONDS
from promptc.providers.tokens import estimate_tokens

# An attachment's real size depends on its pixels or pages. This is about one screenshot.
MEDIA_TOKENS = 1500
MEDIA_KINDS = ("image", "document", "audio")

_compact = JSONEncoder(
    ensure_ascii=False,
    separators=(",", ":"),
    default=lambda value: (
        hashlib.blake2s(value).hexdigest() if isinstance(value, bytes) else str(value)
    ),
).encode
# The same long texts come back in request after request.
_estimate = lru_cache(maxsize=4096)(estimate_tokens)


class Block(NamedTuple):
    # Where the body holds it, such as "system[0].text".
    path: str
    # One of LEVELS.
    level: str
    # "system", "user", "assistant", or "tool" for all of a tool's result; "" for a definition.
    role: str
    # "text", "tool", "tool_use", "tool_result", "thinking", one of MEDIA_KINDS, or the API's name
    # for it. A "tool_result" is only the envelope: what the tool said follows as blocks.
    kind: str
    # The text, or the object less its marker and nulls.
    value: Any
    # Whether a message starts here.
    opens: bool = False
    # The TTL of the marker that the body puts here.
    marker: str | None = None

    @property
    def text(self) -> str:
        """What is compared. The order of keys counts inside an object, but not of its own."""
        value = self.value
        return value if isinstance(value, str) else _compact(dict(sorted(value.items())))

    @property
    def markable(self) -> bool:
        return self.kind != "thinking" and (self.kind != "text" or bool(self.value.strip()))

    def tokens(self, tokenizer: str) -> int:
        return MEDIA_TOKENS if self.kind in MEDIA_KINDS else _estimate(self.text, tokenizer)


class Setting(NamedTuple):
    path: str
    # The first level that a change to it loses.
    level: str
    value: Any

    @property
    def text(self) -> str:
        # Only a schema reaches the model as it is written.
        ordered = isinstance(self.value, dict) and not self.path.endswith(("ormat", "chema"))
        return _compact(sorted(self.value.items()) if ordered else self.value)


class CacheView(NamedTuple):
    rules: CacheRules
    # In the order of the prefix. Deferred tools are no part of it.
    blocks: list[Block]
    # The model is the first.
    settings: list[Setting]
    # The TTL of the marker that the provider itself puts at the end, if it does.
    automatic: str | None = None
    # The name of what the provider holds, and puts ahead of the blocks: a cache or a response.
    stored: str | None = None
    # The TTL of a marker that names none.
    default_ttl: str = "5m"

    def heads(self) -> Iterator[tuple[object, ...]]:
        """For each block, all but its text that must match too: role, start, and settings."""
        level = None
        for block in self.blocks:
            settings: list[tuple[str, str]] = []
            if block.level != level:
                level = block.level
                ahead = LEVELS[: LEVELS.index(level) + 1]
                settings = [(it.path, it.text) for it in self.settings if it.level in ahead]
            yield (block.role, block.opens, *settings)

    def breakpoints(self, marked: Sequence[int] | None = None) -> dict[int, str]:
        """The blocks at which an entry is written, in order, each with its TTL.

        A caller that knows which blocks are `marked` spares the search for them.
        """
        if not self.rules.marker_limit:
            return {}
        # OpenAI takes any number of markers, and writes the last ones.
        return dict(self._markers(marked)[-self.rules.marker_limit :])

    def surely_searches(self, index: int, breakpoints: Iterable[int]) -> bool:
        """True only for a block in `searched`. It settles the usual case without the whole set."""
        reach = 1 if self.rules.family == "gpt" else self.rules.look_back
        return any(map(range(index, index + reach).__contains__, breakpoints))

    def searched(self) -> set[int]:
        """The blocks at which the provider looks for an earlier request's entry."""
        blocks, reach = self.blocks, self.rules.look_back
        found = {index for index, _ in self._markers()}
        if self.rules.family == "gpt":
            if self.automatic:
                ends = [index - 1 for index, block in enumerate(blocks) if block.opens and index]
                system = [index for index in ends if blocks[index].level == "system"]
                found.update(ends[-reach:], system[-1:])
            return found
        for index in tuple(found):
            positions = 1
            while index:
                positions += not _one_position(blocks[index - 1], blocks[index])
                if positions > reach:
                    break
                index -= 1
                found.add(index)
        return found

    def rejection(self, marked: Sequence[int] | None = None) -> str | None:
        """Why the provider would answer 400 to these markers, if it would."""
        if not self.rules.marker_limit or self.rules.family == "gpt":
            return None
        marked = self._marked() if marked is None else marked
        markers = self._markers(marked)
        count = len(marked) + bool(self.automatic)
        if count > self.rules.marker_limit:
            return f"{count} markers, where {self.rules.marker_limit} is the limit"
        for index, ttl in markers:
            if not self.blocks[index].markable:
                return f"a marker on the blank or thinking block at {self.blocks[index].path}"
            if ttl not in self.rules.ttls:
                return f"a TTL of {ttl} at {self.blocks[index].path}"
        for (_, earlier), (index, later) in pairwise(markers):
            if TTL_SECONDS[earlier] < TTL_SECONDS[later]:
                return f"a {later} marker at {self.blocks[index].path}, after a {earlier} one"
        return None

    def _marked(self) -> list[int]:
        return [index for index, block in enumerate(self.blocks) if block.marker]

    def _markers(self, marked: Sequence[int] | None = None) -> list[tuple[int, str]]:
        marked = self._marked() if marked is None else marked
        markers = {index: self.blocks[index].marker or "" for index in marked}
        if self.automatic:
            for index in reversed(range(len(self.blocks))):
                if self.blocks[index].markable:
                    markers.setdefault(index, self.automatic)
                    break
        return sorted(markers.items())


def _one_position(earlier: Block, later: Block) -> bool:
    """Claude's look-back counts a run of tool calls, or of their results, as one block."""
    return earlier.kind == later.kind == "tool_use" or earlier.role == later.role == "tool"
