"""The verdict on a team against its baselines. It always follows from the interval that the report prints."""

from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from moot.analysis.intervals import (
    MIN_CLUSTERS,
    DifferenceSample,
    Interval,
    cluster_codes,
    difference_limit,
    lower_bound,
    p_above_zero,
)
from moot.analysis.power import Lead, tasks_to_decide
from moot.util.text import pluralise

Verdict = Literal["team wins", "baseline wins", "equivalent", "inconclusive", "not comparable"]

MAX_OVERSPEND = 1.10
MAX_OVER_WHOLE_RUN = 2.0
"""The most that a winning team may spend, as a multiple of its dearest baseline, if all are whole runs. Their sizes
come in steps, so they cannot be matched as closely as a vote."""
MAX_MISSING_SHARE = 0.10
MIN_SAVING = 0.05
_TOLERANCE = 1e-9


class PairedScores(Struct):
    """The scores of the team and of one baseline in task order (None is missing), and their mean costs."""

    name: str
    team: Sequence[float | None]
    baseline: Sequence[float | None]
    team_cost: float | None
    baseline_cost: float | None
    matched: bool = True
    """False for a cheap extra baseline, such as one greedy answer. The team must beat it, but may outspend it."""
    alpha_divisor: float | None = None
    """What alpha is divided by for the upper bound. By default, the number of baselines that do not set this."""
    partial_credit: bool = False
    """Whether most runs were graded between 0 and 1, and not as simply right or wrong."""
    whole_run: bool = False
    """Whether the baseline is one run that was free to spend the team's budget, and may have needed less."""
    competes: bool = True
    """False for a baseline that is only shown, since it costs more than the team. It competes if no other does."""
    costs_more_money: bool = False
    """Whether prices are known and the baseline's bill is higher, whatever it saves in the matched unit."""
    head_to_head: bool = False
    """Whether the two were judged against each other, so that their scores on a task add up to 1."""


class BaselineDifference(Struct, frozen=True):
    """The team's mean score minus one baseline's."""

    name: str
    difference: float | None
    interval: Interval | None
    better: int
    """Tasks on which the team scored more."""
    worse: int
    competes: bool = True


class ProvisionalChoice(Struct, frozen=True):
    """The arm to use while the verdict is inconclusive, and the most accuracy that this choice may lose."""

    choice: Literal["team", "baseline"]
    most_lost: float


class CheaperBaseline(Struct, frozen=True):
    """A one-run baseline that costs less than the team, and scored no more than the margin below it."""

    name: str
    saving: float
    """A share of the team's cost."""
    most_lost: float
    """The most accuracy that it may lose to the team. This allows for its being picked from several."""
    shown: bool
    """Whether that is less than the margin."""


class Judgement(Struct, frozen=True):
    verdict: Verdict
    reason: str
    difference: float | None = None
    """Against the best baseline, on the tasks that both finished."""
    interval: Interval | None = None
    """The interval for the difference from the truly best baseline, whatever the missing tasks would have scored."""
    p: float | None = None
    against: str = ""
    cost_ratio: float | None = None
    """The team's cost divided by the best baseline's."""
    each: list[BaselineDifference] = []
    more_tasks: int | None = None
    """If inconclusive: how many more tasks would decide about 80% of studies, if the true gap is the one seen."""
    provisional: ProvisionalChoice | None = None
    cheaper: CheaperBaseline | None = None
    overspending: str = ""
    """How the side that scored more outspent the other, if it did."""


