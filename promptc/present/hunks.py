"""The lines of an edit, before and after, cut down to the words that changed."""

from collections.abc import Iterator

from promptc.analysis.diff.lines import changed_words
from promptc.present.lines import Line, Styled
from promptc.present.words import count

_LINES = 3
_LEAD_CHARS = 32
_LINE_CHARS = 90
_BLANKS = str.maketrans({" ": "·", "\t": "→"})


def hunk_lines(old: str, new: str, whole: bool) -> Iterator[Line]:
    """`whole` leaves nothing out."""
    changed = changed_words(old, new)
    blanks_only = old.split() == new.split()
    for text, span, sign, style in (
        (old, changed.old, "-", "removed"),
        (new, changed.new, "+", "added"),
    ):
        lines = text.removesuffix("\n").split("\n") if text else []
        offset = 0
        for line in lines if whole else lines[:_LINES]:
            start, stop = (max(0, at - offset) for at in (span.start, span.stop))
            offset += len(line) + 1
            lead, words, trail = line[:start], line[start:stop], line[stop:]
            if blanks_only:
                words = words.translate(_BLANKS) if line else "↵"
            if not whole:
                lead, words, trail = _window(lead, words, trail)
            # Where a whole line came or went, no part of it stands out.
            emphasis = f"{style} words" if old and new else style
            yield [Styled(f"{sign} {lead}", style), Styled(words, emphasis), Styled(trail, style)]
        if not whole and (rest := lines[_LINES:]):
            yield [Styled(f"{sign} ... {count(len(rest), 'more line')}", "quiet")]


def _window(lead: str, words: str, trail: str) -> tuple[str, str, str]:
    if len(lead + words + trail) <= _LINE_CHARS:
        return lead, words, trail
    if len(lead) > _LEAD_CHARS:
        lead = "..." + lead[-_LEAD_CHARS:].split(" ", 1)[-1]
    room = _LINE_CHARS - len(lead)
    if len(words) > room:
        return lead, words[:room], "..."
    room -= len(words)
    return lead, words, trail[:room].rsplit(" ", 1)[0] + "..." if trail[room:] else trail
