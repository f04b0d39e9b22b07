"""The dated table of what each model caches, and what each provider's API accepts.

It is Python rather than TOML so that the loader reads it without importing a parser.
"""

from typing import Any

AS_OF = "2027-01-04"

TTL_SECONDS = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43200}

# Provider -> the APIs that serve it, the usual one first, and the family of a name that shows none.
PROVIDERS = {
    "anthropic": (("anthropic",), "claude"),
    "openai": (("openai_responses", "openai_chat"), "gpt"),
    "azure": (("openai_responses", "openai_chat"), "gpt"),
    "gemini": (("gemini",), "gemini"),
    "google": (("gemini",), "gemini"),
    "vertex": (("gemini", "anthropic"), "gemini"),
    "vertex_ai": (("gemini", "anthropic"), "gemini"),
    "bedrock": (("bedrock", "anthropic"), "other"),
    "deepseek": (("openai_chat",), "deepseek"),
    "openrouter": (("openai_chat",), "other"),
}
# These serve any model under any name. The number is the size of a stored block, in tokens.
SERVERS = {"vllm": 16, "hosted_vllm": 16, "sglang": 1, "llamacpp": 1, "llama.cpp": 1, "local": 1}

# A setting, as a dotted path in a request -> the first level that a change to it loses. Where the
# provider says "by model" or nothing, everything is taken to be lost.
_CLAUDE_SETTINGS = {
    **dict.fromkeys(("thinking", "output_config.effort", "outputConfig.effort"), "tools"),
    **dict.fromkeys(("reasoning_effort", "context_management"), "tools"),
    **dict.fromkeys(("betas", "anthropic_beta", "extra_headers.anthropic-beta"), "tools"),
    **dict.fromkeys(("speed", "output_config.format", "outputConfig.textFormat"), "system"),
    **dict.fromkeys(("output_schema", "response_format"), "system"),
    **dict.fromkeys(("tool_choice", "toolConfig.toolChoice", "parallel_tool_calls"), "messages"),
    # No setting, but whether the request holds any.
    "citations": "system",
    "images": "messages",
}
_GPT_SETTINGS = dict.fromkeys(
    (
        *("output_schema", "text.format", "response_format", "text.verbosity", "verbosity"),
        *("reasoning.effort", "reasoning_effort", "parallel_tool_calls", "context_management"),
        *("service_tier", "prompt_cache_key"),
    ),
    "tools",
)
# Naming one of these values is the same as leaving the setting out.
DEFAULT_SETTINGS = {
    "speed": "standard",
    "tool_choice": {"type": "auto"},
    "parallel_tool_calls": True,
    "service_tier": "auto",
}

_MARKED = {"kind": "breakpoints", "marker_limit": 4, "look_back": 20}
_AUTOMATIC = {"kind": "automatic", "marker_limit": 0, "look_back": 0, "ttls": ()}

# Family -> the rules of its newest models, which an unknown model gets too.
FAMILIES: dict[str, dict[str, Any]] = {
    "claude": {
        **_MARKED,
        "tokenizer": "claude",
        "minimum_tokens": 512,
        "ttls": ("5m", "1h"),
        "marks_tools": True,
        "prefill": False,
        "forced_tools": False,
        "bound_thinking": True,
        "default_effort": "high",
        "tool_name_limit": 128,
        "invalidation": _CLAUDE_SETTINGS,
    },
    "gpt": {**_MARKED, "ttls": ("30m", "12h"), "invalidation": _GPT_SETTINGS},
    "gemini": {**_AUTOMATIC, "tokenizer": "gemini", "minimum_tokens": 4096, "tool_name_limit": 128},
    "nova": {**_MARKED, "ttls": ("5m",), "system_turns": False},
    "deepseek": {**_AUTOMATIC, "minimum_tokens": 64, "block_tokens": 64, "idle_seconds": 7200},
    "other": {**_AUTOMATIC, "minimum_tokens": 0},
}

