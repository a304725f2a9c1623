"""A baseline's accuracy at smaller budgets, and at the team's budget in the other units."""

import math
from functools import cache
from typing import get_args

import numpy as np

from moot.analysis.matching import Matching, NeedMoreRuns
from moot.analysis.pools import COLUMN, Amounts
from moot.records.call import Unit
from moot.runner.scoreboard import TaskScores
from moot.schema.result import AtBudget, Charged, CurvePoint

_POINTS = 9


def charged(amounts: Amounts) -> Charged:
    return Charged(*(known(amounts[COLUMN[name]]) for name in Charged.__struct_fields__))


def known(amount: float) -> float | None:
    return None if math.isnan(amount) else float(f"{amount:.12g}")


class Curve:
    """Only the sizes up to the matched one, which every task's draws cover, whatever else is stored."""

    def __init__(self, matching: Matching, positions: range, team: TaskScores, rival: TaskScores) -> None:
        self._matching, self._team = matching, team
        self._finished = [
            (position, own)
            for position, own, other in zip(positions, team.scores, rival.scores, strict=True)
            if own is not None and other is not None
        ]
        self._sizes: list[int] = []
        if self._finished:
            self._largest = min(size.high for size in rival.sizes)
            if all(matching.counted[position] for position in positions):
                self._sizes = [size for size in range(1, self._largest + 1) if size != 2]
            elif len(set(rival.sizes)) == 1:
                self._sizes = [whole for whole, _ in rival.sizes[0].parts]
        self._charge, self._scores = cache(self._mean_charge), cache(self._task_scores)

    def _mean_charge(self, size: int) -> Amounts:
        charges = [self._matching.charge(position, size) for position, _ in self._finished]
        return np.mean([charge for charge in charges if charge is not None], axis=0)  # type: ignore[no-any-return]

    def _task_scores(self, size: int) -> float:
        scores = [self._matching.score(position, size, within=self._largest) for position, _ in self._finished]
        return float(np.mean([score for score in scores if score is not None]))

    def points(self) -> list[CurvePoint]:
        if not self._sizes:
            return []
        spaced = {round(float(size)) for size in np.geomspace(self._sizes[0], self._sizes[-1], _POINTS)}
        return [
            CurvePoint(
                round(float(self._charge(size)[COLUMN["runs"]]), 9), self._scores(size), charged(self._charge(size))
            )
            for size in self._sizes
            if size in spaced or len(self._sizes) <= _POINTS
        ]

    def other_units(self) -> dict[str, AtBudget | None]:
        budget = self._team.mean_charge()
        units = [unit for unit in get_args(Unit) if unit != self._matching.unit and budget[COLUMN[unit]] > 0]
        return {unit: self._at(COLUMN[unit], float(budget[COLUMN[unit]])) for unit in units}

    def _at(self, column: int, budget: float) -> AtBudget | None:
        sizes, budget = self._sizes, float(f"{budget:.12g}")

        def cost(index: int) -> float:
            return float(f"{self._charge(sizes[index])[column]:.12g}")

        try:
            if not sizes or not cost(0) <= budget <= cost(-1):
                return None
            low, high = 0, len(sizes) - 1
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if cost(middle) <= budget else (low, middle)
            share = (budget - cost(low)) / (cost(high) - cost(low)) if cost(high) > cost(low) else 0.0
            parts = ((sizes[low], 1 - share), (sizes[high], share))
            accuracy = sum(weight * self._scores(size) for size, weight in parts)
            runs = sum(weight * float(self._charge(size)[COLUMN["runs"]]) for size, weight in parts)
        except NeedMoreRuns:
            return None
        return AtBudget(round(runs, 9), accuracy, float(np.mean([own for _, own in self._finished])) - accuracy)
