"""A study with its models and store open: plays one arm on one task, grades it and stores it."""

import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace as changed
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from moot.grading.grader import Ask
from moot.models.errors import TransportFailure
from moot.protocols.outcome import play
from moot.records.call import NO_USAGE, Message
from moot.records.errors import MootError
from moot.records.question import Document
from moot.records.turn import Decision, Outcome, Turn
from moot.store.store import Store
from moot.study.arms import Arm
from moot.study.baselines import Baseline
from moot.study.design import Design
from moot.study.grading_line import grading_line
from moot.study.manifest import Entry, Seat
from moot.study.marking import Marker, grading_version
from moot.study.spec import source_of
from moot.study.staleness import Staleness
from moot.table.agent import Agent
from moot.table.cap import Stopped
from moot.table.evidence import deal, shuffle_for
from moot.table.meter import Draws, Lane
from moot.table.table import Table
from moot.table.tools import equip
from moot.table.venue import Venue, open_venue


class Session:
    machines = 1
    """How many share the work."""

    def __init__(self, design: Design, venue: Venue) -> None:
        self.design = design
        self.venue = venue
        self.store = venue.meter.store
        self.seed = design.study.seed
        version = grading_version(
            venue.grader, design.entries, design.identities[design.grader] if design.grader else ""
        )
        self.marker = Marker(venue.grader, version, self._grading_line if design.grader else None)

    @cached_property
    def _staleness(self) -> Staleness:
        return Staleness(self.store.outcomes, self.design)

    def table(
        self,
        arm: Arm,
        entry: Entry,
        *,
        repeat: int = 0,
        run: int = 0,
        priority: int = 0,
        scope: str = "",
        preamble: Sequence[Message] = (),
        kind: Callable[..., Table] = Table,
    ) -> Table:
        """Seat the arm's agents. `scope` keeps a probe's draws apart, and `kind` lets it interfere."""
        question = entry.task.question
        wishes = [seat.evidence for seat in arm.seats] if arm.wishes is None else arm.wishes
        hands: Sequence[tuple[Document, ...]] = [()] * len(wishes)
        if question.evidence:
            hands = deal(question, arm.evidence, wishes, shuffle_for(self.seed, entry.key, repeat))
        held = {document.id for hand in hands for document in hand}
        union = tuple(document for document in question.evidence if document.id in held)
        if arm.wishes is None:
            agents = [_agent(seat, n, self._lane(arm.seats, n), hands[n]) for n, seat in enumerate(arm.seats)]
        else:
            agents = [_agent(arm.seats[run % len(arm.seats)], 0, self._lane(arm.seats, run), union)]
        # A pool's runs must not share a judge's replies, or they would not be independent.
        lane = "judge" if arm.wishes is None else f"judge.{run}"
        judge = _agent(arm.judge or arm.seats[run % len(arm.seats)], None, lane, union)
        return kind(
            changed(self.venue, wording=arm.wording),
            question,
            agents,
            Draws(entry.key, seed=self.seed, repeat=repeat, priority=priority, scope=scope),
            choose=arm.selector.choose,
            judge=replace(judge, persona="", tools=()),
            preamble=preamble,
            run=None if arm.wishes is None else run,
        )

    def _lane(self, seats: Sequence[Seat], number: int) -> int:
        """How many earlier seats, going round and round, have the same model."""
        identities = [self.design.identities[seat.model] for seat in seats]
        laps, rest = divmod(number, len(seats))
        return laps * identities.count(identities[rest]) + identities[:rest].count(identities[rest])

    async def play(self, arm: Arm, entry: Entry, *, repeat: int = 0, run: int = 0, priority: int = 0) -> Outcome:
        key, in_pool = arm.setup.key, arm.wishes is not None
        stored = self.store.outcomes.get(key, entry.key, repeat, run) if arm.protocol.runs_program else None
        if stored and (stored.outcome.status != "missing" or self.venue.meter.offline):
            if stored.graded_by == self.marker.stamp(entry):
                return stored.outcome
            return await self.keep(key, entry, self.marker.reread(stored.outcome, entry, self.seed, in_pool=in_pool))
        return await self.keep(key, entry, self.perform(arm, entry, repeat, run, priority))

    async def pick(self, baseline: Baseline, entry: Entry, size: int, *, repeat: int = 0, priority: int = 0) -> Outcome:
        """Run the team's selector on the first `size` runs of the baseline's pool. The outcome costs only that."""
        key, finalists = baseline.rival.picks, [self._final_turn(baseline, entry, repeat, run) for run in range(size)]
        return await self.keep(key, entry, self.select(baseline.team, entry, repeat, finalists, key, priority))

    async def perform(self, arm: Arm, entry: Entry, repeat: int, run: int, priority: int) -> Outcome:
        """One run, graded. This and `select` need only the meter and the memos, so another machine can do them."""
        table = self.table(arm, entry, repeat=repeat, run=run, priority=priority)
        outcome = await self._played(arm.setup.key, table, arm.protocol(table, **arm.options), arm.protocol.name, run)
        return await _graded(entry, self.marker.mark(outcome, entry, in_pool=arm.wishes is not None), outcome)

    async def select(
        self, team: Arm, entry: Entry, repeat: int, finalists: Sequence[Turn], key: str, priority: int
    ) -> Outcome:
        table = self.table(team, entry, repeat=repeat, priority=priority)
        adopted = [table.adopt(turn) for turn in finalists]
        outcome = await self._played(key, table, table.select(adopted), team.selector.name, len(finalists))
        return await _graded(entry, self.marker.mark(outcome, entry), outcome)

    async def _played(self, key: str, table: Table, playing: Awaitable[Decision], name: str, run: int) -> Outcome:
        try:
            return await played(table, playing, name, run)
        finally:
            self.ended(key, run, table.draws)

    def ended(self, key: str, run: int, draws: Draws) -> None:
        """A run has ended, in whatever way, having named these calls."""
        self._staleness.check(key, run, draws)

    def _final_turn(self, baseline: Baseline, entry: Entry, repeat: int, run: int) -> Turn:
        stored = self.store.outcomes.get(baseline.pool.setup.key, entry.key, repeat, run)
        assert stored and stored.outcome.decision
        decision = stored.outcome.decision
        name = decision.turn or next(iter(decision.candidates), None)
        turn = next((turn for turn in stored.outcome.turns if turn.id == name), Turn(id="", agent=0, round=0))
        return replace(turn, agent=run, round=0, saw=(), evidence=(), tools=(), usage=NO_USAGE, seconds=0.0, calls=())

    async def keep(self, key: str, entry: Entry, marking: Awaitable[Outcome], raw: Outcome | None = None) -> Outcome:
        outcome = await _graded(entry, marking, raw)
        self.store.outcomes.put(key, entry.key, outcome, self.marker.stamp(entry))
        self._staleness.kept((key, entry.key, outcome.repeat, outcome.run))
        return outcome

    def _grading_line(self, entry: Entry) -> Ask:
        assert self.design.grader
        return grading_line(self.venue.meter, self.design.grader, entry.key, seed=self.seed)


