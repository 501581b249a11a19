"""Get a model's reply: from the ledger, from the cache, or paid for, with retries."""

import asyncio
import itertools
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from presto_prompt._calls.budget import Budget, BudgetSpentError
from presto_prompt._calls.cache import Cache
from presto_prompt._calls.gate import Gate
from presto_prompt._calls.ledger import Call, Ledger
from presto_prompt._calls.pace import Pace
from presto_prompt._calls.progress import Phase
from presto_prompt._calls.recheck import PROBES, Recheck
from presto_prompt._calls.samples import Samples
from presto_prompt._calls.warming import Warming
from presto_prompt._errors import InputError, StoppedError
from presto_prompt._hashing import digest
from presto_prompt._models import vision
from presto_prompt._models.base import CallError, Reply, Request, Target
from presto_prompt._models.prices import CACHE_WRITE_SURCHARGE

_ATTEMPTS = 10
_STREAK_OF_DOUBT = 6
_STREAK_OF_REFUSALS = 8
_FRESH_PHASES = ("test", "evaluate")  # These must see a model that has drifted.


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
    callers: list["Caller"] = field(default_factory=list)
    rechecking: asyncio.Lock = field(default_factory=asyncio.Lock)


class Caller:
    def __init__(self, target: Target, role: str, accounts: Accounts, *, rechecks: bool) -> None:
        """With `rechecks`, stored replies are used only once a few have been asked again."""
        place = len(accounts.callers)  # It tells apart the run's models that have no identity.
        self.target, self._role, self._accounts = target, role, accounts
        self.gate = Gate(target.concurrency, accounts.patience)
        self._identity, self._place = target.identity(), place
        # A ledger of an earlier release may know the model by a name that the cache must not.
        self._older_name = accounts.ledger.latest(f"identity:{digest(self._identity)}")
        self._buying: dict[str, asyncio.Lock] = {}
        self.known_good: Request | None = None
        """A request that should work: the latest that has, or one that the check suggests."""
        self._doubting = False
        self._refused: list[str] = []
        accounts.budget.put_prices(role, target.price)
        paid = (call for call in accounts.ledger.calls if call.reply and call.role == role)
        self._dearest = max((call.cost or 0 for call in paid), default=0.0)
        self._model = digest(self._identity or place)
        self._adapted_event = f"adaptations:{role}:{self._model}"
        target.restore(accounts.ledger.latest(self._adapted_event) or {})
        self._adaptations = target.adaptations()
        self._warming = Warming()
        self._limit_event = f"limit:{role}:{self._model}"
        self.raised_limits: list[int] = accounts.ledger.events(self._limit_event)
        """Each limit on a reply's length that the model's thoughts have called for, in order."""
        self._samples = Samples(accounts.ledger, role, self._model)
        # A resumed run's models share the probes.
        others = {call.role for call in accounts.ledger.calls} - {role}
        share = max(1, PROBES - len(others)) if role == "target" else 1
        self._has_changed: bool | None = None
        self.unchecked: Exception | None = None
        """What kept `has_changed` from finding out."""
        self._ledger_probes = share if rechecks else 0
        self._of_cache = Recheck((PROBES if role == "target" else 2) if rechecks else 0)
        self._to_weigh: list[tuple[Request, Reply, Reply]] = []

    def key(self, request: Request) -> str:
        """The request's name in the ledger and the cache."""
        return digest([self._older_name or self._identity or self._place, request.to_json()])

    async def reply(self, request: Request, phase: Phase, key: str | None = None) -> Reply:
        """The same request is answered once in a run, however often and whenever it is asked."""
        ledger, cache = self._accounts.ledger, self._accounts.cache
        key = key or self.key(request)
        cacheable = self._uses_cache(phase)
        async with self._buying.setdefault(key, asyncio.Lock()):
            cached = cache.get(self._model, key) if cacheable else None
            if (reply := ledger.replies.get(key)) is not None:
                self._samples.add_replayed(key, request)
            else:
                for caller in self._accounts.callers:
                    await caller.require_unchanged()
                if (reply := ledger.inherited.get(key)) is not None:
                    ledger.write(Call(key, phase, self._role, "cached", False, 0.0, reply))
                elif cached and phase != "check":
                    reply = await self._from_cache(request, key, phase, cached)
                if reply is None:
                    reply = await self._buy(request, key, phase)
                    await self._count_refusal(key, reply, phase)
                    if cacheable and reply.text:
                        cache.put(self._model, key, reply)
                self._samples.add(key, request, reply)
            if cached and phase == "check":
                self._to_weigh.append((request, cached, reply))
        if not reply.answered_with_error:
            self.known_good = request
            self.target.trust_parameters()
        return reply

    def has_reply(self, request: Request, phase: Phase | None) -> bool:
        """Whether the ledger, or in this phase the cache, holds one."""
        key, ledger = self.key(request), self._accounts.ledger
        if key in ledger.replies or key in ledger.inherited:
            return True
        may_be_cached = phase not in (None, "check") and self._uses_cache(phase)
        return may_be_cached and self._accounts.cache.get(self._model, key) is not None

    def stored(self, key: str) -> Reply:
        """The reply that the ledger holds. Raises `LostError` if it has none."""
        if (reply := self._accounts.ledger.replies.get(key)) is None:
            raise LostError("The reply was never bought.")
        return reply

    async def has_changed(self) -> bool:
        """Whether the model now contradicts the replies that it gave to an earlier process."""
        if self._has_changed is None:
            async with self._accounts.rechecking:
                if self._has_changed is None:
                    self._has_changed = await self._recheck_ledger()
        return self._has_changed

    async def require_unchanged(self) -> None:
        """Raise `InputError` if the model has changed, so that a run never mixes two."""
        if await self.has_changed():
            raise InputError(
                f"The {self._role} {self.target.name} has changed since this run began: asked the "
                "same again, it keeps giving other replies. Put it back as it was, or start a new "
                "run with another --out."
            )

    def forget_earlier(self) -> None:
        """Discard the ledger's replies, so that the run can go on with a changed model."""
        self._accounts.ledger.discard(set(self._accounts.ledger.replies))
        self._has_changed = False

    def raise_limit(self, limit: int) -> None:
        if limit > max(self.raised_limits, default=0):
            self.raised_limits.append(limit)
            self._accounts.ledger.append(self._limit_event, limit)

    def worst_cost(self, request: Request) -> float | None:
        """A token is at least one byte, so the request's bytes bound the tokens of its text."""
        body = [request.messages, self.target.parameters(request.max_tokens)]
        body += [request.tools] if request.tools else []
        size = len(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
        size += vision.most_tokens(self.target.name, request.messages)
        price = self.target.price(size, request.max_tokens + self.target.thinking_budget)
        return None if price is None else max(price * CACHE_WRITE_SURCHARGE, self._dearest)

    def _uses_cache(self, phase: Phase | None) -> bool:
        return self._identity is not None and not self._older_name and phase not in _FRESH_PHASES

    async def _recheck_ledger(self) -> bool:
        recheck, samples = Recheck(self._ledger_probes), self._samples.earlier()
        try:
            for number, (request, stored) in enumerate(itertools.cycle(samples)):
                if not recheck.is_open or (number >= len(samples) and recheck.doubt <= 0):
                    break
                ask = partial(self._probe, request)
                await recheck.weigh(stored.text, await ask(), ask)
        except (LostError, BudgetSpentError) as error:
            self.unchecked = error if recheck.doubt >= 0 else None
            return recheck.looks_changed
        return recheck.has_changed

    async def _from_cache(
        self, request: Request, key: str, phase: Phase, cached: Reply
    ) -> Reply | None:
        """The cached reply, or a fresh one to compare it with. None if it must not be used."""
        recheck = self._of_cache
        async with self._accounts.rechecking:
            await self._weigh_cached()
            if recheck.is_open and not request.temperature:
                reply = await self._buy(request, key, phase)
                self._to_weigh.append((request, cached, reply))
                await self._weigh_cached()
                return reply
        if recheck.has_changed or (recheck.is_open and recheck.doubt > 0):
            return None
        self._accounts.ledger.write(Call(key, phase, self._role, "cached", False, 0.0, cached))
        return cached

    async def _weigh_cached(self) -> None:
        recheck = self._of_cache
        while self._to_weigh and recheck.is_open:
            request, cached, fresh = self._to_weigh.pop(0)
            with suppress(LostError, BudgetSpentError):
                await recheck.weigh(cached.text, fresh.text, partial(self._probe, request))
            if recheck.has_changed:
                self._accounts.cache.forget(self._model)
                self._accounts.note(f"{self.target.name} has changed: its cache starts afresh.")

    async def _probe(self, request: Request) -> str:
        """Ask a stored request again. The search never sees the reply."""
        self.target.trust_parameters()
        if (reply := await self._buy(request, None, "check")).answered_with_error:
            raise LostError(reply.detail)
        return reply.text

    async def _buy(self, request: Request, key: str | None, phase: Phase) -> Reply:
        failures, successes_before = 0, self.gate.successes
        entry = self.target.cache_entry(request)
        while True:
            try:
                async with self._warming.of(entry):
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
                self._accounts.pace.add(self._role, seconds := clock() - sent)
            except CallError as error:
                budget.settle(call, "failed", billed=error.spent, cost=call.cost)
                self._classify(error, entered)
                raise
            except BaseException:
                budget.settle(call, "reserved", billed=self.target.billed, cost=call.cost)
                raise
            if reply.cost is None and call.cost is not None:
                reply = replace(reply, cost=call.cost)
            if reply.seconds is None and not reply.answered_with_error:
                reply = replace(reply, seconds=seconds)
            call.reply = reply
            state = "answered" if key else "discarded"
            # No reserve is kept for a free model, so only replies that the run uses may count.
            counts = not reply.answered_with_error and (self.target.billed or key is not None)
            budget.settle(call, state, billed=counts, cost=reply.cost)
            self._dearest = max(self._dearest, reply.cost or 0)
            self.gate.succeeded()
            self._keep_adaptations()
            return reply

    def _classify(self, error: CallError, entered: float) -> None:
        if error.kind == "invalid":
            raise InputError(str(error)) from error
        if error.kind == "denied":
            raise StoppedError(str(error)) from error
        if error.kind in ("transient", "throttled"):
            self.gate.failed(error, entered)
        elif error.kind == "adapted":
            self._keep_adaptations()

    def _keep_adaptations(self) -> None:
        if (adaptations := self.target.adaptations()) != self._adaptations:
            self._accounts.ledger.append(self._adapted_event, adaptations)
            for name in adaptations.keys() - self._adaptations.keys():
                self._accounts.note(adaptations[name])
            self._adaptations = adaptations
