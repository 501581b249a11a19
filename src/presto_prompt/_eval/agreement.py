"""Measure a judge against people's votes on logged replies, before it grades anything else."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from presto_prompt._calls.caller import LostError
from presto_prompt._data.logs import LoggedReply
from presto_prompt._errors import PoorJudgeError, StoppedError
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._metrics import Metric
from presto_prompt._stored import Stored

_FEWEST, _MOST = 5, 20  # replies of each kind
_CALLS_PER_REPLY = 10  # of the cap, for each reply of one kind
_PASS_MARK = 0.5
_CLEAR_RANKING = 0.75  # Few votes cannot prove a judge good, but they can show it to be this good.
_RISK = 0.025
_NEARLY_NEVER = 0.2


class Agreement(Stored):
    """The judge's scores for replies that people approved, and for those that they rejected."""

    approved: list[float]
    rejected: list[float]

    @property
    def share(self) -> float | None:
        """How often it agrees, with each kind of vote counting half, so that chance is 0.5."""
        shares = [fmean(agrees) for agrees in self._agrees if agrees]
        return fmean(shares) if shares else None

    @property
    def has_enough_votes(self) -> bool:
        return min(len(self.approved), len(self.rejected)) >= _FEWEST

    @property
    def is_chance(self) -> bool:
        """Whether it fails to rank approved replies higher. One kind alone shows only the worst."""
        if not self.has_enough_votes:
            return any(len(a) >= _FEWEST and fmean(a) < _NEARLY_NEVER for a in self._agrees)
        from scipy.stats import mannwhitneyu  # slow to import, and seldom needed

        wins, risk = mannwhitneyu(self.approved, self.rejected, alternative="greater")
        ranking = wins / (len(self.approved) * len(self.rejected))
        return not (risk < _RISK or ranking >= _CLEAR_RANKING)

    def __str__(self) -> str:
        if self.share is None:
            return "not measured: too few votes to tell whether the judge beats chance"
        passed, failed = self._agrees
        counts = (
            f"it passed {sum(passed)} of {len(passed)} approved replies, and failed "
            f"{sum(failed)} of {len(failed)} rejected ones"
        )
        if self.has_enough_votes or self.is_chance:
            return f"agrees with {self.share:.0%} of the votes, where chance is 50%: {counts}"
        return f"too few votes of one kind to tell whether the judge beats chance: {counts}"

    def require_better_than_chance(self) -> None:
        if self.is_chance:
            raise PoorJudgeError(
                f"The judge is no better than chance, so it gives no verdict. It {self}. Choose a "
                "stronger --judge, or give a --rubric that says what the voters want."
            )

    @property
    def _agrees(self) -> tuple[list[bool], list[bool]]:
        return [s >= _PASS_MARK for s in self.approved], [s < _PASS_MARK for s in self.rejected]


def to_grade(log: Sequence[LoggedReply], metric: Metric, max_calls: int) -> list[LoggedReply]:
    """The replies that a judge is measured on, one call each. None, if too few could tell.

    A rubric is tried without references, since having one would give the vote away. Without a
    rubric a judge needs one, so only replies that have a reference besides themselves will do.
    """
    if not metric.needs_judge:
        return []
    usable = [each for each in log if each.row.answers or not metric.needs_labels]
    most = min(_MOST, max(_FEWEST, max_calls // _CALLS_PER_REPLY))
    kinds = [[each for each in usable if each.is_approved is vote][:most] for vote in (True, False)]
    chosen = kinds[0] + kinds[1] if max(map(len, kinds)) >= _FEWEST else []
    if metric.needs_labels:
        return chosen
    return [replace(each, row=replace(each.row, answers=())) for each in chosen]


def measure(evaluator: Evaluator, replies: Sequence[LoggedReply]) -> Agreement:
    """A reply that gets no readable grade is left out."""
    assert evaluator.judge is not None
    session, judge = evaluator.session, evaluator.judge

    async def score(logged: LoggedReply) -> float:
        return await evaluator.score_text(logged.reply, logged.row, "check")

    try:
        wait = session.batches.begin(score, replies, judge.target.concurrency, [judge.gate])
        scores = list(zip(replies, wait(), strict=True))
    except LostError as error:
        raise StoppedError(str(error)) from error
    approved, rejected = (
        [score for each, score in scores if each.is_approved is vote and not math.isnan(score)]
        for vote in (True, False)
    )
    return Agreement(approved=approved, rejected=rejected)
