"""Cuts what the segments wrote into messages and blocks."""

from collections.abc import Sequence
from typing import TypeAlias

from promptc.artifact.model import Segment
from promptc.program.nodes import Attachment, Opening, Output

Block: TypeAlias = str | Attachment
Message: TypeAlias = tuple[str, list[Block]]
# The indexes of a message and of a block in it.
Place: TypeAlias = tuple[int, int]


def lay_out(
    segments: Sequence[Segment], outputs: Sequence[Output]
) -> tuple[list[Message], list[Place | None]]:
    """The messages, and for each segment the last block that is complete at its end.

    A block ends at a line end and is never blank, unless it is a blank message's only one.
    Whitespace that follows a message's last attachment has no text to join, and is left out.
    """
    messages: list[Message] = []
    ends: list[Place | None] = []
    blocks: list[Block] = []
    last: Place | None = None
    text = ""
    for segment, output in zip(segments, outputs, strict=False):
        if segment.opens:
            blocks = []
            messages.append((segment.opens, blocks))
        if isinstance(output, str):
            text += output
        else:
            for item in output:
                if isinstance(item, str):
                    text += item
                elif isinstance(item, Opening):
                    blocks = []
                    messages.append((item.role, blocks))
                elif isinstance(item, Attachment):
                    if text and not text.isspace():
                        blocks.append(text)
                        text = ""
                    blocks.append(item)
                    last = (len(messages) - 1, len(blocks) - 1)
                else:
                    if _close(blocks, text):
                        last = (len(messages) - 1, len(blocks) - 1)
                    text = ""
        if segment.closes:
            if _close(blocks, text):
                last = (len(messages) - 1, len(blocks) - 1)
            text = ""
        elif text:
            cut = text.rfind("\n") + 1
            lines = text[:cut]
            if lines and not lines.isspace():
                last = (len(messages) - 1, len(blocks))
                blocks.append(lines)
                text = text[cut:]
        ends.append(last)
    return messages, ends


def _close(blocks: list[Block], text: str) -> bool:
    """Adds a message's last text, and says whether that made a block worth marking."""
    if text and not text.isspace():
        blocks.append(text)
        return True
    if not blocks:
        blocks.append(text)
    elif isinstance(blocks[-1], str):
        blocks[-1] += text
    return False
