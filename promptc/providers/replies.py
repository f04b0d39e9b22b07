"""Takes the messages out of a reply, and tells from its shape which API they belong to."""

from typing import Any

from promptc.providers.api import Item, pick
from promptc.providers.plain import fields, plain

_RESPONSES_TYPES = ("reasoning", "function_call", "function_call_output", "item_reference")
_CHAT_KEYS = ("tool_calls", "tool_call_id", "refusal", "reasoning_content", "annotations")


def read_reply(reply: Any) -> tuple[str | None, list[Item]]:
    """The API and a copy of the messages, from a whole reply, a message, its content or its text.

    The API is None for a role and a string, which every API takes. Raises a TypeError or a
    LookupError for what is none of these.
    """
    if isinstance(reply, str):
        return None, [{"role": "assistant", "content": reply}]
    held = fields(reply)
    if "choices" in held:
        return "openai_chat", [{"content": None, **plain(fields(held["choices"][0])["message"])}]
    if "candidates" in held:
        content = fields(held["candidates"][0]).get("content") if held["candidates"] else None
        return "gemini", [{"role": "model", **plain(content or {})}]
    if "output" in held and "call_id" not in held:
        output = plain(held["output"])
        return (
            ("openai_responses", output)
            if isinstance(output, list)
            else ("bedrock", [output["message"]])
        )
    items = plain(reply if isinstance(reply, list | tuple) else [reply])
    if any(_is_responses_item(item) for item in items):
        return "openai_responses", items
    if items and "role" not in items[0] and "content" not in held:
        items = [{"role": "assistant", "content": items}]
    (item,) = items
    item.setdefault("role", "assistant")
    if "usage" in item or item.get("type") == "message":
        item = pick(item, "role", "content")
    return _message_api(item), [item]


def _is_responses_item(item: Item) -> bool:
    parts = item["content"] if isinstance(item.get("content"), list) else ()
    own_parts = any(part.get("type", "").startswith(("input_", "output_")) for part in parts)
    return own_parts or item.get("type") in _RESPONSES_TYPES


def _message_api(item: Item) -> str | None:
    if "parts" in item:
        return "gemini"
    if any(key in item for key in _CHAT_KEYS):
        return "openai_chat"
    if isinstance(item["content"], str):
        return None if len(item) == 2 else "openai_chat"
    kinds = {part.get("type") for part in item["content"]}
    return "bedrock" if None in kinds else "openai_chat" if "image_url" in kinds else "anthropic"
