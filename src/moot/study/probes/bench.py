"""What a probe works with on one task: the arm's stored outcome, and tables that replay it or depart from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any, TypeVar, cast

from moot.models.errors import TransportFailure
from moot.records.call import Request
from moot.records.question import Task
from moot.records.seeds import seeded
from moot.records.turn import Outcome, Turn
from moot.study.arms import Arm
from moot.study.manifest import Entry
from moot.study.probes.spec import ProbeSetup
from moot.study.probes.trials import scene
from moot.study.session import Session, played
from moot.table.agent import Agent
from moot.table.meter import Draws, Lane
from moot.table.table import Table

AnyTable = TypeVar("AnyTable", bound=Table)


class Departing(Draws):
    """Replays each call that the arm made, and draws any other apart. So a probe pays only for what it changes."""

    def __init__(self, own: Draws, made: Outcome) -> None:
        super().__init__(own.task, seed=own.seed, priority=own.priority, scope=own.scope)
        self._arms = Draws(own.task, seed=own.seed)
        self._made = {call for turn in made.turns for call in turn.calls}

    def key(self, identity: str, request: Request, lane: Lane) -> bytes:
        key = self._arms.key(identity, request, lane)
        return key if key.hex() in self._made else super().key(identity, request, lane)


class Opening(Table):
    """Remembers how agents were asked for the answers that they gave alone."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._asked: dict[str, tuple[Agent, str, dict[str, Any]]] = {}

    async def ask(self, agent: Agent, prompt: str, **how: Any) -> Turn:
        turn = await super().ask(agent, prompt, **how)
        if turn.role == "answer" and not turn.saw:
            self._asked[turn.id] = agent, prompt, how
        return turn

    async def first_answers(self, agents: Sequence[Agent]) -> list[Turn]:
        """Those of the agents who have not yet answered alone are asked to."""

        def first(agent: Agent) -> Turn | None:
            return next((turn for turn in self.turns if turn.agent == agent.seat and turn.id in self._asked), None)

        await self.open([agent for agent in agents if not first(agent)])
        return [turn for agent in agents if (turn := first(agent))]

    async def ask_again(self, first: Turn) -> Turn:
        agent, prompt, how = self._asked[first.id]
        return await self.ask(agent, prompt, **how)


@dataclass
class Bench:
    session: Session
    setup: ProbeSetup
    entries: Sequence[Entry]
    """The tasks that the arm has finished in this run, in order."""
    position: int

    @property
    def arm(self) -> Arm:
        return self.session.design.arms[self.setup.arm]

    @property
    def entry(self) -> Entry:
        return self.entries[self.position]

    @property
    def task(self) -> Task:
        return self.entry.task

    @cached_property
    def own(self) -> Outcome:
        """What the arm did when left alone."""
        return self.outcome_on(self.entry)

    def outcome_on(self, entry: Entry) -> Outcome:
        stored = self.session.store.outcomes.get(self.arm.setup.key, entry.key)
        assert stored
        return stored.outcome

    def rng(self, *purpose: object) -> Random:
        return seeded(self.session.seed, self.entry.key, self.setup.name, *purpose)

    def table(self, kind: Callable[..., AnyTable], *, apart: bool = True) -> AnyTable:
        """With draws of the probe's own, or else those that the arms and baselines share."""
        scope = f"probe:{self.setup.name}" if apart else ""
        return cast(AnyTable, self.session.table(self.arm, self.entry, priority=self.position, scope=scope, kind=kind))

    async def play(self, table: Table) -> Outcome:
        """The arm's protocol at a table that interferes with it."""
        table.draws = Departing(table.draws, self.own)
        return await played(table, self.arm.protocol(table, **self.arm.options), self.arm.protocol.name)

    async def opening(self) -> tuple[Opening, list[Turn]]:
        """Each agent's first answer, and the table at which its conversation can go on.

        They are the arm's own, replayed. An agent that never answers alone in the arm's protocol is asked to.
        """
        table = self.table(Opening, apart=False)
        if not self.arm.protocol.runs_program:
            replayed = await played(table, self.arm.protocol(table, **self.arm.options), self.arm.protocol.name)
            if replayed.status == "missing":
                raise TransportFailure(replayed.cause)
        return table, await table.first_answers(table.agents)

    def set_apart(self, table: Table) -> None:
        """From now on the table's draws are the probe's own."""
        table.draws = self.table(Table).draws

    async def score(self, turn: Turn) -> float | None:
        outcome = scene(self.task.id, "reply", reply=turn)
        return (await self.session.marker.mark(outcome, self.entry)).score
