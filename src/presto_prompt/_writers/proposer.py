"""Buy the proposer's samples, within its share of the caps."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from presto_prompt._calls.budget import Amount, BudgetSpentError
from presto_prompt._calls.caller import Caller, LostError
from presto_prompt._calls.session import Session
from presto_prompt._hashing import digest
from presto_prompt._messages import IMAGE, Message
from presto_prompt._models.base import CallError, Reply, Request, Target
from presto_prompt._task.rows import MOST_IMAGES

_SAMPLES_PER_SEED = 2**32
_MOST_UNPAID = 10_000  # A method that asks on after so many empty replies would never stop.


class Volunteer(Target):
    """A function target that is asked to write. It may be a whole app, which fails at that."""

    def __init__(self, function: Target) -> None:
        self._function, self.name, self.concurrency = function, function.name, function.concurrency
        self.takes_images = function.takes_images

    def identity(self) -> None:
        """A function's replies are never cached."""

    def fingerprint(self) -> object:
        return self._function.fingerprint()

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._function.price(input_tokens, output_tokens)

    async def complete(self, request: Request) -> Reply:
        try:
            return await self._function.complete(request)
        except CallError:
            return Reply("", "empty")

    async def close(self) -> None:
        await self._function.close()


class Proposer:
    """`share` bounds the proposer's replies, cached ones too; chats beyond it get empty ones.

    `thinking_tokens` is added to every reply limit, for a model that reasons first. Unless it
    `sees`, it gets a word in place of each image.
    """

    def __init__(
        self,
        session: Session,
        caller: Caller,
        seed: int,
        share: Amount | None = None,
        thinking_tokens: int = 0,
        sees: bool = False,
    ) -> None:
        self._session, self._caller, self._seed = session, caller, seed
        self._share, self._thinking_tokens, self._sees = share, thinking_tokens, sees
        self._repeats: Counter[str] = Counter()
        self._lost: set[str] = set(session.ledger.events("lost proposal"))
        self._unpaid = 0
        self.prefills = caller.target.prefills
        self.short_of: BudgetSpentError | None = None
        """Names the cap, once the share has not paid for a chat."""

    def with_seed(self, seed: int) -> "Proposer":
        """The same model and share, with samples that do not depend on those drawn before."""
        return Proposer(
            self._session, self._caller, seed, self._share, self._thinking_tokens, self._sees
        )

    @property
    def is_short_of_dollars(self) -> bool:
        """Whether a shorter chat might still be paid for."""
        return self.short_of is not None and self.short_of.is_cost

    def sample(
        self, chats: Sequence[Sequence[Message]], temperature: float, top_p: float, max_tokens: int
    ) -> list[str]:
        """A reply to each chat. A chat that was sent before gets a new sample."""
        requests = []
        for chat in chats:
            name = digest(list(chat))
            sample = self._seed * _SAMPLES_PER_SEED + self._repeats[name]
            self._repeats[name] += 1
            requests.append(Request(self._as_sent(chat), max_tokens, sample, temperature, top_p))
        return [
            _without_start(reply.text, chat) if reply else ""
            for reply, chat in zip(self.replies(requests), chats, strict=True)
        ]

    def replies(self, requests: Sequence[Request]) -> list[Reply | None]:
        """None for a request that was lost, or that the share does not pay for."""
        requests = [replace(r, max_tokens=r.max_tokens + self._thinking_tokens) for r in requests]
        requests = [replace(r, messages=self._within_sight(r.messages)) for r in requests]
        self._buy(requests)
        return [self._session.ledger.replies.get(self._caller.key(r)) for r in requests]

    def _within_sight(self, chat: list[Message]) -> list[Message]:
        numbers = itertools.count()

        def shown(turn: Message) -> str:
            most = MOST_IMAGES * (self._sees and turn["role"] == "user")
            return IMAGE.sub(lambda i: i[0] if next(numbers) < most else "[image]", turn["content"])

        return [turn | {"content": shown(turn)} for turn in chat]

    def _as_sent(self, chat: Sequence[Message]) -> list[Message]:
        if len(chat) < 2 or chat[-1]["role"] != "assistant" or self.prefills:
            return list(chat)
        *earlier, question, begun = chat
        folded = f"{question['content']}\n\n{begun['content']}"
        return [*earlier, Message(role=question["role"], content=folded)]

    def _buy(self, requests: list[Request]) -> None:
        """In waves, since replies cost far less than the worst case that must fit the share."""
        known = self._session.ledger.replies.keys() | self._lost
        waiting = [request for request in requests if self._caller.key(request) not in known]
        workers, gates = self._caller.target.concurrency, [self._caller.gate]
        while count := self._affordable(waiting):
            self._session.batches.begin(self._ask, waiting[:count], workers, gates)()
            del waiting[:count]
        self._unpaid += len(waiting)
        if self.short_of and self._unpaid > _MOST_UNPAID:
            raise self.short_of

    def _affordable(self, requests: list[Request]) -> int:
        if self._share is None or not requests:
            return len(requests)
        budget = self._session.budget
        used = budget.logical("proposer")
        calls, dollars = self._share.calls - used.calls, self._share.cost - used.cost
        count = 0
        for request in requests[: max(0, calls)]:
            if (dollars := dollars - (self._caller.worst_cost(request) or 0)) < 0:
                break
            count += 1
        if not count:
            by_calls = calls <= 0 or math.isinf(budget.cap.cost)
            self.short_of = BudgetSpentError(
                f"--max-calls {budget.cap.calls}" if by_calls else f"--max-cost {budget.cap.cost:g}"
            )
        return count

    async def _ask(self, request: Request) -> None:
        try:
            await self._caller.reply(request, "search")
        except LostError:
            # The search goes on without it, so a resumed one must too.
            self._lost.add(key := self._caller.key(request))
            self._session.ledger.append("lost proposal", key)
        self._session.advance(0)


def _without_start(reply: str, chat: Sequence[Message]) -> str:
    begun = chat[-1]["content"].strip() if chat[-1]["role"] == "assistant" else ""
    is_repeated = begun and reply[: len(begun)].casefold() == begun.casefold()
    splits_a_word = begun[-1:].isalnum() and reply[len(begun) :][:1].isalnum()
    return reply[len(begun) :].lstrip() if is_repeated and not splits_a_word else reply
