"""Keeping a server to one model at a time, where changing models is dear or two at once would crawl."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

_LINGER_SECONDS = 0.05
"""A model keeps its turn this long after its last reply, which may well lead to another call."""
_LONGEST_TURN_SECONDS = 120


class Turns:
    def __init__(self) -> None:
        self._model: object = None
        self._inside = 0
        self._waiting: dict[object, list[asyncio.Future[None]]] = {}
        self._since = 0.0
        self._lingering: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def of(self, model: object) -> AsyncIterator[None]:
        if self._model is None:
            self._model, self._since = model, time.monotonic()
        if model == self._model and not (self._waiting and time.monotonic() - self._since > _LONGEST_TURN_SECONDS):
            self._inside += 1
        else:
            await self._wait(model)
        try:
            yield
        finally:
            self._leave()

    async def _wait(self, model: object) -> None:
        if not self._waiting:
            self._since = time.monotonic()
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(model, []).append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled():
                self._leave()
            raise

    def _leave(self) -> None:
        self._inside -= 1
        if not self._inside:
            if self._lingering:
                self._lingering.cancel()
            self._lingering = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._pass_on)

    def _pass_on(self) -> None:
        while not self._inside and self._waiting:
            self._model, self._since = next(iter(self._waiting)), time.monotonic()
            for turn in self._waiting.pop(self._model):
                if not turn.done():
                    self._inside += 1
                    turn.set_result(None)
        if not self._inside:
            self._model = None


_by_server: WeakValueDictionary[tuple[int, str], Turns] = WeakValueDictionary()


def turns_at(server: str) -> Turns:
    """The one `Turns` that all this event loop's clients of a server share."""
    return _by_server.setdefault((id(asyncio.get_running_loop()), server), Turns())
