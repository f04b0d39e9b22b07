"""Chat Completions, at OpenAI and at the servers that copy it."""

from collections.abc import Sequence
from typing import Any

from promptc.artifact.model import Artifact
from promptc.errors import RenderError
from promptc.providers.api import (
    Api,
    Call,
    Draft,
    Item,
    has_text,
    parse_arguments,
    pick,
    result_content,
)
from promptc.providers.media import Media
from promptc.providers.models import CacheRules
from promptc.providers.openai import LEAST_OUTPUT, OpenAI, json_schema, routing_key
from promptc.providers.plain import plain
from promptc.providers.tools import Tool

_ROLES = ("user", "assistant", "tool", "system", "developer", "function")
_BESIDES_CONTENT = frozenset(("tool_calls", "tool_call_id", "function_call", "refusal", "audio"))


class OpenAIChat(OpenAI):
    name = form = "openai_chat"
    containers = ("extra_body", "prompt_cache_options")

    def __init__(self, rules: CacheRules) -> None:
        super().__init__(rules._replace(ttls=tuple(ttl for ttl in rules.ttls if ttl != "12h")))
        # A gateway takes Anthropic's markers, whatever the model.
        self.gateway = not self.hosted
        if self.gateway:
            self.marker_key = Api.marker_key
        self.limit_key = "max_completion_tokens" if self.hosted else "max_tokens"

    def takes_markers(self, rules: CacheRules) -> bool:
        return rules.provider == "openrouter" or super().takes_markers(rules)

    def media(self, media: Media) -> Item:
        if media.is_text:
            return self.text(media.data.decode())
        if media.is_image and not media.file_id:
            return {"type": "image_url", "image_url": {"url": media.url or media.data_url()}}
        if media.is_image or (media.url and self.hosted):
            raise RenderError("Chat Completions takes no image by file id and no document by URL")
        if media.file_id:
            return {"type": "file", "file": {"file_id": media.file_id}}
        file = {"filename": "document.pdf", "file_data": media.url or media.data_url()}
        return {"type": "file", "file": file}

    def tool(self, tool: Tool) -> Item:
        function = {**pick(tool, "name", "description"), "parameters": tool["input_schema"]}
        return {"type": "function", "function": function | pick(tool, "strict")}

    def arguments(self, artifact: Artifact) -> Item:
        arguments: Item = {"model": self.rules.name, self.limit_key: artifact.max_tokens}
        if artifact.output_schema is not None:
            schema = json_schema(artifact.output_schema)
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        if self.hosted:
            arguments["prompt_cache_key"] = routing_key(artifact)
        elif self.rules.provider == "openrouter":
            # Without it, each new question could be routed to a provider with a cold cache.
            arguments["extra_body"] = {"session_id": routing_key(artifact)}
        return arguments

    def place_params(self, params: Item) -> Item:
        limits = ("max_tokens", "max_completion_tokens")
        return {self.limit_key if key in limits else key: value for key, value in params.items()}

    def finish(self, arguments: Item, draft: Draft, end_ttl: str | None) -> None:
        if self.rules.family == "claude" or not draft.items:
            self.check_turns(draft)
        if self.hosted:
            self.add_cache_options(arguments, end_ttl)
        if arguments.get("stream"):
            arguments.setdefault("stream_options", {"include_usage": True})
        if draft.tools:
            arguments["tools"] = draft.tools
        arguments["messages"] = draft.items

    def warm(self, arguments: Item) -> None:
        arguments[self.limit_key] = LEAST_OUTPUT if self.rules.family == "gpt" else 1

    def adopt_one(self, message: Item, draft: Draft) -> None:
        item, index = plain(message), len(draft.items)
        if item["role"] not in _ROLES or "parts" in item:
            raise TypeError
        content = item.get("content")
        if isinstance(content, list):
            content = [p for p in content if p["type"] != "text" or has_text(p["text"])]
            for position, part in enumerate(content):
                if part["type"] in ("tool_use", "tool_result"):
                    raise TypeError
                self.unmark(part, (index, position), draft)
            item["content"] = content = content or ""
        blank = not content or (isinstance(content, str) and content.isspace())
        if blank and not any(item.get(key) for key in _BESIDES_CONTENT):
            return
        if "cache_control" in item:
            self.unmark(item, (index, self.width(item) - 1), draft)
        if "tool_calls" in item and not item["tool_calls"]:
            del item["tool_calls"]
        for call in item.get("tool_calls", ()):
            call.pop("cache_control", None)
            draft.calls[call["id"]] = index
        if item["role"] == "tool":
            draft.answers[item["tool_call_id"]] = index
        draft.items.append(item)

    def calls(self, item: Item) -> list[Call]:
        calls = []
        for call in item.get("tool_calls") or ():
            function = call.get("function") or call["custom"]
            arguments = parse_arguments(function.get("arguments", function.get("input")))
            calls.append(Call(call["id"], function["name"], arguments))
        return calls

    def reply(self, text: str, calls: Sequence[Call]) -> list[Item]:
        tool_calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": result_content(call.arguments)},
            }
            for call in calls
        ]
        return [{"role": "assistant", "content": text or None, "tool_calls": tool_calls}]

    def results(self, results: Sequence[tuple[Call, Any, bool]]) -> list[Item]:
        return [
            {"role": "tool", "tool_call_id": call.id, "content": result_content(content, ("text",))}
            for call, content, _ in results
        ]

    def without_thinking(self, item: Item) -> Item:
        signed = ("thinking_blocks", "reasoning_details", "provider_specific_fields")
        return {key: value for key, value in item.items() if key not in signed}

    def width(self, item: Item) -> int:
        others = (item.get(key) or () for key in ("tool_calls", "thinking_blocks"))
        return super().width(item) + sum(map(len, others))

    def can_mark(self, item: Item, index: int) -> bool:
        content = item.get("content") or ""
        if isinstance(content, str):
            return index == 0 and has_text(content)
        kinds = ("text", "image_url", "input_audio", "file")
        return index < len(content) and content[index]["type"] in kinds

    def marker(self, ttl: str) -> Item:
        return Api.marker(self, ttl) if self.gateway else super().marker(ttl)

    def automatic_ttl(self, params: Item, end_ttl: str | None) -> str | None:
        if not self.gateway:
            return super().automatic_ttl(params, end_ttl)
        # Behind a gateway, GPT stays in its implicit mode.
        return self.rules.ttl("") if self.rules.family == "gpt" else None
