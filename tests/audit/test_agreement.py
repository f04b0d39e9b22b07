"""The audit beside the simulator, on promptc's own traffic, and on bodies of any shape."""

import io
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.traffic import Application
from benchmarks.workloads import WORKLOADS
from promptc.analysis.audit import auditor
from promptc.analysis.audit.auditor import audit_logs
from promptc.analysis.simulator import Simulator
from promptc.providers.body_reader import FRAME_KEYS, SYSTEM_KEYS, TURN_KEYS
from tests.audit.logs import (
    APIS,
    MARKED,
    POLICY,
    TOOLS,
    at,
    audited,
    body,
    causes,
    conversation,
    interleaved,
    jsonl,
    prose,
    talk,
)


def faulty(api, seed):
    """Conversations in which a request now and then has a fault; and the same without."""
    rng = random.Random(seed)
    faults = [{"system": f"09:00:00\n{POLICY}"}, {"tools": TOOLS[::-1]}, {"tools": TOOLS[1:]}]
    order = interleaved(*([(name, n) for n in range(4)] for name in range(6)))
    sound = [body(api, turns=talk(*it), tools=TOOLS) for it in order]
    broken = list(sound)
    for fault in faults:
        index = rng.choice([index for index, it in enumerate(order) if it[1] == 3])
        broken[index] = body(api, turns=talk(*order[index]), **{"tools": TOOLS, **fault})
    return sound, broken


@pytest.mark.parametrize("api", MARKED)
@pytest.mark.parametrize("seed", range(3))
def test_lost_tokens_are_what_the_simulator_bills_less_as_reads(api, seed):
    sound, broken = faulty(api, seed)
    reads = [[it.read for it in map(Simulator().send, log)] for log in (sound, broken)]
    expected = {
        line: good - bad
        for line, (good, bad) in enumerate(zip(*reads, strict=True), 1)
        if good > bad
    }
    lost = {miss.place.line: miss.lost_tokens for miss in audited(broken).misses}
    assert expected
    assert lost == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("api", APIS)
def test_both_ways_of_reading_a_line_agree(api):
    """NaN sends a line to `json`, and its body is then read whole."""
    _, broken = faulty(api, 0)
    whole = [{"request": it, "seconds": float("nan")} for it in broken]
    mixed = [pair[index % 2] for index, pair in enumerate(zip(broken, whole, strict=True))]
    assert audited(broken).misses == audited(whole).misses == audited(mixed).misses != []


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda it: it.name)
@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-5-6", "openai/gpt-6.2-sol"])
def test_the_loaders_own_requests_have_no_fault(workload, model):
    application, rng = Application(workload, model), random.Random(0)
    talks = [[it.to() for it in application._conversation(rng)] for _ in range(8)]
    assert causes(interleaved(*talks)) == []


def test_forgetting_old_conversations_changes_no_finding(monkeypatch):
    log = [request for n in range(40) for request in conversation("anthropic", n)]
    log[-1] = body("anthropic", turns=talk(39, 3), tools=TOOLS)
    monkeypatch.setattr(auditor, "GENERATION_BYTES", 80_000)
    assert causes([at(n, it) for n, it in enumerate(log)]) == [(160, "tools-changed")]


def test_a_marker_that_opens_a_message_belongs_to_the_block_ahead():
    log = [body("bedrock", turns=[prose(n, 1)], marks=[]) for n in range(3)]
    for request in log:
        request["messages"][0]["content"].insert(0, {"cachePoint": {"type": "default"}})
    assert causes(log) == []


KEYS = st.sampled_from(
    [
        *(*FRAME_KEYS, *SYSTEM_KEYS, *TURN_KEYS, "role", "content", "parts", "type", "text", "ttl"),
        *("request", "response", "time", "usage", "input_tokens", "function", "name", "cachePoint"),
        *("tool_calls", "toolResult", "candidates", "responseId", "inputTokens", "cacheDetails"),
    ]
)
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 7, "", " ", "assistant", "system", "text", "tool_result", "x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.sampled_from(APIS), st.data())
def test_no_value_anywhere_in_a_line_stops_the_audit(api, data):
    log = [at(n, it, {}) for n, it in enumerate(conversation(api, "a", length=3, tools=TOOLS))]
    holder = log[1]
    while True:
        keys = st.sampled_from(list(holder)) | KEYS if isinstance(holder, dict) and holder else KEYS
        key = data.draw(keys if isinstance(holder, dict) else st.integers(0, len(holder) - 1))
        inner = holder.get(key) if isinstance(holder, dict) else holder[key]
        if not (inner and isinstance(inner, dict | list) and data.draw(st.integers(0, 4))):
            break
        holder = inner
    holder[key] = data.draw(VALUES)
    audit = audit_logs([("log", io.BytesIO(jsonl(log)))])
    assert audit.requests + audit.skipped == 3
