"""`promptc audit` as a user runs it, on logs as people save them."""

import contextlib
import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from promptc.analysis.audit import log
from promptc.cli.main import main
from tests.audit.logs import POLICY, TOOLS, at, body, conversation, jsonl, prose, reply, talk

CLOCKED = [body("anthropic", f"Now: 09:00:0{n}\n{POLICY}", talk(n, 0)) for n in range(3)]
CLEAN = jsonl(CLOCKED)


@pytest.fixture
def run(tmp_path):
    def run(content, *arguments, stdin=None):
        with contextlib.chdir(tmp_path):
            Path("log").write_bytes(content)
            arguments = arguments or ("log", "--format", "json")
            return CliRunner().invoke(main, ["audit", *arguments], stdin, catch_exceptions=False)

    return run


def found(result):
    return [(miss["line"], miss["cause"]) for miss in json.loads(result.stdout)["misses"]]


def test_json_gives_the_place_the_tokens_and_the_dollars(run):
    log = [
        at(n * 20, request, reply("anthropic", written=10_000, plain=0))
        for n, request in enumerate(CLOCKED)
    ]
    result = run(jsonl(log))
    document = json.loads(result.stdout)
    miss = document["misses"][0]
    assert result.exit_code == 1
    assert (miss["line"], miss["cause"], miss["path"]) == (2, "clock", "system[0].text")
    assert miss["earlier"] == {"file": "log", "line": 1}
    assert miss["lost_tokens"] == pytest.approx(10_000, rel=0.02)
    # Written at $2.50 a million, where a read is $0.10.
    assert miss["lost_usd"] == pytest.approx(miss["lost_tokens"] * 2.4e-6, abs=1e-6)
    [group] = document["groups"]
    assert (group["count"], group["lost_tokens"]) == (2, document["lost_tokens"])


def test_text_is_grouped_and_worst_first(run):
    small = [body("anthropic", prose("small", 60), talk(n, 0), TOOLS[::n]) for n in (1, -1)]
    text = run(jsonl([*small, *CLOCKED]), "log").stdout
    assert text.index("clock at system[0].text: 2 misses") < text.index("tool-order at tools[0]")
    assert "    - Now: 09:00:00\n    + Now: 09:00:01\n" in text
    assert "3 misses in 5 requests" in text
    assert "1 smaller group" in run(jsonl([*small, *CLOCKED]), "log", "--top", "1").stdout


def test_a_healthy_log_passes_and_says_what_it_could_not_check(run):
    result = run(jsonl(conversation("anthropic", "a")), "log")
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout.startswith("No misses in 4 requests.\nThe log has no times")


def test_a_rejected_request_is_a_finding(run):
    result = run(jsonl([body("anthropic", [POLICY, *"abc"])]), "log")
    assert result.exit_code == 1
    assert "log:1: 5 markers, where 4 is the limit" in result.stdout


def test_logged_text_cannot_act_on_the_terminal(run):
    log = [body("anthropic", f"\x1b[2J{word}\n{POLICY}", talk(word, 0)) for word in "ab"]
    text = run(jsonl(log), "log").stdout
    assert "<U+001B>[2J" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.rstrip(),
        CLEAN + b"\n \n",
        gzip.compress(CLEAN),
        jsonl({"request": json.dumps(it)} for it in CLOCKED),
        jsonl({"custom_id": "a", "params": it} for it in CLOCKED),
        jsonl({"request": {"url": "/v1/messages", "body": it}} for it in CLOCKED),
        jsonl({"request": it, "latency": float("nan")} for it in CLOCKED),
        jsonl({**it, "metadata": "\ud83d"} for it in CLOCKED),
        jsonl({"request": it, "response": "event: ping"} for it in CLOCKED),
    ],
    ids=lambda _: "",
)
def test_a_log_as_it_is_really_saved(run, content):
    result = run(content)
    assert (found(result), result.stderr) == ([(2, "clock"), (3, "clock")], "")


@pytest.mark.parametrize(
    "times",
    [
        ("2027-01-05T09:00:00Z", "2027-01-05T12:04:00+03:00", "2027-01-05 09:10:00.5"),
        (1799139600, 1799139840.5, "1799140200"),
        (1799139600_000, 1799139840_000_000, 1799140200_000_000_000),
        (0, 240, 600),
    ],
)
def test_times(run, times):
    requests = conversation("anthropic", "a", length=3)
    log = [{"time": time, "request": it} for time, it in zip(times, requests, strict=True)]
    assert found(run(jsonl(log))) == [(3, "expired")]


def test_standard_input(run):
    result = run(b"", "-", "--format", "json", stdin=gzip.compress(CLEAN))
    assert found(result) == [(2, "clock"), (3, "clock")]


def test_logs_of_two_machines_are_merged_by_time(run, tmp_path):
    log = [at(200 * n, it) for n, it in enumerate(conversation("anthropic", "a", length=6))]
    (tmp_path / "other").write_bytes(jsonl(log[::2]))
    assert found(run(jsonl(log[1::2]))) == [(2, "expired"), (3, "expired")]
    assert found(run(jsonl(log[1::2]), "log", "other", "--format", "json")) == []


