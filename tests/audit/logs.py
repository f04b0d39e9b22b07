"""Writes one exchange in each API's form, and audits logs of them."""

import io
import json
import random
from datetime import UTC, datetime, timedelta

from promptc.analysis.audit.auditor import audit_logs

WORDS = (
    "order refund parcel invoice customer always never check quote date amount label return "
    "warehouse courier policy within days before after the a of and to when unless politely"
)
MARKED = ("anthropic", "bedrock", "chat", "responses")
AUTOMATIC = ("gemini", "old_chat")
APIS = (*MARKED, *AUTOMATIC)
SYSTEM_PATHS = {
    "anthropic": "system[0].text",
    "bedrock": "system[0].text",
    "chat": "messages[0].content[0].text",
    "responses": "input[0].content[0].text",
    "gemini": "systemInstruction.parts[0].text",
    "old_chat": "messages[0].content",
}
START = datetime(2027, 1, 5, 9, tzinfo=UTC)


def prose(seed, lines):
    """About 20 tokens a line."""
    rng, words = random.Random(str(seed)), WORDS.split()
    return "".join(" ".join(rng.choices(words, k=14)).capitalize() + ".\n" for _ in range(lines))


POLICY = prose("policy", 330)


def tool(name, description="", properties=("order", "reason")):
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in properties}}
    return {"name": name, "description": description + prose(name, 3), "schema": schema}


TOOLS = [tool(name) for name in ("cancel", "find", "refund")]


def call(number, **arguments):
    """A model's turn that calls a tool. The turn after it is the result."""
    return {"id": f"call_{number}", "arguments": arguments}


def talk(name, exchanges):
    """The turns of a conversation's request after so many exchanges."""
    return [prose((name, turn), 2) for turn in range(2 * exchanges + 1)]


def body(api, system=POLICY, turns=("Hello?",), tools=(), marks=None, **settings):
    """`marks` lists what gets a marker: system texts by number, and "end". By default, all."""
    system = [system] if isinstance(system, str) else list(system)
    marks = [*range(len(system)), "end"] if marks is None else marks
    return {**WRITERS[api](system, list(turns), tools, marks), **settings}


def _spoken(turns):
    """Each turn with its role, and the call that it answers."""
    for index, turn in enumerate(turns):
        asked = turns[index - 1] if index and isinstance(turns[index - 1], dict) else None
        texts = [turn] if isinstance(turn, str) else turn
        yield ("assistant" if index % 2 else "user"), texts, asked


def _anthropic(system, turns, tools, marks):
    marker = {"cache_control": {"type": "ephemeral"}}
    messages = []
    for role, turn, asked in _spoken(turns):
        if isinstance(turn, dict):
            parts = [
                {"type": "tool_use", "id": turn["id"], "name": "find", "input": turn["arguments"]}
            ]
        elif asked:
            parts = [{"type": "tool_result", "tool_use_id": asked["id"], "content": turn[0]}]
        else:
            parts = [{"type": "text", "text": text} for text in turn]
        messages.append({"role": role, "content": parts})
    if "end" in marks:
        messages[-1]["content"][-1] |= marker
    return {
        "model": "claude-sonnet-5-6",
        "max_tokens": 512,
        "tools": [
            {"name": it["name"], "description": it["description"], "input_schema": it["schema"]}
            for it in tools
        ],
        "system": [
            {"type": "text", "text": text, **(marker if index in marks else {})}
            for index, text in enumerate(system)
        ],
        "messages": messages,
    }


def _bedrock(system, turns, tools, marks):
    point = [{"cachePoint": {"type": "default"}}]
    messages = []
    for role, turn, asked in _spoken(turns):
        if isinstance(turn, dict):
            parts = [
                {"toolUse": {"toolUseId": turn["id"], "name": "find", "input": turn["arguments"]}}
            ]
        elif asked:
            parts = [{"toolResult": {"toolUseId": asked["id"], "content": [{"text": turn[0]}]}}]
        else:
            parts = [{"text": text} for text in turn]
        messages.append({"role": role, "content": parts})
    messages[-1]["content"] += point * ("end" in marks)
    specs = [
        {
            "name": it["name"],
            "description": it["description"],
            "inputSchema": {"json": it["schema"]},
        }
        for it in tools
    ]
    return {
        "modelId": "us.anthropic.claude-sonnet-4-6",
        "system": [
            part
            for at, text in enumerate(system)
            for part in [{"text": text}, *point * (at in marks)]
        ],
        "messages": messages,
        "toolConfig": {"tools": [{"toolSpec": spec} for spec in specs]},
    }


def _functions(tools):
    return [
        {"name": it["name"], "description": it["description"], "parameters": it["schema"]}
        for it in tools
    ]


