"""Settles, once the log has ended, whether a new prefix was a miss or just another prompt.

One request cannot tell an edit from a second tenant. What later requests do with both can.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from promptc.analysis.audit.model import Miss

# So many conversations that each pay for the same text are a fault, however well each then caches.
_MANY = 10


class Doubt(Enum):
    """What else a miss may be."""

    # A few words differ: a tenant's name, if both forms stay in use by several conversations.
    EDIT = auto()
    # Tools, a setting or a later block differ: a choice, if both forms stay in use at all.
    OPTION = auto()
    # Shared text lies behind other text: another prompt, if several conversations use it.
    STRANDED = auto()
    # Shared text has no usable marker: no matter, if what the request did mark is read later.
    UNMARKED = auto()
    # The same, for prompts that are mostly different, of which one pair proves nothing.
    OVERLAP = auto()
    # The history may be another conversation's, if the earlier request is yet carried on intact.
    PAIRING = auto()


class Uses:
    """Counts the later requests that have a prefix."""

    __slots__ = ("continued", "last", "started")

    def __init__(self) -> None:
        # Those that carry a conversation on, those that start one, and the number of the last.
        self.continued = self.started = self.last = 0


class Suspicion(NamedTuple):
    miss: Miss
    # The request's number. Of its suspicions, the first that stands is its miss.
    number: int
    doubt: Doubt | None = None
    # Shared by those that are settled together.
    site: Hashable = None
    # Of the request's own prefix where the two part, and of the earlier request's.
    own: Uses = Uses()
    rival: Uses = Uses()


class Hindsight:
    def __init__(self) -> None:
        self._watched: dict[int, Uses] = {}
        self.suspicions: list[Suspicion] = []

    def watch(self, key: int) -> Uses:
        return self._watched.setdefault(key, Uses())

    def note(self, keys: Iterable[int], number: int, continues: bool) -> None:
        if self._watched:
            for key in self._watched.keys() & keys:
                uses = self._watched[key]
                uses.continued += continues
                uses.started += not continues
                uses.last = number

    def misses(self) -> list[Miss]:
        sites = defaultdict(list)
        for suspicion in self.suspicions:
            sites[suspicion.doubt, suspicion.site].append(suspicion)
        cleared = {key for key, group in sites.items() if _cleared(key[0], group)}
        standing: dict[int, Miss] = {}
        for suspicion in self.suspicions:
            if (suspicion.doubt, suspicion.site) not in cleared:
                standing.setdefault(suspicion.number, suspicion.miss)
        return list(standing.values())


def _cleared(doubt: Doubt | None, group: Sequence[Suspicion]) -> bool:
    if doubt is None:
        return False
    if doubt is Doubt.PAIRING:
        return any(it.rival.continued for it in group)
    shared = sum(bool(it.own.started) for it in group)
    reused = sum(it.own.last > it.number for it in group)
    side_by_side = any(it.rival.last > it.number for it in group)
    # Some tenants are too small to come back within one log.
    enough = len(group) / 3
    if doubt in (Doubt.EDIT, Doubt.OPTION):
        lasting = shared if doubt is Doubt.EDIT else reused
        return lasting >= enough and (side_by_side or lasting > 1)
    if doubt is Doubt.STRANDED or shared >= enough:
        return shared >= enough
    if len(group) >= _MANY:
        return False
    return bool(reused or side_by_side) or (doubt is Doubt.OVERLAP and len(group) == 1)
