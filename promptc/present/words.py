"""Numbers, lists and hashes as every report words them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from promptc.diagnostics.model import Span

_HASH_CHARS = 8


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], limit: int = 6) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(names[:limit])
    return f"{shown} and {len(names[limit:]):,} more" if names[limit:] else shown


def estimate(*tokens: int) -> str:
    """One token estimate, or the range of several."""
    least, most = min(tokens), max(tokens)
    return f"~{least:,}" if least == most else f"~{least:,}-{most:,}"


def dollars(usd: float | None, signed: bool = False) -> str:
    """An amount to the cent. One that is unknown or tiny never reads as zero."""
    if usd is None:
        return "unknown"
    if not usd:
        return "$0"
    sign = "-" if usd < 0 else "+" if signed else ""
    return f"{sign}<$0.01" if abs(usd) < 0.005 else f"{sign}${abs(usd):,.2f}"


def place(span: Span | None) -> str:
    return f"{span.file.path}:{span.line}" if span else ""


def short_hash(digest: str) -> str:
    return digest[:_HASH_CHARS]


def variant(choices: Mapping[str, Any]) -> str:
    """A combination of choices, as --set would take it."""
    return " ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value, default=str)}"
        for name, value in choices.items()
    )
