"""Means, rounding and conversions for values that may be unknown: None in a list, or NaN in an array."""

import math
from collections.abc import Iterable

import numpy as np

from moot.analysis.intervals import Floats


def mean_of_known(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return sum(present) / len(present) if present else None


def round_significant(value: float) -> float:
    """Round to 12 significant digits, which removes the floating-point noise that a sum leaves."""
    return float(f"{value:.12g}")


def round_or_none(value: float) -> float | None:
    return None if math.isnan(value) else round_significant(value)


def rounded_nanmean(values: Floats) -> float | None:
    present = values[~np.isnan(values)]
    return round_significant(present.mean()) if len(present) else None


def nan_to_none(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]
