"""Doing slow or paid work only once."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, Protocol, TypeVar

T = TypeVar("T")


class Memo(Protocol):
    """Keeps slow results between runs, under keys that cover both their input and the version of what made them."""

    def recall(self, key: str) -> str | None: ...

    def remember(self, key: str, value: str) -> None: ...


class SingleFlight(Generic[T]):
    """Callers who ask for the same key at the same time share one piece of work, and its result or its error."""

    def __init__(self) -> None:
        self._in_flight: dict[Hashable, asyncio.Future[T | Exception | None]] = {}

    async def run(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """The result of `work`, which must not be None."""
        while (flight := self._in_flight.get(key)) is not None:
            shared = await asyncio.shield(flight)
            if isinstance(shared, Exception):
                raise shared
            if shared is not None:
                return shared
        flight = self._in_flight[key] = asyncio.get_running_loop().create_future()
        # None tells those who wait that this caller was cancelled, and that one of them must do the work.
        outcome: T | Exception | None = None
        try:
            outcome = result = await work()
        except Exception as error:
            outcome = error
            raise
        finally:
            del self._in_flight[key]
            flight.set_result(outcome)
        return result
