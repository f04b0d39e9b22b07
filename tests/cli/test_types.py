"""The typed module, judged by type checkers and by the loader itself on the same calls."""

import contextlib
import json
import runpy
import shutil
import subprocess
import sys

import pytest

import promptc
from tests.projects import REPOSITORY, ScratchProject

MODULE = "prompt_types.py"
CHAT = """{% system %}{{ lang }} {{ customer }}{% endsystem %}{% history %}
{% user %}{{ today }} {{ question }} {{ note }}{% enduser %}"""
CHAT_INPUTS = """[inputs]
lang = { choices = ["en", "tr"] }
customer = { type = "object", per = "session" }
today = "date"
question = "string"
note = { type = "string", optional = true }
"""
KINDS = r"""description = "Ends \"\"\" and ''\\ here\nimport os"
[inputs]
count = { type = "integer", default = 1 }
share = { type = "number", optional = true }
flag = { type = "boolean", optional = true }
at = { type = "datetime", optional = true }
items = { type = "list", optional = true }
photo = { type = "image", optional = true }
extra = { type = "any", optional = true }
level = { choices = [-1, 2], optional = true }
heat = { choices = [0.5, 1.5], optional = true }
quote = { choices = ["a'\"\\\n]", "şu 😀"], optional = true }
history = { type = "string", optional = true }
str = { type = "string", optional = true }
"şehir" = { type = "string", optional = true }
"""
AWKWARD = """[inputs]
class = { choices = ["a", "b"] }
from = "integer"
self = { type = "string", optional = true }
inputs = { type = "string", optional = true }
__x = { type = "string", optional = true }
"""
OPENING = """\
import datetime, decimal, pathlib
import promptc
import prompt_types as t
prompts = t.load("build", usage=print)
day = datetime.date(2027, 1, 4)
support, kinds, awkward = prompts["support"], prompts["kinds"], prompts["awkward"]
chat = support.start(lang="en", customer={})
odd = awkward.start(**t.AwkwardV1StartInputs({"class": "a"}))
"""
RIGHT = r"""
support.render(lang="en", customer={}, today=day, question="?").anthropic()
support.render(lang="tr", customer={}, today=day, question="?", note=None, history=[])
prompts["support@1"].next([], lang="en", customer={})
prompts["support@live"].warmup(lang="en", customer={})
prompts["support@canary"].render(topic="boots")
prompts["support@2.1"].with_tools([]).render(topic="boots")
prompts["evals/iade-politikası"].render()
prompts["a-b"].render(x="x")
prompts["a_b"].render(y="y")
prompts["2fa"].render()
[prompts[name].ref for name in prompts]
chat.ask(today=day, question="?")
chat.fork().ask(today=day, question="?", note="!")
support.start(lang="en", customer={}, today=day).ask(question="?")
support.bind(lang="en").bind(customer={}).render(today=day, question="?")
support.bind(lang="en").start(customer={}).ask(today=day, question="?")
chat.fork().move_to(support, lang="tr", customer={})
prompts.resume(chat.dumps()).ask(today=day, question="?")
plain: promptc.Prompt = support
typed: t.SupportV1Chat = chat
kinds.render(count=2, share=decimal.Decimal(1), flag=True, extra=None, level=-1, heat=0.5)
kinds.render(share=1, at=datetime.datetime(2027, 1, 4), history="h", str="s", şehir="Van")
kinds.render(items=[1], quote="a'\"\\\n]", photo=b"GIF89a")
kinds.render(items=(1, "a"), quote="şu 😀", photo="https://example.com/a.png")
kinds.render(items={"a": 1}.keys(), count=None)
awkward.render(**t.AwkwardV1RenderInputs({"class": "a", "from": 1, "self": "s", "__x": "x"}))
odd.ask(**t.AwkwardV1AskInputs({"from": 1, "inputs": "i"}))
""".strip().splitlines()
WRONG = """
prompts["suport"]
prompts["support@3"]
prompts["support@beta"]
prompts["support@canary"].render(lang="en", customer={}, today=day, question="?")
prompts["a-b"].render(y="y")
prompts["a-b"].render(x="x", history=[])
prompts["a-b"].start(x="x")
prompts["a-b"].start()
prompts["a-b"].with_tools([]).render()
support.render(lang="en", customer={}, today=day)
support.render(lang="de", customer={}, today=day, question="?")
support.render(lang="en", customer={}, today="2027-01-04", question="?")
support.render(lang="en", customer={}, today=day, question=None)
support.render(lang="en", customer={}, today=day, question="?", nose="!")
support.start(lang="en")
support.start(lang="de", customer={})
support.next([], customer={})
support.bind(lang="de")
support.bind(lang="en").render(customer={}, today=day, question=1)
support.warmup(lang="de")
chat.ask(today=day)
chat.fork().ask(question="?")
chat.ask(today=day, question="?", lang="tr")
support.start(lang="en", customer={}, today=day).ask(question="?", lang="tr")
kinds.render(count=1.5)
kinds.render(share="1")
kinds.render(flag=1)
kinds.render(at=day)
kinds.render(items="abc")
kinds.render(items={1})
kinds.render(items={1: 2})
kinds.render(items=iter([1]))
kinds.render(photo=1)
kinds.render(level=1)
kinds.render(heat="0.5")
kinds.render(quote="a")
awkward.render()
awkward.render(**t.AwkwardV1RenderInputs({"class": "c", "from": 1}))
awkward.render(**t.AwkwardV1RenderInputs({"class": "a"}))
awkward.start(**t.AwkwardV1StartInputs({"class": "a", "form": 1}))
odd.ask(inputs="i")
t.load("build", usage="usage.jsonl")
""".strip().splitlines()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    project = ScratchProject(tmp_path_factory.mktemp("typed"))
    project.write("promptc.toml", 'model = "local/m"\nlabels.support = {live="1", canary="2.1"}')
    project.prompt(CHAT, CHAT_INPUTS, "support@1")
    project.prompt("{{ topic }}", 'inputs.topic = "string"', "support@2.1")
    project.prompt("Hi", KINDS, "kinds")
    body = CHAT.replace("{{ lang }} {{ customer }}", "{{ class }}")
    project.prompt(
        body.replace("{{ today }} {{ question }} {{ note }}", "{{ from }}"), AWKWARD, "awkward"
    )
    project.prompt("{{ x }}", 'inputs.x = "string"', "a-b")
    project.prompt("{{ y }}", 'inputs.y = "string"', "a_b")
    project.prompt("Hi", name="evals/iade-politikası")
    project.prompt("Hi", name="2fa")
    # Past some number of overloads, mypy has a complaint of its own.
    for number in range(200):
        project.prompt("Hi", name=f"many/{number}")
    project.load()
    assert project.run("types").exit_code == 0
    project.write("caller.py", OPENING + "\n".join([*RIGHT, *WRONG]))
    return project


