"""Limits on calls: a semaphore that serves callers in order of priority, and a rate limiter."""

import asyncio
import heapq
import itertools
import time
from contextlib import suppress


class PrioritySemaphore:
    """A semaphore that admits the lowest priority first. Its limit shrinks under rate limits and grows back."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._limit = float(size)
        self._shrunk_at = 0.0
        self._in_use = 0
        self._waiting: list[tuple[int, int, asyncio.Future[int]]] = []
        self._arrivals = itertools.count()

    async def acquire(self, priority: int) -> int:
        """Wait for a free slot, and return its number, which must be passed to `release`."""
        if not self._waiting and self._in_use + 1 <= self._limit:
            self._in_use += 1
            return 0
        waiter: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (priority, next(self._arrivals), waiter))
        self._admit()
        return await self._wait(waiter)

    async def _wait(self, waiter: asyncio.Future[int]) -> int:
        try:
            return await waiter
        except asyncio.CancelledError:
            if waiter.done() and not waiter.cancelled():
                self.release(waiter.result())
            raise

    def release(self, slot: int) -> None:
        self._in_use -= 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._in_use + 1 <= self._limit:
            waiter = heapq.heappop(self._waiting)[2]
            if not waiter.done():
                self._in_use += 1
                waiter.set_result(0)

    def shrink(self, sent_at: float) -> None:
        # A request that was sent before the limit last shrank says nothing about the current limit.
        if sent_at >= self._shrunk_at:
            self._limit = max(1.0, self._limit * 0.7)
            self._shrunk_at = time.monotonic()

    def grow(self) -> None:
        if self._limit < self._size:
            self._limit = min(self._size, self._limit + 1 / self._limit)


class RateLimiter:
    """Spreads an amount evenly over each minute, since providers enforce their limits over shorter spans too."""

    def __init__(self, per_minute: float) -> None:
        self._seconds_each = 60 / per_minute
        self._free_at = 0.0
        self._lock = asyncio.Lock()
        self._refunded = asyncio.Event()

    async def consume(self, amount: float) -> None:
        async with self._lock:
            while (wait := self._free_at - time.monotonic()) > 0:
                self._refunded.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(wait):
                        await self._refunded.wait()
            # Make up for a late wake-up, or high rates would not be reached.
            self._free_at = max(self._free_at, time.monotonic() - 0.02) + amount * self._seconds_each

    def refund(self, amount: float) -> None:
        self._free_at -= amount * self._seconds_each
        self._refunded.set()
