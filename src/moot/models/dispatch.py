"""Seeing one call through: limits, retries, and knowing when a model is past retrying."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from moot.models.backend import Backend
from moot.models.errors import ModelUnusable, TransportFailure
from moot.models.faults import Fault
from moot.models.limits import RateLimiter
from moot.util.errors import MootError

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class RetryPolicy:
    attempts: int
    timeouts: int
    refusals: int
    """Of the key or the model's name."""
    unreachable_seconds: float
    busy_seconds: float
    """How long a server may turn every call away."""
    failed_prompts: int
    """How many different prompts may fail for good, with no reply between them, before the model is blamed."""
    first_pause: float = 0.1


AT_FIRST = RetryPolicy(attempts=6, timeouts=2, refusals=1, unreachable_seconds=1, busy_seconds=90, failed_prompts=3)
ONCE_ANSWERED = RetryPolicy(
    attempts=8, timeouts=4, refusals=3, unreachable_seconds=30, busy_seconds=600, failed_prompts=16
)
_LONGEST_PAUSE = 10.0
_LONG_SILENCE = 20.0


class Dispatcher:
    def __init__(self, backend: Backend) -> None:
        spec = backend.spec
        self._backend = backend
        self._requests = RateLimiter(spec.requests_per_minute) if spec.requests_per_minute else None
        self.tokens = RateLimiter(spec.tokens_per_minute) if spec.tokens_per_minute else None
        self._started = False
        self._starting = asyncio.Lock()
        self._answered_at: float | None = None
        self._failed_prompts: set[object] = set()
        self._unusable: str | None = None
        self._calls: set[asyncio.Timeout] = set()
        self._given_up = 0
        self._jitter = random.Random()

    @property
    def _patience(self) -> RetryPolicy:
        return AT_FIRST if self._answered_at is None else ONCE_ANSWERED

    async def run(
        self,
        attempt: Callable[[int], Awaitable[_Result]],
        *,
        prompt: object,
        priority: int,
        tokens: int,
        on_sent: Callable[[], None] | None,
        final: tuple[str, ...],
    ) -> _Result:
        """Repeat `attempt(slot)` until it works. A fault of a `final` kind is the server's answer, and is raised."""
        if self._unusable:
            raise ModelUnusable(self._unusable)
        try:
            # No deadline: `_stop` sets one, to end every call wherever it waits.
            async with asyncio.timeout(None) as call:
                self._calls.add(call)
                if not self._started:
                    await self._start()
                return await self._retry(attempt, prompt, priority, tokens, on_sent, final)
        except TimeoutError:
            if self._unusable:
                raise ModelUnusable(self._unusable) from None
            raise
        finally:
            self._calls.discard(call)

    def settle(self, reserved: int, used: int | None) -> None:
        """Count a call against the tokens a minute by what it used, where that is known."""
        if self.tokens and used is not None:
            self.tokens.give_back(reserved - used)

    async def _start(self) -> None:
        async with self._starting:
            if self._unusable:
                raise ModelUnusable(self._unusable)
            if not self._started:
                try:
                    await self._backend.start()
                except MootError as error:
                    raise self._stop(str(error)) from None
                self._started = True
                asyncio.get_running_loop().call_later(_LONG_SILENCE, self._note_silence)

    def _note_silence(self) -> None:
        if self._calls and self._answered_at is None:
            place, timeout = self._backend.place, self._backend.spec.timeout
            self._backend.warn(
                "silence", f"no reply yet from {place}. A call waits {timeout:g} s, the model's timeout."
            )

    async def _retry(
        self,
        attempt: Callable[[int], Awaitable[_Result]],
        prompt: object,
        priority: int,
        tokens: int,
        on_sent: Callable[[], None] | None,
        final: tuple[str, ...],
    ) -> _Result:
        backend, gate = self._backend, self._backend.gate
        faults: Counter[str] | None = None
        failing_since = 0.0
        while True:
            slot = await gate.enter(priority)
            try:
                if self._requests:
                    await self._requests.take(1)
                if self.tokens:
                    await self.tokens.take(tokens)
                sent_at = time.monotonic()
                try:
                    if backend.turn is None:
                        result = await self._send(attempt, slot, on_sent)
                    else:
                        async with backend.turn():
                            result = await self._send(attempt, slot, on_sent)
                except Fault as caught:
                    fault = caught
                else:
                    self._answered()
                    gate.widen()
                    return result
                if self.tokens and fault.kind != "timeout":
                    self.tokens.give_back(tokens)
                if fault.kind in final:
                    raise fault
                if faults is None:
                    faults, failing_since = Counter(), sent_at
                faults[fault.kind] += 1
                pause = self._pause(fault, faults, failing_since)
                if fault.kind == "busy" and pause is not None:
                    # The slot is kept, or the next call would take it and be turned away too.
                    gate.narrow(sent_at)
                    await asyncio.sleep(pause)
                    continue
            finally:
                gate.leave(slot)
            if pause is None:
                raise await self._give_up(fault, prompt)
            await asyncio.sleep(pause)

    async def _send(
        self, attempt: Callable[[int], Awaitable[_Result]], slot: int, on_sent: Callable[[], None] | None
    ) -> _Result:
        if self._unusable:
            raise ModelUnusable(self._unusable)
        if on_sent:
            on_sent()
        seconds = self._backend.spec.timeout
        try:
            async with asyncio.timeout(seconds):
                return await attempt(slot)
        except TimeoutError:
            raise Fault("timeout", f"no reply within {seconds:g} s (the model's timeout)") from None

    def _answered(self) -> None:
        self._answered_at = time.monotonic()
        self._failed_prompts.clear()

    def _pause(self, fault: Fault, faults: Counter[str], failing_since: float) -> float | None:
        """Seconds until the next attempt, or None if there is to be none. Raises if the whole model is lost."""
        patience = self._patience
        silent_for = time.monotonic() - max(failing_since, self._answered_at or 0.0)
        wait = fault.wait or 0.0
        if fault.kind in ("quota", "broken") or faults["key"] + faults["unknown"] >= patience.refusals:
            raise self._stop(self._explain(fault))
        # One slow connection uses up the time, and a busy server is not a dead one.
        if fault.kind == "unreachable" and faults["unreachable"] > 1 and silent_for >= patience.unreachable_seconds:
            raise self._stop(self._explain(fault))
        if wait > patience.busy_seconds or (fault.kind == "busy" and silent_for > patience.busy_seconds):
            raise self._stop(self._explain(fault))
        if fault.kind == "adapted":
            return 0.0
        if (
            fault.kind == "rejected"
            or faults["timeout"] >= patience.timeouts
            or faults["passing"] + faults["timeout"] >= patience.attempts
            or faults["busy"] >= 10 * patience.attempts
        ):
            return None
        backoff = min(_LONGEST_PAUSE, patience.first_pause * 2 ** min(faults[fault.kind] - 1, 20))
        pause = max(wait, backoff * self._jitter.uniform(0.5, 1))
        if pause >= 5:
            self._backend.warn(f"waiting {fault.kind}", f"waiting to try again ({fault.said})")
        return pause

    async def _give_up(self, fault: Fault, prompt: object) -> Exception:
        self._failed_prompts.add(prompt)
        self._given_up += 1
        try:
            # Errors come back faster than replies, so the calls under way get their chance to clear the model.
            while self._given_up < len(self._calls) and self._blamed() and not self._blamed(times=8):
                await asyncio.sleep(0.02)
        finally:
            self._given_up -= 1
        if self._blamed():
            return self._stop(self._explain(fault))
        self._backend.warn("failure", f"a call failed for good ({fault.said})")
        return TransportFailure(f"{self._backend.spec.label}: {self._backend.secrets.line(fault.said)}")

    def _blamed(self, times: int = 1) -> bool:
        return len(self._failed_prompts) >= times * self._patience.failed_prompts

    def _stop(self, message: str) -> ModelUnusable:
        if self._unusable is None:
            self._unusable = message
            for call in self._calls:
                call.reschedule(0)
        return ModelUnusable(self._unusable)

    def _explain(self, fault: Fault) -> str:
        backend = self._backend
        place, variable = backend.place, backend.key_variable
        later = "Run again later to resume."
        what, fix = {
            "key": (
                (f"{place} refused the key in {variable}", "Check the key and what it may use.")
                if variable
                else (f"{place} wants a key", "Name its environment variable with api_key_env (--api-key-env).")
            ),
            "unknown": (
                f"{place} has no such model",
                "Check its name" + (" and the base_url, which usually ends in /v1." if backend.spec.base_url else "."),
            ),
            "quota": (f"the quota at {place} is used up", "Add credit or wait, then run again to resume."),
            "unreachable": (f"cannot reach {place}", "Check the address, and that the server is running."),
            "busy": (f"{place} " + (f"asks for a wait of {fault.wait:.0f} s" if fault.wait else "stays busy"), later),
            "broken": ("cannot be used", ""),
        }.get(fault.kind, (f"calls to {place} keep failing", "When that is put right, run again to resume."))
        return f"{backend.spec.label}: {what} ({backend.secrets.line(fault.said)}). {fix}".strip()
