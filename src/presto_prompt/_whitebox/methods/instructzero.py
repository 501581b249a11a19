"""InstructZero (Chen et al., 2024): Bayesian optimisation over the soft prompts' small cube."""

import math

import numpy as np

from presto_prompt._errors import InputError
from presto_prompt._search.base import Problem
from presto_prompt._whitebox.methods.queries import Steps, require_at_least, require_positive
from presto_prompt._whitebox.methods.writing import WritingSearch


class InstructZero(WritingSearch):
    """Every point costs a query, even if its instruction has been scored.

    Departures from upstream, which queries 25 points and 5 batches of 25: `initial` points come
    first, and the white box's view and decoding are those of the other methods. The rows are
    fixed, without which the kernel would compare unrelated scores. CMA-ES ranks points by log EI:
    the order is EI's, which in ten dimensions is all but 0 almost everywhere. The fit runs once,
    and keeps its starting values if it fails, where BoTorch retries from random ones. A point whose
    text cannot be used counts as wrong on every row. One whose rows could not be scored is left
    out, and a single missing row takes its instruction's mean.

    Args:
        batch: Points per fit. It shrinks to leave five fits.
        step_size, population, generations: Of each CMA-ES run on the expected improvement.
        log_ei: False gives CMA-ES the plain EI, as upstream does.
    """

    writes_with = "whitebox"

    def __init__(
        self,
        problem: Problem,
        *,
        queries: int = 165,
        initial: int = 40,
        rows: int = 20,
        batch: int = 25,
        step_size: float = 0.8,
        population: int = 50,
        generations: int = 10,
        log_ei: bool = True,
    ) -> None:
        require_at_least(1, batch=batch, generations=generations)
        require_at_least(6, population=population)  # Below 6, cma turns to mirrored sampling.
        require_positive(step_size=step_size)
        super().__init__(problem, queries, initial, rows)
        try:
            from presto_prompt._whitebox.methods.cmaes import CmaEs
            from presto_prompt._whitebox.methods.coupled import CoupledProcess
        except ImportError as error:
            raise InputError(
                f"InstructZero needs BoTorch and cma ({error}). "
                'Run: pip install "botorch>=0.16" "cma>=4.0"'
            ) from error
        self._fit, self._optimiser = CoupledProcess, CmaEs(step_size, population, generations)
        self._batch, self._log_ei = self._per_round(batch), log_ei
        self._observed: list[tuple[np.ndarray, float, np.ndarray]] = []  # z (d,), y, s (rows,)

    def _steps(self) -> Steps:
        drawn = self._initial
        yield from self._query(self._workshop.points(drawn))
        while count := min(self._batch, self._left):
            if len(self._observed) < 2:  # Too few to standardise, so the Sobol sequence goes on.
                drawn += count
                yield from self._query(self._workshop.points(drawn)[-count:])
            else:
                yield from self._query(self._acquire(count))

    def _acquire(self, count: int) -> np.ndarray:
        """(count, d) the maxima of the expected improvement, sought from the best points."""
        points, means, row_scores = map(np.array, zip(*self._observed, strict=True))
        process = self._fit(points, means, row_scores)
        starts = points[np.resize(np.argsort(-means, kind="stable"), count)].astype(np.float64)
        acquisition = process.log_improvement if self._log_ei else process.improvement
        return self._optimiser.maximise(acquisition, starts, self._random)

    def _query(self, points: np.ndarray) -> Steps:
        written = [self._add(text) for text in self._workshop.decode(points)]
        yield self._charge(written)
        for point, candidate in zip(points, written, strict=True):
            if candidate is None:
                self._observed.append((point, 0.0, np.zeros(len(self._rows))))
            elif not math.isnan(mean := self.mean(candidate)):
                scores = [self.scores[candidate][row] for row in self._rows]
                self._observed.append((point, mean, np.nan_to_num(scores, nan=mean)))
