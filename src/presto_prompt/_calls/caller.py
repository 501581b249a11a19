"""Get a model's reply: from the ledger, from the cache, or paid for, with retries."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from presto_prompt._calls.budget import Budget
from presto_prompt._calls.cache import Cache
from presto_prompt._calls.gate import Gate
from presto_prompt._calls.ledger import Call, Ledger
from presto_prompt._calls.pace import Pace
from presto_prompt._calls.progress import Phase
from presto_prompt._errors import InputError, StoppedError
from presto_prompt._hashing import digest
from presto_prompt._models.base import CallError, Reply, Request, Target

_ATTEMPTS = 10
_STREAK_OF_DOUBT = 6
_STREAK_OF_REFUSALS = 8
_FRESH_PHASES = ("test", "evaluate")  # These must see a model that has drifted.
_SURCHARGE = 1.25  # Some providers bill more for tokens that they write to their own cache.


class LostError(Exception):
    """One request keeps failing while others succeed. Its row has no score."""


@dataclass(frozen=True)
class Accounts:
    """What all of a run's callers share."""

    ledger: Ledger
    cache: Cache
    budget: Budget
    patience: float
    note: Callable[[str], None]
    pace: Pace


class Caller:
    def __init__(self, target: Target, role: str, place: int, accounts: Accounts) -> None:
        """`place` tells apart the run's models that have no identity."""
        self.target, self._role, self._accounts = target, role, accounts
        self.gate = Gate(target.concurrency, accounts.patience)
        self._identity, self._place = target.identity(), place
        self._buying: dict[str, asyncio.Lock] = {}
        self.known_good: Request | None = None
        """A request that should work: the latest that has, or one that the check suggests."""
        self._doubting = False
        self._refused: list[str] = []
        accounts.budget.put_prices(role, target.price)
        paid = (call for call in accounts.ledger.calls if call.reply and call.role == role)
        self._dearest = max((call.cost or 0 for call in paid), default=0.0)
        self._adapted_event = f"adaptations:{role}:{digest(self._identity or place)}"
        target.restore(accounts.ledger.latest(self._adapted_event) or {})
        self._adaptations = target.adaptations()

    def key(self, request: Request) -> str:
        """The request's name in the ledger and the cache."""
        return digest([self._identity or self._place, request.to_json()])

    async def reply(self, request: Request, phase: Phase, key: str | None = None) -> Reply:
        """The same request is answered once in a run, however often and whenever it is asked."""
        ledger, cache = self._accounts.ledger, self._accounts.cache
        key = key or self.key(request)
        cacheable = self._identity is not None and phase not in _FRESH_PHASES
        async with self._buying.setdefault(key, asyncio.Lock()):
            if key in ledger.replies:
                reply = ledger.replies[key]
            elif cacheable and phase != "check" and (cached := cache.get(key)):
                reply = cached
                ledger.write(Call(key, phase, self._role, "cached", False, 0.0, reply))
            else:
                reply = await self._buy(request, key, phase)
                await self._count_refusal(key, reply, phase)
                if cacheable and reply.text:
                    cache.put(key, reply)
        if not reply.answered_with_error:
            self.known_good = request
            self.target.trust_parameters()
        return reply

    def stored(self, key: str) -> Reply:
        """The reply that the ledger holds. Raises `LostError` if it has none."""
        if (reply := self._accounts.ledger.replies.get(key)) is None:
            raise LostError("The reply was never bought.")
        return reply

    def worst_cost(self, request: Request) -> float | None:
        """A token is at least one byte, so the request's bytes bound its input tokens."""
        body = [request.messages, self.target.parameters(request.max_tokens)]
        body += [request.tools] if request.tools else []
        size = len(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
        price = self.target.price(size, request.max_tokens)
        return None if price is None else max(price * _SURCHARGE, self._dearest)

    async def _buy(self, request: Request, key: str, phase: Phase) -> Reply:
        failures, successes_before = 0, self.gate.successes
        while True:
            try:
                return await self._send(request, key, phase)
            except CallError as error:
                failures += error.kind == "transient"
                if failures >= _ATTEMPTS and self.gate.successes > successes_before:
                    raise LostError(str(error)) from error
            if failures and self.gate.streak >= _STREAK_OF_DOUBT:
                await self._ask_whether_down(phase)

    async def _count_refusal(self, key: str, reply: Reply, phase: Phase) -> None:
        """After many in a row, a request that has worked shows whether the server has changed."""
        is_refusal = reply.answered_with_error and reply.outcome == "rejected"
        self._refused = [*self._refused, key] if is_refusal else []
        if len(self._refused) != _STREAK_OF_REFUSALS or self.known_good is None:
            return
        with suppress(CallError):
            if (await self._send(self.known_good, None, phase)).outcome == "rejected":
                self._accounts.ledger.discard(self._refused)
                raise StoppedError(
                    f"{self.target.name} now refuses requests that it has answered before "
                    f"({reply.detail}). Check the server and your account."
                )

    async def _ask_whether_down(self, phase: Phase) -> None:
        """Repeat a request that has worked, to tell an outage from one row that always fails."""
        if self.known_good is None or self._doubting:
            return
        self._doubting = True
        try:
            await self._send(self.known_good, None, phase)
        except CallError:
            pass
        finally:
            self._doubting = False

    async def _send(self, request: Request, key: str | None, phase: Phase) -> Reply:
        """One attempt. A `CallError` that comes out of it is worth another."""
        budget = self._accounts.budget
        async with self.gate.enter() as entered:
            call = Call(key or "", phase, self._role, "reserved", True, self.worst_cost(request))
            await budget.reserve(call, billed_if_lost=self.target.billed)
            try:
                if self.gate.error is not None:
                    raise CallError("The run is stopping.", "unsent")
                sent = (clock := asyncio.get_running_loop().time)()
                reply = await self.target.complete(request)
                self._accounts.pace.add(self._role, clock() - sent)
            except CallError as error:
                budget.settle(call, "failed", billed=error.spent, cost=call.cost)
                self._classify(error, entered)
                raise
            except BaseException:
                budget.settle(call, "reserved", billed=self.target.billed, cost=call.cost)
                raise
            if reply.cost is None and call.cost is not None:
                reply = replace(reply, cost=call.cost)
            call.reply = reply
            state = "answered" if key else "discarded"
            budget.settle(call, state, billed=not reply.answered_with_error, cost=reply.cost)
            self._dearest = max(self._dearest, reply.cost or 0)
            self.gate.succeeded()
            return reply

    def _classify(self, error: CallError, entered: float) -> None:
        if error.kind == "invalid":
            raise InputError(str(error)) from error
        if error.kind == "denied":
            raise StoppedError(str(error)) from error
        if error.kind in ("transient", "throttled"):
            self.gate.failed(error, entered)
        elif error.kind == "adapted" and self.target.adaptations() != self._adaptations:
            self._adaptations = self.target.adaptations()
            self._accounts.ledger.append(self._adapted_event, self._adaptations)
            self._accounts.note(str(error))
