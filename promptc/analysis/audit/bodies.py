"""Turns bodies into Sent requests, reading each tool list, system text and turn only once.

Most of a log repeats. So a body arrives split but not decoded, and a part is known by its bytes.
"""

from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any

import msgspec

from promptc.analysis.audit.sent import Sent, Sizes
from promptc.providers.body_reader import (
    FRAME_KEYS,
    SYSTEM_KEYS,
    TURN_KEYS,
    read_body,
    read_section,
)
from promptc.providers.cache_view import Block, CacheView, Setting
from promptc.providers.models import LEVELS, CacheRules, Overrides, rules_for

# A body as msgspec splits it. An absent field is empty.
BODY_FIELDS: list[tuple[str, Any, Any]] = [
    *((key, msgspec.Raw, b"") for key in (*FRAME_KEYS, *SYSTEM_KEYS)),
    *((key, list[msgspec.Raw] | str | None, None) for key in TURN_KEYS),
]
_SYSTEM_AT = len(FRAME_KEYS)
_TURNS_AT = _SYSTEM_AT + len(SYSTEM_KEYS)
# About what a remembered block takes besides its text.
_BLOCK_BYTES = 700

_NULL = msgspec.Raw(b"null")
_decode = msgspec.json.decode


class _Run(msgspec.Struct, gc=False):
    """Blocks that were read together."""

    blocks: list[Block]
    digests: list[int]
    marked: list[int]
    # What it adds to the settings, and the marker that it puts on the block ahead.
    effects: tuple[list[Setting], str | None] | None


class _Frame(msgspec.Struct, gc=False):
    """All of a body but its system text and turns."""

    view: CacheView
    run: _Run
    salts: list[int]
    # What has been read under the same rules.
    runs: dict[int, _Run]


