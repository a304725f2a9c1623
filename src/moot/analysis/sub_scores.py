"""The mean of each named score that an environment's review gives a run."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from moot.analysis.figures import ObservationSet
from moot.analysis.intervals import Interval
from moot.records.question import Task
from moot.records.turn import Outcome


class MeanScore(Struct, frozen=True):
    value: float
    interval: Interval
    of: int
    """How many runs were given this score."""
    lowest: float
    highest: float


def measure_scores(outcomes: Sequence[Outcome], tasks: Mapping[str, Task]) -> dict[str, MeanScore]:
    """Each score on its own scale, over the runs that have it. Runs on one task or cluster widen the interval."""
    means = {}
    for name in dict.fromkeys(name for outcome in outcomes for name in outcome.scores):
        runs = [outcome for outcome in outcomes if name in outcome.scores]
        scores = [run.scores[name] for run in runs]
        lowest, highest = min(score.lowest for score in scores), max(score.highest for score in scores)
        values, width = np.array([score.value for score in scores]), highest - lowest
        share = ObservationSet.of([run.task for run in runs], tasks).rate((values - lowest) / width, listed=False)
        assert share.interval
        interval = (lowest + width * share.interval[0], lowest + width * share.interval[1])
        means[name] = MeanScore(float(values.mean()), interval, len(runs), lowest, highest)
    return means
