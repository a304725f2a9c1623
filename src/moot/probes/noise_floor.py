"""Noise floor: round 0 drawn again, to show how much changes when nothing was done."""

from collections.abc import Sequence

from msgspec.structs import replace

from moot.analysis.diagnostics.advice import FEWEST_TASKS
from moot.analysis.diagnostics.grid import Grid
from moot.analysis.diagnostics.steps import flip_figures
from moot.grading.kinds import votable
from moot.grading.tally import leaders
from moot.probes.context import ProbeContext
from moot.probes.paired import outcomes_of
from moot.probes.trial_table import Findings, TrialTable, rate_words
from moot.probes.trials import Label, Trial
from moot.protocols.outcome import make_outcome
from moot.records.turn import Decision, Outcome
from moot.schema.probe_result import Condition
from moot.table.table import together

ABOUT = (
    "Each agent is asked its first question again, word for word, and hears nobody. Changes of this size need no "
    "explanation. The flips and the change in accuracy are those of the agents' vote, with ties split."
)
_AGAIN = "round 0 drawn again"


async def run(probe: ProbeContext) -> list[Trial]:
    opening, firsts = await probe.opening()
    probe.set_apart(opening.table)
    seconds = await together(map(opening.ask_again, firsts))
    # Stored as two rounds, so that the diagnosis of flips reads them as it reads the arm.
    turns = [
        replace(turn, id=f"{turn.agent}.{number}", round=number, score=await probe.score(turn))
        for number, drawn in enumerate((firsts, seconds))
        for turn in drawn
    ]
    return [Trial(Label(_AGAIN), make_outcome(probe.task.id, turns, Decision(turn=None, stopped="no vote is taken")))]


def _condition(sheet: TrialTable, name: str, outcomes: Sequence[Outcome], missing: int = 0) -> Condition:
    # Free texts and programs always differ in their words, so for them only the scores' flips mean anything.
    counted = [outcome for outcome in outcomes if votable(sheet.tasks[outcome.task].question)]
    ends = [(o.task, rounds[0], rounds[-1]) for o in counted if (rounds := o.answers_by_round())]
    agents = [(task, turn.vote != last[seat].vote) for task, first, last in ends for seat, turn in first.items()]
    votes = [
        (task, set(leaders(t.vote for t in first.values())) != set(leaders(t.vote for t in last.values())))
        for task, first, last in ends
    ]
    flips = flip_figures(Grid(outcomes, sheet.tasks), 0, -1)
    differences = {"accuracy_change": flips.pop("gain_from_rounds")}
    figures = {"answer_changed": sheet.rate(agents), "vote_changed": sheet.rate(votes), **flips}
    return Condition(name=name, figures=figures, differences=differences, missing=missing)


def read(sheet: TrialTable) -> Findings:
    outcomes, missing = outcomes_of(sheet, _AGAIN)
    floor = _condition(sheet, _AGAIN, outcomes, missing)
    own = [sheet.own[outcome.task] for outcome in outcomes]
    talked = any(len(rounds := o.answers_by_round()) > 1 and rounds[0] for o in own)
    conditions = [floor, *([_condition(sheet, "the arm's last round", own)] if talked else [])]
    if floor.figures["vote_changed"].of < FEWEST_TASKS:
        return Findings(conditions)
    sentence = (
        f"Asking again changed {rate_words(floor.figures['answer_changed'])} of first answers, and the vote on "
        f"{rate_words(floor.figures['vote_changed'])} of tasks"
    )
    beside = (
        f"; the arm's rounds changed it on {rate_words(conditions[-1].figures['vote_changed'])}." if talked else "."
    )
    return Findings(conditions, [sentence + beside])
