"""Each rule's explanation and examples, read from explanations/."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import tomli

from promptc.diagnostics.model import nearest
from promptc.diagnostics.rules import RULES
from promptc.errors import PromptcError

_TOPICS = {"cache": "The cache", "templates": "Templates", "settings": "Settings and files"}


class Explained(NamedTuple):
    name: str
    topic: str
    consequence: str
    waivable: bool
    severity: str
    summary: str
    explanation: str
    # Each is a whole project: a path from its root -> that file's text.
    wrong: Mapping[str, str]
    right: Mapping[str, str]


@cache
def explained_rules() -> Mapping[str, Explained]:
    """By name, grouped by topic."""
    folder = files("promptc.diagnostics") / "explanations"
    return {
        name: Explained(name, topic, **RULES[name]._asdict(), **entry)
        for file, topic in _TOPICS.items()
        for name, entry in tomli.loads((folder / f"{file}.toml").read_text("utf-8")).items()
    }


def explained_rule(name: str) -> Explained:
    """Raises PromptcError, with the nearest name."""
    rules = explained_rules()
    if name not in rules:
        match = nearest(name, rules)
        repair = f"did you mean {match!r}?" if match else "`promptc rule` lists them"
        raise PromptcError(f"there is no rule {name!r}; {repair}")
    return rules[name]
