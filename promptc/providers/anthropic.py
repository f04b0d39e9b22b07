"""Anthropic's Messages API, which Bedrock's InvokeModel and Vertex also speak."""

from collections.abc import Sequence
from typing import Any

from promptc.artifact.layout import Place
from promptc.artifact.model import Artifact
from promptc.providers.api import (
    Api,
    Call,
    Draft,
    Item,
    as_object,
    has_text,
    least_output,
    result_content,
)
from promptc.providers.faults import forces_tool
from promptc.providers.media import Media
from promptc.providers.models import CacheRules
from promptc.providers.plain import plain
from promptc.providers.tools import Tool

_THINKING = ("thinking", "redacted_thinking")
_UNMARKABLE = (*_THINKING, "fallback", "mcp_tool_listing")
_RESULT_PARTS = ("text", "image", "document", "search_result", "tool_reference")


class Anthropic(Api):
    name = form = "anthropic"
    containers = ("output_config", "extra_body")

    def takes_markers(self, rules: CacheRules) -> bool:
        return rules.family == "claude"

    def media(self, media: Media) -> Item:
        if media.url:
            source = {"type": "url", "url": media.url}
        elif media.file_id:
            source = {"type": "file", "file_id": media.file_id}
        elif media.is_text:
            source = {"type": "text", "media_type": "text/plain", "data": media.data.decode()}
        else:
            source = {"type": "base64", "media_type": media.media_type, "data": media.base64()}
        return {"type": "image" if media.is_image else "document", "source": source}

    def tool(self, tool: Tool) -> Item:
        return dict(tool)

    def arguments(self, artifact: Artifact) -> Item:
        arguments: Item = {"model": self.rules.name, "max_tokens": artifact.max_tokens}
        if (schema := artifact.output_schema) is not None:
            arguments["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        if self.rules.provider == "bedrock" and self.rules.tokenizer == "claude-legacy":
            # Before 4.7, Claude on Bedrock takes only this version, which the SDK no longer sends.
            arguments["extra_body"] = {"anthropic_version": "bedrock-2023-05-31"}
        return arguments

    def finish(self, arguments: Item, draft: Draft, end_ttl: str | None) -> None:
        system, turns = self.split_system(draft)
        if draft.tools:
            arguments["tools"] = draft.tools
        if system:
            whole = len(system) == 1 and not self.rules.marker_limit
            arguments["system"] = system[0]["text"] if whole else system
        arguments["messages"] = turns

    def warm(self, arguments: Item) -> None:
        least = least_output(arguments.get("thinking"))
        must_answer = (
            least > 1
            or arguments.get("stream")
            or "format" in arguments.get("output_config", ())
            or forces_tool(arguments)
        )
        arguments["max_tokens"] = least if must_answer else 0

    def adopt_one(self, message: Item, draft: Draft) -> None:
        role, content, index = message["role"], message["content"], len(draft.items)
        if role not in ("user", "assistant", "system"):
            raise TypeError
        if isinstance(content, str):
            draft.items += [{"role": role, "content": content}] if has_text(content) else []
            return
        blocks: list[Item] = []
        for block in content:
            block = plain(block)
            kind = block["type"]
            if kind == "text":
                if not (text := block["text"]) or text.isspace():
                    continue
            elif kind == "tool_use":
                draft.calls[block["id"]] = index
            elif kind == "tool_result":
                draft.answers[block["tool_use_id"]] = index
                if type(block.get("content")) is list:
                    self._tidy_result(block, (index, len(blocks)), draft)
            if "cache_control" in block:
                self.unmark(block, (index, len(blocks)), draft)
            blocks.append(block)
        if blocks:
            draft.items.append({"role": role, "content": blocks})

    def _tidy_result(self, block: Item, place: Place, draft: Draft) -> None:
        block["content"] = [part for part in block["content"] if has_text(part.get("text", "."))]
        for part in block["content"]:
            self.unmark(part, place, draft)

    def calls(self, item: Item) -> list[Call]:
        blocks = item["content"] if isinstance(item["content"], list) else ()
        uses = (block for block in blocks if block["type"] == "tool_use")
        return [Call(b["id"], b["name"], b["input"]) for b in uses]

    def reply(self, text: str, calls: Sequence[Call]) -> list[Item]:
        uses = (
            {
                "type": "tool_use",
                "id": call.id,
                "name": call.name,
                "input": as_object(call.arguments),
            }
            for call in calls
        )
        return [{"role": "assistant", "content": [self.text(text), *uses]}]

    def results(self, results: Sequence[tuple[Call, Any, bool]]) -> list[Item]:
        blocks = []
        for call, content, failed in results:
            content = result_content(content, _RESULT_PARTS)
            block = {"type": "tool_result", "tool_use_id": call.id, "content": content}
            # An error with no content is rejected.
            blocks.append(
                block | {"content": content or "Error", "is_error": True} if failed else block
            )
        return [{"role": "user", "content": blocks}]

    def without_thinking(self, item: Item) -> Item:
        if isinstance(item["content"], str):
            return item
        return {**item, "content": [b for b in item["content"] if b["type"] not in _THINKING]}

    def can_mark(self, item: Item, index: int) -> bool:
        content = item["content"]
        return isinstance(content, str) or content[index]["type"] not in _UNMARKABLE

    def automatic_ttl(self, params: Item, end_ttl: str | None) -> str | None:
        automatic = params.get("cache_control")
        return self.rules.ttl(automatic.get("ttl")) if automatic else None
