"""Reads a Prompty file's front matter, and notes what of it a header cannot hold."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from promptc.adopt.credentials import holds_credential, names_credential
from promptc.adopt.model import Hints, Original
from promptc.adopt.naming import words_of
from promptc.adopt.prompty_roles import with_role_tags
from promptc.compiler.data_files import format_of, parse
from promptc.compiler.plain_values import find_flaw
from promptc.compiler.settings import JinjaOptions
from promptc.compiler.sources import MAX_FILE_BYTES, decode
from promptc.compiler.yaml_file import read_yaml
from promptc.diagnostics.model import Refusal, SourceFile, Span, error
from promptc.providers.faults import model_fault, param_faults
from promptc.providers.models import CacheRules, rules_for
from promptc.providers.tools import ToolError, read_tools, sort_tools, tool_faults

_OPENING = re.compile(r"\s*-{3,}[ \t]*\n")
_CLOSING = re.compile(r"^-{3,}[ \t]*(\n|\Z)", re.MULTILINE)
_REFERENCE = re.compile(r"\$\{([^}]*)\}")
_PROVIDERS = {"azure_openai": "azure", "azure": "azure", "foundry": "azure"}
_PROVIDERS |= {"openai": "openai", "anthropic": "anthropic"}
_MODEL_KEYS = ("azure_deployment", "model", "name", "model_name", "id")
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# A type's name -> promptc's, and the Python types of its values.
_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    **dict.fromkeys(("string", "str"), ("string", (str,))),
    **dict.fromkeys(("integer", "int"), ("integer", (int,))),
    **dict.fromkeys(("number", "float", "double"), ("number", (int, float))),
    **dict.fromkeys(("boolean", "bool"), ("boolean", (bool,))),
    **dict.fromkeys(("list", "array"), ("list", (list,))),
    **dict.fromkeys(("object", "dict"), ("object", (dict,))),
}


class _Unavailable(Exception):
    """Says why a setting cannot be carried over."""


def read_prompty(file: SourceFile, path: Path, name: str, hints: Hints) -> Original:
    """Raises Refusal."""
    front, start = _front_matter(file)
    if "mustache" in str(front.get("template")).lower():
        message, repair = "this template is Mustache", "rewrite it in Jinja"
        raise Refusal(error("unsupported", Span(file, file.text.find("template")), message, repair))
    model = front.get("model")
    model = {"id": model} if isinstance(model, str) else _table(model)
    # Prompt flow, whose files name no `id`, trims blocks. Prompty's own runtime does not.
    options = JinjaOptions("id" not in model, False, True, "lenient")._replace(**hints.jinja)
    inputs = dict(_input_entries(front.get("inputs")))
    threads = [key for key, entry in inputs.items() if entry.get("kind") == "thread"]
    body, history = with_role_tags(Span(file, start), options, threads)
    original = Original("prompty", name, path, Span(file, start), file.text[start:], body, options)
    if history:
        original.history, original.thread = history, history in threads
        original.notes.append(f"`{history}` became {{% history %}}; pass its messages as history=")
        inputs.pop(history, None)
    reader = _Reader(original)
    if isinstance(description := front.get("description"), str):
        original.header["description"] = description
    reader.read_model(model, front.get("tools"), hints)
    reader.read_sample(front.get("sample"))
    for key, entry in inputs.items():
        reader.read_input(key, entry)
    if front.get("outputs"):
        original.notes.append("left out `outputs`: the application reads the reply itself")
    return original


def _front_matter(file: SourceFile) -> tuple[dict[str, Any], int]:
    if not (opening := _OPENING.match(file.text)):
        return {}, 0
    if not (closing := _CLOSING.search(file.text, opening.end())):
        message, repair = "the front matter is never closed", "end it with a line of ---"
        raise Refusal(error("syntax", Span(file, file.text.index("-"), 3), message, repair))
    # Blank lines stand in for the opening, so that a fault is reported at its own line.
    text = "\n" * opening[0].count("\n") + file.text[opening.end() : closing.start()]
    return _table(read_yaml(SourceFile(file.path, text), False)), closing.end()


def _table(value: Any) -> dict[str, Any]:
    return {str(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def _input_entries(inputs: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    inputs = _table(inputs).get("properties", inputs)
    if isinstance(inputs, list):
        inputs = {entry["name"]: entry for entry in inputs if "name" in _table(entry)}
    for name, entry in _table(inputs).items():
        is_entry = _table(entry).keys() & {"type", "kind", "default", "description", "name"}
        yield name, entry if is_entry else {"default": entry}


class _Reader:
    def __init__(self, original: Original) -> None:
        self._original = original

    def read_model(self, model: Mapping[str, Any], tools: Any, hints: Hints) -> None:
        header = self._original.header
        try:
            header["model"] = self._model_name(model)
        except _Unavailable as reason:
            instead = hints.settings.model or "the model= of each request"
            self._leave_out("the model", f"{reason}; {instead} applies instead")
        configuration = model.get("configuration") or {}
        connects = not isinstance(configuration, dict) or configuration.keys() - {
            "type",
            *_MODEL_KEYS,
        }
        if connects or model.get("connection"):
            self._leave_out("the connection", "endpoints and keys belong to the SDK's client")
        if (api := model.get("api", model.get("apiType", "chat"))) != "chat":
            self._leave_out(f"the API `{api}`", "requests are written as messages")
        rules = rules_for(header.get("model", hints.settings.model), hints.settings.model_rules)
        api = "anthropic" if header.get("model", "").startswith("anthropic/") else "openai_chat"

        options = _table(model.get("options"))
        extra = _table(options.pop("additionalProperties", None))
        given = {"_".join(words_of(key)): value for key, value in options.items()} | extra
        given |= _table(model.get("parameters"))
        if "stop_sequences" in given and api != "anthropic":
            given["stop"] = given.pop("stop_sequences")
        self._read_tools(given.pop("tools", tools), rules)
        params = dict(self._parameters(given))
        for key, fault in list(param_faults(api, params, rules)):
            params.pop(key, None)
            self._leave_out(f"the parameter `{key}`", fault.removesuffix("; remove it"))
        if params:
            header["params"] = {api: params}

    def _model_name(self, model: Mapping[str, Any]) -> str:
        try:
            configuration = {**model, **_table(self._resolved(model.get("configuration"), False))}
        except _Unavailable:
            configuration = dict(model)
        name = next((configuration[key] for key in _MODEL_KEYS if configuration.get(key)), None)
        if not isinstance(name, str):
            raise _Unavailable("the file names none")
        name = self._resolved(name)
        kind = f"{configuration.get('type') or configuration.get('provider') or ''}"
        provider = _PROVIDERS.get(kind) if kind else rules_for(name).provider
        if not provider or model_fault(f"{provider}/{name}"):
            raise _Unavailable(f"promptc does not know the provider of `{name}`")
        return f"{provider}/{name}"

    def _parameters(self, given: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        header = self._original.header
        for key, value in given.items():
            try:
                value = self._resolved(value)
                # A schema's properties may have any name.
                if holds_credential(
                    key, None if key in ("response_format", "functions") else value
                ):
                    raise _Unavailable("it may hold a credential")
                if key in ("tool_choice", "parallel_tool_calls") and "tools" not in header:
                    raise _Unavailable("the API rejects it without tools")
                if key in _LIMITS and not (type(value) is int and 0 < value <= 10**8):
                    raise _Unavailable("it is not a number of tokens")
                _require_plain(value)
            except _Unavailable as reason:
                self._leave_out(f"the parameter `{key}`", reason)
                continue
            if key in _LIMITS:
                header["max_tokens"] = value
            else:
                yield key, value

    def _read_tools(self, tools: Any, rules: CacheRules) -> None:
        if not tools:
            return
        try:
            tools = self._resolved(tools)
            listed = tools if isinstance(tools, list) else [tools]
            if any(names_credential(key) for tool in listed for key in _table(tool)):
                raise _Unavailable("they may hold a credential")
            if flaw := find_flaw(tools, json_only=True):
                raise _Unavailable(flaw.message)
            for _, fault in tool_faults(sort_tools(read_tools(tools)), rules):
                raise _Unavailable(fault)
        except (_Unavailable, ToolError) as reason:
            return self._leave_out("the tools", reason)
        name = f"{self._original.name}.tools.json"
        text = json.dumps(tools, indent=2, ensure_ascii=False) + "\n"
        self._original.attachments[name] = text.encode()
        self._original.header["tools"] = [name]

    def read_sample(self, sample: Any) -> None:
        is_file = isinstance(sample, str) and not _REFERENCE.search(sample)
        try:
            sample = self._file(sample) if is_file else self._resolved(sample)
        except _Unavailable as reason:
            return self._leave_out("the sample", reason)
        sample = _table(sample)
        if values := _table(sample["inputs"]) if list(sample) == ["inputs"] else sample:
            self._original.samples.append(values)

    def read_input(self, name: str, entry: Mapping[str, Any]) -> None:
        declared: dict[str, Any] = {}
        if entry.get("default") is not None:
            try:
                default = self._resolved(entry["default"])
                if holds_credential(name, default):
                    raise _Unavailable("it may be a credential")
                _require_plain(default)
                declared["default"] = default
            except _Unavailable as reason:
                self._leave_out(f"the default of `{name}`", reason)
        elif "default" in entry or entry.get("required") is False:
            declared["optional"] = True
        kind, classes = _TYPES.get(str(entry.get("type", entry.get("kind"))).lower(), ("any", ()))
        # Prompty does not enforce types, so a file's own values may contradict them.
        values = [declared.get("default"), *(s.get(name) for s in self._original.samples)]
        fits = all(value is None or type(value) in classes for value in values)
        if isinstance(description := entry.get("description"), str):
            declared["description"] = description
        self._original.declared[name] = {"type": kind if fits else "any", **declared}

    def _resolved(self, value: Any, deeply: bool = True) -> Any:
        """With each ${file:...} read. The environment never is."""
        if isinstance(value, dict) and deeply:
            return {key: self._resolved(item) for key, item in value.items()}
        if isinstance(value, list) and deeply:
            return [self._resolved(item) for item in value]
        if isinstance(value, str) and (reference := _REFERENCE.fullmatch(value.strip())):
            kind, _, target = reference[1].partition(":")
            if kind.lower() == "file":
                return self._file(target)
            # What follows a second colon is a fallback, which may be a key.
            variable = target.partition(":")[0] or kind
            raise _Unavailable(f"it comes from the environment, as {variable}")
        return value

    def _file(self, name: str) -> Any:
        folder = self._original.path.parent.resolve()
        try:
            path = (folder / name).resolve()
            if not path.is_relative_to(folder) or path.name.startswith("."):
                raise _Unavailable(f"{name} is hidden, or outside the Prompty file's folder")
            if not path.is_file():
                raise _Unavailable(f"{name} is missing")
            with path.open("rb") as stream:
                file = decode(stream.read(MAX_FILE_BYTES + 1), name)
            return parse(file, format_of(name), None, False)
        except (OSError, ValueError, RuntimeError):
            raise _Unavailable(f"{name} cannot be read") from None
        except Refusal as refusal:
            fault = refusal.diagnostics[0]
            raise _Unavailable(f"{name}:{fault.line}: {fault.message}") from None

    def _leave_out(self, what: str, reason: object) -> None:
        self._original.notes.append(f"left out {what}: {reason}")


def _require_plain(value: Any) -> None:
    if flaw := find_flaw(value, json_only=True):
        raise _Unavailable(flaw.message)
    if _holds_null(value):
        raise _Unavailable("TOML cannot write a null")


def _holds_null(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_null, value.values() if isinstance(value, dict) else value))
    return value is None
