"""The loops that protocols share."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from moot.grading.tally import leaders, tally, unanimous
from moot.records.agent import Agent
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import Table
from moot.table.tool_loop import SILENCE

Exchange = Callable[[list[Turn], int], Awaitable[list[Turn]]]
"""Takes the last round's answers and the new round's number, and gives the new answers."""
Votes = Sequence[str | None]


def agreed(turns: Sequence[Turn]) -> bool:
    return unanimous([turn.vote for turn in turns])


def camps(table: Table, turns: Sequence[Turn]) -> list[list[Turn]]:
    """The backers of each answer, the most first. Equal camps are ordered by a draw, which favours no seat."""
    groups = [[turn for turn in turns if turn.vote == vote] for vote in tally(turn.vote for turn in turns)]
    table.rng("camps", [turn.id for turn in turns]).shuffle(groups)
    return sorted(groups, key=len, reverse=True)


async def discuss(
    turns: list[Turn], exchange: Exchange, rounds: int, *, until_consensus: bool = False
) -> tuple[list[Turn], str]:
    """The answers after at most `rounds` exchanges, and why a discussion that could end early ended."""
    for number in range(1, rounds + 1):
        if until_consensus and agreed(turns):
            break
        turns = await exchange(turns, number)
    return turns, ("consensus" if agreed(turns) else "round limit") if until_consensus else ""


async def answer_afresh(
    table: Table, agent: Agent, prompt: Prompt, number: int, seeing: Sequence[Turn], /, **fields: object
) -> Turn:
    """An answer in round `number`, in a new conversation that holds only what `prompt` quotes."""
    return await table.ask(agent, table.word(prompt, agent, **fields), seeing=seeing, round=number)


async def ask_until(
    table: Table, agents: Sequence[Agent], ask: Callable[[Agent], Awaitable[Turn]], enough: Callable[[Votes], bool]
) -> list[Turn]:
    """Ask in order until the votes are `enough`.

    Agents who would be asked even if they all backed the leader are asked at once: the same calls, in less time.
    """
    turns: list[Turn] = []
    while len(turns) < len(agents) and not enough(votes := [turn.vote for turn in turns]):
        waiting, leader = agents[len(turns) :], [*leaders(votes), "any"][0]
        needed = next((n for n in range(1, len(waiting)) if enough([*votes, *[leader] * n])), len(waiting))
        turns += await table.together(map(ask, waiting[:needed]))
    return turns


async def open_alone(table: Table, agent: Agent) -> Turn:
    return (await table.open([agent]))[0]


def aide(table: Table, *job: object) -> Agent:
    """The judge with draws of its own for one job, so that equal jobs done at once cannot swap replies."""
    return replace(table.judge, sample_id=":".join(map(str, (table.judge.sample_id, *job))))


def said(turn: Turn) -> str:
    return turn.text or SILENCE


def noted(decision: Decision, **notes: str | float | bool) -> Decision:
    return replace(decision, notes={**decision.notes, **notes})
