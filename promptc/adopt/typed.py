"""Writes a module that tells type checkers a build's prompts and their inputs.

All of it is declarations. At run time its names are the loader's own, so it costs a call nothing.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from keyword import iskeyword
from unicodedata import normalize

from promptc.adopt.typed_calls import HISTORY, Calls, Parameter, calls_of, literal, optional, quoted
from promptc.artifact.manifest import Manifest
from promptc.artifact.manifest_codec import resolve_ref
from promptc.artifact.model import Artifact
from promptc.project.typed_file import MARK

_LINE_COLUMNS = 96
_REQUEST = "promptc.Request"
_HEAD = f'''\
{MARK}
# ruff: noqa: PGH004
# ruff: noqa
# fmt: off
# isort: skip_file
# mypy: ignore-errors
# pyright: reportIncompatibleMethodOverride=false, reportNoOverloadImplementation=false
# pyright: reportUnusedImport=false, reportUnusedClass=false
"""`load` is promptc's own, with each prompt's name and inputs known to type checkers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import promptc

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
    from datetime import date, datetime
    from decimal import Decimal
    from os import PathLike
    from typing import Any, Literal, Never, NotRequired, ParamSpec, Protocol, Self
    from typing import TypeAlias, TypedDict, Unpack, overload

    class _NotText(Protocol):
        """Any sequence but str and bytes, whose `in` takes only their own kind."""
        def __contains__(self, value: object, /) -> bool: ...
        def __getitem__(self, index: int, /) -> Any: ...
        def count(self, value: Any, /) -> int: ...

    _List: TypeAlias = _NotText | MappingView
    _Media: TypeAlias = bytes | bytearray | memoryview | PathLike[str] | str | Mapping[str, Any]
    _Arguments = ParamSpec("_Arguments")

    class _Prompt(promptc.Prompt):
        def with_tools(self, tools: Any) -> Self: ...
        def start(self, /, *, needs_a_history_tag: Never) -> promptc.Conversation: ...
        def next(self, /, history: Any, *, needs_a_history_tag: Never) -> promptc.Request: ...

    class _Chat(promptc.Conversation):
        def fork(self) -> Self: ...
