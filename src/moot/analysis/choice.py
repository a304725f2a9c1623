"""Choosing among designs by their scores and costs: the cheapest that the evidence does not rule out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from moot.analysis.figures import Flags
from moot.analysis.intervals import (
    DifferenceSample,
    Floats,
    Indices,
    Interval,
    cluster_codes,
    difference_limit,
    excludes_mean,
    lower_bound,
)
from moot.analysis.missing_values import rounded_nanmean
from moot.analysis.verdict import MIN_SAVING

MAX_UNSHOWN_GAP = 0.10
"""A small study separates nothing, so a design that scored this far below another is passed over without proof."""
TOLERANCE = 1e-9

Shortfall = Literal["worse", "scored lower"]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The designs that may be chosen, and the choice among them. A design is known by its row in `scores`."""

    scores: Floats
    """A row for each design and a column for each task, with NaN where there is no score."""
    tested: Flags
    """The same shape. False where a task was used to tune the design, and so cannot test it."""
    costs: Floats
    preferred: Flags
    """A design that is not preferred is chosen only if every preferred one falls short."""
    margin: float
    alpha: float
    clusters: Sequence[str | None] | None = None
    sequential: bool = False
    do_nothing: float = 0.0
    """The score of doing nothing, which the choice must beat."""
    outscored: Collection[int] = ()
    """The designs that other tasks showed to be worse. To trail by over the margin here too rules one out."""
    head_to_head: bool = False
    """Whether scores are points against one design, which itself scores a half on every task.

    A gap in points is half the gap in wins less losses, so the caller halves `margin`.
    """
    tolerated: Floats | None = None
    """For each design and rival, the most that it may trail by here, given how the two did on other tasks."""

    @cached_property
    def unshown_gaps(self) -> Floats:
        """For each design and rival, the gap beyond which the design is passed over without proof."""
        gaps = np.full((len(self.costs),) * 2, max(self.margin, MAX_UNSHOWN_GAP))
        return np.asarray((gaps if self.tolerated is None else np.minimum(gaps, self.tolerated)) + TOLERANCE)

    @cached_property
    def accuracies(self) -> Floats:
        return np.asarray(np.nanmean(self.scores, axis=1).round(12))

    @cached_property
    def on_all_tasks(self) -> Flags:
        """A design that was tested on part of the tasks may have had the easier ones, so it never rules another out."""
        return np.asarray(self.tested.all(axis=1))

    @cached_property
    def cluster_of_task(self) -> Indices:
        return np.arange(self.scores.shape[1]) if self.clusters is None else cluster_codes(self.clusters)

    @cached_property
    def _best_first(self) -> list[int]:
        order = np.lexsort((self.costs, -self.accuracies)).tolist()
        return [design for design in order if self.on_all_tasks[design]]

    @property
    def best(self) -> int:
        """The design with the highest score, and the cheapest of them if several tie."""
        return self._best_first[0]

    @cached_property
    def shortfalls(self) -> list[Shortfall | None]:
        """For each design, why another rules it out. None if it is good enough."""
        return [None if design == self.best else self._shortfall(design) for design in range(len(self.costs))]

    @cached_property
    def choice(self) -> int:
        good_enough = np.array([shortfall is None for shortfall in self.shortfalls])
        return int(self.cheapest(good_enough[None], self.accuracies[None])[0])

    def cheapest(self, good_enough: Flags, accuracies: Floats) -> Indices:
        """The cheapest of these designs. A trifling saving is worth no accuracy, so near that cost the best wins.

        The arguments have a row for each set of tasks to choose by, and the result has a design for each row.
        """
        preferred = good_enough & self.preferred
        eligible = np.where(preferred.any(axis=1, keepdims=True), preferred, good_enough)
        lowest_cost = np.where(eligible, self.costs, np.inf).min(axis=1, keepdims=True)
        as_cheap = eligible & (self.costs * (1 - MIN_SAVING) <= lowest_cost)
        cheapest_first = np.argsort(self.costs, kind="stable")  # So that the cheaper wins a tie.
        return np.asarray(cheapest_first[np.where(as_cheap, accuracies, -1.0)[:, cheapest_first].argmax(axis=1)])

    def difference(self, design: int, rival: int) -> tuple[float, Interval]:
        """The design's score less the rival's on the tasks that both finished, with its interval."""
        mean = rounded_nanmean(self.scores[design] - self.scores[rival]) or 0.0
        return mean, (self._least_lead(design, rival, self.alpha), -self._least_lead(rival, design, self.alpha))

    def most_lost(self, designs_tried: int) -> float:
        """The most accuracy that the choice may lose to another design.

        Any design that was tried might have been chosen, so alpha is shared among them.
        """
        alpha = self.alpha / max(designs_tried - 1, 1)
        rivals = (rival for rival in self._best_first if rival != self.choice)
        return max([0.0, *(-self._least_lead(self.choice, rival, alpha) for rival in rivals)])

    def _least_lead(self, design: int, rival: int, alpha: float) -> float:
        """A lower bound on the design's lead. A missing score counts as 0 for the design, and as 1 for its rival."""
        worst_case = np.nan_to_num(self.scores[design], nan=0.0) - np.nan_to_num(self.scores[rival], nan=1.0)
        leads = np.where(self.tested[design] & self.tested[rival], worst_case, np.nan)
        scale = self._scale(design, rival)
        return lower_bound(self.sample((scale * leads).clip(-1, 1)), alpha, sequential=self.sequential) / scale

    def _scale(self, *designs: int) -> float:
        """2 for a gap from the reference. That makes it wins less losses, and so gives it the verdict's interval."""
        rows = self.scores[list(designs)]
        return 2.0 if self.head_to_head and ((rows == 0.5) | np.isnan(rows)).all(axis=1).any() else 1.0

    def sample(self, values: Floats, limit: float = 1.0) -> DifferenceSample:
        """A value for each task, ready for an interval. NaN is left out."""
        known = ~np.isnan(values)
        clusters = None if self.clusters is None else self.cluster_of_task[known]
        return DifferenceSample.from_values(values[known], clusters, limit)

    def _shortfall(self, design: int) -> Shortfall | None:
        behind = self.accuracies[self.best] - self.accuracies[design]
        is_outscored = design in self.outscored and behind > self.margin + TOLERANCE
        is_useless = self.accuracies[design] <= self.do_nothing + TOLERANCE
        found: Shortfall | None = "scored lower" if is_outscored or is_useless else None
        for rival in self._best_first:
            found = self._shortfall_against(design, rival) or found
            if found == "worse":
                break
        return found

    def _shortfall_against(self, design: int, rival: int) -> Shortfall | None:
        gaps = self.scores[rival] - self.scores[design]
        if np.nansum(gaps) <= TOLERANCE:
            return None
        rows, scale = self.scores[[rival, design]], self._scale(design, rival)
        lead = self.sample(scale * gaps, 1.0 if self.sequential or self.head_to_head else difference_limit(*rows))
        if not excludes_mean(lead, 0.0, self.alpha, sequential=self.sequential):
            return "scored lower" if np.nanmean(gaps) > self.unshown_gaps[design, rival] else None
        if excludes_mean(-lead, -scale * self.margin, self.alpha, sequential=self.sequential):
            return None
        # Alpha is shared among the rivals only to call a design worse. Passing it over needs no such proof.
        shared = self.alpha / (len(self.costs) - 1)
        return "worse" if excludes_mean(lead, 0.0, shared, sequential=self.sequential) else "scored lower"


def frontier(accuracies: Sequence[float], costs: Sequence[float]) -> list[bool]:
    """For each design, whether no other scored as much for less, or more for the same."""
    points = list(zip(accuracies, costs, strict=True))

    def is_beaten(accuracy: float, cost: float) -> bool:
        return any(other != (accuracy, cost) and other[0] >= accuracy and other[1] <= cost for other in points)

    return [not is_beaten(*point) for point in points]
