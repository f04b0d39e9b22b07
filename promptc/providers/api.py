"""What the writer needs from each API, with the answers that most of them share."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from promptc.artifact.layout import Block, Message, Place
from promptc.artifact.model import Artifact
from promptc.errors import RenderError
from promptc.providers.markers import Marker
from promptc.providers.media import Media
from promptc.providers.models import CacheRules
from promptc.providers.prefix import compact_json
from promptc.providers.tools import Tool, home_api

# A message, a part of one, or keyword arguments, in one API's form.
Item = dict[str, Any]
# In a marker's place, the index of the "message" that holds the tools.
TOOLS = -1


class Layout(NamedTuple):
    """What one render wrote."""

    messages: list[Message]
    # For each breakpoint that the render reached, the last block ahead of it.
    places: list[Place | None]
    # How many of the messages stand ahead of the history.
    split: int


class Call(NamedTuple):
    """A tool call that the model asked for."""

    id: str
    name: str
    arguments: Any


class Draft:
    """A request being written: its messages, the system's among them, and its tools."""

    def __init__(self) -> None:
        self.items: list[Item] = []
        self.tools: list[Item] = []
        # At most this many of the items are system messages.
        self.systems = 0
        # The application's own markers. They come off the copy, and go back on if they fit.
        self.found: list[Marker] = []
        # A call's id -> the index of the item that makes it, and of the one that answers it.
        self.calls: dict[str, int] = {}
        self.answers: dict[str, int] = {}


