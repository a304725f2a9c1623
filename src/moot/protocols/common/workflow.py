"""Role workflows. The same steps, run with one agent in every role, are the workflow's baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

from moot.protocols.common.rounds import reply_text
from moot.protocols.protocol import BuiltinKeywords, Protocol, ProtocolFunction, builtin
from moot.records.agent import Agent
from moot.records.turn import Turn
from moot.table.prompts import Prompt, PromptWithVariants
from moot.table.table import Table
from moot.table.tool_loop import FormatCheck
from moot.table.turn_request import TurnRequest

BRIEFING = PromptWithVariants(
    "roles.briefing",
    "This is the task.\n\n{task}",
    for_repository="This is a task in a repository. It needs the smallest change that resolves it. If the problem is "
    "already fixed, the right thing is to change nothing. A message with no tool call ends your turn.\n\n{task}",
)
NEWS = Prompt("roles.news", "The {speaker} wrote:\n{text}")


def workflow(*, version: int, **declared: Unpack[BuiltinKeywords]) -> Callable[[ProtocolFunction], Protocol]:
    """Like `builtin`, and also adds the `one-controller` baseline: the same function run with one agent."""

    def decorate(function: ProtocolFunction) -> Protocol:
        team = builtin(version=version, **declared)(function)
        team = replace(team, traits=replace(team.traits, acts="in turns"))
        alone = "have {models} play every role of the team itself, one after another"
        return replace(team, rival=replace(team, name="one-controller", seats=(1, 1), description=alone))

    return decorate


@dataclass(frozen=True)
class ChatRole:
    """A role in a workflow, and the agent that fills it."""

    title: str
    agent: Agent
    answers: bool = False
    """Whether the role ever states an answer. Only such roles are shown the study's worked examples."""
    writes: bool = True


class GroupChat:
    """A shared thread of turns. Each agent keeps its own conversation, and is sent the turns that it has not seen.

    An agent's own turns are never quoted back to it, so the one-controller baseline pays for no quotation.
    """

    def __init__(self, table: Table, roles: Sequence[ChatRole]) -> None:
        self._table = table
        self._answering = {speaker.agent.seat for speaker in roles if speaker.answers}
        self._thread: list[tuple[str, Turn]] = []
        self._last: dict[int | None, Turn] = {}
        self._read_up_to: dict[int | None, int] = {}

    async def ask(
        self,
        speaker: ChatRole,
        prompt: Prompt,
        role: str,
        round: int,
        *,
        check: FormatCheck | None = None,
        **fields: object,
    ) -> Turn:
        table, agent = self._table, speaker.agent
        unseen = self._thread[self._read_up_to.get(agent.seat, 0) :]
        paragraphs = [
            *([] if agent.seat in self._last else [table.word(BRIEFING, agent)]),
            *(table.word(NEWS, agent, speaker=title, text=reply_text(turn)) for title, turn in unseen),
            table.word(prompt, agent, **fields),
        ]
        request = TurnRequest(
            agent,
            "\n\n".join(paragraphs),
            round=round,
            role=role,
            seeing=tuple(turn for _, turn in unseen),
            after=self._last.get(agent.seat),
            examples=table.context.prompt_set.examples() if agent.seat in self._answering else (),
            check=check,
            writes=speaker.writes,
        )
        turn = await table.take_turn(request)
        self._thread.append((speaker.title, turn))
        self._last[agent.seat], self._read_up_to[agent.seat] = turn, len(self._thread)
        return turn

    def reset(self, keep: Sequence[Turn]) -> None:
        """End every conversation, and leave only the turns in `keep` in the thread. Does nothing with one agent."""
        if len(self._table.agents) > 1:
            self._thread = [(title, turn) for title, turn in self._thread if turn in keep]
            self._last, self._read_up_to = {}, {}
