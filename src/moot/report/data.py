"""What a report is written from: a loaded study and its result, with or without task and model text."""

from dataclasses import dataclass
from functools import cached_property

from moot.grading.kinds import is_model_graded
from moot.records.question import Task
from moot.report.redaction import Aliases, redact
from moot.results.load import LoadedStudy
from moot.schema.manifest import Manifest
from moot.schema.result import StudyResult
from moot.util.text import join_names, pluralise

_BUILT_IN_GRADERS = {
    "code": "their tests",
    "repair": "their tests",
    "exact": "exact comparison of text",
    "math": "symbolic comparison",
    "chess": "moot's rule for chess moves",
}


@dataclass(frozen=True)
class ReportData:
    loaded: LoadedStudy
    result: StudyResult
    warnings: list[str]
    """The study's warnings, kept here even when redaction removes them from `result`."""
    aliases: Aliases | None = None
    """Set only when task and model text is left out."""

    @property
    def manifest(self) -> Manifest:
        return self.loaded.manifest

    @property
    def has_text(self) -> bool:
        return self.aliases is None

    @cached_property
    def without_text(self) -> "ReportData":
        if not self.has_text:
            return self
        aliases = Aliases([entry.task for entry in self.loaded.entries])
        return ReportData(self.loaded, redact(self.result, aliases), self.warnings, aliases)

    def id_of(self, task: Task) -> str:
        return self.aliases.tasks[task.id] if self.aliases else task.id

    def slice_of(self, task: Task) -> str | None:
        return self.aliases.slices[task.slice] if self.aliases and task.slice is not None else task.slice

    def model(self, name: str) -> str:
        return self.manifest.models[name].model if name in self.manifest.models else name or "an unnamed model"

    def selector(self, arm: str) -> str:
        """The name of the arm's selector. For `auto`, the names of those that were used."""
        record = self.manifest.arms[arm]
        used = {outcome.decision.selector for outcome in self.loaded.outcomes_for(record.key) if outcome.decision}
        return join_names(sorted(used)) if record.selector == "auto" and used else record.selector

    @property
    def models(self) -> str:
        seated = [seat.model for record in self.manifest.arms.values() for seat in record.seats]
        return join_names(map(self.model, self.manifest.models if self.manifest.search else seated))

    @cached_property
    def grader(self) -> str:
        """What graded the tasks, as a phrase that can follow "graded by"."""
        manifest, kinds, others = self.manifest, set(), set()
        judge = next((m.model for m in manifest.models.values() if m.identity == manifest.grader != ""), "a model")
        reviewed = {name for name, reference in self.loaded.references.items() if reference.do_nothing is None}
        for task in (entry.task for entry in self.loaded.scoreboard.entries):
            question = task.question
            other = question.grader or (judge if is_model_graded(question) else _BUILT_IN_GRADERS.get(question.kind))
            if task.setup and task.setup.environment in reviewed:
                others.add("the environment's review" + f" with {judge}" * bool(manifest.grader))
            elif other:
                others.add(other)
            else:
                kinds.add(question.kind)
        return join_names([*([f"matching the gold {join_names(sorted(kinds))}"] if kinds else []), *sorted(others)])

    @property
    def sources(self) -> str:
        descriptions = [
            f"{source['name']} ({pluralise(source['count'], 'task')}"
            + (f" of {source['available']:,}" if source.get("available", 0) > source["count"] else "")
            + (f", revision {source['revision']})" if source.get("revision") else ")")
            for source in self.manifest.sources
            if "name" in source and "count" in source
        ]
        return join_names(descriptions) or pluralise(self.result.planned, "task")
