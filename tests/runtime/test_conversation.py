import datetime
import json
import types
import warnings
import zoneinfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import promptc
from promptc.analysis.simulator import Simulator
from tests.loopback import REPLIES, Answer
from tests.projects import POLICY
from tests.runtime.rejections import check, markers, prefix_of
from tests.runtime.sources import CHAT, MODELS, PNG, START, load_chat, send, write_chat

LOOK = ("look", {"zone": "eu", "age": 3})


def extends(api, later, earlier):
    before = prefix_of(api, earlier)
    return prefix_of(api, later)[: len(before)] == before


def many_calls(count):
    uses = [{"type": "tool_use", "id": f"c{n}", "name": "look", "input": {}} for n in range(count)]
    return {
        "role": "assistant",
        "content": [b for use in uses for b in ({"type": "text", "text": "."}, use)],
    }


STEPS = st.tuples(
    st.sampled_from(["Yes.", "", " "]),
    st.booleans(),
    st.booleans(),
    st.sampled_from(["", "save", "fork", "retry"]),
)


@pytest.mark.parametrize("api", MODELS)
@settings(max_examples=25)
@given(steps=st.lists(STEPS, max_size=6))
def test_each_request_is_valid_and_extends_the_last(prompts, api, steps):
    chat = prompts["p"].start(**START)
    body = send(chat.ask(question="first"), api)
    for number, (said, calls, thinks, event) in enumerate(steps):
        if event == "retry":
            assert send(chat.next(), api) == body
        chat.add(REPLIES[api](Answer(said, LOOK if calls else None, thinks), number))
        if event == "save":
            chat = prompts.resume(json.dumps(json.loads(chat.dumps()), sort_keys=True))
        for call in chat.calls:
            assert (call.name, call.arguments) == LOOK
            chat.add_tool_result(call.id, {"status": said}, is_error=thinks)
        if event == "fork":
            assert extends(api, send(chat.fork().say("Sum it up."), api), body)
        body, earlier = send(chat.next() if calls else chat.ask(question=str(number)), api), body
        check(api, body, claude=not api.startswith("openai"))
        assert extends(api, body, earlier)
        assert "Sum it up." not in str(body)


@pytest.mark.parametrize(
    "api", ["anthropic", "bedrock", "litellm", "openai_responses", "openai_chat"]
)
def test_wide_tool_steps_read_all_of_the_previous_request(prompt, api):
    chat, cache = prompt.start(**START), Simulator()
    billed = cache.send(send(chat.ask(question="go"), api), at=0)
    for step, width in enumerate((1, 30, 9, 10, 11, 2)):
        reply = json.loads(
            json.dumps(many_calls(width))
            .replace('"c', f'"c{step}-')
            .replace(f"c{step}-ontent", "content")
        )
        chat.add(reply)
        for call in reversed(chat.calls):
            chat.add_tool_result(call.id, "done")
        billed, before = cache.send(send(chat.next(), api), at=step), billed
        assert billed.read == before.total


def test_a_reply_is_kept_as_received(prompt):
    chat, reply = prompt.start(**START), REPLIES["anthropic"](Answer(call=LOOK, thinking=True))
    chat.ask(question="go")
    chat.add(reply)
    received = json.dumps(reply["content"])
    reply["content"].clear()
    chat.calls[0].arguments.clear()
    chat.add_tool_result("c1", "shipped")
    chat.next().anthropic()["messages"][1]["content"][-1]["input"].clear()
    assert json.dumps(chat.next().anthropic()["messages"][1]["content"]) == received


@pytest.mark.parametrize("source", MODELS)
@pytest.mark.parametrize("target", MODELS)
def test_a_conversation_can_fail_over_to_another_api(prompt, source, target):
    chat = prompt.start(**START)
    chat.ask(question="go")
    chat.add(REPLIES[source](Answer("Looking.", LOOK, thinking=True)))
    chat.add_tool_result("c1", "shipped")
    body = send(chat.next(), target)
    check(target, body, claude=not target.startswith("openai"))
    assert all(word in str(body) for word in ("Looking.", "eu", "shipped"))


def test_gemini_calls_without_ids_are_answered_in_order(prompt):
    chat = prompt.start(**START)
    chat.ask(question="go")
    chat.add({"role": "model", "parts": [{"functionCall": {"name": name}} for name in "ab"]})
    chat.add_tool_result("b", 2)
    chat.add_tool_result(None, 1)
    assert [
        part["function_response"] for part in send(chat.next(), "gemini")["contents"][-1]["parts"]
    ] == [
        {"name": "a", "response": {"output": 1}},
        {"name": "b", "response": {"output": 2}},
    ]


def test_a_mistake_changes_nothing(project):
    chat = load_chat(project, body=CHAT.replace("Q: ", "")).start(**START)

    def refused(message, call, *arguments, **keywords):
        before = chat.dumps()
        with pytest.raises(promptc.PromptcError, match=message):
            call(*arguments, **keywords)
        assert chat.dumps() == before

    refused("missing input 'question'", chat.ask)
    refused("'lang' is already fixed", chat.ask, question="a", lang="tr")
    refused("blank", chat.ask, question=" ")
    chat.ask(question="go")
    for wrong in (None, 7, {"role": "assistant"}, iter([]), {"choices": []}):
        refused("add", chat.add, wrong)
    chat.add(many_calls(2))
    chat.add_tool_result("c0", "ok")
    refused("'c1' needs add_tool_result", chat.ask, question="more")
    refused("'c1' needs add_tool_result", chat.next)
    refused("waiting: c1", chat.add_tool_result, "c0", "again")
    refused("JSON", chat.add_tool_result, "c1", {1})


