"""Maximise a function over [-1, 1]^d by CMA-ES, from several starts."""

from collections.abc import Callable
from dataclasses import dataclass

import cma
import numpy as np


@dataclass(frozen=True)
class CmaEs:
    step_size: float
    population: int
    generations: int

    def maximise(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        starts: np.ndarray,
        random: np.random.Generator,
    ) -> np.ndarray:
        """starts (n, d) -> (n, d) each run's best point, by descending value.

        `function` maps (m, d) to (m,).
        """
        runs = [self._run(function, start, random) for start in starts]
        return np.array([point for _, point in sorted(runs, key=lambda run: -run[0])])

    def _run(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        start: np.ndarray,
        random: np.random.Generator,
    ) -> tuple[float, np.ndarray]:
        options = {
            "bounds": [-1, 1],
            "maxstd_boundrange": np.inf,  # By default cma would cap the step size at 2/3.
            "popsize": self.population,
            "randn": lambda *shape: random.standard_normal(shape),
            "seed": np.nan,  # Any number would reseed NumPy's global generator.
            "signals_filename": "",
            "verbose": -9,
        }
        strategy = cma.CMAEvolutionStrategy(start, self.step_size, options)
        best = (-np.inf, start)
        for _ in range(self.generations):
            points = strategy.ask()
            values = function(np.array(points))
            if values.max() > best[0]:
                best = float(values.max()), np.array(points[values.argmax()])
            strategy.tell(points, (-values).tolist())
            if strategy.stop():
                break
        return best
