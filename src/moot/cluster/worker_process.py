"""The process that runs one study on one worker. The worker's tasks give it jobs, and the coordinator answers calls."""

import asyncio
import gc
import os
import shutil
import socket
import sys
import threading
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import AsyncExitStack, suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from moot.cluster.bundle import Bundle
from moot.cluster.rpc import Handlers, RpcPeer
from moot.cluster.worker_config import ArmConfig, StudyConfig, program_hash
from moot.cluster.worker_models import WorkerModels
from moot.design.arms import Arm
from moot.grading.grader import Grader
from moot.meter.call_keys import CallKeys
from moot.meter.meter import Call, Meter
from moot.models.client import Client
from moot.models.errors import TransportFailure
from moot.records.call import Reply
from moot.records.question import Task
from moot.records.turn import Outcome, Turn
from moot.runner.episodes import open_environments
from moot.runner.executor import Executor, RunRequest
from moot.schema.manifest import KeyedTask
from moot.store.store import Store
from moot.table.context import RunContext
from moot.tools.registry import register_tools
from moot.util.caching import SingleFlight
from moot.util.errors import MootError

_SHUTDOWN_SECONDS = 10


class RemoteMemo:
    """The coordinator's memos, which are the only part of the store that a table or a grader uses."""

    def __init__(self, rpc: RpcPeer) -> None:
        self._rpc = rpc

    def recall(self, key: str) -> str | None:
        value: str | None = self._rpc.call_blocking("recall", key)
        return value

    def remember(self, key: str, value: str) -> None:
        self._rpc.call_blocking("remember", key, value)


class SharedTools(SingleFlight[Any]):
    """Does each tool operation under the coordinator's lock, since runs on other workers may share it."""

    def __init__(self, rpc: RpcPeer) -> None:
        super().__init__()
        self._rpc = rpc
        self.operations: dict[Hashable, Callable[[], Awaitable[Any]]] = {}

    async def run(self, key: Hashable, work: Callable[[], Awaitable[Any]]) -> Any:
        async def under_lock() -> Any:
            self.operations[key] = work
            try:
                return await self._rpc.call("lock_tool", key)
            finally:
                del self.operations[key]

        return await super().run(key, under_lock)


