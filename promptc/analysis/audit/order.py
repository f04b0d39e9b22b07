"""Tells a log that is out of order from one that is only written as replies end."""

from math import inf

# Longer than a reply takes, and as long as the shortest TTL.
_LATE_SECONDS = 300
_LATE_SHARE = 0.05


class Order:
    def __init__(self) -> None:
        self.count = self._late = 0
        self._first = self._last = self._latest = -inf

    def note(self, time: float) -> None:
        self._first = self._first if self.count else time
        self.count += 1
        self._last = time
        if time > self._latest:
            self._latest = time
        elif time < self._latest - _LATE_SECONDS:
            self._late += 1

    @property
    def is_broken(self) -> bool:
        """As when the newest comes first, or one machine's log follows another's."""
        return self._last < self._first or self._late > self.count * _LATE_SHARE
