"""What a probe works with on one task: the arm's stored outcome, and tables on which to run the arm again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from moot.design.arms import Arm
from moot.meter.call_keys import CallKeys
from moot.models.errors import TransportFailure
from moot.probes.trials import outcome_from_turns
from moot.records.agent import Agent, SampleId
from moot.records.call import Request
from moot.records.question import Task
from moot.records.turn import Outcome, Turn
from moot.runner.executor import run_arm
from moot.runner.session import Session
from moot.schema.manifest import KeyedTask
from moot.schema.probe_spec import ProbeRecord
from moot.table.table import Table
from moot.table.turn_request import TakeTurn, TurnHook, TurnRequest
from moot.util.hashing import seeded_rng


class ReplayDraws(CallKeys):
    """Replays each call that the arm made, and draws new ones separately, so a probe pays only for what it changes."""

    def __init__(self, call_keys: CallKeys, original: Outcome) -> None:
        super().__init__(call_keys.task, seed=call_keys.seed, priority=call_keys.priority, scope=call_keys.scope)
        self._arm_draws = CallKeys(call_keys.task, seed=call_keys.seed)
        self._arm_calls = {call for turn in original.turns for call in turn.calls}

    def key(self, identity: str, request: Request, sample_id: SampleId) -> bytes:
        key = self._arm_draws.key(identity, request, sample_id)
        return key if key.hex() in self._arm_calls else super().key(identity, request, sample_id)


class FirstAnswers:
    """Wraps a table, and records the request behind each answer that an agent gave alone, to repeat it later."""

    def __init__(self, table: Table) -> None:
        self.table = table.with_hooks(self._remember)
        self._requests: dict[str, TurnRequest] = {}

    async def _remember(self, request: TurnRequest, take_turn: TakeTurn) -> Turn:
        turn = await take_turn(request)
        if turn.role == "answer" and not turn.saw:
            self._requests[turn.id] = request
        return turn

    async def get(self, agents: Sequence[Agent]) -> list[Turn]:
        """These agents' first answers. An agent that has not yet answered alone is asked now."""

        def first(agent: Agent) -> Turn | None:
            return next((t for t in self.table.turns if t.agent == agent.seat and t.id in self._requests), None)

        await self.table.open([agent for agent in agents if not first(agent)])
        return [turn for agent in agents if (turn := first(agent))]

    async def ask_again(self, first: Turn) -> Turn:
        return await self.table.take_turn(self._requests[first.id])


@dataclass
class ProbeContext:
    session: Session
    record: ProbeRecord
    entries: Sequence[KeyedTask]
    """The tasks that the arm has finished in this run, in order."""
    position: int

    @property
    def arm(self) -> Arm:
        return self.session.design.arms[self.record.arm]

    @property
    def entry(self) -> KeyedTask:
        return self.entries[self.position]

    @property
    def task(self) -> Task:
        return self.entry.task

    @cached_property
    def original(self) -> Outcome:
        """The arm's outcome on this task with no interference."""
        return self.outcome_on(self.entry)

    def outcome_on(self, entry: KeyedTask) -> Outcome:
        stored = self.session.store.outcomes.get(self.arm.record.key, entry.key)
        assert stored
        return stored.outcome

    def rng(self, *purpose: object) -> Random:
        return seeded_rng(self.session.seed, self.entry.key, self.record.name, *purpose)

    def table(self, *, shared: bool = False) -> Table:
        """A table for the arm. Its draws are the probe's own, or with `shared` those of the arms and baselines."""
        scope = "" if shared else f"probe:{self.record.name}"
        call_keys = CallKeys(self.entry.key, seed=self.session.seed, priority=self.position, scope=scope)
        return self.session.executor.table(self.arm, self.task.question, call_keys)

    async def rerun(self, hook: TurnHook) -> Outcome:
        """Run the arm again with the hook interfering, and return its outcome."""
        table = self.table().with_hooks(hook)
        table.call_keys = ReplayDraws(table.call_keys, self.original)
        return await run_arm(self.arm, table)

    async def first_answers(self) -> tuple[FirstAnswers, list[Turn]]:
        """The table at which the agents' conversations can go on, and each agent's first answer.

        The answers are replayed from the arm. If its protocol never has an agent answer alone, the agent is asked now.
        """
        opening = FirstAnswers(self.table(shared=True))
        if not self.arm.protocol.runs_program:
            replayed = await run_arm(self.arm, opening.table)
            if replayed.status == "missing":
                raise TransportFailure(replayed.cause)
        return opening, await opening.get(opening.table.agents)

    def use_probe_draws(self, table: Table) -> None:
        """Switch the table to the probe's own draws, so that its later calls are not shared with any arm."""
        table.call_keys = self.table().call_keys

    async def score(self, turn: Turn) -> float | None:
        outcome = outcome_from_turns(self.task.id, "reply", reply=turn)
        return (await self.session.scorer.score(outcome, self.entry)).score
