"""The verdict on a team against its baselines. Every verdict reads the one interval that is printed."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from moot.analysis import intervals, sequence
from moot.analysis.intervals import FEWEST_CLUSTERS, Interval, Sample, cluster_codes
from moot.analysis.power import planning_variance, tasks_to_settle
from moot.util.words import pluralise

Verdict = Literal["team wins", "baseline wins", "equivalent", "inconclusive", "not comparable"]

MOST_OVERSPEND = 1.10
MOST_MISSING = 0.10
_ROUNDING = 1e-9


class Pairs(Struct):
    """The scores of the team and of one baseline in task order (None is missing), and their mean costs."""

    name: str
    team: Sequence[float | None]
    rival: Sequence[float | None]
    team_cost: float | None
    rival_cost: float | None
    matched: bool = True
    """False for a cheap extra, such as the one greedy answer: the team must beat it too, but may outspend it."""


class Difference(Struct, frozen=True):
    """The team's score less one baseline's."""

    name: str
    difference: float | None
    interval: Interval | None
    better: int
    """Tasks on which the team scored more."""
    worse: int


class Provisional(Struct, frozen=True):
    """What to use until the question is settled, and the most accuracy that the interval lets it lose."""

    choice: Literal["team", "baseline"]
    most_lost: float


class Judgement(Struct, frozen=True):
    verdict: Verdict
    reason: str
    difference: float | None = None
    """Against the best baseline, on the tasks that both finished."""
    interval: Interval | None = None
    """For the least of the true differences, whatever the missing tasks would have scored."""
    p: float | None = None
    against: str = ""
    cost_ratio: float | None = None
    """The team's cost over that of the best baseline."""
    each: list[Difference] = []
    more_tasks: int | None = None
    """If inconclusive: about how many more tasks would settle it, whatever the true difference."""
    provisional: Provisional | None = None


class _Contest:
    """The team against one of several baselines."""

    def __init__(
        self, pairs: Pairs, clusters: Sequence[str | None] | None, alpha: float, rivals: int, sequential: bool
    ) -> None:
        team, rival = np.array(pairs.team, dtype=np.float64), np.array(pairs.rival, dtype=np.float64)
        worst = np.nan_to_num(team, nan=0.0) - np.nan_to_num(rival, nan=1.0)
        best = np.nan_to_num(team, nan=1.0) - np.nan_to_num(rival, nan=0.0)
        finished = ~np.isnan(team - rival)
        complete = worst[finished]
        self.pairs = pairs
        self.missing = len(team) - len(complete)
        self.unknown_width = float((best - worst).mean())
        self.variance = planning_variance(
            complete, None if clusters is None else [c for c, kept in zip(clusters, finished, strict=True) if kept]
        )

        method = sequence if sequential else intervals
        for_team, for_rival = Sample.of(worst, clusters), Sample.of(-best, clusters)
        self.low: float = method.lower_bound(for_team, alpha)
        # The team must beat every baseline, but any one may beat it: so only that side shares alpha.
        self.high: float = -method.lower_bound(for_rival, alpha / rivals)
        self.p_team: float = method.p_above(for_team)
        self.p_rival: float = rivals * method.p_above(for_rival)
        alone = self.high if rivals == 1 else -method.lower_bound(for_rival, alpha)
        self.summary = Difference(
            pairs.name,
            float(complete.mean()) if len(complete) else None,
            (self.low, alone) if len(complete) else None,
            better=int((complete > _ROUNDING).sum()),
            worse=int((complete < -_ROUNDING).sum()),
        )


def judge(
    rivals: Sequence[Pairs],
    *,
    margin: float,
    alpha: float,
    clusters: Sequence[str | None] | None = None,
    sequential: bool = False,
    objection: str = "",
) -> Judgement:
    """Judge a team against the best of its baselines.

    `alpha` is this team's share. `objection` is the caller's reason why the arms cannot be compared; the figures are
    still given. Repeats of a task must have been averaged.
    """
    if not rivals:
        return Judgement("not comparable", objection or "There is no baseline to compare with.")
    tasks = len(rivals[0].team)
    if any(len(scores) != tasks for pairs in rivals for scores in (pairs.team, pairs.rival)):
        raise ValueError("Every arm needs one score, or None, for each task.")
    if not tasks:
        nothing = [Difference(pairs.name, None, None, 0, 0) for pairs in rivals]
        return Judgement("not comparable", objection or "No task has finished.", against=rivals[0].name, each=nothing)

    contests = [_Contest(pairs, clusters, alpha, len(rivals), sequential) for pairs in rivals]
    best = min(contests, key=lambda c: (c.summary.difference is None, c.summary.difference or 0.0))
    interval = min(c.low for c in contests), min(c.high for c in contests)
    objection = objection or _objection(contests, tasks, clusters)
    reading: tuple[Verdict, str] = ("not comparable", objection) if objection else _read(interval, contests, margin)
    verdict, reason = reading
    measured, undecided = best.summary.difference is not None, verdict == "inconclusive"
    team_cost, rival_cost = best.pairs.team_cost, best.pairs.rival_cost
    return Judgement(
        verdict,
        reason,
        difference=best.summary.difference,
        interval=interval if measured else None,
        p=min(max(c.p_team for c in contests), *(c.p_rival for c in contests)) if measured else None,
        against=best.pairs.name,
        cost_ratio=team_cost / rival_cost if team_cost is not None and rival_cost else None,
        each=[c.summary for c in contests],
        more_tasks=_more_tasks(contests, tasks, margin, alpha, sequential) if undecided else None,
        provisional=_provisional(best, interval) if undecided else None,
    )


