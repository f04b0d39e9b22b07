"""Amazon Bedrock's Converse API."""

from collections.abc import Sequence
from typing import Any

from promptc.artifact.layout import Place
from promptc.artifact.model import Artifact
from promptc.errors import RenderError
from promptc.providers.api import (
    TOOLS,
    Api,
    Call,
    Draft,
    Item,
    as_object,
    has_text,
    least_output,
    merge_turns,
    pick,
    result_content,
    text_of,
)
from promptc.providers.markers import Marker
from promptc.providers.media import Media
from promptc.providers.models import CacheRules
from promptc.providers.plain import plain
from promptc.providers.prefix import compact_json
from promptc.providers.tools import Tool

_DOCUMENT_NAME = "document"
_TEXT_FORMATS = {"text/csv": "csv", "text/html": "html", "text/markdown": "md"}


class Bedrock(Api):
    name = form = "bedrock"
    takes_strings = False
    containers = ("inferenceConfig", "toolConfig", "outputConfig")

    def takes_markers(self, rules: CacheRules) -> bool:
        return rules.family in ("claude", "nova")

    def text(self, text: str) -> Item:
        return {"text": text}

    def media(self, media: Media) -> Item:
        if not (media.data or media.url.startswith("s3://")):
            raise RenderError("Converse takes an image or a document as bytes or an s3:// URL")
        source: Item = {"bytes": media.data} if media.data else {"s3Location": {"uri": media.url}}
        family, _, kind = media.media_type.partition("/")
        if media.is_image:
            return {"image": {"format": kind, "source": source}}
        kind = _TEXT_FORMATS.get(media.media_type, "txt") if family == "text" else kind
        return {"document": {"format": kind, "name": _DOCUMENT_NAME, "source": source}}

    def tool(self, tool: Tool) -> Item:
        spec = {**pick(tool, "name", "description"), "inputSchema": {"json": tool["input_schema"]}}
        return {"toolSpec": spec | pick(tool, "strict")}

    def arguments(self, artifact: Artifact) -> Item:
        arguments: Item = {
            "modelId": self.rules.name,
            "inferenceConfig": {"maxTokens": artifact.max_tokens},
        }
        if artifact.output_schema is not None:
            schema = {"schema": compact_json(artifact.output_schema), "name": "output"}
            text_format = {"type": "json_schema", "structure": {"jsonSchema": schema}}
            arguments["outputConfig"] = {"textFormat": text_format}
        return arguments

    def place_params(self, params: Item) -> Item:
        if "max_tokens" in params:
            params.setdefault("inferenceConfig", {})["maxTokens"] = params.pop("max_tokens")
        if "tools" in params.get("toolConfig", ()):
            params["tools"] = params["toolConfig"].pop("tools")
        return params

    def finish(self, arguments: Item, draft: Draft, end_ttl: str | None) -> None:
        system, turns = self.split_system(draft)
        if turns[0]["role"] != "user":
            raise RenderError("Converse needs the first turn to be the user's")
        if draft.tools:
            arguments.setdefault("toolConfig", {})["tools"] = draft.tools
        elif draft.calls:
            raise RenderError("Converse takes tool calls in the history only if there are tools")
        if system:
            arguments["system"] = system
        arguments["messages"] = merge_turns(turns, "content")
        _name_documents(arguments["messages"])

    def warm(self, arguments: Item) -> None:
        thinking = arguments.get("additionalModelRequestFields", {}).get("thinking")
        arguments["inferenceConfig"]["maxTokens"] = least_output(thinking)

    def adopt_one(self, message: Item, draft: Draft) -> None:
        role, content, index = message["role"], plain(message["content"]), len(draft.items)
        if role not in ("user", "assistant", "system") or "tool_calls" in message:
            raise TypeError
        blocks = self._unmarked(
            [{"text": content}] if isinstance(content, str) else content, index, draft
        )
        for block in blocks:
            if "type" in block:
                raise TypeError
            if "toolUse" in block:
                draft.calls[block["toolUse"]["toolUseId"]] = index
            elif result := block.get("toolResult"):
                draft.answers[result["toolUseId"]] = index
                result["content"] = [p for p in result["content"] if has_text(p.get("text", "."))]
        if blocks:
            draft.items.append({"role": role, "content": blocks})

    def adopt_tools(self, tools: list[Item], draft: Draft) -> None:
        draft.tools = self._unmarked(tools, TOOLS, draft)

    def _unmarked(self, blocks: list[Item], index: int, draft: Draft) -> list[Item]:
        kept: list[Item] = []
        for block in blocks:
            if "cachePoint" not in block:
                kept += [block] if has_text(block.get("text", ".")) else []
            elif kept and (ttl := self.rules.ttl(block["cachePoint"].get("ttl"))):
                draft.found.append(Marker((index, len(kept) - 1), ttl, "found"))
        return kept

    def calls(self, item: Item) -> list[Call]:
        blocks = item["content"] if isinstance(item["content"], list) else ()
        uses = (block["toolUse"] for block in blocks if "toolUse" in block)
        own = (use for use in uses if use.get("type") != "server_tool_use")
        return [Call(u["toolUseId"], u["name"], u["input"]) for u in own]

    def reply(self, text: str, calls: Sequence[Call]) -> list[Item]:
        uses = (
            {
                "toolUse": {
                    "toolUseId": call.id,
                    "name": call.name,
                    "input": as_object(call.arguments),
                }
            }
            for call in calls
        )
        return [{"role": "assistant", "content": [self.text(text), *uses]}]

    def results(self, results: Sequence[tuple[Call, Any, bool]]) -> list[Item]:
        blocks = []
        for call, content, failed in results:
            text = result_content(content) or ("Error" if failed else "")
            result = {"toolUseId": call.id, "content": [self.text(text)]}
            blocks.append({"toolResult": result | ({"status": "error"} if failed else {})})
        return [{"role": "user", "content": blocks}]

    def without_thinking(self, item: Item) -> Item:
        return {**item, "content": [b for b in item["content"] if "reasoningContent" not in b]}

    def can_mark(self, item: Item, index: int) -> bool:
        block = item["content"][index]
        if "document" in block:
            return bool(block["document"].get("format") == "pdf")
        return "reasoningContent" not in block

    def mark(self, draft: Draft, place: Place, ttl: str) -> None:
        blocks = draft.tools if place[0] == TOOLS else draft.items[place[0]]["content"]
        # A model with only one TTL may reject the field.
        point = {"type": "default"} if ttl == "5m" else {"type": "default", "ttl": ttl}
        blocks.insert(place[1] + 1, {"cachePoint": point})


def _name_documents(messages: list[Item]) -> None:
    """Numbers the documents that the prompt placed, since no two may have the same name."""
    count = 0
    for message in messages:
        for document in (block["document"] for block in message["content"] if "document" in block):
            if not text_of(message["content"]):
                raise RenderError("Converse needs some text in a message that holds a document")
            if document["name"] == _DOCUMENT_NAME:
                count += 1
                document["name"] += f" {count}"
