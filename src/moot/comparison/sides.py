"""The two sides of a comparison as the checks see them, and what a check may find."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

import numpy as np

from moot.analysis.intervals import Floats
from moot.analysis.pools import Observed
from moot.analysis.verdict import Judgement, PairedScores, Verdict
from moot.comparison.scoreboard import Scoreboard, TaskScores
from moot.schema.manifest import ArmRecord, ComparisonRecord
from moot.store.calls import StoredCall

ANY_VERDICT: tuple[Verdict, ...] = get_args(Verdict)
NO_LOSS_FOR_TEAM: tuple[Verdict, ...] = ("team wins", "equivalent", "inconclusive")
"""The verdicts that an unfair advantage for the team could explain."""


@dataclass(frozen=True, eq=False)
class Side:
    """A team, one of its baselines, or an arm of a contrast."""

    name: str
    record: ArmRecord
    tasks: TaskScores
    observed: Observed
    scoreboard: Scoreboard

    @cached_property
    def accuracy(self) -> float:
        """NaN if no task is scored."""
        return mean(self.tasks.score_array())

    def per_run(self, column: str) -> Floats:
        """A column's mean over each task's runs."""
        return self.tasks.column(column) / self.tasks.column("runs")

    @cached_property
    def amplification(self) -> float:
        """The most by which a vote among its samples can multiply a small change in their accuracy."""
        samples = mean(self.tasks.column("runs")) if self.tasks.sizes else len(self.record.seats)
        return float(np.fmax(1.0, np.sqrt(2 * samples / np.pi)))

    @cached_property
    def sampled_calls(self) -> dict[int, list[StoredCall]]:
        """The stored calls of its first run on each of the first few tasks, by position."""
        get_call = self.scoreboard.calls.get
        return {
            position: [call for turn in outcome.turns for key in turn.calls if (call := get_call(key))]
            for position, outcome in sorted(self.observed.sample.items())
        }


@dataclass(frozen=True)
class Sides:
    scoreboard: Scoreboard
    team: Side
    rivals: Sequence[Side]
    pairs: Sequence[PairedScores]
    """The team's scores beside each rival's."""
    judgement: Judgement
    """What the scores alone say."""
    record: ComparisonRecord | None
    """None for a contrast, whose arms are meant to differ."""

    def __iter__(self) -> Iterator[Side]:
        return iter((self.team, *self.rivals))


@dataclass(frozen=True)
class Problem:
    """What a failed check found. It withholds the verdict only if it could explain that verdict."""

    message: str
    """What is wrong, and what to do about it."""
    explains: Collection[str] = ()
    """The verdicts that it could explain, whatever the scores."""
    handicaps: Mapping[Side, Floats] = field(default_factory=dict)
    """The most that it may have cost a side on each task. It explains a verdict that would change without that."""
    urgent: bool = False
    """Whether more tasks will not cure it, so that the study should stop spending."""


def mean(values: Floats) -> float:
    """The mean of the values that are known, or NaN if none is."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else float("nan")
