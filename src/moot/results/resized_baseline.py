"""A baseline task by task at sizes below its matched one, from the draws that the study made."""

from dataclasses import replace
from functools import cache

import numpy as np

from moot.analysis.intervals import Floats, Indices
from moot.analysis.matching import Matching, Rule, Size
from moot.analysis.pools import COLUMN
from moot.runner.scoreboard import Scoreboard


class Resized:
    """NaN is missing. Raises `Short` for a size that the draws do not cover.

    No size passes `largest`, even if more is stored, so that figures do not depend on a folder's history.
    """

    def __init__(self, matching: Matching, positions: range, largest: int) -> None:
        self._matching, self._positions, self.largest = matching, positions, largest
        self.scores, self.charges = cache(self._scores), cache(self._charges)

    @classmethod
    def of(cls, scoreboard: Scoreboard, team: str, rival: str) -> "Resized":
        largest = min(size.high for size in scoreboard.rivals[team, rival].sizes)
        return cls(scoreboard.matchings[team, rival], scoreboard.positions, largest)

    def under(self, rule: Rule, largest: int) -> "Resized":
        return Resized(replace(self._matching, rule=rule), self._positions, largest)

    def _scores(self, size: int) -> Floats:
        return np.array([self._matching.score(i, size, within=self.largest) for i in self._positions], dtype=np.float64)

    def _charges(self, size: int) -> Floats:
        """For each task, the cost in the matched unit and the number of runs."""
        columns = COLUMN[self._matching.unit], COLUMN["runs"]
        charges = (self._matching.charge(position, size) for position in self._positions)
        rows = [(None, None) if charge is None else (charge[columns[0]], charge[columns[1]]) for charge in charges]
        return np.array(rows, dtype=np.float64)

    def size_at(self, budget: float, tasks: Indices) -> Size:
        """The mix of two neighbouring sizes that costs `budget` on these tasks, or else the nearest size."""
        sizes = [size for size in range(1, self.largest + 1) if size != 2]

        def cost(index: int) -> float:
            return mean(self.charges(sizes[index])[tasks, 0]) or 0.0

        low, high = 0, len(sizes) - 1
        if not cost(low) < budget < cost(high):
            nearest = sizes[low] if budget <= cost(low) else sizes[high]
            return Size(nearest, nearest)
        while True:
            share = (budget - cost(low)) / (cost(high) - cost(low))
            if high - low == 1:
                return Size(sizes[low], sizes[high], share)
            # Cost is nearly linear in size, and each look reads every task.
            guess = min(max(round(low + share * (high - low)), low + 1), high - 1)
            low, high = (guess, high) if cost(guess) <= budget else (low, guess)


def mean(values: Floats) -> float | None:
    """Of those that are known."""
    known = values[~np.isnan(values)]
    return float(f"{known.mean():.12g}") if len(known) else None


def listed(scores: Floats) -> list[float | None]:
    return [None if score != score else score for score in scores.tolist()]
