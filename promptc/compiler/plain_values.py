"""What a value from a header or a data file may be, if it is to mean the same everywhere."""

import math
import re
from datetime import date, time
from typing import Any, NamedTuple
from unicodedata import is_normalized

from promptc.compiler.toml_document import Document, Keys, dotted

MAX_NESTING = 64
# What a reader puts under a key that it met twice.
DUPLICATE = object()

_SURROGATE = re.compile("[\ud800-\udfff]")
_LITERALS = ("true", "false", "none", "True", "False", "None")


class Flaw(NamedTuple):
    keys: Keys
    # Completes a sentence about the value.
    problem: str
    help: str
    rule: str = "unreadable-file"

    @property
    def message(self) -> str:
        return f"{dotted(self.keys[:8]) or 'the value'} {self.problem}"


TOO_DEEP = Flaw((), f"is nested more than {MAX_NESTING} deep", "flatten it", "limit-exceeded")


def find_flaw(value: Any, json_only: bool = False, depth: int = 0) -> Flaw | None:
    """The first flaw. `json_only` is for what goes into a request as it is."""
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            return Flaw((), "holds half of a surrogate pair", "write the character itself")
    elif isinstance(value, dict | list):
        if depth == MAX_NESTING:
            return TOO_DEEP
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(value, dict) and (flaw := _key_flaw(key, json_only)):
                return flaw
            if flaw := find_flaw(item, json_only, depth + 1):
                return flaw._replace(keys=(key, *flaw.keys))
    elif isinstance(value, float) and not math.isfinite(value):
        return Flaw((), "is not a finite number", "write a number, or put it in quotes")
    elif isinstance(value, int) and value.bit_length() > 64:
        return Flaw((), "is a number beyond 64 bits", "put it in quotes")
    elif isinstance(value, time) or (json_only and isinstance(value, date)):
        return Flaw((), f"is a bare {type(value).__name__}", "put it in quotes")
    elif value is DUPLICATE:
        return Flaw((), "is a duplicate key", "keep one of the two")
    return None


def is_plain(document: Document, keys: Keys, value: Any, json_only: bool = False) -> bool:
    """Reports the flaw of a TOML value, if it has one."""
    if flaw := find_flaw(value, json_only):
        flaw = flaw._replace(keys=(*keys, *flaw.keys))
        rule = flaw.rule if flaw.rule == TOO_DEEP.rule else "invalid-setting"
        document.fault(flaw.keys, flaw.message, flaw.help, rule)
    return flaw is None


def is_variable(document: Document, table: str, name: str) -> bool:
    """Reports a name that a template could not use, or that Python would take for another."""
    if name.isidentifier() and is_normalized("NFKC", name) and name not in _LITERALS:
        return True
    repair = "use letters, digits and underscores, and none of true, false and none"
    document.fault((table, name), f"a template cannot use the name {name!r}", repair)
    return False


def _key_flaw(key: Any, json_only: bool) -> Flaw | None:
    if isinstance(key, str) or (isinstance(key, int | float | date) and not json_only):
        return find_flaw(key)
    return Flaw((), "has a key that is not a string", "put the key in quotes")
