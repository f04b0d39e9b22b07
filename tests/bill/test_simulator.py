"""Each test is a rule that a provider publishes."""

import pytest

from promptc.analysis.simulator import Rejected, Simulator
from promptc.providers.tokens import estimate_tokens
from tests.projects import POLICY

LONG = estimate_tokens(POLICY, "claude")


def text(words, ttl=None):
    marker = {"cache_control": {"type": "ephemeral", "ttl": ttl}} if ttl else {}
    return {"type": "text", "text": words, **marker}


def claude(system, *content, **settings):
    messages = [{"role": "user", "content": list(content) or "Hi"}]
    return {"model": "claude-sonnet-5-6", "system": system, "messages": messages, **settings}


def gpt(*turns, marked=False, model="gpt-6.2-sol", mode="implicit"):
    marker = {"prompt_cache_breakpoint": {"mode": "explicit"}} if marked else {}
    system = {"role": "developer", "content": [{"type": "input_text", "text": POLICY, **marker}]}
    turns = [{"role": ("user", "assistant")[n % 2], "content": it} for n, it in enumerate(turns)]
    return {"model": model, "input": [system, *turns], "prompt_cache_options": {"mode": mode}}


def second(first, then, at=1):
    cache = Simulator()
    cache.send(first)
    return cache.send(then, at)


def test_a_hit_renews_an_entry_and_idleness_ends_it():
    cache, body = Simulator(), claude([text(POLICY, "5m")])
    reads = [cache.send(body, at).read for at in (0, 299, 598, 899)]
    assert reads == [0, LONG, LONG, 0]


def test_each_stretch_is_written_at_the_ttl_that_ends_it():
    billed = Simulator().send(claude([text(POLICY, "1h"), text(POLICY, "5m")]))
    assert billed.written == {"1h": LONG, "5m": LONG}
    assert billed.uncached == estimate_tokens("Hi", "claude")


def test_a_read_does_not_lengthen_the_ttl():
    cache = Simulator()
    cache.send(claude([text(POLICY, "5m")]))
    assert [cache.send(claude([text(POLICY, "1h")]), at).read for at in (10, 400)] == [LONG, 0]


def test_entries_are_only_where_a_marker_was():
    bodies = [claude([text(POLICY), text(name, "5m")]) for name in ("Ada", "Bo")]
    assert second(*bodies).read == 0


def test_a_prefix_below_the_minimum_is_billed_in_full():
    body = claude([text("Be brief.", "5m")])
    billed = second(body, body)
    assert billed.uncached == billed.total


@pytest.mark.parametrize(("added", "read"), [(19, LONG), (20, 0)])
def test_a_marker_looks_back_twenty_blocks(added, read):
    later = claude([text(POLICY)], *[text("more")] * (added - 1), text("end", "5m"))
    assert second(claude([text(POLICY, "5m")]), later).read == read


def test_a_run_of_tool_results_is_one_block_to_look_back_over():
    results = [{"type": "tool_result", "tool_use_id": str(n), "content": "ok"} for n in range(30)]
    later = claude([text(POLICY)], *results, text("end", "5m"))
    assert second(claude([text(POLICY, "5m")]), later).read == LONG


@pytest.mark.parametrize(
    ("change", "hits"),
    [
        ({"max_tokens": 5, "metadata": {"user_id": "u"}}, (True, True, True)),
        ({"tool_choice": {"type": "none"}}, (True, True, False)),
        ({"speed": "fast"}, (True, False, False)),
        ({"model": "claude-opus-5-6"}, (False, False, False)),
    ],
)
def test_a_setting_loses_its_level_and_those_after(change, hits):
    tools = [{"name": "f", "description": POLICY, "cache_control": {"type": "ephemeral"}}]
    body = claude([text("Rules", "5m")], text("Hi", "5m"), tools=tools)
    assert second(body, {**body, **change}).hits == hits
    searching = {**body, "tools": [*tools, {"type": "web_search_20260209", "name": "web_search"}]}
    assert second(body, searching).hits == (True, False, False)


@pytest.mark.parametrize(
    "body",
    [
        claude([text("a", "5m")] * 5),
        claude([text("a", "5m")] * 4, cache_control={"type": "ephemeral"}),
        claude([text("a", "5m"), text("b", "1h")]),
        claude([text(" \n", "5m")]),
    ],
)
def test_claude_rejects_markers_that_are_too_many_misordered_or_on_blanks(body):
    with pytest.raises(Rejected):
        Simulator().send(body)


def test_openais_default_writes_every_question_and_reads_none():
    billed = second(gpt("One?"), gpt("Two?"))
    assert billed.written == {"30m": billed.total}
    marked = [gpt(it, marked=True, mode="explicit") for it in ("One?", "Two?")]
    assert second(*marked)[1:3] == (estimate_tokens(POLICY, "o200k"), {})


def test_only_openais_implicit_mode_finds_the_previous_turn():
    first = gpt("One?")
    assert second(first, gpt("One?", "Yes.", "Two?")).read == Simulator().send(first).total
    assert second(first, gpt("One?", "Yes.", "Two?", marked=True, mode="explicit")).read == 0


def test_an_automatic_cache_matches_inside_a_block_in_whole_steps():
    bodies = [gpt(POLICY + it, model="gpt-5.4") for it in ("One?", "Two?")]
    shared = 2 * estimate_tokens(POLICY, "o200k")
    billed = second(*bodies)
    assert (billed.read, billed.written) == (shared // 128 * 128, {})
    assert second(*bodies, at=7200).read == 0


def test_a_named_cache_is_read_until_it_expires_however_often_it_is_used():
    cache = Simulator("gemini/gemini-3.8-flash")
    stored = cache.create("caches/1", {"config": {"system_instruction": POLICY * 3}}, 0, 3600)
    body = {"contents": "Hi", "config": {"cached_content": "caches/1"}}
    assert cache.send(body, 3000).read == stored.uncached > 4096
    with pytest.raises(Rejected, match="own tools or system"):
        cache.send({**body, "systemInstruction": "More"}, 3001)
    with pytest.raises(Rejected, match="expired"):
        cache.send(body, 3601)
