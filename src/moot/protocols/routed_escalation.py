"""Running the team of a `routed` arm: it reuses the first answers, and may be stopped early."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from moot.protocols.protocol import Options, Protocol
from moot.protocols.routed_reasons import Verifier
from moot.records.turn import Decision, Turn
from moot.table.prompts import REASON, Prompt
from moot.table.table import Table
from moot.table.turn_request import TakeTurn, TurnRequest


class _Enough(Exception):
    def __init__(self, why: str, held: list[Turn], confirmed: Decision | None = None) -> None:
        self.why, self.held, self.confirmed = why, held, confirmed


class Escalation:
    """A hook on the team's turns, so that any protocol can be the team without knowing that it is one."""

    def __init__(
        self, table: Table, first: Sequence[Turn], prompt: Prompt, verifier: Verifier | None, patience: int | None
    ) -> None:
        self._table, self._prompt, self._verifier, self._patience = table, prompt, verifier, patience
        self._unused = {table.speaker(turn): turn for turn in first}
        self._reviewed = 0
        self._reviewing = asyncio.Lock()
        self._enough: _Enough | None = None

    async def play(self, team: Protocol, options: Options) -> Decision:
        table = self._table.with_hooks(self)
        # A selector's turns are not the team's, so they do not pass the hook.
        table.choose = lambda _, turns: self._table.choose(self._table, turns)
        try:
            decision = await team(table, **options)
        except _Enough as enough:
            return replace(enough.confirmed or await self._table.select(enough.held), stopped=enough.why)
        return Decision(turn=decision.id) if isinstance(decision, Turn) else decision

    async def __call__(self, request: TurnRequest, take_turn: TakeTurn) -> Turn:
        if request.opening is None:
            await self._before(request.round)
        elif request.opening in (REASON, self._prompt) and request.agent in self._unused:
            return self._unused.pop(request.agent)
        return await take_turn(request)

    async def _before(self, round: int) -> None:
        """Look over the finished rounds once, as the first turn of a new one is asked for."""
        if self._verifier is None and self._patience is None:
            return
        async with self._reviewing:
            if round > self._reviewed and not self._enough:
                self._reviewed = round
                self._enough = await self._review([turn for turn in self._table.turns if turn.round < round])
        if self._enough:
            raise self._enough

    async def _review(self, turns: list[Turn]) -> _Enough | None:
        answers = [turn for turn in turns if turn.role == "answer" and turn.agent is not None]
        held = list({turn.agent: turn for turn in answers}.values())
        if self._verifier and (confirmed := await self._verifier.confirm(self._table, held)):
            return _Enough("verified", held, confirmed)
        rounds = sorted({turn.round for turn in answers})
        if self._patience and len(rounds) > self._patience:
            earlier = [turn for turn in turns if turn.round < rounds[-self._patience]]
            recent = turns[len(earlier) :]
            positions = {turn.agent: turn.vote for turn in earlier if turn.role == "answer"}
            read = {document for turn in earlier for document in turn.evidence}
            if not any(_news(turn, positions, read) for turn in recent):
                return _Enough("nothing new", held)
        return None


def _news(turn: Turn, positions: dict[int | None, str | None], read: set[str]) -> bool:
    moved = turn.role == "answer" and (turn.agent not in positions or positions[turn.agent] != turn.vote)
    return moved or bool(turn.tools) or turn.role == "evidence" or not read.issuperset(turn.evidence)
