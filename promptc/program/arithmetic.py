"""The operators that could make a set, or a value too large to hold."""

from typing import Any

from promptc.program.faults import nondeterministic
from promptc.program.limits import check_bits, check_chars, check_items
from promptc.program.sequences import is_set


def add(left: Any, right: Any) -> Any:
    if isinstance(left, str | list | tuple) and isinstance(right, str | list | tuple):
        _check_length(left, len(left) + len(right))
    return left + right


def subtract(left: Any, right: Any) -> Any:
    difference = left - right
    if type(difference) is not int and is_set(difference):
        raise nondeterministic(
            "this `-` makes a set, whose order changes from one process to the next",
            "use `| reject('in', others)`",
        )
    return difference


def multiply(left: Any, right: Any) -> Any:
    for repeated, times in ((left, right), (right, left)):
        if isinstance(times, int) and isinstance(repeated, str | bytes | list | tuple):
            _check_length(repeated, len(repeated) * times)
    if isinstance(left, int) and isinstance(right, int):
        check_bits(left.bit_length() + right.bit_length() - 1)
    return left * right


def power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, float) and not exponent.is_integer():
        raise nondeterministic(
            "a fractional power depends on the platform's maths library",
            "compute it in the application, or write the number out",
        )
    if isinstance(base, int) and isinstance(exponent, int):
        check_bits((base.bit_length() - 1) * exponent)
    return base**exponent


def modulo(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        from promptc.program.formatting import percent

        return percent(left, right)
    if isinstance(left, bytes):
        raise TypeError("bytes cannot be used as a format")
    return left % right


def _check_length(sequence: Any, length: int) -> None:
    (check_chars if isinstance(sequence, str) else check_items)(length)