def blamed(project, places):
    return {
        (project.root / file).read_text("utf-8").splitlines()[line - 1] for file, line in places
    }


def test_mypy_refuses_each_wrong_call_and_nothing_else(shop, monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(REPOSITORY))
    # promptc's own code has its own check; its signatures are all that matter here.
    shop.write(
        "mypy.ini",
        "[mypy]\nstrict = true\n[mypy-promptc.*]\nfollow_imports = silent\n"
        "[mypy-jinja2.*,opentelemetry.*]\nfollow_imports = skip\n",
    )
    # A copy without the blanket waiver shows that it hides only what is meant.
    meant = 'disable-error-code="override, no-overload-impl, performance-limit"'
    text = (shop.root / MODULE).read_text("utf-8")
    shop.write("unwaived.py", text.replace("ignore-errors", meant))
    command = [sys.executable, "-m", "mypy", "--output", "json", "caller.py", MODULE, "unwaived.py"]
    output = subprocess.run(command, cwd=shop.root, capture_output=True, timeout=300).stdout
    found = [json.loads(line) for line in output.splitlines()]
    errors = [(it["file"], it["line"]) for it in found if it["severity"] == "error"]
    assert blamed(shop, errors) == set(WRONG)


@pytest.mark.skipif(not shutil.which("pyright"), reason="needs pyright")
def test_pyright_refuses_each_wrong_call_and_nothing_else(shop):
    settings = {"extraPaths": [str(REPOSITORY)], "typeCheckingMode": "standard"}
    shop.write("pyrightconfig.json", json.dumps(settings))
    command = ["pyright", "--outputjson", "--pythonpath", sys.executable, "caller.py", MODULE]
    output = subprocess.run(command, cwd=shop.root, capture_output=True, timeout=300).stdout
    found = [it for it in json.loads(output)["generalDiagnostics"] if it["severity"] == "error"]
    errors = [(it["file"], it["range"]["start"]["line"] + 1) for it in found]
    assert blamed(shop, errors) == set(WRONG)


