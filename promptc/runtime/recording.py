"""Sets what a provider billed beside what the build expected, in a record for the sink."""

import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from promptc.artifact.codec import artifact_digest
from promptc.artifact.hashing import PrefixHash
from promptc.errors import PromptcError
from promptc.program.nodes import Output
from promptc.providers.history import history_texts
from promptc.providers.models import CacheRules
from promptc.providers.prefix import Field, Prefix
from promptc.providers.tokens import estimate_tokens
from promptc.providers.usage import Usage, UsageReader, is_stream
from promptc.providers.writer import Sent
from promptc.runtime.linked import Linked
from promptc.runtime.request import Request, message_text

FORMAT = 1
# How many blocks, and how many whole prefixes, keep their hashes for the next record.
_REMEMBERED = 256
_ESTIMATE_ERROR = 0.15


class UsageRecord(dict[str, Any]):
    """One call's usage, ready for `json.dumps`. Its keys can also be read as attributes."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    @property
    def hit_rate(self) -> float:
        """The share of the input that was read from the cache."""
        return float(self["read_tokens"] / (self["input_tokens"] or 1))


class Recorder:
    """Records the requests of one prompt."""

    def __init__(self, linked: Linked) -> None:
        artifact = linked.artifact
        self._linked = linked
        self._build = artifact_digest(linked.built)
        self._lifetimes = [breakpoint.lifetime for breakpoint in artifact.breakpoints]
        stops = [0, *(breakpoint.segment + 1 for breakpoint in artifact.breakpoints)]
        self._stop = stops[-1]
        reads = [linked.reads(0, stop) for stop in stops]
        self._inputs = [",".join(now[len(before) :]) for before, now in pairwise(reads)]
        self._choices = [
            i.name for i in artifact.inputs if i.possible_values and i.per == "variant"
        ]
        self._prefixes: dict[tuple[Any, ...], _Prefixes] = {}
        self._sink_failed = False

    def record(
        self, request: Request, reply: Any, seconds: Any, tags: Mapping[str, Any]
    ) -> UsageRecord | None:
        reader, whole_stream = UsageReader(), is_stream(reply)
        for event in reply if whole_stream else (reply,):
            reader.feed(event)
        earlier = None if whole_stream else getattr(request, "_read", None)
        repeats = earlier is not None and reader.join(earlier)
        usage = reader.usage()
        if usage is None:
            return None
        request._read = None if whole_stream else reader
        record = self._record(request, usage, seconds, tags)
        if self._linked.sink is not None and not (reader.partial or repeats):
            try:
                self._linked.sink(record)
            except Exception:
                self._report_failure()
        return record

    def _record(
        self, request: Request, usage: Usage, seconds: Any, tags: Mapping[str, Any]
    ) -> UsageRecord:
        artifact, values, past = self._linked.artifact, request._values, request._past
        sent = _how_sent(request)
        rules = sent.writer.rules if sent else self._linked.rules
        hashes, tokens = self._prefixes_of(sent, rules).measure(request._outputs[: self._stop])
        ttls = list(sent.ttls) if sent else [None] * len(hashes)
        end_ttl = sent.end_ttl if sent else None
        marked = bool(sent and sent.writer.api.rules.marker_limit)
        expected = 0
        for size, ttl in zip(tokens, ttls, strict=True):
            expected = size if ttl or not marked else expected
        if past and (end_ttl or not marked):
            expected = past.answered_tokens or expected
        long_writes = usage.long_write_tokens
        if usage.write_tokens and not usage.splits_writes:
            long_writes = _long_writes(usage, [*ttls, end_ttl], tokens, rules)
        whole, part = divmod(time.time_ns() // 1_000_000, 1000)
        return UsageRecord(
            {
                "format": FORMAT,
                "time": f"{_second(whole)}.{part:03}Z",
                "prompt": artifact.name,
                "version": artifact.version,
                "build": self._build,
                "variant": ",".join(
                    [f"{name}={_word(values[name])}" for name in self._choices if name in values]
                ),
                "model": rules.model,
                "api": sent.writer.api.name if sent else rules.api,
                "batch": usage.batch,
                "warmup": request._warms,
                "prefix_hashes": list(hashes),
                "prefix_lifetimes": self._lifetimes[: len(hashes)],
                "prefix_ttls": ttls,
                "prefix_tokens": list(tokens),
                "prefix_inputs": self._inputs[: len(hashes)],
                "minimum_tokens": rules.minimum_tokens,
                "conversation": _conversation(request, hashes) if past else None,
                "history_ttl": end_ttl,
                "expected_tokens": expected if expected >= rules.minimum_tokens else 0,
                "input_tokens": usage.input_tokens,
                "read_tokens": usage.read_tokens,
                "write_tokens": usage.write_tokens,
                "long_write_tokens": long_writes,
                "uncached_tokens": usage.uncached_tokens,
                "output_tokens": usage.output_tokens,
                "seconds": _seconds(seconds),
                "miss_reason": usage.miss_reason,
                "tags": {name: _word(value) for name, value in tags.items()} if tags else {},
            }
        )

    def _prefixes_of(self, sent: Sent | None, rules: CacheRules) -> "_Prefixes":
        """The hashes follow the model, and any setting or tools that a keyword changed."""
        changed = sent.cache_keywords() if sent else {}
        key = (rules.model, *changed.items())
        prefixes = self._prefixes.get(key)
        if prefixes is None:
            artifact = self._linked.artifact
            if sent and changed:
                artifact = sent.writer.as_overridden(sent.overrides)
            if len(self._prefixes) >= _REMEMBERED:
                self._prefixes.clear()
            prefixes = self._prefixes[key] = _Prefixes(self._linked, Prefix(artifact, rules), rules)
        return prefixes

    def _report_failure(self) -> None:
        """Through logging, since a warning can be made an error."""
        if not self._sink_failed:
            import logging

            self._sink_failed = True
            message = "%s: the usage sink failed, so records are being lost; this is said only once"
            logging.getLogger("promptc").exception(message, self._linked.artifact.ref)


class _Prefixes:
    """The hash and the estimated size of each prefix, with shared text measured only once."""

    def __init__(self, linked: Linked, prefix: Prefix, rules: CacheRules) -> None:
        start = (PrefixHash(), 0)

        @lru_cache(_REMEMBERED + len(linked.artifact.tools))
        def step(state: tuple[PrefixHash, int], field: Field) -> tuple[PrefixHash, int]:
            kind, data = field
            is_text = isinstance(data, str) and kind in b"xto"
            tokens = estimate_tokens(str(data), rules.tokenizer) if is_text else 0
            return prefix.hash_field(state[0], field), state[1] + tokens

        def measure(outputs: Sequence[Output]) -> tuple[list[str], list[int]]:
            messages, places, _ = linked.lay_out(outputs)
            states = prefix.fold(start, step, messages, places)
            return [state.hex() for state, _ in states], [tokens for _, tokens in states]

        self._measure = measure
        self._remembered = lru_cache(_REMEMBERED)(measure)

    def measure(self, outputs: Sequence[Output]) -> tuple[list[str], list[int]]:
        # An output with media or roles in it is a list, which cannot be a key.
        return self._measure(outputs) if list in map(type, outputs) else self._remembered(outputs)


def _how_sent(request: Request) -> Sent | None:
    """A request made only to record a batch's result is taken to have gone the usual way."""
    if not hasattr(request, "_sent"):
        try:
            request.to()
        except PromptcError:
            return None
    return request._sent


