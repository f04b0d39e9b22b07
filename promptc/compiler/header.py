"""A prompt's header: the TOML between its +++ lines, and every file that it names."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from promptc.artifact.model import ROLES, Input
from promptc.compiler.data_files import DATA_SCHEMA, read_data
from promptc.compiler.inputs import INPUT_SCHEMA, read_input
from promptc.compiler.plain_values import is_plain, is_variable
from promptc.compiler.settings import SHARED_SCHEMAS, JinjaOptions, Settings, Traffic, override
from promptc.compiler.sources import SourceFiles
from promptc.compiler.toml_document import Document, mapping_of, table_of
from promptc.compiler.tool_files import read_schema, read_tool_files
from promptc.diagnostics.model import Diagnostic, Refusal, SourceFile, Span, error, nearest
from promptc.diagnostics.rules import RULES
from promptc.providers.faults import param_faults
from promptc.providers.models import API_NAMES, CacheRules, rules_for

MAX_HEADER_CHARS = 2**20

_OPENING = re.compile(r"\s*+\+\+\+[^\S\n]*(\n|\Z)")
_CLOSING = re.compile(r"^[^\S\n]*+\+\+\+[^\S\n]*(\n|\Z)", re.MULTILINE)
# Headers that would otherwise be sent to the model as text, with the fault and the repair.
_MISTAKEN_OPENINGS = (
    (
        re.compile(
            r"\s*+(---)[ \t]*\n(?:[ \t]*+(?:#.*)?\n)*+[\w\[\]-]++ *[:=\n](?s:.*?)\n?^---", re.M
        ),
        "a header between --- lines is YAML front matter; promptc reads TOML between +++ lines",
        'write +++ for both lines, and key = "value" between them;\n'
        "if this is the prompt's text, put an empty header of two +++ lines above it",
    ),
    (
        re.compile(r"(?>\s*\{#.*?#\})++\s*(\+\+\+)\s*\n", re.DOTALL),
        "a comment stands above the header",
        "start the file with +++, and write comments inside the header after a #",
    ),
    (
        re.compile(r"\s*+(\+\+++).*\n(?s:.*?)^\+\+", re.MULTILINE),
        "the header's first line is not +++",
        "write exactly three plus signs, on a line of their own",
    ),
    (
        re.compile(r"(?:.*+\n){1,5}?(\+\+\+)[ \t]*\n\s*+(?:\[\w+\]|\w+ *=)(?s:.*?)^\+\+\+", re.M),
        "text stands above the header",
        "start the file with +++;\n"
        "if these lines are the prompt's text, put an empty header of two +++ lines above them",
    ),
)

_STRINGS = {"type": "array", "items": {"type": "string"}}
_SCHEMA = table_of(
    description={"type": "string"},
    role={"enum": ROLES},
    inputs=mapping_of(INPUT_SCHEMA),
    data=mapping_of(DATA_SCHEMA),
    tools=_STRINGS,
    output_schema={"type": "string"},
    params=table_of(**{api: {"type": "object"} for api in API_NAMES}),
    pin={"type": "string"},
    allow=_STRINGS,
    **SHARED_SCHEMAS,
)


@dataclass(frozen=True, slots=True)
class Header:
    """With promptc.toml's defaults filled in. Prompts share its values, so nothing changes them."""

    file: SourceFile
    body_offset: int
    description: str
    role: str
    model: str | None
    max_tokens: int
    params: Mapping[str, Mapping[str, Any]]
    tools: tuple[Mapping[str, Any], ...]
    output_schema: Mapping[str, Any] | None
    model_rules: Mapping[str, Mapping[str, Any]]
    inputs: tuple[Input, ...]
    # [vars] and [data].
    constants: Mapping[str, Any]
    # Declared but faulty, and reported as such: their uses need no error of their own.
    broken_names: frozenset[str]
    jinja: JinjaOptions
    ttls: Mapping[str, str]
    traffic: Traffic
    pin: str | None
    allow: frozenset[str]
    value_files: Mapping[str, tuple[SourceFile, ...]]
    tool_spans: Mapping[str, Span]
    schema_file: SourceFile | None
    document: Document

    def span(self, *keys: str | int) -> Span:
        """Of a key, as in span("inputs", "lang"), or of the nearest one that encloses it."""
        return self.document.span(*keys)


def read_header(
    source_name: str, files: SourceFiles, defaults: Settings
) -> tuple[Header | None, list[Diagnostic]]:
    """Gives a header despite errors wherever the body can still be checked against it."""
    try:
        file = files.text(source_name, files.start_of(source_name))
        start, end, body_offset = _bounds(file)
        document = Document(file, start, end)
        return _header(document, body_offset, files, defaults), document.diagnostics
    except Refusal as refusal:
        return None, list(refusal.diagnostics)


