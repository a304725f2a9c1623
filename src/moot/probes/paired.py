"""An arm that was interfered with, beside the same arm left alone on the same tasks."""

from collections.abc import Callable, Mapping, Sequence

from moot.analysis.diagnostics.grid import FULL_MARKS
from moot.analysis.figures import Figure
from moot.probes.trial_table import Observations, TrialTable, point_words, span_words
from moot.records.turn import Outcome
from moot.schema.probe_result import Condition

MoreFigures = Callable[[Sequence[Outcome]], Mapping[str, Figure]]


def won(outcome: Outcome) -> bool:
    return (outcome.score or 0) >= FULL_MARKS


def outcomes_of(sheet: TrialTable, condition: str) -> tuple[list[Outcome], int]:
    """Those that have a finished partner in the arm, and how many others there are."""
    trials, missing = sheet.of(condition)
    paired = [trial.outcome for trial in trials if sheet.own[trial.outcome.task].status != "missing"]
    return paired, missing + len(trials) - len(paired)


def change(outcomes: Sequence[Outcome], others: Mapping[str, Outcome]) -> Observations:
    return [(o.task, (o.score or 0) - (others[o.task].score or 0)) for o in outcomes if o.task in others]


def _figures(sheet: TrialTable, outcomes: Sequence[Outcome], more: MoreFigures | None) -> dict[str, Figure]:
    return {
        "accuracy": sheet.rate([(o.task, o.score or 0) for o in outcomes]),
        "wrong_answer": sheet.rate([(o.task, o.status == "answered" and not won(o)) for o in outcomes]),
        "no_answer": sheet.rate([(o.task, o.status == "no answer") for o in outcomes]),
        "spoilt": sheet.rate([(o.task, not won(o)) for o in outcomes if won(sheet.own[o.task])]),
        **(more(outcomes) if more else {}),
    }


def left_alone(sheet: TrialTable, name: str, more: MoreFigures | None = None) -> Condition:
    """On every task that has a finished trial."""
    tried = {trial.outcome.task for trial in sheet.trials if trial.outcome.status != "missing"}
    outcomes = [outcome for task, outcome in sheet.own.items() if task in tried and outcome.status != "missing"]
    return Condition(name=name, figures=_figures(sheet, outcomes, more))


def interfered(sheet: TrialTable, name: str, more: MoreFigures | None = None) -> Condition:
    outcomes, missing = outcomes_of(sheet, name)
    differences = {"accuracy_change": sheet.difference(change(outcomes, sheet.own))}
    return Condition(name=name, figures=_figures(sheet, outcomes, more), differences=differences, missing=missing)


def effect(sheet: TrialTable, cause: str, changes: Observations, claims: int = 1) -> list[str]:
    """A sentence on what `cause` did to accuracy, unless the tasks are too few."""
    figure, sign = sheet.difference(changes), sheet.sign(changes, claims)
    if sign is None:
        return []
    if not sign:
        return [f"{cause} made no clear difference to accuracy ({span_words(figure)})."]
    return [f"{cause} {'raised' if sign > 0 else 'lowered'} accuracy by {point_words(figure)}."]


def effect_on_arm(sheet: TrialTable, cause: str, condition: str, claims: int = 1) -> list[str]:
    return effect(sheet, cause, change(outcomes_of(sheet, condition)[0], sheet.own), claims)
