import asyncio
import shutil

import pytest

from moot.models.embedded.kv_cache import Shelf, _shared, _spelt
from moot.records.call import Message, Reply, Usage

TASK = "examples and the task. " * 10
FRAME = len(_spelt([Message("user", "")]))
ONCE = FRAME + len(TASK) + 6 * (FRAME + 100)


class Engine:
    """Stands for the engine's slots, and counts the characters that it has to read."""

    def __init__(self, shelf):
        self.shelf, self.slots, self.read, self.failing = shelf, {}, 0, False

    async def move(self, action, slot, name):
        file = self.shelf.folder / name
        if action == "restore":
            self.slots[slot] = file.read_text()
            return None
        size = file.write_text(self.slots[slot])
        return None if self.failing else size

    async def say(self, talk, prompt, reply, slot=0):
        asked = [*talk, Message("user", prompt)]
        whole = [*asked, Message("assistant", reply)]

        async def chat():
            await asyncio.sleep(0)
            self.read += len(_spelt(asked)) - _shared(self.slots.get(slot, ""), _spelt(asked))
            self.slots[slot] = _spelt(whole)
            return Reply(reply, Usage(1))

        await self.shelf.serve(slot, asked, self.move, chat)
        return whole


@pytest.fixture
def engine():
    shelf = Shelf()
    yield Engine(shelf)
    shutil.rmtree(shelf.folder)


async def debate(engine):
    talks = [await engine.say([], TASK, name * 40) for name in "abc"]
    for _ in range(2):
        talks = [await engine.say(talk, "p" * 100, "r" * 40) for talk in talks]


async def test_agents_who_take_turns_in_a_slot_read_nothing_twice(engine):
    await debate(engine)
    assert engine.read == ONCE
    assert len(list(engine.shelf.folder.iterdir())) == 3


async def test_the_shelf_keeps_to_its_room(engine):
    engine.shelf._room = 700
    await debate(engine)
    assert 0 < sum(file.stat().st_size for file in engine.shelf.folder.iterdir()) <= 700


async def test_a_failed_save_leaves_nothing_behind(engine):
    engine.failing = True
    await debate(engine)
    assert engine.read > ONCE
    assert not list(engine.shelf.folder.iterdir())


async def test_slots_that_start_alike_read_that_start_once(engine):
    await asyncio.gather(*(engine.say([], f"{TASK}{slot}", "reply", slot) for slot in range(8)))
    assert engine.read == FRAME + len(TASK) + 8
