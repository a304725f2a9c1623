"""The meter and the memos as a worker has them, and the coordinator's end of both."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from moot.cluster.rpc import Link
from moot.meter.draws import Draws
from moot.meter.meter import Call, Meter
from moot.records.call import Reply
from moot.util.hooks import Handler, Hook


class RelayedMemos:
    """All of the store that a table or a grader uses."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def recall(self, key: str) -> str | None:
        value: str | None = self._link.ask_blocking("recall", key)
        return value

    def remember(self, key: str, value: str) -> None:
        self._link.ask_blocking("remember", key, value)


def relay_calls(link: Link, run: int) -> Hook[Call, Reply]:
    """A hook for a worker's meter, which sends each call of a run to the coordinator's."""

    async def hook(call: Call, _: Handler[Call, Reply]) -> Reply:
        inside = [text for text in call.quoted if any(text in message.content for message in call.request.messages)]
        reply: Reply = await link.ask("call", run, replace(call, quoted=inside))
        return reply

    return hook


class Switchboard:
    """The coordinator's end."""

    def __init__(self, meter: Meter, notify: Callable[[str], None]) -> None:
        self._meter, store = meter, meter.store
        self._numbers = itertools.count()
        self._runs: dict[int, Draws] = {}
        self.offered: dict[str, Callable[..., Any]] = {
            "call": self._call,
            "recall": store.recall,
            "remember": store.remember,
            "notify": notify,
        }

    @contextmanager
    def following(self, draws: Draws) -> Iterator[int]:
        """A number for a run. Its calls are noted in `draws` as they come, since its worker may never report back."""
        self._runs[number := next(self._numbers)] = draws
        try:
            yield number
        finally:
            del self._runs[number]

    async def _call(self, run: int, call: Call) -> Reply:
        # Grading calls have a scope of their own, and are no part of the run's record.
        if run in self._runs and not call.scope:
            self._runs[run].named.append(call.key)
        return await self._meter.answer(call)
