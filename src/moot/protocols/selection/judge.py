"""A model reads the candidates, anonymous and shuffled, and names the best or abstains."""

from collections.abc import Sequence

from moot.protocols.control import Form, numbers
from moot.protocols.selection.candidates import OVERFLOW, Ballot, knock_out, last_round, worded
from moot.records.agent import Agent
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import Table

CHOOSE = Prompt(
    "judge.choose",
    "{task}\n\nHere are {count} candidate replies to this task, in no special order.\n\n{candidates}\n\n"
    "Which candidate has the right answer? Check each one briefly; length and style do not count. "
    'End with a line "Best: candidate N", where N is from 1 to {count}. '
    "Only if every candidate is surely wrong, put the word none after the colon.",
)


async def ballot(table: Table, candidates: Sequence[Turn], speaker: Agent | None = None) -> Ballot:
    """One ballot over the candidates just as they are given: none is dropped, and their order is kept."""
    form = Form({"best": [*numbers(len(candidates)), "none"]})
    turn = await table.ask(
        speaker or table.judge,
        worded(table, CHOOSE, candidates),
        round=last_round(candidates),
        role="judge",
        seeing=candidates,
        check=form,
    )
    if turn.finish == "overflow":
        return Ballot(turn, None, OVERFLOW)
    if (values := form.read(turn.text)) is None:
        return Ballot(turn, None, "unusable ballot")
    if values["best"] == "none":
        return Ballot(turn, None, "abstained")
    return Ballot(turn, candidates[int(values["best"]) - 1])


async def judge(table: Table, turns: Sequence[Turn]) -> Decision:
    return await knock_out(table, turns, "judge", CHOOSE, ballot)
