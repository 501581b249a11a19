"""Find the cheapest candidate that does as well as candidate 0, row by row."""

import math
from math import isnan
from statistics import NormalDist
from typing import Literal

import numpy as np

from presto_prompt._search.base import Problem, Search, Trial, within
from presto_prompt._search.row_order import RowOrder

Standing = Literal["open", "passed", "failed"]

_ROWS_IN_A_TRIAL = 8
_AT_ONCE = 3
_FEWEST_ROWS, _MOST_ROWS = 16, 200
_Z_TO_FAIL_EARLY = 1.3
_ROWS_OF_A_SAMPLE = 32


class Trimming(Search):
    """Candidates meet the same rows in the same order, the cheapest first.

    Let dⱼ be the baseline's score less a candidate's on row j, and L = Σ dⱼ over its m rows. It
    fails once L > margin · m + 1.3 · √Σ dⱼ², and passes if L ≤ margin · m / 2 on all the rows. The
    bar is half the margin since the final test must still show the whole.

    Cutting until something fails would end just at that bar, and by luck often past it. So of those
    that pass, the winner has the largest saving times its chance of being truly within the bar:
    Φ((margin · m / 2 - L) / √(1 + Σ dⱼ²)).
    """

    def __init__(self, problem: Problem, *, margin: float) -> None:
        super().__init__(problem)
        self._margin, self._costs = margin, problem.costs or [0.0] * problem.candidates
        count = min(
            max(problem.budget // 10, _FEWEST_ROWS), _MOST_ROWS, max(1, problem.budget // 2)
        )
        classes = np.zeros(problem.rows) if problem.classes is None else problem.classes
        numbered = np.unique(classes, return_inverse=True)[1]
        self._rows = RowOrder(self._row_order, self._weights, numbered).next(count, ())

    def ask(self, budget: int) -> list[Trial]:
        limit = self._costs[self.best() or 0]
        waiting = [
            c for c in self._by_cost() if self._costs[c] < limit and self.standing(c) == "open"
        ]
        wanted = {c: len(self.scores.get(c, ())) for c in waiting[:_AT_ONCE]}
        wanted = {c: done + max(_ROWS_IN_A_TRIAL, done) for c, done in wanted.items()}
        wanted = wanted or self._samples()
        wanted = {0: max(wanted.values(), default=1), **wanted}
        spans = {c: self._rows[len(self.scores.get(c, ())) : end] for c, end in wanted.items()}
        return within(budget, [Trial(c, tuple(rows)) for c, rows in spans.items() if rows])

    def best(self) -> int | None:
        passed = (c for c in self._by_cost() if self.standing(c) == "passed")
        return max(passed, key=self._likely_saving) if 0 in self.scores else None

    def best_allowed(self) -> int | None:
        """Only candidate 0 can pass with a breach, and one that failed is no choice."""
        return self.best()

    def is_unbeatable(self) -> bool:
        """A perfect score leaves room for a cheaper one."""
        return False

    def standing(self, candidate: int) -> Standing:
        if candidate == 0:
            return "passed"
        losses = self._losses(candidate)
        allowed = self._margin * len(losses)
        if len(self.scores.get(candidate, ())) == len(self._rows):
            is_good = losses.sum() <= allowed / 2 and not self.breach(candidate)
            return "passed" if is_good else "failed"
        is_clear = losses.sum() > allowed + _Z_TO_FAIL_EARLY * math.sqrt(np.square(losses).sum())
        return "failed" if is_clear or self.breach(candidate) > 1 else "open"

    def _samples(self) -> dict[int, int]:
        """Enough rows for one candidate of each target to be reported, even if it cannot win.

        It has the winner's prompt where that has been copied, and else its target's best score.
        """
        targets, parents = self.problem.targets or (), self.problem.parents or {}
        enough, winner = min(_ROWS_OF_A_SAMPLE, len(self._rows)), self.best()

        def fitness(c: int) -> tuple[bool, float]:
            is_copy = bool(winner) and parents.get(c) == parents.get(winner or 0, winner)
            return is_copy, np.nan_to_num(self.mean(c), nan=-1)

        chosen = {targets[c]: c for c in sorted(range(len(targets)), key=fitness)}
        shown = {targets[c] for c in range(len(targets)) if len(self.scores.get(c, ())) >= enough}
        return {c: enough for target, c in chosen.items() if target not in shown}

    def _losses(self, candidate: int) -> np.ndarray:
        """The dⱼ. A row that only the candidate leaves without a score counts against it."""
        own, theirs = self.scores.get(candidate, {}), self.scores.get(0, {})
        met = [row for row in own if row in theirs and not isnan(theirs[row])]
        return self._weights[met] * [theirs[r] - (0 if isnan(own[r]) else own[r]) for r in met]

    def _likely_saving(self, candidate: int) -> float:
        losses = self._losses(candidate)
        lead = self._margin * len(losses) / 2 - losses.sum()
        chance = NormalDist().cdf(lead / math.sqrt(1 + np.square(losses).sum()))
        return chance * (self._costs[0] - self._costs[candidate])

    def _by_cost(self) -> list[int]:
        return sorted(range(self.problem.candidates), key=self._costs.__getitem__)
