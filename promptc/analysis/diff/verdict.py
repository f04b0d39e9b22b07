"""Judges one prompt. The prefix hashes decide what is lost, and the causes say why."""

from collections.abc import Iterator, Sequence

from promptc.analysis.breakpoints import breakpoint_name, keeps_history
from promptc.analysis.diff.interface import interface_causes
from promptc.analysis.diff.lines import common_start
from promptc.analysis.diff.model import Cause, Fate, Verdict, depth, first_level
from promptc.analysis.diff.places import Places
from promptc.analysis.diff.recurrence import recurrence
from promptc.analysis.diff.settings import breakpoint_causes, setting_causes
from promptc.analysis.diff.text import text_causes
from promptc.analysis.diff.tools import schema_causes, tool_causes
from promptc.analysis.diff.variants import differing_variants
from promptc.analysis.diff.version import Version
from promptc.providers.tokens import estimate_tokens


def judge(old: Version, new: Version, places: Places) -> Verdict:
    """The verdict, but for its money."""
    before, after = old.artifact, new.artifact
    settings = [
        *setting_causes(before, after, new.rules, places),
        *tool_causes(before, after, new.rules, places),
        *schema_causes(before, after, new.rules, places),
    ]
    settings_burn = first_level(cause.burns for cause in settings)
    fates = list(_fates(old, new, settings_burn))
    lost = [p for p, f in zip(old.entry.breakpoints, fates, strict=True) if f.state == "lost"]

    causes = [
        *settings,
        *_edits(old, new, bool(lost), places),
        *breakpoint_causes(before, after, places),
        *interface_causes(before, after, places),
    ]
    if lost:
        causes = _account_for(causes, old.outline.level(lost[0].segment), places)
    elif not causes:
        causes = [Cause("program", "compiled differently, to the same text", places.start())]

    burns = first_level(cause.burns for cause in causes)
    kept = max((f.tokens for f in fates if f.state != "lost" and f.cached), default=0)
    if lost and old.rules.kind == "automatic" and not settings_burn:
        kept = max(kept, _shared_start_tokens(old, new, lost[-1].segment, lost[-1].tokens))
    return Verdict(
        ref=after.ref,
        status="changed",
        causes=tuple(causes),
        burns=burns,
        breakpoints=tuple(fates),
        burned_tokens=max([0, *(fate.tokens - kept for fate in fates if fate.state == "lost")]),
        kept_tokens=kept,
        hits_conversations=bool(burns) and keeps_history(before),
        recurs=recurrence(old, new),
    )


def _edits(old: Version, new: Version, loses: bool, places: Places) -> Iterator[Cause]:
    """`loses` is whether any breakpoint is lost."""
    outline, points = old.outline, old.entry.breakpoints
    last = points[-1].segment if points else -1
    end = outline.end_of(last) if loses else 0
    if keeps_history(old.artifact):
        # Text that is put right above the tag counts too.
        end = outline.end_of((old.artifact.history or 0) - 1) + 1
    # A block ends at a line end, so only the hashes know if the last breakpoint covers an edit.
    start = 0 if loses or last < 0 else outline.ends[last]
    for cause in text_causes(outline, new.outline, range(start, end), places):
        yield cause if loses or not cause.burns else cause._replace(burns="messages")


def _fates(old: Version, new: Version, settings_burn: str | None) -> Iterator[Fate]:
    hashes = {prefix.hash for point in new.entry.breakpoints for prefix in point.prefixes}
    ends = {point.segment for point in new.entry.breakpoints}
    choices = {given.name: given.possible_values for given in new.artifact.inputs}
    for point, cached in zip(old.entry.breakpoints, old.cached, strict=True):
        # Nobody will ask again for a variant whose choice was withdrawn.
        wanted = [
            prefix
            for prefix in point.prefixes
            if all(it in (choices.get(name) or [it]) for name, it in prefix.choices.items())
        ]
        missing = [prefix for prefix in wanted if prefix.hash not in hashes]
        # None where all of them lose it.
        variants = [prefix.choices for prefix in missing] if missing != wanted else None
        same_settings = depth(settings_burn) > depth(old.outline.level(point.segment))
        if missing and same_settings and not point.exact and point.segment in ends:
            finer = differing_variants(old.artifact, new.artifact, point.segment)
            variants = variants if finer is None else finer
        name = breakpoint_name(point)
        if variants == []:
            yield Fate(name, point.tokens, "kept", cached)
        elif same_settings and point.segment not in ends and _same_blocks(old, new, point.segment):
            yield Fate(name, point.tokens, "dropped", cached)
        else:
            tokens = max(prefix.tokens for prefix in missing or point.prefixes)
            yield Fate(name, tokens, "lost", cached, tuple(variants or ()))


def _same_blocks(old: Version, new: Version, last: int) -> bool:
    before, after = (
        [segment._replace(lifetime="") for segment in side.artifact.segments[: last + 1]]
        for side in (old, new)
    )
    return repr(before) == repr(after)


def _account_for(causes: list[Cause], level: str, places: Places) -> list[Cause]:
    """Makes sure that some cause burns the level at which the hashes first differ."""
    if depth(first_level(cause.burns for cause in causes)) <= depth(level):
        return causes
    # The text is the same that far, so it must be cut into other blocks.
    for kinds in (("breakpoint",), ("input", "interface"), ("text",)):
        if blamed := _first_of(causes, kinds):
            return [cause._replace(burns=level) if cause is blamed else cause for cause in causes]
    return [*causes, Cause("program", "the same text in other blocks", places.start(), level)]


def _first_of(causes: Sequence[Cause], kinds: Sequence[str]) -> Cause | None:
    return next((cause for cause in causes if cause.kind in kinds), None)


def _shared_start_tokens(old: Version, new: Version, segment: int, tokens: int) -> int:
    """What an automatic cache still matches, of the `tokens` that end with `segment`."""
    rules, text = old.rules, old.outline.text
    after_edit = text[common_start(text, new.outline.text) : old.outline.end_of(segment)]
    shared = tokens - estimate_tokens(after_edit, rules.tokenizer)
    return shared - shared % rules.block_tokens if shared >= rules.minimum_tokens else 0
