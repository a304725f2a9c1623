"""The few plain sentences that every report opens with. They word the recommendation, and choose nothing.

They are for a reader who knows neither statistics nor moot, and they hold no task or model text.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from moot.report import plain_preferences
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
from moot.report.plain_cautions import cautions, qualifier
from moot.report.plain_verdicts import verdicts_paragraph
from moot.report.score_words import is_reviewed, judge_name
from moot.report.sections.advice import counted_checks
from moot.report.sections.harms import does_more_harm
from moot.report.sections.ratings import ratings_paragraph
from moot.report.sections.registration import describe_misses
from moot.report.sections.verdict import leading_comparison
from moot.schema.result import StudyResult, designs_of, score_margin
from moot.schema.routing_result import RankedDesign, Recommendation
from moot.util.text import join_names, pluralise

Tone = Literal["sure", "provisional", "none"]

_NO_CHOICE = {
    "no tasks": "too few tasks have finished",
    "failed check": "the study has a fault",
    "over budget": "no option fits the budget",
    "limits": "no option is shown to keep your limits",
    "unknown cost": "the costs are unknown",
    "no better than nothing": "no option does the job",
    "people disagree": "people disagree with the judge",
}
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
_HEADLINE_DESCRIPTION = 110
_SAME_COST = 1.05
"""Costs within this ratio are called about the same."""


@dataclass(frozen=True)
class Opening:
    headline: str
    """One line, which carries any condition that it must not be quoted without."""
    tone: Tone
    paragraphs: list[Paragraph]


def opening(result: StudyResult) -> Opening:
    judged = Paragraph(_whose_opinion(result), lead="Who judged.")
    caution = Paragraph(" ".join(cautions(result)), lead="Caution.", style="caution")
    people = ratings_paragraph(result)
    # What people found comes first if it goes against the rest, or takes a faulty judge's place.
    first = [people] if people.style == "caution" else []
    rest = verdicts_paragraph(result), judged, people, caution
    closing = [paragraph for paragraph in rest if paragraph.text and paragraph not in first]
    if (advice := result.recommendation) is None or not advice.ranking:
        refusal = result.no_recommendation
        headline = f"Ship nothing yet: {_NO_CHOICE[refusal.cause]}" if refusal else "Ship nothing yet"
        return Opening(headline, "none", [Paragraph(_why_none(result), lead="Why."), *first, *closing])
    choice, condition = advice.ranking[0], qualifier(result)
    terms = " for now" * advice.provisional + f" ({condition})" * bool(condition)
    if len(choice.description) <= _HEADLINE_DESCRIPTION:
        headline, action = f"Ship this{terms}: {choice.description}", ""
    else:
        headline = f"Ship the option named {quote(choice.name)}{terms}"
        action = f"{choice.description[0].upper()}{choice.description[1:]}."
    how_good = " ".join(_how_good(advice, searched=result.search is not None, reviewed=is_reviewed(result)))
    how_good = " ".join(_how_preferred(result, advice)) if result.reference else how_good
    paragraphs = [
        Paragraph(action, lead="What that is."),
        Paragraph(how_good, lead="How good it is."),
        Paragraph(_harms(result, choice.name), lead="What harm it does."),
        Paragraph(" ".join(_how_sure(result, advice)), lead="How sure that is."),
        Paragraph(_cost(result, advice) + _teams_cost(result, advice, how_good), lead="What it costs."),
    ]
    tone: Tone = "provisional" if advice.provisional or condition else "sure"
    return Opening(headline, tone, [paragraph for paragraph in (*first, *paragraphs, *closing) if paragraph.text])


def _whose_opinion(result: StudyResult) -> str:
    if result.tasks and result.paid.judge and is_reviewed(result):
        return "These tasks have no answer key, so the scores are the opinion of the study's `grader` model."
    if not (result.judge and result.tasks):
        return ""
    return f"These tasks have no answer key, so this is the opinion of {judge_name(result)}."


def _why_none(result: StudyResult) -> str:
    if (refusal := result.no_recommendation) is None:
        return ""
    if result.search and not result.search.held_out:
        return "The search has not reached its final test."
    if refusal.cause == "failed check" and any(check.withholds for check in counted_checks(result)):
        # The caution names the fault in everyday words.
        scores = "the judge's choices" if result.reference else "the scores"
        return f"The fault below could explain {scores}, so do not trust them until it is mended."
    return " ".join([refusal.reason, *(describe_misses(result.registration) if refusal.cause == "limits" else ())])


def _how_good(advice: Recommendation, *, searched: bool, reviewed: bool) -> Iterator[str]:
    """The others' scores stand beside the choice's own, since they have no allowance for luck."""
    expected, scored = format_share(advice.expected_accuracy), format_share(advice.choice.accuracy)
    option = f"This option, {quote(advice.choice.name)},"
    was_lucky = abs(advice.choice.accuracy - advice.expected_accuracy) >= _NOTABLE_LUCK
    if was_lucky:
        yield f"{option} scored {scored}."
    elif reviewed:
        yield f"{option} should score about {expected} of full marks on such tasks."
    elif scored == "100%":
        yield f"{option} got every task right."
    else:
        yield f"{option} should get about {expected} of such tasks right."
    yield from _against_others(advice, searched=searched)
    if was_lucky:
        yield f"Part of a winning score is luck, so expect about {expected} from the choice on new tasks."


def _how_preferred(result: StudyResult, advice: Recommendation) -> Iterator[str]:
    """Only designs that met have counts. Any other is placed by how it did against the reference."""
    choice, other = advice.ranking[0], plain_preferences.opponent(result, advice)
    if other is None:
        yield "No other option has enough results to compare it with."
        return
    which = "" if other.name == result.reference else "its strongest rival, "
    counts = plain_preferences.against_opponent(result, advice, other)
    yield f"Compared blind with {which}{_named(other)}, {counts}."
    top = max(advice.ranking, key=lambda design: design.accuracy or 0.0)
    is_ahead = (top.accuracy or 0.0) > (choice.accuracy or 0.0) + 1e-9
    if is_ahead:
        interval = advice.choice.interval
        why = "counts as a tie in this study" if interval and interval[1] < 0 else "may be chance"
        better = "did better" if top is other else f"did better against {quote(other.name)}"
        yield f"{quote(top.name)} {better}{_at_cost(advice, top)}{_obstacle(top) or f', but its lead {why}'}."
    if not (is_ahead and top is other) and (cost := _at_cost(advice, other)):
        verb = "has" if advice.ranked_by == "cost" else "uses"
        yield f"{quote(other.name)} {verb}{cost.removeprefix(' at')}{_obstacle(other)}."
    if (
        choice.name != result.reference
        and choice.accuracy
        and choice.accuracy - advice.expected_accuracy >= _NOTABLE_LUCK
    ):
        yield "Part of a winning score is luck, so expect a little less on new tasks."


def _against_others(advice: Recommendation, *, searched: bool) -> Iterator[str]:
    """The choice beside the top scorer or else the runner-up, and beside the cheapest design that scored less."""
    choice, *others = (design for design in advice.ranking if design.accuracy is not None)
    if not others:
        return
    top = max(others, key=lambda design: design.accuracy or 0.0)
    ahead = (top.accuracy or 0.0) > (choice.accuracy or 0.0) + 1e-9
    if not ahead:
        # A search may have dropped a design that is better than this one.
        which = "On the same tasks" if searched else "The next best option"
        yield f"{which}, {_named(top)}{'' if searched else ','} {_scored(advice, top)}{_obstacle(top)}."
    elif _obstacle(top):
        yield f"{_named(top)} scored more ({format_share(top.accuracy)}){_obstacle(top)}."
    else:
        interval = advice.choice.interval
        why = "counts as a tie in this study" if interval and interval[1] < 0 else "may be chance"
        yield f"{_named(top)} {_scored(advice, top)}, but its lead {why}."
    ratios = {design.name: _cost_ratio(advice, design) or 1.0 for design in others}
    lowest = min(ratios.values())
    as_cheap = (design for design in others if ratios[design.name] <= _SAME_COST * lowest)
    cheapest = max(as_cheap, key=lambda design: design.accuracy or 0.0)
    if cheapest is not top and ratios[cheapest.name] < 1 / _SAME_COST:
        yield f"The cheapest, {_named(cheapest)}, {_scored(advice, cheapest)}{_obstacle(cheapest)}."


def _obstacle(design: RankedDesign) -> str:
    return f", but {_OBSTACLES[design.why_not]}" if design.why_not in _OBSTACLES else ""


def _named(design: RankedDesign) -> str:
    if design.kind == "routed":
        return f"{quote(design.name)} (call on the team for some tasks only)"
    return quote(design.name) + f" ({design.description})" * (len(design.description) <= _SHORT_DESCRIPTION)


def _cost_ratio(advice: Recommendation, design: RankedDesign) -> float | None:
    """What the design spends, as a multiple of what the choice does."""
    theirs, own = (d.dollars if advice.ranked_by == "cost" else d.tokens for d in (design, advice.ranking[0]))
    return theirs / own if theirs is not None and own else None


def _scored(advice: Recommendation, design: RankedDesign) -> str:
    return f"scored {format_share(design.accuracy)}{_at_cost(advice, design)}"


def _at_cost(advice: Recommendation, design: RankedDesign) -> str:
    ratio = _cost_ratio(advice, design)
    unit = "the cost" if advice.ranked_by == "cost" else "the tokens"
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
        f"{_HARMS.get(harm, 'had ' + harm.replace('_', ' '))} in {format_count(rate)} runs"
        for harm, rate in harms.items()
        if rate.value
    ]
    safer = [other for other, design in designs.items() if does_more_harm(designs[name], design)]
    if not done:
        return "None was seen, though a rare harm could be missed."
    return f"It {join_names(done)}." + (f" {quote_some(safer)} clearly did less harm." if safer else "")


def _how_sure(result: StudyResult, advice: Recommendation) -> Iterator[str]:
    tasks, (low, high) = pluralise(advice.ranking[0].tasks, "task"), advice.expected_interval
    rivals = [design for design in advice.ranking[1:] if design.why_not not in _OBSTACLES]
    other = "other option" + " open to you" * (len(rivals) < len(advice.ranking) - 1)
    # A search may have dropped options that were open to the user.
    has_rivals = bool(rivals or (result.search and any(c.most_ahead for c in result.search.candidates)))
    unit, rate = ("point", "score") if is_reviewed(result) else ("task", "rate")
    lost = f"{pluralise(math.ceil(round(100 * advice.most_lost, 6)), unit)} in 100"
    if advice.provisional:
        yield "Not sure yet" + (" that it is the best." if result.complete else ", since the study is unfinished.")
    elif has_rivals:
        yield "The choice is sure enough to act on" + ", but for the caution below" * bool(qualifier(result)) + "."
    if result.search:
        tried = pluralise(sum(candidate.tasks > 0 for candidate in result.search.candidates), "option")
        yield f"moot tried {tried} on some of the tasks, and then tested the best of them on other tasks."
    if result.reference:
        lost = plain_preferences.most_lost(advice)
        yield from plain_preferences.likely_win_rate(result, advice)
    else:
        yield f"Going by {tasks}, its true {rate} is probably between {format_share(low)} and {format_share(high)}."
    if has_rivals and advice.most_lost >= score_margin(result):
        yield f"An{other} could yet prove better, by up to {lost}; more tasks would tell."
    elif has_rivals:
        no = "So far, no" if advice.provisional else "No"
        yield f"{no} {other} is likely to beat it{f' by more than {lost}' * (advice.most_lost > 0)}."
    else:
        yield "It is the only option open to you." if len(advice.ranking) > 1 else "No other option was tested."


def _cost(result: StudyResult, advice: Recommendation) -> str:
    choice, budget = advice.ranking[0], result.budget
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


def _teams_cost(result: StudyResult, advice: Recommendation, said: str) -> str:
    """What the choice saves over the team that the study was about, unless that has been said."""
    team = leading.team if (leading := leading_comparison(result)) else ""
    ratio = next((_cost_ratio(advice, design) for design in advice.ranking if design.name == team), None)
    if not ratio or ratio <= _SAME_COST or quote(team) in said:
        return ""
    return f" By comparison, {quote(team)} takes {format_rounded(ratio, 2)} times as much."