class _PairedTest:
    """The bounds and p-values for the team against one of its baselines."""

    def __init__(
        self,
        pairs: PairedScores,
        clusters: Sequence[str | None] | None,
        alpha: float,
        alpha_divisor: float,
        sequential: bool,
    ) -> None:
        team, baseline = np.array(pairs.team, dtype=np.float64), np.array(pairs.baseline, dtype=np.float64)
        # The lower bound assumes the team's worst case on each missing task, and the upper bound its best case.
        worst_case = np.nan_to_num(team, nan=0.0) - np.nan_to_num(baseline, nan=1.0)
        best_case = np.nan_to_num(team, nan=1.0) - np.nan_to_num(baseline, nan=0.0)
        finished = ~np.isnan(team - baseline)
        differences = worst_case[finished]
        self.pairs = pairs
        self.missing = len(team) - len(differences)
        self.worst_case = worst_case

        limit = difference_limit(team, baseline) if pairs.partial_credit and not sequential else 1.0
        team_lead = DifferenceSample.from_values(worst_case, clusters, limit)
        baseline_lead = DifferenceSample.from_values(-best_case, clusters, limit)
        self.team_lead, self.baseline_lead = Lead(team_lead, alpha), Lead(baseline_lead, alpha / alpha_divisor)
        self.low = lower_bound(team_lead, alpha, sequential=sequential)
        # The team must beat all baselines but can lose to any one, so only the upper bound splits alpha (Bonferroni).
        self.high = -lower_bound(baseline_lead, alpha / alpha_divisor, sequential=sequential)
        self.p_team = p_above_zero(team_lead, sequential=sequential)
        self.p_baseline = alpha_divisor * p_above_zero(baseline_lead, sequential=sequential)
        own_high = self.high if alpha_divisor == 1 else -lower_bound(baseline_lead, alpha, sequential=sequential)
        self.summary = BaselineDifference(
            pairs.name,
            float(differences.mean()) if len(differences) else None,
            (self.low, own_high) if len(differences) else None,
            better=int((differences > _TOLERANCE).sum()),
            worse=int((differences < -_TOLERANCE).sum()),
        )


def judge(
    baselines: Sequence[PairedScores],
    *,
    margin: float,
    alpha: float,
    clusters: Sequence[str | None] | None = None,
    sequential: bool = False,
    guarded: bool = True,
    missing_remedy: str = "",
    forecast: bool = True,
) -> Judgement:
    """Judge a team against the best of its baselines.

    `alpha` is this team's share of the study's. Repeats of a task must have been averaged. If `guarded`, missing
    tasks, unknown costs, too few clusters and overspending make the verdict `not comparable`. A caller who runs those
    checks itself turns that off. Without `forecast` there is no `more_tasks`, which is slow to work out.
    """
    if not baselines:
        return Judgement("not comparable", "There is no baseline to compare with.")
    tasks = len(baselines[0].team)
    if any(len(scores) != tasks for pairs in baselines for scores in (pairs.team, pairs.baseline)):
        raise ValueError("Every arm needs one score, or None, for each task.")
    if not tasks:
        empty = [BaselineDifference(pairs.name, None, None, 0, 0) for pairs in baselines]
        return Judgement("not comparable", "No task has finished.", against=baselines[0].name, each=empty)

    competing = [pairs for pairs in baselines if pairs.competes] or baselines
    count = sum(pairs.alpha_divisor is None for pairs in competing)
    shown = [_PairedTest(pairs, clusters, alpha, pairs.alpha_divisor or count, sequential) for pairs in baselines]
    tests = [test for test in shown if test.pairs.competes] or shown
    best = min(tests, key=lambda test: (test.summary.difference is None, test.summary.difference or 0.0))
    interval = min(test.low for test in tests), min(test.high for test in tests)
    verdict, reason = _decide(interval, tests, margin, missing_remedy)
    ahead = [test.pairs for test in sorted(tests, key=lambda test: test.high) if test.high < 0]
    beaten = [test.pairs for test in shown if test in tests or test.low > 0]
    overspending = describe_overspending(verdict, beaten, ahead)
    if guarded and (
        objection := too_many_missing(baselines)
        or unknown_cost(baselines)
        or too_few_clusters(clusters)
        or overspending
    ):
        verdict, reason = "not comparable", objection
    measured, undecided = best.summary.difference is not None, verdict == "inconclusive"
    team_cost, baseline_cost = best.pairs.team_cost, best.pairs.baseline_cost
    return Judgement(
        verdict,
        reason,
        difference=best.summary.difference,
        interval=interval if measured else None,
        p=min(max(test.p_team for test in tests), *(test.p_baseline for test in tests)) if measured else None,
        against=best.pairs.name,
        cost_ratio=team_cost / baseline_cost if team_cost is not None and baseline_cost else None,
        each=[replace(test.summary, competes=test in tests) for test in shown],
        more_tasks=_more_tasks(tests, tasks, margin, sequential) if undecided and forecast else None,
        provisional=_provisional(best, interval) if undecided else None,
        cheaper=None if verdict == "not comparable" else _cheaper_baseline(tests, margin),
        overspending=overspending,
    )


