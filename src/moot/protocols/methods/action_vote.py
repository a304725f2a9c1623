"""One agent that proposes each next action several times, and makes the commonest."""

import json
from collections import Counter
from typing import Annotated, Literal

from pydantic import Field

from moot.protocols.common.conversation import SERVE, STEPS, Conversation, Speaker, Step, Steps, inherit_steps
from moot.protocols.protocol import builtin
from moot.protocols.traits import Traits
from moot.records.turn import Decision
from moot.table.table import Table
from moot.util.json_text import braced_object


def _action(step: Step) -> tuple[tuple[str, str], ...]:
    """What a proposal votes for: its tool calls, in any order. All proposals to speak are one action."""
    calls = step.reply.tool_calls
    return tuple(sorted((call.name, json.dumps(braced_object(call.arguments), sort_keys=True)) for call in calls))


@builtin(
    version=1,
    description="let {models} do the job alone, proposing each step {proposals:time} and taking the commonest",
    calls="up to proposals for each step",
    source="after CATTS, arXiv 2602.12276",
    seats=(1, 1),
    prompts=[SERVE],
    traits=Traits(acts="in a conversation", needs_tools=True, samples=True, baseline_as_arm="one run"),
    baseline_options=inherit_steps,
    sizes=[
        *({"proposals": proposals, "vote_on": "writes"} for proposals in (3, 5)),
        *({"proposals": proposals, "vote_on": "all"} for proposals in (3, 5, 7, 11, 15, 21, 31)),
    ],
)
async def action_vote(
    table: Table,
    *,
    proposals: Annotated[int, Field(gt=0, le=99, strict=True)] = 3,
    vote_on: Literal["all", "writes"] = "all",
    steps: Steps = STEPS,
) -> Decision:
    """One agent proposes each next action several times, and makes the commonest. A tie goes to the first."""
    conversation, (agent,) = Conversation(table, steps), table.agents
    tools = table.tools_of(agent)
    samples = [agent.sample_id, *(f"{agent.sample_id}/proposal.{number}" for number in range(1, proposals))]

    async def propose(speaker: Speaker) -> Step:
        drawn = await conversation.ask(speaker, samples[: 1 if vote_on == "writes" else proposals // 2 + 1])
        if vote_on == "writes" and not any(map(tools.writes, drawn[0].reply.tool_calls)):
            return drawn[0]
        while True:
            (leader, votes), *others = Counter(map(_action, drawn)).most_common(2)
            # Proposals that could not change the winner are not drawn.
            slack = proposals - len(drawn) - (votes - (others[0][1] if others else 0))
            if slack < 0 or len(drawn) == proposals:
                break
            drawn += await conversation.ask(speaker, samples[len(drawn) : len(drawn) + slack // 2 + 1])
        chosen = next(step for step in drawn if _action(step) == leader)
        for step in drawn:
            step.turn.role = step.turn.role if step is chosen else "proposal"
        return chosen

    conversation.propose = propose
    return await conversation.run(conversation.speaker(agent, table.word(SERVE, agent)))
