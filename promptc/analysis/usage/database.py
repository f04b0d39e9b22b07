"""A private DuckDB that never reaches the network, and the way rows get in and out of it."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from promptc.errors import PromptcError

SETTINGS = {
    # JSON, Parquet and gzip are built in, so no extension is ever needed.
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    # Each file is read once.
    "enable_external_file_cache": False,
}


class Database:
    def __init__(self, connection: Any, folder: str) -> None:
        self._connection = connection
        # For files that last as long as the database.
        self.folder = folder

    def rows(self, query: str, **values: Any) -> list[Any]:
        """Text from a user or a log goes in `values`, never into the query."""
        return list(self._connection.execute(query, values or None).fetchall())

    def put(self, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[Any]]) -> None:
        """Makes a table. One JSON text loads far faster than an INSERT for each row."""
        text = json.dumps([dict(zip(columns, row, strict=True)) for row in rows])
        self.rows(
            f"CREATE OR REPLACE TABLE {table} AS "
            f"SELECT unnest(from_json($text, '{json.dumps([columns])}'), recursive := true)",
            text=text,
        )


@contextmanager
def open_database() -> Iterator[Database]:
    try:
        import duckdb
    except ImportError:
        repair = 'install promptc with its extra `report`, or run `pip install "duckdb>=2"`'
        raise PromptcError(f"reading usage logs needs DuckDB: {repair}") from None
    with (
        tempfile.TemporaryDirectory(prefix="promptc-") as folder,
        duckdb.connect(config={**SETTINGS, "temp_directory": folder}) as connection,
    ):
        connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        try:
            yield Database(connection, folder)
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except RuntimeError as error:
            # This is how DuckDB passes on a Ctrl-C.
            raise error.__cause__ or error from None
