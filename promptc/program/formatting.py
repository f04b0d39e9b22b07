"""`%`, `str.format` and `strftime`, without the locale, the time zone or an unbounded width."""

import re
from _string import formatter_field_name_split  # type: ignore[import-not-found]
from collections.abc import Mapping, Sequence
from string import Formatter
from typing import Any

from promptc.program.access import member
from promptc.program.faults import nondeterministic
from promptc.program.limits import check_chars
from promptc.program.printing import check_printable, to_text
from promptc.program.undefined import MISSING

_CONVERSION = re.compile(r"%(?:\([^)]*\))?[-#0 +]*(\d*|\*)(?:\.(\d*|\*))?[hlL]?([a-zA-Z%])")
_DIRECTIVE = re.compile(r"%(-?)(.?)", re.DOTALL)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_SHORTHANDS = {"F": "%Y-%m-%d", "T": "%H:%M:%S", "R": "%H:%M", "D": "%m/%d/%y"}
_PORTABLE_DIRECTIVES = frozenset("dfGHIjmMSuUVwWyzZ%")


def percent(template: str, given: Any) -> str:
    values = given if isinstance(given, tuple) else (given,)
    conversions = _CONVERSION.findall(template)
    for value in values:
        check_printable(value, as_repr=any(kind in "ra" for *_, kind in conversions))
    widest = max((abs(value) for value in values if isinstance(value, int)), default=0)
    sizes = (size for conversion in conversions for size in conversion[:2] if size)
    check_chars(sum(widest if size == "*" else int(size[:20]) for size in sizes))
    return template % given  # type: ignore[no-any-return]


class _CheckedFormatter(Formatter):
    def __init__(self) -> None:
        self.chars = 0

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        first, path = formatter_field_name_split(field_name)
        value = self.get_value(first, args, kwargs)
        for is_attribute, key in path:
            value = member(value, key) if is_attribute else value[key]
            if value is MISSING:
                raise AttributeError("the format string names an attribute that does not exist")
        return value, first

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion:
            check_printable(value, as_repr=conversion != "s")
        return super().convert_field(value, conversion)

    def format_field(self, value: Any, format_spec: str) -> str:
        if not format_spec:
            text = to_text(value)
        elif hasattr(value, "strftime"):
            text = strftime(value, format_spec)
        elif format_spec.endswith("n"):
            raise nondeterministic("the format `n` follows the locale", "use `,` or `d`")
        else:
            check_printable(value)
            check_chars(sum(int(size[:20]) for size in re.findall(r"\d+", format_spec)))
            text = format(value, format_spec)
        self.chars += len(text)
        check_chars(self.chars)
        return text


def format_fields(template: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    return _CheckedFormatter().vformat(template, args, kwargs)


def strftime(moment: Any, format: str) -> str:
    """Names are in English, as they are until a program calls `setlocale`."""

    def expand(match: re.Match[str]) -> str:
        text = _directive(moment, match[2])
        return (text.lstrip("0 ") or "0") if match[1] else text

    return _DIRECTIVE.sub(expand, format)


def _directive(moment: Any, letter: str) -> str:
    if letter in _PORTABLE_DIRECTIVES:
        return str(moment.strftime(f"%{letter}"))
    if letter in _SHORTHANDS:
        return strftime(moment, _SHORTHANDS[letter])
    match letter:
        case "Y":
            return f"{moment.year:04}"
        case "e":
            return f"{moment.day:2}"
        case "A" | "a":
            return _DAYS[moment.weekday()][: 3 if letter == "a" else None]
        case "B" | "b":
            return _MONTHS[moment.month - 1][: 3 if letter == "b" else None]
        case "p":
            return "PM" if getattr(moment, "hour", 0) >= 12 else "AM"
    raise nondeterministic(
        f"the date format %{letter} depends on the locale, the time zone or the platform",
        "spell the format out, as in %Y-%m-%d %H:%M",
    )
