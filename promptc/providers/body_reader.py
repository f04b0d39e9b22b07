"""Reads any API's request body, as sent or as given to its SDK, into a CacheView.

The APIs differ more in names than in shape, and gateways mix them, so one walk reads them all.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from promptc.errors import PromptcError
from promptc.providers.cache_view import Block, CacheView, Setting
from promptc.providers.models import CacheRules, cache_settings, rules_for
from promptc.providers.table import FAMILIES
from promptc.providers.tools import tool_level

_MARKERS = ("cache_control", "prompt_cache_breakpoint")
SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
TURN_KEYS = ("messages", "input", "contents")
_STORED = ("cached_content", "cachedContent", "previous_response_id", "conversation")
_DECLARATIONS = ("function_declarations", "functionDeclarations")
_ROLES = {"developer": "system", "model": "assistant", "function": "tool"}

# A part's "type", or its key where parts have no type -> its kind.
_KINDS = {
    name: kind
    for kind, names in {
        "text": "text input_text output_text",
        "tool_use": "tool_use toolUse function function_call functionCall custom_tool_call",
        "tool_result": "tool_result toolResult function_call_output custom_tool_call_output"
        " function_response functionResponse",
        "thinking": "thinking redacted_thinking reasoning reasoningContent thought",
        "image": "image image_url input_image inline_data inlineData file_data fileData",
        "document": "document file input_file",
        "audio": "audio input_audio",
    }.items()
    for name in names.split()
}

# Every key of a body that reading it depends on, but for its system text and turns.
FRAME_KEYS = tuple(
    dict.fromkeys(
        (
            *("model", "modelId", "tools", "cache_control", "prompt_cache_options", *_STORED),
            *("config", "extra_body", "toolConfig", "additionalModelRequestFields"),
            *(
                path.split(".")[0]
                for it in FAMILIES.values()
                for path in it.get("invalidation", ())
            ),
        )
    )
)

_AHEAD = Block("", "", "", "", "")
_rules_for = lru_cache(maxsize=256)(rules_for)


class BodyError(PromptcError):
    """What was given is not the body of a request."""


def read_body(body: Any, rules: CacheRules | None = None) -> CacheView:
    """The rules are those of the model that the body names, unless given. Raises BodyError."""
    fields = dict(_fields(_object(body, "the body"), ""))
    turns = next((fields[key] for key in TURN_KEYS if key in fields), None)
    if turns is None and not any(key in fields for key in SYSTEM_KEYS):
        raise BodyError(f"the body has none of {', '.join(TURN_KEYS)}")

    def value(*keys: str) -> Any:
        return next((fields[key][1] for key in keys if key in fields), None)

    model = value("model", "modelId")
    if isinstance(model, str) and "embed" in model:
        raise BodyError("it asks for embeddings, which are not cached")
    # Gemini's and Bedrock's wire formats keep the model in the URL.
    usual = "gemini/" if "contents" in fields else "openai/" if "input" in fields else ""
    rules = rules or _rules_for(model if isinstance(model, str) else usual and usual + "unnamed")
    options = _object(value("prompt_cache_options") or {}, "prompt_cache_options")
    reader = _Reader(rules, str(options.get("ttl") or (*rules.ttls, "5m")[0]))
    reader.settings.append(Setting("model", "tools", model))
    for path, setting in sorted(cache_settings(rules, body).items()):
        reader.settings.append(Setting(path, rules.invalidation[path], setting))
    if "tools" in fields:
        reader.tools(*fields["tools"])
    for key in SYSTEM_KEYS:
        if key in fields:
            reader.system(*fields[key])
    if turns:
        reader.turns(*turns)

    automatic = None
    if control := value("cache_control"):
        automatic = reader.ttl(control)
    elif rules.family == "gpt" and rules.marker_limit and options.get("mode") != "explicit":
        automatic = reader.default_ttl
    stored = value(*_STORED)
    stored = str(stored) if stored else None
    return CacheView(rules, reader.blocks, reader.settings, automatic, stored, reader.default_ttl)


class Section(NamedTuple):
    blocks: list[Block]
    settings: list[Setting]
    # The TTL of a marker that stands first, and so belongs to the block ahead of the section.
    marks_previous: str | None


def read_section(frame: CacheView, key: str, index: int | None, value: Any, level: str) -> Section:
    """Reads `body[key]`, or one turn of it, so that what requests share can be read only once.

    `frame` is the view of the body's FRAME_KEYS, and `level` that of the block ahead.
    """
    if index is not None and (block := _plain_turn(frame, f"{key}[{index}]", value)):
        return Section([block], [], None)
    reader = _Reader(frame.rules, frame.default_ttl, level)
    reader.blocks.append(_AHEAD)
    if key in SYSTEM_KEYS:
        reader.system(key, value)
    elif index is None:
        reader.turns(key, value)
    else:
        reader.turn(f"{key}[{index}]", value)
    return Section(reader.blocks[1:], reader.settings, reader.blocks[0].marker)


def _plain_turn(frame: CacheView, path: str, turn: Any) -> Block | None:
    """A short cut for the commonest turn: a user's or the model's, of one text."""
    if type(turn) is not dict or len(turn) != 2 or turn.get("role") not in ("user", "assistant"):
        return None
    text, ttl, path = turn.get("content"), None, f"{path}.content"
    if type(text) is list and len(text) == 1 and type(part := text[0]) is dict:
        marker = part.get("cache_control")
        if part.get("type") != "text" or len(part) != (3 if marker else 2):
            return None
        text, path = part.get("text"), f"{path}[0].text"
        ttl = _ttl(marker, frame.default_ttl) if marker else None
    if not (text and type(text) is str):
        return None
    return Block(path, "messages", turn["role"], "text", text, True, ttl)


def _ttl(marker: Any, default: str) -> str:
    return str((isinstance(marker, dict) and marker.get("ttl")) or default)


def _fields(body: Mapping[str, Any], at: str) -> Iterator[tuple[str, tuple[str, Any]]]:
    """Each key with its path and value, those that an SDK or Converse nests included."""
    for key, value in body.items():
        if key in ("config", "extra_body", "toolConfig") and isinstance(value, dict):
            yield from _fields(value, f"{at}{key}.")
        elif value is not None:
            yield key, (at + key, value)


class _Reader:
    def __init__(self, rules: CacheRules, default_ttl: str, level: str = "tools") -> None:
        self.rules = rules
        self.default_ttl = default_ttl
        self.blocks: list[Block] = []
        self.settings: list[Setting] = []
        self._level = level
        self._opens = False

    def ttl(self, marker: Any) -> str:
        return _ttl(marker, self.default_ttl)

    def tools(self, path: str, tools: Any) -> None:
        for at, tool in _items(path, tools):
            tool = _object(tool, at)
            if key := next(filter(tool.get, _DECLARATIONS), None):
                self.tools(f"{at}.{key}", tool[key])
                continue
            if tool_level(self.rules, {"type": str(tool.get("type"))}) == "system":
                self.settings.append(Setting(at, "system", _bare(tool)))
            elif "cachePoint" not in tool and not tool.get("defer_loading"):
                definition = _object(tool.get("function") or tool.get("toolSpec") or tool, at)
                self._add(at, "", "tool", _bare(definition))
                self._mark(definition)
            self._mark(tool)

    def system(self, path: str, content: Any) -> None:
        self._level, self._opens = "system", True
        if isinstance(content, dict) and "parts" in content:
            path, content = f"{path}.parts", content["parts"]
        self._content(path, "system", content)

    def turns(self, path: str, turns: Any) -> None:
        for at, turn in _items(path, turns):
            self.turn(at, turn)

    def turn(self, at: str, turn: Any) -> None:
        fields = turn if isinstance(turn, dict) else {}
        key = next((key for key in ("content", "parts") if key in fields), None)
        is_message = "role" in fields or (key and fields.get("type") in (None, "message"))
        # What Responses lists beside its messages is the model's, unless it answers a call.
        role = str(fields.get("role") or ("assistant" if "type" in fields else "user"))
        role = _ROLES.get(role, role)
        opening = role == "system" and self._level != "messages"
        self._level, self._opens = "system" if opening else "messages", True
        if is_message:
            self._message(at, role, fields, key or "content")
        else:
            self._part(at, role, turn)

    def _message(self, path: str, role: str, message: Mapping[str, Any], key: str) -> None:
        if role == "tool" and key == "content":
            self._add(path, role, "tool_result", _bare(message, key, "role"))
        if thought := message.get("reasoning_content"):
            self._add(f"{path}.reasoning_content", role, "thinking", str(thought))
        for name in ("thinking_blocks", key, "tool_calls"):
            if content := message.get(name):
                self._content(f"{path}.{name}", role, content)
        self._mark(message)

    def _content(self, path: str, role: str, content: Any) -> None:
        for at, part in _items(path, content):
            self._part(at, role, part)

    def _part(self, path: str, role: str, part: Any) -> None:
        if isinstance(part, str):
            self._add(path, role, "text", part)
            return
        part = _object(part, path)
        if "cachePoint" not in part:
            name = str(part.get("type") or _untyped_name(part))
            kind = _KINDS.get(name, name)
            if kind == "text" and isinstance(text := part.get("text"), str):
                self._add(f"{path}.text", role, kind, text)
            elif kind == "tool_result":
                self._result(path, part, name)
            elif kind == "text":
                raise BodyError(f"{path}.text is not a string")
            else:
                self._add(path, role, kind, _bare(part))
                self._note_media(kind, part)
        self._mark(part)

    def _result(self, path: str, part: Mapping[str, Any], name: str) -> None:
        if isinstance(part.get(name), dict):
            path, part = f"{path}.{name}", part[name]
        key = "output" if "output" in part else "content"
        said = isinstance(part.get(key), str | list)
        self._add(path, "tool", "tool_result", _bare(part, key) if said else _bare(part))
        if said:
            self._content(f"{path}.{key}", "tool", part[key])

    def _note_media(self, kind: str, part: Mapping[str, Any]) -> None:
        """Claude's prefix also depends on whether there are any images, and any citations."""
        if self.rules.family != "claude":
            return
        citations = part.get("citations")
        if kind == "image":
            setting = Setting("images", "messages", True)
        elif isinstance(citations, dict) and citations.get("enabled"):
            setting = Setting("citations", "system", True)
        else:
            return
        if setting not in self.settings:
            self.settings.append(setting)

    def _add(self, path: str, role: str, kind: str, value: Any) -> None:
        self.blocks.append(Block(path, self._level, role, kind, value, self._opens))
        self._opens = False

    def _mark(self, holder: Mapping[str, Any]) -> None:
        """Puts the marker that `holder` has, if any, on the last block read."""
        for key in (*_MARKERS, "cachePoint"):
            if holder.get(key) and self.blocks:
                self.blocks[-1] = self.blocks[-1]._replace(marker=self.ttl(holder[key]))


def _untyped_name(part: Mapping[str, Any]) -> str:
    if part.get("thought"):
        return "thought"
    keys = [key for key, value in part.items() if value is not None]
    return next((key for key in keys if key in _KINDS and key != "thought"), "".join(keys[:1]))


def _items(path: str, value: Any) -> list[tuple[str, Any]]:
    """The items of a list with their paths. SDKs also take one item without the list."""
    if isinstance(value, list | tuple):
        return [(f"{path}[{index}]", item) for index, item in enumerate(value)]
    return [(path, value)]


def _object(value: Any, path: str) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise BodyError(f"{path} is not an object")
    return value


def _bare(part: Mapping[str, Any], *without: str) -> dict[str, Any]:
    return {
        key: value
        for key, value in part.items()
        if value is not None and key not in _MARKERS and key not in without
    }
