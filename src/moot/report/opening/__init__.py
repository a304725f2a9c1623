"""The few plain sentences that every report opens with. They put the result in words, and choose nothing.

They are for a reader who knows neither statistics nor moot, and they hold no task or model text.
"""

from dataclasses import dataclass
from typing import Literal

from moot.report.blocks import Paragraph
from moot.report.formatting import quote
from moot.report.opening.cautions import caution_sentences, headline_conditions
from moot.report.opening.choice import choice_paragraphs
from moot.report.opening.verdicts import verdicts_paragraph
from moot.report.score_words import is_reviewed, judge_name
from moot.report.sections.checks import serious_checks
from moot.report.sections.ratings import ratings_paragraph
from moot.report.sections.registration import describe_misses
from moot.schema.result import StudyResult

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
_HEADLINE_DESCRIPTION = 110


@dataclass(frozen=True)
class Opening:
    headline: str
    """One line, which carries any condition that it must not be quoted without."""
    tone: Tone
    paragraphs: list[Paragraph]


def opening(result: StudyResult) -> Opening:
    judged = Paragraph(_whose_opinion(result), lead="Who judged.")
    caution = Paragraph(" ".join(caution_sentences(result)), lead="Caution.", style="caution")
    people = ratings_paragraph(result)
    # What people found comes first if it goes against the rest, or takes a faulty judge's place.
    first = [people] if people.style == "caution" else []
    rest = verdicts_paragraph(result), judged, people, caution
    closing = [paragraph for paragraph in rest if paragraph.text and paragraph not in first]
    if (recommendation := result.recommendation) is None or not recommendation.ranking:
        refusal = result.no_recommendation
        headline = f"Ship nothing yet: {_NO_CHOICE[refusal.cause]}" if refusal else "Ship nothing yet"
        return Opening(headline, "none", [Paragraph(_why_none(result), lead="Why."), *first, *closing])
    choice, condition = recommendation.ranking[0], headline_conditions(result)
    terms = " for now" * recommendation.provisional + f" ({condition})" * bool(condition)
    if len(choice.description) <= _HEADLINE_DESCRIPTION:
        headline, action = f"Ship this{terms}: {choice.description}", ""
    else:
        headline = f"Ship the option named {quote(choice.name)}{terms}"
        action = f"{choice.description[0].upper()}{choice.description[1:]}."
    paragraphs = [Paragraph(action, lead="What that is."), *choice_paragraphs(result, recommendation)]
    tone: Tone = "provisional" if recommendation.provisional or condition else "sure"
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
    if refusal.cause == "failed check" and any(check.withholds for check in serious_checks(result)):
        # The caution names the fault in everyday words.
        scores = "the judge's choices" if result.reference else "the scores"
        return f"The fault below could explain {scores}, so do not trust them until it is mended."
    harms = {harm for arm in result.arms.values() for harm in arm.harms}
    misses = describe_misses(result.registration, harms) if refusal.cause == "limits" else ()
    return " ".join([refusal.reason, *misses])
