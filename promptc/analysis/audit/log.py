"""Reads a log's lines: bare bodies, or {"time", "request", "response"}."""

import json
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from math import isfinite
from typing import IO, Any

import msgspec
from msgspec.structs import astuple

from promptc.analysis.audit.bodies import BODY_FIELDS, Bodies
from promptc.analysis.audit.model import Place, Remark
from promptc.analysis.audit.sent import Sent
from promptc.providers.body_reader import BodyError
from promptc.providers.usage import read_usage

# Twice the largest request that a provider takes.
MAX_LINE_BYTES = 64 << 20

_Body = msgspec.defstruct("Body", BODY_FIELDS, gc=False)
_BESIDE = ("time", "timestamp", "response")
_Line = msgspec.defstruct(
    "Line",
    [*BODY_FIELDS, ("request", _Body | None, None), *((key, Any, None) for key in _BESIDE)],
    gc=False,
)
_split: Callable[[bytes], Any] = msgspec.json.Decoder(_Line).decode
# Where a logger or a batch file keeps the body.
_HOLDERS = ("request", "body", "params")
# Seconds since 1970 stay below this until the year 5138.
_LATEST_SECONDS = 1e11
_EVENT = re.compile(r"^data:(.*)", re.M)


class Logged(msgspec.Struct, gc=False):
    sent: Sent
    # Whether the response is an error, so that nothing was cached or billed.
    failed: bool


def read_log(
    name: str, file: IO[bytes], bodies: Bodies, skip: Callable[[Remark], None]
) -> Iterator[Logged]:
    """Calls `skip` for each line that is neither a request nor blank."""
    number = 0
    try:
        while line := file.readline(MAX_LINE_BYTES):
            number += 1
            place = Place(name, number)
            if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                skip(Remark(place, f"it is longer than {MAX_LINE_BYTES >> 20} MB"))
                while line and not line.endswith(b"\n"):
                    line = file.readline(MAX_LINE_BYTES)
            elif not line.isspace():
                try:
                    yield _logged(place, line.removeprefix(BOM_UTF8), bodies)
                except BodyError as error:
                    skip(Remark(place, str(error)))
                except RecursionError:
                    skip(Remark(place, "it is nested too deeply"))
    except (EOFError, zlib.error):
        skip(Remark(Place(name, number + 1), "the gzip data is cut short or damaged from here on"))


def _logged(place: Place, line: bytes, bodies: Bodies) -> Logged:
    try:
        parts = _split(line)
        model = parts.request and _model_beside(parts)
        if sent := bodies.split(astuple(parts.request or parts), model):
            time = parts.timestamp if parts.time is None else parts.time
            return logged(sent, place, time, parts.response)
    except (msgspec.DecodeError, UnicodeError):
        # Such as NaN or half a surrogate pair, which loggers write and only `json` reads.
        pass
    if line.lstrip().startswith(b"["):
        raise BodyError("it is a JSON array; write one request on each line, as `jq -c '.[]'` does")
    return read_record(place, _decoded(line), bodies)


def read_record(place: Place, record: Any, bodies: Bodies) -> Logged:
    """Reads a decoded line. Raises BodyError."""
    if not isinstance(record, dict):
        raise BodyError("it is not a JSON object; write one request on each line")
    if "prefix_hashes" in record:
        raise BodyError("it is a usage record, which `promptc report` reads")
    body = record
    for key in _HOLDERS:
        if isinstance(body, dict) and isinstance(inner := body.get(key), dict | str):
            body = _decoded(inner) if isinstance(inner, str) else inner
    response = record.get("response")
    model = _model(record.get("model") or record.get("modelId"), response)
    time = record.get("timestamp") if record.get("time") is None else record["time"]
    return logged(bodies.whole(body, model), place, time, response)


def logged(sent: Sent, place: Place, time: Any, response: Any) -> Logged:
    sent.place, sent.time = place, _seconds(time)
    if isinstance(response, str):
        response = _reply_in(response)
    try:
        sent.usage = read_usage(response) if response else None
    except (TypeError, LookupError):
        raise BodyError("its response is not a provider's reply") from None
    return Logged(sent, not sent.usage and isinstance(response, dict) and _is_error(response))


def _reply_in(text: str) -> Any:
    """A reply that was logged as it came: JSON, or a stream of server-sent events."""
    values = []
    for part in _EVENT.findall(text) or [text]:
        # A stream ends with [DONE], and a gateway's error page is no JSON either.
        with suppress(ValueError):
            values.append(json.loads(part))
    return values[0] if len(values) == 1 else values


def _decoded(text: bytes | str) -> Any:
    try:
        return json.loads(text.decode() if isinstance(text, bytes) else text)
    except UnicodeError:
        raise BodyError("it is not UTF-8; save the log as UTF-8") from None
    except ValueError:
        raise BodyError("it is not JSON; write one whole request on each line") from None


def _model_beside(parts: Any) -> str | None:
    if parts.request.model or parts.request.modelId:
        return None
    raw = parts.model or parts.modelId
    return _model(msgspec.json.decode(raw) if raw else None, parts.response)


def _model(named: Any, response: Any) -> str | None:
    """Gemini and Bedrock keep the model in the URL, so a log may have it only beside the body."""
    if not named and isinstance(response, dict):
        named = next(filter(None, map(response.get, ("model", "modelVersion", "model_version"))), 0)
    return named if isinstance(named, str) else None


def _is_error(response: dict[str, Any]) -> bool:
    status = response.get("status_code") or response.get("status")
    refused = isinstance(status, int) and status >= 400
    return refused or any(map(response.get, ("error", "Error", "__type")))


def _seconds(time: Any) -> float | None:
    if time is None or time == "":
        return None
    try:
        if isinstance(time, str) and not time.replace(".", "", 1).isdigit():
            time = datetime.fromisoformat(time.strip().upper().removesuffix(" UTC"))
        if isinstance(time, datetime):
            return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
        seconds = float(time)
        if not isfinite(seconds):
            raise ValueError
    except (ValueError, TypeError, OverflowError):
        raise BodyError("its time is neither ISO 8601 nor a number since 1970") from None
    while seconds > _LATEST_SECONDS:
        seconds /= 1000
    return seconds
