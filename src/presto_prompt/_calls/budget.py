"""The hard caps. Each request's worst case is reserved, in the ledger, before it is sent."""

import asyncio
import math
from collections.abc import Callable, Collection
from dataclasses import astuple, dataclass, replace

from presto_prompt._calls.ledger import Call, Ledger
from presto_prompt._errors import CapReachedError


class BudgetSpentError(CapReachedError):
    """The next request could pass a cap."""

    def __init__(self, cap: str) -> None:
        super().__init__(f"The next request could pass {cap}. Raise it to go on.")
        self.is_cost = "cost" in cap


@dataclass(frozen=True)
class Amount:
    """Calls and dollars. A cap with no limit on dollars has an infinite cost."""

    calls: int
    cost: float = math.inf


class Budget:
    """`kept` is the final test's share, which requests may not touch while it is set."""

    def __init__(self, ledger: Ledger, cap: Amount) -> None:
        self._ledger, self.cap = ledger, cap
        self.kept = Amount(0, 0.0)
        self.settled = self.billed()
        """`billed()` without the requests in flight, kept up as a running sum."""
        self._in_flight: dict[int | None, float] = {}
        self._changed = asyncio.Event()

    def billed(self) -> Amount:
        """What the provider may have charged: replies, and requests that got no answer."""
        return _total([call for call in self._ledger.calls if call.billed])

    def logical(self, role: str | None = None, without: Collection[str] = ()) -> Amount:
        """What the replies in hand cost with no cache and no fault. The search plans on it."""
        in_hand = self._ledger.replies
        calls = (c for c in self._ledger.calls if c.key in in_hand and c.key not in without)
        calls = (c for c in calls if c.state != "discarded")
        replies = {c.key: c.reply for c in calls if c.reply and role in (None, c.role)}
        return Amount(len(replies), math.fsum(reply.cost or 0 for reply in replies.values()))

    def put_prices(self, role: str, price: Callable[[int, int], float | None]) -> None:
        """Calls made with no known price count once there is one; a lost one as the dearest."""
        if price(1, 1) is None:
            return
        calls = [call for call in self._ledger.calls if call.role == role]
        for call in calls:
            if call.reply and call.reply.cost is None:
                cost = price(call.reply.input_tokens, call.reply.output_tokens)
                call.reply, call.cost = replace(call.reply, cost=cost), cost if call.billed else 0.0
                self._ledger.write(call)
        dearest = max((call.cost or 0 for call in calls), default=0.0)
        for call in calls:
            if call.cost is None:
                call.cost = dearest
                self._ledger.write(call)
        self.settled = self.billed()

    async def reserve(self, call: Call, *, billed_if_lost: bool) -> None:
        """Wait until the call fits, since requests in flight may settle for less."""
        cost = call.cost or 0
        while (cap := self._cap_passed_by(cost, self.settled)) or (
            billed_if_lost and self._risks_too_much(cost)
        ):
            if cap and not self._in_flight:
                self._record_shortfall(cost)
                raise BudgetSpentError(cap)
            self._changed.clear()
            await self._changed.wait()
        call.billed = billed_if_lost
        self._ledger.write(call)
        self._in_flight[call.id] = call.cost or 0

    def settle(self, call: Call, state: str, *, billed: bool, cost: float | None) -> None:
        del self._in_flight[call.id]
        call.state, call.billed, call.cost = state, billed, cost if billed else 0.0
        self.settled = Amount(self.settled.calls + billed, self.settled.cost + (call.cost or 0))
        self._changed.set()
        self._ledger.write(call)

    def shortfall(self) -> Amount | None:
        """The lost calls, if these caps have refused a request that would have fitted otherwise."""
        found = (lost for cap, lost in self._ledger.events("shortfall") if Amount(*cap) == self.cap)
        return next((Amount(*lost) for lost in found), None)

    def _record_shortfall(self, cost: float) -> None:
        billed = [call for call in self._ledger.calls if call.billed]
        lost = _total([call for call in billed if call.reply is None])
        used = _total([call for call in billed if call.state == "answered"])
        if lost.calls and not self._cap_passed_by(cost, used) and not self.shortfall():
            self._ledger.append("shortfall", [astuple(self.cap), astuple(lost)])

    def _risks_too_much(self, cost: float) -> bool:
        """A kill loses what is in flight, so that is held to half of what the caps have left."""
        calls = self.cap.calls - self.kept.calls - self.settled.calls
        dollars = self.cap.cost - self.kept.cost - self.settled.cost
        at_risk = len(self._in_flight) + 1, sum(self._in_flight.values()) + cost
        return bool(self._in_flight) and (2 * at_risk[0] > calls or 2 * at_risk[1] > dollars)

    def _cap_passed_by(self, cost: float, spent: Amount) -> str | None:
        if spent.calls + len(self._in_flight) + 1 + self.kept.calls > self.cap.calls:
            return f"--max-calls {self.cap.calls}"
        reserved = sum(self._in_flight.values())
        if spent.cost + reserved + cost + self.kept.cost > self.cap.cost:
            return f"--max-cost {self.cap.cost:g}"
        return None


def _total(calls: list[Call]) -> Amount:
    return Amount(len(calls), math.fsum(call.cost or 0 for call in calls))
