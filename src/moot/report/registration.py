"""The registration, predictions, limits and tuning in words, for the terminal and for other reports."""

import json
from collections.abc import Iterator
from datetime import datetime

from rich.console import RenderableType

from moot.report.layout import line, table
from moot.report.words import UNITS, percent, spent
from moot.schema.registration_result import Limit, Prediction, Registration, Search, Tuning
from moot.schema.result import StudyResult
from moot.util.words import pluralise

LIMITS_LEGEND = "A limit is judged on the bound: the worse end of the figure's interval."
_MOST_LISTED = 12
_OUTCOMES = {True: "held", False: "failed", None: "not measured"}


def blocks(result: StudyResult) -> Iterator[list[RenderableType]]:
    if result.tuning:
        yield _tuning(result.tuning)
    if not (registration := result.registration):
        return
    clean = registration.hash and not (registration.deviations or registration.calls_before or registration.earlier)
    said = [text for opening, points in history(registration) for text in (opening, *(f"  {p}" for p in points))]
    yield [line(text, "" if clean else "yellow") for text in said]
    so_far = "" if result.complete else " (so far)"
    if registration.predictions:
        rows = [prediction_row(prediction) for prediction in registration.predictions]
        yield [table([f"prediction{so_far}", "outcome", "predicted", "observed"], rows, left=2)]
    if registration.limits:
        rows = [limit_row(limit) for limit in registration.limits]
        yield [
            table([f"limit{so_far}", "arm", "outcome", "allowed", "observed", "bound"], rows, left=3),
            line(LIMITS_LEGEND, "dim"),
        ]


def history(registration: Registration) -> Iterator[tuple[str, list[str]]]:
    """How far the study kept to its plan: sentences, each with the changes that it introduces."""
    if registration.hash is None or registration.registered_at is None:
        yield "Not registered, so nothing shows that the predictions and limits came before the result.", []
        return
    before, deviations = registration.calls_before, registration.deviations
    yield (
        f"Registered as {registration.hash[:12]} on {_date(registration.registered_at)}, "
        + (f"after {pluralise(before, 'call')} had been made in this folder. " if before else "before any call. ")
        + (f"{pluralise(len(deviations), 'deviation')}:" if deviations else "No deviation."),
        _first_of(deviations),
    )
    for old in reversed(registration.earlier):
        when = f"after {pluralise(old.calls_before, 'call')}" if old.calls_before else "before any call"
        amended = f"Registered earlier as {old.hash[:12]} on {_date(old.registered_at)}, {when}; then amended:"
        yield amended, _first_of(old.changes)


def prediction_row(prediction: Prediction) -> list[str]:
    """Its label, its outcome, what was predicted and what was observed."""
    predicted = f"{prediction.comparison} {_value(prediction.value)}"
    return [_labelled(prediction), _OUTCOMES[prediction.held], predicted, _value(prediction.observed)]


def limit_row(limit: Limit) -> list[str]:
    """Its label, its arm, its outcome, what it allows, what was observed and the bound."""
    allowed = f">= {_value(limit.at_least)}" if limit.at_most is None else f"<= {_value(limit.at_most)}"
    return [_labelled(limit), limit.arm or "-", _outcome(limit), allowed, _value(limit.observed), _value(limit.bound)]


def failed_limits(result: StudyResult) -> list[str]:
    limits = result.registration.limits if result.registration else []
    return [f"{limit.arm or 'the study'} fails the limit {limit.label!r}" for limit in limits if limit.fails]


def _outcome(limit: Limit) -> str:
    if limit.met:
        return "met"
    if limit.observed is None or limit.bound is None:
        return "failed: not measured"
    within = limit.observed <= limit.at_most if limit.at_most is not None else limit.observed >= (limit.at_least or 0)
    return "failed: too few tasks to show it" if within else "failed"


def _tuning(tuning: Tuning) -> list[RenderableType]:
    def row(search: Search) -> list[str]:
        chosen = search.trials[search.chosen]
        settings = ", ".join(f"{key}={_value(value)[:40]}" for key, value in chosen.settings.items())
        name = f"  {search.baseline}" if search.baseline else search.team
        return [name, settings, str(len(search.trials)), percent(chosen.accuracy), spent(search.effort, tuning.unit)]

    said = (
        f"{pluralise(tuning.development, 'development task')} were set aside for tuning. "
        f"The verdict uses only the {tuning.held_out:,} held out."
    )
    headings = ["tuned", "chosen", "trials", "development accuracy", f"effort ({UNITS[tuning.unit]})"]
    searches = [table(headings, map(row, tuning.searches), left=2)] if tuning.searches else []
    return [line(said), *searches, *(line(f"Note: {note}") for note in tuning.notes)]


def _labelled(claim: Prediction | Limit) -> str:
    return claim.label if claim.footing == "registered" else f"{claim.label} ({claim.footing})"


def _value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return "-" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _date(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d at %H:%M %Z}"


def _first_of(changes: list[str]) -> list[str]:
    more = [f"and {len(changes) - _MOST_LISTED:,} more, which --json lists."] * (len(changes) > _MOST_LISTED)
    return [*changes[:_MOST_LISTED], *more]
