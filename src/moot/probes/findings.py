"""From the probes' stored trials to their results, with no model."""

from collections import Counter

from msgspec.structs import replace

from moot.probes.catalogue import PROBES
from moot.probes.stage import reach
from moot.probes.trial_table import TrialTable
from moot.probes.trials import Trial, stored_labels
from moot.results.load import LoadedStudy
from moot.schema.probe_result import ProbeResult
from moot.schema.probe_spec import ProbeSetup
from moot.schema.result import StudyResult


def with_probes(result: StudyResult, loaded: LoadedStudy, stopped: str | None) -> StudyResult:
    """A study whose probes are unfinished is not complete."""
    probes = [_result(loaded, setup) for setup in loaded.manifest.probes]
    if result.complete and (unfinished := next((probe for probe in probes if not probe.complete), None)):
        where = f"the probe {unfinished.name} had done {unfinished.tasks:,} of its {unfinished.planned:,}"
        result = replace(result, complete=False, stopped=f"{stopped or 'the run ended'} when {where}")
    return replace(result, probes=probes)


def _result(loaded: LoadedStudy, setup: ProbeSetup) -> ProbeResult:
    entries = reach(loaded.scoreboard)[: setup.limit]
    outcomes = {(position, outcome.run): outcome for position, outcome in loaded.outcomes[setup.key]}
    own = {o.task: o for _, o in loaded.outcomes[loaded.manifest.arms[setup.arm].key] if not o.repeat}
    trials: list[Trial] = []
    finished = 0
    # Only an unbroken run of tasks from the start counts: those that finish first are no fair sample.
    for position, entry in enumerate(entries):
        labels = stored_labels(loaded.store, setup.key, entry)
        if labels is None or entry.task.id not in own:
            break
        trials += [Trial(label, outcomes[position, run]) for run, label in enumerate(labels)]
        finished += 1
    probe = PROBES[setup.name]
    tried = [trial for trial in trials if trial.condition]
    found = probe.read(TrialTable(tried, {entry.task.id: entry.task for entry in entries}, own, setup.options))
    untried = Counter(
        str(t.facts.get("skipped", "the arm or the probe lost a call or a grade")) for t in trials if not t.condition
    )
    return ProbeResult(
        name=setup.name,
        arm=setup.arm,
        about=probe.ABOUT,
        tasks=finished,
        planned=len(entries),
        complete=finished == len(entries),
        conditions=found.conditions if finished else [],
        sentence=" ".join(found.sentences),
        notes=[*(f"Trials were left out on {n:,} of the tasks: {why}." for why, n in untried.items()), *found.notes],
    )
