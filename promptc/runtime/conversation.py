"""A conversation that sends each turn again exactly as it first went, so its prefix only grows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from promptc.artifact.layout import Message
from promptc.errors import InputError, RenderError
from promptc.program.nodes import Output
from promptc.providers.api import Call
from promptc.providers.history import MALFORMED, Past, Written
from promptc.providers.plain import plain
from promptc.providers.prefix import compact_json, is_blank
from promptc.providers.replies import read_reply
from promptc.providers.usage import read_usage
from promptc.runtime.entries import Entry, Received, Results, Turn, estimate
from promptc.runtime.guards import SettingsGuard
from promptc.runtime.inputs import snapshot
from promptc.runtime.linked import Linked
from promptc.runtime.prompt import Prompt
from promptc.runtime.request import Request

_NOT_ANSWERED = (None, 0)


class Conversation:
    """Made by `Prompt.start` or `Prompts.resume`. One thread uses it at a time.

    A method that raises has changed nothing.
    """

    def __init__(self, prompt: Prompt, inputs: dict[str, Any]) -> None:
        self._entries: list[Entry] = []
        # How many entries the latest request held; and the last one answered, with its tokens.
        self._asked: int | None = None
        self._answered: tuple[int | None, int] = _NOT_ANSWERED
        self._begin(prompt, inputs)

    def _begin(self, prompt: Prompt, inputs: dict[str, Any]) -> None:
        prefix, values = prompt._render_prefix(inputs)
        linked, split = prompt._linked, len(prefix)
        # A turn's inputs, and the choices that name the variant in usage records.
        wanted = {
            *linked.reads(split),
            *(i.name for i in linked.artifact.inputs if i.possible_values),
        }
        kept = {name: snapshot(value) for name, value in values.items() if name in wanted}
        self._set_prefix(
            linked, prefix, kept, sorted(prompt._inputs.fixed.union(linked.reads(0, split)))
        )

    def _set_prefix(
        self, linked: Linked, prefix: Sequence[Output], values: Mapping[str, Any], fixed: list[str]
    ) -> None:
        linked.program(len(prefix))
        self._written: Written = {}
        self._guard = SettingsGuard(linked.artifact.ref)
        self._linked, self._prefix, self._values, self._fixed = linked, tuple(prefix), values, fixed
        self._inputs = linked.inputs.narrowed(values, fixed, needed=linked.reads(len(prefix)))

    def __repr__(self) -> str:
        return f"<Conversation on {self.ref}>"

    @property
    def ref(self) -> str:
        """The version that it is on."""
        return self._linked.artifact.ref

    @property
    def calls(self) -> list[Call]:
        """The tool calls that still need a result, each with `id`, `name` and `arguments`."""
        return [call._replace(arguments=plain(call.arguments)) for call in self._open_calls()]

    def ask(self, /, **inputs: Any) -> Request:
        """Renders the next turn, and keeps it as it is sent."""
        values = self._inputs.check(inputs)
        outputs = self._prefix + self._linked.run(values, len(self._prefix))
        messages, _, split = self._linked.lay_out(outputs)
        request = self._request(outputs, values)
        self._keep_turn(messages[split:])
        return request

    def say(self, text: str) -> Request:
        """A user turn of just this text, without the prompt's wrapping, as for a side call."""
        if not isinstance(text, str):
            raise InputError(f"{self.ref}: say() takes a string, not {type(text).__name__}")
        self._require_results()
        self._keep_turn([("user", [text])])
        return self.next()

    def next(self) -> Request:
        """Goes on after tool results, or tries the last request again."""
        request = self._request(self._prefix, self._values)
        self._asked = len(self._entries)
        return request

    def add(self, reply: Any) -> None:
        """Keeps a reply as it was received: an SDK's object, a dict, one message, or its text."""
        try:
            entry = Received(*read_reply(reply))
            entry.texts()
        except MALFORMED:
            raise InputError(
                f"{self.ref}: add() takes a reply or a message, which this {type(reply).__name__} "
                "is not; of a stream, pass the final message"
            ) from None
        if self._asked == len(self._entries):
            usage = read_usage(reply)
            self._answered = (self._asked, usage.input_tokens if usage else 0)
        self._entries.append(entry)

    def add_tool_result(self, call_id: str | None, content: Any, *, is_error: bool = False) -> None:
        """Answers a call with text, JSON data or the API's own parts. A name serves for an id."""
        waiting = self._open_calls()
        call = next((c for c in waiting if c.id == call_id), None)
        call = call or next((c for c in waiting if call_id in (c.name, None)), None)
        if call is None:
            others = ", ".join(c.id for c in waiting) or "none"
            raise InputError(
                f"{self.ref}: no tool call {call_id!r} is waiting for a result (waiting: {others})"
            )
        try:
            compact_json(content := plain(content))
        except MALFORMED as error:
            # Python's TypeError names a type, and never a value.
            cause = f" ({error})" if isinstance(error, TypeError) else ""
            raise InputError(
                f"{self.ref}: the result of {call.id!r} must be text or JSON data{cause}"
            ) from None
        last = self._entries[-1]
        results = [*(last.results if isinstance(last, Results) else ()), (call, content, is_error)]
        # Gemini pairs calls that have no ids with their results by order.
        order = self._last_calls()
        results.sort(key=lambda result: order.index(result[0]))
        self._entries[len(self._entries) - isinstance(last, Results) :] = [Results(results)]

    def fork(self) -> "Conversation":
        """A copy that goes its own way, and reads all that this one has cached."""
        fork = Conversation.__new__(Conversation)
        vars(fork).update(vars(self), _entries=list(self._entries))
        return fork

    def move_to(self, prompt: Prompt, /, **inputs: Any) -> None:
        """Puts the turns behind another prefix, with inputs as for `start`. It is cached anew."""
        before = self._front()
        self._begin(prompt, inputs)
        if self._front() != before:
            self._rewritten(self._entries)

    def tokens(self) -> int:
        """An estimate of the next request's size, short of its new turn."""
        tokenizer = self._linked.rules.tokenizer
        return self._prefix_tokens() + sum(entry.tokens(tokenizer) for entry in self._entries)

    def trim(self, max_tokens: int) -> bool:
        """Drops the oldest turns if `tokens()` is over the budget, and says whether it did.

        It frees half of the room that the history has, so the prefix holds until the next time.
        A call stays with its result. The latest turn and the latest reply always stay.
        """
        entries, tokenizer = self._entries, self._linked.rules.tokenizer
        sizes = [entry.tokens(tokenizer) for entry in entries]
        room = max_tokens - self._prefix_tokens()
        turns = [index for index, entry in enumerate(entries) if isinstance(entry, Turn)]
        if sum(sizes) <= room or not turns:
            return False
        # Cut ahead of a turn if one will do, and else between the steps of the latest turn.
        steps = [
            i
            for i in range(turns[-1] + 2, len(entries))
            if _is_reply(entries[i]) and not _is_reply(entries[i - 1])
        ]
        left, cuts = sum(sizes), {*turns, *steps}
        for cut, size in enumerate(sizes):
            opening = sizes[turns[-1]] if cut > turns[-1] else 0
            if cut in cuts and (left + opening <= room // 2 or cut == max(cuts)):
                break
            left -= size
        if cut:
            self._rewritten([*entries[turns[-1] : turns[-1] + (cut > turns[-1])], *entries[cut:]])
        return cut > 0

    def dumps(self) -> str:
        """JSON text for `Prompts.resume`. It holds the prompt too, so it outlives a deploy."""
        from promptc.runtime.saved import pack, write_saved

        for name, value in self._values.items():
            try:
                pack(value)
            except (TypeError, RecursionError) as error:
                raise InputError(
                    f"{self.ref}: later turns read input {name!r}, so dumps() must store it, and "
                    f"it cannot store a {error}; pass dicts, lists and plain values"
                ) from None
        segments = self._linked.artifact.segments
        state = {
            "prefix": [
                None if output == s.content else output
                for output, s in zip(self._prefix, segments, strict=False)
            ],
            "values": self._values,
            "fixed": self._fixed,
            "entries": self._entries,
            "asked": self._asked,
            "answered": self._answered,
        }
        try:
            return write_saved(self._linked.source, state)
        except TypeError as error:
            raise InputError(f"{self.ref}: dumps() cannot store the {error} in a reply") from None

    @staticmethod
    def loads(saved: str | bytes | dict[str, Any], link: Callable[[str], Linked]) -> "Conversation":
        from promptc.runtime.saved import read_saved

        source, state = read_saved(saved)
        linked = link(source)
        pairs = zip(state["prefix"], linked.artifact.segments, strict=False)
        prefix: list[Any] = [s.content if output is None else output for output, s in pairs]
        chat = Conversation.__new__(Conversation)
        chat._entries, chat._asked, chat._answered = (
            state["entries"],
            state["asked"],
            state["answered"],
        )
        chat._set_prefix(linked, prefix, state["values"], state["fixed"])
        return chat

    def _request(self, outputs: Sequence[Output], values: Mapping[str, Any]) -> Request:
        self._require_results()
        return Request(
            self._linked,
            outputs,
            values,
            Past(list(self._entries), False, *self._answered, self._written, self._guard.see),
        )

    def _require_results(self) -> None:
        for call in self._open_calls():
            raise RenderError(
                f"{self.ref}: the tool call {call.id!r} needs add_tool_result() first"
            )

    def _keep_turn(self, messages: Sequence[Message]) -> None:
        for role, blocks in messages:
            # Once kept, it would be in every later request.
            if is_blank(blocks) and role != "system":
                raise RenderError(
                    f"{self.ref}: its {role} message is blank, which providers reject"
                )
        self._entries.append(Turn([message for message in messages if not is_blank(message[1])]))
        self._asked = len(self._entries)

    def _last_calls(self) -> list[Call]:
        """The calls of the reply that the conversation ends with, results aside."""
        calls: list[Call] = []
        for entry in reversed(self._entries):
            if isinstance(entry, Received) and entry.is_reply:
                calls[:0] = entry.calls
            elif not (isinstance(entry, Results) and entry is self._entries[-1]):
                break
        return calls

    def _open_calls(self) -> list[Call]:
        last = self._entries[-1] if self._entries else None
        done = [result[0].id for result in last.results] if isinstance(last, Results) else ()
        return [call for call in self._last_calls() if call.id not in done]

    def _front(self) -> tuple[Any, ...]:
        """All that stands ahead of the turns."""
        artifact, messages = self._linked.artifact, self._linked.lay_out(self._prefix).messages
        return artifact.model, artifact.tools, artifact.output_schema, messages

    def _prefix_tokens(self) -> int:
        return estimate(self._front(), self._linked.rules.tokenizer)

    def _rewritten(self, entries: Sequence[Entry]) -> None:
        self._entries = [e.after_move() if isinstance(e, Received) else e for e in entries]
        self._asked, self._answered = None, _NOT_ANSWERED


def _is_reply(entry: Entry) -> bool:
    return isinstance(entry, Received) and entry.is_reply
