"""Reads tools in any provider's form into one canonical form, and checks them.

A canonical tool is Anthropic's: `name`, `description`, `input_schema` and options such as `strict`.
A server tool has no `input_schema`, and stays as it was written.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

from promptc.providers.models import CacheRules

Tool = Mapping[str, Any]

_SCHEMA_KEYS = (
    *("input_schema", "inputSchema", "parameters"),
    *("parameters_json_schema", "parametersJsonSchema"),
)
_OPTIONS = ("allowed_callers", "defer_loading", "eager_input_streaming", "input_examples", "strict")
_LISTS = ("tools", "function_declarations", "functionDeclarations")
_GEMINI_TOOLS = (
    *("google_search", "googleSearch", "code_execution", "codeExecution", "url_context"),
    *("urlContext", "google_maps", "googleMaps", "file_search", "fileSearch", "retrieval"),
)
# Keywords whose values are data, and keywords that map names to schemas.
_DATA = ("const", "default", "enum", "examples")
_NAMED = ("properties", "$defs", "definitions", "patternProperties", "dependentSchemas")
MAX_SCHEMA_DEPTH = 100


class ToolError(ValueError):
    """A tool or a schema that no provider would accept. `name` is the tool's, where it has one."""

    def __init__(self, message: str, name: str | None = None) -> None:
        super().__init__(message)
        self.name = name


def read_tools(document: Any) -> list[Tool]:
    """The canonical tools in one tool, a list of them, or what MCP's `tools/list` gives."""
    if isinstance(document, list):
        return [tool for item in document for tool in read_tools(item)]
    if not isinstance(document, Mapping):
        raise ToolError(f"a tool is an object with a name, not {type(document).__name__}")
    if "name" not in document and "type" not in document:
        for key in (*_LISTS, "result"):
            if key in document:
                return read_tools(document[key])
    return [_canonical(document)]


def _canonical(tool: Tool) -> Tool:
    if tool.get("type") not in (None, "function", "custom") or _is_server_form(tool):
        if not isinstance(tool.get("type", ""), str) or not isinstance(tool.get("name", ""), str):
            raise ToolError("a tool's type and name are strings")
        return {key: tool[key] for key in sorted(tool) if key != "cache_control"}
    inner = tool.get("function", tool.get("toolSpec"))
    tool = {**tool, **inner} if isinstance(inner, Mapping) else tool
    name, description = tool.get("name"), tool.get("description")
    if not isinstance(name, str) or not name:
        raise ToolError("a tool needs a name")
    if not re.fullmatch(r"[a-zA-Z0-9_.:-]{1,128}", name):
        raise ToolError(f"tool {name!r}: a name is 1 to 128 letters, digits, _ or -", name)
    if not isinstance(description, str | None):
        raise ToolError(f"tool {name!r}: its description must be a string", name)
    schema = next((tool[key] for key in _SCHEMA_KEYS if tool.get(key) is not None), None)
    for key in tool if schema is None else ():
        # Taken for a tool with no arguments, a misspelt key would go unnoticed.
        if key not in _SCHEMA_KEYS and re.match("input_?s|schema|param|arg", str(key).lower()):
            raise ToolError(f"tool {name!r}: {key} should be input_schema", name)
    if isinstance(schema, Mapping) and list(schema) == ["json"]:
        schema = schema["json"]
    try:
        schema = check_schema({"properties": {}} if schema in (None, {}) else schema)
    except ToolError as error:
        raise ToolError(f"tool {name!r}: {error}", name) from None
    if schema.get("type", "object") != "object":
        raise ToolError(f'tool {name!r}: its schema must have "type": "object"', name)
    return {
        "name": name,
        **({"description": description} if description else {}),
        "input_schema": {"type": "object", **schema},
        **{key: tool[key] for key in _OPTIONS if tool.get(key) not in (None, False)},
    }


def _is_server_form(tool: Tool) -> bool:
    free_text = tool.get("type") == "custom" and "input_schema" not in tool
    return free_text or any(key in tool for key in (*_GEMINI_TOOLS, "systemTool"))


