import asyncio
import shutil

import pytest

from moot.models.embedded.kv_cache import KVCache, _common_prefix, _flatten
from moot.records.call import Message, Reply, Usage

TASK = "examples and the task. " * 10
FRAME = len(_flatten([Message("user", "")]))
EACH_READ_ONCE = FRAME + len(TASK) + 6 * (FRAME + 100)


class FakeEngine:
    """Simulates the engine's slots, and counts the characters that it has to process."""

    def __init__(self, cache):
        self.cache, self.slots, self.read, self.failing = cache, {}, 0, False

    async def save_or_restore(self, action, slot, name):
        file = self.cache.folder / name
        if action == "restore":
            self.slots[slot] = file.read_text()
            return None
        size = file.write_text(self.slots[slot])
        return None if self.failing else size

    async def say(self, history, prompt, reply, slot=0):
        messages = [*history, Message("user", prompt)]
        conversation = [*messages, Message("assistant", reply)]

        async def chat():
            await asyncio.sleep(0)
            self.read += len(_flatten(messages)) - _common_prefix(self.slots.get(slot, ""), _flatten(messages))
            self.slots[slot] = _flatten(conversation)
            return Reply(reply, Usage(1))

        await self.cache.run(slot, messages, self.save_or_restore, chat)
        return conversation


@pytest.fixture
def engine():
    cache = KVCache()
    yield FakeEngine(cache)
    shutil.rmtree(cache.folder)


async def debate(engine):
    histories = [await engine.say([], TASK, name * 40) for name in "abc"]
    for _ in range(2):
        histories = [await engine.say(history, "p" * 100, "r" * 40) for history in histories]


async def test_agents_who_take_turns_in_a_slot_read_nothing_twice(engine):
    await debate(engine)
    assert engine.read == EACH_READ_ONCE
    assert len(list(engine.cache.folder.iterdir())) == 3


async def test_the_cache_stays_within_its_capacity(engine):
    engine.cache._capacity = 700
    await debate(engine)
    assert 0 < sum(file.stat().st_size for file in engine.cache.folder.iterdir()) <= 700


async def test_a_failed_save_leaves_nothing_behind(engine):
    engine.failing = True
    await debate(engine)
    assert engine.read > EACH_READ_ONCE
    assert not list(engine.cache.folder.iterdir())


async def test_slots_that_start_alike_read_that_start_once(engine):
    await asyncio.gather(*(engine.say([], f"{TASK}{slot}", "reply", slot) for slot in range(8)))
    assert engine.read == FRAME + len(TASK) + 8
