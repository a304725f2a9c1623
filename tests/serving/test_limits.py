import asyncio
import gc
import threading
import time
from collections import Counter
from contextlib import nullcontext
from unittest.mock import AsyncMock

import openai
import pytest

from moot.meter.meter import Meter
from moot.results.traffic import summarise_traffic
from moot.results.traffic_store import traffic_spent
from moot.schema.study_file import default_folder
from moot.serving import circuit_breaker, endpoint
from moot.serving.replies import RequestState
from moot.table.table import Table
from moot.util.errors import MootError
from tests.serving.agents import TEAM, Disputes, disputed_study, question, serving
from tests.support.server import Server, completion, error

EASY, DISPUTED = question(5), question(10)
agents = Disputes(20)


class BlockedProvider:
    """A provider that replies only once it is let go."""

    def __init__(self):
        self.released = threading.Event()

    async def __call__(self, body):
        while not self.released.is_set():
            await asyncio.sleep(0.005)
        return agents(body)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)


def with_fallback(folder, main, spare, person=None, **serve):
    models = {
        name: {"model": f"openai/{name}", "base_url": server.url, "max_tokens": 50, "concurrency": 64}
        for name, server in (("small", main), ("spare", spare))
    }
    arms = {
        "team": {"protocol": "routed", "agents": TEAM, "rounds": 1, "person": person},
        "solo": {"protocol": "cot", "agents": ["spare"]},
    }
    return disputed_study(folder, main.url, 3, models=models, arms=arms, serve={"fallback": ["solo"], **serve})


async def test_requests_beyond_the_limit_are_turned_away_and_shutdown_drains(tmp_path):
    with Server(held := BlockedProvider()) as provider:
        file = disputed_study(tmp_path, provider.url, 3, team={"rounds": 0}, serve={"max_in_flight": 2})
        async with serving(file) as running:
            waiting = [asyncio.create_task(running.post(EASY)) for _ in range(2)]
            await until(lambda: len(provider.requests) == 6)
            with pytest.raises(openai.RateLimitError):
                await running.ask(EASY)
            asyncio.get_running_loop().call_later(0.1, held.released.set)
    assert [(await reply)[1]["moot"]["answer"] for reply in waiting] == ["6", "6"]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_client_that_leaves_cancels_its_calls(tmp_path, stream):
    with Server(held := BlockedProvider()) as provider:
        file = disputed_study(tmp_path, provider.url, 3)
        async with serving(file) as running:
            asking = asyncio.create_task(running.post(DISPUTED, stream=stream))
            await until(lambda: len(provider.requests) == 3)
            asking.cancel()
            await until(lambda: summarise_traffic(default_folder(file)))
            held.released.set()
    assert (len(provider.requests), summarise_traffic(default_folder(file))[0].endings) == (3, {"cancelled": 1})


async def test_the_deadline_is_an_error_also_once_a_stream_is_open(tmp_path, monkeypatch):
    with Server(BlockedProvider()) as provider:
        async with serving(disputed_study(tmp_path, provider.url, 3, serve={"deadline": 0.1})) as running:
            status, body = await running.post(EASY, stream=True)
            assert (status, body["error"]["code"]) == (504, "deadline_exceeded")
            monkeypatch.setattr(endpoint, "KEEP_ALIVE_SECONDS", 0.01)
            with pytest.raises(openai.APIError, match="no answer within"):
                _ = [chunk async for chunk in await running.ask(EASY, stream=True)]


async def test_a_requests_cap_holds_and_its_fallback_is_charged_with_it(tmp_path):
    with Server(agents) as main, Server(agents) as spare:
        async with serving(with_fallback(tmp_path, main, spare, cap={"tokens": 700})) as running:
            reply = await running.ask(DISPUTED)
            spent = sum(server.input_tokens + server.output_tokens for server in (main, spare))
            assert (await running.ask(EASY)).moot["arm"] == "team"
            status, body = await running.post("word " * 500 + EASY)
    assert (reply.model, reply.moot["fallback"][0]["reason"]) == ("solo", "request_cap_reached")
    assert reply.usage.total_tokens == spent <= 700
    assert (status, body["error"]["code"]) == (402, "request_cap_reached")


async def test_a_server_whose_total_cap_allows_no_call_is_not_healthy(tmp_path):
    with Server(agents) as provider:
        async with serving(disputed_study(tmp_path, provider.url, 3, cap={"tokens": 100})) as running:
            assert await running.get("/health") == (503, '{"status":"total_cap_reached"}')