class WorkerProcess:
    def __init__(self, root: Path, address: str, coordinator: int, tasks: int, cleanup: AsyncExitStack) -> None:
        """`coordinator` and `tasks` are the file descriptors of the two sockets."""
        self._root, self._address, self._cleanup = root, address, cleanup
        self.ended, self._loaded, self._changed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._arms: dict[int, asyncio.Task[Arm]] = {}
        self._runs: set[int] = set()
        self._waiting: list[int] = []
        """The job of each call to a hosted model that is under way."""
        self._handlers: dict[str, Callable[..., Any]] = {"load": self._load, "run": self._run, "check": self._check}
        self._handlers["hold"] = lambda _: asyncio.Future()
        self._rpc = self._listen(coordinator, self._handlers)
        self.peers = [self._rpc, self._listen(tasks, {"admit": self._admit, "work": self._work})]

    def _listen(self, descriptor: int, handlers: Handlers) -> RpcPeer:
        connection, lock, loop = socket.socket(fileno=descriptor), threading.Lock(), asyncio.get_running_loop()
        connection.set_inheritable(False)

        def write(data: bytes) -> None:
            with lock, suppress(ConnectionError):
                connection.sendall(data)

        def read() -> None:
            try:
                with suppress(ConnectionError):
                    while data := connection.recv(2**20):
                        rpc.receive(data)
            finally:
                rpc.mark_lost()
                loop.call_soon_threadsafe(self.ended.set)
                # The user's code may block the event loop, or a thread, for ever.
                threading.Event().wait(_SHUTDOWN_SECONDS)
                os._exit(1)

        rpc = RpcPeer(write, handlers, self._explain)
        threading.Thread(target=read, daemon=True).start()
        return rpc

    def _explain(self, message: str) -> str:
        place = f" (on the worker at {self._address})" if self._loaded.is_set() else ""
        return message.replace(str(self._root), "").removesuffix(place) + place

    def _notify(self, message: str) -> None:
        self._rpc.send("notify", message)

    async def _load(self, bundle: Bundle, arm_ids: Sequence[int]) -> None:
        """Load the study and its arms, and check that they would run as they do on the coordinator."""
        study: StudyConfig = bundle.unpack(self._root)
        base = study.base
        clients = {name: Client(spec, base=base, notify=self._notify) for name, spec in study.models.items()}
        # Every call goes to the coordinator, so the clients only describe the models, and this store stays empty.
        store = self._cleanup.enter_context(Store(self._root / "empty.moot"))
        meter, memo = Meter(store, clients, study.identities, offline=study.offline), RemoteMemo(self._rpc)
        grader = Grader(memo=memo, unsafe_code=study.unsafe_code, base=base)
        self._cleanup.push_async_callback(grader.close)
        grader.check(study.samples)
        if grader.version(study.samples) != study.grading_version:
            raise MootError("your grader's code differs there, so it would grade differently.")
        study.link_weights()
        worker_specs = {name: spec for name, spec in study.models.items() if not spec.has_server}
        models, tools = WorkerModels(worker_specs, base, self._notify), SharedTools(self._rpc)
        self._cleanup.push_async_callback(models.close)
        self._handlers.update(acquire=models.acquire, release=models.release, attempt=models.attempt)
        self._handlers.update(use_tool=lambda key: tools.operations[key]())
        self._design, self._room = study.design(), sum(spec.slots for spec in study.models.values())
        self._context = RunContext(
            meter=meter,
            memo=memo,
            offline=study.offline,
            grader=grader,
            base=base,
            notify=self._notify,
            cleanup=self._cleanup,
            tools_in_flight=tools,
        )
        open_environments(self._design, self._context, prepared=True)
        await study.check_repositories(self._design)
        for arm_id in arm_ids:
            await self._arm(arm_id)
        self._loaded.set()

    def _arm(self, arm_id: int) -> Awaitable[Arm]:
        """An arm, which is fetched when it is first needed. Tuning creates arms while the study runs."""
        if arm_id not in self._arms:
            self._arms[arm_id] = asyncio.create_task(self._load_arm(arm_id))
        return asyncio.shield(self._arms[arm_id])

    async def _load_arm(self, arm_id: int) -> Arm:
        bundle: Bundle = await self._rpc.call("arm", arm_id)
        config: ArmConfig = bundle.unpack(self._root)
        if not bundle.by_value and program_hash(config.arm) != config.program_hash:
            raise MootError("your program's code differs there: it was edited during the run, or is behind a link.")
        context = self._context
        for name, grant in config.grants.items():
            if name not in context.tools:
                # Keep the coordinator's name for the tool. A function pickled by value would get another here.
                scratch_context = replace(context, tools={})
                await register_tools(scratch_context, [grant])
                # The name of one of an environment's tools registers nothing.
                context.tools.update((name, tools) for tools in scratch_context.tools.values())
        return config.arm

    async def _admit(self, kind: str) -> None:
        """Wait for room. A run that waits for a hosted model takes none, since more workers would not help it."""
        await self._loaded.wait()
        while kind == "run" and len(self._runs.difference(self._waiting)) >= self._room:
            self._changed.clear()
            await self._changed.wait()

    async def _work(self, job: int, kind: str) -> None:
        if kind == "run":
            self._runs.add(job)
        try:
            await self._rpc.call("dispatch", job)
        finally:
            self._runs.discard(job)
            self._changed.set()

    async def _check(self, _: int, task: Task) -> None:
        assert task.setup
        environment = self._design.environments[task.setup.environment]
        # If the task is at fault, the coordinator's own check will say so.
        with suppress(MootError, TransportFailure):
            await environment.scoring.reference(environment, task, None, self._context.memo)

    async def _run(
        self,
        job: int,
        arm_id: int,
        entry: KeyedTask,
        call_keys: CallKeys,
        run: int,
        candidates: Sequence[Turn] | None,
    ) -> Outcome:
        async def send_to_coordinator(call: Call, _: object) -> Reply:
            quoted = [text for text in call.quoted if any(text in message.content for message in call.request.messages)]
            if is_hosted := meter.clients[call.model].spec.has_server:
                self._waiting.append(job)
                self._changed.set()
            try:
                reply: Reply = await self._rpc.call("call", job, msgspec.structs.replace(call, quoted=quoted))
            finally:
                if is_hosted:
                    self._waiting.remove(job)
            return reply

        meter = copy(self._context.meter)
        meter.hooks = [send_to_coordinator]
        executor = Executor(self._design, replace(self._context, meter=meter))
        return await executor.execute(RunRequest(await self._arm(arm_id), entry, call_keys, run, candidates))


async def _serve(root: Path, address: str, coordinator: int, tasks: int) -> None:
    async with AsyncExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, root, ignore_errors=True)
        process = WorkerProcess(root, address, coordinator, tasks, cleanup)
        await process.ended.wait()
        for peer in process.peers:
            peer.mark_lost()
        await asyncio.gather(*(peer.close() for peer in process.peers))


if __name__ == "__main__":
    gc.freeze()  # Or the collector goes over all that was imported, during the study and again at exit.
    asyncio.run(_serve(Path(sys.argv[1]).resolve(), sys.argv[2], int(sys.argv[3]), int(sys.argv[4])))
