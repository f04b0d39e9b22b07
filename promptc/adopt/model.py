"""What adoption works on: an existing template, and what the user knows about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from promptc.compiler.settings import JinjaOptions, Settings
from promptc.diagnostics.model import Diagnostic, SourceFile, Span, error

Sample = Mapping[str, Any]


@dataclass(frozen=True)
class Hints:
    """What no template says about itself."""

    # Those of JinjaOptions' fields that the user gave.
    jinja: Mapping[str, Any] = field(default_factory=dict)
    # The folder that includes are named from.
    root: Path | None = None
    # Globs that replace the guesses at which files and which fields are templates.
    files: Sequence[str] = ()
    fields: Sequence[str] = ()
    lifetimes: Mapping[str, str] = field(default_factory=dict)
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    samples: Sequence[Sample] = ()
    # Of the project that the prompts go into.
    settings: Settings = field(default_factory=Settings)


@dataclass
class Original:
    """One template: a whole file, a field of one, or the body of a Prompty file."""

    # "jinja", "field" or "prompty".
    kind: str
    # Of the prompt that it becomes.
    name: str
    path: Path
    # Where it starts in its file.
    start: Span
    # As Jinja2 gets it, and as promptc does. They differ only for a Prompty file.
    text: str
    body: str
    jinja: JinjaOptions
    # The dotted path of a field.
    key: str = ""
    # Its role in the application, where its name or its place says so.
    role: str = ""
    # The header's entries, and its [inputs], so far as the original declares them.
    header: dict[str, Any] = field(default_factory=dict)
    declared: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The input that {% history %} takes the place of.
    history: str = ""
    # Whether the original prints that input whole, and leaves its runtime to make messages of it.
    thread: bool = False
    samples: list[Sample] = field(default_factory=list)
    # New files that the header names.
    attachments: dict[str, bytes] = field(default_factory=dict)
    # What was not carried over, and what callers must know.
    notes: list[str] = field(default_factory=list)

    @property
    def file(self) -> SourceFile:
        return self.start.file

    @property
    def label(self) -> str:
        return f"{self.file.path}#{self.key}" if self.key else self.file.path


def obstacle(span: Span, message: str, help: str) -> Diagnostic:
    """Why a sound template is not imported."""
    found = error("skipped-file", span, message, help)
    return replace(found, consequence="", excerpt="")
