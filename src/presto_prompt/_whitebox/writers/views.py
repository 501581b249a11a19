"""Instructions that a model infers from a few exemplars, as in the paper."""

from dataclasses import replace

import numpy as np

from presto_prompt._history.history import History
from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._whitebox.writers.base import ViewWriter
from presto_prompt._whitebox.writers.drawing import add_pool
from presto_prompt._writers.new_round import NewRound

FIRST_POOL = ""
"""In place of a file's name: the pool that the run starts from."""

_PAYING_VIEWS = 2


class FirstPool(ViewWriter):
    def write(self, history: History, round: NewRound) -> None:
        if round.number == 0 and self.pool is not None:
            like = self.context.like_the_leader(history, round, "pool")
            likes = [replace(like, view=view) for view in self._first_views(self.pool)]
            add_pool(round, FIRST_POOL, self.pool, likes, self.context.shown)

    def _first_views(self, pool: Pool) -> list[int | None]:
        """They are unknown for a pool that the user brought."""
        whitebox = self.draws.whitebox
        if whitebox is None or whitebox.recipe.size != len(pool.group):
            return [None] * len(pool.instructions)
        sources = whitebox.recipe.sources()
        return [sources[z] for z in np.unique(pool.group, return_index=True)[1]]


class FirstProposals(ViewWriter):
    """The proposer's samples from every view. One that drafts writes them only if asked."""

    def write(self, history: History, round: NewRound) -> None:
        context = self.context
        is_wanted = "views" in context.task.sources.grow or not context.drafter
        if round.number == 0 and self.draws.proposer is not None and is_wanted:
            like = context.like_the_leader(history, round, "proposer")
            for view, text in self.draws.proposer.draw(self.views, 2, context.seed):
                round.add_written(text, replace(like, view=view), context.shown)


class PayingViews(ViewWriter):
    """More from the views that wrote the best instructions."""

    def write(self, history: History, round: NewRound) -> None:
        if "views" not in self.context.task.sources.grow:
            return
        ranked = (history.candidates[number].view for number in history.ranking())
        paying = dict.fromkeys(v for v in ranked if v is not None and v < len(self.views))
        like = self.context.like_the_leader(history, round, "pool")
        for view in list(paying)[:_PAYING_VIEWS]:
            self.draws.add(
                round,
                self.views[view],
                replace(like, view=view),
                self.context.shown,
                weight=1 / _PAYING_VIEWS,
                name=str(view),
            )
