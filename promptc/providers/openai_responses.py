"""OpenAI's Responses API."""

from collections.abc import Sequence
from typing import Any

from promptc.artifact.layout import Block, Place
from promptc.artifact.model import Artifact
from promptc.errors import RenderError
from promptc.providers.api import (
    Call,
    Draft,
    Item,
    has_text,
    parse_arguments,
    pick,
    result_content,
)
from promptc.providers.media import Media
from promptc.providers.openai import LEAST_OUTPUT, OpenAI, json_schema, routing_key
from promptc.providers.plain import plain
from promptc.providers.tools import Tool

_INPUT_PARTS = ("input_text", "input_image", "input_file")
_CALLS = ("function_call", "custom_tool_call")
_ANSWERS = ("function_call_output", "custom_tool_call_output")


class OpenAIResponses(OpenAI):
    name = form = "openai_responses"
    system = "developer"
    containers = ("text", "prompt_cache_options")

    def message(self, role: str, blocks: Sequence[Block]) -> Item:
        if role == "assistant":
            return {"role": role, "content": "".join(b for b in blocks if isinstance(b, str))}
        item = super().message(role, blocks)
        # The chat templates of self-hosted models know no developer.
        return item if self.hosted else {**item, "role": role}

    def text(self, text: str) -> Item:
        return {"type": "input_text", "text": text}

    def media(self, media: Media) -> Item:
        if media.is_text:
            return self.text(media.data.decode())
        if media.file_id:
            source = {"file_id": media.file_id}
        elif media.is_image:
            source = {"image_url": media.url or media.data_url()}
        elif media.url:
            source = {"file_url": media.url}
        else:
            source = {"filename": "document.pdf", "file_data": media.data_url()}
        if media.is_image:
            return {"type": "input_image", **source, "detail": "auto"}
        return {"type": "input_file", **source}

    def tool(self, tool: Tool) -> Item:
        # Left out, `strict` would be on, and would make every optional argument required.
        head = {"type": "function", **pick(tool, "name", "description", "defer_loading")}
        return {**head, "parameters": tool["input_schema"], "strict": tool.get("strict", False)}

    def arguments(self, artifact: Artifact) -> Item:
        arguments: Item = {"model": self.rules.name, "max_output_tokens": artifact.max_tokens}
        if (schema := artifact.output_schema) is not None:
            arguments["text"] = {"format": {"type": "json_schema", **json_schema(schema)}}
        if self.hosted:
            arguments["prompt_cache_key"] = routing_key(artifact)
        return arguments

    def place_params(self, params: Item) -> Item:
        return {"max_output_tokens" if k == "max_tokens" else k: v for k, v in params.items()}

    def finish(self, arguments: Item, draft: Draft, end_ttl: str | None) -> None:
        if not draft.items:
            raise RenderError("it has no message, and a request needs one")
        self.add_cache_options(arguments, end_ttl)
        if draft.tools:
            arguments["tools"] = draft.tools
        arguments["input"] = draft.items

    def warm(self, arguments: Item) -> None:
        if "prompt_cache_options" in arguments:
            arguments["prompt_cache_options"]["prewarm"] = True
        else:
            arguments["max_output_tokens"] = LEAST_OUTPUT

    def adopt_one(self, message: Item, draft: Draft) -> None:
        item, index = plain(message), len(draft.items)
        kind = item.get("type", "message")
        if kind == "message":
            if item["role"] == "tool" or "tool_calls" in item:
                raise TypeError
            if not item["content"] or item["content"] == [self.text("")]:
                return
        elif kind in _CALLS:
            draft.calls[item["call_id"]] = index
        elif kind in _ANSWERS:
            draft.answers[item["call_id"]] = index
        parts = item.get(_parts_key(item))
        for position, part in enumerate(parts if isinstance(parts, list) else ()):
            if part["type"] in ("text", "tool_use", "tool_result"):
                raise TypeError
            self.unmark(part, (index, position), draft)
        draft.items.append(item)

    def calls(self, item: Item) -> list[Call]:
        if item.get("type") in _CALLS:
            arguments = parse_arguments(item.get("arguments", item.get("input")))
            return [Call(item["call_id"], item["name"], arguments)]
        return []

    def reply(self, text: str, calls: Sequence[Call]) -> list[Item]:
        items = [{"role": "assistant", "content": text}]
        for call in calls:
            head = {"type": "function_call", "call_id": call.id, "name": call.name}
            items.append({**head, "arguments": result_content(call.arguments)})
        return items

    def results(self, results: Sequence[tuple[Call, Any, bool]]) -> list[Item]:
        return [
            {
                "type": _ANSWERS[0],
                "call_id": call.id,
                "output": result_content(content, _INPUT_PARTS),
            }
            for call, content, _ in results
        ]

    def is_reply(self, item: Item) -> bool:
        if "role" in item:
            return super().is_reply(item)
        return not item["type"].endswith(("_output", "_response"))

    def width(self, item: Item) -> int:
        parts = item.get(_parts_key(item))
        return len(parts) or 1 if isinstance(parts, list) else 1

    def can_mark(self, item: Item, index: int) -> bool:
        if item.get("type", "message") not in ("message", _ANSWERS[0]) or self.is_reply(item):
            return False
        parts = item[_parts_key(item)] or ""
        return has_text(parts) if isinstance(parts, str) else parts[index]["type"] in _INPUT_PARTS

    def mark(self, draft: Draft, place: Place, ttl: str) -> None:
        item = draft.items[place[0]]
        self.part_list(item, _parts_key(item))[place[1]][self.marker_key] = self.marker(ttl)


def _parts_key(item: Item) -> str:
    return "output" if item.get("type") in _ANSWERS else "content"
