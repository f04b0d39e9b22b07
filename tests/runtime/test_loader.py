import importlib.resources
import json
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import promptc
from tests.projects import POLICY
from tests.runtime.sources import VALUES

QUESTION = '[inputs]\nq = "string"'


def test_names_versions_and_labels(project):
    project.write("promptc.toml", '[labels.p]\nlive = "1"\ncanary = "2"')
    project.prompt("one", name="p@1")
    project.prompt("two", name="p@2")
    project.prompt("three", name="evals/grade")
    prompts = project.load()
    refs = ("p", "p@1", "p@2", "p@canary", "evals/grade")
    assert [prompts[ref].render().text for ref in refs] == ["one", "one", "two", "two", "three"]
    assert prompts["p@2"] is prompts["p@canary"]
    assert list(prompts) == ["evals/grade", "p"]
    assert [ref in prompts for ref in ("p@canary", "p@3", "q")] == [True, False, False]
    with pytest.raises(promptc.LoadError, match="evals/grade"):
        prompts["evals/grad"]


def test_a_folder_with_no_build(tmp_path):
    with pytest.raises(promptc.LoadError, match="promptc build"):
        promptc.load(tmp_path)


@pytest.mark.parametrize("manifest", ["", "{}", '{"kind": "promptc manifest", "format": 99}'])
def test_a_bad_manifest_fails_at_load(tmp_path, manifest):
    (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(promptc.LoadError, match=r"manifest\.json"):
        promptc.load(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_text(file.read_text().replace("hello", "howdy")),
        lambda file: file.write_text(file.read_text()[:-20]),
        lambda file: file.write_text(file.read_text().replace('"format": 1', '"format": 99')),
        lambda file: shutil.copy(file.with_name("other@1.json"), file),
        lambda file: file.unlink(),
    ],
)
def test_a_damaged_artifact_spoils_only_its_own_prompt(project, damage):
    project.prompt("hello")
    project.prompt("fine", name="other")
    prompts = project.load()
    damage(project.root / "build/p@1.json")
    with pytest.raises(promptc.LoadError, match=r"p@1\.json"):
        prompts["p"]
    assert prompts["other"].render().text == "fine"


def test_package_data_and_zips(project, tmp_path, monkeypatch):
    project.prompt("hello", name="evals/grade")
    project.load()
    package = tmp_path / "site/zipped_app"
    shutil.copytree(project.root / "build", package / "build")
    (package / "__init__.py").touch()
    archive = shutil.make_archive(tmp_path / "app", "zip", tmp_path / "site")
    monkeypatch.syspath_prepend(archive)
    for build in (
        importlib.resources.files("zipped_app") / "build",
        zipfile.Path(archive, "zipped_app/build/"),
        f"{archive}/zipped_app/build",
    ):
        assert promptc.load(build)["evals/grade"].render().text == "hello"
    for build in (zipfile.Path(archive, "nothing/"), f"{archive}/nothing", package / "__init__.py"):
        with pytest.raises(promptc.LoadError):
            promptc.load(build)


def test_a_request_writes_nothing_and_imports_little(chat_build):
    script = f"""
import os, sys
writes = []
sys.addaudithook(lambda event, args: event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) and writes.append(args))
before = set(sys.modules)
import promptc
promptc.load({str(chat_build)!r})["p"].render(**{VALUES!r}).anthropic()
import json
print(json.dumps([writes, sorted(set(sys.modules) - before)]))
"""  # noqa: E501
    run = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, check=True)
    writes, modules = json.loads(run.stdout)
    heavy = {
        "jinja2",
        "click",
        "anthropic",
        "promptc.compiler",
        "dataclasses",
        "inspect",
        "logging",
    }
    assert writes == []
    assert "promptc.runtime.loader" in modules
    assert heavy.isdisjoint(modules)


def test_a_relative_folder_survives_a_change_of_directory(project, monkeypatch):
    project.prompt("hello")
    project.load()
    monkeypatch.chdir(project.root)
    prompts = promptc.load()
    monkeypatch.chdir("prompts")
    assert prompts["p"].render().text == "hello"


def test_reload_follows_the_build(project):
    project.prompt("one")
    live, fixed = project.load(reload=True), project.load()
    assert live["p"] is live["p"]
    assert fixed["p"].render().text == "one"
    project.prompt("two")
    project.prompt("new", name="added")
    project.load()
    assert [live[ref].render().text for ref in live] == ["new", "two"]
    assert fixed["p"].render().text == "one"


def test_the_applications_filters(project):
    project.prompt("{{ q | redact }}", f'[jinja]\nfilters = ["redact"]\n{QUESTION}')
    assert project.load(filters={"redact": str.upper})["p"].render(q="a").text == "A"
    with pytest.raises(promptc.LoadError, match=r"filters=.*redact"):
        project.load()["p"]
    with pytest.raises(promptc.RenderError, match=r"p@1.*'q'") as caught:
        project.load(filters={"redact": int})["p"].render(q="secret")
    assert "secret" not in str(caught.value)
    assert isinstance(caught.value.__cause__, ValueError)


def test_threads_share_a_prompt(project):
    project.prompt(POLICY + "{{ q }}", QUESTION)
    prompts = project.load()

    def last_block(number):
        return prompts["p"].render(q=str(number)).anthropic()["messages"][0]["content"][-1]["text"]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(last_block, range(2000))) == [str(n) for n in range(2000)]
    finally:
        sys.setswitchinterval(interval)
