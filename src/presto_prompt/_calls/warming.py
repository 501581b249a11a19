"""Let one request fill the provider's cache before others with the same fixed part go out."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

_SECONDS_KEPT = 240  # The shortest-lived caches last five minutes from their last use.


class Warming:
    """Requests that are sent together would each pay for writing the same entry."""

    def __init__(self) -> None:
        self._turns: dict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._used: dict[Hashable, float] = {}

    @asynccontextmanager
    async def of(self, entry: Hashable | None) -> AsyncIterator[None]:
        """While the entry is cold, one block runs at a time. One that ends well warms it."""
        if entry is not None:
            async with self._turns[entry]:
                if time.monotonic() - self._used.get(entry, -math.inf) > _SECONDS_KEPT:
                    yield
                    self._used[entry] = time.monotonic()
                    return
            self._used[entry] = time.monotonic()
        yield
