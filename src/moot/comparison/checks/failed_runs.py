"""Checks for runs that failed, or scored nothing, mostly on one side."""

import numpy as np

from moot.analysis.failures import Failure
from moot.analysis.intervals import Floats, wilson_interval
from moot.analysis.missing_values import nanmean
from moot.analysis.stopping import SETTLED_VERDICTS
from moot.analysis.verdict import too_many_missing
from moot.comparison.sides import ANY_VERDICT, NO_LOSS_FOR_TEAM, Problem, Side, Sides
from moot.util.text import join_names, pluralise

_URGENT_RATE = 1 / 5
"""A failure that withholds a verdict, and is clearly more common than this, will not average out."""
_SEVERE_RATE = 1 / 3
"""One that is clearly more common than this withholds the verdict, however few the tasks."""
_UNJUDGED = (
    "A task is missing if the judge gave no verdict on it. Running the study again retries a call that failed, but "
    "a reply that could not be read needs another `grader` or a higher `max_tokens`."
)


def uneven_failures(failure: Failure, what: str, remedy: str, sides: Sides) -> Problem | None:
    """Fails if the failure falls mostly on one side, or strikes most replies of any side."""
    shares = {side: np.minimum(side.per_run(failure), 1.0) for side in sides}
    opponents = {sides.team: sides.rivals} | dict.fromkeys(sides.rivals, (sides.team,))
    # A weak model may often give no answer on both sides, and no setting would mend that.
    too_common = 0.9 if failure == "no_answers" else 0.5

    def affected_at(alpha: float) -> list[Side]:
        return [
            side
            for side in sides
            if nanmean(shares[side]) > too_common
            or any(_mostly_on_first(shares[side], shares[other], sides, alpha) for other in opponents[side])
        ]

    if not (affected := affected_at(0.05)):
        return None
    # Failures that could make a win must be caught on no more evidence than a win needs. Where there is no win, that
    # level would withhold too many sound verdicts, since several kinds of failure are tested on each side.
    handicapped = affected if sides.judgement.verdict in ("team wins", "baseline wins") else affected_at(0.002)
    worst = max(affected, key=lambda side: nanmean(shares[side]))
    other = min(opponents[worst], key=lambda side: nanmean(shares[side]))
    # A side that is ahead in spite of its failures may yet win, so its study goes on.
    behind = [side for side in affected if not all(side.accuracy > other.accuracy for other in opponents[side])]
    severe = [side for side in behind if _clearly_above(shares[side], _SEVERE_RATE)]
    return Problem(
        f"{nanmean(shares[worst]):.0%} of the final replies or inner steps of {worst.name} {what}, against "
        f"{np.nan_to_num(nanmean(shares[other])):.0%} for {other.name}. {remedy}",
        explains=ANY_VERDICT if sides.team in severe else NO_LOSS_FOR_TEAM if severe else (),
        handicaps={side: shares[side] * side.amplification for side in handicapped},
        urgent=any(_clearly_above(shares[side], _URGENT_RATE) for side in behind),
    )


def _mostly_on_first(first: Floats, second: Floats, sides: Sides, alpha: float) -> bool:
    """Whether the first side fails more often than chance explains. Under twice as often needs stronger evidence."""
    if not nanmean(first) > nanmean(second):
        return False
    return sides.lead(first, second, alpha=alpha if nanmean(first) > 2 * nanmean(second) else 0.002) > 0


def _clearly_above(shares: Floats, rate: float) -> bool:
    known = shares[~np.isnan(shares)]
    return (wilson_interval(float(known.sum()), len(known)) or (0, 1))[0] > rate


def misread(sides: Sides) -> Problem | None:
    message = sides.scoreboard.manifest.misreading(side.name for side in sides)
    return Problem(message, ANY_VERDICT) if message else None


def zero_score(sides: Sides) -> Problem | None:
    zeros = [side for side in sides if side.accuracy == 0]
    if not zeros:
        return _never_acted(sides)
    tasks = len(sides.team.tasks.scores)
    scored = max(int(np.count_nonzero(~np.isnan(side.tasks.score_array()))) for side in zeros)
    # One of moot's own protocols that always errs has simply lost, but a program's output may be misread.
    whole_side = (sides.team in zeros and sides.team.is_program) or all(rival in zeros for rival in sides.rivals)
    others = max((side.accuracy for side in sides if side not in zeros), default=0.0)
    return Problem(
        f"{join_names(side.name for side in zeros)} scored nothing on {pluralise(scored, 'task')}. Read some replies "
        "in the report, and check the golds, the kind of answer and the prompt.",
        # On a handful of tasks a zero is common, and the verdict is rightly inconclusive.
        explains=(ANY_VERDICT if tasks >= 20 else SETTLED_VERDICTS) if whole_side else (),
        # On hard tasks a sound arm may score nothing at first, but hardly for this long.
        urgent=whole_side and tasks >= (30 if others > 0.5 else 200),
    )


def _never_acted(sides: Sides) -> Problem | None:
    """Doing nothing is right on some tasks with state, so a side that cannot call tools does not score zero."""
    tasks_with_state = (entry.task for entry in sides.scoreboard.entries if entry.task.setup)
    if all(task.gold.actions == () and not task.gold.repair for task in tasks_with_state):
        return None
    idle = [s for s in sides if not s.is_program and s.accuracy < 1 and nanmean(s.tasks.column("tool_operations")) == 0]
    if not idle:
        return None
    tasks, whole_side = len(sides.team.tasks.scores), all(rival in idle for rival in sides.rivals)
    return Problem(
        f"{join_names(side.name for side in idle)} used no tool on {pluralise(tasks, 'task')}. Read some conversations "
        "in the report, and check that the model and its server can call tools, and that the agents were given some.",
        explains=ANY_VERDICT if whole_side else (),
        urgent=whole_side,
    )


def missing_tasks(sides: Sides) -> Problem | None:
    if not (message := too_many_missing(sides.pairs)):
        return None
    is_unjudged = any(each.points is None for rival in sides.rivals for _, each in sides.verdicts_against(rival))
    manifest = sides.scoreboard.manifest
    is_reviewed = manifest.grader and sides.scoreboard.has_state
    return Problem(f"{message} {_UNJUDGED if is_unjudged or is_reviewed else manifest.missing_remedy}", ANY_VERDICT)
