"""Makes teams deal the private documents of hidden-profile tasks, and warns where they cannot get one each."""

from collections.abc import Mapping, Sequence

from moot.design.arms import Arm
from moot.records.question import Task
from moot.schema.study_spec import ArmSpec, Study, source_of, with_source
from moot.table.assign_evidence import EvidenceSpec


def _private_counts(tasks: Sequence[Task]) -> list[int]:
    """Return the number of private documents of each task that has any."""
    return [count for task in tasks if (count := sum(document.private for document in task.question.evidence))]


def _is_unset(spec: ArmSpec) -> bool:
    is_team = len(spec.agents) > 1 or "agents" in spec.sweep
    return is_team and "evidence" not in {*spec.model_fields_set, *spec.sweep}


def with_private_dealt(study: Study, tasks: Sequence[Task]) -> Study:
    """Return the study with `evidence: partitioned` on each team that sets none, if the tasks are hidden profiles."""
    profiles = len(_private_counts(tasks))
    unset = [name for name, spec in study.arms.items() if _is_unset(spec)]
    if not (profiles and unset):
        return study
    if profiles < sum(bool(task.question.evidence) for task in tasks):
        raise source_of(study).error(
            ("arms", unset[0]),
            "only some tasks with documents have private ones. Set `evidence: partitioned` to deal those, and all the "
            "documents of the other tasks; or `evidence: shared` to give every agent everything.",
        )
    dealt = {name: study.arms[name].model_copy(update={"evidence": EvidenceSpec(overlap=0.0)}) for name in unset}
    return with_source(study.model_copy(update={"arms": study.arms | dealt}), source_of(study))


def uneven_deals(study: Study, arms: Mapping[str, Arm], tasks: Sequence[Task]) -> list[str]:
    """Return a warning for each team whose agents do not hold one private document each."""
    counts = _private_counts(tasks)
    if counts and not study.arms:
        return ["The designs that moot proposes give every agent all the private documents. To deal them, list `arms`."]
    warnings = []
    for name, arm in arms.items():
        agents = sum(seat.evidence is None for seat in arm.seats)
        others = [count for count in counts if count != agents]
        if others and arm.evidence.partitioned and agents == len(arm.seats) and not arm.protocol.traits.external:
            numbers = " or ".join(map(str, sorted(set(others))))
            warnings.append(
                f"{name} has {agents} agents, but {len(others):,} of {len(counts):,} tasks have {numbers} private "
                "documents. All are dealt, so there some agents hold several, or none."
            )
    return warnings
