"""Specialists who pass the conversation on, as in the OpenAI Agents SDK and LangGraph's swarm."""

from functools import partial
from typing import Literal

from moot.protocols.common.conversation import (
    SERVE,
    STEPS,
    Conversation,
    Speaker,
    Steps,
    TeamTool,
    team_tool_spec,
    text_argument,
)
from moot.protocols.protocol import builtin
from moot.protocols.traits import Traits
from moot.records.call import Message, ToolCall, without_thinking
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt, PromptWithVariants
from moot.table.table import Table

ROLE = Prompt(
    "handoff.role",
    "You are {name}, one of a team. When the work needs a tool or a role that a colleague has and you lack, transfer "
    "the conversation to that colleague.",
)
TRANSFER = Prompt("handoff.transfer", "Pass the conversation to {name}. {about}")
TRANSFERRED = Prompt("handoff.transferred", "The conversation is now with {name}.")
NOTE = PromptWithVariants(
    "handoff.note",
    "{sender} has passed a user to you, with this note:\n{note}",
    for_repository="{sender} has passed a task to you, with this note:\n{note}",
)


@builtin(
    version=1,
    description="let {group} split the job by role, and pass the conversation among them",
    calls="1 for each step",
    source="OpenAI 2024 (Swarm)",
    seats=(2, None),
    prompts=[SERVE, ROLE, TRANSFER, TRANSFERRED, NOTE],
    traits=Traits(acts="in a conversation"),
)
async def handoff(
    table: Table,
    *,
    history: Literal["full", "note"] = "full",
    transfers: Literal["any", "forward"] = "any",
    steps: Steps = STEPS,
) -> Decision:
    """The first agent meets the user. An agent may pass the conversation to any other, or only to a later one."""
    conversation = Conversation(table, steps)
    shared = conversation.opening()
    speakers: list[Speaker] = []
    for number, agent in enumerate(table.agents):
        role = table.word(SERVE, agent)
        if transfers == "any" or agent is not table.agents[-1]:
            role += f" {table.word(ROLE, agent, name=agent.label)}"
        speakers.append(conversation.speaker(agent, role, shared if history == "full" or not number else []))
    active = speakers[0]

    async def transfer(sender: Speaker, receiver: Speaker, call: ToolCall, turn: Turn) -> str:
        nonlocal active
        # If one reply makes several transfers, the first counts.
        if active is sender:
            active, note = receiver, text_argument(call, "note")
            conversation.record("handoff", turn, note, receiver.agent)
            if history == "full":
                shared[:] = without_thinking(shared)
            else:
                text = table.word(NOTE, receiver.agent, sender=sender.agent.label, note=note)
                receiver.history.append(Message("user", text))
        return table.word(TRANSFERRED, sender.agent, name=active.agent.label)

    meaning = "Why you pass it on." if history == "full" else "All that your colleague needs, who sees nothing else."
    for number, sender in enumerate(speakers):
        earlier = speakers[:number] if transfers == "any" else []
        for receiver in (*earlier, *speakers[number + 1 :]):
            name = receiver.agent.label
            about = table.word(TRANSFER, sender.agent, name=name, about=conversation.describe(receiver.agent))
            spec = team_tool_spec(f"transfer_to_{name}", about, "note", meaning)
            sender.team_tools[spec.name] = TeamTool(spec, partial(transfer, sender, receiver))
    return await conversation.run(active, lambda: active)
