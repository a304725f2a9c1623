"""The meter of one request: its own cap inside the cap on all traffic, and the sum of all its calls."""

from math import inf

from moot.meter.cap import Amounts, Cap
from moot.meter.meter import Call, Meter
from moot.models.errors import ModelUnusable, TransportFailure
from moot.records.call import NO_USAGE, Reply, Usage
from moot.records.stops import CapReached
from moot.schema.study import CapSpec
from moot.store.store import Store
from moot.util.hooks import Handler


class TotalCapReached(CapReached):
    pass


def cap_of(spec: CapSpec | None, spent: Amounts = (0, 0)) -> Cap:
    return Cap(tokens=spec.tokens, cost=spec.cost, spent=spent) if spec else Cap()


class _BothCaps(Cap):
    def __init__(self, own: Cap, total: Cap) -> None:
        super().__init__()
        self._own, self._total = own, total

    def amounts(self, usage: Usage, otherwise: Amounts = (inf, inf)) -> Amounts:
        """What is known counts even where it has no cap, since a later server may have one."""
        capped = map(max, self._own.amounts(usage, otherwise), self._total.amounts(usage, otherwise))
        tokens, cost = map(max, capped, (usage.total_tokens or 0, usage.cost or 0))
        return tokens, cost

    async def reserve(self, bound: Amounts, priority: int = 0) -> None:
        await self._own.reserve(bound, priority)
        try:
            await self._total.reserve(bound, priority)
        except BaseException as error:
            self._own.settle(bound, (0, 0))
            if isinstance(error, CapReached):
                raise TotalCapReached(str(error)) from None
            raise

    def settle(self, bound: Amounts, used: Amounts) -> None:
        self._own.settle(bound, used)
        self._total.settle(bound, used)


class RequestSpending:
    """One served request's meter, and what its calls have used."""

    def __init__(self, shared: Meter, store: Store, own: Cap, total: Cap) -> None:
        # Unlike a study, a served request shows what it really cost.
        self.meter = Meter(
            store,
            shared.clients,
            shared.identities,
            cap=_BothCaps(own, total),
            cache_discount=True,
            hooks=[self._count],
        )
        self.store, self.own = store, own
        self.usage = NO_USAGE
        self.failures: dict[str, Exception] = {}
        """By model."""
        self._counted: set[bytes] = set()

    async def _count(self, call: Call, answer: Handler[Call, Reply]) -> Reply:
        try:
            reply = await answer(call)
        except (ModelUnusable, TransportFailure) as failure:
            self.failures[call.model] = failure
            raise
        # A fallback replays the calls that it has in common with the arm before it.
        if call.key not in self._counted:
            self._counted.add(call.key)
            self.usage += reply.usage
        return reply
