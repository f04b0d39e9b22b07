"""Templates that are held in the fields of a YAML, TOML or JSON file."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from promptc.adopt.credentials import names_credential
from promptc.adopt.model import Original
from promptc.adopt.naming import prompt_name, role_named, words_of
from promptc.compiler.data_files import parse
from promptc.compiler.settings import JinjaOptions
from promptc.diagnostics.model import SourceFile, Span

# ${{ is a CI workflow's, and {{ . is Go's.
_TAG = re.compile(r"(?<!\$)\{\{(?!-?\s*\.)|\{%")
_PROMPT_WORDS = ("prompt", "prompts", "template", "system", "user", "instructions")
_SIGNS = re.compile(rb"(?i)\{\{|\{%|\b(\w*(prompts?|template)|system|instructions)\W?\s*[:=]")


def may_hold_templates(data: bytes) -> bool:
    """Spares a folder's other configuration the parser, and its faults a report."""
    return bool(_SIGNS.search(data))


def read_fields(
    file: SourceFile,
    form: str,
    path: Path,
    parts: Sequence[str],
    options: JinjaOptions,
    globs: Sequence[str],
) -> Iterator[Original]:
    """`parts` start each prompt's name, and its keys end it. Raises Refusal."""
    position = 0
    for keys, text, role in _strings(parse(file, form, None, False), (), ""):
        key, last = ".".join(keys), "".join(keys[-1:])
        if globs:
            wanted = any(fnmatchcase(key, glob) or fnmatchcase(last, glob) for glob in globs)
        else:
            wanted = bool(_TAG.search(text)) or _is_fixed_prompt(last, text, role)
        if wanted and text.strip() and not names_credential(last):
            position = _start_of(file.text, last, text, position)
            name = prompt_name([*parts, *keys])
            role = role or role_named(last)
            yield Original(
                "field", name, path, Span(file, position), text, text, options, key, role
            )
            position += 1


def _strings(
    value: Any, keys: tuple[str, ...], role: str
) -> Iterator[tuple[tuple[str, ...], str, str]]:
    """Each string, with its keys and the role that a `role` beside it gives."""
    if isinstance(value, str):
        yield keys, value, role
    elif isinstance(value, dict | list):
        beside = value.get("role") if isinstance(value, dict) else None
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            is_content = key in ("content", "text") and beside in ("system", "user", "assistant")
            yield from _strings(item, (*keys, str(key)), str(beside) if is_content else "")


def _is_fixed_prompt(key: str, text: str, role: str) -> bool:
    words = words_of(key)
    named = bool(words) and (words[-1] in _PROMPT_WORDS or words == ["system", "message"])
    return bool(role) or (named and len(text.split(maxsplit=2)) > 2)


def _start_of(source: str, key: str, text: str, position: int) -> int:
    """The parsers keep no places, but give fields in the file's order."""
    entry = re.compile(rf"""(?<![\w-]){re.escape(key)}["']?\s*[:=]\s*""").search(source, position)
    after_key = entry.end() if entry else position
    opening = re.split(r"""[\n"'\\]""", text.strip()[:30])[0]
    first = source.find(opening, after_key, after_key + 200 if entry else len(source))
    return max(first, after_key)
