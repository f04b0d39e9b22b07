"""Sends requests through each provider's official SDK. The loader never imports this."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple

from promptc.providers.failures import SendError, describe
from promptc.providers.models import CacheRules

RETRIES = 2

# API -> the SDK's module, and the package that holds it.
_SDKS = {
    "anthropic": ("anthropic", "anthropic"),
    "openai_chat": ("openai", "openai"),
    "openai_responses": ("openai", "openai"),
    "gemini": ("google.genai", "google-genai"),
    "bedrock": ("boto3", "boto3"),
    "litellm": ("litellm", "litellm"),
}
_GOOGLE_CLOUD = "Google Cloud's application default credentials"
# The providers that an SDK knows by itself -> where it usually finds their credentials.
_CREDENTIALS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "azure": "AZURE_OPENAI_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "google": "GEMINI_API_KEY",
    "vertex": _GOOGLE_CLOUD,
    "vertex_ai": _GOOGLE_CLOUD,
    "bedrock": "AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
}
# Hosts that serve another maker's API, and want a key.
_ADDRESSES = {"deepseek": "https://api.deepseek.com", "openrouter": "https://openrouter.ai/api/v1"}


class Route(NamedTuple):
    api: str
    rules: CacheRules
    base_url: str | None
    timeout_seconds: float

    @property
    def credentials(self) -> str:
        provider = self.rules.provider
        return _CREDENTIALS.get(provider) or f"{re.sub('[^A-Z0-9]', '_', provider.upper())}_API_KEY"


@contextmanager
def connect(route: Route) -> Iterator[Callable[..., Any]]:
    """Gives the SDK's call. Any failure, also in the block, is a SendError that is safe to show."""
    module, package = _SDKS[route.api]
    try:
        sdk = import_module(module)
    except ImportError:
        message = f"sending this needs the {package} package; run `pip install {package}`"
        raise SendError(message) from None
    try:
        yield _CALLS[module](sdk, route)
    except SendError:
        raise
    # Each SDK, its transport and its credential library have errors with no base in common.
    except Exception as error:
        message = describe(error, route.rules.provider, route.credentials, route.base_url)
        raise SendError(message) from None


def _anthropic(sdk: Any, route: Route) -> Any:
    provider = route.rules.provider
    if provider == "anthropic":
        client = sdk.Anthropic(**_options(route))
    elif provider == "bedrock":
        client = sdk.AnthropicBedrock(**_options(route))
    elif provider.startswith("vertex"):
        client = sdk.AnthropicVertex(**_options(route))
    else:
        client = _compatible(sdk.Anthropic, route)
    return client.messages.create


def _openai(sdk: Any, route: Route) -> Any:
    if route.rules.provider == "openai":
        client = sdk.OpenAI(**_options(route))
    elif route.rules.provider == "azure":
        options = _options(route)
        client = sdk.AzureOpenAI(azure_endpoint=options.pop("base_url"), **options)
    else:
        client = _compatible(sdk.OpenAI, route)
    return (client.responses if route.api == "openai_responses" else client.chat.completions).create


def _compatible(client: Any, route: Route) -> Any:
    """A client for another host, which must get none of the SDK maker's keys, ids or headers."""
    provider, key = route.rules.provider, os.environ.get(route.credentials)
    base_url = route.base_url or _ADDRESSES.get(provider)
    if not base_url:
        raise SendError(f"promptc has no address for {provider}; give it with --base-url")
    if provider in _ADDRESSES and not key:
        raise SendError(f"there are no credentials for {provider}; set {route.credentials}")
    hidden = {n: v for n, v in os.environ.items() if n.startswith(("OPENAI_", "ANTHROPIC_"))}
    for name in hidden:
        del os.environ[name]
    try:
        return client(**{**_options(route), "base_url": base_url, "api_key": key or "none"})
    finally:
        os.environ.update(hidden)


def _options(route: Route) -> dict[str, Any]:
    return {"base_url": route.base_url, "timeout": route.timeout_seconds, "max_retries": RETRIES}


def _gemini(sdk: Any, route: Route) -> Any:
    options = {
        "base_url": route.base_url,
        "timeout": max(1, round(route.timeout_seconds * 1000)),
        "retry_options": {"attempts": RETRIES + 1},
    }
    on_vertex = route.rules.provider.startswith("vertex") or None
    client = sdk.Client(vertexai=on_vertex, http_options=options)
    # The client closes its connection once nothing refers to it.
    return lambda **arguments: client.models.generate_content(**arguments)


def _bedrock(sdk: Any, route: Route) -> Any:
    config = import_module("botocore.config").Config(
        connect_timeout=route.timeout_seconds,
        read_timeout=route.timeout_seconds,
        retries={"mode": "standard", "total_max_attempts": RETRIES + 1},
    )
    session = sdk.Session()
    # Other AWS tools read AWS_REGION, which Lambda and ECS set.
    region = session.region_name or os.environ.get("AWS_REGION")
    if not region:
        raise SendError("a cache on Bedrock belongs to a region; set AWS_DEFAULT_REGION")
    return session.client(
        "bedrock-runtime", region, endpoint_url=route.base_url, config=config
    ).converse


def _litellm(sdk: Any, route: Route) -> Any:
    # It would print advice to standard output.
    sdk.suppress_debug_info = True
    options = {name: value for name, value in _options(route).items() if value is not None}
    return lambda **arguments: sdk.completion(**{**arguments, **options})


_CALLS = {
    "anthropic": _anthropic,
    "openai": _openai,
    "google.genai": _gemini,
    "boto3": _bedrock,
    "litellm": _litellm,
}
