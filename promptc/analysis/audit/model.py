"""What an audit finds: misses, their causes, and the groups in which they are reported."""

from typing import NamedTuple

# Each cause, with its repair.
CAUSES = {
    "clock": "Move the time into the newest user message, and replay that message as it was sent.",
    "random-id": "Keep the id out of the prefix, or give it the same value on every request.",
    "tool-order": "Sort the tools by name before sending them.",
    "tools-changed": "Send the same tools on every call, side calls included; defer the rare ones.",
    "key-order": "Keep JSON in the order in which it was first sent; store it as text if need be.",
    "setting-changed": "Keep this setting the same for all requests that share the prefix.",
    "text-changed": "Put text that varies behind the text that is shared, with a marker between.",
    "history-rewritten": "Send earlier turns exactly as they were sent before, and only append.",
    "expired": "Use a longer TTL, or warm the cache ahead of the traffic.",
    "below-minimum": "Mark a longer prefix, or use a model with a lower minimum.",
    "no-marker": "Put a cache marker at the end of the text that repeats.",
    "look-back": "Keep a marker where the previous request ended.",
    "markers-ignored": "Check that gateways change nothing, and keep to one account and region.",
}


class Place(NamedTuple):
    file: str
    # From 1.
    line: int


class Fault(NamedTuple):
    """Why a request did not read what an earlier one had sent."""

    cause: str
    # Where in the request's body, such as "system[0].text".
    path: str
    detail: str
    # The text round the first difference, in the earlier request and in this one.
    before: str = ""
    after: str = ""
    # Tells faults with the same cause and path apart, so that those with one repair group.
    site: int = 0


class Miss(NamedTuple):
    place: Place
    # The request whose prefix this one should have read.
    earlier: Place
    fault: Fault
    # "provider/model", or empty where the log names none.
    model: str
    # An estimate, scaled to the billed input where the log has it.
    lost_tokens: int
    # None where the model's prices are unknown.
    lost_usd: float | None


class Group(NamedTuple):
    """Misses with one repair."""

    # The one that lost most.
    worst: Miss
    misses: list[Miss]
    lost_tokens: int
    lost_usd: float | None


class Remark(NamedTuple):
    place: Place
    reason: str


class Audit(NamedTuple):
    requests: int
    # Of the requests, those whose time and whose billed usage the log has.
    timed: int
    billed: int
    # Whether they came too far out of the order of their times for the misses to be right.
    disordered: bool
    # Oldest first.
    misses: list[Miss]
    # Worst first.
    groups: list[Group]
    # Requests whose markers the provider refuses.
    rejected: list[Remark]
    # How many lines were no request, and the first few of them.
    skipped: int
    first_skipped: list[Remark]
    lost_tokens: int
    # Of the misses whose prices are known; None if none is.
    lost_usd: float | None
