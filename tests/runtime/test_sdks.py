"""Each official SDK sends a conversation to a loopback server, and the wire is read back."""

import base64
import json

import pytest

import promptc
from tests.loopback import Answer
from tests.projects import POLICY
from tests.runtime.rejections import at, check, markers, prefix_of, ttls
from tests.runtime.sources import CHAT, MODELS, PDF, PNG, START, VALUES, load_chat, send
from tests.runtime.test_requests import SCHEMA

BILLED = {"uncached": 20, "read": 3000, "written": 100}


def caller(server, api):
    if api == "litellm":
        import litellm

        return lambda **arguments: litellm.completion(
            **arguments, api_base=server.url, api_key="dummy"
        )
    if api == "gemini":
        client = server.gemini()
        return lambda **arguments: client.models.generate_content(**arguments)
    if api == "bedrock":
        return server.bedrock().converse
    if api == "anthropic":
        return server.anthropic().messages.create
    return (
        server.openai().responses if api == "openai_responses" else server.openai().chat.completions
    ).create


@pytest.mark.parametrize("api", MODELS)
def test_a_conversation_with_tools_thinking_media_and_a_schema(project, server, api):
    project.write("prompts/schema.json", json.dumps(SCHEMA))
    media = """photo = { type = "image", optional = true }
paper = { type = "document", optional = true }"""
    body = CHAT.replace("Q: ", "{% media photo %}{% media paper %}Q: ")
    chat = load_chat(project, 'output_schema = "schema.json"', media, body).start(**START)
    call = caller(server, api)
    server.answers = [Answer(call=("look", {"zone": "eu", "age": None}), thinking=True, **BILLED)]

    request = chat.ask(question="one", photo=PNG, paper=PDF)
    reply = call(**send(request, api))
    record = request.record(reply)
    chat.add(reply)
    chat.add_tool_result(chat.calls[0].id, "shipped")
    chat = project.load().resume(chat.dumps())
    chat.add(call(**send(chat.next(), api)))
    call(**send(chat.ask(question="two", paper=PDF), api))

    wire = "anthropic" if api == "litellm" else api
    for body, later in zip(server.bodies, server.bodies[1:], strict=False):
        check(wire, later, claude=not api.startswith("openai"))
        assert prefix_of(wire, later)[: len(prefix_of(wire, body))] == prefix_of(wire, body)
    last = server.bodies[-1]
    text = json.dumps(last)
    expected = {"gemini": [], "openai_chat": ["short"] * 3, "openai_responses": ["short"] * 3}
    assert len(ttls(last)) == len(expected.get(api, range(4)))
    if wire == "bedrock":
        assert last["system"][:2] == [
            {"text": POLICY},
            {"cachePoint": {"type": "default", "ttl": "1h"}},
        ]
    elif api != "gemini":
        assert at(last, markers(last)[0][0])["text"] == POLICY
    assert api == "openai_chat" or "c2ln" in text
    assert text.index('"zone"') < text.index('"age"')
    assert base64.b64encode(PNG).decode() in text.replace("-", "+").replace("_", "/")
    assert (record.input_tokens, record.read_tokens) == (3120, 3000)
    assert record.write_tokens == (0 if api == "gemini" else 100)


@pytest.mark.parametrize("cloud", ["bedrock", "vertex"])
def test_anthropic_on_the_clouds(project, server, cloud):
    import anthropic

    if cloud == "bedrock":
        keys = {"aws_access_key": "dummy", "aws_secret_key": "dummy", "aws_region": "us-east-1"}
        client, name = (
            anthropic.AnthropicBedrock(base_url=server.url, **keys),
            "us.anthropic.claude-sonnet-4-6",
        )
    else:
        keys = {"access_token": "dummy", "project_id": "dummy", "region": "us-east5"}
        client, name = anthropic.AnthropicVertex(base_url=server.url, **keys), MODELS["anthropic"]
    client.messages.create(
        **load_chat(project, f'model = "{cloud}/{name}"').render(**VALUES).anthropic()
    )
    assert name in server.paths[0]
    assert (server.bodies[0]["anthropic_version"] == "bedrock-2023-05-31") == (cloud == "bedrock")
    assert ttls(server.bodies[0]) == ["1h", "1h", "1h", "short"]


def test_litellm_carries_openais_breakpoints(prompt, server):
    caller(server, "litellm")(
        **prompt.with_tools([]).render(**VALUES).litellm(model="openai/gpt-6.2-sol", tools=[])
    )
    (body,) = server.bodies
    assert [marker for _, marker in markers(body)] == [{"mode": "explicit"}] * 3
    assert (body["prompt_cache_options"], body["prompt_cache_key"]) == ({"mode": "explicit"}, "p")


def test_geminis_explicit_cache(prompt, server):
    client, request = server.gemini(), prompt.render(**VALUES)
    cache = client.caches.create(**request.gemini_cache(model=MODELS["gemini"]))
    client.models.generate_content(**send(request, "gemini", cached_content=cache.name))
    created, used = server.bodies
    assert created["systemInstruction"]["parts"][0]["text"].startswith(POLICY)
    assert "tools" in created
    assert set(used) == {"cachedContent", "contents", "generationConfig"}


@pytest.mark.parametrize("api", ["anthropic", "openai_chat", "openai_responses", "gemini"])
@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_stream_is_recorded_once(chat_build, server, api, one_by_one):
    records = []
    request = promptc.load(chat_build, usage=records.append)["p"].render(**VALUES)
    server.answers = [Answer(**BILLED)]
    if api == "gemini":
        client = server.gemini()
        events = client.models.generate_content_stream(**send(request, api))
    else:
        events = caller(server, api)(**send(request, api, stream=True))
    for event in events if one_by_one else [events]:
        request.record(event)
    assert [(record.input_tokens, record.read_tokens) for record in records] == [(3120, 3000)]


@pytest.mark.parametrize("api", MODELS)
def test_a_warm_up_writes_the_prefix_of_a_real_request(prompt, server, api):
    call = caller(server, api)
    call(**send(prompt.warmup(**START), api))
    call(**send(prompt.render(**VALUES), api))
    warm, real = server.bodies
    wire = "anthropic" if api == "litellm" else api
    check(wire, warm, claude=not api.startswith("openai"))
    assert prefix_of(wire, warm)[:-1] == prefix_of(wire, real)[:-1]
    assert markers(warm) == markers(real)
    path, least = {
        "anthropic": (["max_tokens"], 0),
        "litellm": (["max_tokens"], 1),
        "openai_chat": (["max_completion_tokens"], 16),
        "openai_responses": (["prompt_cache_options", "prewarm"], True),
        "gemini": (["generationConfig", "maxOutputTokens"], 1),
        "bedrock": (["inferenceConfig", "maxTokens"], 1),
    }[api]
    assert at(warm, path) == least