class Api:
    """One API's forms, for one model. A RenderError here is completed with the prompt's name."""

    name: str
    # The API whose messages it takes, and the one whose server tools it takes.
    form: str
    assistant = "assistant"
    system = "system"
    parts = "content"
    # Whether a message's content may be a bare string.
    takes_strings = True
    marker_key = "cache_control"
    # Keyword arguments that a parameter adds to, rather than replaces.
    containers: tuple[str, ...] = ()

    def __init__(self, rules: CacheRules) -> None:
        self.rules = rules if self.takes_markers(rules) else rules._replace(marker_limit=0)

    def takes_markers(self, rules: CacheRules) -> bool:
        return False

    # The prompt's own messages and settings.

    def select(self, layout: Layout, arguments: Item) -> Sequence[Message | None]:
        """The messages, with None for any that the provider already holds."""
        return layout.messages

    def message(self, role: str, blocks: Sequence[Block]) -> Item:
        role = self.assistant if role == "assistant" else self.system if role == "system" else role
        if not self.rules.marker_limit:
            blocks = _joined(blocks)
            if self.takes_strings and len(blocks) == 1 and isinstance(blocks[0], str):
                return {"role": role, "content": blocks[0]}
        parts = [self.text(b) if isinstance(b, str) else self.media(b.value) for b in blocks]
        return {"role": role, self.parts: parts}

    def text(self, text: str) -> Item:
        return {"type": "text", "text": text}

    def media(self, media: Media) -> Item:
        raise NotImplementedError

    def tools(self, tools: Sequence[Tool]) -> list[Item]:
        """A server tool goes only to its own API."""
        usable = ((tool, home_api(tool)) for tool in tools)
        return [
            dict(t) if home else self.tool(t) for t, home in usable if home in (None, self.form)
        ]

    def tool(self, tool: Tool) -> Item:
        raise NotImplementedError

    def arguments(self, artifact: Artifact) -> Item:
        """The model, the limit on output and its schema."""
        raise NotImplementedError

    def place_params(self, params: Item) -> Item:
        """`params`, with `max_tokens` and the like where this API has them."""
        return params

    def finish(self, arguments: Item, draft: Draft, end_ttl: str | None) -> None:
        """Adds the messages and tools. `end_ttl` is that of a conversation's end, if it is kept."""
        raise NotImplementedError

    def warm(self, arguments: Item) -> None:
        """Cuts the output to the least that is legal, leaving all that the prefix depends on."""
        raise NotImplementedError

    # Earlier turns.

    def adopt(self, messages: Sequence[Item], draft: Draft) -> None:
        """Adds copies of a history's messages, less their markers and what would be rejected."""
        # This runs over every turn of every request, so a message of plain text takes no call.
        append, adopt_one, key = draft.items.append, self.adopt_one, self.parts
        assistant, model = self.assistant, self.text("")
        size, kind = len(model), model.get("type")
        for message in messages:
            role = message.get("role")
            if (role == "user" or role == assistant) and len(message) == 2:
                content = message.get(key)
                if type(content) is list:
                    if (
                        len(content) == 1
                        and type(part := content[0]) is dict
                        and len(part) == size
                        and (text := part.get("text"))
                        and not text.isspace()
                        and part.get("type") == kind
                    ):
                        append({"role": role, key: [part.copy()]})
                        continue
                elif type(content) is str and self.takes_strings and content.strip():
                    append(message.copy())
                    continue
            elif role == "system":
                draft.systems += 1
            adopt_one(message, draft)

    def adopt_one(self, message: Item, draft: Draft) -> None:
        raise NotImplementedError

    def calls(self, item: Item) -> list[Call]:
        """The calls in a message that the application must answer."""
        raise NotImplementedError

    def reply(self, text: str, calls: Sequence[Call]) -> list[Item]:
        """What another API's model said, in this API's form."""
        raise NotImplementedError

    def results(self, results: Sequence[tuple[Call, Any, bool]]) -> list[Item]:
        """The answers to one reply's calls, from each call, its content, and whether it failed."""
        raise NotImplementedError

    def without_thinking(self, item: Item) -> Item:
        return item

    def is_reply(self, item: Item) -> bool:
        return item.get("role") == self.assistant

    # Markers.

    def width(self, item: Item) -> int:
        """How many positions a message takes in a marker's look-back."""
        content = item.get(self.parts)
        return len(content) if isinstance(content, list) else 1

    def can_mark(self, item: Item, index: int) -> bool:
        return False

    def automatic_ttl(self, params: Item, end_ttl: str | None) -> str | None:
        """The TTL of the marker that the provider itself will put at the end, if it will."""
        return None

    def marker(self, ttl: str) -> Item:
        return {"type": "ephemeral", "ttl": ttl} if ttl == "1h" else {"type": "ephemeral"}

    def mark(self, draft: Draft, place: Place, ttl: str) -> None:
        """Called for the last place first."""
        if place[0] == TOOLS:
            parts = draft.tools
        else:
            parts = self.part_list(draft.items[place[0]], self.parts)
        parts[place[1]][self.marker_key] = self.marker(ttl)

    def part_list(self, item: Item, key: str) -> list[Item]:
        if isinstance(item[key], str):
            item[key] = [self.text(item[key])]
        parts: list[Item] = item[key]
        return parts

    def unmark(self, part: Item, place: Place, draft: Draft) -> None:
        for key in ("cache_control", "prompt_cache_breakpoint"):
            if marker := part.pop(key, None):
                draft.found.append(Marker(place, self.rules.ttl(marker.get("ttl")) or "", "found"))

    def adopt_tools(self, tools: list[Item], draft: Draft) -> None:
        """Takes the tools that a keyword gave, in this API's own form."""
        draft.tools = tools
        for index, tool in enumerate(tools):
            self.unmark(tool, (TOOLS, index), draft)

    # What several APIs reject.

    def split_system(self, draft: Draft) -> tuple[list[Item], list[Item]]:
        """The parts of the opening system messages, and the turns, which are checked."""
        items, count = draft.items, self.check_turns(draft)
        parts = [part for item in items[:count] for part in self.part_list(item, self.parts)]
        return parts, items[count:]

    def check_turns(self, draft: Draft) -> int:
        """Refuses an order of roles that the model rejects. Gives the index of the first turn."""
        items, claude = draft.items, self.rules.family == "claude"
        count = next((i for i, item in enumerate(items) if item["role"] != "system"), None)
        if count is None:
            raise RenderError("it has no user message, and a request needs one")
        roles = [item["role"] for item in items] if draft.systems > count else []
        for index in range(count, len(roles)):
            if roles[index] != "system":
                continue
            if not self.rules.system_turns:
                raise RenderError(f"{self.rules.name} takes system text only ahead of all turns")
            if claude and (roles[index - 1] == "assistant" or roles[index + 1 :][:1] == ["user"]):
                raise RenderError(
                    "a later system message must follow a user turn, and be last or precede a reply"
                )
        if claude and items[-1]["role"] == "assistant":
            self._check_prefill(items[-1])
        return count

    def _check_prefill(self, item: Item) -> None:
        content = item.get(self.parts) or ""
        # A turn that paused on a server tool's block is sent back as it is.
        text = content if isinstance(content, str) else content[-1].get("text")
        if text is not None and not self.rules.prefill:
            raise RenderError(f"{self.rules.name} needs a user turn or a tool result to come last")
        if text and text[-1].isspace():
            raise RenderError("a last assistant message cannot end in whitespace")


