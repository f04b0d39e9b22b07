"""What a report holds. Times are UTC, and dollars are None where no price is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

# A stamp is milliseconds since 1970, followed by this many bits of a line's number.
STAMP_BITS = 20
SECOND = 1000 << STAMP_BITS
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def time_of(stamp: int) -> datetime:
    return EPOCH + timedelta(milliseconds=stamp >> STAMP_BITS)


def stamp_of(time: datetime) -> int:
    return (time - EPOCH) // timedelta(milliseconds=1) << STAMP_BITS


@dataclass(slots=True)
class Totals:
    """The dollars are those of the requests that have a price."""

    requests: int = 0
    input_tokens: int = 0
    read_tokens: int = 0
    write_tokens: int = 0
    priced_requests: int = 0
    paid: float = 0
    full_price: float = 0

    def add(self, other: "Totals") -> None:
        self.requests += other.requests
        self.input_tokens += other.input_tokens
        self.read_tokens += other.read_tokens
        self.write_tokens += other.write_tokens
        self.priced_requests += other.priced_requests
        self.paid += other.paid
        self.full_price += other.full_price

    @property
    def uncached_tokens(self) -> int:
        return self.input_tokens - self.read_tokens - self.write_tokens

    @property
    def hit_rate(self) -> float:
        return self.read_tokens / (self.input_tokens or 1)

    @property
    def tokens_per_request(self) -> float:
        return self.input_tokens / (self.requests or 1)

    @property
    def spend_usd(self) -> float | None:
        return self.paid if self.priced_requests else None

    @property
    def uncached_usd(self) -> float | None:
        return self.full_price if self.priced_requests else None

    @property
    def saved_usd(self) -> float | None:
        return self.full_price - self.paid if self.priced_requests else None

    @property
    def saved_share(self) -> float:
        return (self.full_price - self.paid) / (self.full_price or 1)

    @property
    def usd_per_1000_requests(self) -> float | None:
        return self.paid * 1000 / self.priced_requests if self.priced_requests else None


class Latency(NamedTuple):
    requests: int
    median_seconds: float
    p95_seconds: float


class Version(NamedTuple):
    prompt: str
    version: str
    labels: Sequence[str]
    models: Sequence[str]
    totals: Totals
    # By the number of the period; those without requests are left out.
    periods: Mapping[int, Totals]
    misses: int
    hit_latency: Latency | None
    miss_latency: Latency | None

    @property
    def ref(self) -> str:
        return f"{self.prompt}@{self.version}"

    def hit_rates(self, period_count: int, most: int) -> list[float | None]:
        """Over at most so many equal parts of the report's time; None where it had no requests."""
        parts = [Totals() for _ in range(min(period_count, most))]
        for period, totals in self.periods.items():
            parts[period * len(parts) // period_count].add(totals)
        return [part.hit_rate if part.requests else None for part in parts]


class Deploy(NamedTuple):
    """A build that was first seen after another build of the same prompt."""

    time: datetime
    prompt: str
    version: str
    build: str
    previous_build: str


class Reason(NamedTuple):
    """Why requests missed. What does not bear on the cause is empty."""

    cause: str
    prompt: str
    version: str
    # Of the first breakpoint that was lost; "history" for a conversation's earlier turns.
    lifetime: str = ""
    inputs: str = ""
    ttl_seconds: int = 0
    minimum_tokens: int = 0
    build: str = ""
    # Whether that build replaced another in the log.
    deployed: bool = False
    provider_reason: str = ""

    @property
    def ref(self) -> str:
        return f"{self.prompt}@{self.version}"


class Misses(NamedTuple):
    reason: Reason
    requests: int
    lost_tokens: int
    lost_usd: float | None
    first: datetime
    last: datetime


class Cause(NamedTuple):
    cause: str
    requests: int
    lost_tokens: int
    lost_usd: float | None


class Drop(NamedTuple):
    prompt: str
    time: datetime
    # The last miss in it; None if it lasts to the end of the log.
    until: datetime | None
    hit_rate_before: float
    hit_rate: float
    requests: int
    lost_usd: float | None
    reason: Reason


class Side(NamedTuple):
    version: str
    label: str
    totals: Totals
    median_seconds: float | None


class Trial(NamedTuple):
    """Versions of a prompt side by side, the live one first."""

    prompt: str
    # While all of them had requests; None if they never did, and the whole log counts.
    during: tuple[datetime, datetime] | None
    sides: Sequence[Side]


class TtlAdvice(NamedTuple):
    prompt: str
    version: str
    # By [cache] key. `changes` is empty where no other TTL would be notably cheaper.
    current: Mapping[str, str]
    changes: Mapping[str, str]
    # Over the time that the log covers, and of the cost of the marked text.
    saves_usd: float | None
    saves_share: float
    # By [cache] key and TTL: the share of the reuses that came within it.
    reused_within: Mapping[str, Mapping[str, float]]

    @property
    def ref(self) -> str:
        return f"{self.prompt}@{self.version}"


class Report(NamedTuple):
    files: Sequence[str]
    skipped_lines: int
    first: datetime
    last: datetime
    # Period 0 starts at `origin`.
    origin: datetime
    period: timedelta
    period_count: int
    totals: Totals
    periods: Mapping[int, Totals]
    versions: Sequence[Version]
    hit_latency: Latency | None
    miss_latency: Latency | None
    causes: Sequence[Cause]
    misses: Sequence[Misses]
    drops: Sequence[Drop]
    deploys: Sequence[Deploy]
    trials: Sequence[Trial]
    ttls: Sequence[TtlAdvice]
    unpriced_models: Sequence[str]
    fail_under: float | None = None

    @property
    def failed(self) -> bool:
        return self.totals.hit_rate < (self.fail_under or 0)

    @property
    def missed_requests(self) -> int:
        return sum(it.requests for it in self.causes)

    @property
    def lost_usd(self) -> float | None:
        known = self.totals.priced_requests
        return sum(it.lost_usd or 0 for it in self.causes) if known else None

    def start_of(self, period: int) -> datetime:
        return self.origin + self.period * period

    def worst_drops(self, limit: int | None) -> list[Drop]:
        """In the order of time."""
        worst = sorted(self.drops, key=lambda it: (-(it.lost_usd or 0), -it.requests))[:limit]
        return sorted(worst, key=lambda it: it.time)

    def versions_to_chart(self, drops: Sequence[Drop], limit: int) -> list[Version]:
        """Those with a drop, then those that cost most."""
        fallen = {drop.reason.ref for drop in drops}
        return sorted(self.versions, key=lambda it: it.ref not in fallen)[:limit]
