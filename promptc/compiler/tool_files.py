"""A header's `tools` and `output_schema`: the files that they name, in canonical form."""

import re
from collections.abc import Mapping
from typing import Any

from promptc.compiler.data_files import format_of, parse
from promptc.compiler.sources import SourceFiles
from promptc.compiler.toml_document import Document
from promptc.diagnostics.model import Refusal, SourceFile, Span, error
from promptc.providers.models import CacheRules
from promptc.providers.tools import (
    Tool,
    ToolError,
    check_schema,
    read_tools,
    sort_tools,
    tool_faults,
    tool_name,
)

_NAME = re.compile(r"""\bname["']?\s*[:=]\s*["']?([^"'\n,}]+)""")
_FORMS = "write each tool as Anthropic, OpenAI or MCP's tools/list does"


def read_tool_files(
    document: Document, patterns: list[str], files: SourceFiles, rules: CacheRules
) -> tuple[tuple[Tool, ...], dict[str, Span]]:
    """The sorted tools, and where each of them is defined. Reports the faults of every file."""
    tools: list[Tool] = []
    spans: dict[str, Span] = {}
    for index, pattern in enumerate(patterns):
        at, names = document.span("tools", index), []
        with document.reporting():
            names = files.glob(pattern, at)
        for name in names:
            with document.reporting():
                found, places = files.once(_read_tools, files.text(name, at))
                tools += found
                spans |= places
    for name, message in tool_faults(tools, rules):
        document.report(error("invalid-tool", spans[name], message, "rename the tool"))
    try:
        return sort_tools(tools), spans
    except ToolError as clash:
        repair = "rename one of them, or list only one"
        document.report(error("invalid-tool", spans[clash.name or ""], str(clash), repair))
        return (), {}


def read_schema(file: SourceFile) -> Mapping[str, Any]:
    """Raises Refusal."""
    try:
        return check_schema(_parse(file))
    except ToolError as failure:
        repair = "correct it, so that the file holds one JSON Schema"
        raise Refusal(error("invalid-tool", Span(file), str(failure), repair)) from None


def _read_tools(file: SourceFile) -> tuple[list[Tool], dict[str, Span]]:
    places = {
        match[1].strip(): Span(file, match.start(1), len(match[1]))
        for match in reversed(list(_NAME.finditer(file.text)))
    }
    try:
        tools = read_tools(_parse(file))
    except ToolError as failure:
        span = places.get(failure.name or "", Span(file))
        raise Refusal(error("invalid-tool", span, str(failure), _FORMS)) from None
    return tools, {name: places.get(name, Span(file)) for name in map(tool_name, tools)}


def _parse(file: SourceFile) -> Any:
    format = format_of(file.path)
    return parse(file, format if format in ("yaml", "toml", "jsonl") else "json", None, True)
