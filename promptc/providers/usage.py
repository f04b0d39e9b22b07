"""Reads what a provider billed, from any API's reply, stream events or batch result."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from promptc.providers.plain import fields

Fields = Mapping[str, Any]

# What a stream event or a batch result keeps its reply in.
_ENVELOPES = ("result", "response", "body", "message", "modelOutput", "metadata")
_INPUT_KEYS = (
    *("prompt_tokens", "input_tokens", "inputTokens", "prompt_token_count", "promptTokenCount"),
    "total_input_tokens",
)
# Events after which a stream may report its usage again.
_STREAMED = ("message_start", "message_delta", "message_stop", "chat.completion.chunk")


class Usage(NamedTuple):
    """Token counts that mean the same for every provider."""

    # All of the input: read, written and uncached.
    input_tokens: int
    read_tokens: int
    write_tokens: int
    # Of the writes, those at the longer TTL: 1h or 12h.
    long_write_tokens: int
    output_tokens: int
    # The provider's own diagnosis, where the request asked for one.
    miss_reason: str | None = None
    batch: bool = False
    # Gateways often leave out which TTL the writes had.
    splits_writes: bool = True

    @property
    def uncached_tokens(self) -> int:
        return self.input_tokens - self.read_tokens - self.write_tokens


class UsageReader:
    """Follows one reply, whole or event by event. A stream's counts are cumulative."""

    def __init__(self) -> None:
        self._counts: dict[str, Any] = {}
        self._id: Any = None
        self._miss_reason: str | None = None
        self._batch = False
        # The type of the last event that had counts.
        self._kind: Any = None
        # Whether the counts of the input are yet to come.
        self.partial = False

    def feed(self, event: Any) -> None:
        held = fields(event)
        kind = held.get("type") or held.get("object")
        self._batch = self._batch or "custom_id" in held or "recordId" in held or "key" in held
        while not (
            usage := held.get("usage") or held.get("usage_metadata") or held.get("usageMetadata")
        ):
            inner = next((held[key] for key in _ENVELOPES if held.get(key)), None)
            if inner is None:
                usage = held
                break
            held = fields(inner)
        counts = {key: value for key, value in fields(usage).items() if value is not None}
        if kind != "message_delta" and counts.keys().isdisjoint(_INPUT_KEYS):
            return
        self._counts |= counts
        self._id, self._kind = held.get("id") or self._id, kind
        if diagnosis := held.get("diagnostics"):
            self._miss_reason = fields(fields(diagnosis).get("cache_miss_reason")).get("type")
        elif diagnosis := held.get("prompt_cache_diagnostics"):
            self._miss_reason = fields(diagnosis).get("reason")
        if held.get("candidates") and (held.get("response_id") or held.get("responseId")):
            first = fields(held["candidates"][0])
            self.partial = not (first.get("finish_reason") or first.get("finishReason"))

    def join(self, earlier: "UsageReader") -> bool:
        """Takes up what `earlier` read, if this one has read a later report of the same stream."""
        if earlier._kind not in _STREAMED or self._kind == "message_start" or self._batch:
            return False
        again = self._id == earlier._id and earlier._kind != "message_start"
        if not (again or self._kind == "message_delta"):
            return False
        self._counts, self._id = earlier._counts | self._counts, earlier._id
        self._miss_reason = self._miss_reason or earlier._miss_reason
        return True

    def usage(self) -> Usage | None:
        if self._counts.keys().isdisjoint(_INPUT_KEYS):
            return None
        total, read, written, long, output = _normalised(self._counts)
        # A gateway that passes on Claude's count, which leaves the cache out, shows as too low.
        total += read + written if total < read + written else 0
        counts = total, read, written, long or 0, output
        return Usage(*counts, self._miss_reason, self._batch, long is not None)


def read_usage(reply: Any) -> Usage | None:
    """The usage in a reply, a batch result, or all of a stream's events; None if there is none."""
    reader = UsageReader()
    for event in reply if is_stream(reply) else (reply,):
        reader.feed(event)
    return reader.usage()


def is_stream(reply: Any) -> bool:
    if isinstance(reply, dict | str | bytes) or hasattr(reply, "model_dump"):
        return False
    return isinstance(reply, Iterable) and not isinstance(reply, Mapping)


def _count(counts: Fields, *keys: str) -> int:
    """The first of those counts that is given and is not zero."""
    for key in keys:
        if (value := counts.get(key)) and type(value) in (int, float) and 0 < value < 1e15:
            return int(value)
    return 0


def _part(split: Any, key: str) -> int | None:
    return _count(fields(split), key) if split else None


def _normalised(counts: Fields) -> tuple[int, int, int, int | None, int]:
    if "prompt_tokens" in counts:
        details = {**counts, **fields(counts.get("prompt_tokens_details"))}
        return (
            _count(counts, "prompt_tokens"),
            _count(details, "cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens"),
            _count(
                details,
                "cache_write_tokens",
                "cache_creation_tokens",
                "cache_creation_input_tokens",
            ),
            _part(details.get("cache_creation_token_details"), "ephemeral_1h_input_tokens"),
            _count(counts, "completion_tokens"),
        )
    if "input_tokens_details" in counts:
        details = dict(fields(counts["input_tokens_details"]))
        return (
            _count(counts, "input_tokens"),
            _count(details, "cached_tokens"),
            _count(details, "cache_write_tokens"),
            _part(details.get("cache_write_tokens_details"), "ttl_12h_tokens"),
            _count(counts, "output_tokens"),
        )
    if "inputTokens" in counts:
        read, written = (
            _count(counts, "cacheReadInputTokens"),
            _count(counts, "cacheWriteInputTokens"),
        )
        parts = list(map(fields, counts.get("cacheDetails", ())))
        long = sum(_count(part, "inputTokens") for part in parts if part.get("ttl") == "1h")
        total = _count(counts, "inputTokens") + read + written
        return total, read, written, long if parts else None, _count(counts, "outputTokens")
    if "input_tokens" in counts:
        split = fields(counts.get("cache_creation"))
        long = _count(split, "ephemeral_1h_input_tokens")
        read = _count(counts, "cache_read_input_tokens")
        written = _count(counts, "cache_creation_input_tokens") or long + _count(
            split, "ephemeral_5m_input_tokens"
        )
        total = _count(counts, "input_tokens") + read + written
        return total, read, written, long if split else None, _count(counts, "output_tokens")
    return (
        _count(counts, "prompt_token_count", "promptTokenCount", "total_input_tokens"),
        _count(
            counts, "cached_content_token_count", "cachedContentTokenCount", "total_cached_tokens"
        ),
        0,
        0,
        _count(counts, "candidates_token_count", "candidatesTokenCount", "total_output_tokens"),
    )
