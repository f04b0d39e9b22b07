"""Plays a workload through promptc as an application would: sources, a build, then requests."""

import json
import random
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import promptc
from benchmarks.workloads import Workload
from promptc.analysis.arrivals import DAY_SECONDS
from promptc.analysis.cost import Bill, bill
from promptc.analysis.shape import shape_of
from promptc.compiler.settings import Traffic
from promptc.project.build import Build, compile_project
from promptc.project.config import find_project
from promptc.project.output import write_build
from promptc.providers.body_reader import read_body
from promptc.providers.cache_view import CacheView
from promptc.providers.models import rules_for
from promptc.providers.tokens import estimate_tokens

# Each with its time in seconds, in order.
Requests = list[tuple[float, CacheView]]

REF = "prompt@1"
_PROSE = (
    "Look up the order before you answer, and quote its dates and amounts exactly.\n"
    "A customer may return an unused item within thirty days, and we pay for the label.\n"
    "If a parcel is late, say where it was last seen and when to ask again.\n"
)
_CHARACTERS_PER_TOKEN = len(_PROSE) / estimate_tokens(_PROSE, "claude")


def prose(tokens: float, title: object = "") -> str:
    """About so many of Claude's tokens, which `title` sets apart from any other."""
    size = round(tokens * _CHARACTERS_PER_TOKEN)
    return (f"{title}: " + _PROSE * (size // len(_PROSE) + 1))[:size].strip()


class Application:
    """One workload's prompt, built for `model` with default settings but for `cache`."""

    def __init__(self, workload: Workload, model: str, cache: Mapping[str, str] = {}) -> None:
        self.workload, self.rules = workload, rules_for(model)
        with tempfile.TemporaryDirectory() as folder:
            self.compiled = _build(Path(folder), workload, model, cache).compiled(REF)
            self.prompt = promptc.load(Path(folder, "build"))[REF]

    def requests(self, seed: int = 0) -> Requests:
        chance, workload = random.Random(seed), self.workload
        rate = workload.conversations_per_day / DAY_SECONDS
        sent, start = [], 0.0
        while (start := start + chance.expovariate(rate)) < workload.days * DAY_SECONDS:
            at = start
            for request in self._conversation(chance):
                sent.append((at, read_body(request.to())))
                at += _pause(workload, chance)
        return sorted(sent, key=lambda pair: pair[0])

    def forecast(self) -> Bill:
        traffic = self._traffic()
        return bill(shape_of(self.compiled.artifact, self.compiled.entry, traffic), traffic, {})

    def _traffic(self) -> Traffic:
        """What a team that knew its traffic would declare. It sees no request."""
        workload, chance = self.workload, random.Random(0)
        question = self._tokens(prose(workload.request_tokens))
        exchange = question + self._tokens(prose(workload.reply_tokens))
        if workload.calls:
            (_, call), result = self._step("call", workload.reply_tokens)
            exchange = fmean(workload.calls) * (exchange + self._tokens(json.dumps([call, result])))
        return Traffic(
            conversations_per_day=workload.conversations_per_day,
            tenants=workload.tenants or None,
            turns_per_conversation=workload.turns,
            seconds_between_turns=tuple(_pause(workload, chance) for _ in range(2000)),
            tenant_tokens=self._tokens(prose(workload.tenant_tokens)),
            session_tokens=self._tokens(prose(workload.session_tokens)),
            request_tokens=question,
            reply_tokens=round(exchange - question),
        )

    def _tokens(self, text: str) -> int:
        return estimate_tokens(text, self.rules.tokenizer)

    def _conversation(self, chance: random.Random) -> Iterator[Any]:
        workload = self.workload

        def fresh(tokens: int) -> str:
            return prose(tokens * chance.uniform(0.5, 1.5), chance.getrandbits(32))

        inputs = {}
        if workload.languages > 1:
            inputs["language"] = chance.randrange(workload.languages)
        if workload.tenants:
            [tenant] = chance.choices(range(len(workload.tenants)), workload.tenants)
            inputs["handbook"] = prose(workload.tenant_tokens, tenant)
        if workload.session_tokens:
            inputs["profile"] = fresh(workload.session_tokens)
        if workload.turns == (1,):
            yield self.prompt.render(**inputs, question=fresh(workload.request_tokens))
            return
        chat = self.prompt.start(**inputs)
        yield chat.ask(question=fresh(workload.request_tokens))
        for _ in range(chance.choice(workload.turns) - 1):
            if workload.calls:
                ids = [
                    f"call_{chance.getrandbits(32)}" for _ in range(chance.choice(workload.calls))
                ]
                steps = (self._step(call, workload.reply_tokens)[0] for call in ids)
                chat.add(self._reply([part for step in steps for part in step]))
                for call in ids:
                    chat.add_tool_result(call, fresh(workload.request_tokens))
                yield chat.next()
            else:
                chat.add(self._reply([self._words(fresh(workload.reply_tokens))]))
                yield chat.ask(question=fresh(workload.request_tokens))

    def _reply(self, parts: list[dict[str, Any]]) -> dict[str, Any]:
        if self.rules.api == "anthropic":
            return {"type": "message", "role": "assistant", "content": parts}
        return {"object": "response", "output": parts}

    def _words(self, text: str) -> dict[str, Any]:
        if self.rules.api == "anthropic":
            return {"type": "text", "text": text}
        content = [{"type": "output_text", "text": text}]
        return {"type": "message", "role": "assistant", "content": content}

    def _step(self, call: str, tokens: int) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        """The model says what it will do and calls a tool; and the envelope of the result."""
        words = self._words(prose(tokens))
        if self.rules.api == "anthropic":
            use = {"type": "tool_use", "id": call, "name": "tool_0", "input": {"order": "A1"}}
            return [words, use], {"type": "tool_result", "tool_use_id": call}
        use = {"type": "function_call", "call_id": call, "name": "tool_0", "arguments": "{}"}
        return [words, use], {"type": "function_call_output", "call_id": call}


def _pause(workload: Workload, chance: random.Random) -> float:
    return chance.expovariate(1 / chance.choice(workload.pauses))


def _build(root: Path, workload: Workload, model: str, cache: Mapping[str, str]) -> Build:
    inputs, system = ['question = "string"'], ['{% include "instructions.md" %}']
    if workload.languages > 1:
        inputs.append(f"language = {{ choices = {list(range(workload.languages))} }}")
        system.append("Answer in language {{ language }}.")
    if workload.tenants:
        inputs.append('handbook = { type = "string", per = "tenant" }')
        system.append("{{ handbook }}")
    if workload.session_tokens:
        inputs.append('profile = { type = "string", per = "session" }')
        system.append("{{ profile }}")
    schema = {"type": "object", "properties": {"order": {"type": "string"}}}
    tools = [
        {"name": f"tool_{number}", "description": prose(150, number), "input_schema": schema}
        for number in range(workload.tools)
    ]
    lines = [
        *("+++", 'tools = ["tools.json"]' if tools else "", "[inputs]", *inputs, "+++"),
        *("{% system %}", *system, "{% endsystem %}"),
        "" if workload.turns == (1,) else "{% history %}",
        "{% user %}{{ question }}{% enduser %}",
    ]
    settings = "\n".join(f'{lifetime} = "{ttl}"' for lifetime, ttl in cache.items())
    (root / "prompts").mkdir()
    for name, text in {
        "promptc.toml": f'model = "{model}"\n[cache]\n{settings}',
        "prompts/instructions.md": prose(workload.static_tokens, "Instructions"),
        "prompts/tools.json": json.dumps(tools),
        f"prompts/{REF}.prompt.j2": "\n".join(lines),
    }.items():
        (root / name).write_text(text, encoding="utf-8")
    project = find_project(root)
    build = compile_project(project)
    write_build(project, build)
    return build
