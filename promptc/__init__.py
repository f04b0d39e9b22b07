"""A build system for LLM prompts."""

from typing import TYPE_CHECKING, Any

from promptc.errors import CacheWarning, InputError, LoadError, PromptcError, RenderError

if TYPE_CHECKING:
    from promptc.runtime.conversation import Conversation
    from promptc.runtime.loader import Prompts, load
    from promptc.runtime.prompt import Prompt
    from promptc.runtime.recording import UsageRecord
    from promptc.runtime.request import Request
    from promptc.runtime.sinks import OpenTelemetry, UsageLog

__all__ = [
    "CacheWarning",
    "Conversation",
    "InputError",
    "LoadError",
    "OpenTelemetry",
    "Prompt",
    "PromptcError",
    "Prompts",
    "RenderError",
    "Request",
    "UsageLog",
    "UsageRecord",
    "load",
]

# Each is imported on first use, so that an application starts with only what it needs.
_MODULES = {
    "Conversation": "conversation",
    "OpenTelemetry": "sinks",
    "Prompt": "prompt",
    "Prompts": "loader",
    "Request": "request",
    "UsageLog": "sinks",
    "UsageRecord": "recording",
    "load": "loader",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'promptc' has no attribute {name!r}")
        return getattr(__import__(f"promptc.runtime.{_MODULES[name]}", fromlist=[name]), name)

    def __dir__() -> list[str]:
        return __all__
