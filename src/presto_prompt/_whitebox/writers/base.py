"""What the paper's writers have beyond the others: a pool, views, and models to draw from."""

from collections.abc import Sequence
from dataclasses import dataclass

from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._whitebox.pool.views import View
from presto_prompt._whitebox.writers.drawing import Draws
from presto_prompt._writers.base import Writer


@dataclass(frozen=True)
class ViewWriter(Writer):
    pool: Pool | None  # the one that the run starts from
    views: Sequence[View]
    draws: Draws
