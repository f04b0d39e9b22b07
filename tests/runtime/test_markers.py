import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import promptc
from tests.loopback import REPLIES, Answer
from tests.projects import POLICY
from tests.runtime.rejections import at, check, markers, prefix_of, ttls
from tests.runtime.sources import CHAT, LOOK, MODELS, START, VALUES, load_chat, send

BARE = CHAT.replace("Q: ", "")
SHORT, LONG = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}


def text(words, marker=None):
    return {"type": "text", "text": words} | ({"cache_control": marker} if marker else {})


def exchange(blocks=1):
    reply = [text(f"part {number}") for number in range(blocks)]
    return [{"role": "user", "content": "before"}, {"role": "assistant", "content": reply}]


def marked(body):
    return [at(body, path).get("text", "tool") for path, _ in markers(body)]


def test_the_end_is_marked_only_in_a_conversation(project):
    prompt = load_chat(project, body=BARE)
    session = "You are talking to Ada."
    assert marked(prompt.render(**VALUES).anthropic()) == [
        "tool",
        POLICY,
        "Answer in en.\n",
        session,
    ]
    body = prompt.render(history=exchange(), **VALUES).anthropic()
    assert marked(body) == [POLICY, "Answer in en.\n", session, "Where is it?"]
    assert ttls(body) == ["1h", "1h", "short", "short"]


def test_a_wrapped_turn_also_marks_the_end_of_the_history(prompt):
    body = prompt.render(history=exchange(), **VALUES).anthropic()
    assert marked(body) == [POLICY, "Answer in en.\n", "part 0", "Q: Where is it?"]


@pytest.mark.parametrize(("blocks", "is_marked"), [(18, False), (19, True)])
def test_the_previous_end_is_marked_once_it_is_beyond_look_back(project, blocks, is_marked):
    body = load_chat(project, body=BARE).render(history=exchange(blocks), **VALUES).anthropic()
    assert ("before" in marked(body)) == is_marked


@pytest.mark.parametrize(
    ("cache", "expected"),
    [
        ('build = "5m"', ["short"] * 4),
        ('variant = "5m"', ["1h", "short", "short", "short"]),
        ('history = "1h"', ["1h"] * 4),
        ('history = "off"\nsession = "off"', ["1h"] * 3),
    ],
)
def test_cache_settings_keep_longer_ttls_first(project, cache, expected):
    prompt = load_chat(project, tables=f"[cache]\n{cache}", body=BARE)
    assert ttls(prompt.render(history=[], **VALUES).anthropic()) == expected


def test_overridden_rules(project):
    model = "anthropic/claude-sonnet-5-6"
    project.write(
        "promptc.toml", f'model = "{model}"\n[models."{model}"]\nmarker_limit = 1\nttls = ["5m"]'
    )
    body = load_chat(project).render(**VALUES).anthropic()
    assert (marked(body), ttls(body)) == ([POLICY], ["short"])


def test_the_applications_own_markers(project):
    prompt = load_chat(project, tables='[cache]\nvariant = "off"', body=BARE)
    history = [{"role": "user", "content": [text(word, SHORT) for word in "abc"]}, *exchange()]
    body = prompt.render(history=history, **VALUES).anthropic()
    assert marked(body) == [POLICY, "b", "c", "Where is it?"]
    history[0]["content"] = [text("a", LONG), text("b", SHORT)]
    assert ttls(prompt.render(history=history, **VALUES).anthropic()) == [
        "1h",
        "1h",
        "short",
        "short",
    ]


def test_keywords_that_bring_markers(prompt):
    request = prompt.render(history=exchange(), **VALUES)
    automatic = request.anthropic(cache_control=SHORT)
    check("anthropic", automatic)
    assert "cache_control" not in automatic["messages"][-1]["content"][-1]
    check("anthropic", request.anthropic(tools=[LOOK | {"cache_control": SHORT}]))


def test_a_history_is_copied_and_may_hold_whole_replies(prompt):
    history = []
    first = prompt.render(history=history, **VALUES)
    history.append(first.turn)
    history.append(REPLIES["anthropic"](Answer("Here.")))
    assert len(first.anthropic()["messages"]) == 1
    second = prompt.render(history=history, **VALUES)
    assert second.text == f"{first.text}\n\nHere.\n\nQ: Where is it?"
    before = prefix_of("anthropic", first.anthropic())
    assert prefix_of("anthropic", second.anthropic())[: len(before)] == before
    check("anthropic", second.anthropic())


@pytest.mark.parametrize("api", MODELS)
@pytest.mark.parametrize("said", ["Here.", " "])
def test_every_api_takes_roles_and_strings(prompt, api, said):
    history = [{"role": "user", "content": "before"}, {"role": "assistant", "content": said}]
    kept = copy.deepcopy(history)
    body = send(prompt.render(history=history, **VALUES), api)
    check(api, body, claude=not api.startswith("openai"))
    assert ("before" in str(body), "Here." in str(body)) == (True, said == "Here.")
    assert history == kept


