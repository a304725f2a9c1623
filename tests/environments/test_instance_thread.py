"""The thread of an instance, whose quick steps the event loop waits for and whose slow ones it does not."""

import asyncio
import threading
import time

import pytest

from moot.environments.instance_thread import InstanceThread, TookTooLong


@pytest.fixture
async def thread():
    made = InstanceThread()
    yield made
    made.stop()


async def test_a_step_that_blocks_does_not_hold_up_the_event_loop(thread):
    release = threading.Event()
    asyncio.get_running_loop().call_soon(release.set)
    assert await thread.run([("a", lambda: release.wait(30)), ("b", lambda: 2)], 60) == [True, 2]
    assert await thread.run([("c", lambda: 3)], 60) == [3]


async def test_quick_steps_let_other_work_run_between_them(thread):
    seen = []
    asyncio.get_running_loop().call_soon(seen.append, "other")
    await thread.run([("a", lambda: None)], 60)
    assert seen == ["other"]


async def test_the_time_limit_covers_blocking_and_asynchronous_steps(thread):
    with pytest.raises(TookTooLong, match="waits"):
        await thread.run([("quick", dict), ("waits", asyncio.Event().wait), ("next", dict)], 0.5)
    release = threading.Event()
    with pytest.raises(TookTooLong, match="blocks"):
        await thread.run([("quick", dict), ("blocks", release.wait), ("next", dict)], 0.5)
    release.set()


async def test_each_slow_step_has_a_time_limit_of_its_own(thread):
    assert await thread.run([("slow", lambda: time.sleep(0.15))] * 8, 1) == [None] * 8


async def test_a_timeout_in_the_users_code_is_not_taken_for_the_limit(thread):
    async def later():
        raise TimeoutError("mine")

    def now():
        raise TimeoutError("mine")

    for step in (later, now):
        with pytest.raises(TimeoutError, match="mine"):
            await thread.run([("a", step)], 60)
