"""Gives one template the header that it needs, and has the compiler judge the result."""

import json
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from promptc.adopt.header_text import header_text
from promptc.adopt.library import Library
from promptc.adopt.lifetimes import GIVEN, Guess, guess_lifetime
from promptc.adopt.model import Hints, Original
from promptc.adopt.places import Places
from promptc.adopt.uses import Uses
from promptc.artifact.model import Artifact
from promptc.compiler.fold.values import GLOBALS
from promptc.compiler.parse.template import Template
from promptc.compiler.pipeline import Compiler
from promptc.diagnostics.model import Diagnostic
from promptc.diagnostics.rules import RULES

# The choice that stands for every value that names no file.
OTHER = "other"

_UNDECLARED = re.compile(r"nothing defines `(\w+)`")
_NO_FILE = ("missing-file", "unreadable-file", "render-error")
# The steps by which an input's choices are narrowed.
_NOT_EMPTY, _REQUIRED = 1, 2
_WHITESPACE = ("trim_blocks", "lstrip_blocks", "keep_trailing_newline")


class Conversion:
    def __init__(
        self, original: Original, template: Template, library: Library, hints: Hints
    ) -> None:
        self.original, self.template, self.library = original, template, library
        self._hints = hints
        self.samples = [*hints.samples, *original.samples]
        self._known = {name: list(values) for name, values in hints.choices.items()}
        for sample in self.samples:
            for name, value in sample.items():
                if isinstance(value, str):
                    self._known.setdefault(name, []).append(value)
        self.uses = Uses(template, library, original.jinja, self._known)
        # Its name in the library, if other templates include it. The prompt then does so too.
        self.included_as = ""
        # These are set by `compile`.
        self.source = ""
        self.inputs: dict[str, dict[str, Any]] = {}
        self.guesses: dict[str, Guess] = {}
        self.diagnostics: list[Diagnostic] = []
        self.artifact: Artifact | None = None
        # Every name that the compiler looked for in the library.
        self.queries: set[str] = set()
        self._narrowed: Counter[str] = Counter()

    @property
    def faults(self) -> list[Diagnostic]:
        """The errors that no `allow` can waive."""
        return [d for d in self.diagnostics if d.severity == "error" and not RULES[d.rule].waivable]

    @property
    def constants(self) -> list[str]:
        """The names that it reads and that the project's [vars] define."""
        return [name for name in self._names() if name in self._hints.settings.vars]

    def compile(self, allow: Collection[str] = ()) -> None:
        self.library.in_memory.update(self.original.attachments)
        self._attempt(allow)
        while self._learn():
            self._attempt(allow)

    def _learn(self) -> bool:
        """Takes in what the compiler found beyond `uses`, and says if there was anything."""
        uses = self.uses
        before = len(uses.inputs), len(uses.filters)
        for name in sorted(self.queries - uses.files - {self.included_as}):
            uses.follow(name, {})
        for fault in self.faults:
            if (found := _UNDECLARED.match(fault.message)) and found[1] not in uses.modules:
                uses.input(found[1])
        return before != (len(uses.inputs), len(uses.filters)) or self._narrow_choices()

    def _narrow_choices(self) -> bool:
        """An empty or omitted choice may be what names no file. Says if any was still allowed."""
        tags = " ".join(fault.excerpt for fault in self.faults if fault.rule in _NO_FILE)
        loose = [name for name in self.uses.choices if tags and self._narrowed[name] < _REQUIRED]
        self._narrowed.update([name for name in loose if name in tags] or loose)
        return bool(loose)

    def _attempt(self, allow: Collection[str]) -> None:
        header, body = self._header(allow), self.original.body
        if self.included_as:
            # The - keeps this file's last line break out of the message.
            body = f"{{% include {json.dumps(self.included_as, ensure_ascii=False)} -%}}\n"
        self.source = header + body
        files, draft = self.library.files, self.library.add(self.source)
        files.queries.clear()
        compiled = Compiler(files, self._hints.settings).compile(draft, self.original.name, "1")
        self.queries = files.queries - self.library.in_memory.keys()
        self.artifact = compiled.artifact
        places = Places(self.original, files.path(draft), header, body)
        self.diagnostics = list(map(places.moved, compiled.diagnostics))

    def _names(self) -> list[str]:
        names = dict.fromkeys([*self.original.declared, *self.uses.inputs])
        return [name for name in names if name not in self.uses.modules]

    def _header(self, allow: Collection[str]) -> str:
        original, constants = self.original, self.constants
        self.inputs = {name: self._input(name) for name in self._names() if name not in constants}
        jinja = {key: getattr(original.jinja, key) for key in (*_WHITESPACE, "undefined")}
        if self.uses.filters or self._hints.settings.jinja.filters:
            jinja["filters"] = sorted(self.uses.filters)
        values = {
            **original.header,
            **({"allow": sorted(allow)} if allow else {}),
            "jinja": jinja,
            "inputs": self.inputs,
        }
        comments: dict[tuple[str, ...], str] = {
            ("allow",): "faults of layout that cost money; remove this line to see them",
            ("jinja",): "as the original was rendered; a change here changes the text",
        }
        for name, guess in self.guesses.items():
            if name in self.uses.unread:
                comments["inputs", name] = "never read; remove it unless a caller passes it"
            elif guess.reason != GIVEN:
                comments["inputs", name] = f"`per` is a guess: {guess.reason}"
        return header_text(values, comments)

    def _input(self, name: str) -> dict[str, Any]:
        uses, entry = self.uses, dict(self.original.declared.get(name, {}))
        signs = uses.inputs[name].signs if name in uses.inputs else set()
        self.guesses[name] = guess_lifetime(name, uses, entry.get("type") == "boolean")
        if name in self._hints.lifetimes:
            self.guesses[name] = Guess(self._hints.lifetimes[name], GIVEN)
        lenient = self.original.jinja.undefined == "lenient"
        optional = lenient or "defaulted" in signs or name in uses.sometimes_set
        # Where `namespace` is omitted, Jinja2 finds its own.
        optional &= name not in GLOBALS
        if choices := self._choices(name, entry.get("default")):
            optional &= self._narrowed[name] < _REQUIRED
            entry["choices"] = choices
        if optional and name not in self.original.declared:
            entry["optional"] = True
        # A template states no types, and a guessed one would refuse calls that work today.
        return {**entry, "per": self.guesses[name].lifetime}

    def _choices(self, name: str, default: Any) -> list[str]:
        uses = self.uses
        if name in self._hints.choices:
            return list(dict.fromkeys(self._hints.choices[name]))
        if not (found := uses.choices.get(name)):
            return []
        shape = uses.input(name)
        values = [*found, *self._known.get(name, ()), default]
        if self._narrowed[name] < _NOT_EMPTY:
            values += [*shape.constants, *([""] if "tested" in shape.signs else [])]
        values += [OTHER] if name in uses.open_ended else []
        return list(dict.fromkeys(value for value in values if isinstance(value, str)))
