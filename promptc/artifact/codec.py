"""Writes an artifact as JSON, and reads one back only if it is whole."""

import re
from collections.abc import Mapping
from typing import Any

from blake3 import blake3

from promptc.artifact import json_text
from promptc.artifact.model import (
    AFTER_TOOLS,
    FORMAT,
    INPUT_TYPES,
    LIFETIMES,
    REASONS,
    ROLES,
    Artifact,
    Breakpoint,
    Input,
    Segment,
)
from promptc.program.constants import decode, encode
from promptc.program.faults import BadProgram
from promptc.program.undefined import UNDEFINED_KINDS

KIND = "promptc artifact"
_OPTIONAL_TEXT = (str, type(None))
# The members that JSON holds just as they are.
_PLAIN_MEMBERS: dict[str, type | tuple[type, ...]] = {
    "name": str,
    "version": str,
    "description": str,
    "model": _OPTIONAL_TEXT,
    "max_tokens": int,
    "params": dict,
    "model_rules": dict,
    "output_schema": (dict, type(None)),
    "undefined": str,
    "history": (int, type(None)),
    "history_ttl": str,
}


def artifact_to_json(artifact: Artifact) -> dict[str, Any]:
    contents = {
        **{name: getattr(artifact, name) for name in _PLAIN_MEMBERS},
        "filters": list(artifact.filters),
        "inputs": [_input_to_json(declared) for declared in artifact.inputs],
        "tools": list(artifact.tools),
        "segments": [_segment_to_json(segment) for segment in artifact.segments],
        "breakpoints": [breakpoint._asdict() for breakpoint in artifact.breakpoints],
    }
    document = {"kind": KIND, "format": FORMAT, **contents}
    return {**document, "digest": _digest(document)}


def artifact_digest(artifact: Artifact) -> str:
    return str(artifact_to_json(artifact)["digest"])


def dump_artifact(artifact: Artifact) -> bytes:
    return dump_document(artifact_to_json(artifact))


def dump_document(document: Mapping[str, Any]) -> bytes:
    return f"{json_text.readable(document)}\n".encode()


def is_artifact(data: bytes) -> bool:
    """Whether promptc wrote this file, however a merge or an editor has treated it since."""
    return re.search(rb'(?m)^(?:  |\{\s*)"kind": ?"promptc artifact"', data[:200]) is not None


def load_artifact(data: bytes, label: str) -> Artifact:
    return artifact_from_json(json_text.parse(data, label), label)


def artifact_from_json(document: Any, label: str) -> Artifact:
    json_text.check_format(document, FORMAT, label)
    try:
        contents = {key: value for key, value in document.items() if key != "digest"}
        if document.get("digest") != _digest(contents):
            raise json_text.damaged(label, "does not match its digest, so it was edited or damaged")
        return _checked(_read(document))
    except (AttributeError, BadProgram, LookupError, RecursionError, TypeError, ValueError):
        raise json_text.damaged(label, "is not a well-formed artifact") from None


def _digest(document: Mapping[str, Any]) -> str:
    return blake3(json_text.canonical(document).encode()).hexdigest()


def _input_to_json(declared: Input) -> dict[str, Any]:
    document: dict[str, Any] = {"name": declared.name, "type": declared.type, "per": declared.per}
    if declared.choices is not None:
        document["choices"] = [encode(choice) for choice in declared.choices]
    if declared.optional:
        document["optional"] = True
    if declared.default is not None:
        document["default"] = encode(declared.default)
    return document


def _segment_to_json(segment: Segment) -> dict[str, Any]:
    document: dict[str, Any] = {"lifetime": segment.lifetime}
    if segment.opens:
        document["opens"] = segment.opens
    if isinstance(segment.content, str):
        document["text"] = segment.content.splitlines(keepends=True)
    else:
        document["program"] = segment.content
    if segment.closes:
        document["closes"] = True
    return document


def _read(document: dict[str, Any]) -> Artifact:
    return Artifact(
        **{name: document[name] for name in _PLAIN_MEMBERS},
        filters=tuple(document["filters"]),
        tools=tuple(document["tools"]),
        inputs=tuple(map(_read_input, document["inputs"])),
        segments=tuple(map(_read_segment, document["segments"])),
        breakpoints=tuple(Breakpoint(**members) for members in document["breakpoints"]),
    )


def _read_input(members: dict[str, Any]) -> Input:
    choices = tuple(map(decode, members["choices"])) if "choices" in members else None
    return Input(**{**members, "choices": choices, "default": decode(members.get("default"))})


def _read_segment(members: dict[str, Any]) -> Segment:
    content = "".join(members["text"]) if "text" in members else [*members["program"]]
    return Segment(members["lifetime"], content, members.get("opens"), "closes" in members)


def _checked(artifact: Artifact) -> Artifact:
    """Anyone can compute a digest, so the shape is checked too. The executor checks programs."""
    count = len(artifact.segments)
    objects = (*artifact.tools, *artifact.params.values(), *artifact.model_rules.values())
    texts = (*artifact.filters, *(declared.name for declared in artifact.inputs))
    well_formed = (
        all(isinstance(getattr(artifact, name), kind) for name, kind in _PLAIN_MEMBERS.items())
        and all(isinstance(value, dict) for value in objects)
        and all(isinstance(value, str) for value in texts)
        and artifact.undefined in UNDEFINED_KINDS
        and 0 <= (artifact.history or 0) <= count
        and all(i.type in INPUT_TYPES and i.per in LIFETIMES for i in artifact.inputs)
        and all(s.lifetime in LIFETIMES and s.opens in (*ROLES, None) for s in artifact.segments)
        and all(
            type(segment) is int
            and AFTER_TOOLS <= segment < count
            and lifetime in LIFETIMES
            and isinstance(ttl, str)
            and reason in REASONS
            for segment, lifetime, ttl, reason in artifact.breakpoints
        )
    )
    if not well_formed:
        raise ValueError
    return artifact
