"""Makes a session whose runs are carried out and graded on a cluster's workers."""

import asyncio
import copy
import functools
from dataclasses import replace

from moot.cluster.bundle import Bundle, Packer
from moot.cluster.models import RemoteBackend
from moot.cluster.network import DaskNetwork
from moot.cluster.remote_meter import CoordinatorService
from moot.cluster.worker_config import WORKER_PROVIDERS, make_arm_config, make_study_config
from moot.cluster.workers import Worker, WorkerPool
from moot.design.arms import Arm
from moot.records.turn import Outcome
from moot.runner.executor import RunRequest
from moot.runner.session import Session
from moot.util.errors import MootError
from moot.util.hooks import Handler


class Cluster:
    """What all the stages of a study share: its workers, and the bundles that they are sent."""

    def __init__(self, session: Session, scheduler: str, unsafe_code: bool) -> None:
        self._session = session
        notify_once = functools.cache(session.context.notify)
        self.service = CoordinatorService(session.context.meter, notify_once)
        self.workers = WorkerPool(DaskNetwork(scheduler), self.service.handlers, self._prepare, session.context.notify)
        self._packer = Packer(session.design, session.store.folder, notify_once)
        self._study = self._packer.pack(make_study_config(session, unsafe_code))
        # The arm is stored too, so that Python cannot reuse its id.
        self._arms: dict[int, tuple[Arm, Bundle]] = {}
        for arm in session.design.all_arms:
            self._pack(arm)

    async def open(self) -> Session:
        """Connect to the workers, and return a copy of the session that sends its runs to them."""
        design, context = self._session.design, self._session.context
        try:
            await self.workers.open()
        except asyncio.CancelledError:
            # The folder has no record of this study yet, so its result would be an earlier one's.
            raise MootError("Interrupted while waiting for the cluster. Nothing was run.") from None
        for name, client in context.meter.clients.items():
            if client.spec.provider in WORKER_PROVIDERS:
                client.use(RemoteBackend(name, client.spec, design.base, self.workers))
        return replace(self._session, run_hooks=[self._execute], machines=lambda: max(1, len(self.workers.ready)))

    async def _execute(self, request: RunRequest, _: Handler[RunRequest, Outcome]) -> Outcome:
        arm_id, entry, call_keys = self._pack(request.arm), request.entry, request.call_keys
        # A worker that takes over from a lost one must start from draws that have recorded no call.
        fresh_draws = copy.deepcopy(call_keys)

        async def run_on(worker: Worker) -> Outcome:
            await self._send_arm(worker, arm_id)
            outcome: Outcome = await worker.call(
                "run", arm_id, run_id, entry, fresh_draws, request.run, request.candidates
            )
            return outcome

        with self.service.track_run(call_keys) as run_id:
            return await self.workers.run(run_on, call_keys.priority, f"a run of task {entry.task.id!r}")

    def _pack(self, arm: Arm) -> int:
        if id(arm) not in self._arms:
            self._arms[id(arm)] = arm, self._packer.pack(make_arm_config(arm))
        return id(arm)

    async def _prepare(self, worker: Worker) -> None:
        root = await worker.call("load_study", self._study)
        for arm_id in list(self._arms):
            await self._send_arm(worker, arm_id)
        worker.root = root

    async def _send_arm(self, worker: Worker, arm_id: int) -> None:
        """Send an arm to a worker, unless it has it already. Tuning creates arms while the study runs."""
        if arm_id not in worker.arm_loads:
            worker.arm_loads[arm_id] = asyncio.create_task(worker.call("load_arm", arm_id, self._arms[arm_id][1]))
        await asyncio.shield(worker.arm_loads[arm_id])
