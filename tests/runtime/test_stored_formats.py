"""Samples of format 1, as applications have stored it. A change that fails here needs format 2."""

import json
from datetime import date
from pathlib import Path

import promptc
from promptc.artifact.manifest_codec import load_manifest
from tests.loopback import Answer, anthropic_reply
from tests.runtime.rejections import unmarked
from tests.runtime.sources import PNG
from tests.templates.compiling import jinja

STORED = Path(__file__).parent / "stored"
REPLY = anthropic_reply(Answer(call=("look", {"zone": "eu", "age": 3}), thinking=True))


def test_a_stored_conversation_goes_on(prompts):
    chat = prompts.resume((STORED / "conversation.json").read_bytes())
    body = chat.ask(question="And now?").anthropic()
    assert "".join(block["text"] for block in body["system"]).startswith("Be brief.\nAnswer in en.")
    assert [message["content"] for message in unmarked(body["messages"])] == [
        "2027-01-04: Where is it?",
        REPLY["content"],
        [{"type": "tool_result", "tool_use_id": "c1", "content": "shipped"}],
        "2027-01-04: And now?",
    ]


def test_a_new_record_lines_up_with_a_stored_one(chat_build, tmp_path):
    log = tmp_path / "usage.jsonl"
    prompts = promptc.load(chat_build, usage=promptc.UsageLog(log))
    prompts.resume((STORED / "conversation.json").read_bytes()).next().record(REPLY, 1.5, team="a")
    new, stored = (json.loads(path.read_bytes()) for path in (log, STORED / "usage.jsonl"))
    # The estimator may improve without a new format.
    assert new == stored | {key: new[key] for key in ("time", "prefix_tokens")}


def test_a_stored_program_renders_what_jinja2_makes_of_its_source():
    sizes = {"ab": 1, "b": 2, "c": -1, "de": 4, "e": 9, "f": 1}
    source = (STORED / "operations.j2").read_text("utf-8")
    expected = jinja(source, {"sizes": sizes, "n": 3, "since": date(2027, 1, 4)})
    assert promptc.load(STORED / "build")["operations"].render(sizes=sizes).text == expected


def test_a_stored_build_gives_the_request_and_the_hashes_that_it_lists():
    prompt = promptc.load(STORED / "build")["chat@live"]
    request = prompt.render(lang="tr", examples=[("a", "b")], photo=PNG)
    body = request.anthropic()
    assert [block["text"] for block in body["system"]] == ["Be brief.\n", "Answer in tr."]
    assert [message["role"] for message in body["messages"]] == ["user", "assistant", "user"]
    assert [block["type"] for block in body["messages"][-1]["content"]] == ["image", "text"]
    assert list(body["tools"][0]["input_schema"]["properties"]) == ["z", "a"]
    assert body["stop_sequences"] == ["END"]
    manifest = load_manifest((STORED / "build/manifest.json").read_bytes(), "manifest.json")
    exact = [point for point in manifest.prompts["chat"].versions["1"].breakpoints if point.exact]
    assert [point.prefixes[-1].hash for point in exact] == request.prefix_hashes[:3]
