"""Models that run on workers. A worker makes each attempt, while the coordinator still prices, limits and retries."""

import asyncio
import itertools
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from moot.cluster.rpc import ConnectionLost
from moot.cluster.workers import Worker, WorkerPool
from moot.models.backend import Backend, HttpResponse
from moot.models.client import backend_for
from moot.models.errors import AttemptError, ModelUnusable
from moot.models.limits import PrioritySemaphore
from moot.models.spec import ModelSpec
from moot.records.call import Reply, Request
from moot.util.errors import MootError


class _RemoteSemaphore(PrioritySemaphore):
    """Takes a slot in the semaphore that one of the workers has for the model, and returns a ticket for that slot."""

    def __init__(self, model: str, workers: WorkerPool) -> None:
        super().__init__(1)
        self._model, self._workers = model, workers
        self._ids = itertools.count()
        self.tickets: dict[int, Worker] = {}

    async def acquire(self, priority: int) -> int:
        ticket = next(self._ids)

        async def queue(worker: Worker) -> None:
            self.tickets[ticket] = worker
            try:
                await worker.call("acquire", self._model, ticket, priority)
            except BaseException:
                self.release(ticket)
                raise

        # The priority is the task's position. The worker that runs that task has its prompts in its KV cache.
        await self._workers.run(queue, priority, f"a call to {self._model}", pin=False)
        return ticket

    def release(self, slot: int) -> None:
        self.tickets.pop(slot).rpc.send("release", self._model, slot)


class RemoteBackend(Backend):
    """The coordinator's backend for a model that runs on the workers."""

    def __init__(self, name: str, spec: ModelSpec, base: Path, workers: WorkerPool) -> None:
        super().__init__(spec, base, workers.notify)
        self.location = "the cluster's workers"
        self._name = name
        self.semaphore = self._semaphore = _RemoteSemaphore(name, workers)

    async def start(self) -> None:
        """Each worker starts the model when its first call comes."""

    async def complete(self, request: Request, seed: int, slot: int) -> Reply:
        reply: Reply = await self._attempt(slot, "complete", request, seed)
        return reply

    async def forward(self, path: str, body: dict[str, Any], headers: Mapping[str, str], slot: int) -> HttpResponse:
        received: HttpResponse = await self._attempt(slot, "forward", path, body, dict(headers))
        return received

    async def _attempt(self, ticket: int, method: str, *arguments: object) -> Any:
        try:
            return await self._semaphore.tickets[ticket].call("attempt", self._name, ticket, method, arguments)
        except ConnectionLost:
            raise AttemptError("transient", "its worker was lost") from None

    async def close(self) -> None:
        """A worker's models are closed when its process ends."""


class WorkerModels:
    """A worker's own backends, which serve the requests of `RemoteBackend`."""

    def __init__(self, specs: Mapping[str, ModelSpec], base: Path, notify: Callable[[str], None]) -> None:
        self._backends = {name: backend_for(spec)(spec, base, notify) for name, spec in specs.items()}
        self._starts: dict[str, asyncio.Task[None]] = {}
        self._slots: dict[tuple[str, int], int] = {}

    async def acquire(self, model: str, ticket: int, priority: int) -> None:
        backend = self._backends[model]
        if model not in self._starts:
            self._starts[model] = asyncio.create_task(backend.start())
        try:
            await asyncio.shield(self._starts[model])
        except MootError as error:
            raise ModelUnusable(str(error)) from None
        self._slots[model, ticket] = await backend.semaphore.acquire(priority)

    def release(self, model: str, ticket: int) -> None:
        with suppress(KeyError):  # The request was cancelled before it got a slot.
            self._backends[model].semaphore.release(self._slots.pop((model, ticket)))

    async def attempt(self, model: str, ticket: int, method: str, arguments: tuple[object, ...]) -> Any:
        backend, slot = self._backends[model], self._slots[model, ticket]
        async with backend.model_lock() if backend.model_lock else nullcontext():
            return await getattr(backend, method)(*arguments, slot)

    async def close(self) -> None:
        for start in self._starts.values():
            start.cancel()
        for backend in self._backends.values():
            await backend.close()