def test_a_saved_conversation_outlives_a_deploy(project):
    chat = load_chat(project).start(**START)
    first = chat.ask(question="one").anthropic()
    chat.add(REPLIES["anthropic"](Answer(thinking=True)))
    saved, expected = chat.dumps(), chat.fork().ask(question="two").anthropic()
    (project.root / "prompts/p.prompt.j2").unlink()
    write_chat(project, body=CHAT.replace("Rule", "Law").replace("Q: ", "Ask: "), name="new")
    prompts = project.load()
    resumed = prompts.resume(saved)
    assert resumed.fork().ask(question="two").anthropic() == expected

    resumed.move_to(prompts["new"], **START)
    moved = resumed.ask(question="two")
    body = moved.anthropic()
    assert moved.text.startswith("Law 0")
    assert moved.text.endswith("Q: one\n\nHello.\n\nAsk: two")
    assert not extends("anthropic", body, first)
    # Thinking is signed against the old prefix on this model, but not on an earlier one.
    assert "signature" not in str(body)
    assert "signature" in str(moved.anthropic(model="claude-sonnet-4-6"))


def test_only_what_later_turns_read_must_be_storable(project):
    header = """[jinja]
filters = ["shout"]
[inputs]
user = { type = "object", per = "session" }
notes = { type = "any", per = "session" }
photo = "image"
"""
    body = """{% system %}{{ user.name }}{% endsystem %}{% history %}
{% user %}{% media photo %}{{ notes }} {{ "a" | shout }}{% enduser %}"""
    project.prompt(body, header)
    prompts = project.load(filters={"shout": str.upper})
    user = types.SimpleNamespace(name="Ada")
    moment = datetime.datetime(2027, 1, 4, tzinfo=zoneinfo.ZoneInfo("Europe/Istanbul"))
    notes = [moment, moment.date(), (1, 2.0), {1: b"\xff"}, ["$", "date"], float("inf"), "\ud800"]
    chat = prompts["p"].start(user=user, notes=notes)
    chat.ask(photo=PNG)
    chat.add("Fine.")
    assert (
        prompts.resume(chat.dumps()).ask(photo=PNG).anthropic() == chat.ask(photo=PNG).anthropic()
    )
    with pytest.raises(promptc.InputError, match=r"'notes'.*SimpleNamespace"):
        prompts["p"].start(user=user, notes=user).dumps()


def test_a_damaged_or_newer_saved_conversation(prompts):
    saved = prompts["p"].start(**START).dumps()
    for damaged in (saved[:-9], saved.replace("Ada", "Eve"), "[]", "{}", "", None):
        with pytest.raises(promptc.LoadError, match="damaged"):
            prompts.resume(damaged)
    with pytest.raises(promptc.LoadError, match="upgrade"):
        prompts.resume(json.dumps(json.loads(saved) | {"format": 2}))


@pytest.mark.parametrize("one_long_turn", [False, True])
@pytest.mark.parametrize("api", ["anthropic", "openai_responses", "bedrock"])
def test_trimming_takes_large_steps_and_keeps_calls_with_results(prompt, api, one_long_turn):
    chat = prompt.start(**START)
    budget, trims = chat.tokens() + 3000, 0
    body = send(chat.ask(question="the task"), api)
    for number in range(60):
        calls = one_long_turn or number % 3
        chat.add(REPLIES[api](Answer(POLICY[:400], LOOK if calls else None, thinking=True), number))
        if calls:
            chat.add_tool_result(f"c{number}", "ok")
        trims += (trimmed := chat.trim(budget))
        assert chat.tokens() <= budget
        body, earlier = send(chat.next() if calls else chat.ask(question=str(number)), api), body
        check(api, body, claude=api != "openai_responses")
        assert extends(api, body, earlier) != trimmed
    assert 3 <= trims <= 8
    assert ("the task" in str(body)) == one_long_turn
    assert markers(body)


def test_a_setting_that_changes_in_mid_conversation_warns_once(prompt):
    chat = prompt.start(**START)
    with warnings.catch_warnings(action="error"):
        chat.ask(question="one").anthropic(thinking={"type": "adaptive"})
        chat.ask(question="two").anthropic(thinking={"type": "adaptive"}, max_tokens=9)
    with pytest.warns(promptc.CacheWarning, match="thinking changed") as caught:
        chat.fork().say("Sum it up.").anthropic()
        chat.next().anthropic(tools=[])
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("content", "is_parts"),
    [
        ([{"type": "text", "text": "a"}], True),
        ([{"type": "image", "source": {"type": "url", "url": "https://example.com/a"}}], True),
        ([{"type": "document", "id": 1, "title": "Invoice"}], False),
        ([{"type": "image", "url": "a.png"}], False),
        ([{"type": "text", "text": "a", "score": 1}], False),
    ],
)
def test_a_tools_own_records_are_not_taken_for_blocks(prompts, content, is_parts):
    chat = prompts["p"].start(**START)
    chat.ask(question="Q")
    chat.add(many_calls(1))
    chat.add_tool_result("c0", content)
    sent = chat.next().anthropic()["messages"][-1]["content"][0]["content"]
    assert (sent if is_parts else json.loads(sent)) == content


def test_a_conversation_resumes_from_a_json_column(prompts):
    chat = prompts["p"].start(**START)
    expected = chat.ask(question="Q").anthropic()
    assert prompts.resume(json.loads(chat.dumps())).next().anthropic() == expected
