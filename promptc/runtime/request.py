"""One rendered prompt, which gives each SDK its keyword arguments."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from promptc.artifact.layout import Message
from promptc.errors import InputError
from promptc.program.nodes import Output
from promptc.providers.api import Item, Layout
from promptc.providers.history import Past, history_texts
from promptc.providers.models import API_NAMES
from promptc.providers.prefix import is_blank, prefix_hashes
from promptc.providers.registry import api_for
from promptc.providers.writer import Sent
from promptc.runtime.linked import Linked

if TYPE_CHECKING:
    from promptc.providers.usage import UsageReader
    from promptc.runtime.recording import UsageRecord

# Arguments are plain dicts and lists; as Any they can be unpacked into any SDK's typed call.
Arguments = dict[str, Any]


class Request:
    """Each method returns new containers, which the caller may change. Keywords override."""

    __slots__ = ("_linked", "_outputs", "_past", "_read", "_sent", "_values")
    # Unset until a method has written the request, and until a reply has been recorded.
    _sent: Sent
    _read: "UsageReader | None"
    _warms = False

    def __init__(
        self,
        linked: Linked,
        outputs: Sequence[Output],
        values: Mapping[str, Any],
        past: Past | None,
    ) -> None:
        self._linked = linked
        self._outputs = outputs
        self._values = values
        self._past = past

    def __repr__(self) -> str:
        return f"<Request of {self._linked.artifact.ref}>"

    def anthropic(self, /, **overrides: Any) -> Arguments:
        """For `client.messages.create`, also on Bedrock and Vertex."""
        return self._write("anthropic", overrides)

    def openai_chat(self, /, **overrides: Any) -> Arguments:
        """For `client.chat.completions.create`, at OpenAI or a compatible server."""
        return self._write("openai_chat", overrides)

    def openai_responses(self, /, **overrides: Any) -> Arguments:
        """For `client.responses.create`."""
        return self._write("openai_responses", overrides)

    def gemini(self, /, **overrides: Any) -> Arguments:
        """For `client.models.generate_content`. `cached_content=` names an explicit cache."""
        return self._write("gemini", overrides)

    def bedrock(self, /, **overrides: Any) -> Arguments:
        """For boto3's `client.converse`."""
        return self._write("bedrock", overrides)

    def litellm(self, /, **overrides: Any) -> Arguments:
        """For `litellm.completion`."""
        return self._write("litellm", overrides)

    def to(self, api: str | None = None, /, **overrides: Any) -> Arguments:
        """For the API of that name, or for the usual one of the prompt's model."""
        if api and api not in API_NAMES:
            raise InputError(f"{api!r} is not an API; choose one of {', '.join(API_NAMES)}")
        arguments: Arguments = getattr(self, api or self._linked.rules.api)(**overrides)
        return arguments

    def gemini_cache(self, /, ttl: str = "3600s", **overrides: Any) -> Arguments:
        """For `client.caches.create`. Equal prefixes get the same `display_name`."""
        from promptc.providers.gemini import cache_arguments

        arguments = self.gemini(**overrides)
        return cache_arguments(self._sent.writer, self._layout(), arguments, ttl)

    @property
    def text(self) -> str:
        """The text of its messages, joined by blank lines."""
        if not (self._past or self._warms) and list not in map(type, self._outputs):
            outputs: Any = self._outputs
            return "\n\n".join(["".join(outputs[part]) for part in self._linked.message_slices])
        messages, _, split = self._layout()
        texts = [message_text(message) for message in messages]
        texts[split:split] = history_texts(self._past.history) if self._past else ()
        return "\n\n".join(texts)

    @property
    def prefix_hashes(self) -> list[str]:
        """One hex string for each breakpoint, in order, for the prompt's own model."""
        messages, places, _ = self._layout()
        return prefix_hashes(self._linked.artifact, messages, places)

    @property
    def turn(self) -> list[Item]:
        """The messages of the new turn, without markers, in the form that was last asked for."""
        linked, (messages, _, split) = self._linked, self._layout()
        api = (
            self._sent.writer.api
            if hasattr(self, "_sent")
            else api_for(linked.rules.api, linked.rules)
        )
        if linked.artifact.history is None:
            split = next((i for i, (role, _) in enumerate(messages) if role != "system"), split)
        return [
            api.message(role, blocks) for role, blocks in messages[split:] if not is_blank(blocks)
        ]

    def record(
        self, /, reply: Any, seconds: float | None = None, **tags: Any
    ) -> "UsageRecord | None":
        """The usage in a reply, a batch result or a stream's events; None if there is none.

        It also goes to the sink given to `load`, once for each reply.
        """
        return self._linked.recorder.record(self, reply, seconds, tags)

    def _layout(self) -> Layout:
        return self._linked.lay_out(self._outputs)

    def _write(self, api: str, overrides: dict[str, Any]) -> Arguments:
        model_id = overrides.pop("modelId", None) if api == "bedrock" else None
        model = overrides.pop("model", model_id)
        press = self._linked.press(api, model)
        if overrides or self._past or self._warms:
            arguments, self._sent = press.writer.write(self._layout(), self._past, overrides)
            if self._past and self._past.watch:
                self._past.watch(self._sent)
            return arguments
        if press.fill and model is None and type(self) is not Request:
            # The class is this prompt's own, so the stencil can be the method itself.
            setattr(type(self), api, press.fill)
        return press.write(self)


class Warmup(Request):
    """A request that ends at its last breakpoint, and asks for as little output as is legal."""

    __slots__ = ()
    _warms = True
    PLACEHOLDER = "Reply with OK."

    def _layout(self) -> Layout:
        messages, places, _ = super()._layout()
        end = max(filter(None, places), default=None)
        messages = messages[: end[0] + 1] if end else []
        if end:
            del messages[-1][1][end[1] + 1 :]
        if not messages or messages[-1][0] != "user":
            messages.append(("user", []))
        messages[-1][1].append(self.PLACEHOLDER)
        return Layout(messages, places, len(messages))

    def _write(self, api: str, overrides: dict[str, Any]) -> Arguments:
        arguments = super()._write(api, overrides)
        self._sent.writer.api.warm(arguments)
        return arguments


def message_text(message: Message) -> str:
    return "".join(block for block in message[1] if isinstance(block, str))
