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

    # An id differs: a tenant's, if several conversations have each.
    ID = auto()
    # A date differs: a tenant's, if new conversations keep starting with the other one.
    DATE = auto()
    # A few words differ: a tenant's name, if both forms stay in use.
    EDIT = auto()
    # Tools, a setting or a later block differ: a choice, if both forms stay in use, however many.
    OPTION = auto()
    # Shared text lies behind other text: another prompt, if it stays in use.
    STRANDED = auto()
    # Behind shared text that is read, a block opens differently: a tenant's, unless none returns.
    TENANT = auto()
    # Shared text has no usable marker: no matter, if what the request did mark is read later.
    UNMARKED = auto()
    # The same, for prompts that are mostly different, of which one pair proves nothing.
    OVERLAP = auto()
    # Different prompts have the same tools: no matter, unless new prompts keep coming.
    TOOLS = auto()
    # The history may be another conversation's, if the earlier request is yet carried on intact.
    PAIRING = auto()


class Uses:
    """Counts the later requests that have a prefix."""

    __slots__ = ("continued", "last", "last_start", "started")

    def __init__(self) -> None:
        # Those that carry a conversation on, those that start one, and the number of the last.
        self.continued = self.started = self.last = self.last_start = 0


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
                uses.last = number
                if not continues:
                    uses.started += 1
                    uses.last_start = number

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
    """`group` holds the requests that each brought a new prefix at one place."""
    few = len(group) < _MANY
    shared = sum(bool(it.own.started) for it in group)
    reused = sum(it.own.last > it.number for it in group)
    side_by_side = any(it.rival.last > it.number for it in group)
    # Some tenants are too small to come back within one log.
    enough = len(group) / 3

    def are_variants(lasting: int) -> bool:
        # One form that takes the place of another is a deploy.
        return lasting >= enough and (side_by_side or lasting > 1)

    match doubt:
        case Doubt.PAIRING:
            return any(it.rival.continued for it in group)
        case Doubt.ID:
            return are_variants(shared)
        case Doubt.DATE:
            return 2 * sum(it.rival.last_start > it.number for it in group) > len(group)
        case Doubt.EDIT:
            return are_variants(reused if few else shared)
        case Doubt.OPTION:
            return are_variants(reused)
        case Doubt.STRANDED:
            return shared >= enough or (few and are_variants(reused))
        case Doubt.TENANT:
            return few or side_by_side or bool(reused)
        case Doubt.TOOLS:
            return few or shared >= enough
        case Doubt.OVERLAP if len(group) == 1:
            return True
        case Doubt.UNMARKED | Doubt.OVERLAP:
            return shared >= enough or (few and (side_by_side or bool(reused)))
    return False
