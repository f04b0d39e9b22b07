"""Estimates the tokens of a segment without running it."""

from functools import lru_cache

from promptc.artifact.model import Segment
from promptc.compiler.residual import bodies_of
from promptc.program.nodes import Body
from promptc.providers.tokens import estimate_tokens

# Variants of a prompt share most of their blocks, and prompts their tools.
text_tokens = lru_cache(maxsize=256)(estimate_tokens)


def segment_tokens(segment: Segment, tokenizer: str) -> int:
    """Of the text that it writes whatever the inputs are: the least of its branches, no loops."""
    content = segment.content
    return (
        text_tokens(content, tokenizer) if isinstance(content, str) else _sure(content, tokenizer)
    )


def _sure(body: Body, tokenizer: str) -> int:
    text = "".join(line for statement in body if statement[0] == "text" for line in statement[1:])
    forks = (bodies_of(statement) for statement in body if statement[0] == "if")
    least = (min(_sure(branch, tokenizer) for branch in branches) for branches in forks)
    return text_tokens(text, tokenizer) + sum(least)
