"""Judges a request whose prefix is not that of the earlier request it is paired with."""

from promptc.analysis.audit.conversations import distinctive
from promptc.analysis.audit.difference import Difference, difference, parting
from promptc.analysis.audit.entries import NEAR_MINIMUM, long_enough
from promptc.analysis.audit.hindsight import Doubt
from promptc.analysis.audit.likeness import tokens_in_common
from promptc.analysis.audit.model import Fault
from promptc.analysis.audit.sent import Sent
from promptc.analysis.audit.verdict import NOTABLE_TOKENS, SERIOUS_TOKENS, Verdict
from promptc.analysis.audit.volatile import is_plain_date, only_volatile
from promptc.providers.table import TTL_SECONDS

# No application means to do these.
ACCIDENTS = ("clock", "random-id", "tool-order", "key-order")
# The share of their text that two requests of one prompt have in common.
_ALIKE = 0.8


def within_conversation(earlier: Sent, sent: Sent, read: int) -> Verdict | None:
    """`sent` carries on from `earlier`, and can read its first `read` blocks."""
    found = difference(earlier, sent, continues=True)
    if not found or found.block >= earlier.end:
        return None
    read_tokens = _read_tokens(sent, read, found)
    cached, least = min(earlier.reach, earlier.end), 1
    if found.block >= cached:
        if cached > earlier.head:
            return None
        # No turn is marked, but with this change a marker would not help.
        cached = earlier.end
        least = NOTABLE_TOKENS if found.fault.cause == "history-rewritten" else SERIOUS_TOKENS
    lost = min(earlier.tokens(cached), sent.tokens(sent.end)) - read_tokens
    if lost < least or not long_enough(earlier, cached):
        return None
    if earlier.turn_key(earlier.end) != sent.turn_key(min(sent.end, _stop_in(sent, earlier))):
        return Verdict(found.fault, earlier, read_tokens, lost, Doubt.PAIRING, found.block)
    if found.fault.cause not in ACCIDENTS and not _alike(earlier, sent):
        # Handed to another prompt, which only ever had the turns to gain.
        lost = min(lost, earlier.tokens(cached) - earlier.tokens(min(cached, earlier.head)))
        if lost < SERIOUS_TOKENS:
            return None
    sure = found.fault.cause in ACCIDENTS or distinctive(earlier)
    doubt = None if sure else Doubt.PAIRING
    return Verdict(found.fault, earlier, read_tokens, lost, doubt, found.block)


def across_conversations(earlier: Sent, sent: Sent, read: int) -> Verdict | None:
    """`sent` starts a conversation, and has text in common with `earlier`."""
    stop, index = shareable(sent), parting(earlier, sent)
    if not read <= index < min(stop, shareable(earlier)):
        return None
    found = difference(earlier, sent, continues=False)
    assert found
    fault = found.fault
    in_turns = index >= sent.head and index >= earlier.head
    if not in_turns and fault.cause != "setting-changed":
        # Turns that happen to be the same are no part of the prompt.
        stop = min(stop, max(sent.head, sent.asked, *(at + 1 for at in sent.marked[:-1])))
    behind = tokens_in_common(earlier, sent, index, stop)
    read_tokens = _read_tokens(sent, read, found)
    common = sent.tokens(index) + behind
    lost = common - read_tokens
    if common < NEAR_MINIMUM * sent.view.rules.minimum_tokens or lost < NOTABLE_TOKENS:
        return None
    if fault.cause not in ACCIDENTS and _idle(earlier, sent):
        return None
    stranded = behind - sent.tokens_in(index, found.chars)
    if in_turns and fault.cause != "setting-changed":
        doubt = _doubt_in_turns(earlier, sent, found, stranded, read_tokens)
    else:
        doubt = _doubt_in_prompt(earlier, sent, found, stranded, read_tokens, lost)
    if doubt is False:
        return None
    if (
        not (sent.reach or earlier.reach)
        and long_enough(sent, index + 1)
        and not stranded > lost / 2
    ):
        fault = Fault("no-marker", fault.path, "the request has no marker")
    return Verdict(fault, earlier, read_tokens, lost, None if doubt is True else doubt, index)


