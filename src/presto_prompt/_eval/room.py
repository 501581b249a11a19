"""Ask again, with more room, for a reply that a length limit of ours has cut off."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from presto_prompt._calls.budget import BudgetSpentError
from presto_prompt._eval.program import Ask
from presto_prompt._models.base import Reply, Request

MOST_FOR_REASONING = 16_384
_MOST_FOR_TEXT = 4096
_MOST_FOR_LOCAL_TEXT = 256  # A small model that writes more is rambling, and each token is slow.
_STEP_UP = 16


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


async def ask_with_room(ask: Ask, request: Request, most: Callable[[Reply], int]) -> Answered:
    """`most` gives the highest limit that a cut reply is worth.

    A limit that the server or the cap on dollars refuses is halved, until one is accepted.
    """
    reply, limit, ceiling = await ask(request), request.max_tokens, None
    while reply.outcome == "truncated":
        if (higher := min(most(reply), limit * _STEP_UP, ceiling or MOST_FOR_REASONING)) <= limit:
            break
        try:
            again = await ask(replace(request, max_tokens=higher))
        except BudgetSpentError as spent:
            if not spent.is_cost:
                raise
            again = Reply("", "rejected")
        if again.outcome == "rejected":
            ceiling = higher // 2
        else:
            reply, limit = again, higher
    return Answered(reply, limit, ceiling and limit)
