"""One agent that checks each of its own writes before making it."""

from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from moot.protocols.common.conversation import SERVE, STEPS, Conversation, Speaker, Steps, inherit_steps
from moot.protocols.common.rounds import with_notes
from moot.protocols.common.write_check import CHECK, REJECTED, check_write
from moot.protocols.protocol import builtin
from moot.protocols.traits import Traits
from moot.records.call import ToolCall
from moot.records.turn import Decision, Turn
from moot.table.table import Table


@builtin(
    version=1,
    description="let {models} do the job alone, checking each {change} {checks:time} before it makes it",
    calls="1 for each step, and up to checks for each write",
    seats=(1, 1),
    prompts=[SERVE, CHECK, REJECTED],
    traits=Traits(acts="in a conversation", baseline_as_arm="one run"),
    baseline_options=inherit_steps,
    sizes=[{"checks": checks} for checks in (1, 3, 5, 9)],
)
async def recheck(
    table: Table, *, checks: Annotated[int, Field(gt=0, le=99, strict=True)] = 1, steps: Steps = STEPS
) -> Decision:
    """One agent checks each write against the policy and the conversation, and makes it unless most checks object."""
    conversation, (agent,) = Conversation(table, steps), table.agents
    # A draft is reviewed with the tools that a team's checker would have.
    checker = agent if conversation.episode.draft else replace(agent, tools=())
    unchecked = 0

    async def objection(speaker: Speaker, call: ToolCall, proposal: Turn) -> str | None:
        nonlocal unchecked
        rejections: list[Turn] = []
        any_verdict = False
        for number in range(checks):
            approved, turn = await check_write(conversation, checker, speaker, call, proposal, number)
            any_verdict = any_verdict or approved is not None
            rejections += [turn] if approved is False else []
            if 2 * len(rejections) > checks:
                return table.word(REJECTED, agent, reason=rejections[0].text)
            if 2 * (number + 1 - len(rejections)) >= checks:
                break
        unchecked += not any_verdict
        return None

    conversation.objection = objection
    decision = await conversation.run(conversation.speaker(agent, table.word(SERVE, agent)))
    return with_notes(decision, unreadable_checks=unchecked) if unchecked else decision
