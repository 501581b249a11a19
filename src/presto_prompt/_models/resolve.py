"""From a model's name, or a callable, to a target."""

from collections.abc import Callable, Mapping
from typing import Any

from presto_prompt import _plugins
from presto_prompt._callables import load_object
from presto_prompt._errors import InputError
from presto_prompt._models.base import Target
from presto_prompt._models.endpoint import Endpoint
from presto_prompt._models.function import FunctionTarget
from presto_prompt._models.presets import ON_VERTEX, PRESETS

ModelSpec = str | Callable[..., Any]


def make_target(
    spec: ModelSpec,
    *,
    base_url: str | None,
    api_key_env: str | None,
    params: Mapping[str, Any] | None,
    price: tuple[float, ...] | None,
    timeout: float,
    headers: Mapping[str, str] | None = None,
) -> Target:
    provider, _, name = spec.partition(":") if isinstance(spec, str) else ("python", "", "")
    if provider in PRESETS:
        return Endpoint(
            provider,
            name,
            base_url=base_url,
            api_key_env=api_key_env,
            params=params,
            price=price,
            timeout=timeout,
            headers=headers,
        )
    if provider.startswith("vertex"):
        raise InputError(ON_VERTEX)
    if provider not in ("hf", "python") or (isinstance(spec, str) and not name):
        raise InputError(
            f"{spec!r} does not name a model. Write PROVIDER:NAME, where PROVIDER is one of "
            f"{', '.join(PRESETS)}; hf:ID for a local model; or python:module:function."
        )
    if base_url or api_key_env or headers:
        raise InputError(
            "--base-url, --api-key-env and headers are for endpoints, such as openai:NAME."
        )
    if provider == "hf":
        local: Target = _plugins.load("hf")(name, params or {}, price)
        return local
    function = load_object(name, "the model") if name else spec
    if not callable(function):
        raise InputError(f"A model is a name or a callable, not a {type(function).__name__}.")
    if params:
        raise InputError("A callable takes no params. Set them inside the callable.")
    return FunctionTarget(function, str(spec) if name else None, price)
