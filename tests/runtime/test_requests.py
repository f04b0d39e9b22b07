import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import promptc
from promptc.runtime.batch import BATCH_APIS, batch_line
from tests.projects import POLICY, ScratchProject
from tests.runtime.rejections import at, check, markers, ttls
from tests.runtime.sources import MODELS, VALUES, load_chat, send

SYSTEM = POLICY + "Answer in en.\nYou are talking to Ada."
SCHEMA = {
    "type": "object",
    "properties": {"reasoning": {"type": "string"}, "answer": {"type": "integer"}},
    "required": ["reasoning", "answer"],
    "additionalProperties": False,
}


def spoil(value):
    for item in list(value.values() if isinstance(value, dict) else value):
        if isinstance(item, dict | list):
            spoil(item)
    value.clear()


def test_anthropic(prompt):
    request = prompt.render(**VALUES)
    body = request.anthropic()
    assert request.text == SYSTEM + "\n\nQ: Where is it?"
    assert (body["model"], body["max_tokens"]) == ("claude-sonnet-5-6", 4096)
    assert [block["text"] for block in body["system"]] == [
        POLICY,
        "Answer in en.\n",
        "You are talking to Ada.",
    ]
    assert ttls(body) == ["1h", "1h", "1h", "short"]
    assert body["messages"] == request.turn
    assert request.turn == [
        {"role": "user", "content": [{"type": "text", "text": "Q: Where is it?"}]}
    ]


def test_prefix_hashes_are_the_manifests(project):
    request = load_chat(project).render(**VALUES)
    breakpoints = project.manifest()["prompts"]["p"]["versions"]["1"]["breakpoints"]
    listed = [breakpoint["prefixes"][0]["hash"] for breakpoint in breakpoints]
    assert request.prefix_hashes[:3] == listed[:3]
    assert len(set(request.prefix_hashes)) == 4


@pytest.mark.parametrize(
    ("settings", "params", "kept"),
    [
        ('description = "new"\nmax_tokens = 9', 'metadata = { user_id = "a" }', 4),
        ("", 'output_config = { effort = "medium" }\ntool_choice = { type = "auto" }', 4),
        ("", 'tool_choice = { type = "none" }', 4),
        ("", 'speed = "fast"', 1),
        ('output_schema = "schema.json"', "", 1),
        ("", 'thinking = { type = "adaptive" }', 0),
        ('model = "anthropic/claude-opus-5-6"', "", 0),
    ],
)
def test_a_hash_changes_exactly_when_the_cache_is_lost(project, prompt, settings, params, kept):
    project.write("prompts/schema.json", json.dumps(SCHEMA))
    changed = load_chat(project, settings, f"[params.anthropic]\n{params}")
    pairs = zip(*(p.render(**VALUES).prefix_hashes for p in (prompt, changed)), strict=True)
    assert [old == new for old, new in pairs] == [True] * kept + [False] * (4 - kept)


def test_where_a_message_is_one_string_its_blocks_are_not_hashed(project):
    header = 'model = "gemini/gemini-3.8-flash"'
    project.prompt(POLICY + POLICY, header, name="whole")
    project.prompt(POLICY + "{% cache %}" + POLICY, header, name="cut")
    whole, cut = (project.load()[name].render().prefix_hashes for name in ("whole", "cut"))
    assert (len(cut), cut[-1]) == (2, whole[-1])


@pytest.mark.parametrize("api", MODELS)
def test_a_request_is_the_callers_own(project, api):
    project.write("prompts/schema.json", json.dumps(SCHEMA))
    tables = f'[params.{api}]\nextra_body = {{ deep = ["a"] }}'
    request = load_chat(project, 'output_schema = "schema.json"', tables).render(**VALUES)
    first = copy.deepcopy(send(request, api))
    check(api, first, claude=not api.startswith("openai"))
    assert '"reasoning' in json.dumps(first).replace("\\", "").partition('"answer"')[0]
    for _ in range(4):
        body = send(request, api)
        assert json.dumps(body) == json.dumps(first)
        spoil(body)


@pytest.mark.parametrize("api", ["openai_chat", "openai_responses"])
def test_openai_breakpoints_and_modes(prompt, api):
    once = send(prompt.render(**VALUES), api)
    assert (once["prompt_cache_options"], ttls(once)) == ({"mode": "explicit"}, ["short"] * 3)
    assert at(once, markers(once)[0][0])["text"] == POLICY
    chat = send(prompt.render(history=[], **VALUES), api)
    assert chat["prompt_cache_options"] == {"mode": "implicit"}
    older = prompt.render(**VALUES).to(api, model="gpt-5.5")
    assert "prompt_cache_options" not in older
    assert older.get("messages", older.get("input"))[0]["content"] == SYSTEM
    assert older["prompt_cache_key"] == once["prompt_cache_key"] == "p"