def test_the_model_of_a_body_that_names_none(run):
    requests = [body("gemini", f"09:00:0{n}\n{POLICY}") for n in range(2)]
    for request in requests:
        del request["model"]

    def priced(result):
        [miss] = json.loads(result.stdout)["misses"]
        return miss["model"], miss["lost_usd"] is not None

    named = ("gemini/gemini-3.8-flash", True)
    assert not priced(run(jsonl(requests)))[1]
    assert priced(run(jsonl(requests), "log", "--format", "json", "--model", named[0])) == named
    answered = (at(0, it, {"modelVersion": "gemini-3.8-flash"}) for it in requests)
    assert priced(run(jsonl(answered))) == named


def test_a_projects_own_rules_and_prices(run, tmp_path):
    log = jsonl(body("anthropic", model="azure/bot", region=region) for region in ("eu", "us"))
    assert found(run(log)) == []
    (tmp_path / "promptc.toml").write_text(
        '[models."azure/bot"]\nsame_as = "claude-sonnet-5-6"\ninvalidation = { region = "tools" }\n'
        '[prices."azure/bot"]\ninput = 80\nread = 0\n'
    )
    [miss] = json.loads(run(log).stdout)["misses"]
    assert (miss["cause"], miss["path"]) == ("setting-changed", "region")
    assert miss["lost_usd"] == pytest.approx(miss["lost_tokens"] * 1e-4)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (CLEAN[:500], "not JSON"),
        (b'{"level": "info"}', "has none of messages"),
        (b"1", "not a JSON object"),
        (b"[1]", "a JSON array"),
        (b'{"messages": [{"role": "user", "content": [7]}]}', "content[0] is not an object"),
        (b'{"messages": ["\xff"]}', "not UTF-8"),
        (b'{"time": "05/01/2027", "request": {"messages": []}}', "neither ISO 8601"),
        (b'{"messages": ' + b"[" * 100_000, "nested too deeply"),
        (b" x" * 150_000, "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_skipped_and_named(run, monkeypatch, line, reason):
    monkeypatch.setattr(log, "MAX_LINE_BYTES", 200_000)
    result = run(line + b"\n" + CLEAN)
    assert found(result) == [(3, "clock"), (4, "clock")]
    assert "skipped 1 line, the first at log:1: " in result.stderr
    assert reason in result.stderr


def test_a_gzip_file_that_is_still_being_written(run):
    result = run(gzip.compress(CLEAN)[:-200])
    assert found(result) == [(2, "clock")]
    assert "log:3: the gzip data is cut short" in result.stderr


@pytest.mark.parametrize(
    "content", [json.dumps(CLOCKED, indent=2).encode(), CLEAN.decode().encode("utf-16")], ids=len
)
def test_a_file_with_no_request_does_not_pass(run, content):
    result = run(content)
    assert result.exit_code == 2
    assert "found no request" in json.loads(result.stdout)["error"]


def timed_conversation(gap):
    requests = conversation("anthropic", "a", length=6)
    return [at(gap * n, it) for n, it in enumerate(requests)]


@pytest.mark.parametrize(
    ("gap", "order"), [(10, (5, 4, 3, 2, 1, 0)), (200, (0, 2, 4, 1, 3, 5))], ids=("newest", "cat")
)
def test_a_file_out_of_order_is_sorted_and_a_pipe_refused(run, gap, order):
    log = jsonl(timed_conversation(gap)[n] for n in order)
    assert found(run(log)) == []
    piped = run(b"", "-", stdin=log)
    assert piped.exit_code == 2
    assert "not oldest first" in piped.stderr


def test_a_sorted_log_keeps_its_line_numbers(run):
    log = [at(n, request) for n, request in enumerate(CLOCKED)]
    assert found(run(jsonl(log[::-1]))) == [(2, "clock"), (1, "clock")]


@pytest.mark.parametrize("form", ["{}", "event: x\r\ndata: {}\r\n\r\ndata: [DONE]\r\n"])
def test_a_response_logged_as_text(run, form):
    unbilled = form.format(json.dumps(reply("anthropic", plain=7000)))
    log = [{**it, "response": unbilled} for it in timed_conversation(30)[:2]]
    assert found(run(jsonl(log))) == [(2, "markers-ignored")]


def test_a_call_with_no_reply_may_have_written_nothing(run):
    log = [at(0, CLOCKED[0]), at(30, CLOCKED[0], reply("anthropic", written=7000))]
    assert found(run(jsonl(log))) == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (json.dumps(CLOCKED, indent=1).encode(), "jq -c"),
        (jsonl([{"format": 1, "prefix_hashes": []}]), "promptc report"),
        (jsonl([{"model": "text-embedding-3-small", "input": "Hi"}]), "embeddings"),
    ],
    ids=lambda _: "",
)
def test_other_kinds_of_file_are_named(run, content, words):
    result = run(content, "log")
    assert result.exit_code == 2
    assert words in result.stderr


@pytest.mark.parametrize(("days", "lines"), [((1, 2, 3) * 3, []), (sorted((1, 2, 3) * 3), [4, 7])])
def test_dates_that_stay_in_use_are_tenants_and_those_that_succeed_are_a_clock(run, days, lines):
    systems = (f"Date: 2021-03-0{day}\n{POLICY}" for day in days)
    log = [body("anthropic", system, talk(n, 0)) for n, system in enumerate(systems)]
    assert found(run(jsonl(log))) == [(line, "clock") for line in lines]


def test_a_missing_marker_is_asked_for_where_most_of_the_loss_ends(run):
    result = run(jsonl(conversation("anthropic", "a", length=3, marks=())))
    assert {miss["path"] for miss in json.loads(result.stdout)["misses"]} == {"system[0].text"}
