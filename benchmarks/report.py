"""Times `promptc report` on 1,000,000 records beside a bare DuckDB aggregate of the same file.

    python -m benchmarks report

Each side runs as a new process, start-up included, and the fastest of a few runs counts.
"""

import json
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count, islice
from pathlib import Path

from benchmarks.builds import RUNS, run
from benchmarks.usage_week import write_week

RECORDS = 1_000_000
PEER = """
import duckdb
database = duckdb.connect(config={"autoinstall_known_extensions": False})
print(database.sql('''
    SELECT prompt, version, count(*), sum(input_tokens), sum(read_tokens), sum(write_tokens)
    FROM read_json('usage.jsonl') GROUP BY ALL''').fetchall())
"""


def write_log(path: Path, records: int = RECORDS) -> None:
    """A simulated week over and over, each time with other customers.

    Traffic this thin, with one request in six a miss, leaves the report many gaps to explain.
    """
    write_week(path)
    week = path.read_text().splitlines()
    lines = (_moved(json.loads(line), weeks) for weeks in count() for line in week)
    with path.open("w") as file:
        file.writelines(islice(lines, records))


def _moved(record: dict, weeks: int) -> str:
    time = datetime.fromisoformat(record["time"]) - timedelta(weeks=weeks)
    record["time"] = time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    for index, lifetime in enumerate(record["prefix_lifetimes"]):
        if lifetime in ("tenant", "session"):
            record["prefix_hashes"][index] = f"{weeks:04}{record['prefix_hashes'][index][4:]}"
    if record["conversation"]:
        record["conversation"] = f"{weeks:04}{record['conversation'][4:]}"
    return json.dumps(record, separators=(",", ":")) + "\n"


def measure() -> Iterator[tuple[str, str, float, float, float]]:
    """Rows of the work, the peer, its seconds, promptc's seconds and the target ratio."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "logs"
        write_log(folder / "usage.jsonl")
        sides = (("-c", PEER), ("-m", "promptc", "report", "usage.jsonl"))
        times = [[run(folder, *side)[0] for side in sides] for _ in range(RUNS)]
    theirs, ours = map(min, zip(*times, strict=True))
    yield f"report, {RECORDS:,} records", "DuckDB aggregate", theirs, ours, 1 / 3
