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
    if "models" in below and isinstance(above.get("models"), dict):
        both["models"] = below["models"] | above["models"]
    # A key goes only to the address that it was set for.
    for role, prefix in ROLES.items():
        key, meant = f"{prefix}api_key_env", _addresses(below, role)
        if key not in above and meant and _is_new(_addresses(both, role), meant):
            both.pop(key, None)
    # A flag wins over a model's own table, but a key that the file sets for any target does not.
    listed = _listed(below.get("models", {}), both.get("target"))
    is_priced = listed and all("price" in entry for entry in listed.values())
    if is_priced and "price" not in above and len(listed) == len(_several(both["target"])):
        both.pop("price", None)
    shared = {} if "params" in above else both.get("params", {})
    for name, entry in listed.items():
        for key, value in entry.get("params", {}).items():
            if shared.get(key, value) != value:
                raise InputError(
                    f"The file sets {key} in params and in [models.{name}]. Keep it only in the "
                    "tables of the models that it is for."
                )
    return both


def with_prompts_read(arguments: Arguments, typed: Iterable[str] = ()) -> Arguments:
    """The same arguments, with what `prompt_file` holds as `prompt`.

    Several prompts come in the order of `typed`, which names each flag as often as it was typed.
    """
    from presto_prompt._data.prompt_file import read_prompt_file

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
    """Where a role's flags send its requests: a base URL, providers, or models of the table."""
    if url := arguments.get(f"{ROLES[role]}base_url"):
        return {str(url).rstrip("/")}
    target = arguments.get("target")
    own = _providers(arguments.get(role) or target)
    if role != "target" and own <= _providers(target):
        return _addresses(arguments, "target")
    return own or {str(entry) for entry in _listed(arguments.get("models"), target).values()}


def _several(models: Any) -> list[Any]:
    return list(models) if isinstance(models, list | tuple) else [models]


def _listed(table: Any, models: Any) -> Arguments:
    """The table's entries for those of the models that it has."""
    names = (name for name in _several(models) if isinstance(name, str))
    return {name: table[name] for name in names if isinstance(table, dict) and name in table}


def _providers(models: Any) -> set[str]:
    named = (model for model in _several(models) if isinstance(model, str) and ":" in model)
    return {model.partition(":")[0] for model in named} & PRESETS.keys()


def _is_new(now: set[str], before: set[str]) -> bool:
    return not now <= before if now else bool(before)
