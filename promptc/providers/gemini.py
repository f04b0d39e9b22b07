"""Gemini's `generate_content`, and the explicit caches that it can read from."""

from collections.abc import Sequence
from typing import Any

from promptc.artifact.hashing import PrefixHash
from promptc.artifact.layout import Message, Place
from promptc.artifact.model import Artifact
from promptc.errors import RenderError
from promptc.providers.api import (
    Api,
    Call,
    Draft,
    Item,
    Layout,
    as_object,
    merge_turns,
    pick,
)
from promptc.providers.media import Media, to_base64
from promptc.providers.plain import plain
from promptc.providers.prefix import Prefix, compact_json, is_blank
from promptc.providers.tools import Tool
from promptc.providers.writer import Writer

# An explicit cache holds these, and a request that names one must leave them out.
_CACHED = ("system_instruction", "tools", "tool_config")
# What Gemini takes in place of a signature, on a call that it did not make.
_UNSIGNED = to_base64(b"skip_thought_signature_validator")
# The start of the id that stands in where Gemini gave a call none.
_OWN_ID = "unnamed-"


class Gemini(Api):
    name = form = "gemini"
    assistant = "model"
    parts = "parts"
    takes_strings = False
    containers = ("config",)

    def select(self, layout: Layout, arguments: Item) -> Sequence[Message | None]:
        messages = layout.messages
        end = _cache_end(layout) if arguments["config"].get("cached_content") else None
        if end is None:
            return messages
        role, blocks = messages[end[0]]
        rest = (role, blocks[end[1] + 1 :]) if blocks[end[1] + 1 :] else None
        return [*[None] * end[0], rest, *messages[end[0] + 1 :]]

    def text(self, text: str) -> Item:
        return {"text": text}

    def media(self, media: Media) -> Item:
        if media.data:
            return {"inline_data": {"mime_type": media.media_type, "data": media.base64()}}
        return {
            "file_data": {"mime_type": media.media_type, "file_uri": media.url or media.file_id}
        }

    def tools(self, tools: Sequence[Tool]) -> list[Item]:
        own = super().tools(tools)
        functions = [tool for tool in own if "name" in tool]
        declared: list[Item] = [{"function_declarations": functions}] if functions else []
        return declared + [tool for tool in own if "name" not in tool]

    def tool(self, tool: Tool) -> Item:
        return {**pick(tool, "name", "description"), "parameters_json_schema": tool["input_schema"]}

    def arguments(self, artifact: Artifact) -> Item:
        config: Item = {"max_output_tokens": artifact.max_tokens}
        if artifact.output_schema is not None:
            config["response_mime_type"] = "application/json"
            config["response_json_schema"] = artifact.output_schema
        return {"model": self.rules.name, "config": config}

    def place_params(self, params: Item) -> Item:
        config = {**(params.pop("config", None) or {}), **params}
        if "max_tokens" in config:
            config["max_output_tokens"] = config.pop("max_tokens")
        return {"config": config}

    def finish(self, arguments: Item, draft: Draft, end_ttl: str | None) -> None:
        config = arguments["config"]
        arguments["contents"] = _place_system(draft.items, config)
        if not arguments["contents"]:
            raise RenderError("it has no user message, and a request needs one")
        if draft.tools:
            config.setdefault("tools", draft.tools)
        if config.get("cached_content"):
            arguments["config"] = {key: config[key] for key in config if key not in _CACHED}

    def warm(self, arguments: Item) -> None:
        arguments["config"]["max_output_tokens"] = 1

    def adopt_one(self, message: Item, draft: Draft) -> None:
        role = {"assistant": "model", "tool": "user"}.get(role := message.get("role", "user"), role)
        if "content" in message and ("tool_calls" in message or message["role"] == "tool"):
            raise TypeError
        content = message["content"] + "" if "content" in message else None
        parts = plain(message.get("parts") or []) if content is None else [self.text(content)]
        parts = [part for part in parts if part not in ({"text": ""}, {})]
        for part in parts:
            if isinstance(part.get("thought_signature"), bytes):
                part["thought_signature"] = to_base64(part["thought_signature"])
            if call := part.get("function_call") or part.get("functionCall"):
                draft.calls[call["name"]] = len(draft.items)
            elif answer := part.get("function_response") or part.get("functionResponse"):
                draft.answers[answer["name"]] = len(draft.items)
        if parts:
            draft.items.append({"role": role, "parts": parts})

    def calls(self, item: Item) -> list[Call]:
        parts = item.get("parts") or []
        found = filter(
            None, (part.get("function_call") or part.get("functionCall") for part in parts)
        )
        return [
            Call(call.get("id") or f"{_OWN_ID}{index}", call["name"], call.get("args") or {})
            for index, call in enumerate(found)
        ]

    def reply(self, text: str, calls: Sequence[Call]) -> list[Item]:
        parts = [self.text(text)]
        for call in calls:
            made = {**_named(call), "args": as_object(call.arguments)}
            parts.append({"function_call": made, "thought_signature": _UNSIGNED})
        return [{"role": "model", "parts": parts}]

    def results(self, results: Sequence[tuple[Call, Any, bool]]) -> list[Item]:
        parts = [
            {
                "function_response": {
                    **_named(call),
                    "response": {"error" if failed else "output": content},
                }
            }
            for call, content, failed in results
        ]
        return [{"role": "user", "parts": parts}]


