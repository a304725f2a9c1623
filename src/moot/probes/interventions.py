"""Hooks that interfere with the turns of any protocol."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from moot.records.agent import Agent
from moot.records.turn import Turn
from moot.table.turn_request import TakeTurn, TurnHook, TurnRequest


class MessageRewriter:
    """A hook that changes what agents read of others' turns. The speaker and the record keep the original."""

    def __init__(self, alter: Callable[[Agent, Turn], str | None]) -> None:
        """Given a reader and another agent's turn, `alter` returns the text to show instead, or None to keep it."""
        self._alter = alter
        self.altered: list[tuple[Turn, str]] = []
        self.not_found = 0
        """How many messages could not be changed, because the protocol did not quote them word for word."""

    async def __call__(self, request: TurnRequest, take_turn: TakeTurn) -> Turn:
        agent, prompt = request.agent, request.prompt
        changes: dict[str, list[tuple[Turn, str]]] = {}
        for turn in request.seeing:
            if turn.text and turn.agent != agent.seat and (text := self._alter(agent, turn)) is not None:
                changes.setdefault(turn.text, []).append((turn, text))
        if changes:
            # A quotation fills whole lines. Work backwards, since the reader's own identical reply would come first.
            texts = "|".join(map(re.escape, sorted(changes, key=len, reverse=True)))
            for found in reversed(list(re.finditer(rf"^(?:{texts})$", prompt, re.MULTILINE))):
                if changes[found[0]]:
                    self.altered.append(changes[found[0]].pop())
                    prompt = prompt[: found.start()] + self.altered[-1][1] + prompt[found.end() :]
            self.not_found += sum(map(len, changes.values()))
        return await take_turn(replace(request, prompt=prompt))


def silence(silent: Callable[[Agent], bool]) -> TurnHook:
    """A hook that makes some agents say nothing, at no cost. Their seats stay, since a protocol may need them."""
    return lambda request, take_turn: take_turn(replace(request, silent=silent(request.agent)))


def private_notes(notes: Mapping[int | None, str]) -> TurnHook:
    """A hook that puts a private note at the start of each conversation of the given seats."""

    async def hook(request: TurnRequest, take_turn: TakeTurn) -> Turn:
        if request.agent.seat in notes and not request.after:
            request = replace(request, prompt=f"{notes[request.agent.seat]}\n\n{request.prompt}")
        return await take_turn(request)

    return hook
