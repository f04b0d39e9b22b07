"""Reads a batch's rows from JSON Lines or CSV, one at a time."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import IO, Any

from promptc.artifact.model import Artifact
from promptc.cli.inputs import folder_of, name_of
from promptc.cli.values import Values
from promptc.compiler.data_files import format_of
from promptc.compiler.json_file import loads
from promptc.compiler.sources import MAX_FILE_BYTES
from promptc.errors import InputError

_DELIMITERS = ",;\t|"


class Rows:
    """Iterating gives each row's values. An InputError is about the row that starts at `line`."""

    def __init__(
        self, file: IO[bytes], encoding: str, artifact: Artifact, others: Collection[str]
    ) -> None:
        """`others` are the columns that a table may have besides the inputs."""
        self.line = 1
        self._lines_read = 0
        self._file, self._encoding, self._inputs = file, encoding, artifact.inputs
        self._names = [*(declared.name for declared in artifact.inputs), *others]
        self._values = Values(artifact, folder_of(file))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        lines = self._lines()
        first = next((line for line in lines if line.strip(f"{_DELIMITERS} \n")), "")
        self.line = self._lines_read or 1
        if not first:
            return iter(())
        form = format_of(name_of(self._file))
        if form.startswith("json") or (form not in ("csv", "tsv") and first.lstrip()[0] in "{["):
            return self._json_rows(chain([first], lines))
        return self._table_rows(first, lines)

    def _lines(self) -> Iterator[str]:
        text = io.TextIOWrapper(self._file, self._encoding)
        try:
            while line := text.readline(MAX_FILE_BYTES):
                self._lines_read += 1
                if len(line) == MAX_FILE_BYTES:
                    raise InputError(f"a line is longer than {MAX_FILE_BYTES >> 20} MB")
                if "\0" in line:
                    raise UnicodeError
                yield line.removeprefix("\ufeff")
        except UnicodeError:
            repair = "save it as UTF-8, or name its encoding with --encoding"
            raise InputError(
                f"the text from here on is not all {self._encoding}; {repair}"
            ) from None

    def _json_rows(self, lines: Iterator[str]) -> Iterator[dict[str, Any]]:
        for line in lines:
            self.line = self._lines_read
            if line.isspace():
                continue
            try:
                data = loads(line)
            except (ValueError, RecursionError) as error:
                fault = (
                    error.msg if isinstance(error, json.JSONDecodeError) else "Too large or deep"
                )
                raise InputError(f"invalid JSON ({fault}); write one object on each line") from None
            yield self._values.from_data(data)

    def _table_rows(self, heading: str, lines: Iterator[str]) -> Iterator[dict[str, Any]]:
        delimiters = _DELIMITERS
        # Excel writes and obeys such a first line.
        if declared := re.match(r'"?sep=(.)"?[,;]*\n', heading, re.IGNORECASE):
            delimiters, heading = declared[1], next(lines, "")
        csv.field_size_limit(MAX_FILE_BYTES)
        try:
            delimiter = max(delimiters, key=lambda it: len(self._known(self._columns(heading, it))))
            columns = self._columns(heading, delimiter)
            self._check(columns)
            self.line = self._lines_read + 1
            spaced = f"{delimiter} " in heading
            for cells in csv.reader(
                lines, delimiter=delimiter, strict=True, skipinitialspace=spaced
            ):
                if "".join(cells).strip():
                    yield self._row(columns, cells)
                self.line = self._lines_read + 1
        except csv.Error:
            repair = 'put quotes round the whole cell, and double each " inside it'
            raise InputError(f"the quotes in this row do not pair up; {repair}") from None

    def _columns(self, heading: str, delimiter: str) -> list[str]:
        by_folded = {name.casefold(): name for name in self._names}
        cells = next(csv.reader([heading], delimiter=delimiter, skipinitialspace=True), [])
        names = [cell.strip() for cell in cells]
        return [it if it in self._names else by_folded.get(it.casefold(), it) for it in names]

    def _known(self, columns: list[str]) -> set[str]:
        return set(columns).intersection(self._names)

    def _check(self, columns: list[str]) -> None:
        if not self._known(columns):
            names = ", ".join(declared.name for declared in self._inputs)
            raise InputError(f"the first row must name the columns, from among {names}")
        if twice := [name for name in self._known(columns) if columns.count(name) > 1]:
            raise InputError(f"two columns are named {min(twice)!r}")

    def _row(self, columns: list[str], cells: list[str]) -> dict[str, Any]:
        # Spreadsheets pad rows with empty cells, which have no column or one with no name.
        named = {name: cell for name, cell in zip(columns, cells, strict=False) if name}
        strays = [cell for n, cell in enumerate(cells) if n >= len(columns) or not columns[n]]
        if any(columns[len(cells) :]) or "".join(strays).strip():
            raise InputError(
                f"this row has {len(cells)} cells, but the first row names "
                f"{sum(map(bool, columns))}; put quotes round a cell that holds the delimiter"
            )
        if all(name.casefold() == cell.strip().casefold() for name, cell in named.items()):
            raise InputError("this row repeats the columns' names; remove it")
        for declared in self._inputs:
            takes_empty = declared.type in ("string", "any") and not declared.choices
            omissible = declared.optional or declared.default is not None
            if named.get(declared.name) == "" and (omissible or not takes_empty):
                del named[declared.name]
        return self._values.from_text(named)
