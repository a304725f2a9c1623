"""The processes that one grader has started, and its memory of what they returned."""

from collections.abc import Awaitable, Callable

from moot.sandbox.algebra import Algebra
from moot.sandbox.sandbox import Sandbox
from moot.util.caching import Memo, SingleFlight
from moot.util.hashing import fingerprint
from moot.util.versions import version_hash

_VERSION = 1
"""Raise it when the sandbox or the algebra worker would return something else, so that stored results are not used."""
_MOST_KEPT = 20_000


class Executors:
    def __init__(self, memo: Memo | None, unsafe_code: bool) -> None:
        self.sandbox = Sandbox(unsafe=unsafe_code)
        self.algebra = Algebra()
        self._memo = memo
        self._known: dict[str, str] = {}
        self._in_flight = SingleFlight[str]()

    async def once(self, work: Callable[[], Awaitable[str]], *content: object) -> str:
        """The result of work that depends on this content alone, done only if no result is known or on its way."""
        key = fingerprint(version_hash("sandbox", _VERSION), *content)
        if (known := self._known.get(key)) is not None:
            return known

        async def recall_or_work() -> str:
            result = None if self._memo is None else self._memo.recall(key)
            if result is None:
                result = await work()
                if self._memo is not None:
                    self._memo.remember(key, result)
            if len(self._known) >= _MOST_KEPT:
                self._known.clear()
            self._known[key] = result
            return result

        return await self._in_flight.run(key, recall_or_work)
