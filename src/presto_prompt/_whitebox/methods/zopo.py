"""ZOPO (Hu et al., 2024): local gradient ascent in feature space, projected onto the pool."""

import math

import numpy as np

from presto_prompt._search.base import Problem
from presto_prompt._whitebox.methods.queries import (
    QuerySearch,
    Steps,
    require_at_least,
    require_positive,
)
from presto_prompt._whitebox.methods.tangent import TangentProcess


class Zopo(QuerySearch):
    """Each instruction has the feature of its first soft prompt, and is queried at most once.

    Departures from upstream: the pool is the shared one without its duplicates, where upstream
    keeps 500 outputs that open as Vicuna's do. Upstream explores after five rounds in which the
    posterior variance at x exceeds 0.01. But x is a training point, so only float32 rounding takes
    it there, as it does in most rounds. Here the arithmetic is float64 and every fifth round
    explores. Upstream's second step, which leaves the chosen point unchanged, is left out.

    Args:
        nearest, hidden: How many scored points the surrogate reads, and its network's width.
        learning_rate: Adam's, on raw features.
        patience: After more rounds than this without a record, x returns to the best point.
        explore_every, neighbours: So often, the unqueried among so many members nearest x are
            queried. A small budget shrinks `neighbours` to a fifth of the loop's queries.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        queries: int = 165,
        initial: int = 40,
        rows: int = 20,
        nearest: int = 20,
        hidden: int = 32,
        learning_rate: float = 0.01,
        patience: int = 2,
        explore_every: int = 5,
        neighbours: int = 10,
    ) -> None:
        require_at_least(
            1, nearest=nearest, hidden=hidden, explore_every=explore_every, neighbours=neighbours
        )
        require_at_least(0, patience=patience)
        require_positive(learning_rate=learning_rate)
        super().__init__(problem, queries, initial, rows)
        group = np.zeros(0, dtype=int) if problem.group is None else problem.group
        features = np.zeros((0, 1)) if problem.features is None else problem.features
        self._pool, first = np.unique(group, return_index=True)  # (M,) each member's candidate
        self._features = np.asarray(features[first], dtype=np.float64)  # (M, width)
        self._norms = np.einsum("ij,ij->i", self._features, self._features)
        self._asked = np.zeros(len(first), dtype=bool)
        self._values = np.full(len(first), np.nan)
        if len(first) < self._left:
            self._initial = max(1, round(self._initial * len(first) / self._left))
            self._left = len(first)

        self._process = TangentProcess(features.shape[1], hidden, self._random)
        self._nearest, self._learning_rate, self._patience = nearest, learning_rate, patience
        self._explore_every, self._neighbours = explore_every, self._per_round(neighbours)

    def _steps(self) -> Steps:
        yield from self._query(self._random.permutation(len(self._pool))[: self._initial])
        if np.isnan(self._values).all():
            return
        x, adam = int(np.nanargmax(self._values)), _Adam(self._learning_rate)
        record, stalled, unexplored = -math.inf, 0, 0
        while self._left:
            if self._values[x] > record:
                record, stalled = self._values[x], 0
            elif (stalled := stalled + 1) > self._patience:
                x, adam, stalled = int(np.nanargmax(self._values)), _Adam(self._learning_rate), 0

            around = self._by_distance(self._features[x])
            gradient = self._gradient(x, around)
            unexplored += 1
            is_due = unexplored >= self._explore_every and self._left > self._neighbours
            if is_due or not gradient.any():
                near = around[: self._neighbours]
                yield from self._query(near[~self._asked[near]])
                gradient, stalled, unexplored = self._gradient(x, around), 0, 0

            landing = self._by_distance(self._features[x] + adam.step(gradient))
            x = int(landing[~self._asked[landing]][0])  # No more queries are left than members.
            yield from self._query(np.array([x]))
            if self._values[x] == 1:
                return

    def _query(self, members: np.ndarray) -> Steps:
        candidates = self._pool[members].tolist()
        yield candidates
        self._asked[members] = True
        self._values[members] = [self.mean(candidate) for candidate in candidates]

    def _gradient(self, x: int, around: np.ndarray) -> np.ndarray:
        near = around[~np.isnan(self._values[around])][: self._nearest]
        return self._process.gradient(self._features[x], self._features[near], self._values[near])

    def _by_distance(self, point: np.ndarray) -> np.ndarray:
        """(M,) the members, nearest first: ‖f - p‖² = ‖f‖² - 2f·p + a constant."""
        return np.argsort(self._norms - 2 * (self._features @ point), kind="stable")


class _Adam:
    """Ascent steps, with the usual β₁ = 0.9, β₂ = 0.999 and ε = 1e-8."""

    def __init__(self, learning_rate: float) -> None:
        self._learning_rate, self._count = learning_rate, 0
        self._mean: np.ndarray = np.zeros(1)
        self._square: np.ndarray = np.zeros(1)

    def step(self, gradient: np.ndarray) -> np.ndarray:
        self._count += 1
        self._mean = 0.9 * self._mean + 0.1 * gradient
        self._square = 0.999 * self._square + 0.001 * gradient**2
        mean, square = self._mean / (1 - 0.9**self._count), self._square / (1 - 0.999**self._count)
        return np.asarray(self._learning_rate * mean / (np.sqrt(square) + 1e-8))
