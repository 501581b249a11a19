"""Find a better instruction for an LLM, for few paid calls, and learn whether the gain is real.

The names below and the modules `search`, `dspy` and `promptfoo` are the public interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from presto_prompt._errors import InputError, PrestoError, StoppedError

if TYPE_CHECKING:
    from presto_prompt._api import evaluate, optimize
    from presto_prompt._calls.progress import Progress
    from presto_prompt._loading import LoadedPrompt, load
    from presto_prompt._results import Evaluation, Result

__all__ = [
    "Evaluation",
    "InputError",
    "LoadedPrompt",
    "PrestoError",
    "Progress",
    "Result",
    "StoppedError",
    "evaluate",
    "load",
    "optimize",
]

# Imported on first use, so that `presto --help` answers at once.
_HOMES = {
    "evaluate": "_api",
    "optimize": "_api",
    "load": "_loading",
    "LoadedPrompt": "_loading",
    "Evaluation": "_results",
    "Result": "_results",
    "Progress": "_calls.progress",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
