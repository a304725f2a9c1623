"""The `synthesis` selector: a model reads the candidates, anonymous and shuffled, and writes a new answer."""

from collections.abc import Sequence

from moot.protocols.selection.candidates import OVERFLOW, Ballot, fill_candidates, last_round, run_tournament
from moot.records.agent import Agent
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import Table

COMBINE = Prompt(
    "synthesis.combine",
    "{task}\n\nHere are {count} candidate replies to this task, in no special order.\n\n{candidates}\n\n"
    "Any of them may be wrong. Keep what is sound in them, mend what is not, and write one complete reply.\n\n"
    "{question}\n\nWork it out step by step. {format}",
)


async def _combine(table: Table, group: Sequence[Turn], speaker: Agent) -> Ballot:
    turn = await table.ask(speaker, fill_candidates(table, COMBINE, group), round=last_round(group), seeing=group)
    if turn.finish == "overflow":
        return Ballot(turn, None, OVERFLOW)
    if turn.answer is None:
        return Ballot(turn, None, "cut off" if turn.finish == "length" else "no answer in the synthesis")
    return Ballot(turn, turn)


async def synthesis(table: Table, turns: Sequence[Turn]) -> Decision:
    return await run_tournament(table, turns, "synthesis", COMBINE, _combine)
