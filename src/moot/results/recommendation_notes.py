"""The sentences that go with a recommendation: what makes it provisional, and what else its reader should know."""

from collections.abc import Iterator, Mapping
from math import inf

from moot.analysis.figures import clearly_higher
from moot.analysis.racing import NEAR_MISS, high_estimate
from moot.design.registry import traits_of
from moot.design.tuning import search_development_size
from moot.records.call import Unit
from moot.results import both_splits
from moot.results.ranking import CostedDesign, Ranking
from moot.schema.figure_paths import design_figure
from moot.schema.result import CheckResult, StudyResult, designs_of
from moot.schema.study_spec import is_judge_check
from moot.util.text import join_names

_NOTABLE_DISCOUNT = 1.05
_NOTABLE_SHARE = 0.1


def dropped_rival(ranking: Ranking, choice: CostedDesign, least_accuracy: float) -> tuple[float, str]:
    """The most that the choice may lose to a design that a search dropped, and that design's name.

    No design scores over 1, so the held-out tasks limit that through the choice's `least_accuracy`.
    """
    searched = search.candidates if (search := ranking.loaded.manifest.search) else []
    most, name = max(((c.most_ahead.get(choice.name, 1), c.name) for c in searched if c.most_ahead), default=(0.0, ""))
    return min(most, 1 - least_accuracy), name


def unused_tasks(ranking: Ranking) -> Iterator[str]:
    """How to run the tasks that a search saved. A cap or `--limit` would hold them back all the same."""
    manifest = ranking.loaded.manifest
    if not (search := manifest.search) or manifest.limit or manifest.declared.get("tuning"):
        return
    total = sum(source["count"] for source in manifest.sources) - len(manifest.left_out or ())
    development, unused = search_development_size(total), total - search.development - search.held_out
    if not search.notes and total - development - search.held_out > _NOTABLE_SHARE * total:
        yield (
            f"To save money, the search left {unused:,} of the {total:,} tasks unused. To use more, set "
            f"`tuning: {{development: {development}}}` in a study file. Stored calls are reused."
        )


def _search_doubts(ranking: Ranking, choice: CostedDesign, least_accuracy: float) -> Iterator[str]:
    margin = ranking.loaded.manifest.rules.margin
    most, name = dropped_rival(ranking, choice, least_accuracy)
    if name and most >= margin:
        yield f'The search dropped "{name}" on too few tasks to rule out that it is better.'
    budget: dict[Unit, float | None] = {"cost": ranking.budget.cost, "total_tokens": ranking.budget.tokens}
    for unit, allowed in budget.items():
        amounts = both_splits.amounts(ranking.loaded, choice.name, unit)
        if allowed and amounts is not None and (high := high_estimate(amounts)) > allowed:
            yield (
                f"{choice.quoted} kept to the budget, but so narrowly that it may pass it on new tasks, "
                f"by up to {high / allowed - 1:.1%}."
            )
    for each in ranking.designs:
        share = max(filter(None, each.shares_of(ranking.budget)), default=0)
        if 1 < share <= NEAR_MISS and (gain := each.design.accuracy - choice.design.accuracy) > 0:
            yield (
                f"{each.quoted} scored {100 * gain:.1f} points more, and passed the budget by only {share - 1:.1%}, "
                "which may be chance."
            )


def _lost_referrals(ranking: Ranking, choice: CostedDesign) -> Iterator[str]:
    """A task that goes to a person scores 0, so the scores favour a design that lacks the user's rule."""
    arms = ranking.loaded.manifest.arms
    referring = [name for name, arm in arms.items() if traits_of(arm.protocol).refers and arm.options.get("person")]
    if referring and choice.name not in referring:
        yield (
            f'"{referring[0]}" sends some tasks to a person, but {choice.quoted} answers them itself. If that rule is '
            "required, do not ship this choice."
        )


