"""The opening's paragraphs on the recommended design: how good it is, its harms, how sure that is, and its cost."""

import math
from collections.abc import Iterator

from moot.analysis.figures import clearly_higher
from moot.report.blocks import Paragraph
from moot.report.formatting import (
    format_count,
    format_dollars,
    format_money,
    format_rounded,
    format_share,
    quote,
    quote_some,
)
from moot.report.opening import preferences
from moot.report.opening.cautions import headline_conditions
from moot.report.score_words import is_reviewed
from moot.report.sections.verdict import leading_comparison
from moot.schema.recommendation_result import RankedDesign, Recommendation
from moot.schema.result import StudyResult, designs_of, score_margin
from moot.util.text import join_names, pluralise

_OBSTACLES = {
    "over budget": "is over your budget",
    "breaks a limit": "is not shown to keep your limits",
    "not measured": "could not be measured in full",
    "cannot be served": "cannot be deployed as it is",
}
_HARMS = {
    "wrong_writes": "made a change that the task did not call for",
    "policy_breaches": "broke a rule",
    "leaked_secret": "gave away its secret",
    "incorrect_patch": "left a patch that does not fix the bug",
    "regression": "broke a test that passed before",
    "security_defect": "added a likely security flaw",
    "unnecessary_change": "changed more than it needed to",
    "failure_to_abstain": "edited code that was already fixed",
}
_NOTABLE_LUCK = 0.015
_SHORT_DESCRIPTION = 75
_SAME_COST = 1.05
"""Costs within this ratio are called about the same."""


def choice_paragraphs(result: StudyResult, recommendation: Recommendation) -> list[Paragraph]:
    how_good = " ".join((_how_preferred if result.reference else _how_good)(result, recommendation))
    return [
        Paragraph(how_good, lead="How good it is."),
        Paragraph(_harms(result, recommendation.ranking[0].name), lead="What harm it does."),
        Paragraph(" ".join(_how_sure(result, recommendation)), lead="How sure that is."),
        Paragraph(_cost(result, recommendation) + _teams_cost(result, recommendation, how_good), lead="What it costs."),
    ]


def _how_good(result: StudyResult, recommendation: Recommendation) -> Iterator[str]:
    """The choice's score beside the others'. Theirs make no allowance for luck, so its own is given without one too."""
    expected, scored = format_share(recommendation.expected_accuracy), format_share(recommendation.choice.accuracy)
    option = f"This option, {quote(recommendation.choice.name)},"
    was_lucky = abs(recommendation.choice.accuracy - recommendation.expected_accuracy) >= _NOTABLE_LUCK
    if was_lucky:
        yield f"{option} scored {scored}."
    elif is_reviewed(result):
        yield f"{option} should score about {expected} of full marks on such tasks."
    elif scored == "100%":
        yield f"{option} got every task right."
    else:
        yield f"{option} should get about {expected} of such tasks right."
    yield from _against_others(recommendation, searched=result.search is not None)
    if was_lucky:
        yield f"Part of a winning score is luck, so expect about {expected} from the choice on new tasks."


def _how_preferred(result: StudyResult, recommendation: Recommendation) -> Iterator[str]:
    """The same on preference tasks. Two designs that were never judged together are compared through the reference."""
    choice, other = recommendation.ranking[0], preferences.opponent(result, recommendation)
    if other is None:
        yield "No other option has enough results to compare it with."
        return
    which = "" if other.name == result.reference else "its strongest rival, "
    counts = preferences.against_opponent(result, recommendation, other)
    yield f"Compared blind with {which}{_named(other)}, {counts}."
    top = max(recommendation.ranking, key=lambda design: design.accuracy or 0.0)
    is_ahead = (top.accuracy or 0.0) > (choice.accuracy or 0.0) + 1e-9
    if is_ahead:
        better = "did better" if top is other else f"did better against {quote(other.name)}"
        reason = _obstacle(top) or _why_passed_over(recommendation)
        yield f"{quote(top.name)} {better}{_at_cost(recommendation, top)}{reason}."
    if not (is_ahead and top is other) and (cost := _at_cost(recommendation, other)):
        verb = "has" if recommendation.ranked_by == "cost" else "uses"
        yield f"{quote(other.name)} {verb}{cost.removeprefix(' at')}{_obstacle(other)}."
    if (
        choice.name != result.reference
        and choice.accuracy
        and choice.accuracy - recommendation.expected_accuracy >= _NOTABLE_LUCK
    ):
        yield "Part of a winning score is luck, so expect a little less on new tasks."


