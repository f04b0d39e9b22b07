"""Finds the earlier request that has most text in common with a new one, wherever it stands."""

from collections import Counter
from collections.abc import Iterator

from promptc.analysis.audit.sent import Sent
from promptc.analysis.diff.lines import common_end, common_start
from promptc.providers.cache_view import MEDIA_KINDS

# A text is known by its ends and by a few of its sentences, so that an edit leaves it findable.
_MARK_CHARS = 48
_SENTENCES = 6
_END_CHARS = 768
# Shorter runs in common are a shared style, not shared text.
_PROBE_CHARS = 200
_PROBES = 16
_CANDIDATES = 3


class Likeness:
    def __init__(self) -> None:
        # The latest request with a block's digest, or with a mark of its text.
        self._latest: dict[int, Sent] = {}

    def forget(self, before: int) -> None:
        self._latest = {key: it for key, it in self._latest.items() if it.number >= before}

    def exchange(self, sent: Sent, start: int, stop: int) -> list[Sent]:
        """Notes its blocks up to `stop`; gives the requests most like those from `start` on."""
        votes: Counter[Sent] = Counter()
        latest = self._latest
        marks = sent.digests[:stop]
        for index in range(start, stop):
            block = sent.blocks[index]
            text = block.value
            if earlier := latest.get(sent.digests[index]):
                votes[earlier] += len(text)
            elif len(text) > _PROBE_CHARS and block.kind not in MEDIA_KINDS:
                ends = [hash(text[:_MARK_CHARS]), hash(text[-_MARK_CHARS:])]
                own = [*ends, *map(hash, _sentences(text))]
                found = [latest[mark] for mark in own if mark in latest]
                if len(found) < 2:
                    # Text of another length ahead moves every sample.
                    every = map(hash, text.replace(". ", "\n").split("\n"))
                    found += map(latest.__getitem__, filter(latest.__contains__, every))
                for earlier in found:
                    votes[earlier] += len(text) // max(len(own), len(found))
                marks += own
        if start and (earlier := latest.get(sent.digests[start - 1])):
            votes[earlier] += 1
        latest.update(dict.fromkeys(marks, sent))
        family = sent.view.rules.family
        ranked = [it for it, _ in votes.most_common() if it.view.rules.family == family]
        return ranked[:_CANDIDATES]

    def exchange_turns(self, sent: Sent, start: int, stop: int) -> list[Sent]:
        """The same, quickly, for a request whose prompt is read and whose question is long.

        Nearly all such questions are new, so only a long start or end in common is looked for.
        """
        found: list[Sent] = []
        for block in sent.blocks[start:stop]:
            text = block.value
            if len(text) > _END_CHARS and block.kind not in MEDIA_KINDS:
                for end in (text[:_END_CHARS], text[-_END_CHARS:]):
                    mark = hash((sent.keys[start - 1], end))
                    if (earlier := self._latest.get(mark)) and earlier not in (*found, sent):
                        found.append(earlier)
                    self._latest[mark] = sent
        return found[:_CANDIDATES]


def _sentences(text: str) -> Iterator[str]:
    step = max(len(text) // _SENTENCES, 4 * _PROBE_CHARS)
    for at in range(step // 2, len(text), step):
        pieces = text[at : at + 2 * _PROBE_CHARS].replace(". ", "\n").split("\n")[1:-1]
        if len(longest := max(pieces, key=len, default="")) > _MARK_CHARS // 2:
            yield longest


def tokens_in_common(earlier: Sent, sent: Sent, start: int, stop: int) -> int:
    """Of the blocks of `sent` from `start` to `stop`, in whatever order `earlier` has them."""
    theirs, ours = set(earlier.digests), set(sent.digests)
    others = [
        block
        for block, digest in zip(earlier.blocks, earlier.digests, strict=True)
        if digest not in ours
    ]
    tokens = 0
    for index in range(start, stop):
        block = sent.blocks[index]
        chars: float = len(block.value)
        if sent.digests[index] not in theirs:
            alike = [it for it in others[:_PROBES] if it[1:4] == block[1:4]]
            if block.kind in MEDIA_KINDS or not alike:
                continue
            same_place = [it for it in alike if it.path == block.path]
            largest = max(alike, key=lambda it: len(it.value))
            texts = {it.value for it in (*same_place, largest)}
            chars = max(_chars_in_common(text, block.value) for text in texts)
        tokens += sent.tokens_in(index, chars)
    return tokens


def _chars_in_common(old: str, new: str) -> float:
    start = common_start(old, new)
    end = common_end(old[start:], new[start:])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if min(len(old), len(new)) < 2 * _PROBE_CHARS:
        return start + end
    places = range(0, len(new) - _PROBE_CHARS, max(len(new) // _PROBES, _PROBE_CHARS))
    found = sum(new[at : at + _PROBE_CHARS] in old for at in places)
    return start + end + min(len(old), len(new) * found / len(places))
