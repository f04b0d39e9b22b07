"""Writes and reads the manifest, and finds the version that a name stands for."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from promptc.artifact import json_text
from promptc.artifact.manifest import (
    Manifest,
    ManifestBreakpoint,
    ManifestPrompt,
    ManifestVersion,
    Prefix,
)
from promptc.artifact.model import FORMAT
from promptc.errors import LoadError
from promptc.program.constants import decode, encode
from promptc.program.faults import BadProgram

KIND = "promptc manifest"
_HEAD = f'{{\n  "kind": "{KIND}",\n  "format": {FORMAT},\n  "prompts": '
_PROMPT_INDENT = "    "
_MALFORMED = (AttributeError, BadProgram, LookupError, TypeError)


def version_to_json(version: ManifestVersion) -> dict[str, Any]:
    return {
        "digest": version.digest,
        "breakpoints": [
            {**breakpoint._asdict(), "prefixes": list(map(_prefix_to_json, breakpoint.prefixes))}
            for breakpoint in version.breakpoints
        ],
    }


def version_from_json(document: Mapping[str, Any]) -> ManifestVersion:
    return ManifestVersion(
        document["digest"],
        tuple(
            ManifestBreakpoint(**{**members, "prefixes": tuple(map(_prefix, members["prefixes"]))})
            for members in document["breakpoints"]
        ),
    )


def dump_version(version: ManifestVersion) -> str:
    """As it stands in a manifest."""
    return json_text.readable(version_to_json(version), _PROMPT_INDENT * 2)


def dump_manifest(
    manifest: Manifest, dump: Callable[[ManifestVersion], str] = dump_version
) -> bytes:
    """Each prompt has a block of its own that starts and ends with lines that never change."""
    blocks = [_block(name, manifest.prompts[name], dump) for name in sorted(manifest.prompts)]
    return f"{_HEAD}{json_text.enclose('{}', blocks, '  ')}\n}}\n".encode()


def is_manifest(data: bytes) -> bool:
    """Whether promptc wrote this file, however a merge or an editor has treated it since."""
    return re.search(rb'"kind": ?"promptc manifest"', data[:200]) is not None


def load_manifest(data: bytes, label: str) -> Manifest:
    document = json_text.parse(data, label)
    json_text.check_format(document, FORMAT, label)
    try:
        return Manifest({name: _prompt(entry) for name, entry in document["prompts"].items()})
    except _MALFORMED:
        raise json_text.damaged(label, "is not a well-formed manifest") from None


def read_prompt(data: bytes, name: str, label: str) -> ManifestPrompt | None:
    """One prompt's entry. In a manifest laid out as promptc wrote it, no other entry is parsed."""
    key = f"\n{_PROMPT_INDENT}{json_text.canonical(name)}: ".encode(errors="replace")
    if data.startswith(_HEAD.encode()) and (found := data.find(key)) >= 0:
        start = found + len(key)
        block = data[start : data.find(f"\n{_PROMPT_INDENT}}}".encode(), start)] + b"}"
        try:
            return _prompt(json.loads(block))
        except (*_MALFORMED, ValueError, RecursionError):
            pass
    return load_manifest(data, label).prompts.get(name)


def resolve_ref(
    ref: str, find: Callable[[str], ManifestPrompt | None], names: Callable[[], Iterable[str]]
) -> tuple[str, str]:
    """The name and version for "name", "name@version" or "name@label"."""
    name, at, wanted = ref.partition("@")
    prompt = find(name)
    if prompt is None:
        raise LoadError(f"There is no prompt {name!r}. {_alternatives(name, sorted(names()))}")
    if not at:
        wanted = next(iter(prompt.versions)) if len(prompt.versions) == 1 else "live"
    version = prompt.labels.get(wanted, wanted)
    if version not in prompt.versions:
        known = [f"{name}@{suffix}" for suffix in (*prompt.versions, *prompt.labels)]
        raise LoadError(f"There is no {name}@{wanted}. {_alternatives(ref, known)}")
    return name, version


def _alternatives(asked: str, known: list[str]) -> str:
    from difflib import get_close_matches

    if not known:
        return "The build holds none: add one, and run `promptc build`."
    if len(known) > 8:
        known = get_close_matches(asked, known, n=3, cutoff=0)
    return f"Use one of {', '.join(known)}; or run `promptc build` if it is new."


def _block(name: str, prompt: ManifestPrompt, dump: Callable[[ManifestVersion], str]) -> str:
    inner = _PROMPT_INDENT + "  "
    versions = [
        f"{json_text.canonical(key)}: {dump(prompt.versions[key])}"
        for key in sorted(prompt.versions)
    ]
    members = [
        f'"labels": {json_text.readable(dict(sorted(prompt.labels.items())), inner)}',
        f'"versions": {json_text.enclose("{}", versions, inner)}',
    ]
    return f"{json_text.canonical(name)}: {json_text.enclose('{}', members, _PROMPT_INDENT)}"


def _prompt(document: Mapping[str, Any]) -> ManifestPrompt:
    versions = {key: version_from_json(entry) for key, entry in document["versions"].items()}
    return ManifestPrompt(versions, {key: str(to) for key, to in document["labels"].items()})


def _prefix_to_json(prefix: Prefix) -> dict[str, Any]:
    choices = {name: encode(value) for name, value in prefix.choices.items()}
    return {"choices": choices, "hash": prefix.hash, "tokens": prefix.tokens}


def _prefix(document: Mapping[str, Any]) -> Prefix:
    choices = {name: decode(value) for name, value in document["choices"].items()}
    return Prefix(choices, document["hash"], document["tokens"])
