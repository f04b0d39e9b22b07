"""Says whether a change leaves less cached for good. It needs no traffic and no price."""

from promptc.analysis.breakpoints import keeps_history
from promptc.analysis.diff.model import Verdict
from promptc.analysis.diff.version import Version, outlives
from promptc.analysis.input_sizes import documents_from
from promptc.compiler.tokens import segment_tokens
from promptc.program.nodes import inputs_read

# Text that is shared no longer than one of these is paid for again and again.
_REPEATS = {
    "request": "on every request",
    "session": "for every conversation",
    "tenant": "for every tenant",
}
# Less than this is a sentence that moved, or two unrelated rewordings.
_NOTABLE_TOKENS = 64
_REWORDED_CHARS = 64
REWORDING = f"under {_REWORDED_CHARS} characters more or less of cached text cost the same"


def recurrence(old: Version, new: Version) -> str | None:
    """What is now billed more often than it was, in words."""
    converses = new.artifact.history is not None
    if converses and keeps_history(old.artifact) and not keeps_history(new.artifact):
        return "a conversation's history is now billed in full on every turn"
    before, after = (
        [segment_tokens(segment, new.rules.tokenizer) for segment in side.artifact.segments]
        for side in (old, new)
    )
    for lifetime, often in _REPEATS.items():
        was, now = old.cached_segments(lifetime), new.cached_segments(lifetime)
        if any(it.segment >= now and outlives(it.lifetime, lifetime) for it in new.crowded_out):
            often += f", as the model takes only {new.rules.marker_limit} markers"
        unshared = sum(before[:was]) - sum(after[:now])
        exposed = sum(after[now:]) - sum(before[was:])
        if (tokens := min(unshared, exposed)) >= _NOTABLE_TOKENS:
            return f"about {tokens:,} tokens that were cached are now billed {often}"
        left = _inputs(old, slice(was)) - _inputs(old, slice(was, None))
        left &= _inputs(new, slice(now, None))
        # One more mention of an input that stays cached, such as a name, costs next to nothing.
        if stays := left & _inputs(new, slice(now)):
            left -= stays - documents_from(new.artifact, now)
        for given in new.artifact.inputs:
            if given.name in left and given.may_be_large:
                return f"input `{given.name}`, which was cached, is now billed {often}"
    return None


def is_rewording(old: Version, new: Version, verdict: Verdict) -> bool:
    """Whether only cached words changed, by too little for a token estimate to tell."""
    before, after = (
        [(it.lifetime, it.ttl) for it in side.entry.breakpoints] for side in (old, new)
    )
    worded = all(cause.burns and cause.kind in ("text", "tool") for cause in verdict.causes)
    was, now = (len(side.outline.text) + len(str(side.artifact.tools)) for side in (old, new))
    return worded and before == after and not verdict.recurs and abs(now - was) < _REWORDED_CHARS


def _inputs(version: Version, segments: slice) -> set[str]:
    programs = version.artifact.segments[segments]
    return {name for segment in programs for name in inputs_read(segment.content)}
