import asyncio
import random

import pytest

from moot.meter.call_keys import CallKeys
from moot.meter.cap import Cap
from moot.models.scripted import ScriptedModel
from moot.models.spec import ModelSpec
from moot.records.call import Message, Reply, Request, Usage
from moot.records.stops import CapReached, NotStored
from moot.store.store import Store
from moot.table.context import open_context

REQUEST = Request((Message("user", "What is six times seven?"),), 0.7, 20)


async def by_seed(messages, seed):
    await asyncio.sleep(0.001)
    return f"sample {seed}"


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as opened:
        yield opened


def venue_of(store, model, **options):
    return open_context(store, {"m": ModelSpec(model=model)}, base=store.folder, notify=print, **options)


async def test_equal_requests_are_separate_samples_unless_they_are_the_same_draw(store):
    model = ScriptedModel(by_seed)
    async with venue_of(store, model) as context:

        async def said(draws, sample_id=0):
            return (await context.meter.call("m", REQUEST, draws, sample_id)).reply.text

        one = CallKeys("task")
        others = [
            CallKeys("other task"),
            CallKeys("task", seed=1),
            CallKeys("task", repeat=1),
            CallKeys("task", scope="probe"),
        ]
        samples = [await said(one), await said(one), await said(one, sample_id=1), *[await said(d) for d in others]]
        assert len(set(samples)) == len(model.requests) == 7
        again = CallKeys("task", priority=5)
        assert [await said(again), await said(again)] == samples[:2]
        assert len(model.requests) == 7


async def test_a_call_in_flight_is_shared_even_if_its_maker_is_cancelled(store):
    model = ScriptedModel(by_seed)
    async with venue_of(store, model) as context:
        first, *rest = [asyncio.create_task(context.meter.call("m", REQUEST, CallKeys("task"), 0)) for _ in range(4)]
        await asyncio.sleep(0)
        first.cancel()
        assert len({call.reply.text for call in await asyncio.gather(*rest)}) == 1
    assert store.calls.paid().calls == 1


async def test_offline_replays_and_never_calls(store):
    model = ScriptedModel(by_seed)
    async with venue_of(store, model) as context:
        made = await context.meter.call("m", REQUEST, CallKeys("task"), 0)
    async with venue_of(store, model, offline=True) as context:
        assert await context.meter.call("m", REQUEST, CallKeys("task"), 0) == made
        with pytest.raises(NotStored):
            await context.meter.call("m", REQUEST, CallKeys("task"), 1)
    assert len(model.requests) == 1


async def test_replies_without_usage_count_at_their_bound_against_a_cap_in_every_run(store):
    model = ScriptedModel([Reply("42", Usage(1, None, None, None, None, None))])
    for run in range(2):
        async with venue_of(store, model, cap_tokens=1000) as context:
            bound = context.meter.clients["m"].bound(REQUEST).total_tokens
            calls = (context.meter.call("m", REQUEST, CallKeys(f"run {run}"), sample_id) for sample_id in range(100))
            results = await asyncio.gather(*calls, return_exceptions=True)
        assert isinstance(results[-1], CapReached)
        assert len(model.requests) == 1000 // bound


@pytest.mark.parametrize("seed", range(5))
async def test_a_cap_is_never_passed_and_is_used_up_to_the_last_bound(seed):
    rng, cap, used = random.Random(seed), Cap(tokens=5000), []

    async def call(priority):
        bound = (rng.randint(50, 300), 0)
        await cap.reserve(bound, priority)
        spent = rng.randint(1, bound[0])
        for _ in range(rng.randint(0, 5)):
            await asyncio.sleep(0)
        used.append(spent)
        cap.settle(bound, (spent, 0))

    await asyncio.gather(*(call(n) for n in range(300)), return_exceptions=True)
    assert 5000 - 300 < sum(used) <= 5000
