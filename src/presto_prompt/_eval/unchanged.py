"""Make sure that a run's Python functions still do what they did when its scores were stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from presto_prompt._calls.budget import BudgetSpentError
from presto_prompt._calls.recheck import Recheck
from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._hashing import digest
from presto_prompt._prompt.prompt import Prompt

_MOST_GRADED = 24  # A metric may be slow, or call a model of its own.
_CHANGED = (
    "The program or the metric has changed since this run began: its rows no longer get the "
    "same requests and scores. Put it back as it was, or start a new run with another --out."
)


@dataclass(frozen=True)
class Tested:
    """One prompt on one row, as the run recorded it."""

    prompt: Prompt
    row: Example
    score: float


def require_same_functions(check: Callable[[], Evaluator], tested: Sequence[Tested]) -> None:
    """Raise `InputError` if a function among the models, the program or the metric has changed.

    `check` opens the models and repeats the first check, which the ledger answers. Models that are
    functions are asked a few stored requests again. The program and the metric go over some test
    rows again with the ledger's replies, so no endpoint is called.
    """
    try:
        evaluator = check()
    except BudgetSpentError:  # Only a request that the run never made needs buying.
        raise InputError(_CHANGED) from None
    session = evaluator.session
    for caller in session.callers:
        if caller.target.identity() is None:
            session.wait_for(caller.require_unchanged())
            if caller.unchecked:
                raise InputError(
                    f"This run has finished, and {caller.target.name} cannot be asked whether it "
                    f"has changed since. {caller.unchecked} `presto report` shows its result."
                )
    require_same_scores(evaluator, tested)


def require_same_scores(
    evaluator: Evaluator, tested: Sequence[Tested], asks_otherwise: bool = False
) -> None:
    """Raise `InputError` if the ledger's replies no longer lead to a sample of these scores.

    `asks_otherwise` says that requests have changed for a known reason, so only grades count.
    """
    some = tested[:: len(tested) // _MOST_GRADED + 1]
    if evaluator.session.wait_for(_scores_differently(evaluator, some, asks_otherwise)):
        raise InputError(_CHANGED)


async def _scores_differently(
    evaluator: Evaluator, tested: Sequence[Tested], asks_otherwise: bool
) -> bool:
    ledger = evaluator.session.ledger
    last_attempt = ledger.latest("paired") or 0
    discarded = {call.key for call in ledger.calls if call.state == "discarded"}

    async def replay(one: Tested) -> object:
        """A row may have been bought by several attempts at the test, each with its own number."""
        rollouts = []
        for sample in range(last_attempt + 1):
            rollout = await replace(evaluator, sample=sample).roll_out(one.prompt, one.row, None)
            is_gone = asks_otherwise and not sample and rollout.gap == "outage"
            if rollout.counted.score == one.score or is_gone or discarded & set(rollout.keys):
                return None
            rollouts.append([rollout.keys, rollout.score])
        return rollouts

    async def replay_all() -> str:
        return digest([await replay(one) for one in tested])

    recheck = Recheck(1)
    while recheck.is_open:
        await recheck.weigh(digest([None] * len(tested)), await replay_all(), replay_all)
    return recheck.has_changed
