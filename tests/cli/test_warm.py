"""`promptc warm` through each real SDK, to a server on loopback."""

import json
import os
import socket
import sys
from types import SimpleNamespace

import pytest

from promptc.providers import clients
from tests.loopback import Answer, Loopback, _Handler
from tests.projects import MODEL, POLICY

KEY = "dummy-s3cr3t"
INPUTS = """[inputs]
lang = { choices = ["en", "tr"] }
name = { type = "string", per = "session" }
tone = { choices = ["dry", "warm"], per = "request" }
question = "string"
"""
BODY = f"""{{% system %}}{POLICY}Language: {{{{ lang }}}}
Name: {{{{ name }}}}{{% endsystem %}}{{% history %}}
{{% user %}}{{{{ tone }}}} {{{{ question }}}}{{% enduser %}}"""
AWS = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": KEY, "AWS_REGION": "us-east-1"}
AZURE = {"AZURE_OPENAI_API_KEY": KEY, "OPENAI_API_VERSION": "preview"}
VERTEX = {"CLOUD_ML_REGION": "us-east5", "ANTHROPIC_VERTEX_PROJECT_ID": "dummy"}
BEDROCK = "bedrock/us.anthropic.claude-sonnet-4-6"
# The model, its options, its environment, and a part of the path that it must post to.
ROUTES = {
    "anthropic": (MODEL, [], {"ANTHROPIC_API_KEY": KEY}, "/v1/messages"),
    "openai": ("openai/gpt-6.2-sol", [], {"OPENAI_API_KEY": KEY}, "/responses"),
    "gemini": ("gemini/gemini-2.5-pro", [], {"GEMINI_API_KEY": KEY}, ":generateContent"),
    "bedrock": (BEDROCK, [], AWS, "/converse"),
    "chat": ("openai/gpt-6.2-sol", ["--to", "openai_chat"], {"OPENAI_API_KEY": KEY}, "/chat/"),
    "azure": ("azure/gpt-6.2-sol", [], AZURE, "/openai/responses"),
    "deepseek": ("deepseek/deepseek-chat", [], {"DEEPSEEK_API_KEY": KEY}, "/chat/"),
    "openrouter": (f"openrouter/{MODEL}", [], {"OPENROUTER_API_KEY": KEY}, "/chat/"),
    "vllm": ("vllm/qwen", [], {}, "/chat/"),
    "claude on bedrock": (BEDROCK, ["--to", "anthropic"], AWS, "claude-sonnet-4-6"),
    "claude on vertex": ("vertex/claude-sonnet-4-6", [], VERTEX, "publishers/anthropic"),
    "gemini on vertex": ("vertex/gemini-2.5-pro", [], {"GOOGLE_API_KEY": KEY}, "publishers/google"),
    "litellm": (MODEL, ["--to", "litellm"], {"ANTHROPIC_API_KEY": KEY}, "/v1/messages"),
}
SDKS = ("anthropic", "openai", "gemini", "bedrock")


class Handler(_Handler):
    """Keeps the headers too, and refuses requests from the `refuse_from`th on."""

    def do_POST(self):
        loopback = self.server.loopback
        loopback.headers.append(str(self.headers))
        if len(loopback.headers) < loopback.refuse_from:
            return super().do_POST()
        self.rfile.read(int(self.headers["Content-Length"]))
        said = f"No such model.\x1b[2J {self.headers['x-api-key']} {self.headers['Authorization']}"
        said += f" {self.headers['x-goog-api-key']} {self.path}"
        text = json.dumps({"message": said, "error": {"message": said}}).encode()
        kind, text = loopback.page or ("application/json", text)
        self.send_response(loopback.status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)


@pytest.fixture
def server(monkeypatch, tmp_path):
    """With it, no SDK finds the credentials of whoever runs the tests."""
    makers = ("ANTHROPIC", "OPENAI", "AZURE", "GEMINI", "GOOGLE", "AWS", "DEEPSEEK", "OPENROUTER")
    for name in list(os.environ):
        if name.startswith(makers) and name != "AWS_EC2_METADATA_DISABLED":
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    google = SimpleNamespace(token=KEY, expired=False, refresh=lambda request: None)
    monkeypatch.setattr("google.auth.default", lambda **_: (google, "dummy"))
    monkeypatch.setattr(clients, "RETRIES", 0)
    with Loopback() as loopback:
        loopback._server.RequestHandlerClass = Handler
        loopback.headers, loopback.refuse_from, loopback.status = [], 99, 400
        loopback.page = None
        yield loopback


