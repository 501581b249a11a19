"""A live search: the loop, with scores bought from the target under the caps."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from presto_prompt._calls.budget import BudgetSpentError
from presto_prompt._data.exemplars import class_numbers
from presto_prompt._errors import InputError, StoppedError
from presto_prompt._eval.evaluator import Rollout, explain_gaps
from presto_prompt._eval.preflight import Checked
from presto_prompt._eval.program import Prompt
from presto_prompt._history.candidates import FIRST_POOL, Candidate, Candidates
from presto_prompt._history.cleaning import cleaning_summary
from presto_prompt._history.history import History, pairs_of
from presto_prompt._run import writers
from presto_prompt._run.allocation import Allocation, SearchLimits
from presto_prompt._run.costs import expected_costs
from presto_prompt._run.job import Job
from presto_prompt._run.loop import Loop
from presto_prompt._run.record import StopReason
from presto_prompt._run.suspects import ask_about_doubts
from presto_prompt._search.base import Problem, Search
from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._writers.base import Material
from presto_prompt._writers.rounds import Rounds

_SCORES_PER_DOUBT = 20
_MOST_DEAD_ROWS = 0.2
_SCORES_BEFORE_GIVING_UP = 8


class LiveSearch:
    """Making one builds the pool, and restores all that the ledger holds."""

    def __init__(
        self,
        job: Job,
        checked: Checked,
        allocation: Allocation,
        folder: Path,
        baseline_cost: float | None,
    ) -> None:
        """`baseline_cost` is the dollars of a row, where the baseline runs on another model."""
        self._baseline_cost = baseline_cost
        self._job, self._evaluator, self._folder = job, checked.evaluator, folder
        self._session = session = checked.evaluator.session
        open_rows, roles = job.open_rows, job.learning.roles
        self._rows, self._budget = [open_rows[place] for place in roles.race], allocation.search
        doubted = len(job.learning.rows.doubts) if job.grow else 0
        self._for_doubts = min(doubted, self._budget // _SCORES_PER_DOUBT)
        answered = {row.key: row for row in checked.rows}
        exemplars = [answered.get(row.key, row) for row in job.splits.exemplars]
        seed = job.settings.seed
        material = Material(exemplars, self._rows, job.labels, seed, "format" in job.grow)

        self._proposer = self._workshop = None
        if job.models.proposer is not None:
            share = allocation.for_proposals
            self._proposer = writers.open_proposer(session, job.models.proposer, seed, share)
        self.pool = writers.open_pool(job, session, folder, material)
        self.history = History(Candidates(self._open_pool), self._make_search, session.ledger)
        self.limits = SearchLimits(
            allocation, session, self.history, self._worst_request, self._reply_costs
        )
        self._begun: list[Callable[[], list[Rollout]]] = []  # one for each pending batch
        if job.writes_with is not None:
            self._workshop = writers.make_workshop(
                job, session, self.history, material, self._proposer
            )
        self._rounds = Rounds(
            writers.make_writers(
                job,
                self._evaluator,
                folder,
                material,
                self.pool,
                self._proposer,
                allocation,
                self._score,
            ),
            job.composer,
            self._budget,
            self._scores_left,
            len(roles.learning),
            has_more=bool(job.grow or job.host) or job.trims,
            waits_for_the_search=job.trims,
        )
        self.history.restore()

    def run(self) -> StopReason:
        """Search and write by turns, until only the final test's share is left."""
        history, ledger, caps = self.history, self._session.ledger, self._job.caps
        if (closed := ledger.latest("closed")) and closed["caps"] == caps:
            return closed["reason"]
        if not history.candidates.rounds:
            self._write_first_round()
        method, overlaps = self._job.method, self._job.overlaps
        loop = Loop(history, self._race, self._scores_left, method, self._rounds, overlaps=overlaps)
        overlapping = self._session.batches.overlapping(self.limits.allocation.reserve)
        try:
            with self.limits.holding_test_share(), overlapping:
                self._show_progress()
                while loop.step():
                    self._show_progress()
                reason = self._why_over()
                if self._for_doubts:
                    ask_about_doubts(
                        self._job.learning.rows, history, self._evaluator, self._for_doubts
                    )
        except BudgetSpentError as spent:
            reason = "max_cost" if spent.is_cost else "max_calls"
            if history.leader is None:  # Lost calls have used up the search. The test must share.
                if not history.pending:
                    raise
                history.score_oldest(lambda pairs: self._begin(pairs)())
        if history.leader is None:
            raise InputError(
                self.why_nothing_was_written()
                or "The search ended before any instruction had a score. Raise --max-calls or "
                "--max-cost; if they are ample, check the method."
            )
        self._session.require_answers(self._job.models.target.name, 0)
        history.close(caps, reason)
        return reason

    def why_nothing_was_written(self) -> str | None:
        """A sentence with the remedy, if a method that writes its candidates has added none."""
        if self._workshop is None or len(self.history.candidates) > len(self._job.given):
            return None
        if self._proposer is None:
            return "The white box wrote no new, usable instruction. Try another --whitebox."
        if self._proposer.short_of is not None:
            return (
                "The proposer's share of the caps paid for no new, usable instruction. "
                "Raise --max-calls or --max-cost, or choose a cheaper --proposer."
            )
        return "The proposer wrote no new, usable instruction. Try another --proposer."

    def _write_first_round(self) -> None:
        first = self._rounds.gather(self.history).round
        health = f"{self.pool.health() if self.pool else ''} {cleaning_summary(first.cleaned)}"
        origins = {candidate.origin for candidate in first.candidates}
        is_useless = origins <= {"prompt", "addition"} and self._workshop is None
        can_change = self._job.trims or (self._job.learning.writes_rules and not self.pool)
        if is_useless and not can_change and (self.pool or "addition" not in origins):
            problem = f"The pool holds no instruction to try. {health.strip()}"
            if self._proposer is not None:
                problem += " Try another --proposer, or raise the caps."
            raise InputError(problem)
        if health.strip():
            self._session.observer.note(health.strip())
        self.history.add_round(first)

    def _make_search(self, history: History) -> Search:
        candidates, labels = history.candidates, self._job.composer.labels
        edits = {
            n: c.parent for n, c in enumerate(candidates) if c.is_edit and c.parent is not None
        }
        count = sum(len(round.candidates) for round in candidates.rounds)
        problem = Problem(
            candidates=count,
            rows=len(self._rows),
            budget=self._budget,
            features=candidates.features,
            group=candidates.group,
            weights=np.array(self._evaluator.metric.weights(self._rows)),
            classes=np.array(class_numbers(self._rows, labels)) if labels else None,
            seed=self._job.settings.seed,
            instructions=candidates.texts[:count],
            parents=edits,
            costs=self._costs(history),
            hints=candidates.hints(),
            workshop=self._workshop,
        )
        return self._job.make_search(problem)

    def _costs(self, history: History) -> list[float] | None:
        if self._job.trims:
            return expected_costs(history, self._job.models.target)
        return list(map(self._cost_in_a_tie, history.candidates)) if self._job.grow else None

    def _cost_in_a_tie(self, candidate: Candidate) -> float:
        """In a tie the shorter wins, unless it drops more of what the user's prompt demands."""
        lost = self._job.lost_obligations(candidate.instruction)
        return candidate.prompt.length + 2 * len(lost) * self._job.max_length

    def _score(self, pairs: Sequence[tuple[int, int]]) -> list[Rollout]:
        self.limits.update_test_share()
        return self._begin(pairs)()

    def _race(self, oldest: Sequence[tuple[int, int]]) -> list[Rollout]:
        """Every pending batch is under way while the oldest is awaited."""
        self.limits.update_test_share()
        self._begun += [self._begin(pairs_of(b)) for b in self.history.pending[len(self._begun) :]]
        return self._begun.pop(0)()

    def _begin(self, pairs: Sequence[tuple[int, int]]) -> Callable[[], list[Rollout]]:
        """Rows that keep failing are not asked again."""
        candidates, dead = self.history.candidates, set(self.history.dead_rows)
        alive = [(candidates[c].prompt, self._rows[r]) for c, r in pairs if r not in dead]
        wait = self._evaluator.begin(alive)

        def rollouts() -> list[Rollout]:
            bought = iter(wait())
            whole = [Rollout("outage") if row in dead else next(bought) for _, row in pairs]
            self._require_a_point(pairs, whole)
            return whole

        return rollouts

    def _require_a_point(self, pairs: Sequence[tuple[int, int]], rollouts: list[Rollout]) -> None:
        """Stops if there is no point in going on."""
        history, dead = self.history, self.history.dead_rows
        lost = {row for (_, row), r in zip(pairs, rollouts, strict=True) if r.gap == "outage"}
        if len(lost | dead) > max(1, _MOST_DEAD_ROWS * len(self._rows)):
            raise StoppedError("Many requests keep failing. Check the provider's status.")
        is_enough = history.told + len(pairs) >= min(_SCORES_BEFORE_GIVING_UP, self._budget)
        if is_enough and all(rollout.gap for rollout in rollouts) and history.leader is None:
            raise InputError(f"No row could be scored: {explain_gaps(rollouts)}.")
        self._session.require_answers(self._job.models.target.name)

    def _scores_left(self) -> int:
        return self.limits.scores_left()[0] - self._for_doubts

    def _worst_request(self) -> float:
        prompts = (candidate.prompt for candidate in self.history.candidates)
        longest = max(prompts, key=lambda prompt: prompt.length, default=Prompt(""))
        return self._evaluator.worst_cost(longest, self._rows[0])

    def _reply_costs(self) -> list[float | None]:
        history = self.history
        baseline = None if self._job.template.rule == "none" else 0
        usages = map(history.usage_of, (baseline, history.leader))
        own, leaders = (usage.cost if usage else None for usage in usages)
        return [own if self._baseline_cost is None else self._baseline_cost, leaders]

    def _open_pool(self, file: str) -> Pool:
        return self.pool if self.pool and file == FIRST_POOL else Pool.load(self._folder / file)

    def _show_progress(self) -> None:
        self._session.begin("search", self._budget, self.history.spent)
        self.history.show_leader(self._session)

    def _why_over(self) -> StopReason:
        """A cap, if another trial like the last would not have fitted."""
        history = self.history
        left, cap = self.limits.scores_left()
        if self._workshop and self._proposer and self._proposer.short_of:
            return "max_cost" if self._proposer.short_of.is_cost else "max_calls"
        every_score = math.inf if self._workshop else len(history.candidates) * len(self._rows)
        if history.told >= every_score:
            return "converged"
        last_trial = len(history.trials[-1][0].rows) if history.trials else 1
        return (
            cap
            if min(left - self._for_doubts, self._budget - history.spent) < last_trial
            else "converged"
        )
