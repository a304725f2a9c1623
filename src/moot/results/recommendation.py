"""The one recommendation: within the budget and the limits, the cheapest design that no better one rules out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from math import inf

import numpy as np

from moot.analysis.choice import TOLERANCE, Selection
from moot.analysis.missing_values import round_significant
from moot.analysis.selection_bias import expected_accuracy
from moot.analysis.verdict import too_few_clusters
from moot.results import both_splits
from moot.results import recommendation_checks as checks
from moot.results.arm_yaml import to_yaml
from moot.results.bills import Bills
from moot.results.candidates import Candidate
from moot.results.load import LoadedStudy
from moot.results.no_recommendation import failed_checks, nothing_allowed, nothing_useful, refusal, unknown_cost
from moot.results.ranking import CostedDesign, Ranking
from moot.results.recommendation_notes import doubts, dropped_rival, remarks, unused_tasks, unweighed_harms
from moot.schema.recommendation_result import Budget, DesignOption, NoRecommendation, Recommendation
from moot.schema.result import StudyResult, all_comparisons, design_name, score_margin
from moot.util.text import pluralise

_FEWEST_TASKS = 10
"""A study that stopped before this many tasks recommends nothing, and one that has no more is provisional."""


def with_recommendation(
    result: StudyResult,
    loaded: LoadedStudy,
    designs: Sequence[Candidate],
    failed_limits: Mapping[str, list[str]],
    bills: Bills | None,
) -> StudyResult:
    """Fill in the result's `recommendation`, or else its `no_recommendation`."""
    designs = designs if result.tasks else []
    ranking = Ranking(loaded, designs, result.budget or Budget(), failed_limits, bills)
    designs_tried = sum(design.is_measured for design in designs)
    outcome = _why_none_can_be_chosen(result, ranking) or _recommend(result, ranking, designs_tried)
    if isinstance(outcome, Recommendation):
        result.recommendation = outcome
    else:
        result.no_recommendation = outcome
    return result


def _why_none_can_be_chosen(result: StudyResult, ranking: Ranking) -> NoRecommendation | None:
    if failed := checks.failed_in_comparisons(ranking.loaded):
        return failed_checks(ranking, failed)
    manifest = ranking.loaded.manifest
    # Arms that are in no comparison meet no check.
    if "misread" not in manifest.allow and (doubt := manifest.misreading(manifest.arms)):
        return refusal(ranking, "failed check", f"{doubt} To accept the scores, import with --allow misread.")
    if not result.tasks:
        return refusal(ranking, "no tasks", "No task has finished yet.")
    if not result.complete and result.tasks < min(_FEWEST_TASKS, result.planned):
        return refusal(ranking, "no tasks", f"The study stopped after {pluralise(result.tasks, 'task')}.")
    if reason := too_few_clusters(ranking.loaded.scoreboard.clusters):
        return refusal(ranking, "failed check", reason)
    on_all_tasks = [each for each in ranking.allowed if len(each.design.tasks) == result.tasks]
    if not on_all_tasks:
        return nothing_allowed(ranking)
    best = min(on_all_tasks, key=lambda each: (-each.design.accuracy, each.cost))
    if best.design.accuracy <= (result.do_nothing or 0.0) + TOLERANCE:
        return nothing_useful(ranking)
    if best.cost == inf:
        return unknown_cost(ranking, best)
    # An arm that is clearly broken might have been the best, unless another is already all but perfect.
    if best.design.accuracy < 1 - result.margin and (failed := checks.clearly_failed_in_contrasts(ranking.loaded)):
        return failed_checks(ranking, failed)
    return None


def _recommend(result: StudyResult, ranking: Ranking, designs_tried: int) -> Recommendation | NoRecommendation:
    designs = ranking.allowed
    selection = _selection(ranking.loaded, designs, score_margin(result), result.do_nothing or 0.0)
    choice = designs[selection.choice]
    failed = checks.failed_against_choice(ranking, choice)
    if invalidating := [check.name for check in chain(*failed.values()) if check.name in checks.INVALIDATING]:
        return failed_checks(ranking, invalidating, checks.INVALIDATING[invalidating[0]])
    _say_why_not(ranking, selection, set(_losers(result)))
    accuracy, interval = expected_accuracy(selection)
    if choice.design.kind == "arm" and ranking.loaded.is_reference(choice.name):
        accuracy, interval = 0.5, (0.5, 0.5)
    most_lost, open_doubts = selection.most_lost(designs_tried), list(doubts(ranking, choice, interval[0], failed))
    open_doubts += unweighed_harms(result, ranking, choice)
    most_lost = max(most_lost, dropped_rival(ranking, choice, interval[0])[0])
    remedies = unused_tasks(ranking) if most_lost >= selection.margin and result.complete else ()
    may_be_useless = result.do_nothing is not None and interval[0] <= result.do_nothing
    is_early = not result.complete or result.tasks < _FEWEST_TASKS or may_be_useless
    return Recommendation(
        unit=ranking.loaded.manifest.rules.match,
        choice=_option(designs, selection, selection.choice),
        best=_option(designs, selection, selection.best),
        unproven=_unproven(designs, selection),
        most_lost=most_lost,
        arm=choice.design.arm,
        yaml=to_yaml(choice.name, choice.design.arm) if choice.design.arm else None,
        notes=[*open_doubts, *remedies, *remarks(ranking, choice)],
        expected_accuracy=accuracy,
        expected_interval=interval,
        provisional=most_lost >= selection.margin or bool(open_doubts or result.underpriced) or is_early,
        ranked_by=ranking.unit,
        ranking=ranking.rows(choice),
    )


