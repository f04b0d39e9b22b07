"""Finds what is wrong with a model's name, its overridden rules, or the parameters sent to it."""

from collections.abc import Iterator, Mapping
from typing import Any

from promptc.providers import table
from promptc.providers.models import LEVELS, CacheRules, Overrides, rules_for

_COUNTS = (
    *("minimum_tokens", "marker_limit", "look_back"),
    *("block_tokens", "idle_seconds", "tool_name_limit"),
)
_SWITCHES = (
    "marks_tools",
    "prefill",
    "forced_tools",
    "system_turns",
    "bound_thinking",
    "explicit_caches",
)
_CHOICES = {
    "kind": ("breakpoints", "automatic"),
    "tokenizer": ("claude", "claude-legacy", "gemini", "o200k"),
    "default_effort": ("low", "medium", "high", "xhigh", "max"),
}
OVERRIDABLE = (*_COUNTS, *_SWITCHES, *_CHOICES, "ttls", "invalidation", "same_as")

# What the prompt itself decides. As a parameter, it would replace the text unseen.
_RESERVED = ("model", "modelId", "messages", "system", "input", "contents", "system_instruction")
_SAMPLING = ("temperature", "top_p", "top_k", "topP")


def model_fault(model: str) -> str | None:
    """Why `model` cannot name a model, if it cannot."""
    provider, _, name = model.partition("/")
    if provider and name and model.split() == [model]:
        return None
    return 'a model is named "provider/model", as in "anthropic/claude-sonnet-5-6"'


def override_faults(overrides: Overrides) -> Iterator[tuple[str, str, str]]:
    """The model, the rule and the fault, for each override that cannot be used."""
    for model, rules in overrides.items():
        for rule, value in rules.items():
            if fault := _override_fault(rule, value):
                yield model, rule, fault


def _override_fault(rule: str, value: Any) -> str | None:
    if rule in _COUNTS:
        least = 1 if rule == "block_tokens" else 0
        fits, wanted = type(value) is int and value >= least, f"a whole number from {least}"
    elif rule in _SWITCHES:
        fits, wanted = isinstance(value, bool), "true or false"
    elif rule in _CHOICES:
        fits, wanted = value in _CHOICES[rule], f"one of {', '.join(_CHOICES[rule])}"
    elif rule == "ttls":
        fits = isinstance(value, list) and all(ttl in tuple(table.TTL_SECONDS) for ttl in value)
        wanted = f"a list of TTLs from {', '.join(table.TTL_SECONDS)}"
    elif rule == "same_as":
        fits = isinstance(value, str) and rules_for(value).family != "other" and bool(value)
        wanted = 'the name of a model, as in "claude-sonnet-5-6"'
    elif rule == "invalidation":
        fits = isinstance(value, Mapping) and all(v in (*LEVELS, "none") for v in value.values())
        wanted = f"a table from a setting to {', '.join(LEVELS)} or none"
    else:
        return f"{rule} is not a rule; the rules are {', '.join(OVERRIDABLE)}"
    return None if fits else f"{rule} must be {wanted}"


def param_faults(
    api: str, params: Mapping[str, Any], rules: CacheRules
) -> Iterator[tuple[str, str]]:
    """The key and the fault, for each of a prompt's `[params.<api>]` that would be rejected."""
    for key in params:
        if key in _RESERVED:
            yield key, f"{key} comes from the prompt itself, so it cannot be a parameter"
        elif key == "tools":
            yield key, "list tools in the header's own `tools`, where server tools can stand too"
    yield from rejections(api, params, rules)


def rejections(api: str, params: Mapping[str, Any], rules: CacheRules) -> Iterator[tuple[str, str]]:
    """The key and the fault, for each keyword argument that the API or the model rejects."""
    claude = rules.family == "claude" and bool(rules.name)
    for key, value in params.items():
        inner = value if isinstance(value, Mapping) else {}
        if api == "anthropic" and key in _SAMPLING:
            yield key, f"the Anthropic API rejects {key}; remove it"
        elif api == "anthropic" and key == "cache_control" and rules.provider == "bedrock":
            yield key, "Bedrock rejects a top-level cache_control; remove it"
        elif api == "openai_chat" and key == "prompt_cache_options" and inner.get("ttl") == "12h":
            yield key, "Chat Completions rejects a TTL of 12h; use the Responses API"
        elif key == "prompt_cache_key" and len(str(value)) > 64:
            yield key, "prompt_cache_key takes at most 64 characters"
        elif key == "prompt_cache_retention" and "prompt_cache_options" in params:
            yield key, "send prompt_cache_retention or prompt_cache_options, not both"
        elif api == "anthropic" and key == "thinking" and _leaves_no_room(inner, params):
            yield key, "thinking's budget_tokens must be less than max_tokens; raise max_tokens"
        elif api not in rules.apis:
            continue
        elif key == "prompt_cache_options" and rules.family == "gpt" and not rules.marker_limit:
            yield key, f"{rules.name} takes no prompt_cache_options; they came with GPT-5.6"
        elif claude and not rules.forced_tools and forces_tool(params, key):
            yield key, f'{rules.name} cannot be forced to call a tool; use "auto" and ask for it'
        elif claude and rules.tokenizer == "claude":
            # Claude dropped sampling with the generation that brought this tokenizer.
            for name in _SAMPLING:
                if name == key or (key == "inferenceConfig" and name in inner):
                    yield key, f"{rules.name} rejects {name}; remove it"


def _leaves_no_room(thinking: Mapping[str, Any], params: Mapping[str, Any]) -> bool:
    budget, most = thinking.get("budget_tokens"), params.get("max_tokens")
    # With that beta, the budget spans several replies.
    interleaved = "interleaved-thinking" in repr((params.get("betas"), params.get("extra_headers")))
    return isinstance(budget, int) and isinstance(most, int) and budget >= most and not interleaved


def forced_tool(params: Mapping[str, Any]) -> str | None:
    """The name of the one tool that the model must call, in any API's form."""
    choice = params.get("tool_choice") or params.get("toolConfig")
    for key in ("toolChoice", "tool", "function", "name"):
        if isinstance(choice, Mapping) and key in choice:
            choice = choice[key]
            if key == "name":
                return str(choice)
    return None


def forces_tool(params: Mapping[str, Any], key: str = "tool_choice") -> bool:
    """Whether that parameter makes the model call a tool."""
    value = params.get(key)
    if key == "toolConfig" and isinstance(value, Mapping):
        return bool({"any", "tool"} & set(value.get("toolChoice", ())))
    kind = value.get("type") if isinstance(value, Mapping) else value
    return key == "tool_choice" and kind in ("any", "tool", "required", "function")
