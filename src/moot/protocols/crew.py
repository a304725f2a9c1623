"""Role workflows are written once. Played by one seat, the same steps become their own single-controller rival."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

from moot.protocols.protocol import BuiltinDeclared, Protocol, ProtocolFunction, builtin
from moot.protocols.rounds import said
from moot.records.agent import Agent
from moot.records.turn import Turn
from moot.table.prompts import Prompt
from moot.table.table import Table
from moot.table.tool_loop import FormatCheck

BRIEFING = Prompt("roles.briefing", "This is the task.\n\n{task}")
NEWS = Prompt("roles.news", "The {speaker} wrote:\n{text}")


def workflow(*, version: int, **declared: Unpack[BuiltinDeclared]) -> Callable[[ProtocolFunction], Protocol]:
    """Like `builtin`, with the same function at one seat as the rival."""

    def decorate(play: ProtocolFunction) -> Protocol:
        team = builtin(version=version, **declared)(play)
        return replace(team, rival=replace(team, name="one-controller", seats=(1, 1)))

    return decorate


@dataclass(frozen=True)
class Part:
    """A role, and who plays it."""

    title: str
    agent: Agent
    answers: bool = False
    """Whether it ever states an answer, and so is shown the study's worked examples."""


class Crew:
    """One thread of turns, taken one at a time. Each seat has a conversation, and is told what is new as it speaks.

    A seat is never told its own words again, so one controller pays for no quotation.
    """

    def __init__(self, table: Table, parts: Sequence[Part]) -> None:
        self._table = table
        self._answering = {part.agent.seat for part in parts if part.answers}
        self._thread: list[tuple[str, Turn]] = []
        self._last: dict[int | None, Turn] = {}
        self._heard: dict[int | None, int] = {}

    async def say(
        self, part: Part, prompt: Prompt, role: str, round: int, *, check: FormatCheck | None = None, **fields: object
    ) -> Turn:
        table, agent = self._table, part.agent
        news = self._thread[self._heard.get(agent.seat, 0) :]
        paragraphs = [
            *([] if agent.seat in self._last else [table.word(BRIEFING, agent)]),
            *(table.word(NEWS, agent, speaker=title, text=said(turn)) for title, turn in news),
            table.word(prompt, agent, **fields),
        ]
        turn = await table.ask(
            agent,
            "\n\n".join(paragraphs),
            round=round,
            role=role,
            seeing=[turn for _, turn in news],
            after=self._last.get(agent.seat),
            examples=table.context.prompt_set.examples() if agent.seat in self._answering else (),
            check=check,
        )
        self._thread.append((part.title, turn))
        self._last[agent.seat], self._heard[agent.seat] = turn, len(self._thread)
        return turn

    def start_afresh(self, keeping: Sequence[Turn]) -> None:
        """End every seat's conversation, and leave only these turns in the thread. One controller keeps its own."""
        if len(self._table.agents) > 1:
            self._thread = [(title, turn) for title, turn in self._thread if turn in keeping]
            self._last, self._heard = {}, {}
