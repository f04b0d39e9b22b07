"""Hashes all that a provider's cache depends on, up to each breakpoint."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from promptc.artifact.hashing import PrefixHash
from promptc.artifact.layout import Block, Message, Place
from promptc.artifact.model import Artifact
from promptc.providers.media import Media
from promptc.providers.models import LEVELS, CacheRules, cache_settings, level_lost, rules_for
from promptc.providers.tools import tool_level

# The kind of a field, and its content.
Field = tuple[bytes, str | bytes]


def prefix_hashes(
    artifact: Artifact, messages: Sequence[Message], places: Sequence[Place | None]
) -> list[str]:
    """One hash for each place, for the prompt's own model. None is the end of the tools."""
    prefix = Prefix(artifact, rules_for(artifact.model, artifact.model_rules))
    return [state.hex() for state in prefix.fold(PrefixHash(), prefix.hash_field, messages, places)]


class Prefix:
    """The fields of a prompt's requests, in the order that one model's cache sees them."""

    def __init__(self, artifact: Artifact, rules: CacheRules) -> None:
        self._join = not rules.marker_limit
        self._levels: dict[str | None, list[Field]] = {level: [] for level in (*LEVELS, None)}
        self._levels["tools"].append((b"m", rules.model))
        for tool in artifact.tools:
            self._levels[tool_level(rules, tool)].append((b"t", compact_json(tool)))
        if artifact.output_schema is not None:
            schema = compact_json(artifact.output_schema)
            self._levels[level_lost(rules, "output_schema")].append((b"o", schema))
        for api in sorted(rules.apis):
            for path, value in sorted(cache_settings(rules, artifact.params.get(api, {})).items()):
                setting = compact_json([api, path, value], sort_keys=not path.endswith("ormat"))
                self._levels[level_lost(rules, path)].append((b"s", setting))

    def hash_field(self, state: PrefixHash, field: Field) -> PrefixHash:
        # Where a message goes out as one string, the ends of its blocks are not part of it.
        return state.field(*field, join=self._join and field[0] == b"x")

    def fold(
        self,
        state: Any,
        step: Callable[[Any, Field], Any],
        messages: Sequence[Message],
        places: Sequence[Place | None],
    ) -> list[Any]:
        """For each place, what `step` makes of `state` and the fields up to there."""
        found: dict[Place | None, Any] = {}
        last = max(filter(None, places), default=None)
        for place, fields in self._fields(messages):
            for field in fields:
                state = step(state, field)
            found[place] = state
            if place == last:
                break
        return [found[place] for place in places]

    def _fields(self, messages: Sequence[Message]) -> Iterator[tuple[Place | None, list[Field]]]:
        yield None, self._levels["tools"]
        pending = self._levels["system"]
        in_turns = False
        for index, (role, blocks) in enumerate(messages):
            if role != "system" and not in_turns:
                pending, in_turns = pending + self._levels["messages"], True
            if role == "system" and is_blank(blocks):
                continue
            pending = [*pending, (b"r", role)]
            for position, block in enumerate(blocks):
                yield (index, position), [*pending, _block_field(block)]
                pending = []


def _block_field(block: Block) -> Field:
    if isinstance(block, str):
        return b"x", block
    media = block.value
    return b"a", media.identity() if isinstance(media, Media) else block.name


def is_blank(blocks: Sequence[Block]) -> bool:
    """Whether a laid-out message has nothing to send."""
    return len(blocks) == 1 and isinstance(text := blocks[0], str) and (not text or text.isspace())


def compact_json(value: Any, *, sort_keys: bool = False) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys)