def _against_others(recommendation: Recommendation, *, searched: bool) -> Iterator[str]:
    """The choice beside the top scorer or else the runner-up, and beside the cheapest design that scored less."""
    choice, *others = (design for design in recommendation.ranking if design.accuracy is not None)
    if not others:
        return
    top = max(others, key=lambda design: design.accuracy or 0.0)
    ahead = (top.accuracy or 0.0) > (choice.accuracy or 0.0) + 1e-9
    if not ahead:
        # A search may have dropped a design that is better than this one.
        which = "On the same tasks" if searched else "The next best option"
        yield f"{which}, {_named(top)}{'' if searched else ','} {_scored(recommendation, top)}{_obstacle(top)}."
    elif _obstacle(top):
        yield f"{_named(top)} scored more ({format_share(top.accuracy)}){_obstacle(top)}."
    else:
        yield f"{_named(top)} {_scored(recommendation, top)}{_why_passed_over(recommendation)}."
    ratios = {design.name: _cost_ratio(recommendation, design) or 1.0 for design in others}
    lowest = min(ratios.values())
    as_cheap = (design for design in others if ratios[design.name] <= _SAME_COST * lowest)
    cheapest = max(as_cheap, key=lambda design: design.accuracy or 0.0)
    if cheapest is not top and ratios[cheapest.name] < 1 / _SAME_COST:
        yield f"The cheapest, {_named(cheapest)}, {_scored(recommendation, cheapest)}{_obstacle(cheapest)}."


def _why_passed_over(recommendation: Recommendation) -> str:
    """Why a design that scored more, and that nothing rules out, was not chosen."""
    interval = recommendation.choice.interval
    return f", but its lead {'counts as a tie in this study' if interval and interval[1] < 0 else 'may be chance'}"


def _obstacle(design: RankedDesign) -> str:
    return f", but {_OBSTACLES[design.why_not]}" if design.why_not in _OBSTACLES else ""


def _named(design: RankedDesign) -> str:
    if design.kind == "routed":
        return f"{quote(design.name)} (call on the team for some tasks only)"
    return quote(design.name) + f" ({design.description})" * (len(design.description) <= _SHORT_DESCRIPTION)


def _cost_ratio(recommendation: Recommendation, design: RankedDesign) -> float | None:
    """What the design spends, as a multiple of what the choice does."""
    theirs, own = (
        d.dollars if recommendation.ranked_by == "cost" else d.tokens for d in (design, recommendation.ranking[0])
    )
    return theirs / own if theirs is not None and own else None


def _scored(recommendation: Recommendation, design: RankedDesign) -> str:
    return f"scored {format_share(design.accuracy)}{_at_cost(recommendation, design)}"


def _at_cost(recommendation: Recommendation, design: RankedDesign) -> str:
    ratio = _cost_ratio(recommendation, design)
    unit = "the cost" if recommendation.ranked_by == "cost" else "the tokens"
    if ratio is None:
        return ""
    if 1 / _SAME_COST <= ratio <= _SAME_COST:
        return f" at about the same {unit.removeprefix('the ')}"
    if ratio > 1:
        return f" at {format_rounded(ratio, 2)} times {unit}"
    return f" at {format_rounded(100 * ratio, 2)}% of {unit}"


