"""What is open while calls are being made: the accounts, the models and the progress."""

import errno
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import TracebackType

from presto_prompt._calls.background import Background
from presto_prompt._calls.batches import Batches
from presto_prompt._calls.budget import Amount, Budget
from presto_prompt._calls.cache import Cache
from presto_prompt._calls.caller import Accounts, Caller
from presto_prompt._calls.ledger import Ledger
from presto_prompt._calls.pace import Pace
from presto_prompt._calls.progress import Observer, Phase, Progress
from presto_prompt._errors import StoppedError
from presto_prompt._models.base import Reply, Target

_REPLIES_BEFORE_GIVING_UP = 16


class Session:
    def __init__(
        self,
        ledger: Ledger,
        cap: Amount,
        observer: Observer,
        patience: float = 30,
        callback: Callable[[Progress], None] | None = None,
    ) -> None:
        self.ledger, self.observer, self._callback = ledger, observer, callback
        self.budget = Budget(ledger, cap)
        self._notes: list[str] = []
        self.cache = Cache(observer.note)
        self.pace = pace = Pace()
        self._accounts = Accounts(ledger, self.cache, self.budget, patience, observer.note, pace)
        self.is_priced = True
        self.rechecks = True
        """Whether to make sure that the models of stored replies have not changed."""
        self.callers = self._accounts.callers
        self._opened: dict[tuple[int, str], Caller] = {}
        self._progress = Progress("check")
        self._left_at: dict[Phase, Progress] = {}
        self._background = Background(self._stop_sending)
        self.wait_for = self._background.run
        self.batches = Batches(self._background)

    def __enter__(self) -> "Session":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            self._background.close(self._close_models())
        finally:
            self.cache.close()

    def caller(self, model: Target, role: str) -> Caller:
        """The role is target, judge or proposer. A resumed run opens them in the same order."""
        if opened := self._opened.get((id(model), role)):
            return opened
        rechecks = self.rechecks and not model.is_local  # A local model's keys cover its weights.
        self.callers.append(caller := Caller(model, role, self._accounts, rechecks=rechecks))
        self._opened[id(model), role] = caller
        self.is_priced &= model.price(1, 1) is not None
        # With no search to lose, a changed model is simply asked again.
        has_searched = any(call.phase not in ("check", "evaluate") for call in self.ledger.calls)
        if not has_searched and self.wait_for(caller.has_changed()):
            self.observer.note(f"{model.name} has changed, so the earlier replies are not used.")
            caller.forget_earlier()
        return caller

    def require_answers(self, target: str, after: int = _REPLIES_BEFORE_GIVING_UP) -> None:
        """Nothing but empty replies is a broken set-up. They are dropped, to be asked again."""
        replies = self._target_replies()
        if len(replies) < after or any(reply.text for reply in replies.values()):
            return
        self.batches.abandon()
        self.ledger.discard({key for key, r in self._target_replies().items() if not r.text})
        outcomes = sorted({reply.outcome for reply in replies.values()})
        raise StoppedError(
            f"All {len(replies)} replies of {target} were empty ({', '.join(outcomes)}). "
            "Check the model, --params and --max-tokens."
        )

    @property
    def notes(self) -> list[str]:
        adapted = (text for c in self.callers for text in c.target.adaptations().values())
        return [*adapted, *self._notes]

    def note(self, text: str) -> None:
        """Tell the user now, and again in the result."""
        if text not in self._notes:
            self._notes.append(text)
            self.observer.note(text)

    def begin(self, phase: Phase, total: int, done: int = 0) -> None:
        self._left_at[self._progress.phase] = self._progress
        self._progress = replace(self._progress, phase=phase, done=done, total=total)
        self.advance(0)

    def resume(self, phase: Phase) -> None:
        """Go back to a phase, where it was left."""
        if self._progress.phase != phase:
            self.begin(phase, self._left_at[phase].total, self._left_at[phase].done)

    def lead(self, instruction: str, score: float) -> None:
        self._progress = replace(self._progress, best=instruction, best_score=score)
        self.advance(0)

    def advance(self, count: int) -> None:
        billed = self.budget.settled
        self._progress = replace(
            self._progress,
            done=self._progress.done + count,
            calls=billed.calls,
            cost=billed.cost if self.is_priced else None,
            seconds_left=self.pace.seconds_left(self._progress),
        )
        self.observer.progress(self._progress)
        if self._callback is not None:
            self._callback(self._progress)

    def _target_replies(self) -> dict[str, Reply]:
        calls = (c for c in self.ledger.calls if c.role == "target" and c.state != "discarded")
        return {call.key: call.reply for call in calls if call.reply}

    def _stop_sending(self) -> None:
        self.observer.note("Stopping. Requests in flight get a moment to arrive.")
        for caller in self.callers:
            caller.gate.close(StoppedError("Interrupted."))

    async def _close_models(self) -> None:
        for caller in self.callers:
            await caller.target.close()


@contextmanager
def full_disk_stops() -> Iterator[None]:
    """Every write is whole or absent, so a run can go on once there is room."""
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (
            errno.ENOSPC,
            errno.EDQUOT,
            errno.EFBIG,
        ):
            raise
        raise StoppedError(
            f"The run's files cannot be written ({error}). Free some disk space."
        ) from error
