"""What differs between the providers that speak OpenAI's chat completions."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

BEDROCK_URL = "https://bedrock-runtime.{region}.amazonaws.com/openai/v1"


@dataclass(frozen=True)
class Preset:
    """One provider.

    `base_url` is None where the address depends on the customer. `price_list` is the provider's
    id in genai-prices, and None where calls are free. `ignores` are parameters that it accepts
    and does not act on. With `tags_thoughts`, a reply may open with `<reasoning>…</reasoning>`.
    """

    base_url: str | None
    key_variable: str | None
    price_list: str | None
    length_field: str = "max_tokens"
    reports_cost: bool = False
    concurrency: int = 8
    ignores: tuple[str, ...] = ()
    tags_thoughts: bool = False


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
    "mistral": Preset("https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral"),
    "together": Preset("https://api.together.ai/v1", "TOGETHER_API_KEY", "together"),
    "openrouter": Preset(
        "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter", reports_cost=True
    ),
    "ollama": Preset(
        "http://localhost:11434/v1", None, None, concurrency=2, ignores=("num_ctx", "options")
    ),
}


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
