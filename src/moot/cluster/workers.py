"""The workers that a study has, as they come and go, and which of them does what."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from moot.cluster.network import Channel, Network
from moot.cluster.rpc import Lost
from moot.records.stops import StudyStopped
from moot.util.errors import MootError

T = TypeVar("T")

SECONDS_WITHOUT_WORKERS = 60.0
_SECONDS_BETWEEN_LOOKS = 0.5
_MOST_LOSSES = 3


class Worker:
    def __init__(self, address: str, channel: Channel) -> None:
        self.address, self.channel, self.link = address, channel, channel.link
        self.root = ""
        """The folder under which it keeps the coordinator's files."""
        self.busy = 0
        self.learning: dict[int, asyncio.Task[None]] = {}

    async def ask(self, name: str, *arguments: object) -> Any:
        try:
            return await self.link.ask(name, *arguments)
        except MootError as error:
            if self.root:
                error.args = (f"{str(error).replace(self.root, '')} (on the worker at {self.address})",)
            raise


class Workers:
    def __init__(
        self,
        network: Network,
        offered: Mapping[str, Callable[..., Any]],
        prepare: Callable[[Worker], Awaitable[None]],
        notify: Callable[[str], None],
    ) -> None:
        """`prepare` makes a new worker ready for the study, or raises a `MootError`."""
        self.notify = notify
        self.ready: list[Worker] = []
        self._network, self._offered, self._prepare = network, offered, prepare
        self._joins: dict[str, asyncio.Task[str | None]] = {}
        self._channels: list[tuple[str, Channel]] = []
        self._playing: dict[int, Worker] = {}
        self._runs: Counter[int] = Counter()
        self._stopped: str | None = None
        self._changed = asyncio.Event()
        self._watching: asyncio.Task[None] | None = None

    async def open(self) -> None:
        """Returns once the workers that are there now have been checked. One that is unfit is the user's to fix."""
        scheduler = self._network.scheduler
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as waiting:
                    while not await self._look():
                        if waiting.when() is None:
                            self._note_none()
                            waiting.reschedule(asyncio.get_running_loop().time() + SECONDS_WITHOUT_WORKERS)
                        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        except Lost as lost:
            raise MootError(f"Cannot use {scheduler} as a Dask scheduler: {lost}. Check the address.") from None
        if not self._joins:
            raise MootError(f"The cluster has no workers. Start some with `dask worker {scheduler}`, and run again.")
        troubles = [trouble for trouble in await asyncio.gather(*self._joins.values()) if trouble]
        if not self.ready:
            raise MootError(troubles[0])
        for trouble in troubles:
            self.notify(f"{trouble} Going on without it.")
        self.notify(f"Running on {len(self.ready)} {'worker' if len(self.ready) == 1 else 'workers'}.")
        self._watching = asyncio.create_task(self._watch())

    async def do(self, work: Callable[[Worker], Awaitable[T]], task: int, what: str, *, claim: bool = True) -> T:
        """Do the work on a worker, and on another if that one is lost. `task` is a position in the study's order.

        While work that claimed a task is under way, all of that task's goes to the same worker. Arms share tool
        operations, and only there can each be made once.
        """
        self._runs[task] += claim
        try:
            for _ in range(_MOST_LOSSES):
                worker = await self._choose(task)
                if claim:
                    self._playing[task] = worker
                worker.busy += 1
                try:
                    return await work(worker)
                except Lost:
                    self._drop(worker)
                finally:
                    worker.busy -= 1
            raise StudyStopped(self._stopped or f"{what} lost its worker {_MOST_LOSSES} times; see the workers' logs")
        finally:
            self._runs[task] -= claim
            if not self._runs[task]:
                del self._runs[task]
                self._playing.pop(task, None)

    async def _choose(self, task: int) -> Worker:
        try:
            async with asyncio.timeout(SECONDS_WITHOUT_WORKERS):
                while not self.ready and not self._stopped:
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            self._stop("the cluster has no workers left")
        if self._stopped:
            raise StudyStopped(self._stopped)
        playing = self._playing.get(task)
        return playing if playing and playing in self.ready else min(self.ready, key=lambda worker: worker.busy)

    async def _watch(self) -> None:
        failures = 0
        while failures < 2 and not self._stopped:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            try:
                await self._look()
                failures = 0
            except Lost:
                failures += 1
        self._stop(f"the Dask scheduler at {self._network.scheduler} was lost")

    async def _look(self) -> list[str]:
        listed = await self._network.workers()
        # The scheduler notices a worker that has gone silent with its connection still open.
        for address, channel in self._channels:
            if address not in listed and not channel.link.lost:
                channel.cut()
        for worker in [worker for worker in self.ready if worker.link.lost]:
            self._drop(worker)
        self._joins = {address: join for address, join in self._joins.items() if address in listed or not join.done()}
        for address in listed:
            if address not in self._joins:
                self._joins[address] = asyncio.create_task(self._join(address))
        return listed

    async def _join(self, address: str) -> str | None:
        """What kept the worker out, if anything did."""
        channel = None
        try:
            channel = Channel(await self._network.dial(address), self._offered)
            self._channels.append((address, channel))
            await self._prepare(worker := Worker(address, channel))
        except (MootError, Lost) as error:
            if channel:
                channel.cut()
            cause = str(error) or "it, or moot's process on it, ended. See its log."
            trouble = f"The worker at {address} cannot run this study: {cause}"
            if self._watching:
                self.notify(f"{trouble} Going on without it.")
            elif isinstance(error, MootError):
                raise MootError(trouble) from None
            return trouble
        self.ready.append(worker)
        self._changed.set()
        return None

    def _drop(self, worker: Worker) -> None:
        if worker in self.ready:
            self.ready.remove(worker)
            # If only its station ended, it gets another.
            self._joins.pop(worker.address, None)
            if not self._stopped:
                self.notify(
                    f"The worker at {worker.address} was lost. Its runs will be redone from their stored calls."
                )
                if not self.ready:
                    self._note_none()

    def _note_none(self) -> None:
        self.notify(f"The cluster has no workers. Waiting {SECONDS_WITHOUT_WORKERS:g} s for one.")

    def _stop(self, cause: str) -> None:
        self._stopped = self._stopped or cause
        self._changed.set()
        for _, channel in self._channels:
            channel.cut()

    async def close(self) -> None:
        self._stop("the study has ended")
        tasks: list[asyncio.Task[Any]] = [*self._joins.values(), *filter(None, [self._watching])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, *(channel.close() for _, channel in self._channels), return_exceptions=True)
        self._network.close()
