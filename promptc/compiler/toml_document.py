"""A piece of TOML that knows where its keys stand, and checks itself against a schema."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import tomli

from promptc.diagnostics.model import Diagnostic, Refusal, SourceFile, Span, error, nearest

# The part of JSON Schema that `checked` reads: type, enum, minimum, maximum, pattern, items,
# minItems, properties, additionalProperties and propertyNames. A title completes "must be ...".
Schema = Mapping[str, Any]
Keys = tuple[str | int, ...]

_MAX_FAULTS = 200
_KINDS = {
    bool: ("boolean", "true or false"),
    int: ("integer", "a whole number"),
    float: ("number", "a number"),
    str: ("string", "a string"),
    list: ("array", "a list"),
    dict: ("object", "a table"),
}
_WORDS = dict(_KINDS.values())
_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*+"'''
    r"""|'''.*?'{3,5}|'[^']*'|#[^\n]*|[][{}=,.\n]|[^][{}=,.#"'\s]+""",
    re.DOTALL,
)
# Keys that other tools have -> what to write here.
_MEANT = {
    "required": "an input is required unless it has `optional = true`, or a default",
    **dict.fromkeys(("enum", "options", "values"), "list the values as `choices`"),
    "lifetime": "write `per`",
    **dict.fromkeys(
        ("temperature", "top_p", "top_k", "stop", "stop_sequences", "thinking", "tool_choice"),
        "move it into the prompt's header, under its API's table, such as [params.openai_chat]",
    ),
}
_BARE_KEY = re.compile(r"[\w-]+")


class Document:
    def __init__(self, file: SourceFile, start: int = 0, end: int | None = None) -> None:
        """Parses `file.text[start:end]`. Raises Refusal."""
        self.file = file
        self.diagnostics: list[Diagnostic] = []
        self._schema: Schema = {}
        self._start, self._text = start, file.text[start:end]
        try:
            self.values = tomli.loads(self._text)
        except tomli.TOMLDecodeError as failure:
            span = Span(file, start + min(failure.pos, len(self._text.rstrip("\n"))))
            raise Refusal(_syntax_error(failure.msg, span)) from None
        except (RecursionError, ValueError):
            message = "the TOML is nested too deeply, or holds a number too long to read"
            raise Refusal(error("limit-exceeded", self.span(), message, "simplify it")) from None

    def span(self, *keys: str | int) -> Span:
        """Of that key or list item, or else of the nearest one that encloses it."""
        while keys and keys not in self._spans:
            keys = keys[:-1]
        return self._spans[keys] if keys else Span(self.file, self._start)

    def fault(self, keys: Keys, message: str, help: str, rule: str = "invalid-setting") -> None:
        if keys[:1] in (("inputs",), ("data",)) and self.may_be_misplaced(*keys[:2]):
            help += f";\nif it is the prompt's own {keys[1]}, move it above the first [table]"
        self.report(error(rule, self.span(*keys), message, help))

    def may_be_misplaced(self, table: str | int, key: str | int = "") -> bool:
        """Whether a key under this table would fit the top level, which lacks it."""
        schema = self._schema.get("properties", {}).get(key)
        value = self.values[str(table)][key] if schema else None
        is_scalar = not isinstance(value, dict)
        return bool(schema and is_scalar and key not in self.values and _fits(value, schema))

    def report(self, *diagnostics: Diagnostic) -> None:
        """Raises Refusal once there are more than anyone would read."""
        self.diagnostics += diagnostics
        if len(self.diagnostics) > _MAX_FAULTS:
            message, repair = f"there are more than {_MAX_FAULTS} faults", "repair these first"
            last = error("limit-exceeded", self.span(), message, repair)
            raise Refusal(*self.diagnostics[:_MAX_FAULTS], last)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Reports a Refusal from inside, and goes on."""
        try:
            yield
        except Refusal as refusal:
            self.report(*refusal.diagnostics)

    def checked(self, schema: Schema) -> dict[str, Any]:
        """The values without those that break the schema, each of which becomes a diagnostic."""
        self._schema = schema
        return dict(self._table(self.values, schema, ()))

    def _check(self, value: Any, schema: Schema, keys: Keys) -> Any:
        """None for a faulty value, which TOML cannot otherwise hold."""
        if not _fits(value, schema):
            wanted = _wanted(schema)
            message = f"{dotted(keys)} must be {wanted}, not {_shown(value)}"
            self.fault(keys, message, _repair(value, schema) or f"write {wanted}")
            return None
        if isinstance(value, dict) and "additionalProperties" in schema:
            return dict(self._table(value, schema, keys))
        if isinstance(value, list) and "items" in schema:
            items = [self._check(item, schema["items"], (*keys, n)) for n, item in enumerate(value)]
            return [item for item in items if item is not None]
        return value

    def _table(
        self, table: dict[str, Any], schema: Schema, keys: Keys
    ) -> Iterator[tuple[str, Any]]:
        known, names = schema.get("properties", {}), schema.get("propertyNames")
        for key, value in table.items():
            inner = known.get(key, schema["additionalProperties"])
            if inner is False:
                message = f"unknown key {key!r}" + (f" in [{dotted(keys)}]" if keys else "")
                self.fault((*keys, key), message, self._suggest(key, known))
            elif names and not _fits(key, names):
                message = f"{key!r} cannot be a name in [{dotted(keys)}]"
                self.fault((*keys, key), message, _repair(key, names) or f"use {_wanted(names)}")
            elif (value := self._check(value, inner, (*keys, key))) is not None:
                yield key, value

    def _suggest(self, key: str, known: Schema) -> str:
        top = self._schema["properties"]
        if key in top:
            return f"move {key} above the first [table]: a key belongs to the table over it"
        if key in _MEANT:
            return _MEANT[key]
        if match := nearest(key, known):
            return f"did you mean {match!r}?"
        for name, table in top.items():
            if key in table.get("properties", ()):
                return f"move it under [{name}]"
        return f"remove it; the keys here are {', '.join(known)}"

    @cached_property
    def _spans(self) -> dict[Keys, Span]:
        # Parsers keep no positions. The text is known to be valid, so its tokens are enough.
        spans: dict[Keys, Span] = {}
        table: Keys = ()
        keys: Keys = ()
        # Each open inline table, and each open list with the index that it has reached.
        opened: list[tuple[Keys, int | None]] = []
        state = "key"
        for match in _TOKEN.finditer(self._text):
            token = match[0]
            span = Span(self.file, self._start + match.start(), len(token))
            if token == "\n" and not opened:
                table = keys if state == "heading" else table
                keys, state = table, "key"
            elif token[0] in "#.\n" or (state == "heading" and token in "[]"):
                continue
            elif token == "[" and state == "key":
                keys, state = (), "heading"
            elif token == "=":
                state = "value"
            elif token in "]}":
                keys, state = opened.pop()[0], "value"
            elif token in "[{,":
                spans.setdefault(keys, span)
                keys, index = opened.pop() if token == "," else (keys, -1 if token == "[" else None)
                opened.append((keys, None if index is None else index + 1))
                keys, state = (keys, "key") if index is None else ((*keys, index + 1), "value")
            else:
                if state != "value":
                    keys = (*keys, *tomli.loads(f"{token} = 0"))
                spans.setdefault(keys, span)
        return spans


def table_of(**properties: Schema) -> Schema:
    """A table with these keys and no others."""
    return {"type": "object", "properties": properties, "additionalProperties": False}


def mapping_of(values: Schema, names: Schema | None = None) -> Schema:
    """A table whose keys the author chooses."""
    schema = {"type": "object", "additionalProperties": values}
    return {**schema, "propertyNames": names} if names else schema


def dotted(keys: Keys) -> str:
    """Such as inputs.lang.choices[0]."""
    return "".join(
        f".{key}" if isinstance(key, str) and _BARE_KEY.fullmatch(key) else f"[{key!r}]"
        for key in keys
    ).removeprefix(".")


def _syntax_error(problem: str, span: Span) -> Diagnostic:
    line = span.file.text[span.offset - span.column + 1 :].partition("\n")[0]
    repair = 'write key = "value", with strings in quotes and true or false in lower case'
    if problem.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        problem, repair = "a duplicate key or table", "keep one of the two"
        span = Span(span.file, span.offset - span.column + 1, len(line))
    elif re.match(r"\s*[\w-]+\s*:", line):
        repair = 'this looks like YAML; TOML has key = "value"'
    elif re.search("[“”‘’\xa0]", line):
        repair = "replace the curly quotes or no-break spaces on this line with plain ones"
    elif (key := re.match(r"\s*(\w+)\s*=", line)) and not key[1].isascii():
        repair = f'put a key with letters beyond ASCII in quotes: "{key[1]}" = ...'
    elif line.startswith("```"):
        repair = "remove the ``` lines of the Markdown code fence"
    elif "\\" in line:
        repair = "write a path with forward slashes, and other backslashes twice"
    return error("syntax", span, f"invalid TOML: {problem[0].lower()}{problem[1:]}", repair)


def _types(schema: Schema) -> list[str]:
    types = schema.get("type", [])
    return [types] if isinstance(types, str) else list(types)


def _fits(value: Any, schema: Schema) -> bool:
    kind, types = _KINDS.get(type(value), ("date",))[0], _types(schema)
    if types and kind not in types and not (kind == "integer" and "number" in types):
        return False
    if kind in ("integer", "number") and "minimum" in schema:
        return bool(schema["minimum"] <= value <= schema["maximum"])
    if kind == "array" and len(value) < schema.get("minItems", 0):
        return False
    if kind == "string" and "pattern" in schema:
        return bool(re.fullmatch(schema["pattern"], value))
    return "enum" not in schema or value in schema["enum"]


def _wanted(schema: Schema) -> str:
    if "enum" in schema:
        return "one of " + ", ".join(f'"{choice}"' for choice in schema["enum"])
    wanted: str = schema.get("title") or " or ".join(_WORDS[kind] for kind in _types(schema))
    if "minimum" in schema:
        return f"{wanted} from {schema['minimum']:,} to {schema['maximum']:,}"
    return wanted


def _shown(value: Any) -> str:
    if isinstance(value, list | dict):
        return _KINDS[type(value)][1] if value else "an empty one"
    if isinstance(value, int) and value.bit_length() > 64:
        return "a number that large"
    return repr(value[:60]) if isinstance(value, str) else str(value).lower()


def _repair(value: Any, schema: Schema) -> str | None:
    types = _types(schema)
    if isinstance(value, str):
        if match := nearest(value, schema.get("enum", ())):
            return f"did you mean {match!r}?"
        if types == ["array"]:
            return "put it in square brackets"
        if types in (["integer"], ["number"], ["boolean"]):
            return f"write {_WORDS[types[0]]}, without quotes"
    return "put it in quotes" if types == ["string"] and type(value) in (int, float) else None
