"""Which arms may be tried now: not those with a disabled role, and not those that keep failing."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping

from moot.design.arms import Arm
from moot.models.client import Client
from moot.util.errors import MootError, did_you_mean

FAILURES_IN_A_ROW = 3
REST_SECONDS = 10.0


def roles(name: str, arm: Arm) -> set[str]:
    seats = {f"{name}.{number}" for number in range(len(arm.seats))}
    return {seat.model for seat in (*arm.seats, arm.judge) if seat} | seats | {f"{name}.judge"}


class Standby:
    def __init__(self, arms: Mapping[str, Arm], clients: Mapping[str, Client]) -> None:
        self._roles = {name: roles(name, arm) for name, arm in arms.items()}
        self._clients = clients
        self._disabled: frozenset[str] = frozenset()
        self._failures: Counter[str] = Counter()
        self._resting_until: dict[str, float] = {}
        self._lost_at: dict[str, float] = {}
        self._revived_at: dict[str, float] = {}

    def disable(self, names: Iterable[str]) -> None:
        """In place of those disabled before. A request that an arm has begun goes on."""
        known, wanted = set(self._clients).union(*self._roles.values()), frozenset(names)
        for name in sorted(wanted - known):
            raise MootError(f"there is no role {name!r} to disable. {did_you_mean(name, known)}")
        self._disabled = wanted

    def disabled(self, arm: str) -> str | None:
        return min(self._roles[arm] & self._disabled, default=None)

    def resting(self, arm: str) -> bool:
        return time.monotonic() < self._resting_until.get(arm, 0.0)

    def note(self, arm: str, *, failed: bool) -> None:
        self._failures[arm] = self._failures[arm] + 1 if failed else 0
        if self._failures[arm] >= FAILURES_IN_A_ROW:
            self._resting_until[arm] = time.monotonic() + REST_SECONDS

    def lose(self, model: str, since: float) -> bool:
        """Note that a model's client gave up on it at some time after `since`, and say whether that is news."""
        if since < self._revived_at.get(model, since):  # That may have been the client before this one.
            return False
        news = model not in self._lost_at
        self._lost_at.setdefault(model, time.monotonic())
        return news

    async def revive(self) -> None:
        """A study gives up on a dead model for good, but a server outlives an outage. A closed client starts anew."""
        for model, at in list(self._lost_at.items()):
            if time.monotonic() - at >= REST_SECONDS and self._lost_at.pop(model, 0.0):
                self._revived_at[model] = time.monotonic()
                await self._clients[model].close()