def doubts(
    ranking: Ranking,
    choice: CostedDesign,
    least_accuracy: float,
    failed_checks: Mapping[CostedDesign, list[CheckResult]],
) -> Iterator[str]:
    """The reasons why another design might still be the right one, apart from the accuracy that the choice may lose."""
    if behind := [each for each in ranking.allowed if each.why_not == "scored lower" and each.cost < choice.cost]:
        name = max(behind, key=lambda each: each.design.accuracy).quoted
        yield f"{name} costs less and scored lower, but there are too few tasks to show that it is worse."
    if (search := ranking.loaded.manifest.search) and search.notes:
        yield "The search may have passed over a better option, for the reasons in its warnings."
    if search:
        yield from _search_doubts(ranking, choice, least_accuracy)
    yield from _lost_referrals(ranking, choice)
    judge_checks = (check for verdict in ranking.loaded.all_verdicts for check in verdict.checks)
    if any(is_judge_check(c.name) and not (c.passed or c.allowed) for c in judge_checks):
        yield "The scores are a judge's preferences, and a check on that judge failed."
    unmeasured = [each for each in ranking.designs if each.why_not == "not measured" and each.design.kind == "arm"]
    if names := join_names(each.quoted for each in unmeasured if not each.design.is_measured):
        yield f"Too many tasks are missing to weigh {names}. {ranking.loaded.manifest.missing_remedy}"
    if names := join_names(each.quoted for each in unmeasured if each.design.is_measured):
        yield f"Too little is known about the spending of {names} to weigh it against the others."
    # No mending would let a dearer arm beat a choice that is all but perfect.
    is_unbeatable = choice.design.accuracy >= 1 - ranking.loaded.manifest.rules.margin
    if rivals := [rival for rival in failed_checks if not is_unbeatable or rival.cost < choice.cost]:
        names, failure = join_names(rival.quoted for rival in rivals), failed_checks[rivals[0]][0]
        yield f"The comparison with {names} has a fault, and mending it could change the choice. {failure.message}"


def unweighed_harms(result: StudyResult, ranking: Ranking, choice: CostedDesign) -> Iterator[str]:
    """A harm counts only through a limit, so say which have none although a useful design clearly does less of them."""
    measured, limits = designs_of(result), result.registration.limits if result.registration else []
    if choice.name not in measured:
        return
    useful = [e.name for e in ranking.allowed if e.name in measured and e.design.accuracy > (result.do_nothing or 0.0)]
    harms = (harm for name in useful for harm in clearly_higher(measured[choice.name].harms, measured[name].harms))
    limited = {design_figure(limit.figure or "") for limit in limits if limit.footing != "withdrawn"}
    for harm in dict.fromkeys(harms):
        if f"harms.{harm}" not in limited:
            yield (
                f"{choice.quoted} does more harm than another option, and only a limit makes that count. Set one, as "
                f"in `limits: [{{figure: harms.{harm}, at_most: 0.05}}]`, and run again. Stored calls are reused."
            )


def remarks(ranking: Ranking, choice: CostedDesign) -> Iterator[str]:
    design, manifest = choice.design, ranking.loaded.manifest
    if len(design.tasks) < len(ranking.loaded.scoreboard.positions):
        yield f"{choice.quoted} was tuned on a third of the tasks, and tested on the other {len(design.tasks):,}."
    if design.kind != "arm" and design.arm is None and not manifest.imported:
        yield "No single arm makes the same calls as this option, so it cannot be served as it is."
    if choice.dollars and choice.most_dollars and choice.most_dollars > _NOTABLE_DISCOUNT * choice.dollars:
        yield f"Without the discount for cached prompts, it would cost ${choice.most_dollars:.3g} a task."
    if cached := [each for each in ranking.designs if _fits_only_when_cached(ranking, each)]:
        name = max(cached, key=lambda each: each.design.accuracy).quoted
        yield f"{name} fits the budget only while its prompts are cached, so it is left out."
    models = {seat.model for arm in manifest.arms.values() for seat in arm.seats}
    if len(models) > 1 and ranking.unit != "cost" and any(each.dollars is None for each in ranking.allowed):
        remedy = "" if manifest.imported else " Give each model a `price`."
        yield f"The options are not ranked by money, since a price is unknown.{remedy}"


def _fits_only_when_cached(ranking: Ranking, costed: CostedDesign) -> bool:
    budget = ranking.budget
    fits_when_cached = (costed.dollars or inf) <= (budget.cost or 0) and (costed.tokens or 0) <= (budget.tokens or inf)
    return costed.why_not == "over budget" and fits_when_cached
