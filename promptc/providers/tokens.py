"""Estimates token counts offline, without a vocabulary.

Whether a token ends between two bytes depends mostly on what kind of bytes they are. So each view
below sorts bytes into 16 classes, each pair of neighbouring classes has a fitted weight, and the
estimate is the sum of the weights. It is all integer arithmetic on bytes: the result is the same
everywhere, and no loop in Python touches the text.
"""

from collections.abc import Iterable
from string import ascii_lowercase, ascii_uppercase, digits

from promptc.providers.token_weights import WEIGHTS

# Weights are whole numbers of these.
UNITS_PER_TOKEN = 100


def _view(*classes: str | Iterable[int]) -> bytes:
    """A table from a byte to its class, counted from 1. Bytes that are not named have class 0."""
    table = bytearray(256)
    for number, members in enumerate(classes, 1):
        for byte in members.encode() if isinstance(members, str) else members:
            table[byte] = number
    return bytes(table)


# Where words, numbers, punctuation and indentation start and end.
_SHAPE = _view(
    *(ascii_lowercase, ascii_uppercase, digits, " ", "\n\r", "\t", '"', ",", ":", ".", "_"),
    *("-=*#", "{[(", "}])", range(0x80, 0x100)),
)
# How much the spelling looks like English, whose words take the fewest tokens.
_SPELLING = _view(*"aeiotsnrlh", "uy", "cdg", "bfmpvw", "jkqxz", " ")
# The script, from the leading bytes of UTF-8.
_SCRIPT = _view(
    *(range(0x80, 0x98), range(0x98, 0xB0), range(0xB0, 0xC0)),  # continuation bytes
    *([0xC3], [0xC4, 0xC5]),  # accents of western, then of central Europe and Turkey
    [0xC2, *range(0xC6, 0xD0), *range(0xD2, 0xD8)],  # signs, Greek, Hebrew
    *([0xD0, 0xD1], range(0xD8, 0xE0)),  # Cyrillic, Arabic
    *([0xE0], [0xE1], [0xE2]),  # Indic and Thai, Vietnamese, punctuation and symbols
    *([0xE3, 0xEF], range(0xE4, 0xEA), range(0xEA, 0xEF)),  # kana, Chinese, Korean
    range(0xF0, 0x100),  # emoji
)


def class_pairs(text: str) -> list[bytes]:
    """For each view, one byte per byte of `text`: its predecessor's class, then its own."""
    data = text.encode("utf-8", "surrogatepass")
    numbers = (int.from_bytes(data.translate(view)) for view in (_SHAPE, _SPELLING, _SCRIPT))
    # A class fills the low half of a byte, so the shift copies it to the high half of the next.
    return [(number | number >> 4).to_bytes(len(data)) for number in numbers]


def estimate_tokens(text: str, tokenizer: str) -> int:
    """About how many tokens `text` takes. Adding text at the end never lowers the estimate.

    `tokenizer` is "claude" (4.7 and later), "claude-legacy", "gemini" or "o200k", which also
    stands in for any other name.
    """
    tables = WEIGHTS.get(tokenizer, WEIGHTS["o200k"])
    units = sum(
        sum(pairs.translate(table)) for pairs, table in zip(class_pairs(text), tables, strict=True)
    )
    return max(bool(text), (units + UNITS_PER_TOKEN // 2) // UNITS_PER_TOKEN)