def test_twelve_hours_only_when_named_and_only_on_responses(project):
    request = load_chat(project, 'model = "openai/gpt-6.2-sol"', '[cache]\nbuild = "12h"').render(
        **VALUES
    )
    assert ttls(request.openai_responses()) == ["12h", "short", "short"]
    assert ttls(request.openai_chat()) == ["short"] * 3


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("deepseek/deepseek-v4-pro", "deepseek-v4-pro"),
        ("vllm/openai/gpt-oss-120b", "openai/gpt-oss-120b"),
        ("llamacpp/smol", "smol"),
    ],
)
def test_compatible_servers_get_strings_and_no_cache_settings(project, model, sent):
    body = load_chat(project, f'model = "{model}"').render(**VALUES).openai_chat()
    assert set(body) == {"model", "max_tokens", "tools", "messages"}
    assert (body["model"], body["messages"][0]["content"]) == (sent, SYSTEM)


def test_openrouter(project, prompt):
    name = "anthropic/claude-sonnet-5.6"
    body = load_chat(project, f'model = "openrouter/{name}"').render(**VALUES).openai_chat()
    assert (body["model"], body["extra_body"]) == (name, {"session_id": "p"})
    assert body["messages"][0]["content"][0]["cache_control"] == {"type": "ephemeral", "ttl": "1h"}
    assert prompt.render(**VALUES).openai_chat(model=name) == body


def test_bedrock(prompt):
    request = prompt.render(**VALUES)
    assert ttls(send(request, "bedrock")) == ["1h", "1h", "1h", "short"]
    nova = request.bedrock(modelId="us.amazon.nova-pro-v1:0")
    assert [(path[0], marker) for path, marker in markers(nova)] == [
        ("system", {"type": "default"})
    ] * 3
    assert request.bedrock(model="meta.llama4-v1:0")["system"] == [{"text": SYSTEM}]


def test_gemini_explicit_cache(project):
    prompt = load_chat(project, 'model = "gemini/gemini-3.8-flash"')
    request = prompt.render(**VALUES)
    config = request.gemini_cache(ttl="60s")["config"]
    assert (config["system_instruction"], config["ttl"]) == (SYSTEM, "60s")
    assert config["display_name"] == f"promptc-{request.prefix_hashes[-1]}"
    assert prompt.render(**VALUES | {"question": "other"}).gemini_cache("60s")["config"] == config
    body = request.gemini(cached_content="c")
    assert body["config"] == {"max_output_tokens": 4096, "cached_content": "c"}
    assert body["contents"] == request.gemini()["contents"]
    with pytest.raises(promptc.RenderError, match="no explicit caches"):
        request.gemini_cache(model="gemini-4-neon")


def test_an_explicit_cache_takes_the_fixed_opening_of_a_user_message(project):
    project.prompt(POLICY + "{{ q }}", 'model = "gemini/gemini-3.8-flash"\n[inputs]\nq = "string"')
    request = project.load()["p"].render(q="why")
    assert request.gemini_cache()["config"]["contents"][0]["parts"] == [{"text": POLICY}]
    assert request.gemini(cached_content="c")["contents"][0]["parts"] == [{"text": "why"}]


def test_keywords_override_params(project):
    project.write("prompts/schema.json", json.dumps(SCHEMA))
    tables = '[params.anthropic]\nstop_sequences = ["a"]\n[params.gemini]\ntemperature = 0.5'
    request = load_chat(project, 'output_schema = "schema.json"', tables).render(**VALUES)
    body = request.anthropic(max_tokens=7, stop_sequences=None, output_config={"effort": "low"})
    assert (body["max_tokens"], list(body["output_config"])) == (7, ["format", "effort"])
    assert "stop_sequences" not in body
    assert request.anthropic()["stop_sequences"] == ["a"]
    config = send(request, "gemini", max_tokens=7, config={"top_k": 1})["config"]
    assert (config["temperature"], config["max_output_tokens"], config["top_k"]) == (0.5, 7, 1)
    assert send(request, "bedrock", max_tokens=7)["inferenceConfig"] == {"maxTokens": 7}
    assert send(request, "openai_chat", max_tokens=7)["max_completion_tokens"] == 7
    assert send(request, "openai_responses", max_tokens=7)["max_output_tokens"] == 7


