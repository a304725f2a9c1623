"""The registration with its predictions and limits, and the tuning."""

from moot.report import registration as said
from moot.report.blocks import Block, Bullets, Heading, Table, Text
from moot.report.words import UNITS, percent, spent
from moot.schema.registration_result import Registration, Tuning
from moot.util.words import pluralise


def plan_kept(registration: Registration | None) -> list[Block]:
    if registration is None:
        return []
    blocks: list[Block] = []
    for sentence, changes in said.history(registration):
        blocks += [Text(sentence), Bullets(changes)]
    return [*blocks, predictions(registration), limits(registration)]


def predictions(registration: Registration | None) -> Table:
    rows = list(map(said.prediction_row, registration.predictions if registration else ()))
    return Table(["Prediction", "Outcome", "Predicted", "Observed"], rows, left=2)


def limits(registration: Registration | None) -> Table:
    rows = list(map(said.limit_row, registration.limits if registration else ()))
    headings = ["Limit on harm", "Arm", "Outcome", "Allowed", "Observed", "Bound"]
    return Table(headings, rows, left=3, caption=said.LIMITS_LEGEND)


def tuning_effort(tuning: Tuning | None) -> list[Block]:
    if tuning is None:
        return []
    rows = [
        [
            f"{search.baseline} for {search.team}" if search.baseline else search.team,
            ", ".join(f"{key}: {str(value)[:80]}" for key, value in search.trials[search.chosen].settings.items()),
            str(len(search.trials)),
            percent(search.trials[search.chosen].accuracy),
            spent(search.effort, tuning.unit),
        ]
        for search in tuning.searches
    ]
    split = f"Tuned on {pluralise(tuning.development, 'development task')}, and judged on {tuning.held_out:,} held out."
    return [
        Heading("Tuning"),
        Text(split),
        Table(["Tuned", "Chosen", "Trials", "Development accuracy", f"Effort ({UNITS[tuning.unit]})"], rows, left=2),
        *(Text(note, quiet=True) for note in tuning.notes),
    ]
