"""Saving a slot's KV cache to a file when another conversation takes the slot, so that it is not computed again.

A slot caches only one conversation, and the agents of a debate take turns in it.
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

SlotTransfer = Callable[[str, int, str], Awaitable[int | None]]
"""Asks the engine to `save` or `restore` a slot under a file name. Returns the bytes written, or None on failure."""
Chat = Callable[[], Awaitable[Reply]]

_MAX_BYTES = 1_500_000_000
_COPY_COST = 0.03
"""Copying a token's state takes about this share of the time that computing it does."""
_MIN_WAIT_GAIN = 0.15
"""The share of a prompt that waiting for another slot must save."""


def _flatten(messages: Iterable[Message]) -> str:
    return "".join(f"\0{message.role}\0{message.content}" for message in messages)


def _common_prefix(first: str, second: str) -> int:
    return bisect_left(range(1, len(first) + 1), True, key=lambda length: not second.startswith(first[:length]))


@dataclass
class _ActiveCall:
    prompt: str
    awaited: bool = False
    done: asyncio.Event = field(default_factory=asyncio.Event)


class KVCache:
    def __init__(self) -> None:
        shm = Path("/dev/shm")
        use_shm = shm.is_dir() and shutil.disk_usage(shm).free > 2 * _MAX_BYTES
        self.folder = Path(tempfile.mkdtemp(prefix="moot-", dir=shm if use_shm else None))
        free_memory, free_disk = psutil.virtual_memory().available, shutil.disk_usage(self.folder).free
        self._capacity = min(_MAX_BYTES, free_memory // 8, free_disk // 2)
        self._in_slots: dict[int, str] = {}
        self._active: dict[int, _ActiveCall] = {}
        self._saved: dict[str, tuple[str, int]] = {}
        """The file name and size of each saved conversation, the least recently used first."""
        self._numbers = itertools.count()

    async def run(self, slot: int, messages: Sequence[Message], transfer: SlotTransfer, chat: Chat) -> Reply:
        """Restore the longest saved prefix of the prompt into the slot, then make the call with `chat`."""
        prompt, in_slot = _flatten(messages), self._in_slots.pop(slot, "")
        await self._wait_for_similar_call(prompt, in_slot)
        call = self._active[slot] = _ActiveCall(prompt)
        try:
            if len(in_slot) - self._cached_prefix(in_slot, prompt) > _COPY_COST * len(in_slot):
                await self._save(slot, in_slot, transfer)
            best = max(self._saved, key=lambda saved: (_common_prefix(saved, prompt), -len(saved)), default="")
            if _common_prefix(best, prompt) - _common_prefix(in_slot, prompt) > _COPY_COST * len(best):
                name, _ = self._saved[best] = self._saved.pop(best)
                await transfer("restore", slot, name)
            reply = await chat()
            self._in_slots[slot] = _flatten((*messages, Message("assistant", reply.text)))
            if call.awaited:
                await self._save(slot, self._in_slots[slot], transfer)
            return reply
        finally:
            self._active.pop(slot).done.set()

    def _cached_prefix(self, text: str, other: str) -> int:
        """The length of the longest prefix of `text` that is saved, or that `other` starts with."""
        return max(_common_prefix(text, cached) for cached in (other, *self._saved))

    async def _wait_for_similar_call(self, prompt: str, in_slot: str) -> None:
        """Wait for a slot that is processing much the same prompt, since copying its cache is faster."""
        other = max(self._active.values(), key=lambda other: _common_prefix(other.prompt, prompt), default=None)
        gain = _common_prefix(other.prompt, prompt) - self._cached_prefix(prompt, in_slot) if other else 0
        if other and gain > _MIN_WAIT_GAIN * len(prompt):
            other.awaited = True
            await other.done.wait()

    async def _save(self, slot: int, conversation: str, transfer: SlotTransfer) -> None:
        name = str(next(self._numbers))
        size = await transfer("save", slot, name)
        if size is None:
            (self.folder / name).unlink(missing_ok=True)
            return
        for earlier in [saved for saved in self._saved if conversation.startswith(saved)]:
            self._drop(earlier)
        self._saved[conversation] = name, size
        while sum(size for _, size in self._saved.values()) > self._capacity:
            self._drop(next(iter(self._saved)))

    def _drop(self, conversation: str) -> None:
        (self.folder / self._saved.pop(conversation)[0]).unlink(missing_ok=True)