def mark_unaffordable(baselines: Sequence[PairedScores], optional: Collection[str]) -> list[PairedScores]:
    """The baselines, with `competes` turned off for each optional one that costs more than the team.

    One that is nearer the team's budget than every other stays in. Without it, only far cheaper rivals would be left.
    """

    def ratio(pairs: PairedScores) -> float:
        return pairs.baseline_cost / pairs.team_cost if pairs.baseline_cost and pairs.team_cost else 1.0

    unaffordable = {
        p.name for p in baselines if p.name in optional and describe_overspend(p.baseline_cost, p.team_cost)
    }
    nearest = max((ratio(pairs) for pairs in baselines if pairs.name not in unaffordable), default=1.0)
    return [replace(p, competes=p.name not in unaffordable or ratio(p) * nearest < 1) for p in baselines]


def too_many_missing(baselines: Sequence[PairedScores]) -> str:
    """Why the share of missing tasks rules out a verdict, or "" if it does not."""
    for pairs in baselines:
        tasks, missing = len(pairs.team), int(np.isnan(np.array([pairs.team, pairs.baseline], float)).any(0).sum())
        if missing > MAX_MISSING_SHARE * tasks + _TOLERANCE:
            return (
                f"{missing:,} of {tasks:,} tasks are missing for the team or for {pairs.name}, "
                f"which is over {MAX_MISSING_SHARE:.0%}."
            )
    return ""


def unknown_cost(baselines: Sequence[PairedScores]) -> str:
    """Why the budgets cannot be compared, or "" if they can."""
    for pairs in baselines:
        if pairs.team_cost is None or pairs.baseline_cost is None:
            who = "the team" if pairs.team_cost is None else pairs.name
            return (
                f"What {who} spent is unknown in the matched unit, so the budgets are not matched. "
                "If the model reports no tokens, use `match: calls`."
            )
        if pairs.matched and not pairs.team_cost and not pairs.baseline_cost:
            return f"Neither the team nor {pairs.name} spent anything in the matched unit. Match on another."
    return ""


def too_few_clusters(clusters: Sequence[str | None] | None) -> str:
    """Why the tasks are too alike for an interval, or "" if they are not."""
    if not clusters or (count := int(cluster_codes(clusters).max()) + 1) >= min(len(clusters), MIN_CLUSTERS):
        return ""
    return (
        f"The tasks fall in only {pluralise(count, 'cluster')}, counting a repeated question as one, and an interval "
        f"needs {MIN_CLUSTERS}. Add other tasks; or, if the clusters are fixed subjects, make them slices."
    )


def describe_overspending(verdict: Verdict, baselines: Sequence[PairedScores], ahead: Sequence[PairedScores]) -> str:
    """How the winner outspent the loser, or "" if it did not.

    `baselines` are those that a win for the team is over, and `ahead` are those that beat the team, the best first.
    """
    if verdict == "team wins":
        matched = [pairs for pairs in baselines if pairs.matched]
        dearest = sorted((pairs for pairs in baselines if pairs.whole_run), key=lambda p: p.baseline_cost or 0.0)[-1:]
        for pairs in matched or dearest or baselines:
            most = MAX_OVER_WHOLE_RUN if pairs.whole_run else MAX_OVERSPEND
            if spent := describe_overspend(pairs.team_cost, pairs.baseline_cost, most):
                return f"The team scored more, but {spent} {pairs.name}, so budget may be the cause."
    spending = [describe_overspend(pairs.baseline_cost, pairs.team_cost) for pairs in ahead]
    if verdict == "baseline wins" and all(spending):
        return f"The team lost to {ahead[0].name}, which {spending[0]} the team, so budget may be the cause."
    return ""


def verdict_of(interval: Interval, margin: float) -> Verdict:
    """What an interval for the team's lead shows, before any check."""
    low, high = interval
    if -margin < low and high < margin:
        return "equivalent"
    return "team wins" if low > 0 else "baseline wins" if high < 0 else "inconclusive"