def _selection(loaded: LoadedStudy, designs: Sequence[CostedDesign], margin: float, do_nothing: float) -> Selection:
    scoreboard = loaded.scoreboard
    shape = len(designs), len(scoreboard.positions)
    scores, tested = np.full(shape, np.nan), np.zeros(shape, dtype=np.bool_)
    for row, each in enumerate(designs):
        scores[row, each.design.tasks] = each.design.scores
        tested[row, each.design.tasks] = True
    searched = loaded.manifest.search.candidates if loaded.manifest.search else []
    outscored = {candidate.name for candidate in searched if candidate.status == "outscored"}
    return Selection(
        scores=scores,
        tested=tested,
        costs=np.array([each.cost for each in designs]),
        preferred=np.array([each.cost < inf and _can_be_deployed(loaded, each.design) for each in designs]),
        margin=margin,
        head_to_head=loaded.has_preferences,
        alpha=scoreboard.team_alpha * max(len(loaded.manifest.matches), 1),
        clusters=scoreboard.clusters,
        sequential=scoreboard.sequential,
        do_nothing=do_nothing,
        outscored=[row for row, each in enumerate(designs) if each.name in outscored],
        tolerated=both_splits.tolerated_gaps(loaded, [each.name for each in designs], scores),
    )


def _can_be_deployed(loaded: LoadedStudy, design: Candidate) -> bool:
    """The user already has each arm, even one that moot cannot serve, and builds any imported design by hand."""
    return design.kind == "arm" or bool(design.arm or loaded.manifest.imported)


def _losers(result: StudyResult) -> Iterator[str]:
    """The designs that a verdict went against."""
    for c in all_comparisons(result):
        if c.verdict == "baseline wins":
            yield c.team
        elif c.verdict == "team wins":
            yield from (design_name(result, c, baseline.name) for baseline in c.baselines if baseline.competes)


def _say_why_not(ranking: Ranking, selection: Selection, losers: Collection[str]) -> None:
    """Set `why_not` on every allowed design but the choice. A verdict is proof enough to call a design worse."""
    choice = ranking.allowed[selection.choice]
    for each, shortfall in zip(ranking.allowed, selection.shortfalls, strict=True):
        if each is choice:
            continue
        if shortfall == "worse" or (shortfall and each.name in losers):
            each.why_not = "worse"
        elif shortfall and (each.cost < choice.cost or each.design.accuracy < choice.design.accuracy):
            each.why_not = shortfall
        elif each.cost == inf:
            each.why_not = "not measured"
        elif each.cost < choice.cost and not _can_be_deployed(ranking.loaded, each.design):
            each.why_not = "cannot be served"
        else:
            each.why_not = "no shown gain"


def _option(designs: Sequence[CostedDesign], selection: Selection, row: int) -> DesignOption:
    design = designs[row].design
    difference, interval = (0.0, None) if row == selection.best else selection.difference(row, selection.best)
    return DesignOption(
        name=design.name,
        kind=design.kind,
        about=design.about,
        accuracy=design.accuracy,
        cost=round_significant(designs[row].matched or 0.0),
        difference=difference,
        interval=interval,
    )


def _unproven(designs: Sequence[CostedDesign], selection: Selection) -> DesignOption | None:
    """The cheapest design that scored within the margin of the best, and was ruled out as it may lose more."""
    cheaper = np.flatnonzero(selection.costs < selection.costs[selection.choice])
    for row in sorted(cheaper.tolist(), key=lambda row: selection.costs[row]):
        gap = np.nanmean(selection.scores[selection.best] - selection.scores[row])
        if selection.shortfalls[row] and gap < selection.margin:
            return _option(designs, selection, row)
    return None
