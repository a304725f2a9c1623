"""A study played on a few of its tasks, by stand-ins or by its real models, and scaled up to all of them."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from moot.records.turn import Outcome
from moot.store.store import Store
from moot.study.arms import Arm
from moot.study.design import Design
from moot.study.manifest import Entry
from moot.study.planning.ledger import Endings, Ledger, Needs
from moot.study.planning.stage import Progress, advance
from moot.study.planning.stand_in import Rehearsal, StandIn
from moot.study.planning.tuning import search
from moot.study.probes.stage import run_probes
from moot.study.session import Session, open_session
from moot.study.standing import Standing
from moot.table.wording import render


@dataclass
class Sample:
    standing: Standing
    stages: dict[str, Needs]
    """What the whole study would need, stage by stage."""
    endings: dict[str, Endings]
    outcomes: dict[str, list[Outcome]] = field(default_factory=dict)
    """Without their text: each arm's by its name, and each baseline's first runs by `team/name`."""


async def play(
    session: Session, design: Design, tasks: list[Entry], development: list[Entry], planned: int, progress: Progress
) -> Sample:
    """`tasks` stand for the `planned` number, and `development` for all the design's development tasks."""
    ledger, stages = session.venue.meter, {}
    assert isinstance(ledger, Ledger)
    if design.study.tuning and design.study.tuning.arms:
        whole = len(design.development)
        few = replace(design, development=development)
        design, _ = await search(session, few, progress, dearest=isinstance(session, Rehearsal))
        stages["tuning"] = ledger.take(whole / len(development), forget=True)
    design = replace(design, entries=tasks, development=[])
    standing = await advance(session, design, "pilot", progress)
    stages["tasks"] = ledger.take(planned / len(tasks))
    manifest = standing.manifest
    for probe in manifest.probes:
        standing.manifest = msgspec.structs.replace(manifest, probes=(probe,))
        await run_probes(type(session)(design, session.venue), standing, progress)
        scale = min(probe.limit or planned, planned) / len(tasks[: probe.limit])
        stages[f"probe {probe.name} of {probe.arm}"] = ledger.take(scale)
    standing.manifest, keys = manifest, {entry.key for entry in tasks}
    outcomes = {
        name: [s.outcome for s in session.store.outcomes.of(arm.setup.key) if s.task in keys and not s.outcome.run]
        for name, arm in _named(design)
    }
    return Sample(standing, stages, ledger.endings, outcomes)


class Pilot(Session):
    """Counts an outside team's calls also when its stored outcome is reused."""

    async def play(self, arm: Arm, entry: Entry, *, repeat: int = 0, run: int = 0, priority: int = 0) -> Outcome:
        outcome = await super().play(arm, entry, repeat=repeat, run=run, priority=priority)
        ledger = self.venue.meter
        if arm.protocol.runs_program and isinstance(ledger, Ledger):
            for turn in outcome.turns:
                ledger.enter_stored(turn.model if turn.model in ledger.clients else arm.seats[0].model, turn.calls)
        return outcome


async def rehearse(
    design: Design, tasks: list[Entry], planned: int, reply_tokens: int | None, *, unsafe_code: bool = False
) -> Sample:
    """On stand-ins, in a store that is thrown away."""
    by_key = {entry.key: entry.task for entry in (*design.entries, *design.development)}
    development = spread(design.development, len(tasks))
    with tempfile.TemporaryDirectory(prefix="moot-plan-") as folder, Store(Path(folder) / "plan") as store:
        async with open_session(design, store, notify=lambda _: None, unsafe_code=unsafe_code) as opened:
            thinks = design.study.match == "reasoning_tokens"
            opened.venue.meter = StandIn(opened.venue.meter, by_key, reply_tokens, thinks=thinks)
            return await play(Rehearsal(design, opened.venue), design, tasks, development, planned, lambda *_: None)


def length(entry: Entry) -> int:
    return len(render(entry.task.question, entry.task.question.evidence))


def spread(entries: Sequence[Entry], count: int) -> list[Entry]:
    """Tasks whose mean length is that of them all: from each band of lengths, the one nearest the band's mean."""
    ranked = sorted(((length(entry), entry) for entry in entries), key=lambda pair: pair[0])
    count, chosen = min(count, len(ranked)), set()
    for number in range(count):
        band = ranked[number * len(ranked) // count : (number + 1) * len(ranked) // count]
        mean = sum(size for size, _ in band) / len(band)
        chosen.add(min(band, key=lambda pair: abs(pair[0] - mean))[1].key)
    return [entry for entry in entries if entry.key in chosen]


def outside(design: Design) -> list[str]:
    """The arms that are, or must face, a program that moot does not drive."""
    return [
        name
        for name, arm in design.arms.items()
        if arm.protocol.runs_program
        or any(rival.pool.protocol.runs_program for rival in design.baselines.get(name, ()))
    ]


def without(design: Design, names: Sequence[str]) -> Design:
    """Also without tuning and probes, since a forecast that lacks some arms has no total to add them to."""
    return replace(
        design,
        study=design.study.model_copy(update={"tuning": None}),
        arms={name: arm for name, arm in design.arms.items() if name not in names},
        baselines={name: rivals for name, rivals in design.baselines.items() if name not in names},
        probes=(),
    )


def _named(design: Design) -> Iterator[tuple[str, Arm]]:
    yield from design.arms.items()
    for team, baselines in design.baselines.items():
        yield from ((f"{team}/{baseline.rival.name}", baseline.pool) for baseline in baselines)
