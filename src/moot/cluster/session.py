"""A session whose runs are played and graded on a cluster's workers."""

import asyncio
import copy
from dataclasses import replace

from moot.cluster.briefing import ON_WORKERS, brief_arm, brief_study
from moot.cluster.bundle import Bundle, Packer
from moot.cluster.models import OnWorkers
from moot.cluster.network import Network
from moot.cluster.relayed import Switchboard
from moot.cluster.workers import Worker, Workers
from moot.design.arms import Arm
from moot.records.turn import Outcome
from moot.runner.executor import RunRequest
from moot.runner.session import Session, all_arms
from moot.util.errors import MootError
from moot.util.hooks import Handler


class Cluster:
    """What all the stages of a study share: its workers, and what they have been sent."""

    def __init__(self, session: Session, scheduler: str, unsafe_code: bool) -> None:
        self._session = session
        self._told: set[str] = set()
        self.switchboard = Switchboard(session.context.meter, self._notify_once)
        self.workers = Workers(Network(scheduler), self.switchboard.offered, self._prepare, session.context.notify)
        self._packer = Packer(session.design, session.store.folder, self._notify_once)
        self._study = self._packer.pack(brief_study(session, unsafe_code))
        # The arm is kept so that its id stays its own.
        self._arms: dict[int, tuple[Arm, Bundle]] = {}
        for arm in all_arms(session.design):
            self._pack(arm)

    async def open(self) -> Session:
        """The session, with its runs carried out on the workers."""
        design, context = self._session.design, self._session.context
        try:
            await self.workers.open()
        except asyncio.CancelledError:
            # The folder has no record of this study yet, so its result would be an earlier one's.
            raise MootError("Interrupted while waiting for the cluster. Nothing was run.") from None
        for name, client in context.meter.clients.items():
            if client.spec.provider in ON_WORKERS:
                client.use(OnWorkers(name, client.spec, design.base, self.workers))
        return replace(self._session, run_hooks=[self._execute], machines=lambda: max(1, len(self.workers.ready)))

    async def _execute(self, request: RunRequest, _: Handler[RunRequest, Outcome]) -> Outcome:
        arm, entry, draws = self._pack(request.arm), request.entry, request.draws
        # A worker that takes over from a lost one must start with draws that have named no call.
        unused = copy.deepcopy(draws)

        async def on(worker: Worker) -> Outcome:
            await self._teach(worker, arm)
            outcome: Outcome = await worker.ask("work", arm, number, entry, unused, request.run, request.candidates)
            return outcome

        with self.switchboard.following(draws) as number:
            return await self.workers.do(on, draws.priority, f"a run of task {entry.task.id!r}")

    def _pack(self, arm: Arm) -> int:
        if id(arm) not in self._arms:
            self._arms[id(arm)] = arm, self._packer.pack(brief_arm(arm))
        return id(arm)

    async def _prepare(self, worker: Worker) -> None:
        root = await worker.ask("open", self._study)
        for number in list(self._arms):
            await self._teach(worker, number)
        worker.root = root

    async def _teach(self, worker: Worker, number: int) -> None:
        """Tuning makes arms as it goes, so a worker may meet one late."""
        if number not in worker.learning:
            worker.learning[number] = asyncio.create_task(worker.ask("learn", number, self._arms[number][1]))
        await asyncio.shield(worker.learning[number])

    def _notify_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._session.context.notify(message)
