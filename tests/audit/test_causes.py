"""Each way in which a prefix is known to change, in every API's form."""

import pytest

from tests.audit.cases import either_way, every_api, marked_api, pair
from tests.audit.logs import (
    POLICY,
    SYSTEM_PATHS,
    TOOLS,
    audited,
    body,
    call,
    causes,
    conversation,
    interleaved,
    prose,
    talk,
    tool,
)


@every_api
@either_way
def test_a_clock_ahead_of_the_instructions(api, turns):
    systems = [{"system": f"Now: 2027-01-05T09:00:{s}Z\n{POLICY}"} for s in ("01", "17")]
    [miss] = audited(pair(api, turns, *systems)).misses
    assert (miss.place.line, miss.earlier.line) == (2, 1)
    assert miss.fault[:2] == ("clock", SYSTEM_PATHS[api])
    assert miss.fault.before == "Now: 2027-01-05T09:00:01Z"
    assert miss.fault.after == "Now: 2027-01-05T09:00:17Z"
    assert 4500 < miss.lost_tokens < 11_000


@pytest.mark.parametrize(
    ("cause", "old", "new"),
    [
        ("clock", "Today is Monday, January 4, 2027.", "Today is Tuesday, January 5, 2027."),
        ("clock", "Date: 31 Jan 2027", "Date: 1 Feb 2027"),
        ("clock", "Bugün 04.01.2027", "Bugün 05.01.2027"),
        ("clock", "It is 9:59 AM.", "It is 10:00 AM."),
        ("clock", "Stand: 2027-01-05 09:00", "Stand: 2027-01-05 09:01"),
        ("clock", "at 2027-01-05 09:00:01.120394", "at 2027-01-05 09:00:01.920394"),
        ("clock", "Tue Jan  5 09:00:01 2027", "Tue Jan  5 09:00:02 2027"),
        ("clock", "ts=1799139600.25", "ts=1799139601.5"),
        ("clock", "ts=1799139600250", "ts=1799139601500"),
        ("clock", "Today is Monday.", "Today is Tuesday."),
        (
            "random-id",
            "0b9e4c1a-77aa-4f0e-9d11-52c1e0a9b7f3",
            "0b1f22d0-13bc-4a55-8e02-aa01c3d4e5f6",
        ),
        ("random-id", "Trace req_8Fk2LmQ9xT", "Trace req_Zp01aaB7cd"),
        ("random-id", "cwd: /tmp/tmpqwhzkrta/src", "cwd: /tmp/tmpmb_xoeui/src"),
        ("random-id", "Session ID: 4811", "Session ID: 977"),
        ("random-id", "[3fa9c21e]", "[deadbeef]"),
        ("key-order", 'Plan: {"a": 1, "b": [2, 3]}', 'Plan: {"b": [2, 3], "a": 1}'),
        ("text-changed", "Refund within 30 days.", "Refund within 60 days."),
        ("text-changed", "We open at 9:00 on Monday.", "We open at 10:00 on Monday."),
        ("text-changed", "We ship on Monday.", "We ship on Friday."),
        ("text-changed", "Be brief.", "Be brief. "),
        ("text-changed", "Since 2020-01-01, be brief.", "Since 2020-01-01, be kind."),
    ],
)
def test_what_changed_in_a_text(cause, old, new):
    for shape in (f"{{}}\n{POLICY}", f"{POLICY}{{}}", POLICY.replace("\n", " ") + "{} End."):
        systems = [{"system": shape.replace("{}", text)} for text in (old, new)]
        assert causes(pair("anthropic", talk("b", 0), *systems)) == [(2, cause)]


@every_api
def test_a_clock_behind_the_instructions_still_burns_the_history(api):
    log = [
        body(api, [POLICY, f"Time: 09:00:0{n}"], [prose("page", 90), *talk("a", n)[1:]])
        for n in range(3)
    ]
    misses = audited(log).misses
    assert [miss.fault.cause for miss in misses] == ["clock", "clock"]
    assert all(1000 < miss.lost_tokens < 3500 for miss in misses)


@marked_api
def test_a_marker_on_a_block_with_a_clock(api):
    log = [body(api, [POLICY, f"Time: 09:00:0{n}"], talk(n, 0), marks=[1]) for n in range(3)]
    assert causes(log) == [(2, "clock"), (3, "clock")]


@every_api
def test_a_clock_in_a_prompt_with_no_system_text(api):
    log = [body(api, [], [[f"09:00:0{n}\n{POLICY}", prose(n, 1)]]) for n in range(3)]
    assert causes(log) == [(2, "clock"), (3, "clock")]


@every_api
def test_prompts_with_a_changing_start_and_end_are_told_apart(api):
    texts = [prose(name, 330) for name in "xyz"]
    log = [
        body(api, f"{'09:00:0' if n < 3 else '2027-01-05 09:00:0'}{n}\n{texts[n % 3]}{prose(n, 1)}")
        for n in range(9)
    ]
    assert [miss.earlier.line for miss in audited(log).misses] == [1, 2, 3, 4, 5, 6]


