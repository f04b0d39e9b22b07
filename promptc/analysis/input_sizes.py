"""Places the tokens that [traffic] declares for inputs, which the sources cannot show."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from promptc.artifact.model import Artifact
from promptc.compiler.settings import Traffic
from promptc.program.listing import pieces
from promptc.program.nodes import inputs_read

# Tags such as <handbook> may wrap a document on its line.
_MARKUP = re.compile(r"<[^<>\n]*>")
_WORD = re.compile(r"\w")


class _Use(NamedTuple):
    segment: int
    name: str
    # Whether it stands as a document does: looped over, or with no words beside it.
    apart: bool


def input_tokens(artifact: Artifact, traffic: Traffic) -> dict[str, int | None]:
    """The declared size of the inputs of each lifetime that the prompt has."""
    declared = {
        "tenant": traffic.tenant_tokens,
        "session": traffic.session_tokens,
        "request": traffic.request_tokens,
    }
    used = {it.per for it in artifact.inputs if not it.possible_values}
    return {lifetime: tokens for lifetime, tokens in declared.items() if lifetime in used}


def input_sizes(artifact: Artifact, traffic: Traffic) -> dict[int, float]:
    """The tokens that inputs add to each segment.

    A lifetime's are shared among its inputs' uses: the documents if it has any, and else all.
    """
    declared = {name: size for name, size in input_tokens(artifact, traffic).items() if size}
    if not declared:
        return {}
    inputs = {it.name: it for it in artifact.inputs if not it.possible_values}
    uses = [use for use in _uses(artifact) if use.name in inputs]
    sizes: dict[int, float] = {}
    for lifetime, tokens in declared.items():
        own = [use for use in uses if inputs[use.name].per == lifetime]
        large = [use for use in own if inputs[use.name].may_be_large]
        sharing = [use for use in large if use.apart] or large or own
        for index, count in Counter(use.segment for use in sharing).items():
            sizes[index] = sizes.get(index, 0) + tokens * count / len(sharing)
    return sizes


def documents_from(artifact: Artifact, segment: int) -> set[str]:
    """The inputs that stand as documents in this segment or a later one."""
    return {use.name for use in _uses(artifact) if use.apart and use.segment >= segment}


def _uses(artifact: Artifact) -> Iterator[_Use]:
    for index, segment in enumerate(artifact.segments):
        shown = [] if isinstance(segment.content, str) else list(pieces(segment.content))
        lines = "".join(text for text, statement in shown if statement[0] == "text").split("\n")
        worded = [bool(_WORD.search(_MARKUP.sub("", line))) for line in lines]
        line = 0
        for text, statement in shown:
            match statement:
                case ["text", *_]:
                    line += text.count("\n")
                    continue
                case ["print" | "media", _]:
                    read, apart = statement, not worded[line]
                case ["for", _, items, *_] if text.startswith("{% for"):
                    read, apart = items, True
                case ["set", _, value] if " = " in text:
                    read, apart = value, False
                case _:
                    continue
            yield from (_Use(index, name, apart) for name in inputs_read(read))
