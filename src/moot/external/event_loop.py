"""The one event loop on which users' async programs run.

A client made at a module's top level belongs to the loop that first used it. Modules outlive a study, as in a notebook,
so the loop does too.
"""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_BLOCKED_AFTER_SECONDS = 2


class SharedLoop:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None

    async def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._loop()))

    async def abandon_if_blocked(self) -> None:
        """Give up a loop that a function has hung, so that it cannot make a later study time out."""
        if self._running:
            try:
                await asyncio.wait_for(self.run(asyncio.sleep(0)), _BLOCKED_AFTER_SECONDS)
            except TimeoutError:
                self._running = None

    def _loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if not (self._running and self._running[1].is_alive()):
                loop = asyncio.new_event_loop()
                self._running = loop, threading.Thread(target=loop.run_forever, name="moot-programs", daemon=True)
                self._running[1].start()
            return self._running[0]


PROGRAM_LOOP = SharedLoop()
