"""A figure with its count, its denominator, its interval and the tasks behind it."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from math import hypot
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from moot.analysis.intervals import (
    MIN_CLUSTERS,
    DifferenceSample,
    Floats,
    Indices,
    Interval,
    cluster_codes,
    design_effect,
    lower_bound,
    wilson_interval,
)
from moot.records.question import Task

ALPHA = 0.05
"""Figures are descriptive, so their intervals are always 95%, with no correction for multiple comparisons."""

Flags = NDArray[np.bool_]


class Figure(Struct, frozen=True):
    value: float | None
    """None for 0 of 0."""
    count: float
    """A whole number, except where ties are split or scores give partial credit."""
    of: int
    interval: Interval | None
    tasks: tuple[str, ...] = ()
    """Ids of the tasks that add to the count, or that take from it if it is negative."""


UNDEFINED = Figure(None, 0, 0, None)


def wilson_rate(count: int, total: int, alpha: float = ALPHA) -> Figure:
    """A rate among independent observations."""
    return Figure(count / total, count, total, wilson_interval(count, total, alpha)) if total else UNDEFINED


class Excess(Struct, frozen=True):
    """One figure minus another."""

    value: float
    interval: Interval


def excess(figure: Figure, other: Figure) -> Excess | None:
    """`figure` minus `other`, with Newcombe's (1998) interval, which is too wide if the two share their tasks."""
    if figure.value is None or other.value is None or figure.interval is None or other.interval is None:
        return None
    value = figure.value - other.value
    below = hypot(figure.value - figure.interval[0], other.interval[1] - other.value)
    above = hypot(figure.interval[1] - figure.value, other.value - other.interval[0])
    return Excess(value, (value - below, value + above))


def clearly_higher(figures: Mapping[str, Figure], others: Mapping[str, Figure]) -> list[str]:
    """The names of the figures that are shown to be above the others of the same name."""
    gaps = {name: excess(figure, others.get(name, UNDEFINED)) for name, figure in figures.items()}
    return [name for name, gap in gaps.items() if gap and gap.interval[0] > 0]


class ObservationSet:
    """The task and cluster of each observation (an outcome, a turn, a document), for computing figures.

    Observations of one task or cluster are correlated, so they widen the interval. The methods take values with one row
    for each observation, and perhaps further axes such as rounds and seats. `where` selects the values that count.
    """

    def __init__(self, ids: ArrayLike, task: Indices, cluster: Indices) -> None:
        self._ids = np.asarray(ids, dtype=object)
        self._task = task
        self.cluster = cluster
        self._intervals: dict[bytes, Interval] = {}

    @classmethod
    def of(cls, ids: Sequence[str], tasks: Mapping[str, Task]) -> Self:
        distinct = list(dict.fromkeys(ids))
        task = cluster_codes(ids)
        cluster = cluster_codes([tasks[id].cluster if id in tasks else None for id in distinct])
        return cls(distinct, task, cluster[task])

    def take(self, rows: ArrayLike) -> Self:
        """The observations at these indices, which may repeat."""
        numbers = np.asarray(rows, dtype=np.intp)
        return type(self)(self._ids, self._task[numbers], self.cluster[numbers])

    def rate(self, values: ArrayLike, where: ArrayLike = True, *, listed: bool = True) -> Figure:
        """The mean of values in [0, 1]. With one boolean for each task, the interval is Wilson's."""
        selected, rows = _select(values, where)
        if not len(selected):
            return UNDEFINED
        low, high = self._interval(2 * selected - 1, rows)
        return self._figure(selected, rows, ((low + 1) / 2, (high + 1) / 2), listed)

    def rate_of_counts(self, counts: Indices, totals: Indices) -> Figure:
        """The same as `rate` for booleans, where each observation stands for `totals` of them, `counts` being true."""
        count, total = int(counts.sum()), int(totals.sum())
        if not total:
            return UNDEFINED
        cases = np.column_stack([totals - counts, counts]).astype(np.float64)
        rows, columns = np.nonzero(cases)
        values, clusters, sums = np.array([-1.0, 1.0]), self.cluster[rows], cases.sum(axis=0)
        deff = design_effect(values[columns], clusters, cases[rows, columns])
        sample = DifferenceSample(values[sums > 0], sums[sums > 0], deff)
        low, high = _bounds(sample, np.bincount(clusters, cases[rows, columns]))
        task_ids = tuple(self._ids[np.unique(self._task[counts > 0])])
        return Figure(count / total, count, total, ((low + 1) / 2, (high + 1) / 2), task_ids)

    def difference(self, values: ArrayLike, where: ArrayLike = True) -> Figure:
        """The mean of values in [-1, 1]."""
        selected, rows = _select(values, where)
        return self._figure(selected, rows, self._interval(selected, rows), True) if len(selected) else UNDEFINED

    def _interval(self, values: Floats, rows: Indices) -> Interval:
        # Many figures have the same values, such as those of failures that never happened.
        key = blake2b(values.tobytes() + rows.tobytes(), digest_size=16).digest()
        if key not in self._intervals:
            clusters = self.cluster[rows]
            self._intervals[key] = _bounds(DifferenceSample.from_values(values, clusters), np.bincount(clusters))
        return self._intervals[key]

    def _figure(self, values: Floats, rows: Indices, interval: Interval, listed: bool) -> Figure:
        total = float(values.sum())
        mean, count = total / len(values), round(total, 9)
        contributing = rows[(-values if count < 0 else values) > 1e-9]
        task_ids = tuple(self._ids[np.flatnonzero(np.bincount(self._task[contributing]))]) if listed else ()
        return Figure(mean, int(count) if count.is_integer() else count, len(values), interval, task_ids)


def _bounds(sample: DifferenceSample, sizes: Floats | Indices) -> Interval:
    """The interval for a sample whose clusters have these sizes."""
    # Too few clusters cannot show how correlated their members are, so assume that they are fully correlated.
    if np.count_nonzero(sizes) < MIN_CLUSTERS:
        sample = DifferenceSample(sample.values, sample.counts, float(np.square(sizes).sum() / sizes.sum()))
    high = 1.0 if sample.values[0] == 1 else -lower_bound(-sample, ALPHA)
    return lower_bound(sample, ALPHA), high


def _select(values: ArrayLike, where: ArrayLike) -> tuple[Floats, Indices]:
    all_values, mask = np.asarray(values), np.asarray(where, dtype=np.bool_)
    if all_values.shape != mask.shape:
        all_values, mask = np.broadcast_arrays(all_values, mask)
    return all_values[mask].astype(np.float64), np.nonzero(mask)[0]
