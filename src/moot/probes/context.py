"""What a probe works with on one task: the arm's stored outcome, and tables that replay it or depart from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from moot.design.arms import Arm
from moot.meter.draws import Draws
from moot.models.errors import TransportFailure
from moot.probes.trials import scene
from moot.records.agent import Agent, SampleId
from moot.records.call import Request
from moot.records.question import Task
from moot.records.turn import Outcome, Turn
from moot.runner.executor import run_arm
from moot.runner.session import Session
from moot.schema.manifest import KeyedTask
from moot.schema.probe_spec import ProbeSetup
from moot.table.table import Table
from moot.table.turn_request import TakeTurn, TurnHook, TurnRequest
from moot.util.hashing import seeded_rng


class Departing(Draws):
    """Replays each call that the arm made, and draws any other apart. So a probe pays only for what it changes."""

    def __init__(self, own: Draws, made: Outcome) -> None:
        super().__init__(own.task, seed=own.seed, priority=own.priority, scope=own.scope)
        self._arms = Draws(own.task, seed=own.seed)
        self._made = {call for turn in made.turns for call in turn.calls}

    def key(self, identity: str, request: Request, sample_id: SampleId) -> bytes:
        key = self._arms.key(identity, request, sample_id)
        return key if key.hex() in self._made else super().key(identity, request, sample_id)


class FirstAnswers:
    """A table that remembers how agents were asked for the answers that they gave alone."""

    def __init__(self, table: Table) -> None:
        self.table = table.with_hooks(self._remember)
        self._requests: dict[str, TurnRequest] = {}

    async def _remember(self, request: TurnRequest, take_turn: TakeTurn) -> Turn:
        turn = await take_turn(request)
        if turn.role == "answer" and not turn.saw:
            self._requests[turn.id] = request
        return turn

    async def of(self, agents: Sequence[Agent]) -> list[Turn]:
        """These agents' first answers. Any who has not yet answered alone is asked to."""

        def first(agent: Agent) -> Turn | None:
            return next((t for t in self.table.turns if t.agent == agent.seat and t.id in self._requests), None)

        await self.table.open([agent for agent in agents if not first(agent)])
        return [turn for agent in agents if (turn := first(agent))]

    async def ask_again(self, first: Turn) -> Turn:
        return await self.table.take_turn(self._requests[first.id])


@dataclass
class ProbeContext:
    session: Session
    setup: ProbeSetup
    entries: Sequence[KeyedTask]
    """The tasks that the arm has finished in this run, in order."""
    position: int

    @property
    def arm(self) -> Arm:
        return self.session.design.arms[self.setup.arm]

    @property
    def entry(self) -> KeyedTask:
        return self.entries[self.position]

    @property
    def task(self) -> Task:
        return self.entry.task

    @cached_property
    def own(self) -> Outcome:
        """What the arm did when left alone."""
        return self.outcome_on(self.entry)

    def outcome_on(self, entry: KeyedTask) -> Outcome:
        stored = self.session.store.outcomes.get(self.arm.record.key, entry.key)
        assert stored
        return stored.outcome

    def rng(self, *purpose: object) -> Random:
        return seeded_rng(self.session.seed, self.entry.key, self.setup.name, *purpose)

    def table(self, *, apart: bool = True) -> Table:
        """The arm's table, with draws of the probe's own, or else with those that the arms and baselines share."""
        scope = f"probe:{self.setup.name}" if apart else ""
        draws = Draws(self.entry.key, seed=self.session.seed, priority=self.position, scope=scope)
        return self.session.executor.table(self.arm, self.task.question, draws)

    async def play(self, hook: TurnHook) -> Outcome:
        """The outcome of the arm's protocol when the hook interferes with it."""
        table = self.table().with_hooks(hook)
        table.draws = Departing(table.draws, self.own)
        return await run_arm(self.arm, table)

    async def opening(self) -> tuple[FirstAnswers, list[Turn]]:
        """Each agent's first answer, and the table at which its conversation can go on.

        They are the arm's own, replayed. An agent that never answers alone in the arm's protocol is asked to.
        """
        opening = FirstAnswers(self.table(apart=False))
        if not self.arm.protocol.runs_program:
            replayed = await run_arm(self.arm, opening.table)
            if replayed.status == "missing":
                raise TransportFailure(replayed.cause)
        return opening, await opening.of(opening.table.agents)

    def set_apart(self, table: Table) -> None:
        """From now on the table's draws are the probe's own."""
        table.draws = self.table().draws

    async def score(self, turn: Turn) -> float | None:
        outcome = scene(self.task.id, "reply", reply=turn)
        return (await self.session.scorer.score(outcome, self.entry)).score
