"""Drive a search against the target: every ask and tell goes through the ledger."""

import math
from dataclasses import asdict
from itertools import islice

import numpy as np

from presto_prompt._errors import InputError, StoppedError
from presto_prompt._run.budget import Amount, BudgetSpentError
from presto_prompt._run.candidates import Candidates
from presto_prompt._run.job import Job
from presto_prompt._run.paired import Arm
from presto_prompt._run.record import CurvePoint, StopReason
from presto_prompt._run.scoring import Scored, Scorer, explain_gaps
from presto_prompt._run.session import Session
from presto_prompt._run.shares import COST_MARGIN, Shares
from presto_prompt._run.workshop import RunWorkshop
from presto_prompt._search.base import Problem, Trial, within

_REPLIES_BEFORE_GIVING_UP = 16
_FEW_CALLS = 20  # An early loss says little about the rate.


class Searching:
    """A search, already told all that the ledger holds."""

    def __init__(
        self,
        job: Job,
        session: Session,
        scorer: Scorer,
        candidates: Candidates,
        shares: Shares,
        row_cost: float,
        workshop: RunWorkshop | None = None,
    ) -> None:
        self._job, self._session, self._scorer = job, session, scorer
        self._shares, self._row_cost = shares, row_cost
        self._per_row, self._workshop = scorer.calls_per_row, workshop
        self.candidates = candidates
        first = candidates.instructions[: len(candidates.instructions) - len(candidates.written)]
        longest, row = max(first, key=len, default=""), job.splits.search[0]
        self._worst_request = scorer.worst_request(job.template.render(longest, row), row)
        self.search = job.make_search(
            Problem(
                candidates=len(first),
                rows=len(job.splits.search),
                budget=shares.search,
                features=candidates.features,
                group=candidates.group,
                weights=np.array(scorer.metric.weights(job.splits.search)),
                seed=job.settings.seed,
                instructions=first,
                workshop=workshop,
            )
        )
        self.curve: list[CurvePoint] = []
        self._told, self._last_trial = 0, 1
        self._dead_rows: set[int] = set()
        asks, tells = session.ledger.events("ask"), session.ledger.events("tell")
        batches = [
            [Trial(t["candidate"], tuple(t["rows"]), t["soft_prompt"]) for t in ask] for ask in asks
        ]
        for trials, told in zip(batches, tells, strict=False):
            self._tell(trials, told)
        self._unfinished = batches[len(tells) :]

    def run(self) -> StopReason:
        """Ask, score, tell, until the search is done or only the final test's share is left."""
        session = self._session
        caps = [self._job.max_calls, self._job.settings.max_cost]
        if (closed := session.ledger.latest("closed")) and closed["caps"] == caps:
            return closed["reason"]
        session.begin("search", self._shares.search, self._told)
        try:
            while trials := self._ask():
                results = self._score(trials)
                told = {
                    "scores": [None if math.isnan(r.score) else r.score for r in results],
                    "outages": [r.gap == "outage" for r in results],
                    "calls": session.budget.logical().calls,
                }
                session.ledger.append("tell", told)
                self._tell(trials, told)
            reason = self._why_over()
        except BudgetSpentError as spent:
            if self.search.best() is None:
                raise
            reason = "max_cost" if spent.is_cost else "max_calls"
        finally:
            session.budget.kept = Amount(0, 0.0)
        if self.search.best() is None:
            raise InputError(
                self.why_nothing_was_written()
                or "The search ended before any instruction had a score. Raise --max-calls or "
                "--max-cost; if they are ample, check the method."
            )
        self._require_answers(0)
        session.ledger.append("closed", {"caps": caps, "reason": reason})
        return reason

    def why_nothing_was_written(self) -> str | None:
        """A sentence with the remedy, if a method that writes its candidates has added none."""
        if self._workshop is None or self._workshop.origins:
            return None
        if self._workshop.proposing is None:
            return "The white box wrote no new, usable instruction. Try another --whitebox."
        if self._workshop.proposing.short_of is not None:
            return (
                "The proposer's share of the caps paid for no new, usable instruction. "
                "Raise --max-calls or --max-cost, or choose a cheaper --proposer."
            )
        return "The proposer wrote no new, usable instruction. Try another --proposer."

    def _why_over(self) -> StopReason:
        """A cap, if another trial like the last would not have fitted."""
        left, cap = self._scores_left()
        problem = self.search.problem
        proposing = self._workshop.proposing if self._workshop else None
        if proposing and proposing.short_of:
            return "max_cost" if proposing.short_of.is_cost else "max_calls"
        if self._workshop is None and self._told >= problem.candidates * problem.rows:
            return "converged"
        return cap if min(left, problem.budget - self._told) < self._last_trial else "converged"

    def _ask(self) -> list[Trial]:
        self._session.budget.kept = self._test_share()
        if self._unfinished:
            return self._unfinished.pop()
        left, _ = self._scores_left()
        trials = self.search.ask(left) if left > 0 else []
        if self._workshop is not None:  # Its proposals may have used some of what was left.
            trials = within(self._scores_left()[0], trials)
        problem, count = self.search.problem, len(self.candidates.instructions)
        for trial in trials:
            known = 0 <= trial.candidate < count and len(trial.rows) > 0
            if not known or not all(0 <= row < problem.rows for row in trial.rows):
                raise InputError(
                    f"--method {self._job.method} asked for {trial}, which is no trial."
                )
        if trials:
            plain = [
                Trial(int(t.candidate), tuple(map(int, t.rows)), t.soft_prompt) for t in trials
            ]
            self._session.ledger.append("ask", list(map(asdict, plain)))
        return trials

    def _score(self, trials: list[Trial]) -> list[Scored]:
        rows, texts = self._job.splits.search, self.candidates.instructions
        wanted = [(trial.candidate, row) for trial in trials for row in trial.rows]
        cells = [
            Arm.of(self._scorer, self._job.template, texts[candidate]).cell(rows[row])
            for candidate, row in wanted
            if row not in self._dead_rows
        ]
        bought = iter(self._session.score(cells))
        dead = Scored(math.nan, None, "outage")
        results = [dead if row in self._dead_rows else next(bought) for _, row in wanted]

        lost = {row for (_, row), r in zip(wanted, results, strict=True) if r.gap == "outage"}
        if len(lost | self._dead_rows) > max(1, 0.2 * len(rows)):
            raise StoppedError("Many requests keep failing. Check the provider's status.")
        nothing_yet = all(math.isnan(r.score) for r in results) and self.search.best() is None
        if nothing_yet and self._told + len(results) >= min(8, self._shares.search):
            raise InputError(f"No row could be scored: {explain_gaps(results)}.")
        self._require_answers(_REPLIES_BEFORE_GIVING_UP)
        return results

    def _tell(self, trials: list[Trial], told: dict) -> None:
        scores = (math.nan if score is None else score for score in told["scores"])
        for trial in trials:
            self.search.tell(trial, list(islice(scores, len(trial.rows))))
        rows = [row for trial in trials for row in trial.rows]
        self._dead_rows |= {row for row, lost in zip(rows, told["outages"], strict=True) if lost}
        self._told, self._last_trial = self._told + len(rows), len(trials[-1].rows)
        if (best := self.search.best()) is not None:
            score = self.search.mean(best)
            self.curve.append({"calls": told["calls"], "candidate": best, "score": score})
            self._session.lead(self.candidates.instructions[best], score)

    def _require_answers(self, after: int) -> None:
        """Nothing but empty replies is a broken set-up. They are dropped, to be asked again."""
        ledger = self._session.ledger
        calls = [c for c in ledger.calls if c.role == "target" and c.key in ledger.replies]
        replies = [call for call in calls if call.reply and call.state != "discarded"]
        if len(replies) < after or any(call.reply and call.reply.text for call in replies):
            return
        outcomes = sorted({call.reply.outcome for call in replies if call.reply})
        for call in replies:
            call.state = "discarded"
            ledger.write(call)
        raise StoppedError(
            f"All {len(replies)} replies of {self._job.models.target.name} were empty "
            f"({', '.join(outcomes)}). Check the model, --params and --max-tokens."
        )

    def _scores_left(self) -> tuple[int, StopReason]:
        """In logical calls, so that a warm cache or a fault changes the bill and not the result."""
        budget, test_scores = self._session.budget, 2 * self._shares.test_rows
        used = budget.logical()
        calls = budget.cap.calls - self._shares.reserve - used.calls
        by_calls = min(calls // self._per_row - test_scores, budget.cap.calls - self._told)
        if math.isinf(budget.cap.cost) or not (row_cost := self._cost_of_a_row()):
            return by_calls, "max_calls"
        # One reservation's headroom serves the search and then the test.
        dollars = budget.cap.cost - self._test_share_cost() - used.cost - self._worst_request
        by_cost = int(dollars / row_cost) - self._shares.reserve // self._per_row
        return (by_cost, "max_cost") if by_cost < by_calls else (by_calls, "max_calls")

    def _test_share(self) -> Amount:
        """What the search may not touch, with room for calls lost at twice the rate seen so far."""
        ledger = self._session.ledger
        lost = sum(call.billed and call.state == "failed" for call in ledger.calls)
        calls = 2 * self._shares.test_rows * self._per_row
        spare = min(calls, math.ceil(calls * 2 * lost / (len(ledger.replies) + _FEW_CALLS)))
        dollars = min(spare * self._worst_request, self._session.budget.cap.cost / 5)
        return Amount(calls + spare, self._test_share_cost() + dollars)

    def _test_share_cost(self) -> float:
        return 2 * self._shares.test_rows * self._cost_of_a_row() * COST_MARGIN

    def _cost_of_a_row(self) -> float:
        used, proposed = map(self._session.budget.logical, (None, "proposer"))
        per_call = (used.cost - proposed.cost) / max(1, used.calls - proposed.calls)
        return max(self._row_cost, per_call * self._per_row)
