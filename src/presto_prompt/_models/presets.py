"""What differs between the providers."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from presto_prompt._errors import InputError
from presto_prompt._prompt.model import Api, CacheMark

BEDROCK_URL = "https://bedrock-runtime.{region}.amazonaws.com/openai/v1"
ON_BEDROCK = (
    "On Bedrock, presto reaches the models that offer chat completions or Anthropic's Messages. "
    "Call one that has only Converse or InvokeModel from a function of your own: --target "
    "python:file.py:function."
)
ON_VERTEX = (
    "Vertex needs a Google Cloud login, and presto looks for none. Reach Gemini there as "
    "gemini:NAME, with its address and your token as docs/targets.md shows. Claude has an API of "
    "Google's own there, so use anthropic:NAME, or a function: --target python:file.py:function."
)

_ONLY_CONVERSE = re.compile(r"\b(amazon|meta|cohere|ai21)\.")


@dataclass(frozen=True)
class Preset:
    """One provider.

    `base_url` is that of its chat completions, and None where it depends on the customer.
    `price_list` is the provider's id in genai-prices, and None where calls are free. `ignores` are
    parameters that its chat completions accept and do not act on. With `tags_thoughts`, a reply
    may open with `<reasoning>…</reasoning>`.
    """

    base_url: str | None
    key_variable: str | None
    price_list: str | None
    length_field: str = "max_tokens"
    reports_cost: bool = False
    concurrency: int = 8
    ignores: tuple[str, ...] = ()
    tags_thoughts: bool = False
    cache_mark: CacheMark | None = None  # for all its models


PRESETS: Mapping[str, Preset] = {
    "openai": Preset(
        "https://api.openai.com/v1", "OPENAI_API_KEY", "openai", "max_completion_tokens"
    ),
    "azure": Preset(None, "AZURE_OPENAI_API_KEY", "azure", "max_completion_tokens"),
    "anthropic": Preset(
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        "anthropic",
        ignores=(
            "frequency_penalty",
            "logit_bias",
            "prediction",
            "presence_penalty",
            "reasoning_effort",
            "response_format",
            "seed",
            "service_tier",
        ),
    ),
    "gemini": Preset(
        "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", "google"
    ),
    "bedrock": Preset(
        None, "AWS_BEARER_TOKEN_BEDROCK", "aws", "max_completion_tokens", tags_thoughts=True
    ),
    "deepseek": Preset("https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek"),
    "groq": Preset(
        "https://api.groq.com/openai/v1", "GROQ_API_KEY", "groq", "max_completion_tokens"
    ),
    "mistral": Preset(
        "https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral", cache_mark="prompt_cache_key"
    ),
    "together": Preset("https://api.together.ai/v1", "TOGETHER_API_KEY", "together"),
    "openrouter": Preset(
        "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter", reports_cost=True
    ),
    "ollama": Preset(
        "http://localhost:11434/v1", None, None, concurrency=2, ignores=("num_ctx", "options")
    ),
}


def api_of(provider: str, model: str, url: str, parameters: Container[str]) -> Api:
    """The API to try first. Raises `InputError` for a model that none of ours reaches."""
    if preset_at(url) is PRESETS["bedrock"] and _ONLY_CONVERSE.search(model):
        raise InputError(f"Bedrock serves {model} only through Converse. {ON_BEDROCK}")
    if (urlsplit(url).hostname or "").endswith("aiplatform.googleapis.com") and "claude" in model:
        raise InputError(ON_VERTEX)
    if provider == "anthropic" or (provider == "bedrock" and "anthropic." in model):
        return "messages"
    # Only Gemini's chat completions take Google's own settings in an `extra_body`.
    needs_chat = url.endswith("/openapi") or "extra_body" in parameters
    return "gemini" if provider == "gemini" and not needs_chat else "chat"


def address_of(api: Api, model: str, url: str) -> str:
    """Where this API's requests go. `url` is its own base, or that of chat completions."""
    has_path = bool(urlsplit(url).path)
    match api:
        case "messages":
            url = re.sub(r"/(openai/v1|anthropic)$", "/anthropic/v1", url.removesuffix("/messages"))
            return f"{url}/messages" if has_path else f"{url}/v1/messages"
        case "gemini":
            url = url.removesuffix("/openai") if has_path else f"{url}/v1beta"
            return f"{url}/models/{quote(model.rpartition('/')[2])}:generateContent"
    return f"{url}/responses" if api == "responses" else f"{url}/chat/completions"


def chat_base_of(api: Api, url: str) -> str:
    """The base of chat completions that stands beside Messages or `generateContent`."""
    parts = urlsplit(url)
    base = urlsplit(address_of(api, "", parts._replace(query="").geturl())).path
    path = re.sub(r"/models/:generateContent$", "/openai", base.removesuffix("/messages"))
    return parts._replace(path=path).geturl()


def preset_at(url: str) -> Preset | None:
    """The provider whose host this is, whichever name the user gave the target."""
    parts = urlsplit(url)
    if (parts.hostname or "").startswith(("bedrock-runtime.", "bedrock-mantle.")):
        return PRESETS["bedrock"]
    if parts.port == 11434:
        return PRESETS["ollama"]
    for preset in PRESETS.values():
        own = urlsplit(preset.base_url or "")
        if own.scheme == "https" and own.hostname == parts.hostname:
            return preset
    return None