def test_the_loader_agrees_on_every_call(shop, monkeypatch):
    monkeypatch.syspath_prepend(shop.root)
    names = {}
    with contextlib.chdir(shop.root):
        exec(OPENING + "\n".join(RIGHT), names)
        del sys.modules["prompt_types"]
        for call in WRONG:
            with pytest.raises(promptc.PromptcError):
                exec(call, names)
    assert names["t"].load is promptc.load


def check(project):
    result = project.run("build", "--check", "--format", "json")
    return result.exit_code, json.loads(result.stdout).get("types", {}).get("state")


@pytest.mark.parametrize("file", [None, "src/shop/ş.py"])
def test_check_notices_a_stale_module_and_build_repairs_it(project, file):
    project.prompt("{{ a }}", 'inputs.a = "string"')
    project.load()
    assert check(project) == (0, None)
    project.run("types", *filter(None, [file]))
    module = project.root / (file or MODULE)
    old = module.read_bytes()
    assert check(project) == (0, "unchanged")

    project.prompt("{{ b }}", 'inputs.b = "string"')
    assert check(project) == (1, "stale")
    assert module.read_bytes() == old
    assert f"Updated {file or MODULE}." in project.run("build").stdout
    assert check(project) == (0, "unchanged")

    module.write_bytes(old)
    for form in ("text", "markdown", "github"):
        result = project.run("build", "--check", "--format", form)
        assert result.exit_code == 1
        assert (file or MODULE) in result.stdout
    project.run("types")
    assert check(project) == (0, "unchanged")
    module.unlink()
    assert check(project) == ((1, "missing") if file else (0, None))


def test_neither_a_checkouts_line_ends_nor_new_wording_makes_it_stale(project):
    project.prompt("Hi")
    project.run("types")
    module = project.root / MODULE
    saved = b"\xef\xbb\xbf" + module.read_bytes().replace(b"\n", b"\r\n")
    module.write_bytes(saved)
    project.prompt("Hello")
    project.load()
    assert (check(project), module.read_bytes()) == ((0, "unchanged"), saved)


def test_ruff_leaves_it_alone(shop):
    for command in (["format", "--check"], ["check", "--select", "ALL"]):
        subprocess.run([sys.executable, "-m", "ruff", *command, MODULE], cwd=shop.root, check=True)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", 'types = "app/p.py"\n'),
        ("#:schema s.json", '#:schema s.json\ntypes = "app/p.py"\n'),
        (
            "\ufeff#:schema s.json\r\n# Ours.\r\n[vars]\r\n",
            '\ufeff#:schema s.json\r\ntypes = "app/p.py"\r\n# Ours.\r\n[vars]\r\n',
        ),
    ],
)
def test_another_file_is_recorded_from_any_folder_with_no_other_change(project, before, after):
    config = project.write("promptc.toml", before)
    project.prompt("Hi")
    project.root /= "prompts"
    for _ in range(2):
        assert project.run("types", "../app/p.py").exit_code == 0
        assert config.read_bytes() == after.encode()
    assert "to move it, change `types`" in project.run("types", "other.py").stderr


def test_it_overwrites_no_file_of_the_users(project):
    project.prompt("Hi")
    mine = project.write(MODULE, "print('mine')\n")
    assert "in the way" in project.run("types").stderr
    assert project.run("types", "notes.txt").exit_code == 2
    assert project.run("build").exit_code == 0
    project.write("promptc.toml", f'types = "{MODULE}"')
    built = project.manifest()
    project.prompt("Hello")
    assert project.run("build").exit_code == 2
    assert (mine.read_text(), project.manifest()) == ("print('mine')\n", built)


def test_faulty_sources_write_nothing_and_no_sources_write_a_module_that_runs(project):
    source = project.prompt("{{ nope }}")
    assert project.run("types").exit_code == 1
    assert not (project.root / MODULE).exists()
    source.unlink()
    assert json.loads(project.run("types", "--format", "json").stdout)["state"] == "written"
    assert runpy.run_path(project.root / MODULE)["load"] is promptc.load
