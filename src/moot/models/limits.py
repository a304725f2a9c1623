"""Who may call next: bounded concurrency in order of priority, and allowances by the minute."""

import asyncio
import heapq
import itertools
import time


class PrioritySemaphore:
    """Lets a bounded number through, lowest priority first. The bound shrinks under rate limits and grows back."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._limit = float(size)
        self._narrowed_at = 0.0
        self._inside = 0
        self._waiting: list[tuple[int, int, asyncio.Future[int]]] = []
        self._arrivals = itertools.count()

    async def enter(self, priority: int) -> int:
        """Returns the slot to hand back to `leave`."""
        if not self._waiting and self._inside + 1 <= self._limit:
            self._inside += 1
            return 0
        turn: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (priority, next(self._arrivals), turn))
        self._admit()
        return await self._wait(turn)

    async def _wait(self, turn: asyncio.Future[int]) -> int:
        try:
            return await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled():
                self.leave(turn.result())
            raise

    def leave(self, slot: int) -> None:
        self._inside -= 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._inside + 1 <= self._limit:
            turn = heapq.heappop(self._waiting)[2]
            if not turn.done():
                self._inside += 1
                turn.set_result(0)

    def narrow(self, sent_at: float) -> None:
        # Requests that left before the last cut say nothing about the present bound.
        if sent_at >= self._narrowed_at:
            self._limit = max(1.0, self._limit * 0.7)
            self._narrowed_at = time.monotonic()

    def widen(self) -> None:
        if self._limit < self._size:
            self._limit = min(self._size, self._limit + 1 / self._limit)


class RateLimiter:
    """Spreads an amount evenly over each minute, since providers enforce their limits over shorter spans too."""

    def __init__(self, per_minute: float) -> None:
        self._seconds_each = 60 / per_minute
        self._free_at = 0.0
        self._queue = asyncio.Lock()
        self._returned = asyncio.Event()

    async def take(self, amount: float) -> None:
        async with self._queue:
            while (wait := self._free_at - time.monotonic()) > 0:
                self._returned.clear()
                try:
                    async with asyncio.timeout(wait):
                        await self._returned.wait()
                except TimeoutError:
                    pass
            # A late wake-up is made good, or fast rates would fall short.
            self._free_at = max(self._free_at, time.monotonic() - 0.02) + amount * self._seconds_each

    def give_back(self, amount: float) -> None:
        self._free_at -= amount * self._seconds_each
        self._returned.set()
