"""Words an SDK's failure for a terminal or a CI log, with no credential in it."""

import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import parse_qsl, unquote, urlsplit

from promptc.errors import PromptcError

_DETAIL_CHARS = 400
_HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|HEADERS", re.IGNORECASE)
_SHORTEST_SECRET = 4
# For secrets that an SDK read from a file, or that a server quotes in part.
_SECRET_FORM = re.compile(
    r"\b(sk-|AIza|ya29\.)\S+|(?<=[Bb]earer )\S+|(?<=://)[^\s/]*(?=@)|(?<=[?&])\w+=[^\s&'\"]+"
    r"|\b(?=[A-Za-z+/]*\d)[A-Za-z0-9+/]{20,}=*"
)
_NO_CREDENTIALS = re.compile(
    r"resolve (authentication|(aws )?credentials)|missing (credentials|\w+ api key)|no api key"
    r"|locate credentials|credentials were not found",
    re.IGNORECASE,
)


class SendError(PromptcError):
    """A request could not be sent, or was refused."""


def describe(error: Exception, provider: str, credentials: str, base_url: str | None) -> str:
    """`credentials` says where the provider's are usually set."""
    status, kinds = _status(error), " ".join(type(it).__name__ for it in _chain(error))
    if _NO_CREDENTIALS.search(str(error)):
        return f"there are no credentials for {provider}; set {credentials}"
    # What a server says of a refused key often quotes it, and so does a refused header.
    if status in (401, 403):
        return (
            f"{provider} refused the credentials, or their access to this model (HTTP {status}); "
            f"check {credentials}"
        )
    if re.search("LocalProtocolError|InvalidHeader|UnicodeEncodeError", kinds) or (
        not status and re.search("header (value|contains)", " ".join(map(str, _chain(error))))
    ):
        return f"a key or a header holds a character that cannot be sent; check {credentials}"
    if "Timeout" in kinds:
        return f"{provider} did not answer in time; check the address, or raise --timeout"
    if "Connect" in kinds:
        *_, cause = _chain(error)
        reason = _redacted(str(cause), base_url)
        return f"cannot reach {provider} ({reason}); check the address and the network"
    detail = _redacted(_detail(error), base_url)
    if status:
        return f"{provider} answered HTTP {status}: {detail}"
    return f"the SDK for {provider} failed with {type(error).__name__}: {detail}"


def _status(error: Exception) -> int | None:
    response = getattr(error, "response", None)
    if isinstance(response, Mapping):
        found = [response.get("ResponseMetadata", {}).get("HTTPStatusCode")]
    else:
        found = [getattr(error, name, None) for name in ("status_code", "code")]
    return next((status for status in found if isinstance(status, int)), None)


def _detail(error: Exception) -> str:
    """The server's own sentence, where the SDK has kept it apart."""
    body = getattr(error, "body", None)
    while isinstance(body, Mapping):
        body = body.get("error") or body.get("message")
    return body if isinstance(body, str) else str(getattr(error, "message", None) or error)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _redacted(text: str, base_url: str | None) -> str:
    for secret in sorted(_secrets(base_url), key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    words = _SECRET_FORM.sub(_HIDDEN, " ".join(text[: 10 * _DETAIL_CHARS].split()))
    return words if len(words) <= _DETAIL_CHARS else f"{words[:_DETAIL_CHARS]}..."


def _secrets(base_url: str | None) -> set[str]:
    values = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    # Custom headers are lines of "name: value".
    values += [line.partition(":")[2] for value in values for line in value.splitlines()]
    if base_url:
        address = urlsplit(base_url)
        values += [unquote(part or "") for part in (address.username, address.password)]
        values += [value for _, value in parse_qsl(address.query)]
    return {value.strip() for value in values if len(value.strip()) >= _SHORTEST_SECRET}
