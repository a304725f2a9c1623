"""What a report is about: a folder's reading and result, with or without their text."""

from dataclasses import dataclass
from functools import cached_property

from moot.grading.kinds import model_graded
from moot.records.question import Task
from moot.report.redaction import Aliases, redacted
from moot.results.load import LoadedStudy
from moot.schema.manifest import Manifest
from moot.schema.result import StudyResult
from moot.util.words import join_names, pluralise

_RULES = {"code": "their tests", "math": "symbolic comparison", "chess": "moot's rule for chess moves"}


@dataclass(frozen=True)
class Subject:
    loaded: LoadedStudy
    result: StudyResult
    warnings: list[str]
    """The result's own, even where it leaves them out."""
    aliases: Aliases | None = None
    """Set just when task and model text is left out."""

    @property
    def manifest(self) -> Manifest:
        return self.loaded.manifest

    @property
    def text(self) -> bool:
        return self.aliases is None

    @cached_property
    def without_text(self) -> "Subject":
        if not self.text:
            return self
        aliases = Aliases([entry.task for entry in self.loaded.entries])
        return Subject(self.loaded, redacted(self.result, aliases), self.warnings, aliases)

    def id_of(self, task: Task) -> str:
        return self.aliases.tasks[task.id] if self.aliases else task.id

    def slice_of(self, task: Task) -> str | None:
        return self.aliases.slices[task.slice] if self.aliases and task.slice is not None else task.slice

    def model(self, name: str) -> str:
        return self.manifest.models[name].model if name in self.manifest.models else name or "an unnamed model"

    def selector(self, arm: str) -> str:
        """With `auto`, whichever were used."""
        setup = self.manifest.arms[arm]
        used = {outcome.decision.selector for outcome in self.loaded.of(setup.key) if outcome.decision}
        return join_names(sorted(used)) if setup.selector == "auto" and used else setup.selector

    @property
    def models(self) -> str:
        return join_names([self.model(seat.model) for setup in self.manifest.arms.values() for seat in setup.seats])

    @cached_property
    def grader(self) -> str:
        """In words that follow "graded by"."""
        manifest, kinds, others = self.manifest, {}, {}
        judge = next((m.model for m in manifest.models.values() if m.identity == manifest.grader != ""), "a model")
        for question in (entry.task.question for entry in self.loaded.scoreboard.entries):
            other = question.grader or (judge if model_graded(question) else _RULES.get(question.kind))
            if other:
                others[other] = True
            else:
                kinds[question.kind] = True
        return join_names([*([f"matching the gold {join_names(sorted(kinds))}"] if kinds else []), *sorted(others)])

    @property
    def sources(self) -> str:
        found = [
            f"{source['name']} ({pluralise(source['count'], 'task')}"
            + (f" of {source['available']:,}" if source.get("available", 0) > source["count"] else "")
            + (f", revision {source['revision']})" if source.get("revision") else ")")
            for source in self.manifest.sources
            if "name" in source and "count" in source
        ]
        return join_names(found) or pluralise(self.result.planned, "task")
