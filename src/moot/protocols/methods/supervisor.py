"""A lead who talks to the user, and gives work to agents who report back."""

from functools import partial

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
from moot.protocols.common.rounds import reply_text
from moot.protocols.protocol import builtin
from moot.protocols.traits import Traits
from moot.records.call import Message, ToolCall
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt, PromptWithVariants
from moot.table.table import Table

LEAD = Prompt(
    "supervisor.lead",
    "You lead a team. Delegate work to the worker that it suits, and read the report. Workers cannot see the "
    "conversation, so tell them all that they need.",
)
WORK = PromptWithVariants(
    "supervisor.work",
    "You are {name}, and work for a lead who talks to the user. Do what the lead asks with your tools, and keep to any "
    "policy above. Then report what you did and found, or what you lack. A message with no tool call is your report.",
    for_repository="You are {name}, and work for a lead on a task in a repository. Do what the lead asks with your "
    "tools, and no more. If the problem is already fixed, the right thing is to change nothing. Then report what you "
    "did and found, or what you lack. A message with no tool call is your report.",
)
DELEGATE = Prompt("supervisor.delegate", "Give work to {name}, and get a report. {about}")


@builtin(
    version=1,
    description="have {lead} lead the job and delegate to {others}",
    calls="1 for each step",
    seats=(2, None),
    prompts=[SERVE, LEAD, WORK, DELEGATE],
    traits=Traits(acts="in a conversation"),
)
async def supervisor(table: Table, *, steps: Steps = STEPS) -> Decision:
    """The first agent talks to the user, delegates to the others one at a time, and sees only their reports."""
    conversation, (first, *others) = Conversation(table, steps), table.agents
    lead = conversation.speaker(first, f"{table.word(SERVE, first)} {table.word(LEAD, first)}")

    async def delegate(worker: Speaker, call: ToolCall, turn: Turn) -> str:
        if not (work := text_argument(call, "task")):
            return "Error: say in `task` what the worker must do."
        conversation.record("delegation", turn, work, worker.agent)
        worker.history.append(Message("user", work))
        while (report := await conversation.step(worker)) is None:
            pass
        report.role = "report"
        conversation.record("report", report, reply_text(report), first)
        return reply_text(report)

    for agent in others:
        name = agent.label
        worker = conversation.speaker(agent, table.word(WORK, agent, name=name), [])
        about = table.word(DELEGATE, first, name=name, about=conversation.describe(agent))
        spec = team_tool_spec(f"delegate_to_{name}", about, "task", "What to do, with every fact that it needs.")
        lead.team_tools[spec.name] = TeamTool(spec, partial(delegate, worker))
    return await conversation.run(lead)
