"""Ask again, with more room, for a reply that a length limit of ours has cut off."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from presto_prompt._calls.budget import BudgetSpentError
from presto_prompt._calls.caller import Caller
from presto_prompt._calls.progress import Phase
from presto_prompt._eval.program import Ask
from presto_prompt._models.base import Reply, Request

MOST_FOR_REASONING = 16_384
_MOST_FOR_TEXT = 4096
_MOST_FOR_LOCAL_TEXT = 256  # A small model that writes more is rambling, and each token is slow.
_STEP_UP = 16
ROOM_FOR_THOUGHTS = 4  # times the longest reply that had any


@dataclass(frozen=True)
class Answered:
    reply: Reply
    limit: int  # of the request that gave it
    most_accepted: int | None  # set if a higher limit was refused


def most_tokens(cut: Reply, *, is_local: bool) -> int:
    """The highest limit that a cut reply is worth. One with no text yet was still reasoning."""
    if not cut.text or cut.reasoning_tokens:
        return MOST_FOR_REASONING
    return _MOST_FOR_LOCAL_TEXT if is_local else _MOST_FOR_TEXT


async def ask_with_room(
    ask: Ask, request: Request, most: Callable[[Reply], int], reply: Reply | None = None
) -> Answered:
    """`most` gives the highest limit that a cut reply is worth. `reply` is one already in hand.

    A limit that the server or the cap on dollars refuses is halved, until one is accepted.
    """
    reply, limit, ceiling = reply or await ask(request), request.max_tokens, None
    while reply.outcome == "truncated":
        if (higher := min(most(reply), limit * _STEP_UP, ceiling or MOST_FOR_REASONING)) <= limit:
            break
        again = await _try(ask, replace(request, max_tokens=higher))
        if again.outcome == "rejected":
            ceiling = higher // 2
        else:
            reply, limit = again, higher
    return Answered(reply, limit, ceiling and limit)


async def ask_with_lasting_room(
    caller: Caller, phase: Phase | None, ask: Ask, request: Request, most: Callable[[Reply], int]
) -> Answered:
    """Once thoughts have outgrown a limit, later requests begin with the room that they needed.

    A request that has a stored reply keeps its limit, so that none is bought twice.
    """
    first, reply = request, None
    raised = [limit for limit in caller.raised_limits if limit > request.max_tokens]
    if raised and most(Reply("", "truncated")):
        requests = [request, *(replace(request, max_tokens=limit) for limit in raised)]
        chosen = next((each for each in requests if caller.has_reply(each, phase)), requests[-1])
        if chosen is not request and (tried := await _try(ask, chosen)).outcome != "rejected":
            first, reply = chosen, tried
    reply = reply or await ask(first)
    answered = await ask_with_room(ask, first, most, reply)
    has_thought = reply.reasoning_tokens or answered.reply.reasoning_tokens
    if phase and has_thought and answered.limit > first.max_tokens:
        needed = ROOM_FOR_THOUGHTS * answered.reply.output_tokens
        caller.raise_limit(min(answered.limit, max(_STEP_UP * request.max_tokens, needed)))
    return answered


async def _try(ask: Ask, request: Request) -> Reply:
    """A limit that the cap on dollars cannot reserve counts as refused."""
    try:
        return await ask(request)
    except BudgetSpentError as spent:
        if not spent.is_cost:
            raise
        return Reply("", "rejected")