async def _graded(entry: Entry, marking: Awaitable[Outcome], raw: Outcome | None) -> Outcome:
    try:
        return await marking
    except TransportFailure as failure:
        if raw is None:
            raise MootError(f"The grading model failed on task {entry.task.id!r}: {failure}") from failure
        return replace(raw, status="missing", cause=f"the grading model failed: {failure}")


def _agent(seat: Seat, number: int | None, lane: Lane, evidence: tuple[Document, ...]) -> Agent:
    return Agent(
        seat=number,
        model=seat.model,
        lane=lane,
        temperature=seat.temperature,
        max_tokens=seat.max_tokens,
        persona=seat.persona,
        evidence=evidence,
        tools=seat.tools,
    )


async def played(table: Table, playing: Awaitable[Decision], name: str, run: int = 0) -> Outcome:
    """A bug in a protocol stops the study: scoring it as a wrong answer would hide it in the figures."""
    try:
        return await play(table, playing, run=run)
    except (MootError, Stopped):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).is_relative_to(table.venue.base)]
        place = (own or frames)[-1]
        raise MootError(
            f"{name} failed on task {table.question.id!r}, at {place.filename}, line {place.lineno}: "
            f"{type(error).__name__}: {error}"
        ) from error


def all_arms(design: Design) -> Iterable[Arm]:
    yield from design.arms.values()
    yield from (baseline.pool for baselines in design.baselines.values() for baseline in baselines)


@asynccontextmanager
async def open_session(
    design: Design, store: Store, *, notify: Callable[[str], None], offline: bool = False, unsafe_code: bool = False
) -> AsyncIterator[Session]:
    study, source = design.study, source_of(design.study)
    async with open_venue(
        store,
        study.models,
        base=design.base,
        notify=notify,
        cap_tokens=study.cap.tokens if study.cap and not offline else None,
        cap_cost=study.cap.cost if study.cap and not offline else None,
        offline=offline,
        unsafe_code=unsafe_code,
    ) as venue:
        used = {seat.model for arm in all_arms(design) for seat in (*arm.seats, arm.judge) if seat}
        needs_price = "match" if study.match == "cost" else "cap" if study.cap and study.cap.cost else None
        for name in sorted(used | ({design.grader} if design.grader and needs_price == "cap" else set())):
            if needs_price and not venue.meter.clients[name].priced:
                raise source.error(
                    (needs_price,),
                    f"this needs the price of {name!r}, which is unknown. "
                    "Give the model `price: {input: ..., output: ...}` in dollars for a million tokens, "
                    f"or {needs_price} on tokens.",
                )
        venue.grader.check([entry.task for entry in design.entries])
        await equip(venue, [grant for arm in design.arms.values() for grant in arm.grants])
        yield Session(design, venue)