'''
_LOAD = """
def _typed(load: Callable[_Arguments, object]) -> Callable[_Arguments, Prompts]: ...
load = _typed(promptc.load)"""


def typed_module(manifest: Manifest, artifacts: Mapping[str, Artifact]) -> str:
    """The same build gives the same text."""
    module = _Module()
    classes = {ref: module.declare_prompt(artifact) for ref, artifact in artifacts.items()}
    lookups = [
        f"def __getitem__(self, ref: {literal(refs)}) -> {classes[ref]}: ..."
        for ref, refs in _spellings(manifest).items()
    ] or ["def __getitem__(self, ref: Never) -> promptc.Prompt: ..."]
    names = literal(manifest.prompts) if manifest.prompts else "Never"
    members = [*_overloaded(lookups), f"def __iter__(self) -> Iterator[{names}]: ..."]
    module.declare_class("Prompts", "promptc.Prompts", members)
    aliases = [f"{name} = {value}" for name, value in module.at_run_time.items()]
    declarations = _indented([*module.lines, _LOAD])
    return "\n".join([_HEAD + "\n".join(declarations), "", "else:", *_indented(aliases), ""])


class _Module:
    def __init__(self) -> None:
        self.lines: list[str] = []
        # Annotations are evaluated too, so each public name must exist.
        self.at_run_time = {"load": "promptc.load", "Prompts": "promptc.Prompts"}

    def declare_class(self, name: str, base: str, members: Sequence[str]) -> None:
        self.lines += ["", f"class {name}({base}):", *_indented(members)]

    def declare_prompt(self, artifact: Artifact) -> str:
        """Gives the name of its class."""
        version = re.sub(r"[^A-Za-z0-9]+", "_", artifact.version)
        name = self._name(f"{_camel(artifact.name)}V{version}", "promptc.Prompt")
        bound = self._name(f"{name}Bound", "promptc.Prompt")
        calls = calls_of(artifact)
        history = [HISTORY] if artifact.history is not None else []
        anything = optional(calls.render)
        own = [self._method(name, "render", [*history, *calls.render], _REQUEST)]
        loose = [
            self._method(bound, "render", [*history, *anything], _REQUEST),
            self._method(name, "bind", anything, bound),
            self._method(name, "warmup", anything, _REQUEST),
        ]
        if history:
            self._add_conversations(name, bound, calls, own, loose)
        # A checker cannot follow which inputs were bound, so after `bind` none is required.
        self.declare_class(bound, "_Prompt", [quoted(f"{artifact.ref}, after bind()."), *loose])
        self.declare_class(
            name, bound, [quoted(f"{artifact.ref}. {artifact.description}".strip()), *own]
        )
        return name

    def _add_conversations(
        self, name: str, bound: str, calls: Calls, own: list[str], loose: list[str]
    ) -> None:
        """Declares the prompt's chats, and adds to the members of its two classes."""
        chat = self._name(f"{name}Chat", "promptc.Conversation")
        loose_chat = self._name(f"{bound}Chat", "promptc.Conversation")
        turn = optional(calls.turn)
        self.declare_class(loose_chat, "_Chat", [self._method(bound, "ask", turn, _REQUEST)])
        self.declare_class(chat, loose_chat, [self._method(name, "ask", calls.turn, _REQUEST)])
        # Whatever else `start` is given becomes a default, which a turn then need not give.
        unneeded = [parameter for parameter in calls.turn if not parameter.required]
        starts = [self._method(name, "start", calls.ahead + unneeded, chat)]
        if unneeded != calls.turn:
            starts.append(self._method(name, "start", calls.ahead + turn, loose_chat))
        own += [*_overloaded(starts), self._method(name, "next", calls.ahead + turn, _REQUEST)]
        loose += [
            self._method(bound, "start", optional(calls.render), loose_chat),
            self._method(bound, "next", optional(calls.render), _REQUEST),
        ]

    def _method(self, owner: str, name: str, parameters: Sequence[Parameter], result: str) -> str:
        parts = ["self", "/", *(["history: Sequence[Any]"] if name == "next" else [])]
        if not all(_can_be_parameter(parameter.name) for parameter in parameters):
            parts.append(
                f"**inputs: Unpack[{self._declare_keys(owner + name.title(), parameters)}]"
            )
        elif parameters:
            parts.append("*")
            parts += [
                f"{p.name}: {p.annotation}{'' if p.required else ' = ...'}" for p in parameters
            ]
        signature = f"def {name}({', '.join(parts)}) -> {result}: ..."
        if len(signature) <= _LINE_COLUMNS:
            return signature
        return "\n".join([f"def {name}(", *(f"    {it}," for it in parts), f") -> {result}: ..."])

    def _declare_keys(self, stem: str, parameters: Sequence[Parameter]) -> str:
        name = self._name(f"{stem}Inputs", "dict")
        keys = [
            f"{quoted(p.name)}: {p.annotation if p.required else f'NotRequired[{p.annotation}]'},"
            for p in parameters
        ]
        self.lines += ["", f"{name} = TypedDict({quoted(name)}, {{", *_indented(keys), "})"]
        return name

    def _name(self, wanted: str, at_run_time: str) -> str:
        candidates = (f"{wanted}_{number}" if number > 1 else wanted for number in count(1))
        name = next(name for name in candidates if name not in self.at_run_time)
        self.at_run_time[name] = at_run_time
        return name


def _spellings(manifest: Manifest) -> dict[str, list[str]]:
    """For each version, every reference that the loader takes for it."""
    prompts = manifest.prompts
    spellings: dict[str, list[str]] = {}
    for name, prompt in prompts.items():
        for ref in (name, *(f"{name}@{tag}" for tag in (*prompt.versions, *prompt.labels))):
            version = "@".join(resolve_ref(ref, prompts.get, prompts.keys))
            spellings.setdefault(version, []).append(ref)
    return spellings


def _can_be_parameter(name: str) -> bool:
    # In a class, Python rewrites a name that starts with two underscores.
    return not (iskeyword(name) or name == "self" or name.startswith("__"))


def _camel(name: str) -> str:
    letters = normalize("NFKD", name.replace("ı", "i")).encode("ascii", "ignore").decode()
    words = "".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z0-9]+", letters))
    return words if words[:1].isalpha() else f"Prompt{words}"


def _overloaded(methods: list[str]) -> list[str]:
    return [f"@overload\n{method}" for method in methods] if methods[1:] else methods


def _indented(blocks: Sequence[str]) -> Iterator[str]:
    return (f"    {line}" if line else "" for block in blocks for line in block.split("\n"))
