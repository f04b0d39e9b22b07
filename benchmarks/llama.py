"""Checks on a real prefix cache that the example prompts read what promptc says they will.

    python -m benchmarks.llama

Exits with 1 if they do not. The server ignores markers, so this tests the bytes that are sent.
"""

import json
import sys
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import anthropic
import openai

import promptc
from benchmarks.llama_server import llama_server
from promptc.providers.body_reader import read_body

REPOSITORY = Path(__file__).parent.parent
MODEL = "llamacpp/smollm2"
AT_LEAST, ALMOST_NONE = 0.95, 0.05
QUESTIONS = ("Can I still change my mind?", "Who pays for that?", "How long will it take?")


class Check(NamedTuple):
    name: str
    api: str
    # What promptc's usage record expects, and the same text in the server's own tokens.
    estimated: int
    counted: int
    read: int
    should_hit: bool = True

    @property
    def share(self) -> float:
        """Against whichever of the two figures makes the check harder to pass."""
        return self.read / (max if self.should_hit else min)(self.estimated, self.counted)

    @property
    def passed(self) -> bool:
        return self.share >= AT_LEAST if self.should_hit else self.share <= ALMOST_NONE


class Client:
    def __init__(self, url: str) -> None:
        self._anthropic = anthropic.Anthropic(base_url=url, api_key="unused")
        self._openai = openai.OpenAI(base_url=f"{url}/v1", api_key="unused")

    def send(self, request: Any, api: str, on_top: str = "") -> tuple[Any, Any]:
        """The reply, and its usage record."""
        body = request.to(api, model=MODEL, max_tokens=16)
        if on_top:
            body["messages"][0]["content"] = on_top + body["messages"][0]["content"]
        create = {
            "anthropic": self._anthropic.messages.create,
            "openai_chat": self._openai.chat.completions.create,
            "openai_responses": self._openai.responses.create,
        }[api]
        reply = create(**body, extra_body={"temperature": 0})
        return reply, request.record(reply)

    def marked_tokens(self, request: Any) -> int:
        """The server's count of all that the request for Claude has ahead of its last marker."""
        view = read_body(request.anthropic())
        text = "".join(block.text for block in view.blocks[: max(view.breakpoints()) + 1])
        counted = self._anthropic.post("/tokenize", body={"content": text}, cast_to=object)
        return len(counted["tokens"])


def sample(name: str) -> dict[str, Any]:
    inputs = json.loads((REPOSITORY / f"prompts/samples/{name}.json").read_bytes())
    return inputs | ({"today": date.fromisoformat(inputs["today"])} if "today" in inputs else {})


def second_request(client: Client, prompt: Any, api: str, stamped: bool = False) -> Check:
    inputs = sample(prompt.artifact.name.rpartition("/")[2])
    for second, question in enumerate(QUESTIONS[:2]):
        request = prompt.render(**inputs | {"question": question})
        _, usage = client.send(request, api, f"09:30:0{second}\n" if stamped else "")
    name = f"{prompt.ref}, second request" + (", timestamp on top" if stamped else "")
    counted = client.marked_tokens(request)
    return Check(name, api, usage.expected_tokens, counted, usage.read_tokens, not stamped)


def later_turns(client: Client, prompts: Any, name: str, api: str) -> Iterator[Check]:
    inputs = sample(name)
    asked = "question" if "question" in inputs else "task"
    fixed = {key: value for key, value in inputs.items() if key not in (asked, "today")}
    each_turn = {key: value for key, value in inputs.items() if key not in fixed}
    chat, previous = prompts[name].start(**fixed), 0
    for turn, question in enumerate((inputs[asked], *QUESTIONS), 1):
        reply, usage = client.send(chat.ask(**each_turn | {asked: question}), api)
        chat.add(reply)
        chat = prompts.resume(chat.dumps())
        if previous:
            title = f"{chat.ref}, turn {turn}"
            yield Check(title, api, usage.expected_tokens, previous, usage.read_tokens)
        previous = usage.input_tokens


def checks(client: Client) -> Iterator[Check]:
    prompts = promptc.load(REPOSITORY / "build")
    yield second_request(client, prompts["support"], "anthropic")
    yield from later_turns(client, prompts, "support", "anthropic")
    yield second_request(client, prompts["evals/grade"], "openai_chat")
    yield second_request(client, prompts["tenant"], "openai_responses")
    yield from later_turns(client, prompts, "rag", "openai_responses")
    yield from later_turns(client, prompts, "agent", "openai_chat")
    yield second_request(client, prompts["support"], "openai_chat", stamped=True)


def main() -> None:
    print("| Request | API | Expected | In the server's tokens | Read | Share | |")
    print("|---|---|--:|--:|--:|--:|---|")
    failed = False
    with llama_server() as url:
        for check in checks(Client(url)):
            cells = (*check[:5], f"{check.share:.1%}", "ok" if check.passed else "FAILED")
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            failed |= not check.passed
    sys.exit(failed)


if __name__ == "__main__":
    main()
