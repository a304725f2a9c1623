"""Giving each task one of the engine's slots, whose cache then holds the start of the task's next prompt."""

import asyncio
from collections import deque

from moot.models.limits import PrioritySemaphore


class SlotGate(PrioritySemaphore):
    """A call's priority names its task. A slot serves its own task first, then a new one, and only then another's."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self._tasks: list[int | None] = [None] * size
        self._idle = list(range(size))
        self._queues: dict[int, deque[asyncio.Future[int]]] = {}

    async def enter(self, priority: int) -> int:
        loop = asyncio.get_running_loop()
        turn: asyncio.Future[int] = loop.create_future()
        self._queues.setdefault(priority, deque()).append(turn)
        self._admit_soon()
        return await self._wait(turn)

    def leave(self, slot: int) -> None:
        self._idle.append(slot)
        self._admit_soon()

    def _admit_soon(self) -> None:
        # A reply often leads to its task's next call, which should find the slot still free.
        asyncio.get_running_loop().call_later(0.005, self._admit)

    def _admit(self) -> None:
        while self._idle and self._queues:
            slot, task = self._best_pair()
            turn = self._queues[task].popleft()
            if not self._queues[task]:
                del self._queues[task]
            if not turn.done():
                self._idle.remove(slot)
                self._tasks[slot] = task
                turn.set_result(slot)

    def _best_pair(self) -> tuple[int, int]:
        for slot in self._idle:
            if (task := self._tasks[slot]) is not None and task in self._queues:
                return slot, task
        return self._idle[0], min(self._queues, key=lambda task: (self._tasks.count(task), task))
