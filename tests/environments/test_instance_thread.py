"""The thread of an instance, whose quick steps the event loop waits for and whose slow ones it does not."""

import asyncio
import threading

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
    assert await thread.run([lambda: release.wait(30), lambda: 2], 60) == [True, 2]
    assert await thread.run([lambda: 3], 60) == [3]


async def test_quick_steps_let_other_work_run_between_them(thread):
    seen = []
    asyncio.get_running_loop().call_soon(seen.append, "other")
    await thread.run([lambda: None], 60)
    assert seen == ["other"]


async def test_the_time_limit_covers_blocking_and_asynchronous_steps(thread):
    with pytest.raises(TookTooLong):
        await thread.run([asyncio.Event().wait], 0.01)
    release = threading.Event()
    with pytest.raises(TookTooLong):
        await thread.run([release.wait], 0.01)
    release.set()


async def test_a_timeout_in_the_users_code_is_not_taken_for_the_limit(thread):
    async def later():
        raise TimeoutError("mine")

    def now():
        raise TimeoutError("mine")

    for step in (later, now):
        with pytest.raises(TimeoutError, match="mine"):
            await thread.run([step], 60)
