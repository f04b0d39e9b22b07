import datetime
import json
import subprocess
import sys
import warnings

import pytest

import promptc
from promptc.providers.usage import read_usage
from tests.loopback import REPLIES, Answer, stream_events
from tests.runtime.sources import MODELS, START, VALUES, load_chat, send

ANSWER = Answer(uncached=20, read=3000, written=100)
REPLY = REPLIES["anthropic"](ANSWER)
CHAT_REPLY = REPLIES["openai_chat"](ANSWER)


@pytest.fixture
def records():
    return []


@pytest.fixture
def prompt(chat_build, records):
    return promptc.load(chat_build, usage=records.append)["p"]


@pytest.mark.parametrize(
    "api", ["anthropic", "openai_chat", "openai_responses", "gemini", "bedrock"]
)
def test_cached_tokens_count_once(api):
    reply = REPLIES[api](ANSWER)
    expected = (3120, 3000, 0 if api == "gemini" else 100, 0, 5)
    assert read_usage(reply)[:5] == read_usage(iter(stream_events(api, reply)))[:5] == expected


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"input_tokens": 9, "cache_read_input_tokens": None}, (9, 0, 0, 0)),
        (
            {
                "input_tokens": 1,
                "cache_creation_input_tokens": 8,
                "cache_creation": {"ephemeral_1h_input_tokens": 6},
            },
            (9, 0, 8, 6),
        ),
        (
            {
                "inputTokens": 1,
                "cacheWriteInputTokens": 8,
                "cacheDetails": [{"ttl": "1h", "inputTokens": 6}],
            },
            (9, 0, 8, 6),
        ),
        (
            {
                "input_tokens": 9,
                "input_tokens_details": {
                    "cache_write_tokens": 8,
                    "cache_write_tokens_details": {"ttl_12h_tokens": 6},
                },
            },
            (9, 0, 8, 6),
        ),
        (
            {"prompt_tokens": 9, "prompt_cache_hit_tokens": 7, "prompt_cache_miss_tokens": 2},
            (9, 7, 0, 0),
        ),
        (
            {
                "prompt_tokens": 9,
                "cache_read_input_tokens": 5,
                "prompt_tokens_details": {"cached_tokens": 5, "cache_creation_tokens": 3},
            },
            (9, 5, 3, 0),
        ),
        ({"prompt_tokens": 9, "prompt_tokens_details": None}, (9, 0, 0, 0)),
        ({"total_input_tokens": 9, "total_cached_tokens": 7}, (9, 7, 0, 0)),
    ],
)
def test_usage_fields(usage, expected):
    assert read_usage({"usage": usage})[:4] == read_usage(usage)[:4] == expected


def test_batch_results(prompt):
    request = prompt.render(**VALUES)
    for line in (
        {"custom_id": "a", "result": {"type": "succeeded", "message": REPLY}},
        {"custom_id": "a", "response": {"status_code": 200, "body": CHAT_REPLY}, "error": None},
    ):
        record = request.record(line)
        assert (record.batch, record.input_tokens, record.prefix_ttls[0]) == (True, 3120, "1h")


def test_replies_without_usage_record_nothing(prompt, records):
    failed = {"custom_id": "a", "result": {"type": "errored", "error": {"message": "no"}}}
    for reply in (failed, {"type": "ping"}, {"usage": None}, {"message": "text"}, [], None, "text"):
        assert prompt.render(**VALUES).record(reply) is None
    assert records == []


