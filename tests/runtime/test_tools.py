import json
import random
import warnings

import pydantic
import pytest

import promptc
from tests.projects import POLICY
from tests.runtime.rejections import check, markers
from tests.runtime.sources import LOOK, MODELS, VALUES, send

SCHEMA = LOOK["input_schema"]
HEAD = {"name": "look", "description": LOOK["description"]}


@pytest.fixture
def bare(project):
    project.prompt(f"{{% system %}}{POLICY}{{% endsystem %}}{{% user %}}go{{% enduser %}}")
    return project.load()["p"]


def tool(name, **options):
    return {"name": name, "input_schema": {"type": "object"}, **options}


@pytest.mark.parametrize(
    "tools",
    [
        [LOOK | {"cache_control": {"type": "ephemeral"}}, LOOK],
        [{"type": "function", "function": HEAD | {"parameters": SCHEMA}}],
        ({"type": "function", **HEAD, "parameters": SCHEMA, "strict": False},),
        {
            "tools": [
                HEAD | {"inputSchema": dict(reversed(SCHEMA.items())), "annotations": {"a": 1}}
            ]
        },
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [HEAD | {"inputSchema": SCHEMA}]}},
        [{"toolSpec": HEAD | {"inputSchema": {"json": SCHEMA}}}],
        [{"function_declarations": [HEAD | {"parameters_json_schema": SCHEMA}]}],
    ],
)
def test_every_form_gives_the_same_bytes(bare, tools):
    sent = bare.with_tools(tools).render().anthropic()["tools"]
    assert json.dumps(sent) == json.dumps(
        [LOOK | {"cache_control": {"type": "ephemeral", "ttl": "1h"}}]
    )
    assert "tools" not in bare.render().anthropic()


def test_pydantic_models_and_sdk_objects(bare):
    class Search(pydantic.BaseModel):
        """Finds things."""

        query: str
        limit: int = 3

    class McpTool(pydantic.BaseModel):
        name: str
        inputSchema: dict
        description: str | None = None

    tools = (
        bare.with_tools([McpTool(name="a", inputSchema={}), Search]).render().anthropic()["tools"]
    )
    assert [(t["name"], t.get("description")) for t in tools] == [
        ("Search", "Finds things."),
        ("a", None),
    ]
    assert list(tools[0]["input_schema"]["properties"]) == ["query", "limit"]


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([tool("two words")], "letters"),
        ([tool("a.b")], "letters"),
        ([{"description": "nameless"}], "needs a name"),
        ([{"name": "a", "input_schema": {"type": "strnig"}}], "not valid at type"),
        ([{"name": "a", "input_schema": {"type": "string"}}], '"type": "object"'),
        ([{"name": "a", "inputschema": {}}], "should be input_schema"),
        ([{"name": "a", "input_schema": {"default": {1}}}], "cannot be sent"),
        ([tool("look")], "two different tools"),
        ("look", "not str"),
        (None, "not NoneType"),
    ],
)
def test_bad_tools(prompt, tools, message):
    with pytest.raises(promptc.InputError, match=message):
        prompt.with_tools(tools)


def test_server_tools_go_only_to_their_own_api(bare):
    own = {
        "anthropic": {"type": "web_search_20250305", "name": "web_search"},
        "openai_responses": {"type": "file_search", "vector_store_ids": ["v"]},
        "gemini": {"google_search": {}},
    }
    request = bare.with_tools(own.values()).render()
    for api, expected in own.items():
        body = send(request, api)
        (sent,) = body.get("config", body)["tools"]
        assert {key: sent[key] for key in expected} == expected
    assert "tools" not in send(request, "openai_chat")


def test_a_deferred_tool_takes_no_marker_and_loses_no_cache(prompt):
    request = prompt.with_tools([tool("zebra", defer_loading=True)]).render(**VALUES)
    assert markers(request.anthropic())[0][0] == ("tools", 0)
    assert request.prefix_hashes == prompt.render(**VALUES).prefix_hashes


def test_live_tools_that_drift_warn_once(bare):
    with warnings.catch_warnings(action="error"):
        for names in ("abc", "cba", "bca", "ab"):
            bare.with_tools(map(tool, names))
    with pytest.warns(promptc.CacheWarning, match="the tool 'a'") as caught:
        for number in range(9):
            bare.bind().with_tools([tool("a", description=f"Writes to /tmp/{number}")])
    assert len(caught) == 1


def test_a_set_of_tools_that_keeps_changing_warns(bare):
    with pytest.warns(promptc.CacheWarning, match="keeps changing"):
        for name in "abcd":
            bare.with_tools([tool(name)])


@pytest.mark.parametrize("api", MODELS)
def test_all_of_githubs_tools(corpus, bare, api):
    tools = json.loads((corpus / "github-mcp/tools.json").read_bytes())["tools"]
    request = bare.with_tools(tools).render()
    body = send(request, api)
    check(api, body, claude=not api.startswith("openai"))
    random.Random(1).shuffle(tools)
    assert json.dumps(send(bare.with_tools(tools).render(), api)) == json.dumps(body)
    assert "readOnlyHint" not in json.dumps(body)
    sent = {tool["name"]: tool["input_schema"] for tool in request.anthropic()["tools"]}
    assert list(sent) == sorted(tool["name"] for tool in tools)
    for given in tools:
        assert sent[given["name"]] == given["inputSchema"]
        assert list(sent[given["name"]]["properties"]) == list(given["inputSchema"]["properties"])


@pytest.mark.parametrize(
    ("api", "choice"),
    [
        ("anthropic", lambda name: {"tool_choice": {"type": "tool", "name": name}}),
        ("openai_responses", lambda name: {"tool_choice": {"type": "function", "name": name}}),
        ("openai_chat", lambda n: {"tool_choice": {"type": "function", "function": {"name": n}}}),
        ("bedrock", lambda name: {"toolConfig": {"toolChoice": {"tool": {"name": name}}}}),
    ],
)
def test_only_a_tool_that_exists_can_be_forced(prompts, api, choice):
    request = prompts["p"].render(**VALUES)
    model = "gpt-6-sol" if api.startswith("openai") else "claude-sonnet-4-6"
    assert "look" in repr(request.to(api, model=model, **choice("look")))
    with pytest.raises(promptc.RenderError, match="no such tool"):
        request.to(api, model=model, **choice("nope"))
