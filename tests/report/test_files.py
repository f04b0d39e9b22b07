"""Logs as they are really kept: rotated, compressed, converted, torn and mixed with other lines."""

import gzip
import json
import random
import shutil
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import duckdb
import pytest

from promptc.analysis.usage.database import SETTINGS, open_database
from tests.projects import POLICY, REPOSITORY, ScratchProject
from tests.report.conftest import Shop


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """A shop, the lines of its log, and the report on them."""
    shop = Shop(ScratchProject(tmp_path_factory.mktemp("shop")))
    shop.ask(shop.deploy(name="q"), [0, 60], seconds=1.5)
    chat = shop.deploy("Chat. " + POLICY, history=True).start()
    for at in (100, 160, 900, 960, 9000):
        chat.add(shop.fleet.send(chat.ask(question=POLICY[:2000]), at, seconds=2, team="a"))
    return shop, shop.fleet.path.read_bytes().splitlines(keepends=True), shop.report()


def assert_same(logged, *patterns, skipped=0):
    shop, _, clean = logged
    report = shop.report(*patterns)
    assert report == clean | {"files": report["files"], "skipped_lines": skipped}


def elsewhere(line):
    record = json.loads(line)
    time = datetime.fromisoformat(record["time"]).astimezone(timezone(timedelta(hours=3)))
    return json.dumps(record | {"time": time.isoformat()}).encode() + b"\n"


SAVED = {
    "bom.jsonl": lambda lines: b"\xef\xbb\xbf" + b"".join(lines),
    "crlf.jsonl": lambda lines: b"".join(lines).replace(b"\n", b"\r\n"),
    "blank.jsonl": lambda lines: b"\n \n".join(lines).rstrip(),
    "reversed.jsonl": lambda lines: b"".join(reversed(lines)),
    "sorted.jsonl": lambda lines: "\n".join(
        json.dumps(json.loads(line), sort_keys=True) for line in lines
    ),
    "zone.jsonl": lambda lines: b"".join(map(elsewhere, lines)),
    "LOG.JSONL.GZ": lambda lines: gzip.compress(b"".join(lines)),
    "members.jsonl.gz.1": lambda lines: b"".join(map(gzip.compress, lines)),
    "plain.gz": b"".join,
    "it's [1] {x} $paths.jsonl": b"".join,
    "prompt=other/günlük.jsonl": b"".join,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_log_reads_the_same_however_it_was_saved(logged, name):
    logged[0].project.write(name, SAVED[name](logged[1]))
    assert_same(logged, name)


@pytest.mark.parametrize("time", ["VARCHAR", "TIMESTAMP", "TIMESTAMPTZ"])
def test_a_glob_may_mix_json_gzip_and_parquet(logged, time):
    shop, lines, _ = logged
    with duckdb.connect(config=SETTINGS) as database:
        database.execute("SET TimeZone = 'UTC'")
        # The first has no conversation, so its columns get other types.
        for number, part in enumerate((lines[:2], lines[2:4])):
            source = shop.project.write(f"{time}/{number}/part", b"".join(part))
            table = database.read_json(str(source)).project(f"* REPLACE (time::{time} AS time)")
            table.write_parquet(str(source.with_name("usage.parquet")))
    shop.project.write(f"{time}/2/usage.jsonl.gz", gzip.compress(lines[4]))
    shop.project.write(f"{time}/usage.jsonl", b"".join(lines[5:]))
    assert_same(logged, f"{time}/**/usage.*", f"./{time}/usage.jsonl")


def test_torn_and_foreign_lines_are_skipped_and_counted(logged):
    shop, lines, _ = logged
    record = json.loads(lines[0])
    changes = (
        *({"format": 2}, {"time": "soon"}, {"time": "infinity"}, {"prompt": None}),
        *({"read_tokens": -1}, {"read_tokens": 10**9}, {"read_tokens": None}),
        *({"input_tokens": 10**30}, {"prefix_ttls": ["never"]}, {"prefix_lifetimes": 3}),
    )
    others = [
        *(lines[1][:200], lines[1][200:-1], b"INFO started", b"[1]", b"null", b"\xff\xfe\0"),
        b'{"level": "info", "time": "2026-12-14T00:00:00Z", "prompt": "p"}',
        *(json.dumps(record | change).encode() for change in changes),
    ]
    mixed = lines + [line + b"\n" for line in others]
    random.Random(0).shuffle(mixed)
    shop.project.write("mixed.jsonl", b"".join(mixed) + lines[0][:-9])
    assert_same(logged, "mixed.jsonl", skipped=len(others) + 1)
    assert f"Skipped {len(others) + 1} lines" in shop.run("mixed.jsonl").stdout


ODD = [None, "", "x", "\x1f", True, -1, 0, 1.5, 2**31 - 1, 1e300, {}, [], [None], ["x"], [[1]]]
ODD += [[-(2**31), 2**31 - 1], [2**31 - 1, -(2**31)], ["1h"] * 9, ["tenant", "session"]]


def test_no_value_in_a_record_breaks_a_report(logged):
    (shop, lines, _), chance = logged, random.Random(0)
    records = [json.loads(line) for line in lines]
    odd = [
        chance.choice(records) | {key: value, chance.choice(list(records[0])): chance.choice(ODD)}
        for key in records[0]
        for value in ODD
    ]
    shop.project.write("odd.jsonl", "\n".join(map(json.dumps, records + odd)))
    report = shop.report("odd.jsonl", "--html", "odd.html")
    assert report["requests"] + report["skipped_lines"] == len(records + odd)
    assert shop.project.run("cost", "p", "--usage", "odd.jsonl").exit_code == 0


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("missing-*.jsonl", None, "no file matches"),
        ("prompts", None, "is a folder"),
        ("https://127.0.0.1:1/usage.jsonl", None, "copy a remote log"),
        ("empty.jsonl", b"", "no usage record"),
        ("requests.jsonl", b'{"model": "m", "messages": []}\n', "promptc audit"),
        ("cut.gz", gzip.compress(random.Random(0).randbytes(9000))[:500], "cut.gz"),
        ("cut.parquet", b"PAR1 and no more", "cut.parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(logged, name, content, said):
    if content is not None:
        logged[0].project.write(name, content)
    result = logged[0].run(name)
    assert result.exit_code == 2
    assert said in result.stderr


def test_it_reads_a_pipe_with_no_project_and_leaves_nothing_behind(logged, tmp_path):
    command = [sys.executable, "-m", "promptc", "report", "-", "--format", "json"]
    data = gzip.compress(b"".join(logged[1]))
    report = json.loads(subprocess.check_output(command, input=data, cwd=tmp_path))
    assert report == logged[2] | {"files": ["-"]}
    assert list(tmp_path.iterdir()) == []


def test_a_stored_log_of_format_1_is_read(shop):
    shutil.copy(REPOSITORY / "tests/runtime/stored/usage.jsonl", shop.project.root)
    assert shop.causes() == {"too-short": 1}


def test_duckdb_may_not_fetch_or_load_an_extension():
    with open_database() as database:
        query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
        assert database.rows(query) == [("false",), ("false",)]


def test_without_duckdb_the_extra_is_named(logged, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    result = logged[0].run("usage.jsonl")
    assert result.exit_code == 2
    assert "extra `report`" in result.stderr


def test_the_page_never_replaces_a_log(logged):
    shop, lines, _ = logged
    path = shop.project.write("first.jsonl", b"".join(lines))
    assert shop.run("--html", "first.jsonl", "usage.jsonl").exit_code == 2
    assert path.read_bytes() == b"".join(lines)