def shareable(sent: Sent) -> int:
    """Where the blocks stop that it would have cached, had it any marker."""
    return sent.reach or max(sent.head, sent.end - 1)


def _doubt_in_turns(
    earlier: Sent, sent: Sent, found: Difference, stranded: int, read_tokens: int
) -> Doubt | bool:
    """False where the turns just differ, and True where the miss is certain."""
    old, new = (it.blocks[found.block].value for it in (earlier, sent))
    ahead = sent.tokens_in(found.block, found.chars) * (not sent.automatic)
    if found.fault.cause == "key-order":
        return stranded + ahead >= NOTABLE_TOKENS
    is_clock = found.fault.cause == "clock"
    if is_clock and stranded + ahead >= NOTABLE_TOKENS and only_volatile(old, new):
        return True
    # Questions often share a form. It counts once it is the bulk of the prompt.
    if max(stranded, ahead) < max(SERIOUS_TOKENS, read_tokens):
        return False
    return is_clock or (Doubt.TENANT if read_tokens else Doubt.UNMARKED)


def _doubt_in_prompt(
    earlier: Sent, sent: Sent, found: Difference, stranded: int, read_tokens: int, lost: int
) -> Doubt | bool:
    """False where the two are different prompts, and True where the miss is certain."""
    cause, index = found.fault.cause, found.block
    if cause in ("setting-changed", "tools-changed"):
        return _alike(earlier, sent) and Doubt.OPTION
    stop = max(index, min(sent.head, shareable(sent)))
    own = sent.tokens(stop) - sent.tokens(index) - tokens_in_common(earlier, sent, index, stop)
    slight = own <= lost * (1 - _ALIKE)
    if cause in ("tool-order", "key-order"):
        return True
    if cause == "clock" and (slight or stranded >= NOTABLE_TOKENS):
        return Doubt.DATE if is_plain_date(found.fault.after) else True
    if cause == "random-id" and slight:
        return Doubt.ID
    if read_tokens and lost < SERIOUS_TOKENS:
        return False
    if read_tokens > sent.tokens(sent.tools) and not (slight and found.fault.site):
        return stranded >= SERIOUS_TOKENS and Doubt.TENANT
    if slight and (stranded >= NOTABLE_TOKENS or index >= sent.tools) and _mostly_text(sent, lost):
        return Doubt.OPTION if read_tokens > sent.tokens(sent.tools) else Doubt.EDIT
    if stranded >= max(own, SERIOUS_TOKENS):
        return Doubt.STRANDED
    within = stranded + sent.tokens_in(index, found.chars)
    return within >= SERIOUS_TOKENS and Doubt.OVERLAP


def _mostly_text(sent: Sent, lost: int) -> bool:
    """Whether the loss is more than tools, which different prompts often share."""
    return lost - sent.tokens(sent.tools) >= NOTABLE_TOKENS or not sent.tools


def _alike(earlier: Sent, sent: Sent) -> bool:
    """Whether the two have much the same system text."""
    size = max(it.tokens(it.head) - it.tokens(it.tools) for it in (earlier, sent))
    return tokens_in_common(earlier, sent, sent.tools, sent.head) >= _ALIKE * size


def _stop_in(sent: Sent, earlier: Sent) -> int:
    """Where the turns of `earlier` would stop in `sent`."""
    return sent.head + earlier.end - earlier.head


def _read_tokens(sent: Sent, read: int, found: Difference) -> int:
    if not sent.automatic or read > found.block:
        return sent.tokens(read)
    tokens = sent.tokens(found.block) + sent.tokens_in(found.block, found.chars)
    return tokens if tokens >= NEAR_MINIMUM * sent.view.rules.minimum_tokens else 0


def _idle(earlier: Sent, sent: Sent) -> bool:
    """Whether all that `earlier` cached would have expired anyway."""
    if earlier.time is None or sent.time is None:
        return False
    ttls = (TTL_SECONDS.get(ttl, 0) for ttl in earlier.breakpoints.values())
    return sent.time - earlier.time > max(ttls, default=sent.view.rules.idle_seconds)