def _openai_parts(kind, texts, marked):
    marker = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    return [
        {"type": kind, "text": text, **(marker if index in marked else {})}
        for index, text in enumerate(texts)
    ]


def _openai_mode(marks):
    return {"prompt_cache_options": {"mode": "implicit" if "end" in marks else "explicit"}}


def _chat(system, turns, tools, marks):
    messages = [{"role": "developer", "content": _openai_parts("text", system, marks)}]
    for role, turn, asked in _spoken(turns):
        if isinstance(turn, dict):
            function = {"name": "find", "arguments": json.dumps(turn["arguments"])}
            calls = [{"id": turn["id"], "type": "function", "function": function}]
            messages.append({"role": role, "content": None, "tool_calls": calls})
        elif asked:
            messages.append({"role": "tool", "tool_call_id": asked["id"], "content": turn[0]})
        else:
            messages.append({"role": role, "content": _openai_parts("text", turn, ())})
    functions = [{"type": "function", "function": it} for it in _functions(tools)]
    return {"model": "gpt-6.2-sol", "messages": messages, "tools": functions, **_openai_mode(marks)}


def _old_chat(system, turns, tools, marks):
    request = _chat(system, turns, tools, ())
    for message in request["messages"]:
        if isinstance(message["content"], list):
            message["content"] = "\n".join(part["text"] for part in message["content"])
    return {"model": "gpt-4.1", "messages": request["messages"], "tools": request["tools"]}


def _responses(system, turns, tools, marks):
    items = [{"role": "developer", "content": _openai_parts("input_text", system, marks)}]
    for role, turn, asked in _spoken(turns):
        if isinstance(turn, dict):
            fields = {
                "call_id": turn["id"],
                "name": "find",
                "arguments": json.dumps(turn["arguments"]),
            }
            items.append({"type": "function_call", **fields})
        elif asked:
            items.append(
                {"type": "function_call_output", "call_id": asked["id"], "output": turn[0]}
            )
        else:
            kind = "input_text" if role == "user" else "output_text"
            items.append({"role": role, "content": _openai_parts(kind, turn, ())})
    functions = [{"type": "function", **it} for it in _functions(tools)]
    return {"model": "gpt-6.2-sol", "input": items, "tools": functions, **_openai_mode(marks)}


def _gemini(system, turns, tools, marks):
    contents = []
    for role, turn, asked in _spoken(turns):
        if isinstance(turn, dict):
            parts = [{"functionCall": {"name": "find", "args": turn["arguments"]}}]
        elif asked:
            parts = [{"functionResponse": {"name": "find", "response": {"output": turn[0]}}}]
        else:
            parts = [{"text": text} for text in turn]
        contents.append({"role": "user" if role == "user" else "model", "parts": parts})
    return {
        "model": "gemini-3.8-flash",
        "systemInstruction": {"parts": [{"text": text} for text in system]},
        "tools": [{"functionDeclarations": _functions(tools)}] if tools else [],
        "contents": contents,
    }


WRITERS = {
    "anthropic": _anthropic,
    "bedrock": _bedrock,
    "chat": _chat,
    "responses": _responses,
    "gemini": _gemini,
    "old_chat": _old_chat,
}


def reply(api, read=0, written=0, plain=20):
    total = read + written + plain
    details = {"cached_tokens": read, "cache_write_tokens": written}
    if api == "gemini":
        return {"usageMetadata": {"promptTokenCount": total, "cachedContentTokenCount": read}}
    usage = {
        "anthropic": {
            "input_tokens": plain,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        },
        "bedrock": {
            "inputTokens": plain,
            "cacheReadInputTokens": read,
            "cacheWriteInputTokens": written,
        },
        "responses": {"input_tokens": total, "input_tokens_details": details},
    }
    return {"usage": usage.get(api, {"prompt_tokens": total, "prompt_tokens_details": details})}


def at(seconds, request, response=None):
    time = (START + timedelta(seconds=seconds)).isoformat()
    return {"time": time, "request": request, "response": response}


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def audited(records, **options):
    audit = audit_logs([("log", io.BytesIO(jsonl(records)))], **options)
    assert not audit.skipped, audit.first_skipped
    return audit


def causes(records, **options):
    return [(miss.place.line, miss.fault.cause) for miss in audited(records, **options).misses]


def interleaved(*conversations):
    """Their requests in a shuffled order that keeps each one's own."""
    order = [index for index, requests in enumerate(conversations) for _ in requests]
    random.Random(0).shuffle(order)
    streams = list(map(iter, conversations))
    return [next(streams[index]) for index in order]


def conversation(api, name, system=POLICY, length=4, **options):
    return [body(api, system, talk(name, turn), **options) for turn in range(length)]
