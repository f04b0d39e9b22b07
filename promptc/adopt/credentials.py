"""Recognises credentials, by the name that they stand under or by their own form."""

import re
from collections.abc import Mapping
from typing import Any

from promptc.adopt.naming import words_of

_NAME = re.compile(
    r"(^|_)(api_?key|(access|secret|private|subscription|account)_key(_id)?|secret|token|passw(or)?d"
    r"|credentials?|auth|authorization|bearer|cookie|connection_string)$"
    r"|^(key|(extra_|default_)?(headers|query)|connection)$"
)
_FORM = re.compile(
    r"(?<![\w-])(?:sk-|gh[pousr]_|github_pat_|xox[abpr]-|AIza|hf_|gsk_)[\w-]{20,400}"
    r"|\bA[KS]IA[A-Z0-9]{16}\b|-----BEGIN [A-Z ]*PRIVATE KEY-----\s+[\w+/]{40}",
    re.ASCII,
)
_PLACEHOLDER = re.compile(r"example|xxxx|your|redacted", re.IGNORECASE)


def names_credential(name: str) -> bool:
    return bool(_NAME.search("_".join(words_of(name))))


def find_credential(text: str) -> int | None:
    """The offset of the first key of a well-known form."""
    for match in _FORM.finditer(text):
        if re.search(r"\d", match[0]) and not _PLACEHOLDER.search(match[0]):
            return match.start()
    return None


def holds_credential(name: str, value: Any) -> bool:
    if isinstance(value, Mapping):
        inner = any(holds_credential(str(key), item) for key, item in value.items())
    elif isinstance(value, list):
        inner = any(holds_credential("", item) for item in value)
    else:
        inner = isinstance(value, str) and find_credential(value) is not None
    return inner or names_credential(name)


def shows_credential(line: str) -> bool:
    """Whether a line of a file is better not quoted."""
    keys = re.findall(r"""([\w-]+)["']?\s*[:=](?!\s*["']?\{[{%])""", line)
    return find_credential(line) is not None or any(map(names_credential, keys))