@every_api
@either_way
def test_a_temporary_path_in_a_tool(api, turns):
    tools = [{"tools": [tool("run", f"Runs in /tmp/{name}/. ")]} for name in ("x8k2", "qwert")]
    [miss] = audited(pair(api, turns, *tools)).misses
    assert miss.fault.cause == "random-id"
    assert "`run`" in miss.fault.detail


@every_api
@either_way
@pytest.mark.parametrize(
    ("cause", "tools", "detail"),
    [
        ("tool-order", TOOLS[::-1], "`refund` stands where `cancel` stood"),
        ("tools-changed", [*TOOLS, tool("ship")], "`ship` added"),
        ("tools-changed", TOOLS[1:], "`cancel` removed"),
        ("tools-changed", [], "`cancel`, `find`, `refund` removed"),
        ("tools-changed", [tool("cancel", "New. "), *TOOLS[1:]], "`cancel`"),
        ("key-order", [tool("cancel", "", ("reason", "order")), *TOOLS[1:]], "`cancel`"),
    ],
)
def test_tools(api, turns, cause, tools, detail):
    [miss] = audited(pair(api, turns, {"tools": TOOLS}, {"tools": tools})).misses
    assert miss.fault.cause == cause
    assert detail in miss.fault.detail
    assert "tools[" in miss.fault.path


@every_api
def test_a_side_call_that_leaves_out_a_tool(api):
    log = conversation(api, "a", tools=TOOLS)
    log.insert(3, body(api, turns=[*talk("a", 3)[:-1], "Summarise."], tools=TOOLS[:2]))
    assert causes(log) == [(4, "tools-changed")]


@every_api
def test_an_order_that_flips_back_loses_only_the_turns_between(api):
    log = [body(api, turns=talk("a", n), tools=TOOLS[:: (-1) ** n]) for n in range(3)]
    first, second = audited(log).misses
    assert first.lost_tokens > 4500 > 300 > second.lost_tokens


@either_way
@pytest.mark.parametrize(
    ("api", "setting", "path"),
    [
        ("anthropic", {"thinking": {"type": "adaptive"}}, "thinking"),
        ("anthropic", {"output_config": {"effort": "low"}}, "output_config.effort"),
        ("anthropic", {"model": "claude-opus-5-6"}, "model"),
        ("anthropic", {"speed": "fast"}, "speed"),
        ("bedrock", {"additionalModelRequestFields": {"thinking": {"type": "on"}}}, "thinking"),
        ("chat", {"reasoning_effort": "high"}, "reasoning_effort"),
        ("responses", {"text": {"verbosity": "low"}}, "text.verbosity"),
        ("old_chat", {"prompt_cache_key": "k"}, "prompt_cache_key"),
        ("gemini", {"model": "gemini-3.1-pro"}, "model"),
    ],
)
def test_settings(api, turns, setting, path):
    [miss] = audited(pair(api, turns, {}, setting)).misses
    assert miss.fault[:2] == ("setting-changed", path)


def test_tool_choice_loses_only_the_turns():
    log = pair("anthropic", talk("a", 1), {}, {"tool_choice": {"type": "any"}})
    [miss] = audited(log).misses
    assert miss.fault[:2] == ("setting-changed", "tool_choice")
    assert miss.lost_tokens < 100


def test_a_server_tool_switched_on():
    first, second = pair("anthropic", talk("a", 1), {}, {})
    second["tools"].append({"type": "web_search_20260209", "name": "web_search"})
    assert causes([first, second]) == [(2, "tools-changed")]


@pytest.mark.parametrize("api", ["chat", "responses", "old_chat"])
def test_a_new_routing_key_on_every_call(api):
    log = [body(api, turns=talk(n, 0), prompt_cache_key=f"key-{n}") for n in range(4)]
    assert causes(log) == [(line, "setting-changed") for line in (2, 3, 4)]


@every_api
@pytest.mark.parametrize("lines", [1, 40, 500], ids=["name", "memories", "page"])
def test_personal_text_ahead_of_shared_text(api, lines):
    log = [body(api, prose(user, lines) + POLICY, talk(user, 0)) for user in "abc"]
    assert causes(log) == [(2, "text-changed"), (3, "text-changed")]


@every_api
def test_personal_text_costs_each_conversation_once(api):
    talks = [conversation(api, user, f"You help {user}.\n{POLICY}", 2) for user in "abcdefghijkl"]
    assert [cause for _, cause in causes(interleaved(*talks))] == ["text-changed"] * 11


@every_api
def test_an_id_for_each_conversation(api):
    talks = [conversation(api, n, f"Session {n}f3a9c21e77b0\n{POLICY}") for n in range(3)]
    assert [cause for _, cause in causes(interleaved(*talks))] == ["random-id"] * 2


