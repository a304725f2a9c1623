import asyncio

import pytest

from moot.util.caching import SingleFlight
from moot.util.hooks import through_hooks


async def test_callers_at_the_same_time_share_one_result_or_one_error():
    flights, started = SingleFlight(), []

    async def work(key):
        started.append(key)
        await asyncio.sleep(0)
        if key == "bad":
            raise ValueError(key)
        return key.upper()

    keys = ["a", "a", "bad", "b", "bad"]
    results = await asyncio.gather(
        *(flights.run(key, lambda key=key: work(key)) for key in keys), return_exceptions=True
    )
    assert list(map(str, results)) == ["A", "A", "bad", "B", "bad"]
    assert started == ["a", "bad", "b"]
    with pytest.raises(ValueError, match="bad"):
        await flights.run("bad", lambda: work("bad"))
    assert started.count("bad") == 2


async def test_a_waiter_takes_over_from_a_caller_who_is_cancelled():
    flights = SingleFlight()
    first = asyncio.create_task(flights.run("key", asyncio.Event().wait))
    second = asyncio.create_task(flights.run("key", lambda: asyncio.sleep(0, "second")))
    await asyncio.sleep(0)
    first.cancel()
    assert await second == "second"


async def test_hooks_run_in_order_and_one_may_answer_by_itself():
    def appending(letter):
        return lambda request, handler: handler(request + letter)

    async def answering(request, handler):
        return f"hook got {request}"

    async def handler(request):
        return f"handler got {request}"

    assert await through_hooks([appending("a"), appending("b")], handler, "") == "handler got ab"
    assert await through_hooks([appending("a"), answering, appending("b")], handler, "") == "hook got a"
