"""Finds an API's forms and a model's rules for one request, importing each API on first use."""

from promptc.artifact.model import Artifact
from promptc.errors import RenderError
from promptc.providers import table
from promptc.providers.api import Api
from promptc.providers.models import CacheRules, rules_for

_CLASSES = {
    "anthropic": "Anthropic",
    "openai_chat": "OpenAIChat",
    "openai_responses": "OpenAIResponses",
    "gemini": "Gemini",
    "bedrock": "Bedrock",
    "litellm": "LiteLLM",
}


def api_for(name: str, rules: CacheRules) -> Api:
    module = __import__(f"promptc.providers.{name}", fromlist=[_CLASSES[name]])
    api: Api = getattr(module, _CLASSES[name])(rules)
    return api


def request_rules(artifact: Artifact, api: str, model: str | None) -> CacheRules:
    """The rules of `model`, named as this API's SDK names it, or else of the prompt's own."""
    own = rules_for(artifact.model, artifact.model_rules)
    if model is None:
        if not artifact.model:
            raise RenderError('it names no model; pass model="...", or set one in promptc.toml')
        return own
    if not isinstance(model, str) or not model:
        raise RenderError("model= takes a model's name")
    rules = rules_for(_with_provider(model, api, own), artifact.model_rules)
    # A deployment's name or a profile's ARN hides its model, which is taken to be the prompt's.
    if (rules.provider == "azure" or "arn:" in model) and rules.base_name == rules.name:
        return (
            rules
            if rules.known
            else own._replace(provider=rules.provider, name=rules.name, apis=rules.apis)
        )
    return rules


def _with_provider(model: str, api: str, own: CacheRules) -> str:
    head, slash, _ = model.partition("/")
    named = rules_for(model)
    is_provider = bool(slash) and (head in table.PROVIDERS or head in table.SERVERS)
    if api == "litellm":
        return model if slash else named.model
    if is_provider and api in named.apis and own.provider != "openrouter":
        return model
    # A host serves other makers' models too, so a request to its API is still a request to it.
    is_maker = own.provider in ("", "anthropic", "openai", "gemini", "google", "deepseek")
    if api in own.apis and not is_maker:
        return model if head == own.provider else f"{own.provider}/{model}"
    if is_provider and api == "openai_chat":
        return f"openrouter/{model}"
    if api in table.PROVIDERS:
        return named.model if not slash and named.provider == "bedrock" else f"{api}/{model}"
    return f"local/{model}" if slash else named.model
