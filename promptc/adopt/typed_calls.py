"""What each of a prompt's methods takes, as Python annotations that mirror the loader's checks."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from promptc.artifact.model import Artifact, Input
from promptc.runtime.linked import Linked

_ANNOTATIONS = {
    "string": "str",
    "integer": "int",
    "number": "float | Decimal",
    "boolean": "bool",
    "date": "date",
    "datetime": "datetime",
    "list": "_List",
    "object": "object",
    "image": "_Media",
    "document": "_Media",
    "any": "object",
}


class Parameter(NamedTuple):
    name: str
    annotation: str
    required: bool


HISTORY = Parameter("history", "Sequence[Any] | None", False)


class Calls(NamedTuple):
    render: list[Parameter]
    # The inputs that are read ahead of the history, which `start` fixes.
    ahead: list[Parameter]
    # All the others, which a turn takes.
    turn: list[Parameter]


def calls_of(artifact: Artifact) -> Calls:
    inputs = artifact.inputs
    render = [_parameter(declared, True) for declared in inputs]
    if artifact.history is None:
        return Calls(render, [], [])
    linked = Linked(artifact, {}, None)
    before, after = set(linked.reads(0, artifact.history)), set(linked.reads(artifact.history))
    return Calls(
        render,
        [_parameter(it, True) for it in inputs if it.name in before],
        [_parameter(it, it.name in after) for it in inputs if it.name not in before],
    )


def optional(parameters: Collection[Parameter]) -> list[Parameter]:
    return [parameter._replace(required=False) for parameter in parameters]


def literal(values: Collection[Any]) -> str:
    return f"Literal[{', '.join(quoted(v) if isinstance(v, str) else str(v) for v in values)}]"


def quoted(text: str) -> str:
    """JSON's strings are Python's too. Unlike repr, they do not depend on the Unicode tables."""
    return json.dumps(text, ensure_ascii=False)


def _parameter(declared: Input, needed: bool) -> Parameter:
    required = needed and not declared.optional and declared.default is None
    annotation = _of_choices(declared.choices) if declared.choices else _ANNOTATIONS[declared.type]
    # None omits an input, but for one of type any, where it is a value.
    if not required and declared.type not in ("any", "object"):
        annotation += " | None"
    return Parameter(declared.name, annotation, required)


def _of_choices(choices: Collection[Any]) -> str:
    """Python has no literal type for a float or a date, so any of that type passes."""
    literals = [choice for choice in choices if isinstance(choice, str | int)]
    others = {type(choice).__name__ for choice in choices if not isinstance(choice, str | int)}
    return " | ".join([literal(literals)] * bool(literals) + sorted(others))
