"""How large a value may grow. Each size is checked before the memory is asked for."""

from promptc.program.faults import too_large

MAX_CHARS = 64_000_000
MAX_ITEMS = 4_000_000
MAX_VALUE_DEPTH = 200
# Python may be told to print no more than 640 digits, and this stays below.
MAX_DIGITS = 600
MAX_BITS = 1990


def check_chars(count: int) -> None:
    if count > MAX_CHARS:
        raise too_large(f"this text would pass {MAX_CHARS:,} characters", "make it shorter")


def check_items(count: int) -> None:
    if count > MAX_ITEMS:
        raise too_large(f"this value would pass {MAX_ITEMS:,} items", "make it smaller")


def check_bits(count: int) -> None:
    if count > MAX_BITS:
        raise too_large(f"this number would reach {MAX_DIGITS} digits", "use a smaller one")
