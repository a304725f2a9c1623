"""People's mean preference, from a judge's verdict on every pair and people's on a random sample of them.

This is prediction-powered inference with power tuning (Angelopoulos, Duchi and Zrnic 2023). Each of its two terms gets
the score interval, and the two are joined as in Zou and Donner (2008). So the interval allows for disagreements that
a small sample has not yet met, where the usual normal one shrinks to nothing.
"""

from bisect import bisect_left
from collections.abc import Sequence
from math import log, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from moot.analysis.intervals import (
    Clusters,
    Floats,
    Interval,
    cluster_codes,
    design_effect,
    paired_interval,
    z_critical,
)
from moot.analysis.power import POWER

FIRST_LOOK = 10
"""With fewer ratings than this, the judge gets no weight and nothing is settled."""
MAX_UNRATED_SHARE = 0.2
_NORMAL = NormalDist()


def usable_prefix(rated: Sequence[bool]) -> int:
    """How many pairs, from the start of a random order, to take as the sample.

    The interval must allow for each gap among them, so this is the length at which it should be narrowest. It depends
    only on which pairs were rated, and never on how.
    """
    best, narrowest, gaps = 0, float("inf"), 0
    for length, is_rated in enumerate(rated, start=1):
        gaps += not is_rated
        half_width = gaps / length + 2 / sqrt(length)
        if gaps <= MAX_UNRATED_SHARE * length and half_width < narrowest:
            best, narrowest = length, half_width
    return best


def alpha_for_each_look(alpha: float, most: int) -> float:
    """The level at which to test after every observation from `FIRST_LOOK` to `most`, to err at most `alpha` in all.

    It is the approximation of Miller and Siegmund (1982) for the largest value of a standardised random walk.
    """
    span = log(max(most / FIRST_LOOK, 1))
    grid = np.arange(z_critical(alpha), 10, 0.005).tolist()
    z = next(z for z in grid if _NORMAL.pdf(z) * ((z - 1 / z) * span + 4 / z) <= alpha)
    return 2 * _NORMAL.cdf(-z)


class CorrectedMean:
    """`judge` has a value from -1 to 1 for every pair, and `people` has one for each of the first pairs.

    Those must be a random sample. Several ratings of a pair must have been averaged. NaN in `people` is a pair of the
    sample that nobody rated, and the interval holds whatever its rating would have been.
    """

    def __init__(self, judge: ArrayLike, people: ArrayLike, clusters: Clusters | None = None) -> None:
        self._judge, self._people = np.asarray(judge, dtype=np.float64), np.asarray(people, dtype=np.float64)
        self._pairs, self._sampled = len(self._judge), len(self._people)
        self._clusters = np.arange(self._pairs) if clusters is None else cluster_codes(clusters)
        self._rated = np.flatnonzero(~np.isnan(self._people))
        if not len(self._rated):
            raise ValueError("A corrected mean needs at least one rating.")
        self._slope = _slope(self._judge[self._rated], self._people[self._rated])
        self.weight = self._slope * (1 - self._sampled / self._pairs)
        """How much the judge counts: 0 if it tells nothing about people's ratings, or if every pair is rated."""
        self._rest = self._judge[self._sampled :]
        self._from_judge = self.weight * float(self._rest.mean()) if self.weight else 0.0
        self._residuals = self._people - self.weight * self._judge[: self._sampled]

    @property
    def estimate(self) -> float:
        return float(np.clip(np.nanmean(self._residuals) + self._from_judge, -1, 1))

    def interval(self, alpha: float = 0.05) -> Interval:
        return min(self._bound(alpha, -1), self.estimate), max(self._bound(alpha, 1), self.estimate)

    def interval_at_any_look(self, alpha: float = 0.05) -> Interval:
        """A wider interval, which holds however often it is read while ratings arrive."""
        if self._sampled == self._pairs:
            return self.interval(alpha)
        return self.interval(alpha_for_each_look(alpha, self._pairs)) if self._sampled >= FIRST_LOOK else (-1.0, 1.0)

    def sample_to_settle(self, margin: float, alpha: float = 0.05) -> int | None:
        """The sample that would show a winner or a tie four times in five, if the estimate is the truth.

        None if even all the pairs would not, or if there are too few ratings for the estimate to mean anything.
        """
        if len(self._rated) < FIRST_LOOK:
            return None
        people, judge = self._people[self._rated], self._judge[self._rated]
        # Two made-up disagreements keep a lucky start from promising too much.
        spread, unexplained = (
            (float(values.var()) * len(values) + 2) / (len(values) + 2)
            for values in (people, people - self._slope * judge)
        )
        between_tasks = spread * design_effect(self._judge, self._clusters) / self._pairs
        gaps = self._sampled - len(self._rated)
        z_early = z_critical(alpha_for_each_look(alpha, self._pairs))

        def settles(size: int) -> bool:
            error = sqrt(between_tasks + unexplained * (1 / size - 1 / self._pairs))
            z = (z_early if size < self._pairs else z_critical(alpha)) + _NORMAL.inv_cdf(POWER)
            return z * error + gaps / size < max(abs(self.estimate), margin - abs(self.estimate))

        sizes = range(self._sampled + 1, self._pairs + 1)
        found = bisect_left(sizes, True, key=settles)
        return sizes[found] if found < len(sizes) else None

    def _bound(self, alpha: float, side: int) -> float:
        """The upper bound if `side` is 1, and the lower if it is -1. Each unrated pair is taken to lie that way."""
        residuals = np.nan_to_num(self._people, nan=side) - self.weight * self._judge[: self._sampled]
        sampled, rest = self._clusters[: self._sampled], self._clusters[self._sampled :]
        scale, end = 1 + self.weight, side > 0
        own = abs(scale * paired_interval(residuals / scale, alpha, sampled)[end] - residuals.mean())
        if self.weight:
            judged = abs(self.weight * paired_interval(self._rest, alpha, rest)[end] - self._from_judge)
            own = sqrt(own**2 + judged**2 + 2 * self._correlation(residuals) * own * judged)
        return float(np.clip(residuals.mean() + self._from_judge + side * own, -1, 1))

    def _correlation(self, residuals: Floats) -> float:
        """That of the two terms, which share clusters. It is never taken to be negative."""
        first, second = (
            np.bincount(clusters, values - values.mean(), minlength=self._pairs)
            for clusters, values in zip(np.split(self._clusters, [self._sampled]), (residuals, self._rest), strict=True)
        )
        size = sqrt(float(first @ first) * float(second @ second))
        return max(0.0, float(first @ second) / size) if size else 0.0


def _slope(judge: Floats, people: Floats) -> float:
    """The slope of people's ratings on the judge's, from 0 to 1. It is shrunk by its own noise, to 0 if that is all."""
    if len(judge) < FIRST_LOOK or not np.ptp(judge) or not np.ptp(people):
        return 0.0
    correlation = float(np.corrcoef(judge, people)[0, 1])
    if correlation <= 0:
        return 0.0
    noise = (1 - correlation**2) / (len(judge) - 2) / correlation**2
    return float(np.clip(correlation * people.std() / judge.std() * (1 - noise), 0, 1))