def _long_writes(
    usage: Usage, ttls: Sequence[str | None], tokens: Sequence[int], rules: CacheRules
) -> int:
    """An estimate from the markers, whose `ttls` end with that of the history."""
    marked = [ttl for ttl in ttls if ttl]
    long = rules.ttls[1:]
    # Longer TTLs come first.
    if marked and marked[-1] in long:
        return usage.write_tokens
    end = max((size for size, ttl in zip(tokens, ttls, strict=False) if ttl in long), default=0)
    # Whatever is read ends at a marker, so a read near the end of the long text covers it all.
    unread = end - usage.read_tokens
    return min(unread, usage.write_tokens) if unread > end * _ESTIMATE_ERROR else 0


def _conversation(request: Request, hashes: Sequence[str]) -> str:
    first = next(history_texts(request._past.history if request._past else ()), None)
    if first is None:
        messages, _, split = request._layout()
        first = next(filter(None, map(message_text, messages[split:])), "")
    return PrefixHash().field(b"h", hashes[-1] if hashes else "").field(b"x", first).hex()[:32]


@lru_cache(1)
def _second(whole: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(whole))


def _word(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _seconds(value: Any) -> float | None:
    if value is None:
        return None
    seconds = float(value.total_seconds() if hasattr(value, "total_seconds") else value)
    return seconds if 0 <= seconds < float("inf") else None
