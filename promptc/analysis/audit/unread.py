"""Judges a request that repeats an earlier prefix exactly, and yet does not read it."""

from promptc.analysis.audit.entries import Entries, Entry, long_enough
from promptc.analysis.audit.hindsight import Doubt
from promptc.analysis.audit.model import Fault
from promptc.analysis.audit.sent import Sent
from promptc.analysis.audit.verdict import NOTABLE_TOKENS, SERIOUS_TOKENS, Verdict

# An entry can be read only once the reply to the request that writes it has begun.
_WRITING_SECONDS = 10
# The shortest that an automatic cache is said to keep an idle entry.
_LEAST_IDLE_SECONDS = 300


def by_the_rules(
    entries: Entries, sent: Sent, read: int, shared: int, continues: bool
) -> Verdict | None:
    """Why it reads only `read` of the `shared` blocks that were sent before."""
    if read and not continues and sent.chars(read, shared) < NOTABLE_TOKENS:
        return None
    read_tokens = sent.tokens(read)
    for stop in range(min(shared, sent.reach), read, -1):
        entry = entries.at(sent, stop)
        lost = sent.tokens(stop) - read_tokens
        if entry and lost >= (1 if continues else NOTABLE_TOKENS) and long_enough(sent, stop):
            return Verdict(_out_of_reach(sent, stop, entry), entry.user, read_tokens, lost)

    earlier = entries.latest[sent.keys[shared - 1]]
    lost = sent.tokens(shared) - read_tokens
    if not long_enough(sent, shared):
        return None if read else _too_short(earlier, sent, shared)
    if sent.automatic or lost < (SERIOUS_TOKENS if read else NOTABLE_TOKENS):
        return None
    path = sent.blocks[shared - 1].path
    if not sent.reach:
        if sent.head < shared and 2 * sent.tokens(sent.head) > lost:
            path = sent.blocks[sent.head - 1].path
        return Verdict(Fault("no-marker", path, "the request has no marker"), earlier, 0, lost)
    if sent.reach < shared:
        detail = f"the last marker is at {sent.blocks[sent.reach - 1].path}, ahead of this text"
        return Verdict(Fault("no-marker", path, detail), earlier, read_tokens, lost)
    fault = Fault("no-marker", path, "no earlier request had a marker where the shared text ends")
    if shared <= sent.tools < sent.head:
        return Verdict(fault, earlier, read_tokens, lost, Doubt.TOOLS, shared)
    doubt = None if continues or shared == len(sent.keys) else Doubt.UNMARKED
    return Verdict(fault, earlier, read_tokens, lost, doubt, shared)


def by_the_bill(entries: Entries, sent: Sent, read: int) -> Verdict | None:
    """Why the provider billed far fewer reads than the `read` blocks that it should have."""
    usage, entry = sent.usage, entries.at(sent, read)
    if not (usage and entry) or 2 * usage.read_tokens >= usage.input_tokens:
        return None
    billed = round(sent.tokens(len(sent.keys)) * usage.read_tokens / usage.input_tokens)
    lost = sent.tokens(read) - billed
    if billed and lost < max(billed, SERIOUS_TOKENS, sent.view.rules.block_tokens):
        return None
    path, idle = sent.blocks[read - 1].path, entry.idle(sent)
    timed = sent.time is not None and entry.user.time is not None
    cause, detail = "markers-ignored", "the prefix was sent before, but billed as new"
    if not billed and sent.tokens(read) < sent.view.rules.minimum_tokens:
        return _too_short(entry.user, sent, read)
    if sent.automatic:
        if idle > _LEAST_IDLE_SECONDS:
            cause, detail = "expired", f"last sent {_span(idle)} earlier"
        elif lost < max(NOTABLE_TOKENS, sent.view.rules.block_tokens):
            return None
    elif not usage.write_tokens:
        detail = "the markers are right, but the provider billed " + (
            "few reads and no write" if billed else "neither a read nor a write"
        )
    elif not entry.user.usage:
        # The earlier call has no reply in a log that has them, so it may have written nothing.
        return None
    elif not timed:
        cause, detail = "expired", "the same prefix was written again; the log has no times"
    elif sent.time and entry.written and sent.time - entry.written < _WRITING_SECONDS:
        cause, detail = "expired", "sent while the first request was still writing the entry"
    else:
        detail = "the same prefix was written again within its TTL"
    return Verdict(Fault(cause, path, detail), entry.user, billed, lost)


def _out_of_reach(sent: Sent, stop: int, entry: Entry) -> Fault:
    path, idle = sent.blocks[stop - 1].path, entry.idle(sent)
    if idle > entry.seconds:
        lasts = "" if sent.automatic else f", and the entry lasts {_span(entry.seconds)}"
        return Fault("expired", path, f"last sent {_span(idle)} earlier{lasts}")
    marker = next(index for index in sent.breakpoints if index >= stop - 1)
    detail = f"the next marker is {marker + 1 - stop} blocks past the entry, too far to find it"
    return Fault("look-back", path, detail)


def _too_short(earlier: Sent, sent: Sent, shared: int) -> Verdict | None:
    if sent.automatic:
        # Nothing asked for a cache, so only the bill for a sizeable prefix makes this a miss.
        stop = shared if sent.usage and sent.tokens(shared) >= SERIOUS_TOKENS else 0
    else:
        # OpenAI's own marker at the end asks for nothing either.
        asked = sent.marked if sent.view.rules.family == "gpt" else sent.breakpoints
        stop = shared if any(index >= shared - 1 for index in asked) else 0
        if not stop or long_enough(sent, sent.reach):
            stop = max((index + 1 for index in asked if index < shared), default=0)
    if not stop:
        return None
    tokens, minimum = sent.tokens(stop), sent.view.rules.minimum_tokens
    detail = f"the prefix has about {tokens:,} tokens, and the model caches from {minimum:,}"
    fault = Fault("below-minimum", sent.blocks[stop - 1].path, detail)
    if sent.automatic or shared == len(sent.keys) or not long_enough(sent, sent.reach):
        return Verdict(fault, earlier, 0, tokens)
    if stop <= sent.tools or shared > sent.head:
        return None
    return Verdict(fault, earlier, 0, tokens, Doubt.UNMARKED, shared)


def _span(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [f"{n}{unit}" for n, unit in ((hours, "h"), (minutes, "m"), (seconds, "s")) if n]
    return " ".join(parts[:2])