def test_the_providers_diagnosis():
    claude = REPLY | {"diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}}
    gpt = CHAT_REPLY | {
        "prompt_cache_diagnostics": {"type": "cache_miss", "reason": "input_changed"}
    }
    assert [read_usage(r).miss_reason for r in (claude, gpt)] == ["tools_changed", "input_changed"]


def test_a_record(project, records):
    request = load_chat(project, usage=records.append).render(**VALUES)
    request.anthropic()
    record = request.record(REPLY, seconds=datetime.timedelta(milliseconds=250), team="a", n=1)
    version = project.manifest()["prompts"]["p"]["versions"]["1"]
    assert records == [record]
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(record.pop("time"))
    assert abs(age.total_seconds()) < 60
    tokens = record.pop("prefix_tokens")
    assert tokens[1] == pytest.approx(version["breakpoints"][1]["prefixes"][0]["tokens"], rel=0.02)
    assert record == {
        "format": 1,
        "prompt": "p",
        "version": "1",
        "build": version["digest"],
        "variant": "lang=en",
        "model": "anthropic/claude-sonnet-5-6",
        "api": "anthropic",
        "batch": False,
        "warmup": False,
        "prefix_hashes": request.prefix_hashes,
        "prefix_lifetimes": ["build", "build", "variant", "session"],
        "prefix_ttls": ["1h", "1h", "1h", "5m"],
        "prefix_inputs": ["", "", "lang", "name"],
        "minimum_tokens": 512,
        "conversation": None,
        "history_ttl": None,
        "expected_tokens": tokens[-1],
        "input_tokens": 3120,
        "read_tokens": 3000,
        "write_tokens": 100,
        "long_write_tokens": 0,
        "uncached_tokens": 20,
        "output_tokens": 5,
        "seconds": 0.25,
        "miss_reason": None,
        "tags": {"team": "a", "n": "1"},
    }


@pytest.mark.parametrize(
    ("overrides", "kept"),
    [
        ({"max_tokens": 5}, 4),
        ({"speed": "fast"}, 1),
        ({"tools": []}, 0),
        ({"model": "claude-haiku-4-5"}, 0),
    ],
)
def test_a_record_follows_the_keywords(prompt, overrides, kept):
    request = prompt.render(**VALUES)
    model = request.anthropic(**overrides)["model"]
    record = request.record(REPLY)
    assert len({*record.prefix_hashes} & {*request.prefix_hashes}) == kept
    assert record.model == f"anthropic/{model}"
    assert (record.expected_tokens == 0) == ("model" in overrides)


@pytest.mark.parametrize("api", MODELS)
def test_a_conversation_expects_its_previous_request(prompt, records, api):
    for opening in ("one", "two"):
        chat = prompt.start(**START)
        for question in (opening, "more"):
            request, reply = chat.ask(question=question), REPLIES[api](Answer(read=5000))
            send(request, api)
            request.record(reply)
            chat.add(reply)
    ids = [record.conversation for record in records]
    assert ids[0] == ids[1] != ids[2] == ids[3]
    assert records[1].expected_tokens == 5020
    assert not any(word in json.dumps(records) for word in ("Ada", "more", "Rule"))


def test_a_stream_and_then_its_final_message_count_once(prompt, records):
    request = prompt.render(**VALUES)
    for event in (*stream_events("anthropic", REPLY), REPLY):
        request.record(event)
    assert len(records) == 1
    request.record(REPLY)
    assert len(records) == 2


def test_a_failing_sink_never_fails_the_call(chat_build, tmp_path, caplog):
    request = promptc.load(chat_build, usage=promptc.UsageLog(tmp_path))["p"].render(**VALUES)
    with warnings.catch_warnings(action="error"):
        assert [request.record(REPLY).read_tokens for _ in range(3)] == [3000] * 3
    assert ["usage sink failed" in message for message in caplog.messages] == [True]


def test_a_log_is_shared_by_threads_and_processes(tmp_path):
    path = tmp_path / "new/usage.jsonl"
    script = f"""
import concurrent.futures, promptc
log = promptc.UsageLog({str(path)!r})
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    list(pool.map(log, [{{"n": n, "pad": "x" * 5000}} for n in range(200)]))
"""
    writers = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0] * 3
    numbers = [json.loads(line)["n"] for line in path.read_text().splitlines()]
    assert sorted(numbers) == sorted([*range(200)] * 3)


def test_a_log_survives_a_torn_line_and_rotation(tmp_path):
    path = tmp_path / "usage.jsonl"
    path.write_text('{"torn')
    log = promptc.UsageLog(path)
    log({"n": 1})
    assert path.rename(tmp_path / "old").read_text() == '{"torn\n{"n":1}\n'
    log({"n": 2})
    assert path.read_text() == '{"n":2}\n'


def test_opentelemetry(chat_build):
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as names

    spans, reader, tracers = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    sink = promptc.OpenTelemetry(tracers, MeterProvider([reader]))
    promptc.load(chat_build, usage=sink)["p"].render(**VALUES).record(REPLY, seconds=2, team="a")
    (span,) = spans.get_finished_spans()
    expected = {
        names.GEN_AI_PROVIDER_NAME: "anthropic",
        names.GEN_AI_USAGE_INPUT_TOKENS: 3120,
        names.GEN_AI_USAGE_CACHE_READ_INPUT_TOKENS: 3000,
        names.GEN_AI_USAGE_CACHE_CREATION_INPUT_TOKENS: 100,
        "promptc.tag.team": "a",
    }
    assert expected.items() <= dict(span.attributes).items()
    assert span.end_time - span.start_time == 2 * 10**9
    metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    assert [metric.data.data_points[0].value for metric in metrics] == [3120, 3000, 100, 5]


def test_a_later_event_overwrites_the_counts_that_it_has(prompt, records):
    request, delta = (
        prompt.render(**VALUES),
        {"type": "message_delta", "usage": {"output_tokens": 70}},
    )
    assert request.record(delta) is None
    request.record({"type": "message_start", "message": REPLY})
    record = request.record(delta)
    assert (record.input_tokens, record.output_tokens, len(records)) == (3120, 70, 1)


def test_writes_that_a_reply_does_not_split_follow_the_markers(prompt):
    request = prompt.render(**VALUES)
    request.anthropic()
    shared = request.record(REPLY).prefix_tokens[-2]

    def long_writes(read, written, **split):
        counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        return request.record({"usage": {"input_tokens": 9, **counts, **split}}).long_write_tokens

    # The session's text, behind the shared text, has the short TTL.
    assert long_writes(0, shared + 40) == shared
    assert long_writes(shared - 25, 40) == 0
    assert long_writes(0, shared, cache_creation={"ephemeral_5m_input_tokens": shared}) == 0
