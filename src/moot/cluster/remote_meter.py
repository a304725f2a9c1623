"""Lets a worker use the coordinator's meter and memos over RPC."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from moot.cluster.rpc import RpcPeer
from moot.meter.call_keys import CallKeys
from moot.meter.meter import Call, Meter
from moot.records.call import Reply
from moot.util.hooks import Handler, Hook


class RemoteMemo:
    """The coordinator's memos, which are the only part of the store that a table or a grader uses."""

    def __init__(self, rpc: RpcPeer) -> None:
        self._rpc = rpc

    def recall(self, key: str) -> str | None:
        value: str | None = self._rpc.call_blocking("recall", key)
        return value

    def remember(self, key: str, value: str) -> None:
        self._rpc.call_blocking("remember", key, value)


def remote_call_hook(rpc: RpcPeer, run_id: int) -> Hook[Call, Reply]:
    """Return a hook for a worker's meter that sends each of a run's calls to the coordinator's meter."""

    async def hook(call: Call, _: Handler[Call, Reply]) -> Reply:
        quoted = [text for text in call.quoted if any(text in message.content for message in call.request.messages)]
        reply: Reply = await rpc.call("call", run_id, replace(call, quoted=quoted))
        return reply

    return hook


class CoordinatorService:
    """Answers the workers' requests on the coordinator."""

    def __init__(self, meter: Meter, notify: Callable[[str], None]) -> None:
        self._meter, store = meter, meter.store
        self._ids = itertools.count()
        self._runs: dict[int, CallKeys] = {}
        self.handlers: dict[str, Callable[..., Any]] = {
            "call": self._call,
            "recall": store.recall,
            "remember": store.remember,
            "notify": notify,
        }

    @contextmanager
    def track_run(self, call_keys: CallKeys) -> Iterator[int]:
        """Yield an id for a run. Its calls are added to `draws` as they arrive, since its worker may be lost."""
        self._runs[run_id := next(self._ids)] = call_keys
        try:
            yield run_id
        finally:
            del self._runs[run_id]

    async def _call(self, run_id: int, call: Call) -> Reply:
        # Grading calls have a scope of their own, and are no part of the run's record.
        if run_id in self._runs and not call.scope:
            self._runs[run_id].keys.append(call.key)
        return await self._meter.answer(call)
