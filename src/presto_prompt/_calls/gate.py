"""One shared slow-down for all requests to a model, with bounded patience."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from presto_prompt._errors import StoppedError
from presto_prompt._models.base import CallError

_RATE_LIMIT_PATIENCE = 5  # Limits are often per minute, so they are waited out for longer.


class Gate:
    """Failures pause everyone and halve the requests in flight; successes bring them back."""

    def __init__(self, concurrency: int, patience: float) -> None:
        self._concurrency, self._patience = concurrency, patience
        self._window = float(concurrency)
        self._in_flight = 0
        self._turns = asyncio.Lock()
        self._changed = asyncio.Event()
        self._paused_until = self._failing_since = self._last_failure = 0.0
        self.streak = 0
        """Rounds of failure since the last success."""
        self.successes = 0
        self.error: BaseException | None = None
        """Once set, by `close`, it is raised instead of letting a request through."""

    @asynccontextmanager
    async def enter(self) -> AsyncIterator[float]:
        """Wait in line. Yields the time of entry, which `failed` needs."""
        async with self._turns:
            while self.error is None:
                pause = self._paused_until - time.monotonic()
                if pause <= 0 and self._in_flight < int(self._window):
                    break
                self._changed.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), pause if pause > 0 else None)
            else:
                raise self.error
            self._in_flight += 1
        try:
            yield time.monotonic()
        finally:
            self._in_flight -= 1
            self._changed.set()

    def close(self, error: BaseException) -> None:
        self.error = self.error or error
        self._changed.set()

    def succeeded(self) -> None:
        self.streak = 0
        self.successes += 1
        self._window = min(self._concurrency, self._window + 0.5)

    def failed(self, error: CallError, entered: float) -> None:
        """Raises `StoppedError` when nothing has succeeded for too long."""
        now, throttled = time.monotonic(), error.kind == "throttled"
        patience = self._patience * (_RATE_LIMIT_PATIENCE if throttled else 1)
        pause = error.retry_after or 0.0
        if entered >= self._last_failure:  # Requests that were in flight together fail as one.
            self._failing_since = self._failing_since if self.streak else now
            self._last_failure = now
            self.streak += 1
            if throttled or self.streak > 1:
                self._window = max(1.0, self._window / 2)
                pause = max(pause, min(0.02 * 2 ** min(self.streak, 30), patience / 10))
        if pause > self._patience * _RATE_LIMIT_PATIENCE:
            raise StoppedError(f"{error} The server asks for a wait of {pause:,.0f} s.") from error
        if self.streak > 2 and now - self._failing_since > patience:
            raise StoppedError(f"{error} Nothing has succeeded for {patience:g} s.") from error
        self._paused_until = max(self._paused_until, now + pause)
