"""Power analysis: how many tasks a study needs, from the variance of the differences and never from their mean."""

from bisect import bisect_left
from math import ceil, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from moot.analysis.intervals import Clusters, DifferenceSample, design_effect, excludes_mean, z_critical

MIN_PILOT_TASKS = 30
POWER = 0.8
_MAX_TASKS = 10**8


def planning_variance(differences: ArrayLike, clusters: Clusters | None = None) -> float:
    """The variance of one task's difference, estimated from a pilot.

    It adds two tasks on which the arms differ, because a pilot that saw few such tasks may have been lucky. With no
    pilot, use as the variance a guess at the share of tasks on which just one arm is right.
    """
    values = np.asarray(differences, dtype=np.float64)
    sum_of_squares = float(values.var()) * len(values) if len(values) else 0.0
    return design_effect(values, clusters) * (sum_of_squares + 2) / (len(values) + 2)


def detectable_gain(variance: float, tasks: int, alpha: float = 0.05) -> float:
    """The smallest true gain that this many tasks detect with 80% power. Above 1, no gain can be detected."""
    return (z_critical(alpha) + NormalDist().inv_cdf(POWER)) * sqrt(variance / tasks)


def tasks_to_detect(variance: float, gain: float, alpha: float = 0.05) -> int:
    return ceil((detectable_gain(variance, 1, alpha) / gain) ** 2)


def tasks_for_equivalence(variance: float, margin: float, alpha: float = 0.05) -> int:
    """The number of tasks that shows two equal arms to be equivalent, with 80% power."""
    z = z_critical(alpha)
    if_none_differ = z**2 * (1 / margin - 1)
    return ceil(max((z + NormalDist().inv_cdf((1 + POWER) / 2)) ** 2 * variance / margin**2, if_none_differ))


def tasks_to_settle(variance: float, margin: float, alpha: float = 0.05, *, sequential: bool = False) -> int | None:
    """The total number of tasks that makes the interval narrower than the margin, or None if no number does.

    An interval so narrow always gives a verdict. A large true difference, or none at all, is settled sooner.
    """
    if margin <= 0:
        return None
    discordant = min(variance, 1.0)
    values, shares = np.array([-1.0, 0.0, 1.0]), np.array([discordant / 2, 1 - discordant, discordant / 2])

    def narrow_enough(tasks: int) -> bool:
        sample = DifferenceSample(values, tasks * shares, max(variance, 1.0))
        return excludes_mean(sample, -margin / 2, alpha, sequential=sequential)

    needed = bisect_left(range(_MAX_TASKS), True, key=narrow_enough)
    return needed if needed < _MAX_TASKS else None
