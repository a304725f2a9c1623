"""Assigning the engine's slots to tasks, so that a slot's cache holds the start of its task's next prompt."""

import asyncio
from collections import deque

from moot.models.limits import PrioritySemaphore


class SlotSemaphore(PrioritySemaphore):
    """A call's priority identifies its task. A slot prefers its own task, then a new one, then another slot's."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self._tasks: list[int | None] = [None] * size
        self._idle = list(range(size))
        self._queues: dict[int, deque[asyncio.Future[int]]] = {}

    async def acquire(self, priority: int) -> int:
        waiter: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._queues.setdefault(priority, deque()).append(waiter)
        self._admit_soon()
        return await self._wait(waiter)

    def release(self, slot: int) -> None:
        self._idle.append(slot)
        self._admit_soon()

    def _admit_soon(self) -> None:
        # A reply often leads to its task's next call, which should find the slot still free.
        asyncio.get_running_loop().call_later(0.005, self._admit)

    def _admit(self) -> None:
        while self._idle and self._queues:
            slot, task = self._next_slot_and_task()
            waiter = self._queues[task].popleft()
            if not self._queues[task]:
                del self._queues[task]
            if not waiter.done():
                self._idle.remove(slot)
                self._tasks[slot] = task
                waiter.set_result(slot)

    def _next_slot_and_task(self) -> tuple[int, int]:
        for slot in self._idle:
            if (task := self._tasks[slot]) is not None and task in self._queues:
                return slot, task
        return self._idle[0], min(self._queues, key=lambda task: (self._tasks.count(task), task))