async def test_the_cap_on_all_traffic_outlives_a_restart(tmp_path):
    with Server(agents) as provider:
        file = disputed_study(tmp_path, provider.url, 3, team={"rounds": 0}, cap={"tokens": 1500})
        for _ in range(2):
            async with serving(file) as running:
                replies = await asyncio.gather(*(running.post(EASY) for _ in range(12)))
                health = await running.get("/health")
    assert {body["error"]["code"] for _, body in replies} == {"total_cap_reached"}
    assert health in ((200, '{"status":"degraded"}'), (503, '{"status":"total_cap_reached"}'))
    assert 500 < provider.input_tokens + provider.output_tokens <= 1500


async def test_near_the_total_cap_only_requests_that_are_answered_are_paid_for(tmp_path):
    with Server(agents) as provider:
        async with serving(disputed_study(tmp_path, provider.url, 3, cap={"tokens": 6000})) as running:
            statuses = [status for status, _ in await asyncio.gather(*(running.post(EASY) for _ in range(20)))]
    assert set(statuses) == {200, 402} and len(provider.requests) == 6 * statuses.count(200)
    assert 4000 < provider.input_tokens + provider.output_tokens <= 6000


async def test_a_long_request_does_not_shut_out_short_ones(tmp_path):
    with Server(agents) as provider:
        async with serving(disputed_study(tmp_path, provider.url, 3, cap={"tokens": 45_000})) as running:
            long = "word " * 2000 + EASY
            assert [(await running.post(text))[0] for text in (long, long, EASY)] == [200, 402, 200]
    assert len(provider.requests) == 12


@pytest.mark.parametrize("capped", [(True, True), (True, False), (False, True), (False, False)])
async def test_a_second_server_is_refused_if_either_has_a_total_cap(tmp_path, capped):
    def server(has_cap):
        return serving(disputed_study(tmp_path, provider.url, 3, **({"cap": {"tokens": 10**6}} if has_cap else {})))

    with Server(agents) as provider:
        async with server(capped[0]):
            with pytest.raises(MootError, match="Another server") if any(capped) else nullcontext():
                async with server(capped[1]):
                    pass
        async with server(capped[1]) as running:
            assert (await running.post(EASY))[0] == 200


async def test_a_restart_remembers_what_the_provider_adds(tmp_path):
    with Server(lambda _: completion("Answer: 6", input_tokens=3000)) as provider:
        file = disputed_study(tmp_path, provider.url, 3, team={"rounds": 0}, cap={"tokens": 11_000})
        for _ in range(2):
            async with serving(file) as running:
                await running.post(EASY)
    assert len(provider.requests) == 3


@pytest.mark.parametrize("role", ["small", "team.2"])
async def test_a_disabled_role_falls_back_and_the_reply_says_so(tmp_path, role):
    with Server(agents) as main, Server(agents) as spare:
        async with serving(with_fallback(tmp_path, main, spare, disabled=[role])) as running:
            extra = (await running.ask(EASY)).moot
            assert "degraded" in (await running.get("/health"))[1]
            running.service.breaker.disable([role, "spare"])
            assert ((await running.post(EASY))[0], (await running.get("/health"))[0]) == (503, 503)
    assert extra["fallback"] == [{"arm": "team", "reason": "role_disabled", "detail": f"{role} is disabled"}]
    assert (extra["arm"], main.requests) == ("solo", [])


@pytest.mark.parametrize("disabled", [[], ["small"]], ids=["outage", "disabled"])
async def test_no_fallback_answers_a_request_that_is_for_a_person(tmp_path, disabled):
    person = {"field": "risk", "values": ["high"]}
    with Server(lambda body: error(401, "closed")) as main, Server(agents) as spare:
        async with serving(with_fallback(tmp_path, main, spare, person, disabled=disabled)) as running:
            high = (await running.post(EASY, moot={"fields": {"risk": "high"}}))[1]["moot"]
            unclassed, _ = await running.post(EASY)
            assert (high["status"], high["answer"], unclassed, spare.requests) == ("referred", None, 400, [])
            assert (await running.post(EASY, moot={"fields": {"risk": "low"}}))[1]["model"] == "solo"
    assert summarise_traffic(default_folder(tmp_path / "study.yaml"))[0].live.runs == 0


