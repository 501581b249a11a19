"""Ask and tell, for your own loop or your own `--method module:Class`."""

from presto_prompt._search.base import Problem, Search, Trial
from presto_prompt._search.presto import Presto
from presto_prompt._search.race import Race
from presto_prompt._search.workshop import Workshop

__all__ = ["Presto", "Problem", "Race", "Search", "Trial", "Workshop"]