@pytest.fixture
def warm(project, server, monkeypatch):
    project.prompt(BODY, INPUTS)

    def run(*arguments, route="anthropic", url=server.url, **changes):
        model, options, environment, _ = ROUTES[route]
        project.write("promptc.toml", f'model = "{model}"')
        for name, value in (environment | changes).items():
            if value:
                monkeypatch.setenv(name, value)
        return project.run("warm", "p", *options, *arguments, "--base-url", url)

    return run


def variants(result):
    assert result.exit_code == 0, result.output
    return [request["choices"] for request in json.loads(result.stdout)["requests"]]


@pytest.mark.parametrize("route", ROUTES)
def test_each_variant_goes_through_the_providers_sdk(warm, server, route):
    server.answers = [Answer(written=2010), Answer(read=2000, written=10)]
    result = warm("--format", "json", route=route)
    assert variants(result) == [{"lang": "en"}, {"lang": "tr"}]
    first, second = json.loads(result.stdout)["requests"]
    assert (first["read_tokens"], second["read_tokens"]) == (0, 2000)
    assert first["write_tokens"] == (0 if "gemini" in route else 2010)
    for lang, body, path in zip(("en", "tr"), server.bodies, server.paths, strict=True):
        assert ROUTES[route][3] in path
        assert f"Language: {lang}" in json.dumps(body)
        assert "Name:" not in json.dumps(body)


def test_it_sends_the_built_prompts_warm_up_and_says_what_was_billed(warm, server, project):
    server.answers = [Answer(written=2010), Answer(read=2000, written=10)]
    result = warm()
    requests = [project.load()["p"].warmup(lang=lang) for lang in ("en", "tr")]
    assert server.bodies == [request.anthropic() for request in requests]
    _, en, tr, _, outcome = result.stdout.splitlines()
    assert en.split()[:2] == ["lang=en", requests[0].prefix_hashes[-1][:8]]
    assert (en.split()[3:], tr.split()[3:]) == (["2,010", "0", "20"], ["10", "2,000", "20"])
    assert (outcome, result.stderr) == (f"Sent 2 requests for p@1 to {MODEL}.", "")