@marked_api
def test_an_edit_behind_a_block_that_is_still_read(api):
    texts = [f"{prose('a', 60)}Within {days} days.\n{prose('b', 60)}" for days in (30, 60)]
    [miss] = audited([body(api, [POLICY, text], talk(text, 0)) for text in texts]).misses
    assert miss.fault[::3] == ("text-changed", "Within 30 days.")
    assert 1500 < miss.lost_tokens < 4000


@every_api
def test_each_question_ahead_of_the_same_long_document(api):
    log = [body(api, turns=[prose(n, 1) + prose("document", 900)]) for n in range(12)]
    assert {cause for _, cause in causes(log)} == {"text-changed"}


@every_api
def test_a_deploy_is_one_miss(api):
    log = [body(api, f"Be {'kind' if n < 3 else 'brief'}.\n{POLICY}", talk(n, 0)) for n in range(6)]
    [miss] = audited(log).misses
    assert (miss.place.line, miss.fault.detail) == (4, "`kind` changed to `brief`")


@every_api
def test_files_in_another_order(api):
    files = [prose(name, 120) for name in "abc"]
    log = [body(api, "".join(files[::step]), talk(step, 0)) for step in (1, -1)]
    [miss] = audited(log).misses
    assert (miss.fault.cause, miss.fault.detail) == ("text-changed", "lines reordered")


def _wrapped(turns):
    return [*turns[:-1], f"<context>\n{prose(turns[-1], 9)}</context>\nQuestion: {turns[-1]}"]


def _reminded(turns):
    return [*turns[:-1], [turns[-1], "Remember to be brief."]]


def _summarised(turns):
    return turns if len(turns) < 7 else [prose(turns, 1), *turns[-4:]]


def _shortened(turns):
    return [turn[:40] if index < len(turns) - 3 else turn for index, turn in enumerate(turns)]


@every_api
@pytest.mark.parametrize(
    ("rewrite", "first"),
    [
        (_wrapped, 1),
        (_reminded, 1),
        (lambda turns: turns[-3:], 2),
        (lambda turns: turns[-5:], 3),
        (lambda turns: _wrapped(turns[-5:]), 1),
        (_summarised, 3),
        (_shortened, 2),
    ],
)
def test_history_not_replayed_as_sent_among_other_conversations(api, rewrite, first):
    broken = [[body(api, turns=rewrite(talk(name, n))) for n in range(5)] for name in "ab"]
    log = interleaved(*broken, conversation(api, "c"), conversation(api, "d", prose("other", 330)))
    expected = {
        (log.index(requests[n]) + 1, log.index(requests[n - 1]) + 1, "history-rewritten")
        for requests in broken
        for n in range(first, 5)
    }
    found = {(it.place.line, it.earlier.line, it.fault.cause) for it in audited(log).misses}
    assert found == expected


def test_a_window_over_stamped_turns_is_no_clock():
    turns = [f"[09:00:{n:02}] ok" for n in range(9)]
    log = [body("anthropic", turns=turns[start : start + 5]) for start in (0, 2, 4)]
    assert causes(log) == [(2, "history-rewritten"), (3, "history-rewritten")]


@every_api
def test_a_first_turn_rendered_again_with_the_time(api):
    log = [body(api, turns=[f"09:00:0{n} Hello", *talk("a", n)[1:]]) for n in range(3)]
    assert causes(log) == [(2, "clock"), (3, "clock")]


def test_thinking_dropped():
    turns = ["Where is it?", call(1, order="A"), "shipped", "It has shipped.", "Thanks"]
    log = [body("anthropic", turns=turns[:stop]) for stop in (1, 3, 5)]
    thought = {"type": "thinking", "thinking": prose("thought", 5), "signature": "c2ln"}
    log[1]["messages"][1]["content"].insert(0, thought)
    [miss] = audited(log).misses
    assert (miss.place.line, miss.earlier.line) == (3, 2)
    assert miss.fault[:3] == (
        *("history-rewritten", "messages[1].content[0]", "a thinking block was dropped"),
    )


@every_api
def test_a_tool_result_cleared(api):
    turns = ["Where?", call(1, order="A"), prose("result", 60), call(2, order="B"), "none"]
    log = [body(api, turns=turns[:3]), body(api, turns=[*turns[:2], "[cleared]", *turns[3:]])]
    assert causes(log) == [(2, "history-rewritten")]


@every_api
@pytest.mark.parametrize("more", [[], ["Shipped.", "Thanks"]])
def test_tool_arguments_back_from_a_store_in_another_order(api, more):
    log = [
        body(api, turns=["Where?", call(1, order="A", also="B"), "shipped"]),
        body(api, turns=["Where?", call(1, also="B", order="A"), "shipped", *more]),
    ]
    assert causes(log) == [(2, "key-order")]


def test_a_clock_in_the_instructions_of_a_stored_conversation():
    log = [
        {"model": "gpt-5.4", "instructions": f"09:00:0{n}\n{POLICY}", "input": prose(n, 1)}
        | ({"previous_response_id": f"resp_{n}"} if n else {})
        for n in range(3)
    ]
    assert causes(log) == [(2, "clock"), (3, "clock")]
