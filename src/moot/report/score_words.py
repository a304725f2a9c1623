"""What a score is called and how it is shown. On preference tasks it is a win rate against one arm, the reference."""

from moot.report.formatting import format_percent, quote
from moot.schema.judge_result import Tally
from moot.schema.result import Comparison, StudyResult, design_name
from moot.util.text import join_names

WIN_RATE = "Win rate"


def is_reviewed(result: StudyResult) -> bool:
    """Whether runs are scored on scales, so that a mean score is no share of tasks done right."""
    return any(arm.scores for arm in result.arms.values())


def score_title(result: StudyResult, otherwise: str = "Accuracy") -> str:
    return WIN_RATE if result.reference else "Score" if is_reviewed(result) else otherwise


def difference_title(result: StudyResult) -> str:
    return (
        "Wins less losses per 100 tasks"
        if result.reference
        else f"Difference in {score_title(result).lower()}, in points"
    )


def format_score(result: StudyResult, design: str, score: float | None) -> str:
    """The reference has a half by definition, so that is not shown as if it had been measured."""
    return "reference" if design == result.reference else format_percent(score)


def score_legend(result: StudyResult) -> str:
    if not result.reference:
        return ""
    return (
        f"A win rate is how often the judge preferred an option to {quote(result.reference)}, the reference, with a "
        "tie as half. So 50% is level with it."
    )


def judge_name(result: StudyResult) -> str:
    assert result.judge
    models, functions = result.judge.models, result.judge.functions
    return join_names([*(f"the model {name}" for name in models), *(f"your function {name}" for name in functions)])


def find_tally(result: StudyResult, design: str, against: str) -> Tally | None:
    """The tasks that `design` won, lost and tied. None unless the two met."""
    tallies = [each for tally in (result.judge.tallies if result.judge else ()) for each in (tally, tally.for_other())]
    return next((tally for tally in tallies if (tally.design, tally.against) == (design, against)), None)


def rival_tally(result: StudyResult, comparison: Comparison, rival: str = "") -> Tally | None:
    """The team's tally against one of its baselines, by default the best. None unless these are preference tasks."""
    return find_tally(result, comparison.team, design_name(result, comparison, rival or comparison.against))


def format_tally(tally: Tally) -> str:
    return f"won {tally.won:,}, lost {tally.lost:,} and tied {tally.tied:,}"
