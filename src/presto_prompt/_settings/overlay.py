"""Lay one set of arguments over another: flags over the file, or a table over the file's top."""

from collections.abc import Iterable
from typing import Any

from presto_prompt._errors import InputError
from presto_prompt._models.presets import PRESETS
from presto_prompt._settings.settings import ROLES

Arguments = dict[str, Any]

_SOURCES_OF_THE_PROMPT = {"prompt", "prompt_file", "from_run", "run"}


def overlay(below: Arguments, above: Arguments) -> Arguments:
    """Both sets of arguments, less those from below that the ones above replace or outdate."""
    outdated = set(above)
    if outdated & _SOURCES_OF_THE_PROMPT:
        outdated |= _SOURCES_OF_THE_PROMPT
    for role, prefix in ROLES.items():
        if (
            role in below
            and role in above
            and _is_new(_providers(above[role]), _providers(below[role]))
        ):
            outdated |= {prefix + name for name in ("base_url", "api_key_env", "price")}
    both = {name: value for name, value in below.items() if name not in outdated} | above
    # A key goes only to the address that it was set for.
    for role, prefix in ROLES.items():
        key, meant = f"{prefix}api_key_env", _addresses(below, role)
        if key not in above and meant and _is_new(_addresses(both, role), meant):
            both.pop(key, None)
    if "models" in below and isinstance(above.get("models"), dict):
        both["models"] = below["models"] | above["models"]
    return both


def with_prompts_read(arguments: Arguments, typed: Iterable[str] = ()) -> Arguments:
    """The same arguments, with what `prompt_file` holds as `prompt`.

    Several prompts come in the order of `typed`, which names each flag as often as it was typed.
    """
    from presto_prompt._task.prompt_file import read_prompt_file

    if "prompt_file" not in arguments:
        return arguments
    files = arguments["prompt_file"]
    if isinstance(files, list):
        texts = iter(arguments.get("prompt", []))
        left: Arguments = {"prompt": texts, "prompt_file": map(read_prompt_file, files)}
        prompt: Any = [next(left[name]) for name in typed if name in left]
        prompt += [each for name in arguments for each in left.get(name, [])]
    elif "prompt" in arguments:
        raise InputError("Give --prompt or --prompt-file, not both.")
    else:
        prompt = read_prompt_file(files)
    others = {name: value for name, value in arguments.items() if name != "prompt_file"}
    return others | {"prompt": prompt}


def _addresses(arguments: Arguments, role: str) -> set[str]:
    """Where a role's flags send its requests: a base URL, or else the providers' own."""
    if url := arguments.get(f"{ROLES[role]}base_url"):
        return {str(url).rstrip("/")}
    target = arguments.get("target")
    own = _providers(arguments.get(role) or target)
    is_beside = role != "target" and own <= _providers(target)
    return _addresses(arguments, "target") if is_beside else own


def _providers(models: Any) -> set[str]:
    several = models if isinstance(models, list | tuple) else [models]
    named = (model for model in several if isinstance(model, str) and ":" in model)
    return {model.partition(":")[0] for model in named} & PRESETS.keys()


def _is_new(now: set[str], before: set[str]) -> bool:
    return not now <= before if now else bool(before)