def has_header(file: SourceFile) -> bool:
    opening = _OPENING.match(file.text)
    return bool(opening and _CLOSING.search(file.text, opening.end()))


def _bounds(file: SourceFile) -> tuple[int, int, int]:
    """Where the TOML starts and ends, and where the body starts."""
    opening = _OPENING.match(file.text)
    if not opening:
        for pattern, message, repair in _MISTAKEN_OPENINGS:
            if mistake := pattern.match(file.text):
                raise Refusal(error("syntax", Span(file, mistake.start(1), 3), message, repair))
        return 0, 0, 0
    fence = Span(file, opening[0].index("+"), 3)
    closing = _CLOSING.search(file.text, opening.end())
    if not closing:
        repair = "end it with +++ on a line of its own"
        raise Refusal(error("syntax", fence, "the header is never closed", repair))
    if closing.start() > MAX_HEADER_CHARS:
        message = f"the header is larger than {MAX_HEADER_CHARS >> 20} MB"
        raise Refusal(error("limit-exceeded", fence, message, "move large values to [data] files"))
    return opening.end(), closing.start(), closing.end()


def _header(document: Document, body_offset: int, files: SourceFiles, defaults: Settings) -> Header:
    values = document.checked(_SCHEMA)
    settings = override(defaults, document, values)
    rules = rules_for(settings.model, settings.model_rules)

    constants, value_files, inputs = dict(settings.vars), {}, []
    for name, entry in _entries(document, values, "data", "file", constants):
        with document.reporting():
            at = document.span("data", name)
            constants[name], value_files[name] = read_data(entry, files, at)
    for name, entry in _entries(document, values, "inputs", "type", constants):
        if found := read_input(document, name, entry):
            inputs.append(found)
    # A table with a misspelt title declares names too.
    declared = {
        name
        for title, table in document.values.items()
        if isinstance(table, dict) and (title in ("vars", "data", "inputs") or title not in values)
        for name in table
    }

    tools, tool_spans = read_tool_files(document, values.get("tools", []), files, rules)
    output_schema = schema_file = None
    if "output_schema" in values:
        with document.reporting():
            schema_file = files.text(values["output_schema"], document.span("output_schema"))
            output_schema = files.once(read_schema, schema_file)

    return Header(
        file=document.file,
        body_offset=body_offset,
        description=values.get("description", ""),
        role=values.get("role", "user"),
        model=settings.model,
        max_tokens=settings.max_tokens,
        params=_params(document, values.get("params", {}), rules, settings.max_tokens),
        tools=tools,
        output_schema=output_schema,
        model_rules=settings.model_rules,
        inputs=tuple(inputs),
        constants=constants,
        broken_names=frozenset(declared - set(constants) - {found.name for found in inputs}),
        jinja=settings.jinja,
        ttls=settings.ttls,
        traffic=settings.traffic,
        pin=values.get("pin"),
        allow=_waivers(document, values.get("allow", [])),
        value_files=value_files,
        tool_spans=tool_spans,
        schema_file=schema_file,
        document=document,
    )


def _entries(
    document: Document, values: Mapping[str, Any], table: str, key: str, taken: Mapping[str, Any]
) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """The sound entries of [data] or [inputs]. A bare string stands for `{ key = string }`."""
    for name, entry in values.get(table, {}).items():
        has_faulty_key = (
            isinstance(entry, dict) and entry.keys() != document.values[table][name].keys()
        )
        if name in taken:
            other = "data" if table != "data" and name in values.get("data", ()) else "vars"
            message = f"{name!r} is declared in both [{other}] and [{table}]"
            document.fault((table, name), message, "rename one of the two")
        elif is_variable(document, table, name) and not has_faulty_key:
            yield name, entry if isinstance(entry, dict) else {key: entry}


def _params(
    document: Document, params: Mapping[str, Any], rules: CacheRules, max_tokens: int
) -> dict[str, Any]:
    sound = {}
    for api, given in sorted(params.items()):
        if is_plain(document, ("params", api), given, json_only=True):
            sound[api] = given
            for key, message in param_faults(api, {"max_tokens": max_tokens, **given}, rules):
                repair = f"correct or remove {key} in [params.{api}]"
                document.fault(("params", api, key), message, repair, "rejected-parameter")
    return sound


def _waivers(document: Document, names: list[str]) -> frozenset[str]:
    waivable = [name for name, rule in RULES.items() if rule.waivable]
    for index, name in enumerate(names):
        if name in RULES and name not in waivable:
            repair = "remove it from the list, and repair what it reports"
            document.fault(("allow", index), f"{name} cannot be waived", repair)
        elif name not in RULES:
            match = nearest(name, waivable)
            repair = f"did you mean {match!r}?" if match else f"use one of {', '.join(waivable)}"
            document.fault(("allow", index), f"there is no rule {name!r}", repair)
    return frozenset(names).intersection(waivable)
