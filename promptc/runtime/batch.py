"""Writes requests as the lines of a provider's batch file, encoding their fixed text only once."""

import json
import re
from functools import lru_cache
from json.encoder import encode_basestring_ascii

from promptc.errors import InputError
from promptc.providers.api import Item
from promptc.runtime.request import Request
from promptc.runtime.stencils import Press, Shape

_URLS = {"openai_chat": "/v1/chat/completions", "openai_responses": "/v1/responses"}
BATCH_APIS = ("anthropic", *_URLS)


def batch_line(request: Request, api: str, custom_id: str, model: str | None = None) -> bytes:
    """One line of JSON, in ASCII and with its line break, for a batch of one of BATCH_APIS."""
    if api not in BATCH_APIS:
        raise InputError(f"{api} has no batch file; choose one of {', '.join(BATCH_APIS)}")
    if api == "anthropic" and not re.fullmatch("[a-zA-Z0-9_-]{1,64}", custom_id):
        raise InputError("Anthropic takes a custom_id of 1 to 64 letters, digits, _ or -")
    head = f'{{"custom_id":{encode_basestring_ascii(custom_id)},'.encode()
    press = request._linked.press(api, model)
    shape = None if request._past else press.shape(request._outputs)
    if shape is None or not (pieces := _pieces(press, shape)):
        return head + _line_end(api, request.to(api, model=model), ensure_ascii=True).encode()
    outputs = request._outputs
    filled = (p if isinstance(p, bytes) else _escaped(str(outputs[p])) for p in pieces)
    return b"".join([head, *filled])


def _escaped(text: str) -> bytes:
    return encode_basestring_ascii(text)[1:-1].encode()


def _line_end(api: str, arguments: Item, *, ensure_ascii: bool) -> str:
    """All of the line that follows its id."""
    # These are the SDK's own keywords, and no part of a body.
    body = {key: value for key, value in arguments.items() if not key.startswith("extra_")}
    body |= arguments.get("extra_body", {})
    line = (
        {"params": body}
        if api == "anthropic"
        else {"method": "POST", "url": _URLS[api], "body": body}
    )
    return json.dumps(line, ensure_ascii=ensure_ascii, separators=(",", ":"))[1:] + "\n"


@lru_cache(maxsize=64)
def _pieces(press: Press, shape: Shape) -> list[bytes | int]:
    stencil = press.stencil(shape)
    if stencil is None:
        return []
    text = _line_end(press.writer.api.name, stencil[0], ensure_ascii=False)
    return [
        piece if isinstance(piece, int) else re.sub("[^\0-~]+", _escape_match, piece).encode()
        for piece in press.split_holes(text, shape, line_break="\\n")
    ]


def _escape_match(match: re.Match[str]) -> str:
    return _escaped(match[0]).decode()
