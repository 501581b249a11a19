"""Instructions that a model infers from a few exemplars, as in the paper."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from presto_prompt._history.candidates import FIRST_POOL
from presto_prompt._history.history import History
from presto_prompt._history.new_round import NewRound
from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._whitebox.pool.recipe import Recipe
from presto_prompt._whitebox.pool.views import View
from presto_prompt._whitebox.writers.drawing import Draws, ProposerDraws
from presto_prompt._writers.base import Material

_PAYING_VIEWS = 2


@dataclass(frozen=True)
class FirstPool:
    """The pool that the run starts from. One that the user brought has no `recipe`."""

    material: Material
    pool: Pool
    recipe: Recipe | None

    def write(self, history: History, round: NewRound) -> None:
        if round.number == 0:
            like = self.material.like_the_leader(history, round, "pool")
            likes = [replace(like, view=view) for view in self._first_views()]
            round.add_pool(FIRST_POOL, self.pool, likes, self.material.shown)

    def _first_views(self) -> list[int | None]:
        if self.recipe is None or self.recipe.size != len(self.pool.group):
            return [None] * len(self.pool.instructions)
        sources = self.recipe.sources()
        return [sources[z] for z in np.unique(self.pool.group, return_index=True)[1]]


@dataclass(frozen=True)
class FirstProposals:
    """The proposer's samples from every view."""

    material: Material
    views: Sequence[View]
    proposer: ProposerDraws

    def write(self, history: History, round: NewRound) -> None:
        if round.number == 0:
            like = self.material.like_the_leader(history, round, "proposer")
            for view, text in self.proposer.draw(self.views, 2, self.material.seed):
                round.add_written(text, replace(like, view=view), self.material.shown)


@dataclass(frozen=True)
class PayingViews:
    """More from the views that wrote the best instructions."""

    material: Material
    views: Sequence[View]
    draws: Draws

    def write(self, history: History, round: NewRound) -> None:
        ranked = (history.candidates[number].view for number in history.ranking())
        paying = dict.fromkeys(v for v in ranked if v is not None and v < len(self.views))
        like = self.material.like_the_leader(history, round, "pool")
        for view in list(paying)[:_PAYING_VIEWS]:
            self.draws.add(
                round,
                self.views[view],
                replace(like, view=view),
                self.material.shown,
                weight=1 / _PAYING_VIEWS,
                name=str(view),
            )
