"""[data]: build-time values from files."""

import codecs
from collections.abc import Mapping
from typing import Any

from promptc.compiler.csv_file import read_csv
from promptc.compiler.json_file import read_json, read_json_lines
from promptc.compiler.plain_values import is_plain
from promptc.compiler.sources import SourceFiles
from promptc.compiler.toml_document import Document, table_of
from promptc.diagnostics.model import Diagnostic, Refusal, SourceFile, Span, error

_FORMATS = ("text", "json", "jsonl", "toml", "yaml", "csv", "tsv")
_ALIASES = {"yml": "yaml", "ndjson": "jsonl"}
# Python has these among its codecs, but they differ by machine or are not encodings of files.
_NOT_ENCODINGS = {"mbcs", "oem", "idna", "punycode", "unicode-escape", "raw-unicode-escape"}

DATA_SCHEMA = {
    **table_of(
        file={"type": "string"},
        format={"enum": _FORMATS},
        encoding={"type": "string"},
        delimiter={"type": "string", "pattern": r'^[^"\r\n ]$', "title": "one character"},
    ),
    "type": ["string", "object"],
}


def read_data(
    entry: Mapping[str, str], files: SourceFiles, at: Span
) -> tuple[Any, tuple[SourceFile, ...]]:
    """The value of one entry, and the files behind it. Raises Refusal with each file's fault."""
    if "file" not in entry:
        raise Refusal(error("invalid-setting", at, "this entry names no file", 'add file = "..."'))
    encoding = _encoding(entry.get("encoding", "utf-8"), at)
    values, sources = {}, []
    faults: list[Diagnostic] = []
    for name in files.glob(entry["file"], at):
        try:
            sources.append(file := files.text(name, at, encoding))
            format = entry.get("format") or format_of(name)
            values[name] = files.once(parse, file, format, entry.get("delimiter"), False)
        except Refusal as refusal:
            faults += refusal.diagnostics
    if faults:
        raise Refusal(*faults)
    return values if files.is_glob(entry["file"]) else values[entry["file"]], tuple(sources)


def format_of(name: str) -> str:
    _, dot, ending = name.lower().rpartition(".")
    ending = _ALIASES.get(ending, ending)
    return ending if dot and ending in _FORMATS else "text"


def parse(file: SourceFile, format: str, delimiter: str | None, json_only: bool) -> Any:
    """Raises Refusal. `json_only` refuses what a request could not hold, such as a date."""
    if format != "text" and file.text.startswith("```"):
        message = "the file starts with a Markdown code fence"
        raise Refusal(error("syntax", Span(file, 0, 3), message, "remove the ``` lines"))
    if format in ("json", "yaml", "csv", "tsv") and not file.text.strip():
        repair = "write or export it again"
        raise Refusal(error("unreadable-file", Span(file), "the file is empty", repair))
    match format:
        case "json":
            return read_json(file, json_only)
        case "jsonl":
            return read_json_lines(file, json_only)
        case "csv" | "tsv":
            return read_csv(file, delimiter or ("\t" if format == "tsv" else None))
        case "yaml":
            from promptc.compiler.yaml_file import read_yaml

            return read_yaml(file, json_only)
        case "toml":
            document = Document(file)
            if not is_plain(document, (), document.values, json_only):
                raise Refusal(*document.diagnostics)
            return document.values
    return file.text


def _encoding(name: str, at: Span) -> str:
    try:
        codec = codecs.lookup(name).name
        # Raises for the codecs that do not give text, such as zlib.
        "".encode(codec)
        if codec not in _NOT_ENCODINGS:
            return codec
    except (LookupError, ValueError):
        pass
    repair = "name one such as utf-8, utf-16, cp1252 or cp1254"
    raise Refusal(error("invalid-setting", at, f"{name!r} is not an encoding of files", repair))
