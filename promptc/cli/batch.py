"""promptc render --each: streams a provider's batch file."""

import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

from promptc.cli import streams
from promptc.cli.inputs import name_of
from promptc.cli.rows import Rows
from promptc.diagnostics.model import nearest
from promptc.errors import InputError, RenderError
from promptc.present.words import count
from promptc.runtime.batch import batch_line
from promptc.runtime.prompt import Prompt

_ROWS_A_TICK = 256


class Batch(NamedTuple):
    prompt: Prompt
    api: str
    model: str | None
    # What every row gets, unless it has its own.
    shared: Mapping[str, Any]
    id_column: str | None
    ignored: Collection[str]

    def write(self, file: IO[bytes], encoding: str) -> None:
        artifact, path = self.prompt.artifact, Path(name_of(file))
        inputs = {declared.name for declared in artifact.inputs}
        id_columns = [self.id_column] if self.id_column else sorted({"custom_id", "id"} - inputs)
        taken = inputs.union(["history"] * (artifact.history is not None)).difference(self.ignored)
        left_out = {*self.ignored, *id_columns} - taken
        rows = Rows(file, encoding, artifact, left_out)
        size = path.stat().st_size if path.is_file() else None
        # Providers refuse a whole batch for one repeated id. Only this grows with the rows.
        ids: set[str] = set()
        write, written = sys.stdout.buffer.write, 0
        try:
            with streams.progress("Rendering") as advance:
                for row in rows:
                    custom_id = self._id(row, id_columns, ids) or f"row-{written + 1}"
                    for name in sorted(row.keys() - taken):
                        del row[name]
                        if name not in left_out:
                            _leave_out(name, taken - row.keys(), left_out)
                    request = self.prompt.render(**{**self.shared, **row})
                    write(batch_line(request, self.api, custom_id, self.model))
                    written += 1
                    if not written % _ROWS_A_TICK:
                        advance(file.tell() if size else written, size)
            if not written:
                raise InputError("there are no rows")
        except (InputError, RenderError) as error:
            cut = f"; the output stops after {count(written, 'request')}" if written else ""
            raise type(error)(f"{path}:{rows.line}: {error}{cut}") from None
        if sys.stderr.isatty():
            streams.say([[f"Wrote {count(written, 'request')} for {self.api}."]])

    def _id(self, row: Mapping[str, Any], columns: list[str], seen: set[str]) -> str | None:
        column = next((name for name in columns if name in row), self.id_column)
        if column is None and not seen:
            return None
        value = row.get(column or "")
        if type(value) not in (str, int) or not (custom_id := str(value).strip()):
            raise InputError(f"this row has no {column or 'id'}, which is a string or an integer")
        if custom_id in seen:
            raise InputError(f"an earlier row has the same {column}")
        seen.add(custom_id)
        return custom_id


def _leave_out(column: str, absent_inputs: set[str], left_out: set[str]) -> None:
    """A data set has more columns than a prompt reads. One that looks like a slip is an error."""
    if match := nearest(column, absent_inputs):
        repair = f"did you mean {match!r}? If not, add --ignore {column}"
        raise InputError(f"{column!r} is not an input; {repair}")
    streams.say_warning(f"{column!r} is not an input, and is left out")
    left_out.add(column)