EXTERNAL_TEAM = """
from openai import AsyncOpenAI

async def team(task, base_url, api_key, model):
    async with AsyncOpenAI(base_url=base_url, api_key=api_key) as client:
        if task["question"] == "embed":
            await client.embeddings.create(model="unpriced", input="words")
        await client.chat.completions.create(model=model, messages=[{"role": "user", "content": task["question"]}])
"""


async def test_an_external_teams_calls_count_when_cut_short_and_need_a_price_under_a_cap_on_cost(tmp_path):
    (tmp_path / "served_team.py").write_text(EXTERNAL_TEAM)
    with Server(BlockedProvider()) as provider:
        model = {"model": "openai/m", "base_url": provider.url}
        models = {"small": model | {"price": {"input": 1, "output": 1}}, "unpriced": model}
        arms = {"team": {"protocol": "external", "agents": "small", "function": "served_team:team"}}
        file = disputed_study(tmp_path, provider.url, 3, models=models, arms=arms, serve={"total_cap": {"cost": 1}})
        async with serving(file) as running:
            assert ((await running.post("embed"))[0], provider.requests) == (402, [])
            asking = asyncio.create_task(running.post(EASY))
            await until(lambda: provider.requests)
            asking.cancel()
    assert traffic_spent(default_folder(file))[0] > 1024


async def test_a_lost_provider_is_tried_again_and_its_words_stay_in_the_log(tmp_path, monkeypatch):
    with Server(lambda body: error(401, "account 7731 is closed")) as main, Server(agents) as spare:
        async with serving(with_fallback(tmp_path, main, spare)) as running:
            _, during = await running.post(EASY)
            main.respond = agents
            monkeypatch.setattr(circuit_breaker, "COOLDOWN_SECONDS", 0)
            _, after = await running.post(EASY)
    assert (during["model"], during["moot"]["fallback"][0]["reason"], after["model"]) == (
        "solo",
        "provider_failed",
        "team",
    )
    assert ("7731" in str(during), "7731" in str(running.log)) == (False, True)


async def test_late_news_of_an_outage_does_not_close_the_models_new_client(monkeypatch):
    monkeypatch.setattr(circuit_breaker, "COOLDOWN_SECONDS", 0)
    client, before = AsyncMock(), time.monotonic() - 1
    breaker = circuit_breaker.CircuitBreaker({}, {"small": client})
    for _ in range(2):
        breaker.record_unusable("small", before)
        await breaker.reset_clients()
    assert (client.close.await_count, breaker.record_unusable("small", time.monotonic())) == (1, True)


async def test_a_finished_request_leaves_nothing_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(circuit_breaker, "FAILURES_IN_A_ROW", 10**6)
    kept, watched = [], (Table, Meter, RequestState, Exception)
    with Server(lambda _: error(401, "no"), record=False) as main, Server(agents, record=False) as spare:
        async with serving(with_fallback(tmp_path, main, spare)) as running:
            for numbers in (range(25), range(100, 150)):
                for number in numbers:
                    await running.post(question(number))
                gc.collect()
                counts = Counter(map(type, gc.get_objects()))
                kept.append(sum(counts[kind] for kind in counts if issubclass(kind, watched)))
    assert kept[1] - kept[0] < 10


async def test_200_clients_lose_nothing_when_a_provider_fails_half_way(tmp_path, monkeypatch):
    # No limit of time may decide this on a busy machine.
    monkeypatch.setattr("moot.models.connection.CONNECT_SECONDS", 500)

    def failing(body):
        return agents(body) if main.calls < 600 else error(429, "spent", code="insufficient_quota")

    async def client(running, first):
        return [(number, *await running.post(question(number))) for number in (first, first + 1000)]

    with Server(failing, record=False) as main, Server(agents, record=False) as spare:
        file = with_fallback(tmp_path, main, spare, deadline=500)
        async with serving(file) as running:
            clients = await asyncio.gather(*(client(running, 10 * number + 5) for number in range(200)))
    replies = [reply for replies in clients for reply in replies]
    assert [body["error"] for *_, body in replies if "error" in body] == [], running.log
    assert [(status, body["moot"]["answer"]) for _, status, body in replies] == [(200, str(n + 1)) for n, *_ in replies]
    (traffic,) = summarise_traffic(default_folder(file))
    assert traffic.endings == {"answered": len({body["id"] for *_, body in replies})} == {"answered": 400}
    assert 190 <= traffic.fallbacks == sum(bool(body["moot"]["fallback"]) for *_, body in replies) <= 300
    assert sum(body["usage"]["prompt_tokens"] for *_, body in replies) == traffic.paid.input_tokens
