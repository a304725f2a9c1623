"""Finding the point at which the mean of a series shifts, by the cumulative sum of its deviations (CUSUM)."""

from typing import NamedTuple

import numpy as np

from moot.analysis.intervals import Floats

_CRITICAL = 1.95
"""A series in random order passes this about once in a thousand times, by the Kolmogorov distribution."""


class Shift(NamedTuple):
    position: int
    before: float
    after: float


def find_shift(series: Floats) -> Shift | None:
    """The likeliest shift, or None if chance explains the series. NaN values are left out."""
    values = series[~np.isnan(series)]
    if len(values) < 2 or values.std() < 1e-9:
        return None
    sums = np.abs(np.cumsum(values - values.mean()))
    split = int(sums.argmax()) + 1
    if sums[split - 1] < _CRITICAL * values.std() * np.sqrt(len(values)):
        return None
    return Shift(split, float(values[:split].mean()), float(values[split:].mean()))
