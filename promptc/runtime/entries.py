"""What a conversation keeps: its turns as they were sent, replies as received, and tool results."""

from collections.abc import Sequence
from typing import Any

from promptc.artifact.layout import Message
from promptc.errors import RenderError
from promptc.providers.api import Api, Call, Item
from promptc.providers.history import Recorded, item_text
from promptc.providers.media import Media
from promptc.providers.models import rules_for
from promptc.providers.registry import api_for
from promptc.runtime.request import message_text

_MEDIA_KEYS = ("source", "image_url", "file_data", "inline_data", "inlineData")
_OPAQUE_KEYS = ("signature", "thought_signature", "thoughtSignature", "encrypted_content")


class Entry(Recorded):
    """It never changes, so forks and requests share it."""

    def __init__(self, *content: Any) -> None:
        # The arguments that make it again.
        self.content = content
        self._tokens: dict[str, int] = {}

    def tokens(self, tokenizer: str) -> int:
        if tokenizer not in self._tokens:
            self._tokens[tokenizer] = estimate(self.content, tokenizer)
        return self._tokens[tokenizer]

    def texts(self) -> list[str]:
        return []


class Turn(Entry):
    """The messages that the prompt rendered for one turn."""

    def __init__(self, messages: Sequence[Message]) -> None:
        super().__init__(messages)
        self._messages = messages

    def texts(self) -> list[str]:
        return list(map(message_text, self._messages))

    def write(self, api: Api) -> list[Item]:
        return [api.message(role, blocks) for role, blocks in self._messages]


class Received(Entry):
    """Messages in the form of one API, or of any if `form` is None.

    `moved` says that what stands ahead of them has changed since, which voids signed thinking.
    """

    def __init__(self, form: str | None, messages: list[Item], moved: bool = False) -> None:
        super().__init__(form, messages, moved)
        self._form, self._messages, self._moved = form, messages, moved
        reader = api_for(form or "anthropic", _ANY_MODEL)
        self.is_reply = all(map(reader.is_reply, messages))
        self.calls = [call for message in messages for call in reader.calls(message)]

    def after_move(self) -> "Received":
        return Received(self._form, self._messages, moved=True)

    def texts(self) -> list[str]:
        return list(map(item_text, self._messages))

    def write(self, api: Api) -> list[Item]:
        if self._form in (None, api.form):
            void = self._form and self._moved and api.rules.bound_thinking
            return list(map(api.without_thinking, self._messages)) if void else self._messages
        if self.is_reply:
            return api.reply("".join(self.texts()), self.calls)
        parts = [part for message in self._messages for part in message.get("content") or [{}]]
        if not all(isinstance(part, dict) and "text" in part for part in parts):
            raise RenderError(f"a message that was added for {self._form} cannot go to {api.name}")
        return [api.message(message["role"], [item_text(message)]) for message in self._messages]


class Results(Entry):
    """The answers to one reply's tool calls: each call, its content and whether it failed."""

    def __init__(self, results: Sequence[tuple[Call, Any, bool]]) -> None:
        super().__init__(results)
        self.results = results

    def write(self, api: Api) -> list[Item]:
        return api.results(self.results)


_ANY_MODEL = rules_for(None)


def estimate(value: Any, tokenizer: str) -> int:
    """About how many tokens a model would count in the text and the media of `value`."""
    from promptc.providers.cache_view import MEDIA_TOKENS
    from promptc.providers.tokens import estimate_tokens

    if isinstance(value, Media):
        return estimate_tokens(value.data.decode(), tokenizer) if value.is_text else MEDIA_TOKENS
    if isinstance(value, list | tuple):
        return sum(estimate(item, tokenizer) for item in value)
    if not isinstance(value, dict):
        return estimate_tokens(value, tokenizer) if isinstance(value, str) else 1
    tokens = 0
    for key, item in value.items():
        if key in _MEDIA_KEYS and (isinstance(item, dict) or str(item).startswith("data:")):
            tokens += MEDIA_TOKENS
        elif key not in _OPAQUE_KEYS:
            tokens += 2 + estimate(item, tokenizer)
    return tokens
