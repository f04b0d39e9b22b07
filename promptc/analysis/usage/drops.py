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
# Entries expire together in every quiet hour, so a fall by expiry has to be a long one.
_EXPIRY_EVIDENCE = 3
# The misses that a deploy brings are a drop if they are this share of the prompt's requests.
_DEPLOY_SHARE = 0.001


@dataclass(slots=True)
class Step:
    """A prompt's requests over a short time: one request, in a small log."""

    requests: int
    input_tokens: int
    read_tokens: int
    lost_tokens: int = 0
    # For each reason: the tokens, the dollars, and the stamps of the first and the last miss.
    losses: list[tuple[Reason, int, float | None, int, int]] = field(default_factory=list)

    @property
    def loss(self) -> float:
        """The share that was lost of what could have been read."""
        return self.lost_tokens and self.lost_tokens / (self.lost_tokens + self.read_tokens)


@dataclass(slots=True)
class _Usual:
    """The sums of the steps so far, outside any fall."""

    requests: int = 0
    input_tokens: int = 0
    read_tokens: int = 0
    missed: float = 0
    lost: Counter[str] = field(default_factory=Counter)

    def add(self, steps: Sequence[Step]) -> "_Usual":
        for step in steps:
            self.requests += step.requests
            self.input_tokens += step.input_tokens
            self.read_tokens += step.read_tokens
            self.missed += step.requests * step.loss
            for reason, tokens, *_ in step.losses:
                self.lost[reason.cause] += tokens
        return self

    @property
    def loss(self) -> float:
        return max(_LEAST_LOSS, (self.missed + 0.25) / (self.requests + 1))

    @property
    def hit_rate(self) -> float:
        return self.read_tokens / (self.input_tokens or 1)


def find_drops(prompt: str, steps: Sequence[Step]) -> Iterator[Drop]:
    """`steps` are in the order of time."""
    requests = sum(step.requests for step in steps)
    needed = _EVIDENCE + log(requests or 1)
    # The first request of a log finds the cache cold, which says nothing of what is usual.
    index = 1 if steps and steps[0].losses and steps[0].requests == 1 else 0
    usual = _Usual()
    while index < len(steps):
        stop = index
        if usual.requests >= _LEAST_BEFORE and steps[index].loss > usual.loss:
            stop, evidence = _peak(steps, index, usual.loss, needed)
            if evidence < needed and not _is_deploy(steps[index], usual.loss, requests):
                stop = index
        if stop == index:
            usual.add([steps[index]])
            index += 1
            continue
        parts = _by_cause(steps, range(index, stop), usual, needed)
        for cause, part in parts:
            fall = _Usual().add(steps[part.start : part.stop])
            enough = needed * _EXPIRY_EVIDENCE if cause == "expired" else 0
            if usual.hit_rate - fall.hit_rate >= _LEAST_FALL and fall.missed >= enough:
                yield _drop(prompt, cause, steps, part, usual.hit_rate, fall)
        index = stop


def _is_deploy(step: Step, usual: float, requests: int) -> bool:
    """A deploy needs no statistics: the log says what happened."""
    reasons = (reason for reason, *_ in step.losses if reason.cause == "new-prefix")
    return (
        step.loss > usual + _SHIFT * (1 - usual)
        and step.loss * step.requests >= requests * _DEPLOY_SHARE
        and any(reason.deployed for reason in reasons)
    )


def _peak(steps: Sequence[Step], start: int, usual: float, needed: float) -> tuple[int, float]:
    """Where the evidence for a fall that begins at `start` is greatest, and how great."""
    for_miss, for_hit = log(1 + _SHIFT * (1 - usual) / usual), log(1 - _SHIFT)
    evidence, peak, stop = 0.0, 0.0, start
    for index in range(start, len(steps)):
        loss = steps[index].loss
        evidence += steps[index].requests * (loss * for_miss + (1 - loss) * for_hit)
        if evidence > peak:
            peak, stop = evidence, index + 1
        elif evidence <= max(0, peak - needed):
            break
    return stop, peak


def _by_cause(
    steps: Sequence[Step], fall: range, usual: _Usual, needed: float
) -> list[tuple[str, range]]:
    """The cause that grew most with the steps that it spans, and any other fall around them."""
    during = _Usual().add(steps[fall.start : fall.stop])
    scale = during.input_tokens / (usual.input_tokens or 1)
    grown = {cause: tokens - usual.lost[cause] * scale for cause, tokens in during.lost.items()}
    if not grown:
        return []
    cause = max(sorted(grown), key=grown.__getitem__)
    # The best run of steps that are nearer to this cause's rate in the fall than to its usual one.
    level = (during.lost[cause] + usual.lost[cause] * scale) / 2 / (during.input_tokens or 1)
    best, peak, start, total = fall, 0.0, fall.start, 0.0
    for index in fall:
        if total <= 0:
            start, total = index, 0
        lost = sum(tokens for reason, tokens, *_ in steps[index].losses if reason.cause == cause)
        total += lost - level * steps[index].input_tokens
        if total > peak:
            best, peak = range(start, index + 1), total
    parts = [(cause, best)]
    for rest in (range(fall.start, best.start), range(best.stop, fall.stop)):
        around = _Usual().add(steps[rest.start : rest.stop])
        if around.missed - around.requests * usual.loss >= needed:
            parts += _by_cause(steps, rest, usual, needed)
    return parts


def _drop(
    prompt: str, cause: str, steps: Sequence[Step], part: range, before: float, fall: _Usual
) -> Drop:
    losses = [it for index in part for it in steps[index].losses if it[0].cause == cause]
    by_reason = Counter[Reason]()
    for reason, tokens, *_ in losses:
        by_reason[reason] += tokens
    priced = [usd for _, _, usd, _, _ in losses if usd is not None]
    later = sum(step.requests for step in steps[part.stop : part.stop + _LEAST_BEFORE])
    return Drop(
        prompt,
        time_of(min(first for *_, first, _ in losses)),
        time_of(max(last for *_, last in losses)) if later >= _LEAST_BEFORE else None,
        before,
        fall.hit_rate,
        fall.requests,
        sum(priced) if priced else None,
        by_reason.most_common(1)[0][0],
    )