CALL = {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "a", "input": {}}]}
RESULT = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]}


def test_a_tool_loop_on_the_applications_history(prompt):
    body = prompt.next([{"role": "user", "content": "go"}, CALL, RESULT], **START).anthropic()
    assert markers(body)[-1][0] == ("messages", 2, "content", 0)


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ([CALL], "no result"),
        ([CALL, {"role": "user", "content": "a"}, RESULT], "no result"),
        ([RESULT], "no such tool call"),
        (["text"], r"history\[0\]"),
        ([CALL, {"role": "tool", "content": "a"}], r"history\[1\]"),
        ([{"role": "user", "content": None}], r"history\[0\]"),
        ([{"role": "user", "content": ["a"]}], r"history\[0\]"),
    ],
)
def test_histories_that_cannot_be_sent(prompt, history, message):
    with pytest.raises(promptc.PromptcError, match=f"p@1: .*{message}"):
        prompt.render(history=history, **VALUES).anthropic()


def native(api, step, ids):
    """One step of a history, as an application that speaks this API might have kept it."""
    question, said, thinks, calls, result, ttl = step
    marker = ttl and {"type": "ephemeral", "ttl": ttl}
    calls = [next(ids) for _ in range(calls)]
    if api == "anthropic":
        thought = [{"type": "thinking", "thinking": "", "signature": "s"}] * thinks
        uses = [{"type": "tool_use", "id": c, "name": "look", "input": {}} for c in calls]
        answers = [
            {"type": "tool_result", "tool_use_id": c, "content": [text(result, marker)]}
            for c in calls
        ]
        turns = [
            [text(question, marker), text("")],
            [*thought, *(text(s, marker) for s in said), *uses],
            answers,
        ]
    elif api == "bedrock":
        point = [{"cachePoint": {"type": "default", "ttl": ttl}}] if ttl else []
        thought = [{"reasoningContent": {"redactedContent": b"s"}}, *point] * thinks
        uses = [{"toolUse": {"toolUseId": c, "name": "look", "input": {}}} for c in calls]
        answers = [{"toolResult": {"toolUseId": c, "content": [{"text": result}]}} for c in calls]
        turns = [
            [*point, {"text": question}, *point],
            [*thought, *({"text": s} for s in said), *uses],
            answers + point,
        ]
    elif api == "gemini":
        uses = [{"function_call": {"name": "look", "args": {}}} for _ in calls]
        answers = [{"function_response": {"name": "look", "response": {}}} for _ in calls]
        turns = [[{"text": question}], [*({"text": s} for s in said), *uses], answers]
        return [
            {"role": r, "parts": t} for r, t in zip(("user", "model", "user"), turns, strict=True)
        ]
    elif api == "openai_responses":
        part = {"type": "input_text", "text": question}
        part |= {"prompt_cache_breakpoint": {"mode": "explicit", "ttl": "12h"}} if ttl else {}
        return [
            {"role": "user", "content": [part]},
            *[{"type": "reasoning", "id": "r", "summary": []}] * thinks,
            *({"role": "assistant", "content": s} for s in said),
            *(
                {"type": "function_call", "call_id": c, "name": "look", "arguments": "{}"}
                for c in calls
            ),
            *({"type": "function_call_output", "call_id": c, "output": result} for c in calls),
        ]
    else:
        uses = [
            {"id": c, "type": "function", "function": {"name": "look", "arguments": "{}"}}
            for c in calls
        ]
        return [
            {"role": "user", "content": [text(question, marker)]},
            {"role": "assistant", "content": "".join(said) or None, "tool_calls": uses},
            *({"role": "tool", "tool_call_id": c, "content": result} for c in calls),
        ]
    return [
        {"role": r, "content": t} for r, t in zip(("user", "assistant", "user"), turns, strict=True)
    ]


WORDS = st.sampled_from(["", " \n", "yes", "ünï"])
STEPS = st.tuples(
    st.just("why"),
    st.lists(WORDS, max_size=3),
    st.booleans(),
    st.sampled_from([0, 0, 1, 2, 25]),
    WORDS,
    st.sampled_from([None, None, "5m", "1h"]),
)


@pytest.mark.parametrize("api", MODELS)
@settings(max_examples=60)
@given(steps=st.lists(STEPS, max_size=6))
def test_random_histories_are_never_rejected_or_changed(prompt, api, steps):
    ids = (f"c{number}" for number in range(1000))
    history = [message for step in steps for message in native(api, step, ids)]
    kept = copy.deepcopy(history)
    requests = [prompt.render(history=history, **VALUES)]
    if steps and steps[-1][3]:
        requests.append(prompt.next(history, **START))
    for request in requests:
        body = send(request, api)
        check(api, body, claude=not api.startswith("openai"))
        assert api == "gemini" or any(
            POLICY in str(at(body, p[:-1])).replace("\\n", "\n") for p, _ in markers(body)
        )
    assert history == kept