_CLAUDE_5 = {"forced_tools": True, "bound_thinking": False}
_CLAUDE_4 = {**_CLAUDE_5, "minimum_tokens": 1024, "system_turns": False}
_CLAUDE_4_6 = {**_CLAUDE_4, "tokenizer": "claude-legacy"}
_CLAUDE_4_5 = {**_CLAUDE_4_6, "prefill": True}
_EARLIER_GPT = {**_AUTOMATIC, "block_tokens": 128, "idle_seconds": 1800}

# Models, separated by spaces -> how they differ from their family.
MODELS: dict[str, dict[str, Any]] = {
    "claude-fable-5-2 claude-mythos-5-2 claude-fable-5-1 claude-mythos-5-1": {},
    "claude-opus-5-6 claude-opus-5-5 claude-sonnet-5-6": {"default_effort": "medium"},
    "claude-sonnet-5-5": {},
    "claude-haiku-5-5": {"forced_tools": True, "default_effort": "medium"},
    "claude-fable-5 claude-mythos-5 claude-opus-5": _CLAUDE_5,
    "claude-sonnet-5": _CLAUDE_4,
    "claude-opus-4-8": {**_CLAUDE_4, "system_turns": True},
    "claude-opus-4-7": {**_CLAUDE_4, "minimum_tokens": 2048},
    "claude-opus-4-6": {**_CLAUDE_4_6, "minimum_tokens": 4096},
    "claude-sonnet-4-6": _CLAUDE_4_6,
    "claude-opus-4-5 claude-haiku-4-5": {**_CLAUDE_4_5, "minimum_tokens": 4096},
    "claude-sonnet-4-5": _CLAUDE_4_5,
    "gpt-6.3-astra gpt-6.2-astra gpt-6.2-sol gpt-6.1-sol gpt-6.1-terra": {},
    "gpt-6-astra gpt-6-sol gpt-6-luna gpt-5.6 gpt-5.6-sol gpt-5.6-terra gpt-5.6-luna": {},
    "gpt-5.5 gpt-5.5-pro": {**_EARLIER_GPT, "block_tokens": 2048},
    "gpt-5.4 gpt-5.4-pro gpt-5.4-mini gpt-5.4-nano gpt-5.2 gpt-5.1": _EARLIER_GPT,
    "gpt-5 gpt-5-mini gpt-5-nano gpt-4.1 gpt-4.1-mini gpt-4.1-nano": _EARLIER_GPT,
    "gpt-4o gpt-4o-mini o3 o3-mini o4-mini": _EARLIER_GPT,
    "gemini-4-argon gemini-4-carbon gemini-4-neon gemini-4-hydrogen": {"explicit_caches": False},
    "gemini-3.8-flash gemini-3.7-flash gemini-3.6-flash gemini-3.5-flash": {},
    "gemini-3.1-pro gemini-3-flash gemini-3-pro": {},
    "gemini-2.5-pro gemini-2.5-flash gemini-2.5-flash-lite": {"minimum_tokens": 2048},
    "nova-micro nova-lite nova-pro nova-premier nova-2-lite nova-2-pro": {},
    "deepseek-flash deepseek-v4-flash deepseek-v4-pro deepseek-chat deepseek-reasoner": {},
}
# A model that is not listed, but whose name shows an earlier generation -> the rules to assume.
GENERATIONS: dict[str, dict[str, Any]] = {
    r"claude-(\w+-)?[1-4]\b": {**_CLAUDE_4_5, "ttls": ("5m",)},
    r"gpt-([1-4]|5(?![.\d])|5\.[0-5]\b|oss)|o\d": _EARLIER_GPT,
}
# On Google Cloud, implicit caching starts later for these.
VERTEX_MINIMUMS = dict.fromkeys(
    ("gemini-3-flash", "gemini-3.1-pro", "gemini-3.7-flash", "gemini-3.8-flash"), 6144
)
