"""What a model's name tells of how it caches and samples, wherever it is served."""

import re
from dataclasses import dataclass

from presto_prompt._prompt.model import CacheMark


@dataclass(frozen=True)
class Family:
    """Without a `cache_mark`, a provider caches by itself, if at all."""

    cache_mark: CacheMark | None = None
    least_cached: int = 1024  # tokens
    needs_temperature_1: bool = False


# The first that is found in the name holds.
_FAMILIES = {
    r"claude-(haiku-4|opus-4[-.][56]\b)": Family("cache_control", 4096),
    r"claude-opus-4[-.]7": Family("cache_control", 2048),
    r"claude-[a-z]+-(5[-.][5-9]|[6-9])": Family("cache_control", 512),
    r"claude-": Family("cache_control"),
    r"gpt-(5\.[6-9]|[6-9])": Family("prompt_cache_breakpoint"),
    r"gemini-[12]": Family(None, 2048),
    r"gemini-": Family(None, 4096, needs_temperature_1=True),
    r"deepseek": Family(None, 64),
}


def family_of(model: str) -> Family:
    found = (family for name, family in _FAMILIES.items() if re.search(name, model.lower()))
    return next(found, Family())
