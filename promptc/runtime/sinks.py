"""Where usage records go: a JSON Lines file, or OpenTelemetry."""

import json
import os
import time
from collections.abc import Mapping
from typing import Any

_APPEND = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

# A provider -> its name in OpenTelemetry's GenAI conventions, where that differs.
_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    **dict.fromkeys(("gemini", "google"), "gcp.gemini"),
    **dict.fromkeys(("vertex", "vertex_ai"), "gcp.vertex_ai"),
}
_GEN_AI_NAMES = {
    "prompt": "gen_ai.prompt.name",
    "conversation": "gen_ai.conversation.id",
    "input_tokens": "gen_ai.usage.input_tokens",
    "read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "write_tokens": "gen_ai.usage.cache_creation.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
}


class UsageLog:
    """Appends each record to a file as one line. Threads and processes may share the file.

    A line is one write to a file opened for appending, which the system keeps whole. The file is
    opened for each line, so it can be rotated at any time and nothing waits in a buffer.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)  # noqa: PTH100
        self._ends_cleanly = False

    def __call__(self, record: Mapping[str, Any]) -> None:
        line = _encode(record).encode() + b"\n"
        try:
            file = os.open(self.path, _APPEND, 0o666)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(self.path), exist_ok=True)  # noqa: PTH103, PTH120
            file = os.open(self.path, _APPEND, 0o666)
        try:
            if not self._ends_cleanly and _is_torn(file):
                line = b"\n" + line
            self._ends_cleanly = os.write(file, line) == len(line)
        finally:
            os.close(file)


def _is_torn(file: int) -> bool:
    """Whether a crash or a full disk left half a line, which would spoil the next one."""
    size = os.fstat(file).st_size
    if not size:
        return False
    os.lseek(file, size - 1, os.SEEK_SET)
    if os.read(file, 1) == b"\n":
        return False
    # Another writer's line shows in part for an instant, but then the file grows.
    time.sleep(0.02)
    return os.fstat(file).st_size == size


class OpenTelemetry:
    """Makes each record a span and token counts, under the GenAI attribute names.

    With no providers given, the application's global ones are used.
    """

    def __init__(self, tracer_provider: Any = None, meter_provider: Any = None) -> None:
        try:
            from opentelemetry import metrics, trace
        except ImportError as error:
            raise ImportError("OpenTelemetry needs the extra: promptc-build[otel]") from error
        self._tracer = trace.get_tracer("promptc", tracer_provider=tracer_provider)
        meter = metrics.get_meter("promptc", meter_provider=meter_provider)
        self._counters = {
            key: meter.create_counter(name, unit="{token}")
            for key, name in _GEN_AI_NAMES.items()
            if key.endswith("_tokens")
        }

    def __call__(self, record: Mapping[str, Any]) -> None:
        provider, _, model = record["model"].partition("/")
        # Few enough values to be the labels of a metric.
        labels = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider),
            "gen_ai.request.model": model,
            "gen_ai.prompt.name": record["prompt"],
            "promptc.version": record["version"],
        }
        for key, counter in self._counters.items():
            counter.add(record[key], labels)
        attributes = labels | {f"promptc.tag.{name}": tag for name, tag in record["tags"].items()}
        for key, value in record.items():
            if value is not None and key not in ("format", "time", "model", "seconds", "tags"):
                value = [ttl or "" for ttl in value] if key == "prefix_ttls" else value
                attributes[_GEN_AI_NAMES.get(key, f"promptc.{key}")] = value
        end = time.time_ns()
        start = end - int((record["seconds"] or 0) * 1e9)
        self._tracer.start_span(f"chat {model}", attributes=attributes, start_time=start).end(end)
