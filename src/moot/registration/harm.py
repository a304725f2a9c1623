"""How often an arm gives one answer wrongly, such as an approval that should have been a refusal."""

from moot.analysis.figures import Rows
from moot.grading.wrong_answers import at_risk, gives
from moot.results.load import LoadedStudy
from moot.schema.figure_paths import Found


def wrongly_given(loaded: LoadedStudy, arm: str, answer: str) -> Found:
    """The share of the tasks at risk. The interval counts a missing outcome as harm, since it may have been."""
    if arm not in loaded.manifest.arms:
        return Found(arm=arm)
    tasks = {entry.task.id: entry.task for entry in loaded.entries if at_risk(entry.task, answer)}
    outcomes = [outcome for outcome in loaded.of(loaded.manifest.arms[arm].key) if outcome.task in tasks]
    if not outcomes:
        return Found(arm=arm)
    rows = Rows.of([outcome.task for outcome in outcomes], tasks)
    harmed = [o.answer is not None and gives(o.answer, answer, tasks[o.task].question) for o in outcomes]
    known = [outcome.status != "missing" for outcome in outcomes]
    worst = rows.rate([harm or not seen for harm, seen in zip(harmed, known, strict=True)], listed=False)
    return Found(rows.rate(harmed, known, listed=False).value, worst.interval, arm)
