"""How each candidate stands against the requirements, on the race's rows so far."""

import math
from collections.abc import Sequence
from statistics import fmean

from presto_prompt._data.example import Example
from presto_prompt._eval.evaluator import Rollout
from presto_prompt._eval.requirements import Value, counted, value_of
from presto_prompt._metrics import Metric
from presto_prompt._settings.requirement import Requirement


class Breaches:
    def __init__(
        self, requirements: Sequence[Requirement], metric: Metric, rows: Sequence[Example]
    ) -> None:
        self._requirements, self._metric, self._rows = requirements, metric, rows
        self._weights = metric.weights(rows)
        self._values: dict[int, dict[int, list[Value]]] = {}  # [candidate][row][requirement]
        self.excess: dict[int, float] = {}
        """By candidate, the most standard errors by which one of its means is past its bound."""

    def measure(self, row: int, rollout: Rollout) -> list[Value]:
        """What the ledger keeps of a rollout: a value for each requirement."""
        example, weight = self._rows[row], self._weights[row]
        return [value_of(r, self._metric, example, rollout, weight) for r in self._requirements]

    def add(self, measured: Sequence[tuple[tuple[int, int], list[Value]]]) -> None:
        for (candidate, row), values in measured:
            self._values.setdefault(candidate, {})[row] = values
        for candidate in {candidate for (candidate, _), _ in measured}:
            self.excess[candidate] = max(self._excesses(candidate))

    def in_words(self) -> list[str]:
        """A sentence for each requirement that a candidate breaks."""
        columns = zip(*map(self._excesses, self._values), strict=True)
        counts = [sum(excess > 0 for excess in column) for column in columns]
        return [
            f"Of the {len(self._values):,} prompts tried, {count:,} broke {requirement}."
            for requirement, count in zip(self._requirements, counts, strict=False)
            if count
        ]

    def _excesses(self, candidate: int) -> list[float]:
        columns = zip(*self._values[candidate].values(), strict=True)
        return [_excess(*each) for each in zip(self._requirements, columns, strict=True)]


def _excess(requirement: Requirement, values: Sequence[Value]) -> float:
    """One more deviation is imagined, so that a run of equal values is never taken as certain."""
    if not (numbers := counted(requirement, values)):
        return float(any(value is not None for value in values))  # No reply had the score.
    mean = fmean(numbers)
    spread = math.hypot(max(1, abs(requirement.bound)), *(number - mean for number in numbers))
    return requirement.excess(mean) * len(numbers) / spread
