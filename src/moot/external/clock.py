"""How long a run has taken."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


class Clock:
    """Counts the team's own work and the servers' time, but no wait in moot's queues.

    So a rate limit, or the other tasks under way, cannot make a team late.
    """

    def __init__(self) -> None:
        self._counted = 0.0
        self._since = time.monotonic()
        self._calls = 0
        self._changed = asyncio.Event()

    @property
    def seconds(self) -> float:
        return self._counted + (0.0 if self._calls else time.monotonic() - self._since)

    @contextmanager
    def calling(self) -> Iterator[Callable[[float], None]]:
        """Stops the clock for a call. Tell what it gives how long the server took."""
        began = self._counted = self.seconds
        self._calls += 1

        def took(seconds: float) -> None:
            self._counted = max(self._counted, began + seconds)

        try:
            yield took
        finally:
            self._calls -= 1
            self._since = time.monotonic()
            self._changed.set()

    async def until(self, seconds: float) -> None:
        while (left := seconds - self.seconds) > 0:
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if self._calls else left):
                    await self._changed.wait()
