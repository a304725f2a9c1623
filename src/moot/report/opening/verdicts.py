"""The verdicts in everyday words, for the opening. They say what happened, and never what to use."""

from collections.abc import Sequence

from moot.analysis.power import MIN_PILOT_TASKS
from moot.design.registry import traits_of
from moot.report.blocks import Paragraph
from moot.report.formatting import format_rounded, format_share, quote, quote_some
from moot.report.opening.preferences import judge_preferred
from moot.report.score_words import rival_tally
from moot.report.sections.ratings import peoples_answer, rating_conflict
from moot.report.sections.verdict import best_baseline, leading_comparison
from moot.schema.result import Comparison, StudyResult, ranking_of

_MAX_CONTRASTS = 2
_NOT_TESTED = "That was not tested at equal budgets: each option ran at its own cost."
_DISPUTED = "That is in dispute. By the automatic scores alone: "
_NO_MORE = {
    "total_tokens": "with no more tokens",
    "output_tokens": "with no more output tokens",
    "reasoning_tokens": "with no more thinking",
    "calls": "in no more calls",
    "cost": "for no more cost",
}
"""By the matched unit. Equal tokens can cost more, since output is dearer than input."""
_ANSWERS = {
    "team wins": "Yes.",
    "baseline wins": "No, one agent did better.",
    "equivalent": "No, it is a tie.",
    "inconclusive": "Not settled, since the gap may be chance.",
    "not comparable": "The study cannot say.",
}
_TEAMS_DID = {
    "team wins": "won",
    "equivalent": "tied",
    "baseline wins": "lost",
    "inconclusive": "had no clear result",
    "not comparable": "could not be judged",
}
_CONTRAST_ENDINGS = {
    "team wins": "a real lead",
    "baseline wins": "a real gap",
    "equivalent": "a tie",
    "inconclusive": "a gap that may be chance",
    "not comparable": "but that was not a fair test",
}


def verdicts_paragraph(result: StudyResult) -> Paragraph:
    """The answer to the study's own question. It is empty if there is no team and no contrast."""
    if not result.tasks:
        return Paragraph("")
    if (leading := leading_comparison(result)) is None:
        kinds = (traits_of(arm.protocol) for arm in result.arms.values())
        has_team = not all(traits.vote_rule or traits.baseline_as_arm for traits in kinds)
        return Paragraph(_NOT_TESTED * has_team, lead="Did a team beat one agent?")
    disputed = _DISPUTED if rating_conflict(result) else ""
    if not result.comparisons:
        return Paragraph(disputed + _contrasts(result), lead="Head to head.")
    several = len(result.comparisons) > 1
    answer = _count_verdicts(result.comparisons) if several else peoples_answer(result, leading.name)
    parts = [answer or _ANSWERS[leading.verdict], _scores(result, leading)]
    if leading.more_tasks and result.complete and result.tasks >= MIN_PILOT_TASKS:
        parts.append(f"About {format_rounded(leading.more_tasks, 2)} more tasks would probably settle that.")
    if leading.verdict == "team wins" and result.recommendation and result.recommendation.choice.name != leading.team:
        parts.append("That does not change the choice above, which weighs every option and its cost.")
    lead = f"Did {'a' if several else 'the'} team beat one agent?"
    return Paragraph(disputed + " ".join(filter(None, parts)), lead=lead)


def _count_verdicts(comparisons: Sequence[Comparison]) -> str:
    teams = {verdict: [c.team for c in comparisons if c.verdict == verdict] for verdict in _TEAMS_DID}
    undecided = teams["inconclusive"] or teams["not comparable"]
    answer = "Yes." if teams["team wins"] else "None is shown to." if undecided else "No."

    def who(names: list[str]) -> str:
        if len(names) == len(comparisons):
            return "Both teams" if len(names) == 2 else f"All {len(names):,} teams"
        return quote(names[0]) if len(names) == 1 else f"{len(names):,} teams"

    return f"{answer} {'; '.join(f'{who(names)} {_TEAMS_DID[v]}' for v, names in teams.items() if names)}."


def _scores(result: StudyResult, comparison: Comparison) -> str:
    if comparison.verdict == "not comparable" or (rival := best_baseline(comparison)) is None:
        return ""
    ratio, team = comparison.cost_ratio, format_share(result.arms[comparison.team].accuracy)
    budget = "" if ratio is None else f" {_NO_MORE[comparison.match]}"
    if ratio is not None and ratio < 0.97:
        budget = " by spending more" if ratio < 0.9 else " by spending a little more"
    what = next((f" ({d.description})" for d in ranking_of(result)[1:] if d.name == comparison.team), "")
    name = "" if comparison.team == "team" else f" {quote(comparison.team)}"
    if tally := rival_tally(result, comparison):
        counts = judge_preferred(
            tally, f"the answer of the team{name}" if name else "the team's answer", "the one agent's"
        )
        return f"Against the best that one agent did{budget} ({quote(tally.against)}), {counts}."
    best = format_share(rival.accuracy)
    return f"The team{name}{what} scored {team}. The best that one agent did{budget} was {best}."


def _contrasts(result: StudyResult) -> str:
    def scores(c: Comparison) -> str:
        if tally := rival_tally(result, c):
            return "T" + judge_preferred(tally, quote(c.team), quote(c.against))[1:]
        own, other = (format_share(result.arms[name].accuracy) for name in (c.team, c.against))
        return f"{quote(c.team)} scored {own} and {quote(c.against)} {other}"

    sentences = [f"{scores(c)}: {_CONTRAST_ENDINGS[c.verdict]}." for c in result.contrasts[:_MAX_CONTRASTS]]
    rest = [c.name for c in result.contrasts[_MAX_CONTRASTS:]]
    return " ".join([*sentences, *([f"The full report also has {quote_some(rest)}."] if rest else [])])
