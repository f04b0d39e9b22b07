"""Takes a log's requests in order, pairs each with an earlier one, and collects the misses."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from math import inf
from operator import itemgetter
from typing import IO

from promptc.analysis.audit.bodies import Bodies
from promptc.analysis.audit.changes import (
    ACCIDENTS,
    across_conversations,
    shareable,
    within_conversation,
)
from promptc.analysis.audit.conversations import Conversations
from promptc.analysis.audit.entries import Entries
from promptc.analysis.audit.hindsight import Doubt, Hindsight, Suspicion
from promptc.analysis.audit.likeness import Likeness
from promptc.analysis.audit.log import Logged, read_log
from promptc.analysis.audit.losses import PriceList, grouped, missed, total_usd
from promptc.analysis.audit.model import Audit, Miss, Remark
from promptc.analysis.audit.order import Order
from promptc.analysis.audit.sent import Sent
from promptc.analysis.audit.unread import by_the_bill, by_the_rules
from promptc.analysis.audit.verdict import Verdict
from promptc.compiler.settings import Settings

# Each time so much has been remembered, what was last used before the previous time is dropped.
GENERATION_BYTES = 130 << 20
_REQUEST_BYTES = 2500
_KEY_BYTES = 130
_SKIPPED_SHOWN = 5
# A new question shorter than this has nothing to lose.
_SHORT_CHARS = 512
# An automatic cache promises no hit, so its misses count only when they are the rule.
_LEAST_UNBILLED = 3
_NO_PROJECT = Settings()


def audit_logs(
    logs: Iterable[tuple[str, IO[bytes]]],
    model: str | None = None,
    settings: Settings = _NO_PROJECT,
    sort: bool = False,
) -> Audit:
    """Audits named logs as one, merged by time. `model` is that of bodies which name none.

    `sort` is for logs that are out of order, and holds them in memory.
    """
    auditor = Auditor(model, settings)
    streams = [read_log(name, file, auditor.bodies, auditor.skip) for name, file in logs]
    if sort or len(streams) > 1:
        timed = [sorted(it, key=itemgetter(0)) if sort else it for it in map(_timed, streams)]
        streams = [(logged for _, logged in heapq.merge(*timed, key=itemgetter(0)))]
    for logged in streams[0]:
        auditor.add(logged)
    return auditor.result()


def _timed(stream: Iterator[Logged]) -> Iterator[tuple[float, Logged]]:
    time = -inf
    for logged in stream:
        time = time if logged.sent.time is None else logged.sent.time
        yield time, logged


class Auditor:
    def __init__(self, model: str | None = None, settings: Settings = _NO_PROJECT) -> None:
        self.bodies = Bodies(model, settings.model_rules)
        self._prices = PriceList(settings.prices)
        self._entries = Entries()
        self._conversations = Conversations()
        self._likeness = Likeness()
        self._hindsight = Hindsight()
        self._order = Order()
        self._requests = self._billed = self._skipped = 0
        # The first request of the generation that is being filled.
        self._generation = 0
        self._rejected: list[Remark] = []
        self._first_skipped: list[Remark] = []
        # By model with an automatic cache: the requests whose bill should show a read.
        self._due: Counter[str] = Counter()

    def skip(self, remark: Remark) -> None:
        self._skipped += 1
        if self._skipped <= _SKIPPED_SHOWN:
            self._first_skipped.append(remark)

    def add(self, logged: Logged) -> None:
        sent = logged.sent
        self._requests += 1
        if sent.time is not None:
            self._order.note(sent.time)
        self._billed += sent.usage is not None
        sent.number = self._requests
        if not sent.usage and (reason := sent.view.rejection(sent.marked)):
            self._rejected.append(Remark(sent.place, reason))
        if sent.keys and not logged.failed:
            self._judge(sent)
        self.bodies.held += _REQUEST_BYTES + _KEY_BYTES * len(sent.keys)
        if self.bodies.held > GENERATION_BYTES:
            self.bodies.forget()
            for memory in (self._entries, self._conversations, self._likeness):
                memory.forget(self._generation)
            self._generation = sent.number

    def result(self) -> Audit:
        misses = self._hindsight.misses()
        unbilled = Counter(it.model for it in misses if self._by_chance(it))
        usual = {
            model
            for model, count in unbilled.items()
            if count >= _LEAST_UNBILLED and 2 * count > self._due[model]
        }
        misses = [it for it in misses if it.model in usual or not self._by_chance(it)]
        return Audit(
            *(self._requests, self._order.count, self._billed, self._order.is_broken),
            *(misses, grouped(misses), self._rejected),
            *(self._skipped, self._first_skipped),
            *(sum(miss.lost_tokens for miss in misses), total_usd(misses)),
        )

    def _by_chance(self, miss: Miss) -> bool:
        return miss.fault.cause == "markers-ignored" and miss.model in self._due

    def _judge(self, sent: Sent) -> None:
        entries, conversations = self._entries, self._conversations
        shared = entries.shared(sent)
        read = entries.readable(sent, shared)
        changed = None
        earlier = conversations.extended(sent)
        if not earlier and not conversations.repeats(sent):
            # Examples that other requests open with too are no conversation.
            earlier = conversations.carried_on(sent) if shared < sent.asked else None
            if earlier:
                changed = within_conversation(earlier, sent, read)
            else:
                changed = self._among_prompts(sent, read, shared)
        if earlier:
            earlier.followed = True
        self._hindsight.note(sent.keys[:shared], sent.number, earlier is not None)

        if sent.view.stored:
            # The provider holds the rest, so only a slip in what is sent again can be seen.
            if changed and changed.fault.cause in ACCIDENTS and changed.block < sent.head:
                self._suspect(sent, changed)
        elif not (changed and self._suspect(sent, changed) and not changed.doubt):
            self._judge_unchanged(sent, earlier, read, shared)
        entries.store(sent, read)
        if not sent.view.stored:
            conversations.add(sent)

    def _among_prompts(self, sent: Sent, read: int, shared: int) -> Verdict | None:
        stop = shareable(sent)
        if shared >= stop or (shared >= sent.head and sent.chars(shared, stop) < _SHORT_CHARS):
            return None
        prompt_is_read = read and shared >= sent.head
        search = self._likeness.exchange_turns if prompt_is_read else self._likeness.exchange
        for earlier in search(sent, shared, stop):
            if verdict := across_conversations(earlier, sent, read):
                return verdict
        return None

    def _judge_unchanged(self, sent: Sent, earlier: Sent | None, read: int, shared: int) -> None:
        # A turn that happens to have been sent before, or a retry's, is not meant to be cached.
        if earlier:
            shared = min(shared, sent.head + earlier.end - earlier.head)
        elif read and shared == len(sent.keys):
            shared -= 1
        if shared > read:
            self._suspect(sent, by_the_rules(self._entries, sent, read, shared, bool(earlier)))
        if read and sent.usage:
            if sent.automatic:
                self._due[sent.view.rules.model] += 1
            self._suspect(sent, by_the_bill(self._entries, sent, read))

    def _suspect(self, sent: Sent, verdict: Verdict | None) -> bool:
        """Notes the miss, unless the bill shows that there was none."""
        if not (verdict and (miss := missed(sent, verdict, self._prices))):
            return False
        hindsight, earlier, index = self._hindsight, verdict.earlier, verdict.block
        suspicion = Suspicion(miss, sent.number)
        if verdict.doubt is Doubt.PAIRING:
            rival = hindsight.watch(earlier.keys[earlier.end - 1])
            suspicion = Suspicion(miss, sent.number, verdict.doubt, sent.number, rival=rival)
        elif verdict.doubt:
            fault = verdict.fault
            place = fault.path if fault.cause != "tools-changed" else ""
            site = (fault.cause, place, fault.site, sent.keys[index - 1] if index else miss.model)
            own, rival = (
                hindsight.watch(it.keys[min(index, len(it.keys) - 1)]) for it in (sent, earlier)
            )
            suspicion = Suspicion(miss, sent.number, verdict.doubt, site, own, rival)
        hindsight.suspicions.append(suspicion)
        return True
