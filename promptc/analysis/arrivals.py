"""Turns declared traffic into the chance that a request finds an entry still in the cache.

Conversations start at random, evenly through the day, and each one's turns follow after pauses.
"""

from math import exp
from statistics import fmean

from promptc.compiler.settings import Traffic

DAY_SECONDS = 86_400
ASSUMED = Traffic(
    # So many that whatever can be warm is.
    requests_per_day=1e12,
    tenants=10,
    turns_per_conversation=5,
    seconds_between_turns=60,
    reply_tokens=200,
)
_MOST_TURNS = 1000
_TURN_GROUPS = 32


def declares_volume(traffic: Traffic) -> bool:
    return bool(traffic.requests_per_day or traffic.conversations_per_day)


def declares_turns(traffic: Traffic) -> bool:
    return bool(
        traffic.turns_per_conversation
        or (traffic.requests_per_day and traffic.conversations_per_day)
    )


class Arrivals:
    """Traffic with its gaps filled from ASSUMED."""

    def __init__(self, traffic: Traffic, conversational: bool) -> None:
        self.traffic = traffic
        requests, conversations = traffic.requests_per_day, traffic.conversations_per_day
        turns = traffic.turns_per_conversation
        if not turns and requests and conversations:
            turns = min(max(1, requests / conversations), _MOST_TURNS)
        lengths = _listed(turns or ASSUMED.turns_per_conversation)
        # None where the traffic does not say.
        self.requests_per_day = requests or (conversations and conversations * fmean(lengths))
        self._per_second = (self.requests_per_day or ASSUMED.requests_per_day or 0) / DAY_SECONDS
        lengths = lengths if conversational else (1,)
        self.mean_turns = fmean(lengths)
        self.turns = _turn_shares(lengths)
        self.pauses = traffic.seconds_between_turns or ASSUMED.seconds_between_turns or 0
        tenants = traffic.tenants or ASSUMED.tenants or 1
        # A share of the traffic, and how many tenants have it.
        if isinstance(tenants, tuple):
            total = sum(tenants)
            self._tenants = [(weight / total, 1) for weight in tenants]
        else:
            self._tenants = [(1 / tenants, tenants)]
        self.tenants = sum(count for _, count in self._tenants)

    def late(self, seconds: float) -> float:
        """The chance that a conversation pauses for longer than `seconds`."""
        if isinstance(self.pauses, tuple):
            return fmean(pause > seconds for pause in self.pauses)
        return exp(-seconds / self.pauses)

    def idle(self, seconds: float, variants: int, per_tenant: bool) -> float:
        """The chance that no other conversation used a request's entry in the last `seconds`."""
        entries = self._entries(seconds, variants, per_tenant)
        return sum(share * exp(-uses) for share, _, uses in entries)

    def entries_in_use(self, seconds: float, variants: int, per_tenant: bool) -> float:
        """How many shared entries are, at any moment, going to be read before they expire."""
        entries = self._entries(seconds, variants, per_tenant)
        return sum(count * (1 - exp(-uses) * (1 + uses)) for _, count, uses in entries)

    def conversations_in_use(self, seconds: float) -> float:
        """The same for conversations' own entries, if every request were a later turn."""
        waiting = self._kept_for(seconds) - seconds * self.late(seconds)
        return (self.requests_per_day or 0) / DAY_SECONDS * waiting

    def _entries(
        self, seconds: float, variants: int, per_tenant: bool
    ) -> list[tuple[float, float, float]]:
        """For each group of like entries: its share, its size, and the users of each."""
        kept = seconds + (self.mean_turns - 1) * self._kept_for(seconds)
        uses = self._per_second / self.mean_turns * kept / variants
        groups = self._tenants if per_tenant else [(1, 1)]
        return [(share * count, variants * count, uses * share) for share, count in groups]

    def _kept_for(self, seconds: float) -> float:
        """How much of a pause an entry lives through, on average."""
        if isinstance(self.pauses, tuple):
            return fmean(min(pause, seconds) for pause in self.pauses)
        return self.pauses * (1 - self.late(seconds))


def _listed(values: float | tuple[float, ...] | None) -> tuple[float, ...]:
    return values if isinstance(values, tuple) else (values or 1,)


def _turn_shares(lengths: tuple[float, ...]) -> list[tuple[float, float]]:
    """Counts of earlier turns, each with the share of requests that have so many."""
    total, longest = sum(lengths), int(max(lengths)) + 1
    shares = [sum(min(max(n - turn, 0), 1) for n in lengths) / total for turn in range(longest)]
    # The bill grows evenly along a conversation, so a long one is taken in strides.
    stride = longest // _TURN_GROUPS + 1
    turns = [(0.0, shares[0])]
    for start in range(1, longest, stride):
        if sum(group := shares[start : start + stride]):
            turns.append((fmean(range(start, start + len(group)), group), sum(group)))
    return turns
