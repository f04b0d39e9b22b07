"""Turns what a command line, a spreadsheet or a JSON file holds into the values of inputs."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Any

from promptc.artifact.model import Artifact, Input
from promptc.compiler.json_file import loads
from promptc.compiler.plain_values import find_flaw
from promptc.errors import InputError

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_MEDIA = ("image", "document")


def _number(text: str) -> int | float:
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text, re.ASCII):
        raise ValueError
    return int(text) if text.lstrip("+-").isdigit() else float(text)


# Type -> how its text is read, and what that text must be.
_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    # Tables with gaps are often saved with 12.0 for 12.
    "integer": (lambda text: _number(re.sub(r"\.0*$", "", text)), "a whole number, such as 1200"),
    "number": (_number, "a number with a decimal point and no separators, such as 1200.5"),
    "boolean": (lambda text: _TRUTHS[text.lower()], "true or false"),
    "date": (date.fromisoformat, "a date with the year first, such as 2027-01-31"),
    "datetime": (datetime.fromisoformat, "a date and time such as 2027-01-31T09:30:00Z"),
    "list": (loads, 'JSON, such as ["a", "b"]'),
    "object": (loads, 'JSON, such as {"name": "Ada"}'),
}


class Values:
    """Messages name an input and never quote its value. The loader checks the result."""

    def __init__(self, artifact: Artifact, folder: Path | None = None) -> None:
        """With a `folder`, a path to an image or a document runs from it and stays inside it."""
        self._declared = {declared.name: declared for declared in artifact.inputs}
        self._folder = folder
        # JSON has no way to write these but as strings.
        self._spelt = [it for it in artifact.inputs if it.type in ("date", "datetime", *_MEDIA)]

    def from_text(self, texts: Mapping[str, str]) -> dict[str, Any]:
        values = {
            name: self._read(self._declared[name], text) if name in self._declared else text
            for name, text in texts.items()
        }
        return _sound(values)

    def from_data(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict) or not all(isinstance(name, str) for name in data):
            raise InputError('it must hold an object of inputs, such as {"question": "..."}')
        values = _sound(data)
        for declared in self._spelt:
            if isinstance(text := values.get(declared.name), str):
                values[declared.name] = self._read(declared, text)
        return values

    def _read(self, declared: Input, text: str) -> Any:
        for choice in declared.choices or ():
            if text.strip() in (str(choice), json.dumps(choice, default=str)):
                return choice
        if declared.type in _MEDIA:
            return text if re.match(r"\w+://|data:", text) else self._path(declared, text)
        if declared.type not in _READERS:
            return text
        read, wanted = _READERS[declared.type]
        try:
            return read(text.strip())
        except (ValueError, KeyError, RecursionError):
            raise InputError(f"input {declared.name!r} must be {wanted}") from None

    def _path(self, declared: Input, text: str) -> Path:
        if self._folder is None:
            return Path(text)
        # Rows often come from elsewhere, and must not send a provider any file on this machine.
        if "\0" in text or not (self._folder / text).resolve().is_relative_to(self._folder):
            raise InputError(f"input {declared.name!r} must be a URL, or a file in {self._folder}")
        return self._folder / text


def _sound(values: dict[str, Any]) -> dict[str, Any]:
    if flaw := find_flaw(values):
        raise InputError(f"{flaw.message}; {flaw.help}")
    return values
