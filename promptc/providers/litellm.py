"""LiteLLM's `completion`: Chat Completions, with a provider ahead of the model's name."""

from promptc.artifact.layout import Place
from promptc.artifact.model import Artifact
from promptc.providers import table
from promptc.providers.api import TOOLS, Draft, Item, least_output
from promptc.providers.models import CacheRules
from promptc.providers.openai_chat import OpenAIChat

_PROVIDER_NAMES = {
    "google": "gemini",
    "vertex": "vertex_ai",
    **dict.fromkeys(table.SERVERS, "hosted_vllm"),
}


class LiteLLM(OpenAIChat):
    name = "litellm"

    def takes_markers(self, rules: CacheRules) -> bool:
        return rules.family in ("claude", "nova") or super().takes_markers(rules)

    def arguments(self, artifact: Artifact) -> Item:
        provider = _PROVIDER_NAMES.get(self.rules.provider, self.rules.provider)
        return super().arguments(artifact) | {"model": f"{provider}/{self.rules.name}"}

    def warm(self, arguments: Item) -> None:
        super().warm(arguments)
        if self.rules.family == "claude":
            arguments[self.limit_key] = least_output(arguments.get("thinking"))

    def mark(self, draft: Draft, place: Place, ttl: str) -> None:
        if self.gateway and place[0] != TOOLS and draft.items[place[0]]["role"] == "tool":
            # On a part, it would end up inside Claude's result block, not on it.
            draft.items[place[0]]["cache_control"] = self.marker(ttl)
        else:
            super().mark(draft, place, ttl)
