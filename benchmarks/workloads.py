"""The kinds of traffic on which the bill is simulated. Sizes are in Claude's tokens."""

from typing import NamedTuple


class Workload(NamedTuple):
    name: str
    conversations_per_day: float
    days: float
    static_tokens: int
    # The mean size of a question, with whatever is retrieved for it, or of one tool's result.
    request_tokens: int
    languages: int = 1
    # The share of the traffic that each tenant has, in any unit.
    tenants: tuple[float, ...] = ()
    tenant_tokens: int = 0
    session_tokens: int = 0
    reply_tokens: int = 0
    # Equally likely lengths of a conversation, in requests.
    turns: tuple[int, ...] = (1,)
    # Equally likely means, in seconds, of the exponential pause before a later request.
    pauses: tuple[float, ...] = (60,)
    tools: int = 0
    # Equally likely numbers of tools called in one step.
    calls: tuple[int, ...] = ()


WORKLOADS = (
    Workload(
        "Busy support bot",
        conversations_per_day=16_000,
        days=1 / 12,
        static_tokens=12_000,
        languages=2,
        session_tokens=150,
        request_tokens=60,
        reply_tokens=150,
        turns=(1, 1, 2, 2, 3, 6),
        pauses=(45,),
    ),
    Workload(
        "One-shot RAG",
        conversations_per_day=10_000,
        days=1 / 8,
        static_tokens=3_000,
        request_tokens=4_000,
    ),
    Workload(
        "Many tenants",
        conversations_per_day=5_000,
        days=3,
        static_tokens=2_000,
        tenants=tuple(1 / rank for rank in range(1, 101)),
        tenant_tokens=8_000,
        request_tokens=80,
    ),
    Workload(
        "Chat with idle gaps",
        conversations_per_day=300,
        days=2,
        static_tokens=8_000,
        session_tokens=300,
        request_tokens=80,
        reply_tokens=250,
        turns=tuple(range(2, 13)),
        pauses=(*[40] * 9, 900),
    ),
    Workload(
        "Tool loop",
        conversations_per_day=150,
        days=2,
        static_tokens=3_000,
        tools=20,
        request_tokens=400,
        reply_tokens=30,
        turns=tuple(range(4, 21)),
        pauses=(8,),
        calls=(1, 1, 1, 1, 2, 3, 12),
    ),
    Workload(
        "Sparse calls",
        conversations_per_day=96,
        days=120,
        static_tokens=12_000,
        request_tokens=200,
    ),
)

# One call in four hours, which no TTL of Claude's bridges.
COLD = Workload("Cold", conversations_per_day=6, days=360, static_tokens=12_000, request_tokens=200)
