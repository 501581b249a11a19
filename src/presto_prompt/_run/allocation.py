"""Divide the caps between the first check, the search and the final test."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from presto_prompt._calls.budget import Amount
from presto_prompt._calls.recheck import PROBES
from presto_prompt._calls.session import Session
from presto_prompt._errors import InputError
from presto_prompt._history.history import History
from presto_prompt._run.record import StopReason

_COST_MARGIN = 1.25  # On the expected cost of the final test.
_PROPOSER_PART = 0.25
FEWEST_TEST_ROWS = 4
_MOST_HELD_FOR_THE_TEST = 0.6  # of the dollars
_FEWEST_SEARCH_SCORES = 8
_SCORES_PER_CANDIDATE = 8
_MOST_IN_FLIGHT = 32
_FEW_CALLS = 20  # An early loss says little about the rate.
_NOTHING = Amount(0, 0.0)


class LowCapError(InputError):
    def __init__(self, flag: str, needed: str) -> None:
        super().__init__(
            f"{flag} is too little to compare instructions and then test the winner. "
            f"The least that works is {needed}, and ten times as much works better."
        )
        self.needed = needed


@dataclass(frozen=True)
class Demand:
    """What a job could use, and its caps."""

    cap: Amount
    calls_per_row: int
    check_calls: int
    test_rows: int
    most_scores: int | None  # known only if no candidate is written
    is_billed: bool  # whether a request that is lost may have cost something
    searches: int = 1  # one for each fold, and one on all the open rows


@dataclass(frozen=True)
class Turn:
    """Where a search begins. It shares what is left equally with those that follow it."""

    searches: int = 1  # this one and those
    used: Amount = _NOTHING
    proposed: Amount = _NOTHING  # the proposer's part of that

    def for_later(self, free: float) -> float:
        return max(0, free) * (1 - 1 / self.searches)


@dataclass(frozen=True)
class Allocation:
    """`search` counts one search's scores. `reserve` is for calls that a kill loses or adds."""

    demand: Demand
    row_cost: float
    search: int
    test_rows: int
    reserve: int
    turn: Turn = field(default_factory=Turn)

    @property
    def for_proposals(self) -> Amount:
        """The most that proposals may take out of the search's share. The rest buys scores.

        It is a quarter, or in dollars all that the scores will not need, if that is more.
        """
        demand, row = self.demand, self.row_cost * _COST_MARGIN
        calls = int(_PROPOSER_PART * self.search * demand.calls_per_row)
        dollars = demand.cap.cost - row * (2 * self.test_rows + demand.check_calls + self.reserve)
        dollars /= demand.searches
        dollars = max(_PROPOSER_PART * dollars, dollars - row * self.search)
        return Amount(self.turn.proposed.calls + calls, self.turn.proposed.cost + dollars)

    @property
    def most_candidates(self) -> int:
        """About how many candidates the search can score."""
        return max(_FEWEST_SEARCH_SCORES, self.search // _SCORES_PER_CANDIDATE)


def allocate(demand: Demand, row_cost: float, headroom: float = 0) -> Allocation:
    """The test is served first, with as many of its rows as half the budget covers.

    A test of folds gets them all.
    `headroom` is the dollars that one request reserves, which must be free until the last.
    """
    cap, calls = demand.cap, demand.cap.calls
    per_call = row_cost * _COST_MARGIN / demand.calls_per_row
    if cap.cost < math.inf and per_call:
        calls = min(calls, int((cap.cost - headroom) / per_call))
    if allocation := _divide(demand, row_cost, calls):
        return allocation
    least = next(more for more in itertools.count() if _divide(demand, row_cost, more))
    flag, needed = f"--max-calls {cap.calls}", f"{least} calls"
    if calls < cap.calls:
        flag = f"--max-cost {cap.cost:g}"
        needed = f"about ${1.1 * (headroom + least * per_call):.2g}"
    raise LowCapError(flag, needed)


def _divide(demand: Demand, row_cost: float, calls: int) -> Allocation | None:
    reserve = min(_MOST_IN_FLIGHT + PROBES, calls // 10) if demand.is_billed else 0
    scores = (calls - reserve - demand.check_calls) // demand.calls_per_row
    useful = scores if demand.most_scores is None else demand.most_scores
    test_rows = min(demand.test_rows, max(scores // 4, (scores - useful) // 2, FEWEST_TEST_ROWS))
    test_rows = demand.test_rows if demand.searches > 1 else test_rows
    if (search := (scores - 2 * test_rows) // demand.searches) < _FEWEST_SEARCH_SCORES:
        return None
    return Allocation(demand, row_cost, min(useful, search), test_rows, reserve)


@dataclass(frozen=True)
class SearchLimits:
    """How much the search may still use, once the final test has its share.

    `worst_request` gives the dollars that the dearest candidate's request reserves, and
    `reply_costs` those of the target's replies to the baseline and to the leader, where known.
    """

    allocation: Allocation
    session: Session
    history: History
    worst_request: Callable[[], float]
    reply_costs: Callable[[], Sequence[float | None]]

    def scores_left(self) -> tuple[int, StopReason]:
        """In logical calls, so that a warm cache or a fault changes the bill and not the result.

        A pending score counts at the most that it could cost.
        """
        allocation, budget = self.allocation, self.session.budget
        used, per_row = self._used(), allocation.demand.calls_per_row
        told, pending = self.history.told, self.history.asked - self.history.told
        calls = budget.cap.calls - allocation.reserve - 2 * allocation.test_rows * per_row
        calls -= int((turn := allocation.turn).for_later(calls - turn.used.calls))
        by_calls = min((calls - used.calls) // per_row, budget.cap.calls - told)
        by_calls -= pending
        if math.isinf(budget.cap.cost) or not (row_cost := self._cost_of_a_row()):
            return by_calls, "max_calls"
        # One reservation's headroom serves the search and then the test.
        worst, spare = self.worst_request(), allocation.reserve // per_row
        dollars = budget.cap.cost - self._test_share_cost() - worst
        dollars -= turn.for_later(dollars - turn.used.cost - spare * row_cost)
        by_cost = int((dollars - used.cost - worst * pending * per_row) / row_cost) - spare
        return (by_cost, "max_cost") if by_cost < by_calls else (by_calls, "max_calls")

    def test_rows_left(self) -> int:
        """How many rows the caps can still test, with all that the search did not use."""
        allocation, budget = self.allocation, self.session.budget
        used, per_row = budget.logical(), 2 * allocation.demand.calls_per_row
        rows = (budget.cap.calls - allocation.reserve - used.calls) // per_row
        if budget.cap.cost < math.inf and (row_cost := self._cost_of_a_test_row()):
            rows = min(rows, int((budget.cap.cost - used.cost - self.worst_request()) / row_cost))
        return max(0, rows)

    @contextmanager
    def holding_test_share(self) -> Iterator[None]:
        """No request may touch it inside the block."""
        self.update_test_share()
        try:
            yield
        finally:
            self.session.budget.kept = _NOTHING

    def update_test_share(self) -> None:
        """It has room for calls that are lost at twice the rate seen so far."""
        ledger, budget = self.session.ledger, self.session.budget
        lost = sum(call.billed and call.state == "failed" for call in ledger.calls)
        calls = 2 * self.allocation.test_rows * self.allocation.demand.calls_per_row
        spare = min(calls, math.ceil(calls * 2 * lost / (len(ledger.replies) + _FEW_CALLS)))
        dollars = min(spare * self.worst_request(), budget.cap.cost / 5)
        budget.kept = Amount(calls + spare, self._test_share_cost() + dollars)

    def _used(self, role: str | None = None) -> Amount:
        return self.session.budget.logical(role, without=self.history.early_replies())

    def _test_share_cost(self) -> float:
        dollars = self.allocation.test_rows * self._cost_of_a_test_row()
        return min(dollars, _MOST_HELD_FOR_THE_TEST * self.session.budget.cap.cost)

    def _cost_of_a_test_row(self) -> float:
        """Both sides, each at its own price."""
        judged = self._used("judge")
        grade = judged.cost / max(1, judged.calls)
        sides = (
            self._cost_of_a_row() if cost is None else cost + grade for cost in self.reply_costs()
        )
        return _COST_MARGIN * sum(sides)

    def _cost_of_a_row(self) -> float:
        used, proposed = map(self._used, (None, "proposer"))
        per_call = (used.cost - proposed.cost) / max(1, used.calls - proposed.calls)
        return max(self.allocation.row_cost, per_call * self.allocation.demand.calls_per_row)
