"""Advancing all arms together, so that a study stopped at any moment has a verdict on the tasks that it finished.

Tasks start in the study's order, a window of them at a time. Each runs the teams, and then draws its baselines at the
size that earlier tasks suggest; at checkpoints all earlier tasks are topped up to the size as it then stands. Which
calls are made depends on the replies alone, never on their timing.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from functools import partial
from typing import Any, TypeVar

from moot.analysis.matching import CHECKPOINTS, NeedMoreRuns, Size, earlier_checkpoint
from moot.analysis.stopping import PILOT
from moot.design.arms import Arm
from moot.records.stops import StudyStopped
from moot.records.turn import Outcome
from moot.runner.scoreboard import Scoreboard
from moot.runner.session import Session
from moot.table.table import together

T = TypeVar("T")
Pairing = tuple[str, str]
"""The names of a team and of one of its baselines."""

_SELF_GUIDED = 6
"""The first tasks have too few before them to go by, so each waits for a size that includes itself."""
_CAP_HEADROOM = 2
_FEW_TASKS = 17
"""Up to this window each slot gets a task of its own, which suits a local server's cache."""


class Scheduler:
    def __init__(self, session: Session, scoreboard: Scoreboard, progress: Callable[[int], None] | None = None) -> None:
        self._session = session
        self._scoreboard = scoreboard
        self._entries = scoreboard.entries
        self._repeats = range(scoreboard.rules.repeats)
        self._progress = progress
        design = session.design
        self._arms = list({arm.record.key: arm for arm in design.arms.values()}.values())
        self._baselines = {
            (team, baseline.record.name): baseline for team, listed in design.baselines.items() for baseline in listed
        }
        seated = {seat.model for arm in self._arms for seat in arm.seats}
        self._window = session.machines() * sum(design.study.models[name].slots for name in seated) + 1
        self._running: set[asyncio.Task[Any]] = set()
        self._failure: BaseException | None = None
        self._changed = asyncio.Event()
        self._started = self._finished = self._playing = 0
        self._at_teams: set[int] = set()
        self._first_unfinished = len(self._entries)
        self._sizes: dict[tuple[Pairing, int], asyncio.Task[Size]] = {}
        self._drawing: dict[tuple[str, int, int, int], asyncio.Future[None]] = {}

    async def run(self) -> None:
        """Raises `StudyStopped` after the calls under way have landed, and any other error at once."""
        try:
            await (self._until_settled() if self._scoreboard.rules.stop_early else self._all_tasks())
            await self._wait(lambda: not self._running)
        except StudyStopped:
            while self._running and isinstance(self._failure, StudyStopped):
                self._changed.clear()
                await self._changed.wait()
            raise (self._failure or StudyStopped()) from None
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)

    async def _all_tasks(self) -> None:
        checkpoints = {*CHECKPOINTS, len(self._entries)}
        for position in range(len(self._entries)):
            await self._wait(self._may_start)
            guide = earlier_checkpoint(max(min(position + 1, _SELF_GUIDED), position // 4) + 1)
            # Near the cap any task may be the last, so each leaves all those before it ready for a verdict.
            settle = position + 1 in checkpoints or self._room() < self._window
            self._start(position, partial(self._size, tasks=guide), settle=settle)

    async def _until_settled(self) -> None:
        scoreboard = self._scoreboard
        for position in range(min(PILOT, len(self._entries))):
            await self._wait(self._may_start)
            self._start(position, None)
        under_way: list[list[asyncio.Task[None]]] = []
        for number, block in enumerate(scoreboard.blocks):
            if len(under_way) == 2 and await self._look(under_way.pop(0)):
                return
            sizes = {key: self._spawn(self._block_size(key, number)) for key in self._baselines}
            under_way.append([])
            for position in block:
                await self._wait(self._may_start)
                under_way[-1].append(self._start(position, sizes.__getitem__))

    async def _look(self, tasks: list[asyncio.Task[None]]) -> bool:
        await self._wait(lambda: all(task.done() for task in tasks))
        return self._scoreboard.look()

    def _may_start(self) -> bool:
        """A wide window goes by runs, not tasks: one task may have thirty, or none while it waits for a size."""
        under_way, room = self._started - self._finished, self._room()
        if room < self._window or room <= _FEW_TASKS:
            return under_way < room
        return under_way < 2 * room and self._playing < 2 * room

    def _room(self) -> int:
        """How many tasks may be under way: under a cap, no more than what is left will see through."""
        cap = self._session.context.meter.cap
        if cap is None or (self._finished and not cap.used):
            return self._window
        affordable = (1 - cap.used) * self._finished / cap.used / _CAP_HEADROOM if self._finished else 1
        return max(1, min(self._window, int(affordable)))

    async def _wait(self, ready: Callable[[], bool]) -> None:
        await asyncio.sleep(0)
        while not self._failure and not ready():
            self._changed.clear()
            await self._changed.wait()
        if self._failure:
            raise self._failure

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and (
            self._failure is None or (isinstance(self._failure, StudyStopped) and not isinstance(error, StudyStopped))
        ):
            self._failure = error
        self._changed.set()

    def _start(
        self, position: int, size_of: Callable[[Pairing], Awaitable[Size]] | None, *, settle: bool = False
    ) -> asyncio.Task[None]:
        self._started += 1
        self._at_teams.add(position)
        return self._spawn(self._task(position, size_of, settle))

    async def _task(self, position: int, size_of: Callable[[Pairing], Awaitable[Size]] | None, settle: bool) -> None:
        async def baseline(pairing: Pairing) -> None:
            if size_of:
                for whole, _ in reversed((await size_of(pairing)).parts):
                    await self._draw(pairing, position, whole, scoring=True)
            if settle:
                matching, size = self._scoreboard.matchings[pairing], await self._size(pairing, position + 1)
                await self._supplied(pairing, partial(matching.require_scores, position + 1, size), scoring=True)

        try:
            await together(self._extend(arm, position, repeat, 1) for arm in self._arms for repeat in self._repeats)
        except BaseException:
            self._first_unfinished = min(self._first_unfinished, position)
            raise
        finally:
            self._at_teams.remove(position)
            self._changed.set()
        await together(baseline(pairing) for pairing in self._baselines)
        self._finished += 1
        if self._progress:
            self._progress(self._finished)

    def _size(self, pairing: Pairing, tasks: int) -> asyncio.Task[Size]:
        async def work_out() -> Size:
            if tasks > 1:
                await self._size(pairing, earlier_checkpoint(tasks))
            await self._after_teams(tasks)
            return await self._supplied(pairing, partial(self._scoreboard.matchings[pairing].size, tasks))

        if (pairing, tasks) not in self._sizes:
            self._sizes[pairing, tasks] = self._spawn(work_out())
        return self._sizes[pairing, tasks]

    async def _block_size(self, pairing: Pairing, block: int) -> Size:
        schedule = self._scoreboard.schedules[pairing]
        await self._after_teams(schedule.basis(block))
        return await self._supplied(pairing, partial(schedule.size, block))

    async def _after_teams(self, tasks: int) -> None:
        while min(self._at_teams, default=tasks) < tasks:
            self._changed.clear()
            await self._changed.wait()
        if self._first_unfinished < tasks:
            await self._wait(lambda: False)

    async def _supplied(self, pairing: Pairing, question: Callable[[], T], *, scoring: bool = False) -> T:
        """Ask the matching, drawing whatever it lacks until it can answer."""
        while True:
            try:
                return question()
            except NeedMoreRuns as short:
                positions, size = iter(range(short.first, short.tasks)), short.size
                workers = min(self._window, short.tasks - short.first)
            await together(self._draw_each(pairing, positions, size, scoring) for _ in range(workers))

    async def _draw_each(self, pairing: Pairing, positions: Iterable[int], size: int, scoring: bool) -> None:
        for position in positions:
            await self._draw(pairing, position, size, scoring=scoring)

    async def _draw(self, pairing: Pairing, position: int, size: int, *, scoring: bool) -> None:
        matching, baseline = self._scoreboard.matchings[pairing], self._baselines[pairing]

        async def one(repeat: int) -> None:
            pool = self._scoreboard.runs.pool(matching.pool, position, repeat)
            while (wanted := matching.wanted(position, repeat, size, scoring=scoring)) > len(pool):
                if pool.broken:
                    return
                await self._extend(baseline.pool, position, repeat, wanted)
            if not matching.counted[position]:
                pick = partial(self._session.pick, baseline, self._entries[position], size, repeat=repeat)
                await self._fill((matching.picks, position, repeat, size), 1, lambda _: pick(priority=position))

        await together(one(repeat) for repeat in self._repeats)

    async def _extend(self, arm: Arm, position: int, repeat: int, count: int) -> None:
        play = partial(self._session.run, arm, self._entries[position], repeat=repeat, priority=position)
        await self._fill((arm.record.key, position, repeat, 0), count, lambda run: play(run=run))

    async def _fill(
        self, place: tuple[str, int, int, int], count: int, make: Callable[[int], Awaitable[Outcome]]
    ) -> None:
        """Bring a pool up to `count` runs. Several baselines may share it, so one fills it at a time."""
        pool = self._scoreboard.runs.pool(*place)
        while len(pool) < count and not pool.broken:
            if place in self._drawing:
                await asyncio.shield(self._drawing[place])
                continue
            self._drawing[place] = asyncio.get_running_loop().create_future()
            runs = range(len(pool), count)
            self._playing += len(runs)
            try:
                for outcome in await together(make(run) for run in runs):
                    pool.add(outcome, runs=0 if place[3] else 1)
            finally:
                self._playing -= len(runs)
                self._changed.set()
                self._drawing.pop(place).set_result(None)
