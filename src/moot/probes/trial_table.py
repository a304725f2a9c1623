"""A probe's trials laid out for counting, and the rule for when a count may be put into words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from moot.analysis.diagnostics.advice import FEWEST_TASKS
from moot.analysis.figures import ALPHA, UNDEFINED, Figure, Rows
from moot.analysis.intervals import paired_interval
from moot.probes.trials import Trial
from moot.records.question import Task
from moot.records.turn import Outcome
from moot.schema.probe_result import Condition

Observations = Sequence[tuple[str, float]]
"""Values, each after its task's id."""


@dataclass(frozen=True)
class Findings:
    conditions: list[Condition]
    sentences: Sequence[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class TrialTable:
    trials: Sequence[Trial]
    tasks: Mapping[str, Task]
    own: Mapping[str, Outcome]
    """What the arm did on each task when left alone."""
    options: Mapping[str, Any]

    def only(self, keep: Callable[[Trial], bool]) -> "TrialTable":
        return replace(self, trials=[trial for trial in self.trials if keep(trial)])

    def of(self, condition: str, keep: Callable[[Trial], bool] = lambda _: True) -> tuple[list[Trial], int]:
        """A condition's finished trials, and how many more are missing."""
        every = [trial for trial in self.trials if trial.condition == condition and keep(trial)]
        finished = [trial for trial in every if trial.outcome.status != "missing"]
        return finished, len(every) - len(finished)

    def rate(self, observed: Observations) -> Figure:
        return self._rows(observed).rate([value for _, value in observed]) if observed else UNDEFINED

    def share(self, trials: Sequence[Trial], value: Callable[[Trial], float]) -> Figure:
        return self.rate([(trial.outcome.task, value(trial)) for trial in trials])

    def difference(self, observed: Observations) -> Figure:
        return self._rows(observed).difference([value for _, value in observed]) if observed else UNDEFINED

    def enough(self, tasks: Sequence[str]) -> bool:
        return len(set(tasks)) >= FEWEST_TASKS

    def sign(self, observed: Observations, claims: int = 1) -> int | None:
        """Which way a difference surely goes, or 0. None if there are too few tasks to speak of it.

        A probe that could make several claims shares the chance of a false one among them.
        """
        if not self.enough([task for task, _ in observed]):
            return None
        clusters = self._rows(observed).cluster.tolist()
        low, high = paired_interval([value for _, value in observed], ALPHA / claims, clusters)
        return 1 if low > 0 else -1 if high < 0 else 0

    def _rows(self, observed: Observations) -> Rows:
        return Rows.of([task for task, _ in observed], self.tasks)


def rate_words(figure: Figure) -> str:
    return f"{figure.value:.0%} ({figure.count:,.0f} of {figure.of:,})"


def point_words(figure: Figure) -> str:
    """The size of a difference, without its sign."""
    return f"{abs(100 * (figure.value or 0)):.1f} points"


def span_words(figure: Figure) -> str:
    low, high = figure.interval or (-1, 1)
    return f"{100 * low:+.1f} to {100 * high:+.1f} points"
