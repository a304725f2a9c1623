"""Running the probes, once the arms have finished. Like the arms, they resume by replaying what is stored."""

from collections.abc import Sequence

from msgspec.structs import replace

from moot.models.errors import TransportFailure
from moot.probes.catalogue import PROBES
from moot.probes.context import ProbeContext
from moot.probes.trials import labels_of, lost, store_labels, stored_labels
from moot.runner.scoreboard import Scoreboard
from moot.runner.session import Session
from moot.runner.stage import Progress
from moot.schema.manifest import KeyedTask
from moot.schema.probe_spec import ProbeSetup
from moot.table.table import together


def reach(scoreboard: Scoreboard) -> Sequence[KeyedTask]:
    """The tasks open to probes. A study that settled early leaves the rest alone."""
    return scoreboard.entries[: scoreboard.positions.stop] if scoreboard.settled_early else scoreboard.entries


async def run_probes(session: Session, scoreboard: Scoreboard, progress: Progress) -> None:
    for setup in scoreboard.manifest.probes:
        await _run_probe(session, setup, reach(scoreboard), progress)


async def _run_probe(session: Session, setup: ProbeSetup, entries: Sequence[KeyedTask], progress: Progress) -> None:
    design, planned = session.design, len(entries[: setup.limit])
    waiting, finished = list(reversed(range(planned))), 0

    async def work() -> None:
        nonlocal finished
        while waiting:
            try:
                await _try(ProbeContext(session, setup, entries, waiting.pop()))
            except BaseException:
                waiting.clear()
                raise
            finished += 1
            progress(setup.name, finished, planned)

    progress(setup.name, 0, planned)
    slots = sum(design.study.models[name].slots for name in {seat.model for seat in design.arms[setup.arm].seats})
    await together(work() for _ in range(min(slots + 1, planned)))


async def _try(probe: ProbeContext) -> None:
    session, key, entry = probe.session, probe.setup.key, probe.entry
    try:
        if probe.own.status == "missing":
            raise TransportFailure("the arm's own outcome is missing")
        trials = await PROBES[probe.setup.name].run(probe)
    except TransportFailure as failure:
        trials = [lost(entry.task.id, "", str(failure))]
    labels = labels_of(trials, entry)
    changed = labels != stored_labels(session.store, key, entry)
    if changed:  # Until all are stored, the old labels must not be read beside the new outcomes.
        store_labels(session.store, key, entry, None)
    for number, trial in enumerate(trials):
        outcome = replace(trial.outcome, run=number)
        session.save(key, entry, await session.scorer.score_or_miss(outcome, entry))
    if changed:
        store_labels(session.store, key, entry, labels)
