"""A request's body: our defaults, the user's settings, and adaptations."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from presto_prompt._errors import InputError
from presto_prompt._models.redaction import Redactor

LENGTH_FIELDS = ("max_tokens", "max_completion_tokens")

_USE_MAX_TOKENS = "the cap on spending would not see this limit. Use max_tokens"
_ONE_REPLY = "each call must buy exactly one reply. Remove it"
_RESERVED = {
    **dict.fromkeys(
        ("messages", "input", "instructions", "system", "contents", "systemInstruction"),
        "they are built from the prompt and the examples. Use --prompt",
    ),
    "model": "the target names the model. Use --target",
    "models": "the price is that of one model. Use --target",
    "stream": "replies are read whole. Remove it",
    "stream_options": "replies are read whole. Remove it",
    "n": _ONE_REPLY,
    "best_of": _ONE_REPLY,
    "max_new_tokens": _USE_MAX_TOKENS,
    "max_output_tokens": _USE_MAX_TOKENS,
    "n_predict": _USE_MAX_TOKENS,
    "num_predict": _USE_MAX_TOKENS,
}
_RESERVED_INSIDE = {"candidate_?count": _ONE_REPLY, "max_?output_?tokens": _USE_MAX_TOKENS}
_HARMLESS = {"stream": False, "n": 1, "best_of": 1}
_CREDENTIAL = re.compile(
    r"(api|access|secret|subscription)[-_]?key$|^(key|token|(extra_|default_)?headers)$"
    r"|(access|auth|api|bearer|session|hf)[-_]?token$|authorization|password|secret$|credential",
    re.IGNORECASE,
)
# What a server may keep of a request, and where it may pass it on: OpenAI's, OpenRouter's,
# Anthropic's, Vercel's, LiteLLM's and vLLM's.
_PRIVACY = (
    *("store", "prompt_cache_retention", "provider", "zdr", "data_collection", "inference_geo"),
    *("providerOptions", "no-log", "cache", "guardrails", "cache_salt"),
)
# The names inside these are the user's own, and a field may well be called "password".
_SCHEMAS = (
    *("response_format", "tools", "guided_json", "json_schema", "structured_outputs"),
    *("schema", "responseSchema", "responseJsonSchema"),
)


class Parameters:
    """Builds request bodies. A user's value of None leaves that parameter out."""

    def __init__(self, given: Mapping[str, Any], length_field: str, redactor: Redactor) -> None:
        self.given = _checked(given, redactor)
        self.adaptations: dict[str, str] = {}
        limits = [name for name in LENGTH_FIELDS if self.given.get(name) is not None]
        if len(limits) > 1:
            raise InputError("--params sets both max_tokens and max_completion_tokens. Keep one.")
        self.max_tokens: int | None = self.given[limits[0]] if limits else None
        if limits and (type(self.max_tokens) is not int or self.max_tokens < 1):
            raise InputError(f"{limits[0]} in --params must be a whole number above 0.")
        self._length_field = limits[0] if limits else length_field
        self._other_length_field = LENGTH_FIELDS[1 - LENGTH_FIELDS.index(self._length_field)]

    def build(
        self, max_tokens: int, temperature: float | None = None, top_p: float | None = None
    ) -> dict[str, Any]:
        """The parameters of a request whose reply may have up to `max_tokens` tokens."""
        ours = {"temperature": temperature or 0, "top_p": None if top_p == 1 else top_p}
        body = {name: value for name, value in ours.items() if name not in self.adaptations}
        body |= {name: value for name, value in self.given.items() if name not in LENGTH_FIELDS}
        renamed = self._length_field in self.adaptations
        length_field = self._other_length_field if renamed else self._length_field
        body[length_field] = min(max_tokens, self.max_tokens or max_tokens)
        return {name: value for name, value in body.items() if value is not None}

    def adapt(self, name: str) -> str | None:
        """Stop sending a default of ours, and say what is done instead. None if it must stay."""
        if self.given.get(name) is not None:
            return None
        if name == "temperature":
            instead = "it is left out, and replies may vary between calls"
        elif name == "response_format":
            instead = "the judge is asked for its grade as text"
        elif name == "top_p":
            instead = "it is left out"
        elif name == self._length_field:
            instead = f"the limit is sent as {self._other_length_field}"
        else:
            return None
        self.adaptations[name] = f"The server refuses {name}, so {instead}."
        return self.adaptations[name]


def privacy_settings(params: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the parameters that protect the rows, and so bind every request to that address."""
    extra = params.get("extra_body")
    every = {**params, **extra} if isinstance(extra, Mapping) else params
    return {name: every[name] for name in _PRIVACY if every.get(name) is not None}


def _checked(given: Mapping[str, Any], redactor: Redactor) -> dict[str, Any]:
    try:
        text = json.dumps(dict(given), allow_nan=False)
    except (TypeError, ValueError):
        text = "null"
    params = json.loads(text)
    if params is None or not isinstance(params.get("extra_body", {}), dict):
        raise InputError("--params must be a JSON object, as in '{\"temperature\": 0.7}'.")
    params |= params.pop("extra_body", {})
    if any(map(_CREDENTIAL.search, _names(params))) or redactor.reply(text) != text:
        raise InputError(
            "--params holds a credential or headers, and parameters are saved with the run and "
            "its exports. Put the key in an environment variable and name it with --api-key-env. "
            "Headers go in the headers of a [models.NAME]."
        )
    for name, reason in _RESERVED.items():
        if params.get(name) not in (None, _HARMLESS.get(name)):
            raise InputError(f"--params cannot set {name}: {reason}.")
    for name, (pattern, reason) in product(_names(params), _RESERVED_INSIDE.items()):
        if name not in _RESERVED and re.fullmatch(pattern, name, re.IGNORECASE):
            raise InputError(f"--params cannot set {name}: {reason}.")
    return {name: value for name, value in params.items() if name not in _RESERVED}


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield name
            if name not in _SCHEMAS:
                yield from _names(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _names(inner)