def _objection(contests: Sequence[_Contest], tasks: int, clusters: Sequence[str | None] | None) -> str:
    worst = max(contests, key=lambda contest: contest.missing)
    if worst.missing > MOST_MISSING * tasks + _ROUNDING:
        return (
            f"{worst.missing:,} of {tasks:,} tasks are missing for the team or for {worst.pairs.name}, "
            f"which is over {MOST_MISSING:.0%}. Run the study again to retry them."
        )
    for pairs in (contest.pairs for contest in contests):
        if pairs.team_cost is None or pairs.rival_cost is None:
            who = "the team" if pairs.team_cost is None else pairs.name
            return (
                f"What {who} spent is unknown in the matched unit, so the budgets are not matched. "
                "If the model reports no tokens, use `match: calls`."
            )
        if pairs.matched and not pairs.team_cost and not pairs.rival_cost:
            return f"Neither the team nor {pairs.name} spent anything in the matched unit. Match on another."
    groups = tasks if clusters is None else int(cluster_codes(clusters).max()) + 1
    if groups < min(tasks, FEWEST_CLUSTERS):
        return (
            f"The tasks fall in only {pluralise(groups, 'cluster')}, and an interval needs {FEWEST_CLUSTERS}. "
            "Add tasks from other clusters; or, if these are fixed subjects, make them slices."
        )
    return ""


def _read(interval: Interval, contests: Sequence[_Contest], margin: float) -> tuple[Verdict, str]:
    low, high = interval
    several = len(contests) > 1
    rival = "the best baseline" if several else contests[0].pairs.name
    the_margin = f"the margin of {_points(margin)}"
    if -margin < low and high < margin:
        return "equivalent", f"Any difference between the team and {rival} is smaller than {the_margin}."

    if low > 0:
        all_pairs = [contest.pairs for contest in contests]
        for pairs in [pairs for pairs in all_pairs if pairs.matched] or all_pairs:
            if spent := _overspend(pairs.team_cost, pairs.rival_cost):
                return "not comparable", f"The team scored more, but {spent} {pairs.name}, so budget may be the cause."
        size = "by more than" if low >= margin else "though perhaps by less than"
        return "team wins", f"The team beats {'every baseline' if several else rival}, {size} {the_margin}."

    if high < 0:
        ahead = sorted((contest for contest in contests if contest.high < 0), key=lambda contest: contest.high)
        for contest in ahead:
            if not _overspend(contest.pairs.rival_cost, contest.pairs.team_cost):
                size = "by more than" if contest.high <= -margin else "though perhaps by less than"
                return "baseline wins", f"The team loses to {contest.pairs.name}, {size} {the_margin}."
        pairs = ahead[0].pairs
        spent = _overspend(pairs.rival_cost, pairs.team_cost)
        return "not comparable", f"The team lost to {pairs.name}, which {spent} the team, so budget may be the cause."

    behind, gain = f"{_points(-low)} behind {rival}", f"{_points(high)} ahead"
    reason = f"These tasks cannot tell: the team may be anywhere from {behind} to {gain}."
    if high < margin:
        reason += f" There is no gain as large as {the_margin}."
    elif low > -margin:
        reason += f" There is no loss as large as {the_margin}."
    if missing := max(contest.missing for contest in contests):
        reason += f" The interval allows for {pluralise(missing, 'missing task')}; run again to retry."
    return "inconclusive", reason


def _overspend(cost: float | None, other: float | None) -> str:
    """How one arm outspent another, in words that the other's name completes. Empty if it did not."""
    if cost is None or other is None or cost <= MOST_OVERSPEND * other * (1 + _ROUNDING):
        return ""
    return f"spent {cost / other:.2f} times as much as" if other else "spent more than"


def _points(rate: float) -> str:
    amount = f"{abs(100 * rate):.{1 if abs(rate) >= 0.01 else 2}f}".rstrip("0").rstrip(".")
    return f"{amount} point{'s' * (amount != '1')}"


def _more_tasks(contests: Sequence[_Contest], tasks: int, margin: float, alpha: float, sequential: bool) -> int | None:
    high = min(contest.high for contest in contests)
    most = tasks + 1
    for contest in contests:
        if contest.low <= high:  # It may yet prove the best baseline.
            room = margin - contest.unknown_width  # More tasks that go missing as often leave that width as it is.
            needed = tasks_to_settle(contest.variance, room, alpha / len(contests), sequential=sequential)
            if needed is None:
                return None
            most = max(most, needed)
    return most - tasks


def _provisional(best: _Contest, interval: Interval) -> Provisional:
    ahead = (best.summary.difference or 0.0) > _ROUNDING
    if ahead and not (best.pairs.matched and _overspend(best.pairs.team_cost, best.pairs.rival_cost)):
        return Provisional("team", max(0.0, -interval[0]))
    return Provisional("baseline", max(0.0, best.high))