def cache_arguments(writer: Writer, layout: Layout, arguments: Item, ttl: str) -> Item:
    """The arguments of `caches.create`, from those of a request. It is named by its prefix hash."""
    ref = writer.artifact.ref
    if not writer.rules.explicit_caches:
        raise RenderError(f"{ref}: {writer.rules.name} has no explicit caches; it caches by itself")
    config = pick(arguments["config"], "tools", "tool_config")
    if end := _cache_end(layout):
        role, blocks = layout.messages[end[0]]
        held = (*layout.messages[: end[0]], (role, blocks[: end[1] + 1]))
        items = [writer.api.message(*message) for message in held if not is_blank(message[1])]
        if contents := _place_system(items, config):
            config["contents"] = contents
    if not config:
        raise RenderError(f"{ref}: it has no system text, tools or fixed opening to put in a cache")
    prefix = Prefix(writer.artifact, writer.rules)
    (state,) = prefix.fold(PrefixHash(), prefix.hash_field, layout.messages, [end])
    if "tool_config" in config:
        state = state.field(b"s", compact_json(config["tool_config"], sort_keys=True))
    config |= {"display_name": f"promptc-{state.hex()}", "ttl": ttl}
    return {"model": arguments["model"], "config": config}


def _place_system(items: list[Item], config: Item) -> list[Item]:
    """Moves the opening system text into `config`, and gives the turns."""
    turns = merge_turns(items, "parts")
    if turns and turns[0]["role"] == "system":
        parts = turns.pop(0)["parts"]
        config["system_instruction"] = parts[0]["text"] if len(parts) == 1 else {"parts": parts}
    if any(turn["role"] == "system" for turn in turns):
        raise RenderError("Gemini takes system text only ahead of all turns")
    return turns


def _cache_end(layout: Layout) -> Place | None:
    """Where an explicit cache ends: at the last breakpoint that leaves something to send.

    It holds all the system text in any case, since a request that names a cache may send none.
    """
    messages, places, split = layout
    ends = [(index, len(blocks) - 1) for index, (_, blocks) in enumerate(messages)]
    system = []
    for end, (role, blocks) in zip(ends, messages, strict=True):
        if role != "system":
            break
        system += [] if is_blank(blocks) else [end]
    fixed = (place for place in places if place and place < ends[-1] and place[0] < split)
    return max([*system, *fixed], default=None)


def _named(call: Call) -> Item:
    return (
        {"name": call.name} if call.id.startswith(_OWN_ID) else {"id": call.id, "name": call.name}
    )
