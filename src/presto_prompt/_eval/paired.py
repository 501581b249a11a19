"""Score several prompts or targets on the same rows, and keep the rows that all of them scored.

All the sides of a row are bought together. A model may drift, so a row that was left half bought,
or whose reply to one side is from an earlier test, is bought again whole.

A side whose request is refused scores 0. A row that every side has refused tells none of them
apart, and is left out. So is one with missing data, of which a verdict allows little.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from presto_prompt._calls.budget import BudgetSpentError
from presto_prompt._calls.progress import Phase
from presto_prompt._data.example import Example
from presto_prompt._errors import InputError, StoppedError
from presto_prompt._eval.evaluator import Evaluator, Rollout, begin_together, explain_gaps
from presto_prompt._eval.usage import Usage
from presto_prompt._eval.verdict import Comparison, compare
from presto_prompt._prompt.prompt import Prompt

MOST_LOST_FOR_A_VERDICT = 0.05

Arm = tuple[Evaluator, Prompt]
"""One side of a comparison. A list of them gives each row its own."""


@dataclass(frozen=True)
class Paired:
    rows: list[Example]
    rollouts: list[list[Rollout]]  # [arm][row]
    weights: list[float]
    clusters: list[int]  # Rows with the same number count once in an interval.
    dropped: int
    refused: list[Example]  # the dropped rows that were refused on every side
    unscored: Sequence[tuple[Example, list[Rollout]]] = ()  # each dropped row, with its sides
    folds: Sequence[int] = ()  # each row's, if they were cross-validated

    def scores(self, arm: int) -> list[float]:
        return [rollout.score for rollout in self.rollouts[arm]]

    def outputs(self, arm: int) -> list[str]:
        return [rollout.output for rollout in self.rollouts[arm]]

    def answered_locally(self, arm: int, prompt: Prompt) -> float:
        """A user's function may also take no step, and still call a model of its own."""
        return fmean(not (prompt.template.is_program or r.steps) for r in self.rollouts[arm])

    def usage(self, arm: int) -> Usage:
        """The mean for a row that no side was refused, since a refusal is no saving."""
        usages = [
            sides[arm].usage
            for sides in zip(*self.rollouts, strict=True)
            if not any(side.reply and side.reply.outcome == "rejected" for side in sides)
        ]
        return sum(usages, Usage()) * (1 / max(1, len(usages)))

    def compare(self, arm: int, look: int = 1) -> Comparison:
        """That arm against the first."""
        return compare(
            self.scores(arm), self.scores(0), self.weights, self.clusters, look, self.folds
        )


def score_paired(
    sides: Sequence[Arm | list[Arm]],
    rows: Sequence[Example],
    clusters: Sequence[int],
    phase: Phase,
    most_lost: float,
    fewest_rows: int | None = None,
) -> Paired:
    """If a cap is reached after `fewest_rows` whole rows, those stand for all.

    No reply is used whose sample number is below that of the first evaluator.
    """
    arms = [side if isinstance(side, list) else [side] * len(rows) for side in sides]
    first, session = arms[0][0][0], arms[0][0][0].session
    sample = _next_sample(first)
    scored = _stored(arms, rows, range(first.sample, sample))
    session.begin(phase, len(arms) * len(rows), len(arms) * len(scored))
    try:
        _buy(_numbered(arms, sample), rows, phase, scored)
    except BudgetSpentError:
        if fewest_rows is None or len(scored) < min(fewest_rows, len(rows)):
            raise
        session.note(f"The cap ended the test after {len(scored):,} of its {len(rows):,} rows.")

    kept = _without_gaps(scored, most_lost, first)
    examples = [rows[row] for row in kept]
    return Paired(
        examples,
        [[scored[row][arm].counted for row in kept] for arm in range(len(arms))],
        first.metric.weights(examples),
        [clusters[row] for row in kept],
        len(scored) - len(kept),
        [rows[row] for row in sorted(scored) if _is_refused(scored[row])],
        [(rows[row], scored[row]) for row in sorted(scored.keys() - kept)],
    )


def _next_sample(evaluator: Evaluator) -> int:
    """Each attempt's requests have a sample number of their own, which sets their keys apart."""
    ledger = evaluator.session.ledger
    sample = evaluator.sample + len(ledger.events("paired"))
    ledger.append("paired", sample)
    return sample


def _numbered(arms: list[list[Arm]], sample: int) -> list[list[Arm]]:
    return [[(replace(each, sample=sample), prompt) for each, prompt in arm] for arm in arms]


def _stored(
    arms: list[list[Arm]], rows: Sequence[Example], samples: range
) -> dict[int, list[Rollout]]:
    """The rows that one attempt scored for every arm. The others get another try."""
    whole: dict[int, list[Rollout]] = {}

    async def replay(sample: int) -> None:
        for number, sides in enumerate(zip(*_numbered(arms, sample), strict=True)):
            if number not in whole:
                rollouts = [await each.roll_out(p, rows[number], None) for each, p in sides]
                if not any(rollout.gap for rollout in rollouts):
                    whole[number] = rollouts

    for sample in samples:
        arms[0][0][0].session.wait_for(replay(sample))
    return whole


def _buy(
    arms: list[list[Arm]], rows: Sequence[Example], phase: Phase, scored: dict[int, list[Rollout]]
) -> None:
    """Add each missing row to `scored` as soon as it is whole, so that a cap loses none.

    The arms are interleaved, and take turns to go first, so that drift touches all alike.
    """
    sides = {row: dict[int, Rollout]() for row in range(len(rows)) if row not in scored}
    order = [(row, (row + k) % len(arms)) for row in sides for k in range(len(arms))]

    def take(index: int, rollout: Rollout) -> None:
        row, arm = order[index]
        sides[row][arm] = rollout
        if len(sides[row]) == len(arms):
            scored[row] = [sides[row][each] for each in range(len(arms))]

    begin_together([(*arms[arm][row], rows[row]) for row, arm in order], phase, take)()


def _is_refused(sides: Sequence[Rollout]) -> bool:
    return all(side.gap == "rejected" for side in sides)


def _without_gaps(
    scored: dict[int, list[Rollout]], most_lost: float, evaluator: Evaluator
) -> list[int]:
    in_order = sorted(scored.items())
    lost = {row: side for row, sides in in_order for side in sides if side.counted.gap}
    if len(lost) > most_lost * len(scored):
        raise StoppedError(
            f"{len(lost)} of {len(scored)} rows were lost, too many to judge on: "
            f"{explain_gaps(list(lost.values()))}."
        )
    gaps = lost | {row: sides[0] for row, sides in in_order if _is_refused(sides)}
    reasons = explain_gaps(list(gaps.values()))
    if 2 * len(gaps) > len(scored):
        raise InputError(f"{len(gaps)} of {len(scored)} rows could not be scored: {reasons}.")
    if gaps:
        evaluator.session.note(
            f"{len(gaps)} of {len(scored)} rows have no score and are left out: {reasons}."
        )
    return sorted(scored.keys() - gaps.keys())
