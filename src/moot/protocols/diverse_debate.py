"""A debate that starts from the most varied of many samples. An adaptation: the published agents are trained."""

from pathlib import Path

from msgspec.structs import replace
from pydantic import NonNegativeInt, PositiveInt

from moot.protocols.protocol import Options, builtin
from moot.protocols.rounds import answer_afresh, discuss, said
from moot.protocols.stated_confidence import STATE_CONFIDENCE, WITH_CONFIDENCE
from moot.records.agent import Agent
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import Table
from moot.util.errors import MootError

RECONSIDER = Prompt(
    "diverse-debate.reconsider",
    "{task}\n\nYour last reply:\n{own}\n\nOther agents replied to the same task.\n\n{peers}\n\n"
    "Weigh each reply by its reasoning and by how sure its author is, then solve the task again.\n\n"
    "{question}\n\n" + STATE_CONFIDENCE,
)

SAMPLES = 10


def _check(options: Options, agents: int, base: Path) -> None:
    if (samples := options.get("samples", SAMPLES)) < agents:
        raise MootError(f"samples is {samples}, too few to give each of {agents} agents a first answer. Raise it.")


def _alike(one: Agent, other: Agent) -> bool:
    return replace(one, seat=other.seat, sample_id=other.sample_id) == other


def _seat_most_varied(table: Table, pool: list[Turn]) -> list[Turn]:
    """Each agent takes, of the samples that it could have written, the first with the answer least often taken."""
    seated: list[Turn] = []
    for agent in table.agents:
        taken = [turn.vote for turn in seated]
        free = (turn for turn in pool if turn.agent is None and _alike(table.speaker(turn), agent))
        chosen = min(free, key=lambda turn: (turn.vote is None, taken.count(turn.vote)))
        chosen.agent = agent.seat
        seated.append(chosen)
    return seated


@builtin(
    version=1,
    calls="samples + agents x rounds",
    source="Demystifying Multi-Agent Debate",
    seats=(2, None),
    check=_check,
    prompts=[RECONSIDER, WITH_CONFIDENCE],
)
async def diverse_debate(table: Table, *, samples: PositiveInt = SAMPLES, rounds: NonNegativeInt = 4) -> Decision:
    """Seat the most varied of many first answers, then debate with stated confidence."""

    async def respond(agent: Agent, own: Turn, turns: list[Turn]) -> Turn:
        read = [turn for turn in turns if turn is not own]
        return await answer_afresh(
            table, agent, RECONSIDER, own.round + 1, [own, *read], own=said(own), peers=table.quote(read)
        )

    async def exchange(turns: list[Turn], _: int) -> list[Turn]:
        return await table.together(respond(agent, own, turns) for agent, own in zip(table.agents, turns, strict=True))

    # Samples have no seat until chosen, so that those left out are charged but count in no round's vote.
    pool = await table.open([replace(agent, seat=None) for agent in table.samplers(samples)], WITH_CONFIDENCE)
    turns, _ = await discuss(_seat_most_varied(table, pool), exchange, rounds)
    return await table.select(turns)
