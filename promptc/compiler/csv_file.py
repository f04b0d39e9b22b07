"""A CSV file, as a list of rows that map each column's name to its text."""

import csv
import io
import re
from typing import NamedTuple

from promptc.compiler.sources import MAX_FILE_BYTES
from promptc.diagnostics.model import Refusal, SourceFile, Span, error

_DELIMITERS = ",;\t|"
# Excel writes and obeys such a first line.
_DECLARED = re.compile(r'"?sep=(.)"?[,;]*\n', re.IGNORECASE)
_DECLARE = 'declare it in [data], as in faq = { file = "faq.csv", delimiter = ";" }'


class _Row(NamedTuple):
    offset: int
    cells: list[str]


def read_csv(file: SourceFile, delimiter: str | None) -> list[dict[str, str]]:
    """Without a delimiter, takes the one that makes the file a table. Raises Refusal."""
    start = 0
    if declared := _DECLARED.match(file.text):
        delimiter, start = delimiter or declared[1], declared.end()
    heading = file.text[start:].lstrip().partition("\n")[0]
    candidates = delimiter or sorted(filter(heading.count, _DELIMITERS), key=heading.count)[::-1]
    tables, refusals = {}, []
    for candidate in candidates or ",":
        try:
            tables[candidate] = _table(
                file, _rows(file, start, candidate, f"{candidate} " in heading)
            )
        except Refusal as refusal:
            refusals.append(refusal)
    split = [candidate for candidate, table in tables.items() if table and len(table[0]) > 1]
    if len(split) > 1:
        message = f"the delimiter could be {split[0]!r} or {split[1]!r}"
        raise _refusal(file, start, message, _DECLARE)
    if refusals and not split:
        raise refusals[0]
    table = tables[(split or list(tables))[0]]
    if not (delimiter or split) and len(table) > 1:
        for other in _DELIMITERS[1:]:
            if all(other in cell for row in table for cell in row.values()):
                message = f"every row but the first holds {other!r}"
                repair = 'remove the title above the columns\' names, or declare delimiter = ","'
                raise _refusal(file, start, message, repair)
    return table


def _rows(file: SourceFile, offset: int, delimiter: str, spaced: bool) -> list[_Row]:
    csv.field_size_limit(MAX_FILE_BYTES)
    stream, rows = io.StringIO(file.text), []
    stream.seek(offset)
    try:
        for cells in csv.reader(stream, delimiter=delimiter, strict=True, skipinitialspace=spaced):
            if "".join(cells).strip():
                rows.append(_Row(offset, cells))
            offset = stream.tell()
    except (csv.Error, ValueError):
        repair = 'put quotes round the whole cell, and double each " inside it'
        raise _refusal(file, offset, "the quotes in this row do not pair up", repair) from None
    return rows


def _table(file: SourceFile, rows: list[_Row]) -> list[dict[str, str]]:
    if not rows:
        raise _refusal(file, 0, "every row is empty", "start it with a row that names the columns")
    heading, *body = rows
    names = [cell.strip() for cell in heading.cells]
    columns: dict[str, int] = {}
    for index, name in enumerate(names):
        if name and columns.setdefault(name, index) != index:
            raise _refusal(file, heading.offset, f"two columns are named {name!r}", "rename one")
    # Spreadsheets pad rows with empty cells, so those beyond the named columns do not count.
    width = max(columns.values()) + 1
    unnamed = [index for index in range(width) if not names[index]]
    for offset, cells in body:
        if len(cells) < width or "".join(cells[width:]).strip():
            message = f"this row has {len(cells)} cells, but the first row names {len(columns)}"
            if offset == body[0].offset and len(cells) > width:
                message += ", as if it were a title above the columns' names"
            repair = (
                "give each row one cell per column, with quotes round any that holds the "
                "delimiter;\nremove any title above the table, or note below it"
            )
            raise _refusal(file, offset, message, repair)
        if cells == heading.cells:
            raise _refusal(file, offset, "this row repeats the columns' names", "remove it")
        if filled := [index for index in unnamed if cells[index].strip()]:
            message = f"column {filled[0] + 1} has values but no name"
            raise _refusal(file, heading.offset, message, "name the column, or remove it")
    return [{name: row.cells[index] for name, index in columns.items()} for row in body]


def _refusal(file: SourceFile, offset: int, message: str, help: str) -> Refusal:
    return Refusal(error("unreadable-file", Span(file, offset), message, help))
