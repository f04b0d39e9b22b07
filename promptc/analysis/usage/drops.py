"""Finds the moments when a prompt's hit rate fell, with a cumulative-sum test on its misses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import log

from promptc.analysis.usage.model import Drop, Reason, time_of

# The test asks whether this share of the reads that used to succeed now fail.
_SHIFT = 0.2
# No prompt is taken to be steadier than this, or a few chance misses would look like a fall.
_LEAST_LOSS = 0.02
# The evidence needed, as a log of odds, on top of what trying every request would find by chance.
_EVIDENCE = 2.0
_LEAST_BEFORE, _LEAST_FALL = 2, 0.05


@dataclass(slots=True)
class Step:
    """A prompt's requests over a short time: one request, in a small log."""

    requests: int
    input_tokens: int
    read_tokens: int
    lost: Counter[Reason] = field(default_factory=Counter)
    lost_usd: float | None = None
    # Stamps.
    first_miss: int = 0
    last_miss: int = 0

    @property
    def loss(self) -> float:
        """The share that was lost of what could have been read."""
        lost = self.lost.total()
        return lost and lost / (lost + self.read_tokens)


def find_drops(prompt: str, steps: Sequence[Step]) -> list[Drop]:
    needed = _EVIDENCE + log(sum(step.requests for step in steps) or 1)
    # The first requests of a log find the cache cold, which says nothing of what is usual.
    start = 1 if steps and steps[0].lost and steps[0].requests == 1 else 0
    return list(_drops(prompt, steps, range(start, len(steps)), needed))


def _drops(prompt: str, steps: Sequence[Step], among: range, needed: float) -> Iterator[Drop]:
    requests = tokens = read = 0
    missed, index = 0.0, among.start
    while index < among.stop:
        step, stop = steps[index], index
        usual = max(_LEAST_LOSS, (missed + 0.25) / (requests + 1))
        if requests >= _LEAST_BEFORE and step.loss > usual:
            stop = _end_of_fall(steps, range(index, among.stop), usual, needed)
        fall = steps[index:stop]
        if fall and read / (tokens or 1) - _hit_rate(fall) >= _LEAST_FALL:
            yield _drop(prompt, fall, read / tokens, _lasts(steps, stop))
            # It may have fallen further.
            yield from _drops(prompt, steps, range(index, stop), needed)
            index = stop
            continue
        for step in fall or [step]:
            requests, missed = requests + step.requests, missed + step.requests * step.loss
            tokens, read = tokens + step.input_tokens, read + step.read_tokens
        index += len(fall) or 1


def _end_of_fall(steps: Sequence[Step], among: range, usual: float, needed: float) -> int:
    """Where the evidence for a fall at the start peaks; the start, if it is not enough."""
    worse = usual + _SHIFT * (1 - usual)
    for_miss, for_hit = log(worse / usual), log(1 - _SHIFT)
    first = steps[among.start]
    # A deploy needs no statistics: the log says what happened.
    deployed = first.loss > worse and any(
        it.deployed and it.cause == "new-prefix" and it.lifetime == "build" for it in first.lost
    )
    evidence, peak, stop = 0.0, 0.0, among.start
    for index in among:
        loss = steps[index].loss
        evidence += steps[index].requests * (loss * for_miss + (1 - loss) * for_hit)
        if evidence > peak:
            peak, stop = evidence, index + 1
        elif evidence <= max(0, peak - needed):
            break
    return stop if peak >= needed or deployed else among.start


def _lasts(steps: Sequence[Step], stop: int) -> bool:
    """Whether too few requests came after a fall to call it over."""
    return sum(step.requests for step in steps[stop : stop + _LEAST_BEFORE]) < _LEAST_BEFORE


def _hit_rate(steps: Sequence[Step]) -> float:
    return sum(it.read_tokens for it in steps) / (sum(it.input_tokens for it in steps) or 1)


def _drop(prompt: str, fall: Sequence[Step], before: float, lasts: bool) -> Drop:
    lost = Counter[Reason]()
    for step in fall:
        lost.update(step.lost)
    priced = [step.lost_usd for step in fall if step.lost_usd is not None]
    return Drop(
        prompt,
        time_of(fall[0].first_miss),
        None if lasts else time_of(fall[-1].last_miss),
        before,
        _hit_rate(fall),
        sum(step.requests for step in fall),
        sum(priced) if priced else None,
        max(lost, key=lambda reason: (lost[reason], reason)),
    )
