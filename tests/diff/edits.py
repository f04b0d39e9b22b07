"""A shop's prompt, and the means to edit it and read the verdict."""

import json
import subprocess

from tests.projects import MODEL, POLICY

INPUTS = """\
[inputs]
lang = { choices = ["en", "tr"] }
customer = { type = "string", per = "session" }
question = "string"
"""
BODY = """\
{% system %}
You work for a shop.
{% include "partials/policy.md" %}
Be brief.
{% include "partials/" ~ lang ~ ".md" %}
You are talking to {{ customer }}.
{% endsystem %}
{% history %}
{% user %}
Question: {{ question }}
{% enduser %}
"""
CONFIG = f'model = "{MODEL}"\n[jinja]\ntrim_blocks = true\nkeep_trailing_newline = true\n'
TRAFFIC = "[traffic]\nrequests_per_day = 40000\n"
PROMPT = "prompts/p.prompt.j2"
PARTIAL = "prompts/partials/policy.md"


def tool(name, description, *properties):
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in properties}}
    return {"name": name, "description": description, "input_schema": schema}


TOOLS = [
    tool("find", "Finds an order. " * 150, "query"),
    tool("refund", "Refunds an order.", "order", "reason"),
]


def write_tools(project, tools):
    project.write("prompts/tools.json", json.dumps(tools, indent=1))


def make_shop(project, config=CONFIG, header=""):
    project.write("promptc.toml", config)
    project.write(PARTIAL, POLICY)
    project.write("prompts/partials/en.md", "Answer in English.\n")
    project.write("prompts/partials/tr.md", "Answer in Turkish.\n")
    write_tools(project, TOOLS)
    project.prompt(BODY, f'description = "A shop."\ntools = ["tools.json"]\n{header}\n{INPUTS}')
    build(project)
    return project


def build(project):
    result = project.run("build")
    assert result.exit_code == 0, result.output


def edit(project, name, old, new):
    text = (project.root / name).read_text("utf-8")
    assert old in text
    project.write(name, text.replace(old, new, 1))


def report(project, *options):
    result = project.run("diff", "--format", "json", *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def verdict(project, *options):
    (only,) = report(project, *options)["prompts"]
    return only


def causes(found):
    return [(cause["file"], cause["line"], cause["detail"]) for cause in found["causes"]]


def line_of(project, name, text):
    return (project.root / name).read_text("utf-8").partition(text)[0].count("\n") + 1


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    if not (folder / ".git").exists():
        git(folder, "init", "--initial-branch=main")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Change")
