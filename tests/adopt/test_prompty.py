import json

import pytest

HISTORY = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
LOOP = "{% for m in past %}\n{{m.role}}:\n{{m.content}}\n{% endfor %}\n"
TOOL = {"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}


def messages(prompt, **inputs):
    sent = prompt.render(**inputs).openai_chat(model="vllm/any")["messages"]
    return [(message["role"], message["content"]) for message in sent]


def convert(app, front="", body="user:\n{{ q }}"):
    app.templates({"p.prompty": f"---\n{front}\n---\n{body}"})
    report = app.report("import", exit_code=0)
    assert report["prompts"][0]["equal"]
    return app.load()["p"], "\n".join(report["prompts"][0]["notes"])


@pytest.mark.parametrize(
    "loop",
    [
        LOOP,
        "{% if past %}\n" + LOOP + "{% endif %}\n",
        "{% for m in past %}\n# {{ m['role'] }}:\n{{ m['content'] }}\n{% endfor %}\n",
    ],
)
def test_a_loop_over_roles_becomes_history(app, loop):
    body = f"\r\n# System:\r\nHelp {{{{ name }}}}. \r\n\r\n{loop}\nuser: \n{{{{ q }}}}\n"
    prompt, notes = convert(app, "inputs:\n  past: {type: list}", body)
    assert messages(prompt, name="Ada", q="?", history=HISTORY) == [
        *(("system", "Help Ada."), ("user", "Hi"), ("assistant", "Hello"), ("user", "?"))
    ]
    assert "`past` became {% history %}" in notes
    assert 'allow = ["volatile-before-history"]' in (app.root / "prompts/p.prompt.j2").read_text()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Just {{ q }}\nuser: inline\n", [("user", "Just ?\nuser: inline")]),
        ("Lead.\nuser:\n{{ q }}", [("system", "Lead."), ("user", "?")]),
        ("{# user:\n #}\n{% set a = q %}\nuser:\n{{ a }}", [("user", "?")]),
        (
            "system:\nS\n{% for x in [1] %}\nuser:\nQ{{ x }}\nassistant:\nA\n{% endfor %}\n"
            "user:\n{{ q }}",
            [("system", "S"), ("user", "Q1"), ("assistant", "A"), ("user", "?")],
        ),
        (
            "{% if q %}\nsystem:\nYes\n{% else %}\nsystem:\nNo\n{% endif %}\nuser:\n{{ q }}",
            [("system", "Yes"), ("user", "?")],
        ),
        (
            "system:\nList:\n{% for x in q %}\n- {{ x }}\n{% endfor %}\n\nuser:\n"
            "{% if q %}\n\n{{ q }}\n{% endif %}\n",
            [("system", "List:\n- ?"), ("user", "?")],
        ),
        ("user:\n{% raw %}{{ a }}{% endraw %} {{- q }} .", [("user", "{{ a }}? .")]),
    ],
)
def test_messages_are_split_and_trimmed_as_prompty_does(app, body, expected):
    assert messages(convert(app, body=body)[0], q="?") == expected


def test_the_model_its_parameters_tools_and_inputs_are_carried_over(app):
    app.templates({"tools.json": json.dumps([TOOL]), "sample.json": '{"q": "?", "docs": [1]}'})
    front = """description: "Says \\"hi\\"\\n+++\\n"
model:
  configuration: {type: openai, name: gpt-4o}
  parameters: {max_tokens: 9, temperature: 0.5, tools: "${file:tools.json}", stop: ["\\n"]}
inputs:
  q: {type: string}
  docs: {type: string}
  name: {type: string, default: Ayşe}
sample: ${file:sample.json}"""
    prompt, notes = convert(app, front, "user:\n{{ name }} {{ q }} {{ docs }}")
    sent = prompt.render(q="?", docs=[1]).openai_chat()
    assert sent["messages"] == [{"role": "user", "content": "Ayşe ? [1]"}]
    assert (sent["model"], sent["max_completion_tokens"], sent["stop"]) == ("gpt-4o", 9, ["\n"])
    assert (sent["temperature"], sent["tools"][0]["function"]["name"]) == (0.5, "find")
    assert (prompt.artifact.description, notes) == ('Says "hi"\n+++\n', "")


def test_the_newer_front_matter_and_its_thread(app):
    front = """model:
  id: claude-sonnet-5-6
  provider: anthropic
  options: {maxOutputTokens: 7, temperature: 1}
inputs:
  - {name: past, kind: thread}
  - {name: q, kind: string}"""
    prompt, notes = convert(app, front, "system:\nS\n\n{{past}}\n\nuser:\n{{ q }}")
    sent = prompt.render(q="?", history=HISTORY).anthropic()
    assert (sent["max_tokens"], len(sent["messages"]), "temperature" in sent) == (7, 3, False)
    assert "left out the parameter `temperature`" in notes


def test_no_credential_and_nothing_from_the_environment_is_copied_or_shown(app, monkeypatch):
    monkeypatch.setenv("DEPLOYMENT", "hunter2")
    app.write("outside.json", json.dumps([{**TOOL, "description": "hunter2"}]))
    front = """model:
  configuration: {type: azure_openai, azure_deployment: "${env:DEPLOYMENT}", api_key: hunter2}
  parameters:
    api_key: hunter2
    extra_headers: {X-Custom: hunter2}
    extra_body: {auth: {password: hunter2}}
    user: "${env:USER:hunter2}"
    tools: ${file:../outside.json}
    tool_choice: auto
    seed: null
inputs:
  accessToken: {type: string, default: hunter2}
sample: {q: hunter2}"""
    prompt, notes = convert(app, front)
    assert (prompt.artifact.model, prompt.artifact.params) == (None, {})
    for left_out in ("DEPLOYMENT", "api_key", "the tools", "tool_choice", "accessToken", "seed"):
        assert left_out in notes
    app.templates({"broken.prompty": "---\napi_key: hunter2: [\n---\n"})
    written = [data for name, data in app.files().items() if name.startswith(("prompt", "build"))]
    assert "hunter2" not in str(written) + app.run("import", "old").output


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("---\nname: a\nuser:\nHi", 1),
        ("\n---\nname: a\n\tb: 1\n---\nuser:\nHi", 4),
        ("---\ntemplate: mustache\n---\nuser:\nHi", 2),
        ("---\n---\nuser:\nHi\nfunction:\nname:\nf\ncontent:\nx", 5),
        ("---\n---\nuser:\n![image]({{ photo }})", 4),
        ("---\n---\nuser:\n{% if a %}", 4),
        ("---\n---\nsystem:\nS\n" + LOOP + "More.\nuser:\nHi", 9),
        ("---\n---\nsystem:\nS\n" + LOOP.replace("past", "past[-2:]") + "user:\nHi", 3),
    ],
)
def test_a_file_that_cannot_be_carried_over_is_left_out_at_its_line(app, text, line):
    app.templates({"p.prompty": text})
    report = app.report("import", exit_code=1)
    assert (report["diagnostics"][0]["line"], report["files"]) == (line, [])


@pytest.mark.parametrize(
    "front",
    [
        "- a",
        "model: 3\ninputs: 4\nsample: 5",
        "model: {parameters: [], configuration: a}",
        "inputs: [1]",
    ],
)
def test_odd_front_matter_does_not_stop_the_body(app, front):
    assert messages(convert(app, front)[0], q="?") == [("user", "?")]
