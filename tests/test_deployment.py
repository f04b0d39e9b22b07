"""The recipes of docs/deployment.md, run as that page gives them."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import zipapp

import pytest
from fastapi.testclient import TestClient

import promptc
from promptc.analysis.simulator import Simulator
from tests.loopback import Answer, Loopback
from tests.projects import REPOSITORY
from tests.runtime.rejections import prefix_of

PAGE = (REPOSITORY / "docs/deployment.md").read_text("utf-8")
RECIPES = dict(re.findall(r"```python file=(\S+)\n(.*?)```", PAGE, re.DOTALL))
# Uses all of the loader, and stops at its first attempt to change any disk.
APPLICATION = """
import datetime, os, sys

def forbid_writing(event, arguments):
    opens_to_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
    if opens_to_write or event in ("os.mkdir", "os.rename", "os.remove"):
        os._exit(3)

sys.addaudithook(forbid_writing)
from shop.prompts import prompts

chat = prompts["support"].start(lang="en", customer={"name": "Ada"})
request = prompts.resume(chat.dumps()).ask(today=datetime.date(2027, 1, 4), question="Open?")
request.anthropic()
request.record({"usage": {"input_tokens": 1}})
print(request.prefix_hashes[-1], prompts["evals/grade"].ref)
"""


@pytest.fixture
def shop(project, monkeypatch):
    """A copy of the example project, with the recipes' files in it."""
    shutil.copy(REPOSITORY / "promptc.toml", project.root)
    shutil.copytree(REPOSITORY / "prompts", project.root / "prompts")
    for path, text in RECIPES.items():
        project.write(path, text)
    project.load()
    monkeypatch.chdir(project.root)
    return project


def configure(project, old, new):
    text = (project.root / "promptc.toml").read_text("utf-8")
    assert old in text
    project.write("promptc.toml", text.replace(old, new))
    assert project.run("build").exit_code == 0


@pytest.fixture
def site(shop, tmp_path):
    """A folder with only the application and its package."""
    configure(shop, "model =", 'out = "shop/artifacts"\nmodel =')
    shop.write("shop/__init__.py", "")
    shutil.copytree(shop.root / "shop", tmp_path / "site/shop")
    (tmp_path / "site/__main__.py").write_text(APPLICATION)
    return tmp_path / "site"


def assert_runs(*command, site):
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run(
        command, cwd=site.parent, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    request = promptc.load("build")["support"].warmup(lang="en", customer={"name": "Ada"})
    assert result.stdout.split() == [request.prefix_hashes[-1], "evals/grade@1"]


def test_package_data_loads_and_nothing_is_written(site):
    assert_runs(sys.executable, site, site=site)


def test_a_zipped_application(site):
    zipapp.create_archive(site, site.parent / "shop.pyz", compressed=True)
    shutil.rmtree(site)
    assert_runs(sys.executable, "shop.pyz", site=site)


def test_a_zip_of_the_build_alone(shop):
    shutil.make_archive("prompts", "zip", base_dir="build")
    built = promptc.load("build")["evals/grade"].artifact
    shutil.rmtree("build")
    assert promptc.load("prompts.zip/build")["evals/grade"].artifact == built


def test_a_read_only_disk(site):
    script = 'mount --bind "$0" "$0" && mount -o remount,ro,bind "$0" && ! touch "$0/x" && "$@"'
    read_only = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, site]
    if not shutil.which("unshare") or subprocess.run([*read_only, "true"]).returncode:
        pytest.skip("needs to mount a folder read-only in a namespace of its own")
    assert_runs(*read_only, sys.executable, site, site=site)


@pytest.fixture
def server(monkeypatch):
    """Bills each request as a simulated cache would, and keeps those bills."""
    cache = Simulator()

    def respond(_, body):
        billed = cache.send(body)
        loopback.bills.append(billed)
        return Answer(read=billed.read, written=sum(billed.written.values()))

    with Loopback(respond) as loopback:
        loopback.bills = []
        monkeypatch.setenv("ANTHROPIC_BASE_URL", loopback.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
        yield loopback


def worker():
    names = runpy.run_path("app.py")
    http = TestClient(names["app"])
    http.provider = names["client"]
    return http


def start(http, **customer):
    return "/chats/" + http.post("/chats", json={"name": "Ada", **customer}).json()["id"]


def test_a_conversation_keeps_its_cache_across_workers_and_a_deploy(shop, server):
    old = worker()
    chat = start(old)
    assert old.post(chat, json={"text": "One?"}).json() == {"answer": "Hello."}
    (shop.root / "prompts/support@1.prompt.j2").unlink()
    configure(shop, 'live = "1"', 'live = "2"')
    new = worker()
    for http, path in ((new, chat), (old, chat), (new, start(new))):
        assert http.post(path, json={"text": "More?"}).status_code == 200

    prefixes = [prefix_of("anthropic", body) for body in server.bodies]
    for turn in (1, 2):
        assert prefixes[turn][: len(prefixes[turn - 1])] == prefixes[turn - 1]
        assert server.bills[turn].read == server.bills[turn - 1].total
    records = map(json.loads, (shop.root / "usage.jsonl").read_text().splitlines())
    assert [record["version"] for record in records] == ["1", "1", "1", "2"]


def test_bad_calls_a_failed_turn_and_two_turns_at_once(shop, server, monkeypatch):
    import anthropic

    http, other = worker(), worker()
    assert http.post("/chats", json={"name": "Ada", "lang": "de"}).status_code == 422
    assert http.post("/chats/none", json={"text": "?"}).status_code == 404
    chat, create = start(http), http.provider.messages.create

    def fail(**_):
        raise anthropic.APIConnectionError(request=None)

    def be_overtaken(**arguments):
        other.post(chat, json={"text": "Quick?"})
        return create(**arguments)

    for call, text, status in ((fail, "Lost?", 502), (be_overtaken, "Slow?", 409)):
        monkeypatch.setattr(http.provider.messages, "create", call)
        assert http.post(chat, json={"text": text}).status_code == status
    other.post(chat, json={"text": "Last?"})
    said = re.findall(r"(Lost|Slow|Quick|Last)\?", json.dumps(server.bodies[-1]))
    assert said == ["Quick", "Last"]


def test_a_canary_has_its_own_cache_line_and_keeps_it_when_promoted(shop):
    support_for = runpy.run_path("canary.py")["support_for"]
    customers = {f"c{n}": support_for(f"c{n}").version for n in range(2000)}
    assert 70 < list(customers.values()).count("2") < 130
    assert all(support_for(c, 50).version == "2" for c in customers if customers[c] == "2")

    cache = Simulator()

    def hits(ref):
        request = promptc.load("build")[ref].warmup(lang="en")
        return cache.send(request.anthropic()).hits

    assert hits("support") == (False, False, False)
    assert hits("support@canary") == (True, False, False)
    assert hits("support") == (True, True, True)
    configure(shop, 'live = "1"', 'live = "2"')
    assert hits("support") == (True, True, True)
    assert promptc.load("build")["support"].version == "2"


def test_after_warming_the_first_customers_read_all_the_shared_text(shop, server):
    result = shop.run("warm", "support", "--build", "build", "--format", "json")
    first, second = json.loads(result.stdout)["requests"]
    assert first["read_tokens"] == 0 < second["read_tokens"]
    http = worker()
    for warmed in (first, second):
        http.post(start(http, **warmed["choices"]), json={"text": "Open?"})
        assert server.bills[-1].read == warmed["read_tokens"] + warmed["write_tokens"]
