"""Logs in which nothing is wrong, and so nothing may be found."""

import pytest

from tests.audit.logs import (
    APIS,
    POLICY,
    TOOLS,
    at,
    body,
    call,
    causes,
    conversation,
    interleaved,
    prose,
    reply,
    talk,
    tool,
)

pytestmark = pytest.mark.parametrize("api", APIS)


def test_new_questions(api):
    questions = [f"On 2027-01-0{n} at 09:00:0{n}, order {n}8f3a9c21e broke." for n in range(1, 9)]
    assert causes([body(api, turns=[it], tools=TOOLS) for it in questions]) == []


def test_long_questions_of_one_form(api):
    assert causes([body(api, turns=[f"Case {n}: {prose('form', 80)}"]) for n in range(20)]) == []


def test_a_clock_behind_the_last_marker(api):
    log = [body(api, [POLICY, f"09:00:0{n}"], talk(n, 0), marks=[0]) for n in range(4)]
    assert causes(log) == []


def test_interleaved_conversations_with_retries(api):
    talks = [conversation(api, name, tools=TOOLS) for name in range(15)]
    log = interleaved(*([*requests[:2], *requests[1:]] for requests in talks))
    assert causes(log) == []
    assert causes([at(n, request) for n, request in enumerate(log)]) == []


def test_conversations_that_open_or_go_on_alike(api):
    def script(name):
        return [
            ["Hi", "Hello!", prose(name, 1), "Sure?", "yes", "Done.", "thanks"],
            [name, *"abcdef"],
        ]

    scripts = [turns for name in ("one", "two", "one", "three") for turns in script(name)]
    log = interleaved(*([body(api, turns=it[:n]) for n in (1, 3, 5, 7)] for it in scripts))
    assert causes(log) == []


def test_a_log_that_starts_in_the_middle_of_conversations(api):
    talks = [conversation(api, name, length=6)[name % 4 :] for name in range(12)]
    assert causes(interleaved(*talks)) == []


def test_a_greeting_does_not_join_two_peoples_conversations(api):
    ada, can = ([POLICY, f"You help {name}."] for name in ("Ada", "Can"))
    hello, midway = body(api, ada, ["Hi"]), body(api, can, ["Hi", "Hello!", "My order?"])
    answer = body(api, ada, ["Hi", "Hello!", "My invoice?"])
    assert causes([hello, midway, answer]) == causes([hello, answer, midway]) == []


def test_a_reply_regenerated_and_a_question_edited(api):
    turns = talk("a", 2)
    branches = [[*turns[:4], "Or rather this?"], [*turns[:3], "Another reply.", turns[4]]]
    log = [*conversation(api, "a", length=3), *(body(api, turns=it) for it in branches)]
    assert causes([*log, body(api, turns=[*branches[0], "Yes.", "Good."])]) == []


def test_examples_ahead_of_each_question(api):
    examples = talk("examples", 3)[:-1]
    assert causes([body(api, turns=[*examples, prose(n, 1)]) for n in range(14)]) == []


def test_a_tool_loop(api):
    turns = ["Fix it."]
    for n in range(30):
        turns += [call(n, order=n), "ok" if n % 2 else prose(n, 20)]
    assert causes([body(api, turns=turns[:n], tools=TOOLS) for n in range(1, 62, 2)]) == []


@pytest.mark.parametrize("tools", [[], TOOLS, [tool(f"t{n}") for n in range(30)]], ids=len)
@pytest.mark.parametrize("length", [1, 3])
def test_different_prompts(api, tools, length):
    prompts = [f"You are Acme's assistant.\n{prose(name, 330)}Be polite." for name in "abc"]
    talks = [conversation(api, "same", it, length, tools=tools) for it in prompts]
    assert causes(interleaved(*talks)) == []


@pytest.mark.parametrize("lines", [1, 30, 200])
@pytest.mark.parametrize("length", [1, 3])
def test_tenants_and_users_behind_the_shared_text(api, lines, length):
    talks = [
        conversation(api, n, [POLICY, prose(n % 5, lines), f"User {n}, since 2020-01-0{n}"], length)
        for n in range(1, 9)
    ]
    assert causes(interleaved(*talks)) == []


@pytest.mark.parametrize(
    "variant",
    [
        lambda n: {"system": f"You work for {['Acme', 'Globex', 'Initech'][n]}.\n{POLICY}"},
        lambda n: {"system": POLICY + prose(n, 150)},
        lambda n: {"system": [POLICY, f"Handbook {n}.\n{prose('handbook', 100)}"]},
        lambda n: {"system": f"Tenant {n}f3a9c21e77b0.\n{POLICY}"},
        lambda n: {"tools": TOOLS[n:]},
        lambda n: {"prompt_cache_key": f"tenant-{n}"},
    ],
)
def test_variants_that_many_conversations_share(api, variant):
    talks = [conversation(api, n, length=2, **variant(n % 3)) for n in range(9)]
    assert causes(interleaved(*talks)) == []


def test_settings_that_the_cache_ignores(api):
    log = [
        body(api, turns=talk("a", n), max_tokens=n + 1, stream=bool(n), metadata={"user_id": n})
        for n in range(3)
    ]
    assert causes(log) == []


def test_the_same_text_at_other_providers(api):
    assert causes([body(it, turns=talk(it, 0)) for it in (api, api, "gemini")]) == []


def test_short_prompts_that_ask_for_no_cache(api):
    assert causes(conversation(api, "a", "Be brief.", length=3, marks=[])) == []


def test_a_title_for_a_conversation(api):
    title = body(api, "Give this a title.", [*talk("a", 2)[:-1], "Title?"])
    log = conversation(api, "a")
    assert causes([*log[:2], title, *log[2:]]) == []


def test_a_failed_request_and_its_retry(api):
    first, second = conversation(api, "a", length=2)
    log = [
        at(0, first, {"type": "error", "error": {"type": "overloaded_error"}}),
        at(20, first, reply(api, written=7000)),
        at(40, second, reply(api, read=7000, written=90)),
    ]
    assert causes(log) == []


def test_the_bill_outranks_the_rules(api):
    """Traffic that is not in the log kept the entry alive. Each API counts reads its own way."""
    log = [at(9000 * n, body(api, turns=talk(n, 0)), reply(api, read=7000)) for n in range(3)]
    assert causes(log) == []
