"""Answering one question: the arm, its fallbacks, the deadline, the caps and the trace. It knows nothing of HTTP."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace as changed
from typing import Any

import msgspec

from moot.grading.grader import Grader
from moot.meter.cap import Cap
from moot.meter.draws import Draws
from moot.models.errors import ModelUnusable
from moot.protocols.routed_reasons import MissingField
from moot.records.stops import CapReached, StudyStopped
from moot.records.turn import Outcome
from moot.results.traffic import conduct_of
from moot.results.traffic_store import Transcripts, begin_figures, traces
from moot.runner.executor import run_arm
from moot.runner.seating import make_table
from moot.schema.study import source_of
from moot.schema.traffic_result import Trace
from moot.serving import replies
from moot.serving.circuit_breaker import Standby
from moot.serving.deployment import Deployment
from moot.serving.errors import HttpError
from moot.serving.human_handoff import Referrals
from moot.serving.metering import RequestSpending, TotalCapReached, cap_of
from moot.serving.metrics import Metrics
from moot.serving.questions import Asked
from moot.serving.replies import Served
from moot.table.context import RunContext, open_context
from moot.table.table import Table
from moot.tools.registry import register_tools
from moot.util.errors import MootError

_LONGEST_BETWEEN_SWEEPS = 60.0
_STATUS = {"deadline_exceeded": 504, "request_cap_reached": 402, "total_cap_reached": 402, "internal_error": 500}
_OUTAGES = ("provider_failed", "deadline_exceeded")


class _Unable(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        self.reason, self.detail = reason, detail


class Service:
    def __init__(self, deployment: Deployment, context: RunContext, transcripts: Transcripts, total: Cap) -> None:
        self.deployment, self.settings = deployment, deployment.design.study.serve
        self.standby = Standby(deployment.design.arms, context.meter.clients)
        self.metrics = Metrics()
        self.notify = context.notify
        self._context, self._transcripts, self._total = context, transcripts, total
        self._referrals = Referrals(deployment.chain, deployment.design.base, self.notify)
        self._arrivals = itertools.count()

    async def answer(self, asked: Asked) -> dict[str, Any]:
        """A chat completion, or a `HttpError`. Cancelling it cancels its calls. Every ending leaves a trace."""
        served, began, error = Served(asked), time.monotonic(), None
        with self._transcripts.writing() as store:
            meter = RequestSpending(self._context.meter, store, cap_of(self.settings.cap), self._total)
            reply = None
            try:
                await self._down_the_chain(served, meter)
                served.usage = meter.usage
                assert served.arm
                protocol = self.deployment.chain[served.arm].protocol.name
                as_studied = not self.deployment.differences[served.arm]
                reply = replies.completion(served, replies.details(served, protocol=protocol, as_studied=as_studied))
                return reply
            except Exception as failure:
                served.ending, error = "failed", failure.code if isinstance(failure, HttpError) else "internal_error"
                raise
            finally:
                self._record(served, meter, reply, error, time.monotonic() - began)

    async def _down_the_chain(self, served: Served, meter: RequestSpending) -> None:
        chain, standby, priority = list(self.deployment.chain), self.standby, next(self._arrivals)
        deadline = time.monotonic() + self.settings.deadline
        await standby.revive()
        unable = []
        for number, name in enumerate(chain):
            backed = any(not standby.disabled(later) for later in chain[number + 1 :])
            left = deadline - time.monotonic()
            seconds = min(self.settings.fallback_after or left / 2, left) if backed else left
            try:
                if role := standby.disabled(name):
                    raise _Unable("role_disabled", f"{role} is disabled")
                if backed and standby.resting(name):
                    raise _Unable("provider_failed", "it failed several times just now, and is resting")
                outcome = await self._attempt(name, served, meter, seconds, priority)
            except _Unable as why:
                served.passed_over.append({"arm": name, "reason": why.reason, "detail": why.detail})
                unable.append(why.reason)
                if referred := await self._referrals.instead_of(name, served.asked):
                    return served.end_with(name, referred, draw_ties=False)
            else:
                return served.end_with(name, outcome, draw_ties=self.settings.ties == "draw")
        reason = next((reason for reason in reversed(unable) if reason != "role_disabled"), "role_disabled")
        said = " ".join(f"{passed['arm']}: {passed['detail']}." for passed in served.passed_over)
        raise HttpError(_STATUS.get(reason, 503), reason, f"No arm could reply. {said}")

    async def _attempt(
        self, name: str, served: Served, meter: RequestSpending, seconds: float, priority: int
    ) -> Outcome:
        arm, asked = self.deployment.chain[name], served.asked
        context = changed(self._context, meter=meter.meter, memo=meter.store)
        # The trace id is the task's key, so that a repeated question is a new request.
        draws = Draws(served.id, seed=self.deployment.design.study.seed, priority=priority)
        try:
            table = make_table(context, arm, asked.question, draws, preamble=asked.preamble)
        except MootError as error:
            raise HttpError(400, "invalid_request", str(error), param="moot.evidence") from None
        meter.failures.clear()
        began = time.monotonic()
        try:
            outcome = await self._play(name, table, meter, seconds)
        except BaseException as error:
            served.outcome = Outcome(task=served.id, status="missing", turns=tuple(table.turns))
            if isinstance(error, _Unable) and error.reason in _OUTAGES:
                self.standby.note(name, failed=True)
            raise
        finally:
            for model, failure in meter.failures.items():
                if isinstance(failure, ModelUnusable) and self.standby.lose(model, began):
                    self.notify(str(failure))
        self.standby.note(name, failed=False)
        return outcome

    async def _play(self, name: str, table: Table, meter: RequestSpending, seconds: float) -> Outcome:
        """What a provider or the user's code said goes to the operator, and never to the client."""
        arm = self.deployment.chain[name]
        try:
            async with asyncio.timeout(seconds):
                outcome = await run_arm(arm, table)
            if outcome.status != "missing":
                return outcome
        except TimeoutError:
            raise _Unable("deadline_exceeded", f"it gave no answer within {seconds:.3g} s") from None
        except TotalCapReached:
            raise _Unable("total_cap_reached", "the spending cap on all traffic was reached") from None
        except CapReached:
            raise _Unable("request_cap_reached", "its next call could pass the spending cap for one request") from None
        except MissingField as error:
            raise HttpError(400, "invalid_request", str(error), param="moot.fields") from None
        except ModelUnusable:
            pass
        except (MootError, StudyStopped) as error:
            self.notify(f"{name}, on request {table.question.id}: {error}")
            raise _Unable("internal_error", "it failed; the server's log says why") from None
        raise _Unable("provider_failed", f"the provider of {', '.join(sorted(meter.failures)) or 'a tool'} failed")

    def _record(
        self, served: Served, meter: RequestSpending, reply: dict[str, Any] | None, error: str | None, seconds: float
    ) -> None:
        deployed, outcome = self.deployment.deployed, served.outcome
        trace = Trace(
            id=served.id,
            ending=served.ending,
            by=served.arm,
            fell_back=served.arm not in (None, deployed.arm),
            error=error,
            usage=meter.usage,
            counted=meter.own.spent,
            seconds=round(seconds, 4),
            conduct=conduct_of(outcome, deployed.unit) if outcome and served.arm and not served.passed_over else None,
        )
        self.metrics.count(served, trace, deployed.arm)
        try:
            self._context.meter.store.add_document("trace", trace)
            kept = replies.request_as_kept(served, reply, error)
            meter.store.remember(f"request:{served.id}", msgspec.json.encode(kept).decode())
            if outcome:
                meter.store.outcomes.put("served", served.id, outcome, "")
            meter.store.database.commit()
        except MootError as failure:  # The reply is paid for, so the client still gets it.
            self.notify(f"The trace of request {served.id} is lost. {failure}")

    def trace(self, name: str) -> dict[str, Any] | None:
        """A request with its turns, while its text is kept."""
        for store in self._transcripts.readers():
            if kept := store.recall(f"request:{name}"):
                stored = store.outcomes.get("served", name)
                return {**msgspec.json.decode(kept), "turns": replies.turns_of(stored.outcome) if stored else []}
        return None


