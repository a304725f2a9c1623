"""Keeping what a slot has read when another conversation takes the slot, so that it need not be read again.

A slot's own cache holds one conversation, and the agents of a debate take turns in it.
"""

import asyncio
import itertools
import shutil
import tempfile
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from moot.records.call import Message, Reply

Move = Callable[[str, int, str], Awaitable[int | None]]
"""Has the engine `save` or `restore` a slot under a file name. Gives the bytes written, or None if it failed."""
Chat = Callable[[], Awaitable[Reply]]

_MOST_BYTES = 1_500_000_000
_WORTH_A_COPY = 0.03
"""Copying a token's state takes about this share of the time that computing it does."""
_WORTH_A_WAIT = 0.15


def _spelt(messages: Iterable[Message]) -> str:
    return "".join(f"\0{message.role}\0{message.content}" for message in messages)


def _shared(first: str, second: str) -> int:
    return bisect_left(range(1, len(first) + 1), True, key=lambda length: not second.startswith(first[:length]))


@dataclass
class _Reading:
    prompt: str
    awaited: bool = False
    done: asyncio.Event = field(default_factory=asyncio.Event)


class Shelf:
    def __init__(self) -> None:
        in_memory = Path("/dev/shm")
        roomy = in_memory.is_dir() and shutil.disk_usage(in_memory).free > 2 * _MOST_BYTES
        self.folder = Path(tempfile.mkdtemp(prefix="moot-", dir=in_memory if roomy else None))
        self._room = min(_MOST_BYTES, psutil.virtual_memory().available // 8, shutil.disk_usage(self.folder).free // 2)
        self._in_slots: dict[int, str] = {}
        self._reading: dict[int, _Reading] = {}
        self._kept: dict[str, tuple[str, int]] = {}
        """By conversation, the least recently used first: its file and size."""
        self._numbers = itertools.count()

    async def serve(self, slot: int, messages: Sequence[Message], move: Move, chat: Chat) -> Reply:
        """Make the call, once the slot holds the longest start of its prompt that can be had."""
        prompt, held = _spelt(messages), self._in_slots.pop(slot, "")
        await self._wait_for_a_reader(prompt, held)
        reading = self._reading[slot] = _Reading(prompt)
        try:
            if len(held) - self._at_hand(held, prompt) > _WORTH_A_COPY * len(held):
                await self._save(slot, held, move)
            best = max(self._kept, key=lambda kept: (_shared(kept, prompt), -len(kept)), default="")
            if _shared(best, prompt) - _shared(held, prompt) > _WORTH_A_COPY * len(best):
                name, _ = self._kept[best] = self._kept.pop(best)
                await move("restore", slot, name)
            reply = await chat()
            self._in_slots[slot] = _spelt((*messages, Message("assistant", reply.text)))
            if reading.awaited:
                await self._save(slot, self._in_slots[slot], move)
            return reply
        finally:
            self._reading.pop(slot).done.set()

    def _at_hand(self, text: str, other: str) -> int:
        """How much of the text's start is on the shelf, or in `other`."""
        return max(_shared(text, known) for known in (other, *self._kept))

    async def _wait_for_a_reader(self, prompt: str, held: str) -> None:
        """If another slot is reading much the same prompt, its work is copied, since reading it twice saves no time."""
        other = max(self._reading.values(), key=lambda other: _shared(other.prompt, prompt), default=None)
        if other and _shared(other.prompt, prompt) - self._at_hand(prompt, held) > _WORTH_A_WAIT * len(prompt):
            other.awaited = True
            await other.done.wait()

    async def _save(self, slot: int, conversation: str, move: Move) -> None:
        name = str(next(self._numbers))
        size = await move("save", slot, name)
        if size is None:
            (self.folder / name).unlink(missing_ok=True)
            return
        for earlier in [kept for kept in self._kept if conversation.startswith(kept)]:
            self._drop(earlier)
        self._kept[conversation] = name, size
        while sum(size for _, size in self._kept.values()) > self._room:
            self._drop(next(iter(self._kept)))

    def _drop(self, conversation: str) -> None:
        (self.folder / self._kept.pop(conversation)[0]).unlink(missing_ok=True)
