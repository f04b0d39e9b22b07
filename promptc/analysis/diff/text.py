"""The causes that lie in a prompt's text."""

import re
from collections.abc import Iterator

from promptc.analysis.diff.lines import Edit, changed_words, line_edits
from promptc.analysis.diff.model import Cause, first_level
from promptc.analysis.diff.places import Places
from promptc.analysis.diff.wording import describe, extent
from promptc.analysis.outline import Outline
from promptc.diagnostics.model import Span

# A prompt that was rewritten throughout gets one more cause, for all the rest.
_MOST_CAUSES = 100
# A listing numbers its variables, so that one more of them changes every later line that has one.
_VARIABLE = re.compile(r"\b_\d+\b(?=[^{}\n]*[%}]\})")


def text_causes(old: Outline, new: Outline, cached: range, places: Places) -> Iterator[Cause]:
    """In order. An edit burns its level if it starts in the `cached` part of the old text."""
    edits = [
        edit
        for edit in line_edits(old.text, new.text)
        if _VARIABLE.split(old.text[edit.old]) != _VARIABLE.split(new.text[edit.new])
    ]
    if rest := edits[_MOST_CAUSES:]:
        whole = (slice(a.start, b.stop) for a, b in zip(rest[0], rest[-1], strict=True))
        edits[_MOST_CAUSES:] = [Edit(*whole)]
    moves = _moves(old.text, new.text, edits)
    # A macro or a loop repeats one edit in many places.
    said = set()
    for index, edit in enumerate(edits):
        if index in moves.values():
            continue
        before, after = old.text[edit.old], new.text[edit.new]
        start, detail = edit.old.start, describe(before, after)
        if index in moves:
            start = min(start, edits[moves[index]].old.start)
            detail = f"{extent(after)} moved {'up' if moves[index] > index else 'down'}"
        levels = old.level(old.position(start)[0]), new.level(new.position(edit.new.start)[0])
        burns = first_level(levels) if start in cached else None
        span = _place(before, new, edit.new, places)
        if (key := (detail, span and (span.file.path, span.line))) not in said:
            said.add(key)
            yield Cause("text", detail, span, burns, before, after)


def _moves(old: str, new: str, edits: list[Edit]) -> dict[int, int]:
    """The index of each insertion that repeats a deletion, and the index of that deletion."""
    deleted = {old[edit.old].strip(): n for n, edit in enumerate(edits) if not new[edit.new]}
    return {
        n: deleted.pop(text)
        for n, edit in enumerate(edits)
        if not old[edit.old] and (text := new[edit.new].strip()) and text in deleted
    }


def _place(before: str, new: Outline, lines: slice, places: Places) -> Span | None:
    if not new.starts:
        return None
    after = new.text[lines]
    changed = changed_words(before, after).new
    words = after[changed]
    start = lines.start + changed.start
    if words.strip():
        offsets = [start + len(words) - len(words.lstrip()), start + len(words.rstrip()) - 1]
    else:
        # Line ends may come from the file that holds the include, so look past them as well.
        ahead, behind = new.text[max(0, start - 80) : start], new.text[start : start + 80]
        offsets = [start, start - 1]
        if after.strip() and behind.startswith("\n"):
            offsets.reverse()
        offsets.append(start - 1 - len(ahead) + len(ahead.rstrip()))
        offsets.append(start + len(behind) - len(behind.lstrip()))
    line_start = new.text.rfind("\n", 0, offsets[0]) + 1
    line = new.text[line_start : new.text.find("\n", line_start)]
    return places.text(map(new.position, offsets), words.strip().partition("\n")[0], line)