def _check_prices(deployment: Deployment, context: RunContext) -> None:
    study = deployment.design.study
    if any(cap and cap.cost for cap in (study.serve.cap, study.serve.total_cap or study.cap)):
        for seat in (seat for arm in deployment.chain.values() for seat in (*arm.seats, arm.judge) if seat):
            if not context.meter.clients[seat.model].priced:
                problem = "a cap on cost needs its price. Give `price: {input: ..., output: ...}`, or cap tokens."
                raise source_of(study).error(("models", seat.model), problem)


def _total_cap(deployment: Deployment) -> Cap:
    study, tokens, cost = deployment.design.study, 0.0, 0.0
    spec = study.serve.total_cap or study.cap
    for *_, trace in traces(deployment.folder) if spec else ():
        tokens, cost = tokens + trace.counted[0], cost + trace.counted[1]
    return cap_of(spec, (tokens, cost))


async def _sweep(transcripts: Transcripts, notify: Callable[[str], None]) -> None:
    while True:
        try:
            transcripts.sweep()
        except (OSError, MootError) as error:
            notify(f"Text that is past its retention could not be deleted: {error}")
        await asyncio.sleep(min(transcripts.span_seconds, _LONGEST_BETWEEN_SWEEPS))


@asynccontextmanager
async def open_service(
    deployment: Deployment, *, notify: Callable[[str], None], unsafe_code: bool = False
) -> AsyncIterator[Service]:
    design, study = deployment.design, deployment.design.study
    transcripts = Transcripts(deployment.folder, study.serve.retention_days)
    with begin_figures(deployment.folder, deployment.deployed) as figures:
        async with open_context(figures, study.models, base=design.base, notify=notify) as context:
            # With no memo, since the store of figures is kept for good and must hold no text.
            context.grader = Grader(unsafe_code=unsafe_code, base=design.base)
            context.cleanup.push_async_callback(context.grader.close)
            _check_prices(deployment, context)
            await register_tools(context, [grant for arm in deployment.chain.values() for grant in arm.grants])
            service = Service(deployment, context, transcripts, _total_cap(deployment))
            with source_of(study).at("serve", "disabled"):
                service.standby.disable(study.serve.disabled)
            sweeping = asyncio.create_task(_sweep(transcripts, notify))
            try:
                yield service
            finally:
                sweeping.cancel()
                transcripts.sweep(closing=True)
