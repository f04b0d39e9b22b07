"""Looks a model up in the table, and says what a change to a request loses of its cache."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from promptc.providers import table

API_NAMES = ("anthropic", "openai_chat", "openai_responses", "gemini", "bedrock", "litellm")
# In prefix order: losing one level loses those after it.
LEVELS = ("tools", "system", "messages")

Overrides = Mapping[str, Mapping[str, Any]]

_LISTED = {name: rules for names, rules in table.MODELS.items() for name in names.split()}
_MAKERS = {"claude": "anthropic", "gpt": "openai", "nova": "bedrock", "other": "local"}
# These hold other settings, under the names that the settings have elsewhere.
_WRAPPERS = ("extra_body", "additionalModelRequestFields", "config")


class CacheRules(NamedTuple):
    """How one model, at one provider, caches and what it accepts."""

    provider: str
    # As the provider's API wants it; empty when the prompt names no model.
    name: str
    # As the table has it: no region, vendor, date or revision.
    base_name: str
    family: str
    known: bool
    # The APIs that serve it, the usual one first.
    apis: tuple[str, ...]
    # "breakpoints": entries only at markers. "automatic": the longest stored prefix matches.
    kind: str
    marker_limit: int
    # The blocks that a marker searches for an earlier entry, its own included.
    look_back: int
    # Shortest first; none where the cache is automatic.
    ttls: tuple[str, ...]
    tokenizer: str = "o200k"
    minimum_tokens: int = 1024
    # Of an automatic cache: the step in which it matches, and about how long an idle entry lasts.
    block_tokens: int = 1
    idle_seconds: int = 600
    marks_tools: bool = False
    # Whether a request may end with an assistant message, force a tool call, and hold a system
    # message among its turns.
    prefill: bool = True
    forced_tools: bool = True
    system_turns: bool = True
    # Whether a thinking block is refused once anything ahead of it has changed.
    bound_thinking: bool = False
    explicit_caches: bool = True
    default_effort: str | None = None
    tool_name_limit: int = 64
    invalidation: Mapping[str, str] = {}

    @property
    def api(self) -> str:
        return self.apis[0]

    @property
    def model(self) -> str:
        return f"{self.provider}/{self.name}" if self.name else ""

    def ttl(self, asked: str) -> str | None:
        """The TTL that a marker gets; None where the model takes no markers."""
        if not (self.ttls and self.marker_limit):
            return None
        return asked if asked in self.ttls else self.ttls[0]


def rules_for(model: str | None, overrides: Overrides | None = None) -> CacheRules:
    """The rules of "provider/model", or of a bare name as a request or a response gives it.

    An unknown model gets its family's rules. With no model at all, the rules are Claude's.
    """
    if not model:
        return CacheRules("", "", "", "claude", True, API_NAMES, **table.FAMILIES["claude"])
    provider, _, name = model.partition("/")
    if not name or provider.startswith("arn:"):
        provider, name = "", model
    base, family = _base_name(name)
    if not provider:
        on_bedrock = name.startswith("arn:") or "anthropic." in name
        provider = "bedrock" if on_bedrock else _MAKERS.get(family or "other", family)
    own = (overrides or {}).get(f"{provider}/{name}")
    if own and "same_as" in own:
        base, family = _base_name(own["same_as"])
    apis, usual_family = table.PROVIDERS.get(provider, (("openai_chat",), "other"))
    family = family or usual_family
    rules = {**table.FAMILIES[family], **_differences(base)}
    if provider in table.SERVERS:
        family, apis = "other", ("openai_chat", "openai_responses", "anthropic")
        rules = {**table.FAMILIES[family], "block_tokens": table.SERVERS[provider]}
    elif provider.startswith("vertex"):
        apis = ("anthropic",) if family == "claude" else ("gemini",)
        if base in table.VERTEX_MINIMUMS:
            rules["minimum_tokens"] = table.VERTEX_MINIMUMS[base]
    elif provider == "bedrock":
        rules["tool_name_limit"] = 64
    elif provider == "openrouter":
        rules |= {"marks_tools": False, "ttls": rules["ttls"][: 1 if family == "gpt" else None]}

    for rule, value in (own or {}).items():
        if rule == "ttls":
            rules[rule] = tuple(sorted(value, key=table.TTL_SECONDS.__getitem__))
        elif rule == "invalidation":
            rules[rule] = {**rules.get(rule, {}), **value}
        elif rule in CacheRules._fields:
            rules[rule] = value
    if rules["kind"] == "automatic":
        rules["marker_limit"] = 0
    known = base in _LISTED or provider in table.SERVERS or own is not None
    return CacheRules(provider, name, base, family, known, (*apis, "litellm"), **rules)


def _base_name(name: str) -> tuple[str, str]:
    """The name that the table would have for a model, and its family if the name shows it."""
    # Most names are listed as they stand, and compiling a pattern would slow the first request.
    if name not in _LISTED:
        found = re.search(r"\b(claude|gpt|gemini|nova|deepseek)-[^/]*$|\bo\d[^/]*$", name.lower())
        if not found:
            return name, ""
        name = re.sub(
            r"(-latest|-preview|[-@]\d{8}|-\d{4}-\d\d-\d\d|-v\d(:\d)?|:\w+)+$", "", found[0]
        )
        if name.startswith("claude"):
            name = name.replace(".", "-")
    family = name.partition("-")[0]
    return name, family if family in table.FAMILIES else "gpt"


def _differences(base_name: str) -> Mapping[str, Any]:
    if base_name in _LISTED:
        return _LISTED[base_name]
    earlier = (rules for start, rules in table.GENERATIONS.items() if re.match(start, base_name))
    return next(earlier, {})


def level_lost(rules: CacheRules, setting: str) -> str | None:
    """The first level that a change to `setting`, a dotted path in a request, loses."""
    path = [key for key in setting.split(".") if key not in _WRAPPERS]
    if path[:1] in (["model"], ["modelId"], ["tools"]):
        return "tools"
    names = (".".join(path[:length]) for length in range(len(path), 0, -1))
    level = next((rules.invalidation[name] for name in names if name in rules.invalidation), None)
    return level if level in LEVELS else None


def cache_settings(rules: CacheRules, request: Mapping[str, Any]) -> dict[str, Any]:
    """The settings in a request, or in its `params`, that the cache depends on, by dotted path."""
    defaults = {**table.DEFAULT_SETTINGS, "output_config.effort": rules.default_effort}
    return {
        path: value
        for path, value in _settings(rules, request, "")
        if value not in (None, defaults.get(path)) and level_lost(rules, path)
    }


def _settings(rules: CacheRules, values: Mapping[str, Any], at: str) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if at + key in rules.invalidation:
            yield at + key, value
        elif not at and isinstance(value, Mapping):
            yield from _settings(rules, value, "" if key in _WRAPPERS else f"{key}.")