def test_a_dry_run_needs_no_sdk_and_a_real_one_names_it(warm, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    assert "Would send 2 requests" in warm("--dry-run").stdout
    listed = json.loads(warm("--dry-run", "--format", "json").stdout)["requests"]
    assert [request["arguments"]["max_tokens"] for request in listed] == [0, 0]
    result = warm()
    assert (result.exit_code, server.bodies) == (2, [])
    assert "pip install anthropic" in result.stderr


def test_inputs_fix_a_choice_and_reach_further(warm, server, project):
    project.write("case.json", json.dumps({"name": "Ada", "question": "Where?", "history": [1]}))
    assert variants(warm("--inputs", "case.json", "--set", "lang=tr", "--format", "json")) == [{}]
    (body,) = map(json.dumps, server.bodies)
    assert ("Name: Ada" in body, "Where?" in body) == (True, False)
    assert "did you mean 'lang'" in warm("--set", "lnag=tr").stderr
    assert "one of 'en', 'tr'" in warm("--set", "lang=de").stderr


def test_every_combination_is_warmed_but_equal_prefixes_only_once(warm, project):
    inputs = """[inputs]
plan = { choices = ["free", "pro", "team"], default = "free" }
beta = { type = "boolean", optional = true }"""
    project.prompt(POLICY + "{{ plan == 'free' }} {{ beta }}\n", inputs)
    assert variants(warm("--dry-run", "--format", "json")) == [
        {"plan": plan, "beta": beta} for plan in ("free", "pro") for beta in (False, True, None)
    ]
    assert "has 9 variants" in warm("--max-requests", "8").stderr


def test_it_says_which_input_keeps_a_shared_breakpoint_cold(warm, project):
    inputs = '[inputs]\nday = { type = "date", per = "day" }\nflag = "boolean"'
    project.prompt(POLICY + "{{ day }}\n{{ flag }}\n", inputs)
    assert "--set day=VALUE" in warm("--dry-run").stderr
    assert len(variants(warm("--dry-run", "--format", "json"))) == 1
    assert len(variants(warm("--dry-run", "--format", "json", "--set", "day=2027-01-04"))) == 2
    project.prompt("{{ day }}\n" + POLICY, inputs)
    assert "first breakpoint needs 'day'" in warm().stderr
    project.prompt("{{ q }}", 'inputs.q = "string"')
    assert "nothing to warm" in warm().stderr


def test_it_says_when_nothing_was_cached(warm, project):
    assert "dropping the markers" in warm().stderr
    assert "reports no writes" in warm(route="deepseek").stderr
    project.prompt("Be brief.")
    assert "too short" in warm().stderr


def test_it_never_guesses_between_the_sources_and_a_stale_build(warm, server, project):
    project.load()
    project.prompt(BODY.replace("Language", "Tongue"), INPUTS)
    result = warm()
    assert (result.exit_code, server.bodies) == (2, [])
    assert "does not match its sources" in result.stderr
    (project.root / "promptc.toml").unlink()
    assert project.run("warm", "p", "--build", "build", "--base-url", server.url).exit_code == 0
    assert "Language: en" in json.dumps(server.bodies[0])


def test_a_streamed_prompt_is_read_to_its_end(warm, server, project):
    project.prompt(BODY, "params.anthropic.stream = true\n" + INPUTS)
    server.answers = [Answer(written=2010)]
    assert json.loads(warm("--format", "json").stdout)["requests"][0]["write_tokens"] == 2010


@pytest.mark.parametrize("route", [*SDKS, "azure", "deepseek", "litellm"])
def test_a_missing_key_is_named(warm, server, route):
    keys = [name for name in ROUTES[route][2] if "KEY" in name]
    result = warm(route=route, **dict.fromkeys(keys))
    assert (result.exit_code, server.headers) == (2, [])
    assert "no credentials" in result.stderr
    assert keys[0] in result.stderr


@pytest.mark.parametrize("route", [*SDKS, "litellm"])
@pytest.mark.parametrize("status", [401, 404, 500])
def test_a_refusal_keeps_what_was_sent_and_leaks_no_key(warm, server, route, status):
    server.refuse_from, server.status = 2, status
    result = warm("--format", "json", route=route)
    report = json.loads(result.stdout)
    assert (result.exit_code, len(report["requests"])) == (2, 1)
    assert f"HTTP {status}" in report["error"]
    assert ("No such model." in result.stderr) == (status != 401)
    assert "s3cr3t" not in result.output
    assert "\x1b" not in result.output


@pytest.mark.parametrize("route", SDKS)
def test_a_reply_that_is_not_the_apis_never_passes_in_silence(warm, server, route):
    server.refuse_from, server.status = 1, 200
    server.page = ("text/html", b"<html>Sign in</html>")
    result = warm(route=route)
    # boto3 reads any page as an empty reply.
    assert "holds no usage" in result.stderr if route == "bedrock" else result.exit_code == 2
    server.page = ("application/json", b"{}")
    assert "holds no usage" in warm(route=route).stderr


@pytest.mark.parametrize("route", SDKS)
def test_a_server_that_is_down_or_silent(warm, route):
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        for port, words in ((down, "cannot reach"), (silent, "did not answer in time")):
            url = f"http://me:s3cr3t@127.0.0.1:{port.getsockname()[1]}/?key=s3cr3t"
            result = warm("--timeout", "0.1", route=route, url=url)
            assert (result.exit_code, result.stdout) == (2, "")
            assert words in result.stderr
            assert "s3cr3t" not in result.output


@pytest.mark.parametrize("route", SDKS[:3])
@pytest.mark.parametrize("key", [f"{KEY}\nmore", f"“{KEY}”"])
def test_a_badly_pasted_key_is_not_quoted(warm, server, route, key):
    server.refuse_from, server.status = 1, 401
    result = warm(route=route, **dict.fromkeys(ROUTES[route][2], key))
    assert result.exit_code == 2
    assert "_API_KEY" in result.stderr
    assert "s3cr3t" not in result.output


@pytest.mark.parametrize("options", [[], ["--to", "anthropic"]])
def test_another_host_gets_its_own_key_and_nothing_of_the_sdk_makers(warm, server, options):
    makers = dict.fromkeys(("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_AUTH_TOKEN"), KEY)
    makers |= dict.fromkeys(("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"), f"X-A: {KEY}")
    assert warm(*options, route="vllm", VLLM_API_KEY="its-own", **makers).exit_code == 0
    assert "its-own" in server.headers[0]
    assert KEY not in server.headers[0]
    assert os.environ["OPENAI_API_KEY"] == KEY


def test_options_that_cannot_work(warm, project, server):
    assert "takes --to anthropic or litellm" in warm("--to", "gemini").stderr
    result = warm(url="me:s3cr3t@localhost")
    assert (result.exit_code, "s3cr3t" in result.output) == (2, False)
    project.write("promptc.toml", "")
    assert "names no model" in project.run("warm", "p", "--dry-run").stderr
    result = project.run("warm", "p", "--dry-run", "--model", "gpt-6.2-sol")
    assert "to openai/gpt-6.2-sol" in result.stdout
    # Should this refusal ever go, the request still stays on loopback.
    with pytest.MonkeyPatch.context() as patch:
        client = server.openai()
        patch.setattr("openai.OpenAI", lambda **_: client)
        assert "--base-url" in project.run("warm", "p", "--model", "vllm/qwen").stderr
