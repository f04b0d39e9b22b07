"""Follows what the provider's cache holds, by the rules of each request's model."""

from msgspec import Struct

from promptc.analysis.audit.sent import Sent
from promptc.providers.table import TTL_SECONDS

# Token counts are estimates, so a prefix this close to the minimum may well be cached.
NEAR_MINIMUM = 0.9
# An automatic cache promises no lifetime. Without the bill, only so long a gap is surely too long.
_SURELY_IDLE_SECONDS = 3600


class Entry(Struct, gc=False):
    seconds: int
    # The last request to write or read it, and when it was written.
    user: Sent
    written: float | None

    def idle(self, sent: Sent) -> float:
        now, then = sent.time, self.user.time
        return 0 if now is None or then is None else now - then

    def renew(self, sent: Sent) -> None:
        # A log is written as replies end, so its times are not quite in order.
        if self.idle(sent) >= 0:
            self.user = sent


class Entries:
    def __init__(self) -> None:
        # The latest request with each prefix, and the prefixes that end at a marker.
        self.latest: dict[int, Sent] = {}
        self._marked: dict[int, Entry] = {}

    def forget(self, before: int) -> None:
        self.latest = {key: it for key, it in self.latest.items() if it.number >= before}
        self._marked = {key: it for key, it in self._marked.items() if it.user.number >= before}

    def shared(self, sent: Sent) -> int:
        """How many of its blocks some earlier request began with."""
        keys, stop = sent.keys, len(sent.keys)
        while stop and keys[stop - 1] not in self.latest:
            stop -= 1
        return stop

    def at(self, sent: Sent, stop: int) -> Entry | None:
        """The entry for its first `stop` blocks, alive or not."""
        if not sent.automatic:
            return self._marked.get(sent.keys[stop - 1])
        user = self.latest.get(sent.keys[stop - 1])
        seconds = sent.view.rules.idle_seconds
        seconds = seconds if sent.usage else max(seconds, _SURELY_IDLE_SECONDS)
        return Entry(seconds, user, None) if user else None

    def readable(self, sent: Sent, shared: int) -> int:
        """How many of its blocks the cache should give it."""
        searched = None
        for stop in range(min(shared, sent.reach), 0, -1):
            entry = self.at(sent, stop)
            if not entry or entry.idle(sent) > entry.seconds:
                continue
            if sent.automatic:
                return stop if long_enough(sent, stop) else 0
            if sent.view.surely_searches(stop - 1, sent.breakpoints):
                return stop
            searched = searched or sent.view.searched()
            if stop - 1 in searched:
                return stop
        return 0

    def store(self, sent: Sent, read: int) -> None:
        self.latest.update(dict.fromkeys(sent.keys, sent))
        if sent.automatic:
            return
        marked, keys = self._marked, sent.keys
        if read:
            marked[keys[read - 1]].renew(sent)
        for index, ttl in sent.breakpoints.items():
            entry, seconds = marked.get(keys[index]), TTL_SECONDS.get(ttl, 0)
            if entry and entry.idle(sent) <= entry.seconds:
                entry.renew(sent)
            elif 0 < read <= index or long_enough(sent, index + 1):
                marked[keys[index]] = Entry(seconds or TTL_SECONDS["5m"], sent, sent.time)


def long_enough(sent: Sent, stop: int) -> bool:
    """Whether the model caches a prefix as short as the first `stop` blocks."""
    minimum = sent.view.rules.minimum_tokens
    # No tokenizer packs more characters of real text into a token.
    if sent.chars(0, stop) > 8 * minimum:
        return True
    if sent.usage and sent.usage.input_tokens < minimum and not sent.usage.write_tokens:
        return bool(sent.usage.read_tokens)
    return sent.tokens(stop) >= NEAR_MINIMUM * minimum
