"""The `judge` selector: a model reads the candidates, anonymous and shuffled, and names the best or abstains."""

from collections.abc import Sequence

from moot.protocols.common.reply_format import ReplyFormat, number_choices
from moot.protocols.selection.candidates import OVERFLOW, Ballot, fill_candidates, last_round, run_tournament
from moot.records.agent import Agent
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt, PromptWithVariants
from moot.table.table import Table

CHOOSE = PromptWithVariants(
    "judge.choose",
    "{task}\n\nHere are {count} candidate replies to this task, in no special order.\n\n{candidates}\n\n"
    "Which candidate has the right answer? Check each one briefly; length and style do not count. "
    'End with a line "Best: candidate N", where N is from 1 to {count}. '
    "Only if every candidate is surely wrong, put the word none after the colon.",
    for_preference="{task}\n\nHere are {count} candidate replies to this task, in no special order.\n\n{candidates}\n\n"
    "Which candidate's finished work serves the task best? Weigh each one briefly; length does not count. "
    'End with a line "Best: candidate N", where N is from 1 to {count}.',
)


async def cast_ballot(table: Table, candidates: Sequence[Turn], speaker: Agent, asking: Prompt = CHOOSE) -> Ballot:
    """Ask the judge to choose among exactly these candidates, in this order."""
    expected = ReplyFormat({"best": [*number_choices(len(candidates)), "none"]})
    prompt, round = fill_candidates(table, asking, candidates), last_round(candidates)
    turn = await table.ask(speaker, prompt, round=round, role="judge", seeing=candidates, check=expected)
    if turn.finish == "overflow":
        return Ballot(turn, None, OVERFLOW)
    if (values := expected.parse(turn.text)) is None:
        return Ballot(turn, None, "unusable ballot")
    if values["best"] == "none":
        return Ballot(turn, None, "abstained")
    return Ballot(turn, candidates[int(values["best"]) - 1])


async def judge(table: Table, turns: Sequence[Turn]) -> Decision:
    return await run_tournament(table, turns, "judge", CHOOSE, cast_ballot)
