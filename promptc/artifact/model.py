"""What an artifact holds. It has no time, path, line number, tool version or price.

These are named tuples because importing `dataclasses` would double the loader's start-up time.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from promptc.program.nodes import ROLES as ROLES
from promptc.program.nodes import Body

FORMAT = 1

# Longest first.
LIFETIMES = ("build", "day", "variant", "tenant", "session", "request")
INPUT_TYPES = (
    *("string", "integer", "number", "boolean", "date", "datetime"),
    *("list", "object", "image", "document", "any"),
)

OFF = "off"
DEFAULT_TTLS = {
    "build": "1h",
    "day": "1h",
    "variant": "1h",
    "tenant": "1h",
    "session": "5m",
    "history": "5m",
}

REASONS = ("build", "lifetime", "requested", "system", "tools")
# The `Breakpoint.segment` of the breakpoint that follows the tools.
AFTER_TOOLS = -1


class Input(NamedTuple):
    name: str
    type: str
    per: str
    choices: tuple[Any, ...] | None = None
    optional: bool = False
    # None means that there is no default: a TOML header cannot write a null.
    default: Any = None

    @property
    def possible_values(self) -> tuple[Any, ...] | None:
        """Every value that a program can see, None for "omitted"; None if they are endless."""
        values = self.choices or ((False, True) if self.type == "boolean" else None)
        if values and self.optional and self.default is None:
            return (*values, None)
        return values

    @property
    def may_be_large(self) -> bool:
        small = ("integer", "number", "boolean", "date", "datetime")
        return not self.choices and self.type not in small


class Segment(NamedTuple):
    """A run of the prompt: fixed text, or a program that writes it."""

    lifetime: str
    content: str | Body
    # The role of the message that starts with this segment, if one does.
    opens: str | None = None
    closes: bool = False


class Breakpoint(NamedTuple):
    """A place worth a marker. Each request marks the worthiest that fit its provider's limit."""

    segment: int
    # The shortest lifetime of anything ahead of it.
    lifetime: str
    # As the sources ask for it; a provider that lacks it uses its own shortest.
    ttl: str
    # "build" ends the build-time text, "lifetime" that of any other lifetime, "requested" is a
    # {% cache %}, "system" ends system text that media could cut off, "tools" ends the tools.
    reason: str


class Artifact(NamedTuple):
    name: str
    version: str
    segments: tuple[Segment, ...]
    # In prefix order.
    breakpoints: tuple[Breakpoint, ...] = ()
    # The index of the first segment after {% history %}. The segments from there on share no
    # variable with those before, so either half runs alone.
    history: int | None = None
    history_ttl: str = DEFAULT_TTLS["history"]
    inputs: tuple[Input, ...] = ()
    description: str = ""
    # "provider/model".
    model: str | None = None
    max_tokens: int = 4096
    # API name -> keyword arguments passed through to it.
    params: Mapping[str, Mapping[str, Any]] = {}
    # In canonical form, sorted by name.
    tools: tuple[Mapping[str, Any], ...] = ()
    output_schema: Mapping[str, Any] | None = None
    # The project's overrides of the table of models: "provider/model" -> rule -> value.
    model_rules: Mapping[str, Mapping[str, Any]] = {}
    # The application's filters that the programs call.
    filters: tuple[str, ...] = ()
    undefined: str = "strict"

    @property
    def ref(self) -> str:
        return f"{self.name}@{self.version}"
