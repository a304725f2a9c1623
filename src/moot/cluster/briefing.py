"""What a worker is told of a study and of each arm, with what it must check before any call."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from moot.design.arms import Arm
from moot.design.design import Design
from moot.models.identity import file_identity
from moot.models.spec import ModelSpec
from moot.records.question import Task
from moot.runner.session import Session
from moot.schema.manifest import KeyedTask
from moot.schema.source_location import StudySource
from moot.schema.study import Study, with_source
from moot.tasks.load import TaskSet
from moot.tools.registry import ToolGrant, grant_name
from moot.util.errors import MootError

ON_WORKERS = ("local", "python")
"""The providers whose models run where moot does."""


@dataclass(frozen=True)
class StudyBriefing:
    base: Path
    seed: int
    models: dict[str, ModelSpec]
    identities: dict[str, str]
    grader: str | None
    samples: list[Task]
    """One for each way of grading."""
    grading_version: str
    weights: list[tuple[str, str, str]]
    """For each embedded model that is on disk: its name, its whole path, and a hash of what lies there."""
    functions: list[str]
    """The `python/` models' references, so that their files are packed."""
    offline: bool
    unsafe_code: bool

    def design(self) -> Design:
        """As much of one as seating and grading need."""
        study = with_source(Study.model_construct(models=self.models, seed=self.seed), StudySource(self.base))
        entries = [KeyedTask("", task) for task in self.samples]
        return Design(study, entries, {}, {}, self.identities, self.grader, TaskSet([], [], []), [])

    def link_weights(self) -> None:
        """Weights are too large to send, so a worker must have them where the coordinator does."""
        for name, path, identity in self.weights:
            if file_identity(Path(path).expanduser()) != identity:
                raise MootError(f"it needs the same weights as this machine has, at {path}.")
            if not (link := self.base / Path(name).expanduser()).exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)


@dataclass(frozen=True)
class ArmBriefing:
    arm: Arm
    grants: dict[str, ToolGrant]
    """By the names that its seats know them by."""
    program_version: str | None


def brief_study(session: Session, unsafe_code: bool) -> StudyBriefing:
    design = session.design
    tasks = [entry.task for entry in (*design.entries, *design.development)]
    samples = list({(task.question.kind, task.question.grader): task for task in tasks}.values())
    models = {name: _for_workers(spec) for name, spec in design.study.models.items()}
    return StudyBriefing(
        design.base,
        session.seed,
        models,
        design.identities,
        design.grader,
        samples,
        session.context.grader.version(samples),
        list(_weights(models.values(), design.base)),
        [spec.name for spec in models.values() if spec.provider == "python"],
        session.context.meter.offline,
        unsafe_code,
    )


def brief_arm(arm: Arm) -> ArmBriefing:
    arm.record  # noqa: B018  Worked out here and cached, so that workers have the coordinator's key.
    return ArmBriefing(arm, {grant_name(g, arm.base): g for g in arm.grants}, program_version(arm))


def program_version(arm: Arm) -> str | None:
    return arm.protocol.program_hash(arm.options, arm.base) if arm.protocol.program_hash else None


def _weights(models: Iterable[ModelSpec], base: Path) -> Iterator[tuple[str, str, str]]:
    for spec in models:
        if spec.provider == "local" and (identity := file_identity(base / Path(spec.name).expanduser())):
            yield spec.name, spec.name if spec.name.startswith("~") else os.path.normpath(base / spec.name), identity


def _for_workers(spec: ModelSpec) -> ModelSpec:
    if spec.provider not in ON_WORKERS:
        # Both may hold a key, and only the coordinator sends them.
        return spec.model_copy(update={"base_url": spec.server, "extra": {}})
    return spec