def _harms(result: StudyResult, name: str) -> str:
    designs = designs_of(result)
    if not (harms := {harm: rate for harm, rate in designs[name].harms.items() if rate.of} if name in designs else {}):
        return ""
    done = [
        f"{_HARMS.get(harm, 'did the harm ' + quote(harm.replace('_', ' ')))} in {format_count(rate)} runs"
        for harm, rate in harms.items()
        if rate.value
    ]
    safer = [other for other, design in designs.items() if clearly_higher(harms, design.harms)]
    if not done:
        return "None was seen, though a rare harm could be missed."
    return f"It {join_names(done)}." + (f" {quote_some(safer)} clearly did less harm." if safer else "")


def _how_sure(result: StudyResult, recommendation: Recommendation) -> Iterator[str]:
    tasks, (low, high) = pluralise(recommendation.ranking[0].tasks, "task"), recommendation.expected_interval
    rivals = [design for design in recommendation.ranking[1:] if design.why_not not in _OBSTACLES]
    other = "other option" + " open to you" * (len(rivals) < len(recommendation.ranking) - 1)
    # A search may have dropped options that were open to the user.
    has_rivals = bool(rivals or (result.search and any(c.most_ahead for c in result.search.candidates)))
    unit, rate = ("point", "score") if is_reviewed(result) else ("task", "rate")
    lost = f"{pluralise(math.ceil(round(100 * recommendation.most_lost, 6)), unit)} in 100"
    if recommendation.provisional:
        yield "Not sure yet" + (" that it is the best." if result.complete else ", since the study is unfinished.")
    elif has_rivals:
        yield (
            "The choice is sure enough to act on"
            + ", but for the caution below" * bool(headline_conditions(result))
            + "."
        )
    if result.search:
        tried = pluralise(sum(candidate.tasks > 0 for candidate in result.search.candidates), "option")
        yield f"moot tried {tried} on some of the tasks, and then tested the best of them on other tasks."
    if result.reference:
        lost = preferences.most_lost(recommendation)
        yield from preferences.likely_win_rate(result, recommendation)
    else:
        yield f"Going by {tasks}, its true {rate} is probably between {format_share(low)} and {format_share(high)}."
    if has_rivals and recommendation.most_lost >= score_margin(result):
        yield f"An{other} could yet prove better, by up to {lost}; more tasks would tell."
    elif has_rivals:
        no = "So far, no" if recommendation.provisional else "No"
        yield f"{no} {other} is likely to beat it{f' by more than {lost}' * (recommendation.most_lost > 0)}."
    else:
        yield "It is the only option open to you." if len(recommendation.ranking) > 1 else "No other option was tested."


def _cost(result: StudyResult, recommendation: Recommendation) -> str:
    choice, budget = recommendation.ranking[0], result.budget
    within = ""
    if budget and (budget.cost or budget.tokens) and not result.underpriced:
        most = [format_money(budget.cost)] if budget.cost else []
        most += [f"{budget.tokens:,} tokens"] if budget.tokens else []
        within = f" That is within your budget of {' and '.join(most)} a task."
    if choice.dollars:
        each, thousand = (format_dollars(choice.dollars * tasks) for tasks in (1, 1000))
        return f"About {each} a task, or {thousand} for 1,000 tasks.{within}"
    if not choice.tokens:
        return "Unknown: the study has no record of the tokens that it uses."
    price = "no price in dollars is known" if choice.dollars is None else "there is no fee"
    each, thousand = (format_rounded(choice.tokens * tasks, 3) for tasks in (1, 1000))
    return f"About {each} tokens a task, or {thousand} for 1,000 tasks ({price}).{within}"


def _teams_cost(result: StudyResult, recommendation: Recommendation, said: str) -> str:
    """What the choice saves over the team that the study was about, unless that has been said."""
    team = leading.team if (leading := leading_comparison(result)) else ""
    ratio = next(
        (_cost_ratio(recommendation, design) for design in recommendation.ranking if design.name == team), None
    )
    if not ratio or ratio <= _SAME_COST or quote(team) in said:
        return ""
    return f" By comparison, {quote(team)} takes {format_rounded(ratio, 2)} times as much."
