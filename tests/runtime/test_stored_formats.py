"""Samples of format 1, as applications have stored it. A change that fails here needs format 2."""

import json
from pathlib import Path

import promptc
from tests.loopback import Answer, anthropic_reply
from tests.runtime.rejections import unmarked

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
