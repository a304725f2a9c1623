"""A circuit breaker: an arm is skipped while one of its roles is disabled, or after it keeps failing."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping

from moot.design.arms import Arm
from moot.models.client import Client
from moot.util.errors import MootError, did_you_mean

FAILURES_IN_A_ROW = 3
COOLDOWN_SECONDS = 10.0


def _arm_roles(name: str, arm: Arm) -> set[str]:
    seats = {f"{name}.{number}" for number in range(len(arm.seats))}
    return {seat.model for seat in (*arm.seats, arm.judge) if seat} | seats | {f"{name}.judge"}


class CircuitBreaker:
    def __init__(self, arms: Mapping[str, Arm], clients: Mapping[str, Client]) -> None:
        self._roles = {name: _arm_roles(name, arm) for name, arm in arms.items()}
        self._clients = clients
        self._disabled: frozenset[str] = frozenset()
        self._failures: Counter[str] = Counter()
        self._cooldown_until: dict[str, float] = {}
        self._gave_up_at: dict[str, float] = {}
        self._reset_at: dict[str, float] = {}

    def disable(self, names: Iterable[str]) -> None:
        """Replace the set of disabled roles. A request that an arm has already begun goes on."""
        known, roles = set(self._clients).union(*self._roles.values()), frozenset(names)
        for name in sorted(roles - known):
            raise MootError(f"there is no role {name!r} to disable. {did_you_mean(name, known)}")
        self._disabled = roles

    def disabled_role(self, arm: str) -> str | None:
        return min(self._roles[arm] & self._disabled, default=None)

    def in_cooldown(self, arm: str) -> bool:
        return time.monotonic() < self._cooldown_until.get(arm, 0.0)

    def record_attempt(self, arm: str, *, failed: bool) -> None:
        self._failures[arm] = self._failures[arm] + 1 if failed else 0
        if self._failures[arm] >= FAILURES_IN_A_ROW:
            self._cooldown_until[arm] = time.monotonic() + COOLDOWN_SECONDS

    def record_unusable(self, model: str, since: float) -> bool:
        """Record that a model's client gave up at some time after `since`. Returns whether that was not yet known."""
        if since < self._reset_at.get(model, since):  # The failure may be from before the client was reset.
            return False
        is_new = model not in self._gave_up_at
        self._gave_up_at.setdefault(model, time.monotonic())
        return is_new

    async def reset_clients(self) -> None:
        """Close the clients that gave up a cooldown ago, so that they start anew. A server must outlive an outage."""
        for model, at in list(self._gave_up_at.items()):
            if time.monotonic() - at >= COOLDOWN_SECONDS and self._gave_up_at.pop(model, 0.0):
                self._reset_at[model] = time.monotonic()
                await self._clients[model].close()
