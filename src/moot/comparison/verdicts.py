"""Giving a comparison its verdict. A failed check that could explain the result withholds it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as changed
from functools import partial

import numpy as np
from msgspec.structs import replace

from moot.analysis.intervals import paired_interval
from moot.analysis.matching import CHECKPOINTS, SINGLE_RUN_RULES, WHOLE_RUN_RULES, NeedMoreRuns
from moot.analysis.missing_values import nan_to_none
from moot.analysis.stopping import SETTLED_VERDICTS
from moot.analysis.verdict import Judgement, PairedScores, Verdict, describe_overspending, judge, mark_unaffordable
from moot.comparison import checks
from moot.comparison.scoreboard import Scoreboard
from moot.comparison.sides import Problem, Side, Sides
from moot.comparison.smaller_sizes import SmallerSize, smaller_sizes
from moot.comparison.task_scores import TaskScores
from moot.schema.manifest import ArmRecord, ComparisonRecord
from moot.schema.result import CheckResult

EARLY_CHECKPOINTS = [tasks for tasks in CHECKPOINTS if 10 <= tasks < 1000][::6]
"""The numbers of tasks after which a study that is still running is checked: 10, and then about three times as many."""

_Judge = Callable[[Sequence[PairedScores]], Judgement]


@dataclass(frozen=True)
class CheckedVerdict:
    judgement: Judgement
    checks: list[CheckResult]
    smaller: Sequence[SmallerSize] = ()
    """The smaller sizes that the verdict rests on. They follow the matched baselines in `judgement.each`."""
    urgent: bool = False
    """Whether a check withholds the verdict for a reason that more tasks will not cure."""
    pairs: Sequence[PairedScores] = ()
    """The scores of the matched baselines, and the rule that judged them, for judging again at other costs."""
    decide: _Judge | None = None
    sides: Sides | None = None

    def withholding_if(self, verdict: Verdict, rival: str) -> set[str]:
        """The checks that would withhold `verdict` against this rival, had the scores given it."""
        if self.sides is None or self.decide is None:
            return set()
        competing, ahead = [p for p in self.pairs if p.competes], [p for p in self.pairs if p.name == rival]
        overspending = describe_overspending(verdict, competing, ahead)
        supposed = replace(self.sides.judgement, verdict=verdict, against=rival, overspending=overspending)
        checked = _checked(changed(self.sides, judgement=supposed), self.decide, self.smaller)
        return {check.name for check in checked.checks if check.withholds}

    @property
    def objection(self) -> str:
        """Why the scores cannot be used at all, or "". Overspending alone leaves them usable, since costs are known."""
        unusable = (c for c in self.checks if c.withholds and c.message != self.judgement.overspending)
        return next((check.message for check in unusable), "")


def judge_team(scoreboard: Scoreboard, comparison: ComparisonRecord, *, smaller: bool = True) -> CheckedVerdict:
    """The verdict on a team against its baselines, and against their smaller sizes if `smaller`."""
    team = _arm_side(scoreboard, comparison.team)
    rivals, pairs = [], []
    for baseline in comparison.rivals:
        tasks = scoreboard.rivals[comparison.team, baseline.name]
        rivals.append(_side(scoreboard, baseline.name, baseline.pool, tasks, baseline.picks))
        matched = baseline.rule not in SINGLE_RUN_RULES and not any(size.underspends for size in tasks.sizes)
        paired = scoreboard.pairs(baseline.name, team.tasks, tasks, matched=matched)
        pairs.append(replace(paired, whole_run=baseline.rule in WHOLE_RUN_RULES))
    pairs = mark_unaffordable(pairs, comparison.optional)
    decide = _judge(scoreboard, scoreboard.team_alpha, sequential=scoreboard.sequential)
    in_full = _judge(scoreboard, scoreboard.team_alpha, sequential=scoreboard.sequential, forecast=True)
    judgement = in_full(pairs)
    sizes = _sizes_that_matter(scoreboard, comparison, pairs, judgement, decide) if smaller else []
    extra = [size.pairs for size in sizes]
    judgement = in_full([*pairs, *extra]) if extra else judgement
    return _checked(Sides(scoreboard, team, rivals, pairs, judgement, comparison), decide, sizes)


def judge_contrast(scoreboard: Scoreboard, first: str, second: str) -> CheckedVerdict:
    team, rival = _arm_side(scoreboard, first), _arm_side(scoreboard, second)
    pairs = [scoreboard.pairs(second, team.tasks, rival.tasks)]
    alpha = scoreboard.rules.alpha / max(len(scoreboard.manifest.contrasts), 1)
    decide = _judge(scoreboard, alpha, sequential=False)
    judgement = _judge(scoreboard, alpha, sequential=False, forecast=True)(pairs)
    return _checked(Sides(scoreboard, team, [rival], pairs, judgement, None), decide, [])


def all_settled(scoreboard: Scoreboard) -> bool:
    """Whether every team has a verdict that lets the study stop early."""
    return all(
        judge_team(scoreboard, comparison, smaller=smaller).judgement.verdict in SETTLED_VERDICTS
        # The smaller sizes are slow to score, so they are looked at only once the matched ones are settled.
        for smaller in (False, True)
        for comparison in scoreboard.manifest.matches
    )


def must_stop(scoreboard: Scoreboard) -> bool:
    """Whether some comparison is broken in a way that more tasks will not cure."""
    manifest = scoreboard.manifest
    teams = (judge_team(scoreboard, comparison, smaller=False) for comparison in manifest.matches)
    contrasts = (judge_contrast(scoreboard, *arms) for arms in manifest.contrasts.values())
    return any(verdict.urgent for group in (teams, contrasts) for verdict in group)


def with_early_checks(
    verdict: CheckedVerdict, scoreboard: Scoreboard, judge_early: Callable[[Scoreboard], CheckedVerdict]
) -> CheckedVerdict:
    """`verdict`, withheld if the study is unfinished and an early check stopped it.

    The verdict's own tasks may not show that fault. Those under way at the stop are added to them, and a pilot is not.
    """
    if scoreboard.complete or verdict.urgent:
        return verdict
    for tasks in EARLY_CHECKPOINTS[: 1 if scoreboard.rules.stop_early else None]:
        try:
            early = judge_early(scoreboard.preview(tasks))
        except NeedMoreRuns:
            break
        if early.urgent and tasks < len(scoreboard.entries):
            reason = early.judgement.reason
            failed = {check.name: check for check in early.checks if check.message == reason}
            checks = {check.name: check for check in verdict.checks} | failed
            judgement = replace(verdict.judgement, verdict="not comparable", reason=reason, cheaper=None)
            return CheckedVerdict(judgement, list(checks.values()), verdict.smaller, urgent=True, pairs=verdict.pairs)
    return verdict


def _arm_side(scoreboard: Scoreboard, name: str) -> Side:
    return _side(scoreboard, name, scoreboard.manifest.arms[name], scoreboard.arms[name])


def _side(scoreboard: Scoreboard, name: str, record: ArmRecord, tasks: TaskScores, picks: str = "") -> Side:
    return Side(name, record, tasks, scoreboard.runs.observed[record.key], scoreboard, picks)


def _judge(scoreboard: Scoreboard, alpha: float, *, sequential: bool, forecast: bool = False) -> _Judge:
    margin, clusters = scoreboard.rules.margin, scoreboard.clusters
    return partial(
        judge,
        margin=margin,
        alpha=alpha,
        clusters=clusters,
        sequential=sequential,
        guarded=False,
        missing_remedy=scoreboard.manifest.missing_remedy,
        forecast=forecast,
    )


def _sizes_that_matter(
    scoreboard: Scoreboard,
    comparison: ComparisonRecord,
    matched: Sequence[PairedScores],
    judgement: Judgement,
    decide: _Judge,
) -> list[SmallerSize]:
    """The smaller sizes that change the verdict, or that are clearly better than every matched baseline.

    The others compete too, but showing them would only add noise: the verdict holds against them.
    """
    best = np.array(next(pairs.baseline for pairs in matched if pairs.name == judgement.against), dtype=np.float64)

    def matters(size: SmallerSize) -> bool:
        if decide([*matched, size.pairs]).verdict != judgement.verdict:
            return True
        lead = np.nan_to_num(size.tasks.score_array() - best)
        return paired_interval(lead, scoreboard.rules.alpha, scoreboard.clusters)[0] > 0

    return list(filter(matters, smaller_sizes(scoreboard, comparison)))


def _checked(sides: Sides, decide: _Judge, sizes: Sequence[SmallerSize]) -> CheckedVerdict:
    if not sides.scoreboard.positions:
        return CheckedVerdict(sides.judgement, [])
    allowed = sides.scoreboard.manifest.allow
    applicable = [check for check in checks.CHECKS if check.applies(sides.scoreboard)]
    problems = {check.name: problem for check in applicable if (problem := check.find(sides))}
    withholding = _explanations({n: p for n, p in problems.items() if n not in allowed}, sides, decide, sizes)
    results = [
        CheckResult(name, False, problems[name].message, name in withholding, name in allowed)
        if (name := check.name) in problems
        else CheckResult(name, True, check.when_passed)
        for check in applicable
        if check.name in problems or check.is_relevant(sides.scoreboard)
    ]
    urgent = any(problems[name].urgent for name in withholding)
    judgement = sides.judgement
    if reason := next((result.message for result in results if result.withholds), ""):
        judgement = replace(
            judgement, verdict="not comparable", reason=reason, more_tasks=None, provisional=None, cheaper=None
        )
    return CheckedVerdict(judgement, results, sizes, urgent, sides.pairs, decide, sides)


def _explanations(
    problems: Mapping[str, Problem], sides: Sides, decide: _Judge, sizes: Sequence[SmallerSize]
) -> list[str]:
    """The names of the problems that could explain the verdict, each by itself or else all together."""
    verdict = sides.judgement.verdict

    def change_verdict(*together: Problem) -> bool:
        if verdict not in ("team wins", "baseline wins"):
            return any(decide(pairs).verdict != verdict for pairs in _without_handicaps(together, sides, sizes))
        # A win must still be shown with the affected tasks tied, and keep its lead with all of them right. To ask that
        # it still be shown in that extreme case would withhold many sound verdicts.
        lead = 1 if verdict == "team wins" else -1
        tied = map(decide, _without_handicaps(together, sides, sizes, tie=True))
        at_best = map(decide, _without_handicaps(together, sides, sizes))
        return any(mended.verdict != verdict for mended in tied) or any(
            lead * (mended.difference or 0.0) <= sides.scoreboard.rules.margin for mended in at_best
        )

    alone = [name for name, problem in problems.items() if verdict in problem.explains or change_verdict(problem)]
    if alone or not change_verdict(*problems.values()):
        return alone
    return [name for name, problem in problems.items() if problem.handicaps]


def _without_handicaps(
    problems: Sequence[Problem], sides: Sides, sizes: Sequence[SmallerSize], *, tie: bool = False
) -> Iterator[list[PairedScores]]:
    """The scores with the team's handicaps made good, and then with its rivals'.

    The score of an affected task rises towards a full score, or with `tie` towards the other side's.
    """
    lost = {
        side: np.minimum(np.nansum(handicaps, axis=0), 1.0)
        for side in sides
        if (handicaps := [problem.handicaps[side] for problem in problems if side in problem.handicaps])
    }

    def restored(side: Side, pairs: PairedScores) -> PairedScores:
        own, other = np.array([pairs.team, pairs.baseline], dtype=np.float64)[:: 1 if side is sides.team else -1]
        level = 0.5 if pairs.head_to_head else other
        room = np.where(lost[side] > 0, np.nan_to_num((level if tie else 1.0) - own), 0.0)
        own = own + room * (min(1.0, lost[side].mean() / room.mean()) if room.mean() > 0 else 0.0)
        team, baseline = (own, 1 - own if pairs.head_to_head else other)[:: 1 if side is sides.team else -1]
        return replace(pairs, team=nan_to_none(team), baseline=nan_to_none(baseline))

    extra = [size.pairs for size in sizes]
    if sides.team in lost:
        yield [restored(sides.team, pairs) for pairs in (*sides.pairs, *extra)]
    if lost.keys() - {sides.team}:
        yield [
            restored(rival, pairs) if rival in lost else pairs
            for rival, pairs in zip(sides.rivals, sides.pairs, strict=True)
        ] + extra
