import json
from operator import attrgetter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptc.analysis.simulator import Simulator
from promptc.providers.body_reader import BodyError, read_body
from promptc.providers.models import rules_for
from tests.loopback import Answer, Loopback
from tests.projects import POLICY

SCHEMA = {"type": "object", "properties": {"b": {}, "a": {}}}
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
EXPLICIT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}

# The same exchange on each API, with the path and marker of each of its six blocks.
BODIES = {
    "anthropic": (
        {
            "model": "claude-sonnet-5-6",
            "messages": [
                {"role": "user", "content": "Hi"},
                {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "input": {}}]},
                {
                    "role": "user",
                    "content": [
                        {"type": "tool_result", "content": "ok", "cache_control": {"type": "e"}}
                    ],
                },
            ],
            "system": [{"type": "text", "text": "Rules", **HOUR}],
            "tools": [{"name": "f", "input_schema": SCHEMA}, {"name": "g", "defer_loading": True}],
        },
        "tools[0] system[0].text:1h messages[0].content messages[1].content[0]"
        " messages[2].content[0] messages[2].content[0].content:5m",
    ),
    "litellm": (
        {
            "model": "anthropic/claude-sonnet-5-6",
            "tools": [{"type": "function", "function": {"name": "f"}, **HOUR}],
            "messages": [
                {"role": "system", "content": "Rules", **HOUR},
                {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
                {"role": "assistant", "content": None, "tool_calls": [CALL]},
                {"role": "tool", "tool_call_id": "c", "content": "ok"},
            ],
        },
        "tools[0]:1h messages[0].content:1h messages[1].content[0].text messages[2].tool_calls[0]"
        " messages[3] messages[3].content",
    ),
    "responses": (
        {
            "model": "gpt-6.2-sol",
            "prompt_cache_options": {"mode": "explicit", "ttl": "12h"},
            "tools": [{"type": "function", "name": "f", "parameters": SCHEMA}],
            "instructions": "Rules",
            "input": [
                {"role": "user", "content": [{"type": "input_text", "text": "Hi", **EXPLICIT}]},
                {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
                {"type": "function_call_output", "call_id": "c", "output": "ok"},
            ],
        },
        "tools[0] instructions input[0].content[0].text:12h input[1] input[2] input[2].output",
    ),
    "converse": (
        {
            "modelId": "us.anthropic.claude-sonnet-4-6",
            "toolConfig": {"tools": [{"toolSpec": {"name": "f"}}, {"cachePoint": {"ttl": "1h"}}]},
            "system": [{"text": "Rules"}, {"cachePoint": {"type": "default"}}],
            "messages": [
                {"role": "user", "content": [{"text": "Hi"}]},
                {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c"}}]},
                {"role": "user", "content": [{"toolResult": {"content": [{"text": "ok"}]}}]},
            ],
        },
        "toolConfig.tools[0]:1h system[0].text:5m messages[0].content[0].text"
        " messages[1].content[0] messages[2].content[0].toolResult"
        " messages[2].content[0].toolResult.content[0].text",
    ),
}


def places(view):
    return " ".join(it.path + (f":{it.marker}" if it.marker else "") for it in view.blocks)


@pytest.mark.parametrize("api", BODIES)
def test_each_api_gives_the_same_blocks_at_its_own_paths(api):
    body, expected = BODIES[api]
    view = read_body(body)
    assert places(view) == expected
    assert [(it.level, it.role, it.kind) for it in view.blocks] == [
        ("tools", "", "tool"),
        ("system", "system", "text"),
        ("messages", "user", "text"),
        ("messages", "assistant", "tool_use"),
        ("messages", "tool", "tool_result"),
        ("messages", "tool", "text"),
    ]
    assert [it.text for it in view.blocks if it.kind == "text"] == ["Rules", "Hi", "ok"]


def test_gemini_reads_alike_from_its_sdk_and_from_the_wire():
    contents = [{"role": "user", "parts": [{"text": "Hi"}]}]
    config = {"system_instruction": "Rules", "tools": [{"function_declarations": [{"name": "f"}]}]}
    sdk = read_body({"model": "gemini-4-neon", "contents": "Hi", "config": config})
    wire = read_body(
        {
            "contents": contents,
            "systemInstruction": {"parts": [{"text": "Rules"}]},
            "tools": [{"functionDeclarations": [{"name": "f"}]}],
        }
    )
    assert [it[1:] for it in sdk.blocks] == [it[1:] for it in wire.blocks]
    assert wire.rules.family == "gemini"
    assert places(wire) == (
        "tools[0].functionDeclarations[0] systemInstruction.parts[0].text contents[0].parts[0].text"
    )


SDKS = {
    "anthropic": ("anthropic/claude-sonnet-5-6", "anthropic", "messages.create"),
    "openai_chat": ("openai/gpt-6.2-sol", "openai", "chat.completions.create"),
    "openai_responses": ("openai/gpt-6.2-sol", "openai", "responses.create"),
    "gemini": ("gemini/gemini-4-neon", "gemini", "models.generate_content"),
    "bedrock": ("bedrock/us.anthropic.claude-sonnet-4-6", "bedrock", "converse"),
}


@pytest.mark.parametrize("api", SDKS)
def test_each_step_that_an_sdk_sends_reads_all_of_the_one_before(project, api):
    model, sdk, method = SDKS[api]
    project.write("prompts/tools.json", json.dumps([{"name": "f", "input_schema": SCHEMA}]))
    project.prompt(
        "{% system %}" + POLICY * 3 + "{% endsystem %}{% history %}{% user %}{{ q }}{% enduser %}",
        f'model = "{model}"\ntools = ["tools.json"]\n[inputs]\nq = "string"',
    )
    chat = project.load()["p"].start()
    with Loopback() as server:
        client = getattr(server, sdk)()
        create = attrgetter(method)(client)
        server.answers.append(Answer(call=("f", {"b": 1}), thinking=True))
        chat.add(create(**chat.ask(q="One?").to(api)))
        chat.add_tool_result("c1", "shipped")
        chat.add(create(**chat.next().to(api)))
        create(**(last := chat.ask(q="Two?").to(api)))
    cache = Simulator(model)
    bills = [cache.send(body) for body in server.bodies]
    assert [it.read for it in bills] == [0, bills[0].total, bills[1].total]
    given, sent = (read_body(body, rules_for(model)) for body in (last, server.bodies[-1]))
    assert [it[1:4] for it in given.blocks] == [it[1:4] for it in sent.blocks]
    assert given.breakpoints() == sent.breakpoints()


def test_key_order_counts_in_a_schema_but_not_around_it():
    def text(tool):
        return read_body({"tools": [tool], "messages": []}).blocks[0].text

    tool = {"name": "f", "input_schema": SCHEMA}
    assert text({"input_schema": SCHEMA, "strict": None, "name": "f", **HOUR}) == text(tool)
    assert text({**tool, "input_schema": {**SCHEMA, "properties": {"a": {}, "b": {}}}}) != text(
        tool
    )


KEYS = (
    *("model", "messages", "input", "contents", "system", "tools", "config", "role", "content"),
    *("parts", "type", "text", "function", "cache_control", "cachePoint", "ttl", "toolResult"),
    *("output", "tool_calls", "thinking", "prompt_cache_options", "functionDeclarations"),
)
WORDS = ("", "text", "tool", "tool_result", "system", "image", "gpt-6-sol", "1h")
JSON = st.recursive(
    st.sampled_from([None, True, 1, *WORDS]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


@given(st.fixed_dictionaries({"messages": JSON}, optional=dict.fromkeys(KEYS[2:7], JSON)) | JSON)
def test_any_json_is_read_or_refused(body):
    try:
        view = read_body(body)
    except BodyError:
        return
    assert len(list(view.heads())) == len(view.blocks)
    assert all(block.tokens("claude") >= 0 for block in view.blocks)
    assert set(view.breakpoints()) <= view.searched() or view.rejection()
