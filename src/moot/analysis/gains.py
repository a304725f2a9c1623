"""Splitting a team's gain over one sample by its source: sampling, revision, discussion or diversity."""

from collections.abc import Sequence
from itertools import compress
from typing import Literal

import numpy as np
from msgspec import Struct

from moot.analysis.intervals import Interval, paired_interval

Source = Literal["sampling", "revision", "discussion", "diversity"]
Scores = Sequence[float | None]


class Gain(Struct, frozen=True):
    sources: tuple[Source, ...]
    """Several sources, when the study has no arm that tells them apart."""
    value: float
    interval: Interval
    of: int
    """The number of tasks that all the arms finished."""


def split_gain(
    one_sample: Scores,
    *,
    vote: Scores | None = None,
    self_revision: Scores | None = None,
    team: Scores | None = None,
    mixed_team: Scores | None = None,
    clusters: Sequence[str | None] | None = None,
) -> list[Gain]:
    """The gain of each arm over the one before it. The gains add up to the last arm's gain over one sample.

    Scores are in task order, with None for missing. `team` has agents that are all alike; `mixed_team` has several
    models, personas or sets of evidence. A part can be negative.
    """
    arm_by_source: dict[Source, Scores | None] = {
        "sampling": vote,
        "revision": self_revision,
        "discussion": team,
        "diversity": mixed_team,
    }
    steps: list[tuple[Source, ...]] = []
    arms = [one_sample]
    pending: tuple[Source, ...] = ()
    for source, arm in arm_by_source.items():
        pending += (source,)
        if arm is not None:
            steps.append(pending)
            arms.append(arm)
            pending = ()
    scores = np.array(arms, dtype=np.float64)
    complete = ~np.isnan(scores.sum(axis=0))
    if not complete.any():
        return []
    complete_clusters = None if clusters is None else list(compress(clusters, complete))
    return [
        Gain(sources, float(gains.mean()), paired_interval(gains, clusters=complete_clusters), len(gains))
        for sources, gains in zip(steps, np.diff(scores[:, complete], axis=0), strict=True)
    ]
