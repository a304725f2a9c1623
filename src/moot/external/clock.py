"""The clock that a program's `timeout` is measured on."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


class RunClock:
    """Counts the program's own time and the model servers' time, but not time spent in moot's queues.

    A rate limit, or the other tasks in progress, therefore cannot make a program time out.
    """

    def __init__(self) -> None:
        self._elapsed = 0.0
        self._resumed_at = time.monotonic()
        self._calls_in_flight = 0
        self._changed = asyncio.Event()

    @property
    def seconds(self) -> float:
        return self._elapsed + (0.0 if self._calls_in_flight else time.monotonic() - self._resumed_at)

    @contextmanager
    def paused_for_call(self) -> Iterator[Callable[[float], None]]:
        """Pause the clock during a model call. Yields a function to call with the seconds that the server took."""
        start = self._elapsed = self.seconds
        self._calls_in_flight += 1

        def add_server_time(seconds: float) -> None:
            self._elapsed = max(self._elapsed, start + seconds)

        try:
            yield add_server_time
        finally:
            self._calls_in_flight -= 1
            self._resumed_at = time.monotonic()
            self._changed.set()

    async def wait_until(self, seconds: float) -> None:
        while (remaining := seconds - self.seconds) > 0:
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if self._calls_in_flight else remaining):
                    await self._changed.wait()