def _decide(
    interval: Interval, tests: Sequence[_PairedTest], margin: float, missing_remedy: str
) -> tuple[Verdict, str]:
    low, high = interval
    several = len(tests) > 1
    baseline = "the best baseline" if several else tests[0].pairs.name
    the_margin = f"the margin of {_format_points(margin)}"
    verdict = verdict_of(interval, margin)
    if verdict == "equivalent":
        return verdict, f"Any difference between the team and {baseline} is smaller than {the_margin}."

    if verdict == "team wins":
        size = "by more than" if low >= margin else "though perhaps by less than"
        return verdict, f"The team beats {'every baseline' if several else baseline}, {size} {the_margin}."

    if verdict == "baseline wins":
        # Name the baseline that is furthest ahead, among those that kept to the budget if any did.
        winner = min(
            (test for test in tests if test.high < 0),
            key=lambda test: (bool(describe_overspend(test.pairs.baseline_cost, test.pairs.team_cost)), test.high),
        )
        size = "by more than" if winner.high <= -margin else "though perhaps by less than"
        return verdict, f"The team loses to {winner.pairs.name}, {size} {the_margin}."
    behind, gain = f"{_format_points(-low)} behind {baseline}", f"{_format_points(high)} ahead"
    reason = f"These tasks cannot tell: the team may be anywhere from {behind} to {gain}."
    if high < margin:
        reason += f" There is no gain as large as {the_margin}."
    elif low > -margin:
        reason += f" There is no loss as large as {the_margin}."
    if missing := max(test.missing for test in tests):
        reason += f" The interval allows for {pluralise(missing, 'missing task')}. {missing_remedy}".rstrip()
    return "inconclusive", reason


def describe_overspend(cost: float | None, other: float | None, most: float = MAX_OVERSPEND) -> str:
    """A phrase such as "spent 1.50 times as much as", or "" if `cost` is not too far above `other`."""
    if cost is None or other is None or cost <= most * other * (1 + _TOLERANCE):
        return ""
    return f"spent {cost / other:.2f} times as much as" if other else "spent more than"


def _format_points(rate: float) -> str:
    amount = f"{abs(100 * rate):.{1 if abs(rate) >= 0.01 else 2}f}".rstrip("0").rstrip(".")
    return f"{amount} point{'s' * (amount != '1')}"


def _more_tasks(tests: Sequence[_PairedTest], tasks: int, margin: float, sequential: bool) -> int | None:
    centred = np.array([test.worst_case - test.worst_case.mean() for test in tests])
    # The small term keeps the correlation defined for a baseline that never differs from the team.
    products = centred @ centred.T + _TOLERANCE * np.eye(len(tests))
    correlation = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    team, baselines = [test.team_lead for test in tests], [test.baseline_lead for test in tests]
    total = tasks_to_decide(team, baselines, correlation, margin, sequential=sequential)
    return None if total is None else max(total - tasks, 1)


def _cheaper_baseline(tests: Sequence[_PairedTest], margin: float) -> CheaperBaseline | None:
    """The cheapest that is shown to be within the margin, or else the cheapest that scored within it."""
    found = [
        CheaperBaseline(pairs.name, saving, max(0.0, test.high), bool(test.high < margin))
        for test in tests
        if (pairs := test.pairs).whole_run and pairs.team_cost and pairs.baseline_cost and not pairs.costs_more_money
        if (saving := 1 - pairs.baseline_cost / pairs.team_cost) >= MIN_SAVING
        if test.summary.difference is not None and test.summary.difference < margin
    ]
    return max(found, key=lambda baseline: (baseline.shown, baseline.saving), default=None)


def _provisional(best: _PairedTest, interval: Interval) -> ProvisionalChoice:
    ahead = (best.summary.difference or 0.0) > _TOLERANCE
    if ahead and not (best.pairs.matched and describe_overspend(best.pairs.team_cost, best.pairs.baseline_cost)):
        return ProvisionalChoice("team", max(0.0, -interval[0]))
    return ProvisionalChoice("baseline", max(0.0, best.high))
