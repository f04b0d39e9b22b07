"""Finds the lines and words in which two texts differ, in time that grows with their length."""

from itertools import accumulate
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

# Aligning costs length times edits. Past this many, all between the first and last is one edit.
_MOST_EDITS = 4000
# Up to this many neighbouring lines that changed one for one are an edit each.
_PAIRED_LINES = 8
# Scripts without spaces have no word ends to find.
_WORD_CHARS = 20


class Edit(NamedTuple):
    """What was replaced, as slices of the old text and of the new."""

    old: slice
    new: slice


def common_start(old: str, new: str) -> int:
    return int(Prefix.similarity(old, new))


def common_end(old: str, new: str) -> int:
    return int(Postfix.similarity(old, new))


def changed_words(old: str, new: str) -> Edit:
    """The whole words between the start and the end that the texts share."""
    start = common_start(old, new)
    end = common_end(old[start:], new[start:])
    if any(text[start : start + 1].isalnum() for text in (old, new)):
        start -= _word_length(old[:start][::-1])
    if any(text[: len(text) - end][-1:].isalnum() for text in (old, new)):
        end -= _word_length(old[len(old) - end :])
    return Edit(slice(start, len(old) - end), slice(start, len(new) - end))


def _word_length(text: str) -> int:
    return next((n for n, c in enumerate(f"{text[:_WORD_CHARS]} ") if not c.isalnum()))


def line_edits(old: str, new: str) -> list[Edit]:
    """The edits in order, the first on the line where the texts part. Both end with a line end."""
    start = old.rfind("\n", 0, common_start(old, new)) + 1
    shared_end = old[len(old) - common_end(old[start:], new[start:]) :]
    # The first line of the shared end may be only the end of a line.
    spared = len(shared_end.partition("\n")[2])
    old_lines = old[start : len(old) - spared].split("\n")[:-1]
    new_lines = new[start : len(new) - spared].split("\n")[:-1]
    old_starts, new_starts = (
        list(accumulate((len(line) + 1 for line in lines), initial=start))
        for lines in (old_lines, new_lines)
    )
    return [
        Edit(slice(old_starts[a], old_starts[b]), slice(new_starts[c], new_starts[d]))
        for a, b, c, d in _unequal_runs(old_lines, new_lines)
    ]


def _unequal_runs(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    # Numbered, since rapidfuzz would otherwise compare lines by their hashes.
    numbers: dict[str, int] = {}
    before, after = (
        [numbers.setdefault(line, len(numbers)) for line in lines] for lines in (old, new)
    )
    distance = Levenshtein.distance(before, after, score_cutoff=_MOST_EDITS, score_hint=1)
    if distance > _MOST_EDITS:
        return [(0, len(old), 0, len(new))]
    runs = []
    old_at = new_at = 0
    for block in Levenshtein.editops(before, after, score_hint=distance).as_matching_blocks():
        if block.a - old_at == block.b - new_at <= _PAIRED_LINES:
            pairs = zip(range(old_at, block.a), range(new_at, block.b), strict=True)
            runs += [(a, a + 1, b, b + 1) for a, b in pairs]
        else:
            runs.append((old_at, block.a, new_at, block.b))
        old_at, new_at = block.a + block.size, block.b + block.size
    return runs
