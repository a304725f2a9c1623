"""One agent gives one reply: directly, with chain of thought, at length, or after more thinking."""

from msgspec.structs import replace
from pydantic import PositiveInt

from moot.protocols.protocol import Options, builtin
from moot.protocols.traits import Traits
from moot.records.turn import Decision
from moot.table.prompts import ANSWER_ONLY, PromptWithVariants
from moot.table.table import Table

AT_LENGTH = PromptWithVariants(
    "long-answer.open",
    "{task}\n\nYou have room for about {tokens} tokens. Use it: try more than one approach, and check your result "
    "before you commit to it. Work it out step by step. {format}",
    for_preference="{task}\n\nYou have room for about {tokens} tokens. Use it to plan, to draft and to improve on your "
    "draft. The finished work should be only as long as the task needs. {format}",
)


def team_replies(team: Options, agents: int) -> int:
    """About how many replies a team with these options makes."""
    return int((1 + (team.get("rounds") or 0)) * (team.get("samples") or agents))


def _match_team_budget(team: Options, agents: int, max_tokens: int) -> Options:
    return {"tokens": team_replies(team, agents) * max_tokens}


@builtin(
    version=1,
    description="ask {models} once for the answer alone, with no working",
    calls="1",
    seats=(1, 1),
    prompts=[ANSWER_ONLY],
    traits=Traits(single_answer="direct", baseline_as_arm="one run"),
)
async def direct(table: Table) -> Decision:
    """One answer, with working forbidden."""
    return await table.select(await table.open(prompt=ANSWER_ONLY))


@builtin(
    version=1,
    description="ask {models} once",
    calls="1",
    seats=(1, 1),
    source="Kojima et al. 2022",
    traits=Traits(single_answer="reasoned", baseline_as_arm="one run"),
)
async def cot(table: Table) -> Decision:
    """One answer, after working step by step."""
    return await table.select(await table.open())


@builtin(
    version=1,
    description="ask {models} once, with room for {tokens:token} of working",
    calls="1",
    seats=(1, 1),
    prompts=[AT_LENGTH],
    traits=Traits(baseline_as_arm="one run"),
    baseline_options=_match_team_budget,
)
async def long_answer(table: Table, *, tokens: PositiveInt = 4096) -> Decision:
    """One answer, given a whole budget of `tokens` to think and write in, and told so."""
    agent = replace(table.agents[0], max_tokens=tokens)
    return await table.select([await table.ask(agent, table.word(AT_LENGTH, agent, tokens=tokens))])


@builtin(
    version=1,
    description="ask {models} once",
    calls="1",
    seats=(1, 1),
    traits=Traits(raises_effort=True, acts="in turns", baseline_as_arm="one run"),
)
async def more_thinking(table: Table) -> Decision:
    """One answer. As a baseline, it has the highest `reasoning_effort` that the team's budget allows."""
    return await table.select(await table.open())