def _joined(blocks: Sequence[Block]) -> list[Block]:
    joined: list[Block] = []
    for block in blocks:
        if joined and isinstance(block, str) and isinstance(joined[-1], str):
            joined[-1] += block
        else:
            joined.append(block)
    return joined


def merge_turns(items: list[Item], key: str) -> list[Item]:
    """The items, with neighbours of one role made into one message."""
    merged: list[Item] = []
    for item in items:
        if merged and merged[-1]["role"] == item["role"]:
            merged[-1][key] += item[key]
        else:
            merged.append(item)
    return merged


def has_text(text: str) -> bool:
    return bool(text) and not text.isspace()


def text_of(content: Any) -> str:
    """The text in a string or a list of parts, less any thoughts."""
    if not isinstance(content, list):
        return content or ""
    return "".join(part.get("text") or "" for part in content if not part.get("thought"))


# A part's type -> the keys that can hold its payload, the payload's type, and its other keys.
_PARTS: dict[str, tuple[tuple[str, ...], type, tuple[str, ...]]] = {
    "text": (("text",), str, ("citations",)),
    "image": (("source",), dict, ("transformations",)),
    "document": (("source",), dict, ("title", "context", "citations")),
    "search_result": (("content",), list, ("source", "title", "citations")),
    "tool_reference": (("tool_name",), str, ()),
    "input_text": (("text",), str, ()),
    "input_image": (("image_url", "file_id"), str, ("detail",)),
    "input_file": (("file_data", "file_id", "file_url"), str, ("filename", "detail")),
}


def result_content(content: Any, part_types: tuple[str, ...] = ()) -> Any:
    """A tool's result as text, unless it is a list of parts of those types."""
    parts = content if isinstance(content, list) else ()
    if parts and all(_is_part(part, part_types) for part in parts):
        return content
    return content if isinstance(content, str) else compact_json(content)


def _is_part(part: Any, part_types: tuple[str, ...]) -> bool:
    """A tool's own records can have a `type` such as "document" too."""
    if not (isinstance(part, dict) and part.get("type") in part_types):
        return False
    payloads, kind, others = _PARTS[part["type"]]
    allowed = {"type", "cache_control", "prompt_cache_breakpoint", *payloads, *others}
    return part.keys() <= allowed and any(isinstance(part.get(key), kind) for key in payloads)


def parse_arguments(text: str | None) -> Any:
    """A model can write broken JSON, which stays text for the tool to refuse."""
    try:
        return json.loads(text or "{}")
    except ValueError:
        return text


def as_object(arguments: Any) -> Any:
    return arguments if isinstance(arguments, dict) else {"input": arguments}


def pick(source: Mapping[str, Any], *keys: str) -> Item:
    return {key: source[key] for key in keys if key in source}


def least_output(thinking: Mapping[str, Any] | None) -> int:
    """The lowest limit on output that Claude takes with this `thinking`, short of none."""
    return int((thinking or {}).get("budget_tokens", 0)) + 1
