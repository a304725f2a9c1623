"""A lock that keeps a server to one model at a time, where swapping is slow or two models would slow each other."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

_LINGER_SECONDS = 0.05
"""A model keeps the lock this long after its last reply, since a reply often leads to another call."""
_MAX_HOLD_SECONDS = 120


class ModelLock:
    """Any number of calls to the same model may hold the lock at once."""

    def __init__(self) -> None:
        self._model: object = None
        self._holders = 0
        self._waiting: dict[object, list[asyncio.Future[None]]] = {}
        self._since = 0.0
        self._switch_timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def hold(self, model: object) -> AsyncIterator[None]:
        if self._model is None:
            self._model, self._since = model, time.monotonic()
        if model == self._model and not (self._waiting and time.monotonic() - self._since > _MAX_HOLD_SECONDS):
            self._holders += 1
        else:
            await self._wait(model)
        try:
            yield
        finally:
            self._release()

    async def _wait(self, model: object) -> None:
        if not self._waiting:
            self._since = time.monotonic()
        waiter = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(model, []).append(waiter)
        try:
            await waiter
        except asyncio.CancelledError:
            if waiter.done() and not waiter.cancelled():
                self._release()
            raise

    def _release(self) -> None:
        self._holders -= 1
        if not self._holders:
            if self._switch_timer:
                self._switch_timer.cancel()
            self._switch_timer = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._switch_model)

    def _switch_model(self) -> None:
        while not self._holders and self._waiting:
            self._model, self._since = next(iter(self._waiting)), time.monotonic()
            for waiter in self._waiting.pop(self._model):
                if not waiter.done():
                    self._holders += 1
                    waiter.set_result(None)
        if not self._holders:
            self._model = None


_by_server: WeakValueDictionary[tuple[int, str], ModelLock] = WeakValueDictionary()


def model_lock_for(server: str) -> ModelLock:
    """The lock for a server, shared by all of its clients on this event loop."""
    return _by_server.setdefault((id(asyncio.get_running_loop()), server), ModelLock())
