import pytest

from promptc.providers.faults import override_faults, param_faults
from promptc.providers.models import level_lost, rules_for


@pytest.mark.parametrize(
    ("model", "known", "api", "kind", "minimum"),
    [
        ("anthropic/claude-sonnet-5-6", True, "anthropic", "breakpoints", 512),
        ("claude-haiku-4-5-20251001", True, "anthropic", "breakpoints", 4096),
        ("bedrock/us.anthropic.claude-opus-4-6-v1", True, "bedrock", "breakpoints", 4096),
        ("vertex/claude-sonnet-4-5@20250929", True, "anthropic", "breakpoints", 1024),
        ("openrouter/anthropic/claude-opus-4.7", True, "openai_chat", "breakpoints", 2048),
        ("anthropic/claude-sonnet-9", False, "anthropic", "breakpoints", 512),
        ("openai/gpt-5.6-terra", True, "openai_responses", "breakpoints", 1024),
        ("gpt-5.5-2026-04-23", True, "openai_responses", "automatic", 1024),
        ("openai/gpt-5.3-codex", False, "openai_responses", "automatic", 1024),
        ("openai/gpt-5.10", False, "openai_responses", "breakpoints", 1024),
        ("gemini/gemini-3.8-flash", True, "gemini", "automatic", 4096),
        ("vertex/gemini-3.1-pro-preview", True, "gemini", "automatic", 6144),
        ("vllm/claude-distill", True, "openai_chat", "automatic", 0),
        ("elsewhere/big", False, "openai_chat", "automatic", 0),
    ],
)
def test_rules(model, known, api, kind, minimum):
    rules = rules_for(model)
    assert (rules.known, rules.api, rules.kind, rules.minimum_tokens) == (known, api, kind, minimum)


@pytest.mark.parametrize(
    ("model", "setting", "level"),
    [
        ("claude-opus-5", "model", "tools"),
        ("claude-opus-5", "additionalModelRequestFields.thinking.type", "tools"),
        ("claude-opus-5", "output_config.format", "system"),
        ("claude-opus-5", "tool_choice.disable_parallel_tool_use", "messages"),
        ("claude-opus-5", "max_tokens", None),
        ("gpt-6-sol", "reasoning.effort", "tools"),
        ("gpt-6-sol", "reasoning.summary", None),
        ("gpt-6-sol", "tool_choice", None),
    ],
)
def test_the_level_that_a_setting_loses(model, setting, level):
    assert level_lost(rules_for(model), setting) == level


def test_overrides():
    overrides = {"anthropic/next": {"minimum_tokens": 7, "invalidation": {"thinking": "none"}}}
    rules = rules_for("anthropic/next", overrides)
    assert (rules.known, rules.minimum_tokens, level_lost(rules, "thinking")) == (True, 7, None)
    assert not list(override_faults(overrides))
    wrong = {"minimum_tokens": True, "ttls": ["2h"], "kind": [], "minimum": 1, "prefill": 1}
    assert [rule for _, rule, _ in override_faults({"a/b": wrong})] == list(wrong)


@pytest.mark.parametrize(
    ("model", "api", "params", "rejected"),
    [
        ("claude-sonnet-4-5", "anthropic", {"temperature": 0}, True),
        ("claude-sonnet-4-5", "litellm", {"temperature": 0}, False),
        ("bedrock/claude-opus-5", "bedrock", {"inferenceConfig": {"topP": 1}}, True),
        ("claude-opus-5-6", "anthropic", {"tool_choice": {"type": "tool", "name": "a"}}, True),
        ("claude-opus-5", "anthropic", {"tool_choice": {"type": "any"}}, False),
        ("claude-opus-5-6", "openai_chat", {"temperature": 0, "tool_choice": "required"}, False),
        ("claude-opus-5", "anthropic", {"system": "other"}, True),
        ("gpt-6-sol", "openai_chat", {"prompt_cache_options": {"ttl": "12h"}}, True),
        ("gpt-5.5", "openai_responses", {"prompt_cache_options": {"mode": "explicit"}}, True),
        ("gpt-5.5", "openai_responses", {"prompt_cache_key": "k" * 65}, True),
    ],
)
def test_rejected_parameters(model, api, params, rejected):
    assert bool(list(param_faults(api, params, rules_for(model)))) == rejected