class Bodies:
    def __init__(self, model: str | None = None, overrides: Overrides | None = None) -> None:
        """`model` is that of bodies which name none."""
        self._model = model
        self._rules_for = lru_cache(maxsize=256)(partial(rules_for, overrides=overrides))
        # Splitting leaves out the keys that only a project's own rules name.
        named = (path for it in (overrides or {}).values() for path in it.get("invalidation", ()))
        self._splits = all(path.split(".")[0] in FRAME_KEYS for path in named)
        self._frames: dict[int, _Frame] = {}
        self._runs: dict[tuple[str, str], dict[int, _Run]] = {}
        self._sizes: dict[str, Sizes] = {}
        # About how many bytes have been remembered since `forget`.
        self.held = 0

    def forget(self) -> None:
        self._frames, self._runs, self.held = {}, {}, 0
        for sizes in self._sizes.values():
            sizes.known.clear()

    def whole(self, body: Any, model: str | None = None) -> Sent:
        """Reads a decoded body. `model` is what the log says beside it. Raises BodyError."""
        view = read_body(body, self._rules(body, model))
        run = self._run(view.blocks)
        return self._sent(view, run.digests, run.marked, _salts(view.settings))

    def split(self, parts: tuple[Any, ...], model: str | None) -> Sent | None:
        """Reads the values of BODY_FIELDS; None where the body has to be read whole."""
        at = _TURNS_AT
        while at < len(BODY_FIELDS) and parts[at] is None:
            at += 1
        if at == len(BODY_FIELDS) or not self._splits:
            return None
        turns, key = parts[at], BODY_FIELDS[at][0]
        name = hash((model, at, b"\0".join(parts[:_SYSTEM_AT])))
        frame = self._frames.get(name) or self._frame(name, parts, key, model)
        view, known = frame.view, frame.runs
        runs = [frame.run]
        for system, raw in zip(SYSTEM_KEYS, parts[_SYSTEM_AT:_TURNS_AT], strict=True):
            if raw and raw != _NULL:
                name = hash((system, bytes(raw)))
                runs.append(known.get(name) or self._read(frame, name, system, None, raw, "tools"))
        if isinstance(turns, str):
            runs.append(self._run(read_section(view, key, None, turns, "system").blocks))
            turns = ()
        level = "system"
        for index, text in enumerate(map(bytes, turns)):
            name = hash((key, index, level, text))
            run = known.get(name) or self._read(frame, name, key, index, text, level)
            runs.append(run)
            if level == "system" and run.blocks:
                level = run.blocks[-1].level
        return self._joined(frame, runs)

    def _rules(self, body: Any, model: str | None) -> CacheRules | None:
        named = isinstance(body, dict) and (body.get("model") or body.get("modelId"))
        name = named or model or self._model
        return self._rules_for(name) if isinstance(name, str) else None

    def _frame(self, name: int, parts: tuple[Any, ...], turns: str, model: str | None) -> _Frame:
        body = {key: _decode(raw) for key, raw in zip(FRAME_KEYS, parts, strict=False) if raw}
        view = read_body({**body, turns: []}, self._rules(body, model))
        runs = self._runs.setdefault((view.rules.family, view.default_ttl), {})
        run = self._run(view.blocks)
        frame = _Frame(view._replace(blocks=[]), run, _salts(view.settings), runs)
        self._frames[name] = frame
        self.held += sum(map(len, parts[:_SYSTEM_AT]))
        return frame

    def _read(
        self, frame: _Frame, name: int, key: str, index: int | None, raw: Any, level: str
    ) -> _Run:
        blocks, settings, marker = read_section(frame.view, key, index, _decode(raw), level)
        frame.runs[name] = self._run(blocks, (settings, marker) if settings or marker else None)
        return frame.runs[name]

    def _run(self, blocks: list[Block], effects: Any = None) -> _Run:
        """Puts each block's text in place of its value."""
        digests, marked = [], []
        for index, (path, level, role, kind, text, opens, marker) in enumerate(blocks):
            if not isinstance(text, str):
                text = blocks[index].text
                blocks[index] = Block(path, level, role, kind, text, opens, marker)
            digests.append(hash((role, opens, text)))
            if marker:
                marked.append(index)
            self.held += _BLOCK_BYTES + text.__sizeof__()
        return _Run(blocks, digests, marked, effects)

    def _joined(self, frame: _Frame, runs: list[_Run]) -> Sent:
        blocks: list[Block] = []
        digests: list[int] = []
        marked: list[int] = []
        rules, _, settings, automatic, stored, default_ttl = frame.view
        for run in runs:
            if effects := run.effects:
                settings = settings + [it for it in effects[0] if it not in settings]
                if effects[1] and blocks and not blocks[-1].marker:
                    blocks[-1] = blocks[-1]._replace(marker=effects[1])
                    marked.append(len(blocks) - 1)
            if run.marked:
                marked += map(len(blocks).__add__, run.marked)
            blocks += run.blocks
            digests += run.digests
        salts = frame.salts if settings is frame.view.settings else _salts(settings)
        view = CacheView(rules, blocks, settings, automatic, stored, default_ttl)
        return self._sent(view, digests, marked, salts)

    def _sent(self, view: CacheView, digests: list[int], marked: list[int], salts: Any) -> Sent:
        head = bisect_left(view.blocks, True, key=_is_turn)
        tools = bisect_left(view.blocks, True, hi=head, key=_is_text)
        keys = _chain(salts[0], digests[:tools])
        keys += _chain(_link(keys[-1] if keys else 0, salts[1]), digests[tools:head])
        base = _link(keys[-1] if keys else 0, salts[2])
        turn_keys = _chain(0, digests[head:])
        keys += map(base.__xor__, turn_keys)
        tokenizer = view.rules.tokenizer
        sizes = self._sizes.get(tokenizer) or self._sizes.setdefault(tokenizer, Sizes(tokenizer))
        return Sent(view, digests, keys, turn_keys, marked, tools, sizes)


def _is_turn(block: Block) -> bool:
    return block.level == "messages"


def _is_text(block: Block) -> bool:
    return block.level != "tools"


def _link(key: int, digest: int) -> int:
    return hash((key, digest))


def _chain(start: int, digests: Iterable[int]) -> list[int]:
    return [start := hash((start, digest)) for digest in digests]


def _salts(settings: list[Setting]) -> list[int]:
    """For each level, a hash of the settings that it depends on."""
    texts = sorted((it.level, setting_name(it), it.text) for it in settings)
    own = (hash(tuple(text for text in texts if text[0] == level)) for level in LEVELS)
    return list(accumulate(own, _link))


def setting_name(setting: Setting) -> str:
    """A server tool is the same setting wherever it stands among the tools."""
    return setting.path.partition("[")[0]
