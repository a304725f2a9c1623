"""The process that works for one study on one worker. Its standard input and output are its link to the coordinator."""

import asyncio
import os
import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from moot.cluster.briefing import ON_WORKERS, ArmBriefing, StudyBriefing, program_version
from moot.cluster.bundle import Bundle
from moot.cluster.models import ModelsHere
from moot.cluster.relayed import RelayedMemos, relay_calls
from moot.cluster.rpc import Link
from moot.design.arms import Arm
from moot.grading.grader import Grader
from moot.meter.draws import Draws
from moot.meter.meter import Meter
from moot.models.client import Client
from moot.records.turn import Outcome, Turn
from moot.runner.executor import Executor, RunRequest
from moot.schema.manifest import KeyedTask
from moot.store.store import Store
from moot.table.context import RunContext
from moot.tools.registry import register_tools
from moot.util.errors import MootError

_SECONDS_TO_END = 10


class Station:
    def __init__(self, root: Path, write: Callable[[bytes], object], cleanup: AsyncExitStack) -> None:
        self._root, self._cleanup = root, cleanup
        self._arms: dict[int, Arm] = {}
        self._offered: dict[str, Callable[..., Any]] = {"open": self._open, "learn": self._learn, "work": self._work}
        self.link = Link(write, self._offered)

    def _notify(self, message: str) -> None:
        self.link.tell("notify", message)

    def _open(self, bundle: Bundle) -> str:
        """Returns the root that the coordinator's paths lie under."""
        study: StudyBriefing = bundle.unpack(self._root)
        base = study.base
        clients = {name: Client(spec, base=base, notify=self._notify) for name, spec in study.models.items()}
        # Every call is relayed, so the clients only describe the models, and this store stays empty.
        store = self._cleanup.enter_context(Store(self._root / "empty.moot"))
        meter, memo = Meter(store, clients, study.identities, offline=study.offline), RelayedMemos(self.link)
        grader = Grader(memo=memo, unsafe_code=study.unsafe_code, base=base)
        self._cleanup.push_async_callback(grader.close)
        grader.check(study.samples)
        if grader.version(study.samples) != study.grading_version:
            raise MootError("your grader's code differs there, so it would grade differently.")
        study.link_weights()
        own = {name: spec for name, spec in study.models.items() if spec.provider in ON_WORKERS}
        models = ModelsHere(own, base, self._notify)
        self._cleanup.push_async_callback(models.close)
        self._offered.update(enter=models.enter, leave=models.leave, attempt=models.attempt)
        self._design = study.design()
        self._context = RunContext(
            meter=meter,
            memo=memo,
            offline=study.offline,
            grader=grader,
            base=base,
            notify=self._notify,
            cleanup=self._cleanup,
        )
        return str(self._root)

    async def _learn(self, number: int, bundle: Bundle) -> None:
        briefing: ArmBriefing = bundle.unpack(self._root)
        if not bundle.by_value and program_version(briefing.arm) != briefing.program_version:
            raise MootError("your program's code differs there: it was edited during the run, or is behind a link.")
        context = self._context
        for name, grant in briefing.grants.items():
            if name not in context.tools:
                # A function that came without its file would get another name here.
                apart = replace(context, tools={})
                await register_tools(apart, [grant])
                (context.tools[name],) = apart.tools.values()
        self._arms[number] = briefing.arm

    async def _work(
        self, arm: int, number: int, entry: KeyedTask, draws: Draws, run: int, candidates: Sequence[Turn] | None
    ) -> Outcome:
        meter = copy(self._context.meter)
        meter.hooks = [relay_calls(self.link, number)]
        executor = Executor(self._design, replace(self._context, meter=meter))
        return await executor.execute(RunRequest(self._arms[arm], entry, draws, run, candidates))


async def _serve(root: Path) -> None:
    inward, outward = os.dup(0), os.dup(1)
    # What the user's code prints goes to the worker's log.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    writing, ended = threading.Lock(), Future[None]()

    def write(data: bytes) -> None:
        with writing, suppress(BrokenPipeError):
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(outward, rest) :]

    def listen(link: Link) -> None:
        try:
            while data := os.read(inward, 2**20):
                link.receive(data)
        finally:
            link.lose()
            ended.set_result(None)
            # The user's code may hold the loop, or a thread, for ever.
            deadline = threading.Timer(_SECONDS_TO_END, os._exit, [1])
            deadline.daemon = True
            deadline.start()

    async with AsyncExitStack() as cleanup:
        link = Station(root, write, cleanup).link
        cleanup.callback(shutil.rmtree, root, ignore_errors=True)
        threading.Thread(target=listen, args=[link], daemon=True).start()
        await asyncio.wrap_future(ended)
        await link.close()


if __name__ == "__main__":
    asyncio.run(_serve(Path(sys.argv[1]).resolve()))
