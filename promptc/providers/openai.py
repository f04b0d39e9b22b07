"""What OpenAI's two APIs share: breakpoints, the routing key and strict schemas."""

from typing import Any

from promptc.artifact.hashing import PrefixHash
from promptc.artifact.model import Artifact
from promptc.providers.api import Api, Item
from promptc.providers.models import CacheRules

_KEY_LIMIT = 64
# Reasoning models refuse a lower limit on output.
LEAST_OUTPUT = 16


class OpenAI(Api):
    marker_key = "prompt_cache_breakpoint"

    @property
    def hosted(self) -> bool:
        """Whether OpenAI serves the model. A compatible server may refuse its cache settings."""
        return self.rules.provider in ("openai", "azure")

    def takes_markers(self, rules: CacheRules) -> bool:
        return rules.family == "gpt" and rules.provider in ("openai", "azure")

    def marker(self, ttl: str) -> Item:
        return {"mode": "explicit", "ttl": ttl} if ttl == "12h" else {"mode": "explicit"}

    def automatic_ttl(self, params: Item, end_ttl: str | None) -> str | None:
        implicit = self._mode(params, end_ttl) == "implicit"
        return self.rules.ttl(end_ttl or "") if implicit else None

    def add_cache_options(self, arguments: Item, end_ttl: str | None) -> None:
        if self.rules.marker_limit and "prompt_cache_retention" not in arguments:
            options = {"mode": self._mode(arguments, end_ttl)}
            options |= {"ttl": end_ttl} if end_ttl == "12h" else {}
            arguments["prompt_cache_options"] = options | arguments.get("prompt_cache_options", {})

    def _mode(self, params: Item, end_ttl: str | None) -> str:
        # Left implicit, a one-shot prompt's last message would be written on every call, unread.
        implicit = end_ttl or "prompt_cache_retention" in params
        mode: str | None = params.get("prompt_cache_options", {}).get("mode")
        return mode or ("implicit" if implicit else "explicit")


def routing_key(artifact: Artifact) -> str:
    """The prompt's name. A new key is itself a miss, so no version or hash of the text is in it."""
    name = artifact.name
    return name if len(name) <= _KEY_LIMIT else PrefixHash().field(b"n", name).hex()


def json_schema(schema: Any) -> Item:
    return {"name": "output", "schema": schema, "strict": _is_strict(schema)}


def _is_strict(schema: Any) -> bool:
    """Whether strict mode takes the schema: its objects are closed, and all in them is required."""
    if isinstance(schema, list):
        return all(map(_is_strict, schema))
    if not isinstance(schema, dict):
        return True
    properties = schema.get("properties", {})
    if (properties or "object" in str(schema.get("type"))) and (
        schema.get("additionalProperties") is not False
        or set(properties) != set(schema.get("required", ()))
    ):
        return False
    if any(key in schema for key in ("allOf", "oneOf", "not", "if", "dependentRequired")):
        return False
    named = (schema.get(key, {}).values() for key in ("properties", "$defs", "definitions"))
    return _is_strict([schema.get("items"), schema.get("anyOf"), *map(list, named)])