def check_schema(schema: Any) -> dict[str, Any]:
    """A valid JSON Schema with its keywords in one order; `properties` keep the author's."""
    import json

    import jsonschema_rs

    if not isinstance(schema, Mapping):
        raise ToolError(f"a schema is an object, not {type(schema).__name__}")
    try:
        ordered: dict[str, Any] = _ordered(schema, 0)
        json.dumps(ordered, allow_nan=False)
        # Only the drafts that the library holds are named to it, so it never fetches anything.
        older = re.fullmatch(
            r"http://json-schema.org/draft-0[467]/schema#?", str(schema.get("$schema"))
        )
        jsonschema_rs.meta.validate({k: v for k, v in ordered.items() if older or k != "$schema"})
    except jsonschema_rs.ValidationError as error:
        place = "/".join(map(str, error.instance_path)) or "the top"
        raise ToolError(f"the schema is not valid at {place}: {error.message}") from None
    except (TypeError, ValueError) as error:
        raise ToolError(f"the schema cannot be sent: {error}") from None
    return ordered


def _ordered(schema: Any, depth: int) -> Any:
    if depth > MAX_SCHEMA_DEPTH:
        raise ValueError(f"it is nested more than {MAX_SCHEMA_DEPTH} deep")
    if isinstance(schema, list):
        return [_ordered(item, depth + 1) for item in schema]
    if not isinstance(schema, Mapping):
        return schema
    ordered = {}
    for key in sorted(schema, key=lambda key: (key != "type", key)):
        value = schema[key]
        if key in _NAMED and isinstance(value, Mapping):
            names = value if key == "properties" else sorted(value)
            ordered[key] = {name: _ordered(value[name], depth + 1) for name in names}
        else:
            ordered[key] = value if key in _DATA else _ordered(value, depth + 1)
    return ordered


def tool_name(tool: Tool) -> str:
    """A canonical tool's name. A server tool with none goes by its server or its type."""
    keys = ("name", "server_label", "mcp_server_name", "type")
    return str(next((tool[key] for key in keys if key in tool), None) or min(tool))


def home_api(tool: Tool) -> str | None:
    """The API that a server tool belongs to; None for a tool that the application runs."""
    if "input_schema" in tool:
        return None
    if "type" not in tool:
        return "bedrock" if "systemTool" in tool else "gemini"
    kind = tool["type"]
    anthropic = kind[-8:].isdigit() or kind.startswith(("mcp_toolset", "tool_search_tool"))
    return "anthropic" if anthropic else "openai_responses"


def sort_tools(tools: Iterable[Tool]) -> tuple[Tool, ...]:
    """Canonical tools by name. The same tool twice counts once; two of one name are an error."""
    ordered = sorted(tools, key=tool_name)
    for first, second in pairwise(ordered):
        if tool_name(first) == tool_name(second) and first != second:
            raise ToolError(f"two different tools are named {tool_name(first)!r}", tool_name(first))
    return tuple({tool_name(tool): tool for tool in ordered}.values())


def tool_level(rules: CacheRules, tool: Tool) -> str | None:
    """The first level that is lost when this tool comes, goes or changes."""
    home = home_api(tool)
    deferred = tool.get("defer_loading") and rules.api in ("anthropic", "openai_responses")
    if deferred or (home and home not in rules.apis):
        return None
    web = home == "anthropic" and tool["type"].startswith(("web_search", "web_fetch"))
    return "system" if web else "tools"


def tool_faults(tools: Iterable[Tool], rules: CacheRules) -> Iterator[tuple[str, str]]:
    """The name and the fault, for each canonical tool that this model's provider would reject."""
    gemini = rules.family == "gemini"
    for name in (tool["name"] for tool in tools if "input_schema" in tool):
        if len(name) > rules.tool_name_limit:
            yield name, f"tool {name!r}: a name takes at most {rules.tool_name_limit} characters"
        elif gemini and not (name[0].isalpha() or name[0] == "_"):
            yield name, f"tool {name!r}: Gemini needs a name to start with a letter or _"
        elif not gemini and ("." in name or ":" in name):
            yield name, f"tool {name!r}: a name takes only letters, digits, _ and -"
