"""Each way in which an unchanged prefix goes unread, in every API's form."""

import pytest

from tests.audit.cases import claude_api, either_way, every_api, marked_api, pair
from tests.audit.logs import (
    AUTOMATIC,
    POLICY,
    SYSTEM_PATHS,
    at,
    audited,
    body,
    causes,
    conversation,
    interleaved,
    prose,
    reply,
    talk,
)


@every_api
@either_way
def test_expiry(api, turns):
    first, second = pair(api, turns, {}, {})
    assert causes([at(0, first), at(290, second)]) == []
    assert causes([at(0, first), at(7300, second)]) == [(2, "expired")]


def test_a_read_renews_an_entry_and_each_ttl_is_its_own():
    log = [at(250 * n, request) for n, request in enumerate(conversation("anthropic", "a"))]
    assert causes(log) == []
    for record in log:
        record["request"]["system"][0]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
    [miss] = audited([*log[:3], at(1100, log[3]["request"])]).misses
    assert miss.fault.detail == "last sent 10m earlier, and the entry lasts 5m"
    assert miss.lost_tokens < 400


@marked_api
def test_a_cold_fan_out(api):
    log = [at(n / 10, body(api, turns=talk(n, 0)), reply(api, written=7000)) for n in range(3)]
    misses = audited(log).misses
    assert [miss.fault.cause for miss in misses] == ["expired"] * 2
    assert "still writing" in misses[0].fault.detail


@marked_api
@either_way
def test_below_the_minimum(api, turns):
    short = {"system": prose("short", 6)}
    [miss] = audited(pair(api, turns, short, short)).misses
    assert (miss.place.line, miss.fault.cause) == (2, "below-minimum")


@marked_api
def test_a_split_that_leaves_a_short_stable_block(api):
    log = [body(api, [prose("short", 12), prose(n, 90)], talk(n, 0)) for n in range(3)]
    assert causes(log) == [(2, "below-minimum"), (3, "below-minimum")]


def test_an_automatic_cache_is_below_its_minimum_only_on_the_bill():
    log = [body("gemini", prose("short", 120), talk(n, 0)) for n in range(2)]
    assert causes(log) == []
    billed = [at(n, request, reply("gemini", plain=2100)) for n, request in enumerate(log)]
    assert causes(billed) == [(2, "below-minimum")]


@marked_api
@either_way
def test_no_marker_at_all(api, turns):
    assert causes(pair(api, turns, {"marks": []}, {"marks": []})) == [(2, "no-marker")]


@marked_api
def test_a_marker_only_on_the_question(api):
    misses = audited([body(api, turns=talk(n, 0), marks=["end"]) for n in range(3)]).misses
    assert [miss.fault[:2] for miss in misses] == [("no-marker", SYSTEM_PATHS[api])] * 2


@marked_api
def test_many_conversations_that_each_write_the_instructions(api):
    log = interleaved(*(conversation(api, n, length=2, marks=["end"]) for n in range(12)))
    assert [cause for _, cause in causes(log)] == ["no-marker"] * 11


@marked_api
def test_a_long_history_with_no_marker(api):
    log = [body(api, turns=[prose("page", 90), *talk("a", n)[1:]], marks=[0]) for n in range(2)]
    assert causes(log) == [(2, "no-marker")]


@claude_api
def test_look_back(api):
    def turn(blocks):
        return body(api, turns=[*talk("a", 1)[:2], [f"Part {n}" for n in range(blocks)]])

    assert causes([body(api, turns=talk("a", 0)), turn(18)]) == []
    assert causes([body(api, turns=talk("a", 0)), turn(19)]) == [(2, "look-back")]
    assert causes([body(api, turns=talk("a", n)) for n in (1, 14)]) == [(2, "look-back")]


@marked_api
def test_a_gateway_drops_markers(api):
    log = [at(30 * n, it, reply(api, plain=7000)) for n, it in enumerate(conversation(api, "a"))]
    assert causes(log) == [(line, "markers-ignored") for line in (2, 3, 4)]


def test_a_gateway_keeps_only_the_first_marker():
    log = [body("anthropic", turns=[prose("page", 900), *talk("a", n)[1:]]) for n in range(2)]
    log = [at(n, it, reply("anthropic", read=7000, plain=19_000)) for n, it in enumerate(log)]
    [miss] = audited(log).misses
    assert miss.fault.cause == "markers-ignored"
    assert miss.lost_tokens == pytest.approx(19_000, rel=0.02)


@pytest.mark.parametrize("api", AUTOMATIC)
def test_an_automatic_cache_may_miss_now_and_then_but_not_always(api):
    def log(hits):
        replies = [reply(api, read=6000) if hit else reply(api, plain=6000) for hit in hits]
        return [at(n, body(api, turns=talk(n, 0)), it) for n, it in enumerate(replies)]

    assert causes(log([0, 1, 0, 1, 1, 1])) == []
    assert causes(log([0, 0, 0, 0])) == [(line, "markers-ignored") for line in (2, 3, 4)]


def test_a_chat_template_that_renders_past_turns_differently():
    log = [
        at(n, body("old_chat", "Hi", [POLICY, *talk("a", n)[1:]]), reply("old_chat", 9, 0, 6000))
        for n in range(4)
    ]
    for record in log:
        record["request"]["model"] = "llamacpp/qwen"
    assert causes(log) == [(line, "markers-ignored") for line in (2, 3, 4)]


def test_markers_that_the_provider_refuses():
    fifth = body("anthropic", [POLICY, "a", "b", "c"])
    blank = body("anthropic", turns=[["Look.", " "]])
    longer = body("anthropic")
    longer["messages"][0]["content"][0]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
    reasons = [reason for _, reason in audited([fifth, blank, longer, body("anthropic")]).rejected]
    assert [reason.split()[:2] for reason in reasons] == [
        *(["5", "markers,"], ["a", "marker"], ["a", "1h"]),
    ]
