"""Each provider's reasons for a 400, stated apart from the code that must avoid them."""

import json

MARKER_KEYS = ("cache_control", "prompt_cache_breakpoint", "cachePoint")


def markers(value, path=()):
    """(path, marker) for each marker in a body: in the tools, then the system, then the turns."""
    found = []
    if isinstance(value, dict):
        for key in sorted(value, key=lambda k: (k not in ("tools", "toolConfig"), k != "system")):
            if key in MARKER_KEYS:
                found.append((path, value[key]))
            elif key != "input" or not path:
                found += markers(value[key], (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            found += markers(item, (*path, index))
    return found


def ttls(body):
    return [marker.get("ttl", "short") for _, marker in markers(body)]


def at(body, path):
    for key in path:
        body = body[key]
    return body


def unmarked(value):
    """A body less its markers, with a lone text part as the string that it is equal to."""
    if isinstance(value, dict):
        return {key: unmarked(item) for key, item in value.items() if key not in MARKER_KEYS}
    if not isinstance(value, list):
        return value
    items = [item for item in map(unmarked, value) if item != {}]
    if len(items) == 1 and isinstance(items[0], dict) and set(items[0]) == {"type", "text"}:
        return items[0]["text"]
    return items


def prefix_of(api, body):
    """A body as the run of texts that a cache compares, with keys in their order."""
    body = unmarked(body)
    config = body.get("config", body)
    head = [config.get(key) for key in ("tools", "toolConfig", "system", "system_instruction")]
    turns = body.get("messages") or body.get("input") or body["contents"]
    if api in ("bedrock", "gemini"):
        turns = [(t["role"], part) for t in turns for part in t.get("content") or t["parts"]]
    return [json.dumps(item, default=repr) for item in (*head, *turns)]


def check(api, body, *, claude=True):
    """Fails an assertion where the provider would refuse the request."""
    found = ttls(body)
    implicit = body.get("prompt_cache_options", {}).get("mode") == "implicit"
    assert len(found) + implicit <= 4, "a fifth marker"
    long = [ttl in ("1h", "12h") for ttl in found]
    assert long == sorted(long, reverse=True), "a long TTL after a short one"
    _CHECKS[api](body, claude)


def _anthropic(body, claude):
    assert not {"temperature", "top_p", "top_k"} & set(body)
    assert body["messages"][-1]["role"] != "assistant"
    for tool in body.get("tools", ()):
        assert not (tool.get("defer_loading") and "cache_control" in tool)
    assert all(block["text"].strip() for block in body.get("system", ()))
    waiting = set()
    for message in body["messages"]:
        assert set(message) == {"role", "content"}
        assert message["content"], "an empty message"
        blocks = message["content"]
        for block in [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks:
            if block["type"] == "tool_result":
                waiting.remove(block["tool_use_id"])
                inner = block["content"] if isinstance(block["content"], list) else ()
                assert all(part["text"].strip() and len(part) == 2 for part in inner)
            elif block["type"] == "tool_use":
                waiting.add(block["id"])
            elif message["role"] == "user":
                assert not waiting, "a call with no result"
            assert block["type"] != "text" or block["text"].strip(), "a blank block"
            assert "thinking" not in block["type"] or "cache_control" not in block
    assert not waiting


def _bedrock(body, claude):
    roles = [message["role"] for message in body["messages"]]
    assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "roles must alternate"
    waiting = set()
    for blocks in (body.get("system", ()), *(message["content"] for message in body["messages"])):
        for index, block in enumerate(blocks):
            assert len(block) == 1
            assert block.get("text", ".").strip(), "a blank block"
            if "cachePoint" in block:
                assert index and not {"cachePoint", "reasoningContent"} & set(blocks[index - 1])
            elif "toolUse" in block:
                assert body["toolConfig"]["tools"]
                waiting.add(block["toolUse"]["toolUseId"])
            elif "toolResult" in block:
                waiting.remove(block["toolResult"]["toolUseId"])
    assert not waiting


def _chat(body, claude):
    assert body.get("prompt_cache_options", {}).get("ttl") != "12h"
    assert len(body.get("prompt_cache_key", "")) <= 64
    waiting = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
        else:
            assert not waiting, "a call with no result"
            assert message["content"] or message["tool_calls"]
        assert message.get("tool_calls") != []
        waiting |= {call["id"] for call in message.get("tool_calls", ())}
    assert not waiting
    for path, _ in markers(body):
        holder = at(body, path)
        assert holder.get("text", ".").strip(), "a marker on a blank part"
        assert claude or holder["type"] in ("text", "image_url", "file")
    assert not claude or body["messages"][-1]["role"] != "assistant"


def _responses(body, claude):
    assert "instructions" not in body
    for path, _ in markers(body):
        assert at(body, path)["type"] in ("input_text", "input_image", "input_file")
        assert at(body, path[:2]).get("role") != "assistant"
    calls, outputs = (
        sorted(item["call_id"] for item in body["input"] if item.get("type") == kind)
        for kind in ("function_call", "function_call_output")
    )
    assert calls == outputs


def _gemini(body, claude):
    assert not markers(body)
    roles = [content["role"] for content in body["contents"]]
    assert roles == ["user", "model"] * (len(roles) // 2) + ["user"], "roles must alternate"
    calls = 0
    for content in body["contents"]:
        keys = [key.replace("_", "").lower() for part in content["parts"] for key in part]
        assert keys
        assert {"text": ""} not in content["parts"]
        assert keys.count("functionresponse") == calls
        calls = keys.count("functioncall")


_CHECKS = {
    "anthropic": _anthropic,
    "bedrock": _bedrock,
    "openai_chat": _chat,
    "litellm": _chat,
    "openai_responses": _responses,
    "gemini": _gemini,
}
