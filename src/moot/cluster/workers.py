"""Tracks a study's workers as they join and leave, and assigns work to them."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from moot.cluster.network import Channel, DaskNetwork
from moot.cluster.rpc import ConnectionLost, RpcPeer
from moot.records.stops import StudyStopped
from moot.util.errors import MootError

T = TypeVar("T")

SECONDS_WITHOUT_WORKERS = 60.0
_POLL_SECONDS = 0.5
_MAX_LOSSES = 3


class Worker:
    def __init__(self, address: str, rpc: RpcPeer) -> None:
        self.address, self.rpc = address, rpc
        self.root = ""
        """The folder under which the worker keeps the coordinator's files."""
        self.active_jobs = 0
        self.arm_loads: dict[int, asyncio.Task[None]] = {}

    async def call(self, name: str, *arguments: object) -> Any:
        try:
            return await self.rpc.call(name, *arguments)
        except MootError as error:
            if self.root:
                error.args = (f"{str(error).replace(self.root, '')} (on the worker at {self.address})",)
            raise


class WorkerPool:
    def __init__(
        self,
        network: DaskNetwork,
        handlers: Mapping[str, Callable[..., Any]],
        prepare: Callable[[Worker], Awaitable[None]],
        notify: Callable[[str], None],
    ) -> None:
        """`prepare` makes a new worker ready for the study, or raises a `MootError`."""
        self.notify = notify
        self.ready: list[Worker] = []
        self._network, self._handlers, self._prepare = network, handlers, prepare
        self._joins: dict[str, asyncio.Task[str | None]] = {}
        self._channels: list[tuple[str, Channel]] = []
        self._pinned_workers: dict[int, Worker] = {}
        self._pin_counts: Counter[int] = Counter()
        self._stop_cause: str | None = None
        self._changed = asyncio.Event()
        self._poll_task: asyncio.Task[None] | None = None

    async def open(self) -> None:
        """Wait for workers, and check those that are there. Raises `MootError` if one of them is set up wrongly."""
        scheduler = self._network.scheduler
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as waiting:
                    while not await self._poll():
                        if waiting.when() is None:
                            self._notify_no_workers()
                            waiting.reschedule(asyncio.get_running_loop().time() + SECONDS_WITHOUT_WORKERS)
                        await asyncio.sleep(_POLL_SECONDS)
        except ConnectionLost as lost:
            raise MootError(f"Cannot use {scheduler} as a Dask scheduler: {lost}. Check the address.") from None
        if not self._joins:
            raise MootError(f"The cluster has no workers. Start some with `dask worker {scheduler}`, and run again.")
        problems = [problem for problem in await asyncio.gather(*self._joins.values()) if problem]
        if not self.ready:
            raise MootError(problems[0])
        for problem in problems:
            self.notify(f"{problem} Going on without it.")
        self.notify(f"Running on {len(self.ready)} {'worker' if len(self.ready) == 1 else 'workers'}.")
        self._poll_task = asyncio.create_task(self._poll_until_stopped())

    async def run(self, work: Callable[[Worker], Awaitable[T]], task: int, description: str, *, pin: bool = True) -> T:
        """Run `work` on a worker, and retry on another if that one is lost. `task` is a position in the study's order.

        While work with `pin` is in progress, all work for its task goes to the same worker. Arms share tool operations,
        and each operation runs only once only if they are in the same process.
        """
        self._pin_counts[task] += pin
        try:
            for _ in range(_MAX_LOSSES):
                worker = await self._choose_worker(task)
                if pin:
                    self._pinned_workers[task] = worker
                worker.active_jobs += 1
                try:
                    return await work(worker)
                except ConnectionLost:
                    self._drop(worker)
                finally:
                    worker.active_jobs -= 1
            cause = f"{description} lost its worker {_MAX_LOSSES} times; see the workers' logs"
            raise StudyStopped(self._stop_cause or cause)
        finally:
            self._pin_counts[task] -= pin
            if not self._pin_counts[task]:
                del self._pin_counts[task]
                self._pinned_workers.pop(task, None)

    async def _choose_worker(self, task: int) -> Worker:
        try:
            async with asyncio.timeout(SECONDS_WITHOUT_WORKERS):
                while not self.ready and not self._stop_cause:
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            self._stop("the cluster has no workers left")
        if self._stop_cause:
            raise StudyStopped(self._stop_cause)
        pinned = self._pinned_workers.get(task)
        return pinned if pinned and pinned in self.ready else min(self.ready, key=lambda worker: worker.active_jobs)

    async def _poll_until_stopped(self) -> None:
        failures = 0
        while failures < 2 and not self._stop_cause:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                await self._poll()
                failures = 0
            except ConnectionLost:
                failures += 1
        self._stop(f"the Dask scheduler at {self._network.scheduler} was lost")

    async def _poll(self) -> list[str]:
        listed = await self._network.workers()
        # The scheduler also drops a worker that has gone silent while its connection is still open.
        for address, channel in self._channels:
            if address not in listed and not channel.rpc.lost:
                channel.abort()
        for worker in [worker for worker in self.ready if worker.rpc.lost]:
            self._drop(worker)
        self._joins = {address: join for address, join in self._joins.items() if address in listed or not join.done()}
        for address in listed:
            if address not in self._joins:
                self._joins[address] = asyncio.create_task(self._join(address))
        return listed

    async def _join(self, address: str) -> str | None:
        """Connect to a worker and prepare it. Returns why it could not join, or None if it did."""
        channel = None
        try:
            channel = Channel(await self._network.connect_worker(address), self._handlers)
            self._channels.append((address, channel))
            await self._prepare(worker := Worker(address, channel.rpc))
        except (MootError, ConnectionLost) as error:
            if channel:
                channel.abort()
            cause = str(error) or "it, or moot's process on it, ended. See its log."
            problem = f"The worker at {address} cannot run this study: {cause}"
            if self._poll_task:
                self.notify(f"{problem} Going on without it.")
            elif isinstance(error, MootError):
                raise MootError(problem) from None
            return problem
        self.ready.append(worker)
        self._changed.set()
        return None

    def _drop(self, worker: Worker) -> None:
        if worker in self.ready:
            self.ready.remove(worker)
            # If only moot's process on the worker died, the next poll starts another.
            self._joins.pop(worker.address, None)
            if not self._stop_cause:
                self.notify(
                    f"The worker at {worker.address} was lost. Its runs will be redone from their stored calls."
                )
                if not self.ready:
                    self._notify_no_workers()

    def _notify_no_workers(self) -> None:
        self.notify(f"The cluster has no workers. Waiting {SECONDS_WITHOUT_WORKERS:g} s for one.")

    def _stop(self, cause: str) -> None:
        self._stop_cause = self._stop_cause or cause
        self._changed.set()
        for _, channel in self._channels:
            channel.abort()

    async def close(self) -> None:
        self._stop("the study has ended")
        tasks: list[asyncio.Task[Any]] = [*self._joins.values(), *filter(None, [self._poll_task])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, *(channel.close() for _, channel in self._channels), return_exceptions=True)
        self._network.close()
