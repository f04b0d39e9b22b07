"""Finds the request that another one carries on, by its turns alone."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

from promptc.analysis.audit.sent import Sent
from promptc.analysis.audit.volatile import keys_reordered, only_volatile

# How many conversations are compared: of those with a block in common, and of those just begun.
_PER_BLOCK = 8
_BEGUN = 512
# A rewritten history keeps its newest blocks, if any.
_RECENT_BLOCKS = 24
# A shorter text may stand inside another by chance.
_DISTINCT_CHARS = 8
# Two people seldom write the same turn of this length.
_UNIQUE_CHARS = 60


class Conversations:
    def __init__(self) -> None:
        # By the key of its last block, with all that is ahead of the turns and without.
        self._ended: dict[int, Sent] = {}
        self._spoken: dict[int, Sent] = {}
        # First requests, and the others by the last block of each of their last two turns.
        self._begun: deque[Sent] = deque(maxlen=_BEGUN)
        self._by_block: dict[int, list[Sent]] = {}

    def add(self, sent: Sent) -> None:
        if sent.end == sent.head:
            return
        key = sent.keys[sent.end - 1]
        if first_try := self._ended.get(key):
            first_try.followed = True
        turn_key = sent.turn_key(sent.end)
        if spoken := self._spoken.get(turn_key):
            sent.echoes = spoken.echoes or spoken is not first_try
        self._ended[key] = self._spoken[turn_key] = sent
        if sent.asked == sent.head:
            self._begun.append(sent)
            return
        for index in (sent.asked - 1, sent.end - 1):
            others = self._by_block.setdefault(sent.digests[index], [])
            if first_try and first_try in others:
                others.remove(first_try)
            others.append(sent)
            del others[:-_PER_BLOCK]

    def forget(self, before: int) -> None:
        self._ended = {key: it for key, it in self._ended.items() if it.number >= before}
        self._spoken = {key: it for key, it in self._spoken.items() if it.number >= before}
        while self._begun and self._begun[0].number < before:
            self._begun.popleft()
        self._by_block = {
            key: [it for it in others if it.number >= before]
            for key, others in self._by_block.items()
            if others[-1].number >= before
        }

    def repeats(self, sent: Sent) -> bool:
        return sent.end > sent.head and sent.keys[sent.end - 1] in self._ended

    def extended(self, sent: Sent) -> Sent | None:
        """The request that it adds one exchange to, with nothing changed."""
        for index in range(sent.end - 2, max(sent.replied - 1, sent.head) - 1, -1):
            if earlier := self._ended.get(sent.keys[index]):
                return earlier
        return None

    def carried_on(self, sent: Sent) -> Sent | None:
        """The request of the same conversation before it, whatever has changed since."""
        if sent.asked == sent.head:
            return None
        stops = range(sent.replied, sent.head, -1)
        stop = next((stop for stop in stops if sent.turn_key(stop) in self._spoken), sent.head)
        intact = self._spoken[sent.turn_key(stop)] if stop > sent.head else None
        if intact and not distinctive(intact) and (intact.followed or intact.echoes):
            intact = None
        if intact and stop == sent.replied:
            return intact
        if rewritten := self._rewritten(sent, stop - sent.head):
            return rewritten
        # Several exchanges at once, unless two conversations merely open alike.
        exact = self._ended.get(sent.keys[stop - 1]) if stop > sent.head else None
        return exact or (intact if intact and not intact.followed else None)

    def _rewritten(self, sent: Sent, intact_blocks: int) -> Sent | None:
        history = set(sent.digests[sent.head : sent.replied])
        recent = sent.digests[max(sent.head, sent.replied - _RECENT_BLOCKS) : sent.replied]
        near = chain(recent, sent.digests[sent.asked - 1 : sent.end])
        candidates = {it for digest in near for it in self._by_block.get(digest, ())}

        def likeness(earlier: Sent) -> tuple[object, ...]:
            kept = len(history.intersection(earlier.digests[earlier.head :]))
            return kept, _same_head(earlier, sent), earlier.number

        for earlier in sorted((it for it in candidates if not it.followed), key=likeness)[::-1]:
            if earlier.end - earlier.head > intact_blocks and self._goes_on(earlier, sent, history):
                return earlier
        return None if intact_blocks > 1 else next(self._openings(sent), None)

    def _goes_on(self, earlier: Sent, sent: Sent, history: set[int]) -> bool:
        """Whether `sent` holds enough of an exchange in `earlier` to be its next request."""
        prior = sent.run_start(sent.replied, of_model=False)
        reply, turn = earlier.digests[earlier.asked - 1], earlier.digests[earlier.end - 1]
        same_opening = earlier.digests[earlier.head] == sent.digests[sent.head]
        long_turn = len(earlier.blocks[earlier.end - 1].value) >= _UNIQUE_CHARS
        if turn in history and long_turn and self._by_block.get(turn) == [earlier]:
            return True
        if turn in history or _resembles(earlier, sent, prior, sent.replied):
            if (
                reply in history
                or same_opening
                or (prior == sent.head and _same_head(earlier, sent))
            ):
                return True
        elif prior > sent.head and sent.digests[prior - 1] == reply:
            # The turn is unrecognisable. Examples that many requests open with prove nothing.
            others = self._by_block.get(reply, [])
            past = sent.turn_key(prior)
            return [earlier] in (others, [it for it in others if it.turn_key(it.asked) == past])
        return same_opening and _edited_in_place(earlier, sent)

    def _openings(self, sent: Sent) -> Iterator[Sent]:
        """First requests whose question `sent` opens with in another form, the newest first."""
        stop = sent.head
        while stop < sent.replied and sent.blocks[stop].role != "assistant":
            stop += 1
        if stop != sent.replied:
            return
        waiting = [it for it in reversed(self._begun) if not it.followed]
        for earlier in waiting:
            if _resembles(earlier, sent, sent.head, stop, quick=True):
                yield earlier
        for earlier in waiting[:_PER_BLOCK]:
            if _resembles(earlier, sent, sent.head, stop):
                yield earlier


def distinctive(sent: Sent) -> bool:
    """Whether its turns are more than another conversation may have by chance."""
    return sent.asked > sent.head and sent.chars(sent.head, sent.end) >= _UNIQUE_CHARS


def _same_head(earlier: Sent, sent: Sent) -> bool:
    return earlier.digests[: earlier.head] == sent.digests[: sent.head]


def _resembles(earlier: Sent, sent: Sent, start: int, stop: int, quick: bool = False) -> bool:
    """Whether those blocks are the last turn of `earlier`, with more or less round it."""
    old = [block.value for block in earlier.blocks[earlier.asked : earlier.end]]
    new = [block.value for block in sent.blocks[start:stop]]
    if not (old and new):
        return False
    before, after = "\n".join(old), "\n".join(new)
    if all(_within(text, before) for text in new) or all(_within(text, after) for text in old):
        return True
    return not quick and bool(only_volatile(before, after) or keys_reordered(before, after))


def _within(part: str, whole: str) -> bool:
    part = part.strip()
    at = whole.rfind(part)
    if at < 0 or not part:
        return False
    following = whole[at + len(part) : at + len(part) + 1]
    if len(part) < _DISTINCT_CHARS:
        apart = following in ("", "\n", "<") or (not at and following == " ")
        return apart and not whole[at - 1 : at].isalnum()
    return not (following.isalnum() and part[-1].isalnum() and part.isascii())


def _edited_in_place(earlier: Sent, sent: Sent) -> bool:
    """Whether it is the same request again, but for one block ahead of the last turn."""
    old, new = earlier.digests[earlier.head : earlier.end], sent.digests[sent.head : sent.end]
    if len(old) != len(new) or old[-1] != new[-1]:
        return False
    changed = [index for index in range(len(old)) if old[index] != new[index]]
    if len(changed) != 1:
        return False
    before, after = (it.blocks[it.head + changed[0]].value for it in (earlier, sent))
    return len(old) > 4 or keys_reordered(before, after)
