"""What PRESTO and INSTINCT share: a pool, a history of queries, and a fit before each choice."""

import math
from abc import abstractmethod
from collections.abc import Generator, Sequence

import numpy as np
import torch

from presto_prompt._search.base import Problem, Search, Trial
from presto_prompt._whitebox.engine.device import free_bytes, pick_device, runs_kernels
from presto_prompt._whitebox.methods.network.fit import fit_together
from presto_prompt._whitebox.methods.network.predictor import Fit, Predictor
from presto_prompt._whitebox.methods.queries import initial_of

Choosing = Generator[Fit, Predictor, list[Trial]]

_MAX_BATCH = 64  # A larger one is no faster.


class NeuralSearch(Search):
    """`_choose` is the method. It yields each fit that it needs and gets the predictor back,
    so that the searches of many seeds can have theirs trained as one batch.

    One query scores one instruction on `rows` fixed rows. Every query is a trial, even one that
    meets an instruction again.
    """

    def __init__(self, problem: Problem, rows: int) -> None:
        super().__init__(problem)
        self._rows = tuple(self._row_order[: max(1, min(rows, problem.budget // 2))])
        self._given = [Trial(int(c), self._rows) for c in np.flatnonzero(self._sizes == 0)]
        self._device = pick_device()
        if self._device.type == "mps":  # MPS has no float64.
            self._device = torch.device("cpu")
        self._group = np.zeros(0, dtype=int) if problem.group is None else np.asarray(problem.group)
        features = np.zeros((0, 1)) if problem.features is None else problem.features
        self._features = torch.as_tensor(features, dtype=torch.float32, device=self._device)
        self._history: list[Trial] = []
        self._means: dict[int, float] = {}

    @abstractmethod
    def _choose(self, budget: int) -> Choosing:
        """Returns what `ask` does."""

    def ask(self, budget: int) -> list[Trial]:
        return self.ask_together([self], [budget])[0]

    @staticmethod
    def ask_together(
        searches: Sequence["NeuralSearch"], budgets: Sequence[int]
    ) -> list[list[Trial]]:
        """Each one's next trials. The searches have the same options and the same pool."""
        choosing = [s._choose(budget) for s, budget in zip(searches, budgets, strict=True)]
        trials: list[list[Trial]] = [[] for _ in searches]
        fitted: dict[int, Predictor | None] = dict.fromkeys(range(len(searches)))
        while True:
            fits = {}
            for index, net in fitted.items():
                try:
                    fits[index] = choosing[index].send(net) if net else next(choosing[index])
                except StopIteration as chosen:
                    trials[index] = chosen.value
            if not fits:
                return trials
            fitted = dict(zip(fits, fit_together(list(fits.values())), strict=True))

    @classmethod
    def batch_size(cls, features: np.ndarray) -> int:
        """How many searches of this pool to ask together. A subclass's own `ask` runs alone."""
        device = pick_device()
        if cls.ask is not NeuralSearch.ask or not runs_kernels(device):
            return 1
        each = 24 * features.size + 2**24  # Copies of the features, then weights and moments.
        return max(1, min(_MAX_BATCH, free_bytes(device) // each))

    def tell(self, trial: Trial, scores: Sequence[float]) -> None:
        super().tell(trial, scores)
        self._history.append(trial)
        self._means[trial.candidate] = self.mean(trial.candidate)

    def best(self) -> int | None:
        """The highest validation score; of equals, the latest."""
        scored = [t.candidate for t in self._history if not math.isnan(self._means[t.candidate])]
        return max(reversed(scored), key=self._means.__getitem__, default=None)

    def _share_out(self, queries: int, initial: int, limit: int) -> tuple[int, int]:
        """All queries and the initial ones from the pool, shrunk to `limit` and to the budget."""
        given = len(self._given)
        count = max(0, min(queries, limit, self.problem.budget // len(self._rows) - given))
        return given + count, initial_of(count, queries, initial)

    def _shuffled(self) -> np.ndarray:
        """(N,) the soft prompts in this seed's order."""
        return np.random.default_rng([self.problem.seed, 1]).permutation(len(self._group))

    def _argmax(self, bound: torch.Tensor, eligible: np.ndarray) -> int:
        """bound, eligible: (N,)"""
        excluded = torch.from_numpy(~eligible).to(self._device, non_blocking=True)
        return int(bound.masked_fill(excluded, -torch.inf).argmax())

    def _trial(self, soft_prompt: int) -> Trial:
        return Trial(int(self._group[soft_prompt]), self._rows, soft_prompt)
