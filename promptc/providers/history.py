"""Takes a conversation's earlier turns into a request, in whatever form they were kept."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from promptc.errors import InputError, RenderError
from promptc.providers.api import Api, Draft, Item, text_of
from promptc.providers.plain import plain

# What reading something that is not a message raises.
MALFORMED = (TypeError, LookupError, AttributeError, ValueError, RecursionError)


Written = dict[Api, tuple[Sequence[Any], list[Item]]]


class Past(NamedTuple):
    """The earlier turns of a conversation."""

    # Messages in the API's form, lists of them and whole replies; or else only `Recorded` ones.
    history: Sequence[Any]
    # Whether the new turn may come back in another form, so that its cache entry is never read.
    wrapped: bool = False
    # Where they are known: how much of `history` the last answered request held, and its tokens.
    answered: int | None = None
    answered_tokens: int = 0
    # For each API, the answered part of an earlier history and its messages, to go on from.
    written: Written | None = None
    # Told how the request was sent.
    watch: Callable[[Any], None] | None = None


class Recorded:
    """Something in a history that can give itself in any API's form."""

    def write(self, api: Api) -> list[Item]:
        raise NotImplementedError

    def texts(self) -> list[str]:
        raise NotImplementedError


def adopt_history(api: Api, past: Past, draft: Draft) -> int | None:
    """Adds the history to the draft. Gives the index of the answered request's last item."""
    if api.takes_strings and _only_strings(past.history):
        draft.items += map(dict, past.history)
        return None
    cut = past.answered or 0
    try:
        if past.written is not None:
            api.adopt(_extended(api, past.history[:cut], past.written), draft)
        answered = len(draft.items) - 1 if cut else None
        api.adopt(_in_form(api, past.history[cut:]), draft)
    except MALFORMED:
        for index, entry in enumerate(past.history):
            try:
                api.adopt(_in_form(api, [entry]), Draft())
            except MALFORMED:
                raise InputError(
                    f"history[{index}] is not a message in the form of {api.name}"
                ) from None
        raise
    return answered


def _only_strings(history: Sequence[Any]) -> bool:
    """Whether each message is just a role and some text, found with no loop in Python."""
    try:
        return (
            all(map(str.strip, map(itemgetter("content"), history)))
            and set(map(itemgetter("role"), history)) <= {"user", "assistant"}
            and sum(map(len, history)) == 2 * len(history)
        )
    except MALFORMED:
        return False


def _extended(api: Api, history: Sequence[Any], written: Written) -> list[Item]:
    before, items = written.get(api, ([], []))
    if history[: len(before)] != before:
        before, items = [], []
    items = items + _in_form(api, history[len(before) :])
    written[api] = (history, items)
    return items


def _in_form(api: Api, history: Sequence[Any]) -> list[Item]:
    if history and isinstance(history[0], Recorded):
        return [item for entry in history for item in entry.write(api)]
    messages = [entry for entry in history if type(entry) is dict and "role" in entry]
    return messages if len(messages) == len(history) else _messages(history)


def history_texts(history: Sequence[Any]) -> Iterator[str]:
    """The text of each message that has any."""
    for index, entry in enumerate(history):
        try:
            texts = (
                entry.texts()
                if isinstance(entry, Recorded)
                else list(map(item_text, _messages(entry)))
            )
        except MALFORMED:
            raise InputError(f"history[{index}] is not a message") from None
        yield from filter(None, texts)


def item_text(item: Item) -> str:
    """The text of a message in any API's form."""
    return text_of(item.get("content") or item.get("parts")) if "role" in item else ""


def _messages(entry: Any) -> list[Item]:
    """The messages in what an application appended to its history."""
    if isinstance(entry, list | tuple):
        return [message for item in entry for message in _messages(item)]
    entry = entry if type(entry) is dict else plain(entry)
    if entry.keys() & {"role", "type", "parts"}:
        return [entry]
    from promptc.providers.replies import read_reply

    return read_reply(entry)[1]


def check_calls(draft: Draft) -> None:
    """Refuses a tool call that is not answered before the next turn, and an answer to no call."""
    answering = set(draft.answers.values())
    for call, index in draft.calls.items():
        answer = draft.answers.get(call, -1)
        if answer == index + 1:
            continue
        between = (at for at in range(index + 1, answer) if at not in answering)
        if answer < index or any(draft.items[at].get("role") == "user" for at in between):
            raise RenderError(f"the tool call {call!r} has no result before the next turn")
    if stray := draft.answers.keys() - draft.calls.keys():
        raise RenderError(f"the history has a result for {min(stray)!r}, but no such tool call")
