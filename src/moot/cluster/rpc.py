"""Calls in both directions over one stream of bytes, many at once. Each end has a link."""

import asyncio
import inspect
import itertools
import pickle
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import Any

from moot.records.stops import StudyStopped
from moot.util.errors import MootError

_HEADER = 8


class Lost(StudyStopped):
    """The other end is gone."""


class Link:
    def __init__(self, write: Callable[[bytes], object], offered: Mapping[str, Callable[..., Any]]) -> None:
        """`offered` is what the other end may ask for, by name. It runs on the loop that is running now."""
        self.lost = False
        self._write, self._offered = write, offered
        self._loop = asyncio.get_running_loop()
        self._unread = bytearray()
        self._numbers = itertools.count()
        self._asked: dict[int, Future[Any]] = {}
        self._serving: dict[int, asyncio.Task[Any]] = {}

    async def ask(self, name: str, *arguments: object) -> Any:
        """What the other end returns or raises. Cancelling this cancels the work there."""
        number, answer = self._put(name, arguments)
        try:
            return await asyncio.wrap_future(answer)
        except asyncio.CancelledError:
            self._send("cancel", number, None)
            raise

    def ask_blocking(self, name: str, *arguments: object) -> Any:
        """Only where another thread calls `receive`."""
        return self._put(name, arguments)[1].result()

    def tell(self, name: str, *arguments: object) -> None:
        """For a plain function, which runs before anything sent later is seen."""
        self._send("tell", 0, (name, arguments))

    def receive(self, data: bytes) -> None:
        """Any stretch of the stream. It may be called from another thread."""
        unread = self._unread
        unread += data
        while len(unread) >= (end := _HEADER + int.from_bytes(unread[:_HEADER])):
            kind, number, content = pickle.loads(unread[_HEADER:end])
            del unread[:end]
            if kind in ("returned", "raised"):
                self._settle(number, content, raised=kind == "raised")
            else:
                self._loop.call_soon_threadsafe(self._serve, kind, number, content)

    def lose(self) -> None:
        """Fail all that waits for the other end. What it asked for goes on, so that no paid reply is dropped."""
        self.lost = True
        for number in list(self._asked):
            self._settle(number, Lost(), raised=True)

    async def close(self) -> None:
        self.lose()
        self._offered = {}
        serving = list(self._serving.values())
        for task in serving:
            task.cancel()
        await asyncio.gather(*serving, return_exceptions=True)

    def _put(self, name: str, arguments: tuple[object, ...]) -> tuple[int, Future[Any]]:
        number = next(self._numbers)
        answer = self._asked[number] = Future()
        self._send("ask", number, (name, arguments))
        if self.lost:
            self._settle(number, Lost(), raised=True)
        return number, answer

    def _send(self, kind: str, number: int, content: object) -> None:
        if not self.lost:
            message = pickle.dumps((kind, number, content))
            self._write(len(message).to_bytes(_HEADER) + message)

    def _settle(self, number: int, content: Any, *, raised: bool) -> None:
        if answer := self._asked.pop(number, None):
            with suppress(InvalidStateError):  # It was cancelled.
                answer.set_exception(content) if raised else answer.set_result(content)

    def _serve(self, kind: str, number: int, content: Any) -> None:
        if kind == "cancel":
            if task := self._serving.get(number):
                task.cancel()
        elif self._offered:
            call = partial(self._offered[content[0]], *content[1])
            if kind == "tell":
                call()
            else:
                task = self._serving[number] = asyncio.create_task(_result_of(call))
                task.add_done_callback(partial(self._answer, number))

    def _answer(self, number: int, task: asyncio.Task[Any]) -> None:
        del self._serving[number]
        try:
            self._send("returned", number, task.result())
        except asyncio.CancelledError:
            self._send("raised", number, StudyStopped("work on the cluster was cancelled"))
        except Exception as error:
            self._send("raised", number, _Raised(error))


async def _result_of(call: Callable[[], Any]) -> Any:
    result = call()
    return await result if inspect.isawaitable(result) else result


class _Raised:
    """Unpickles as the error if that is one of moot's, whose types both ends have and act on."""

    def __init__(self, error: Exception) -> None:
        if type(error).__module__.partition(".")[0] != "moot":
            error = MootError("".join(traceback.format_exception(error, limit=-3, chain=False)).strip())
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self._error), self._error.args, vars(self._error))


def _rebuilt(kind: type[Exception], arguments: tuple[object, ...], attributes: dict[str, Any]) -> Exception:
    error = kind.__new__(kind, *arguments)
    vars(error).update(attributes)
    return error