@pytest.mark.parametrize(
    "overrides", [{"temperature": 0}, {"tool_choice": {"type": "any"}}, {"model": ""}]
)
def test_a_keyword_that_would_be_rejected(prompt, overrides):
    with pytest.raises(promptc.RenderError, match="p@1"):
        prompt.render(**VALUES).anthropic(**overrides)


def test_a_keyword_in_the_wrong_form(prompt):
    with pytest.raises(promptc.InputError, match="cache_control"):
        prompt.render(**VALUES).anthropic(cache_control=True)


def test_a_prompt_with_no_model(project):
    project.write("promptc.toml", "")
    request = load_chat(project).render(**VALUES)
    with pytest.raises(promptc.RenderError, match="model="):
        request.anthropic()
    assert len(markers(request.anthropic(model="claude-haiku-4-5"))) == 4
    assert request.litellm(model="gpt-4o")["model"] == "openai/gpt-4o"


@pytest.mark.parametrize(
    ("roles", "model", "message"),
    [
        ("system", "claude-sonnet-5-6", "no user message"),
        ("user assistant", "claude-sonnet-5-6", "user turn or a tool result"),
        ("user assistant", "claude-sonnet-4-5", "whitespace"),
        ("user system", "claude-sonnet-5", "ahead of all turns"),
        ("user assistant system user", "claude-sonnet-5-6", "must follow a user turn"),
    ],
)
def test_orders_of_roles_that_claude_rejects(project, roles, model, message):
    body = "".join(f"{{% {role} %}}{{{{ q }}}}{{% end{role} %}}" for role in roles.split())
    project.write("promptc.toml", "")
    project.prompt(body, '[inputs]\nq = "string"')
    with pytest.raises(promptc.RenderError, match=message):
        project.load()["p"].render(q="text ").anthropic(model=model)


@pytest.mark.parametrize("api", MODELS)
def test_blank_messages(project, api):
    body = "{% system %}{{ a }}{% endsystem %}{% user %}{{ b }}{% enduser %}"
    project.prompt(body, '[inputs]\na = "string"\nb = "string"')
    prompt = project.load()["p"]
    assert "system" not in json.dumps(send(prompt.render(a=" ", b="x"), api))
    assert prompt.render(a="x", b=" ").text == "x\n\n "
    with pytest.raises(promptc.RenderError, match="user message is blank"):
        send(prompt.render(a="x", b=" "), api)


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    project = ScratchProject(tmp_path_factory.mktemp("pieces"))
    header = """[inputs]
a = { type = "string", per = "tenant" }
b = { type = "string", per = "session" }
c = "string"
"""
    body = '{% system %}é "x"\n{{ a }}{{ b }}\nend{% endsystem %}{% user %}{{ c }}{% enduser %}'
    project.prompt(body, header)
    return project.load()["p"]


TEXTS = st.lists(
    st.sampled_from(["x", " ", "\n", "\\n", "é", '"', "\udfff0\udffe"]), max_size=3
).map("".join)


@settings(max_examples=300)
@given(a=TEXTS, b=TEXTS, c=TEXTS.map("{}.".format), api=st.sampled_from(list(MODELS)))
def test_a_repeated_request_equals_a_first_one(pieces, a, b, c, api):
    first = send(promptc.Prompt(pieces.artifact).render(a=a, b=b, c=c), api)
    request = pieces.render(a=a, b=b, c=c)
    assert json.dumps(send(request, api)) == json.dumps(first)
    if api in BATCH_APIS:
        line = batch_line(request, api, "row-1", MODELS[api])
        row = json.loads(line.decode("ascii"))
        assert (row["custom_id"], row.get("params") or row["body"]) == ("row-1", first)
        assert line.index(b"\n") == len(line) - 1


def test_batch_lines(prompt):
    request = prompt.render(history=[], **VALUES)
    row = json.loads(batch_line(request, "openai_responses", "a b", "gpt-6.2-sol"))
    body = send(request, "openai_responses")
    assert row == {"custom_id": "a b", "method": "POST", "url": "/v1/responses", "body": body}
    for api in ("anthropic", "gemini"):
        with pytest.raises(promptc.InputError):
            batch_line(request, api, "a b")


def test_a_name_that_hides_its_model(project, prompt):
    arn = "arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/abc"
    expected = send(prompt.render(**VALUES), "bedrock") | {"modelId": arn}
    assert prompt.render(**VALUES).bedrock(model=arn) == expected
    project.write(
        "promptc.toml",
        f'model = "bedrock/{arn}"\n[models."bedrock/{arn}"]\nsame_as = "claude-sonnet-5-6"',
    )
    assert load_chat(project).render(**VALUES).bedrock() == expected
