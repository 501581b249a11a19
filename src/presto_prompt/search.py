"""Ask and tell, for your own loop or your own `--method module:Class`."""

from typing import TYPE_CHECKING, Any

from presto_prompt._search.base import Problem, Search, Trial
from presto_prompt._search.race import Race
from presto_prompt._search.workshop import Workshop

if TYPE_CHECKING:
    from presto_prompt._whitebox.methods.presto import Presto

__all__ = ["Presto", "Problem", "Race", "Search", "Trial", "Workshop"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """`Presto` is imported on first use, since it alone needs torch."""
        if name != "Presto":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from presto_prompt._whitebox.methods.presto import Presto

        return Presto
