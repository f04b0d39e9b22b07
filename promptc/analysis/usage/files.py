"""Finds usage logs, and reads them into the table `records`."""

import glob
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from promptc.analysis.usage.database import Database
from promptc.analysis.usage.model import STAMP_BITS
from promptc.errors import PromptcError
from promptc.runtime.recording import FORMAT

SEPARATOR = "\x1f"
# These take few values, so they are joined into one text, which is taken apart once for each value.
KIND_KEYS = (
    *("batch", "warmup", "minimum_tokens", "history_ttl"),
    *("prefix_lifetimes", "prefix_ttls", "prefix_inputs", "build", "model", "version", "prompt"),
)
_COUNTS = ("expected", "input", "read", "write", "long_write")
_COLUMNS = {
    **dict.fromkeys((*KIND_KEYS, "time", "conversation", "miss_reason"), "VARCHAR"),
    **dict.fromkeys(("format", *(f"{name}_tokens" for name in _COUNTS)), "INTEGER"),
    "seconds": "DOUBLE",
    "prefix_hashes": "VARCHAR[]",
    "prefix_tokens": "INTEGER[]",
}
_JOINED = f" , '{SEPARATOR}', ".join(KIND_KEYS)
# A record's time is the reply's, but a TTL runs from the start of a request: that is `started`.
_RECORDS = f"""
SELECT hash(description) AS kind, * EXCLUDE (replied) FROM (SELECT
    -- A plain TIMESTAMP is much the quicker to read, but it ignores an offset.
    CASE WHEN suffix(time, 'Z') THEN TRY_CAST(time AS TIMESTAMP)
        ELSE TRY_CAST(time AS TIMESTAMPTZ)::TIMESTAMP END AS replied,
    CASE WHEN format = {FORMAT} AND prompt <> ''
        AND replied BETWEEN '2000-01-01' AND '2200-01-01'
        AND least(read_tokens, write_tokens) >= 0
        AND read_tokens::BIGINT + write_tokens <= input_tokens
    THEN concat({_JOINED}) END AS description,
    CASE WHEN seconds BETWEEN 0 AND 86400 THEN seconds::FLOAT END AS latency,
    try(epoch_ms(replied) - coalesce(latency * 1000, 0)::BIGINT) AS started,
    list_transform(prefix_hashes, lambda it: hash(it)) AS hashes,
    prefix_tokens AS ends,
    CASE WHEN conversation IS NOT NULL THEN hash(conversation) END AS talk,
    least(greatest(expected_tokens, 0), input_tokens) AS expected,
    -- Whether `expected` is a size that was billed, and no estimate.
    talk IS NOT NULL AND expected > 0
        AND NOT list_contains(prefix_tokens, expected_tokens) AS exact,
    input_tokens AS input, read_tokens AS read, write_tokens AS written,
    least(greatest(long_write_tokens, 0), write_tokens) AS written_long,
    miss_reason
FROM {{source}})
"""


def load_records(database: Database, patterns: Sequence[str]) -> list[str]:
    """Returns the files' names. A line that is no record has no description."""
    files = _find(patterns)
    groups: dict[str, list[str]] = defaultdict(list)
    for number, name in enumerate(files):
        path = Path(name)
        if name == "-" or not path.is_file():
            # A pipe can be read only once, and its first bytes say what it holds.
            path = Path(database.folder, f"pipe-{number}")
            stream = nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb")  # noqa: SIM115
            with stream as pipe, path.open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
        with _reading(name):
            groups[_source(database, path)].append(_literal(path))
    for number, (source, paths) in enumerate(groups.items()):
        verb = "INSERT INTO records" if number else "CREATE TABLE records AS"
        with _reading(paths[0] if len(paths) == 1 else "a log"):
            database.rows(f"{verb} {_RECORDS.replace('{source}', source)}", paths=paths)
    # A stamp is a time that also keeps the order of lines within a millisecond.
    database.rows(f"""
        CREATE VIEW stamped AS
        SELECT *, rowid AS id, started * {1 << STAMP_BITS} + rowid % {1 << STAMP_BITS} AS stamp
        FROM records WHERE kind <> hash(NULL::VARCHAR)""")
    return files


def _find(patterns: Sequence[str]) -> list[str]:
    """Each file once, however many patterns or links name it."""
    found: dict[object, str] = {}
    for pattern in patterns:
        if pattern == "-":
            found[pattern] = pattern
            continue
        path = Path(pattern).expanduser() if pattern.startswith("~/") else Path(pattern)
        if pattern and path.is_dir():
            raise PromptcError(f"{pattern} is a folder; name its logs, as in '{path / '*'}'")
        exists = pattern and path.exists()
        matches = [str(path)] if exists else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not (matches := [name for name in matches if not Path(name).is_dir()]):
            remote = "; copy a remote log to this machine first" if "://" in pattern else ""
            raise PromptcError(f"no file matches {pattern!r}{remote}")
        for name in matches:
            found.setdefault(Path(name).resolve(), name)
    return list(found.values())


def _literal(path: Path) -> str:
    """A name that DuckDB takes neither for a pattern nor for a URL."""
    return glob.escape(str(path.absolute()))


def _source(database: Database, path: Path) -> str:
    """The table function that gives this file, and others like it, as _COLUMNS."""
    with path.open("rb") as file:
        start = file.read(4)
    if start != b"PAR1":
        compression = "gzip" if start.startswith(b"\x1f\x8b") else "uncompressed"
        return f"""read_json($paths, format = 'newline_delimited', compression = '{compression}',
            columns = {_COLUMNS}, ignore_errors = true, hive_partitioning = false)"""
    described = database.rows("DESCRIBE FROM read_parquet($path)", path=_literal(path))
    types = {name: kind for name, kind, *_ in described}
    columns = ", ".join(f"{_converted(name, types.get(name))} AS {name}" for name in _COLUMNS)
    # Files are read together only if their types agree, which the comment ensures.
    shape = hash(tuple(map(types.get, _COLUMNS)))
    return f"(SELECT {columns} FROM read_parquet($paths)) /* {shape} */"


def _converted(name: str, stored: str | None) -> str:
    """A Parquet column, which has whatever type the program that wrote it guessed."""
    if stored is None:
        return f"NULL::{_COLUMNS[name]}"
    if stored.endswith("[]") and name in KIND_KEYS:
        return f"to_json({name})::VARCHAR"
    if stored == "UUID":
        return f"replace({name}::VARCHAR, '-', '')"
    if stored.startswith("TIMESTAMP"):
        return f"{name}::TIMESTAMP::VARCHAR || 'Z'"
    return f"TRY_CAST({name} AS {_COLUMNS[name]})"


@contextmanager
def _reading(name: str) -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.OutOfMemoryException:
        raise
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0]
        if "maximum_object_size" in reason:
            reason = f"a line is longer than 16 MB ({reason.partition('bytes exceeded ')[2]})"
        raise PromptcError(f"cannot read {name}: {reason}; repair it or leave it out") from None
