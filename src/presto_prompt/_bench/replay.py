"""Replay a search on a landscape: a pool with every instruction's score on every row."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from presto_prompt._bench.landscape import Landscape
from presto_prompt._errors import InputError
from presto_prompt._search.base import Problem, Search, Trial
from presto_prompt._search.methods import find_method, method_class


@dataclass(frozen=True)
class Outcome:
    """One seed's replay. A trial that meets an instruction again is listed, and paid for, again."""

    seed: int
    score: float  # The winner's mean on the test rows.
    calls: int  # Cells read.
    winner: int
    trials: list[Trial]  # In order. Their rows number the columns of `split`'s first half.


def split(landscape: Landscape, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The scores that this seed's search may read, and those of its test: (M, rows / 2) each."""
    rows = landscape.scores.shape[1]
    shuffled = landscape.scores[:, np.random.default_rng([seed, 2]).permutation(rows)]
    return shuffled[:, : rows // 2], shuffled[:, rows // 2 :]


def replay_seeds(
    landscape: Landscape,
    method: str | type[Search],
    options: Mapping[str, Any],
    max_calls: int,
    seeds: int | Iterable[int],
    *,
    batch: int | None = None,
) -> list[Outcome]:
    """Search on half of the rows and test on the other half, for each seed (or so many from 0).

    A method that fits a predictor runs `batch` seeds in lockstep: by default, as suits the device.
    """
    kind: Any = method_class(method)
    if kind.writes_with:
        raise InputError(
            f"--method {method if isinstance(method, str) else kind.__name__} writes its own "
            "instructions, and a landscape has no scores for those. Replay a method that picks "
            "from a pool, or run this one with `presto bench paper`."
        )
    make_search = find_method(method, options)
    order = list(range(seeds) if isinstance(seeds, int) else seeds)
    size = (batch or kind.batch_size(landscape.features)) if hasattr(kind, "ask_together") else 1
    outcomes = []
    for start in range(0, len(order), size):
        runs = [_Run(landscape, make_search, max_calls, s) for s in order[start : start + size]]
        _finish(runs, kind.ask_together if size > 1 else _ask_each)
        outcomes += [run.outcome() for run in runs]
        del runs  # Frees the device for the next batch.
    return outcomes


class _Run:
    def __init__(
        self,
        landscape: Landscape,
        make_search: Callable[[Problem], Search],
        max_calls: int,
        seed: int,
    ) -> None:
        self._visible, self._sealed = split(landscape, seed)
        self._problem = Problem(
            candidates=len(self._visible),
            rows=self._visible.shape[1],
            budget=max_calls,
            features=landscape.features,
            group=landscape.group,
            seed=seed,
            instructions=landscape.instructions,
        )
        self._trials: list[Trial] = []
        self.search, self.left = make_search(self._problem), max_calls

    def score(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            self.left -= len(trial.rows)
            self.search.tell(trial, self._visible[trial.candidate, list(trial.rows)].tolist())
        self._trials += trials

    def outcome(self) -> Outcome:
        budget, seed = self._problem.budget, self._problem.seed
        calls = budget - self.left
        if calls > budget or (winner := self.search.best()) is None:
            raise InputError(
                f"The method must name a winner within --max-calls {budget}. It read {calls} cells."
            )
        return Outcome(seed, float(self._sealed[winner].mean()), calls, int(winner), self._trials)


def _finish(runs: list[_Run], ask: Callable[[list[Search], list[int]], list[list[Trial]]]) -> None:
    while runs := [run for run in runs if run.left > 0]:
        asked = ask([run.search for run in runs], [run.left for run in runs])
        for run, trials in zip(runs, asked, strict=True):
            run.score(trials)
        runs = [run for run, trials in zip(runs, asked, strict=True) if trials]


def _ask_each(searches: list[Search], budgets: list[int]) -> list[list[Trial]]:
    return [search.ask(budget) for search, budget in zip(searches, budgets, strict=True)]
