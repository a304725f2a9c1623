"""Maker and checker: one agent does the work, and a second must pass each write."""

from moot.protocols.common.conversation import SERVE, STEPS, Conversation, Speaker, Steps, Unfinished
from moot.protocols.common.rounds import with_notes
from moot.protocols.common.write_check import CHECK, REJECTED, check_write
from moot.protocols.protocol import builtin
from moot.protocols.traits import Traits
from moot.records.call import ToolCall
from moot.records.turn import Decision, Turn
from moot.table.table import Table


@builtin(
    version=2,
    description="have {lead} do the job, and a second agent, {last}, approve each {change}",
    calls="1 for each step, and 1 or more for each write",
    seats=(2, 2),
    prompts=[SERVE, CHECK, REJECTED],
    traits=Traits(acts="in a conversation"),
)
async def maker_checker(table: Table, *, steps: Steps = STEPS) -> Decision:
    """The first agent serves the user. Each write is made only if the second, who can read but not write, approves."""
    conversation, (maker, checker) = Conversation(table, steps), table.agents
    verdicts: list[bool | None] = []
    lookups = 0

    async def objection(speaker: Speaker, call: ToolCall, proposal: Turn) -> str | None:
        nonlocal lookups
        # Otherwise a checker that loops could spend a whole turn's tool steps on each step of the maker.
        if lookups >= steps and not conversation.episode.draft:
            raise Unfinished("call limit")
        approved, turn = await check_write(conversation, checker, speaker, call, proposal)
        lookups += turn.usage.calls - turn.repairs - 1
        verdicts.append(approved)
        return None if approved else table.word(REJECTED, maker, reason=turn.text)

    conversation.objection = objection
    decision = await conversation.run(conversation.speaker(maker, table.word(SERVE, maker)))
    return with_notes(decision, unreadable_checks=verdicts.count(None)) if None in verdicts else decision
