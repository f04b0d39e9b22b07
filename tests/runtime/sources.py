"""The prompts and the models that the loader's tests share."""

import json

from tests.projects import POLICY

MODELS = {
    "anthropic": "claude-sonnet-5-6",
    "openai_chat": "gpt-6.2-sol",
    "openai_responses": "gpt-6.2-sol",
    "gemini": "gemini-3.8-flash",
    "bedrock": "us.anthropic.claude-sonnet-5-6",
    "litellm": "anthropic/claude-sonnet-5-6",
}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
PDF = b"%PDF-1.7\n" + bytes(range(256))

LOOK = {
    "name": "look",
    "description": "Looks an order up.",
    "input_schema": {
        "type": "object",
        "properties": {"zone": {"type": "string"}, "age": {"type": "integer"}},
    },
}
INPUTS = """
[inputs]
lang = { choices = ["en", "tr"] }
name = { type = "string", per = "session" }
question = "string"
"""
CHAT = f"""\
{{% system %}}
{POLICY}Answer in {{{{ lang }}}}.
You are talking to {{{{ name }}}}.
{{% endsystem %}}
{{% history %}}
{{% user %}}
Q: {{{{ question }}}}
{{% enduser %}}
"""
START = {"lang": "en", "name": "Ada"}
VALUES = {**START, "question": "Where is it?"}


def write_chat(project, settings="", tables="", body=CHAT, name="p"):
    """A prompt with a tool, and with build, variant and session text ahead of its history."""
    project.write("prompts/tools.json", json.dumps([LOOK]))
    project.prompt(body, f'tools = ["tools.json"]\n{settings}\n{INPUTS}\n{tables}', name)


def load_chat(project, settings="", tables="", body=CHAT, **options):
    write_chat(project, settings, tables, body)
    return project.load(**options)["p"]


def send(request, api, **overrides):
    return request.to(api, model=MODELS[api], **overrides)
