import asyncio
import dataclasses
import random
import time
from email.utils import formatdate

import pytest
from aiohttp import web

from moot.models import retries
from moot.models.connection import HttpConnection
from moot.models.errors import AttemptError, ModelUnusable, TransportFailure
from moot.models.http_errors import parse_http_error
from tests.models.helpers import ask, ask_many, in_turn, prompt_of
from tests.support.server import Server, completion, error

PASSING = [
    lambda: None,
    lambda: error(500, "oops"),
    lambda: error(408, "slow"),
    lambda: error(529, "Overloaded"),
    lambda: error(503, "Loading model"),
    lambda: error(429, "Slow down. See your plan and billing details.", code="rate_limit_exceeded"),
    lambda: error(402, "Too much in flight", headers={"Retry-After": "0"}),
    lambda: error(400, "odd", headers={"x-should-retry": "true"}),
    lambda: web.Response(status=502, text="<html>Bad gateway</html>"),
    lambda: web.Response(text='{"choices": [{"mess'),
    lambda: {"error": {"code": 502, "message": "upstream"}},
    lambda: {"choices": []},
    lambda: completion("the prompt is too long, insufficient_quota", finish="error"),
]


@pytest.mark.parametrize("failure", PASSING)
async def test_a_transient_error_is_retried(serve, failure):
    server, client = serve(in_turn(failure(), "four"))
    assert (await ask(client)).text == "four"
    assert server.requests[0] == server.requests[1]


async def test_a_fifth_of_requests_failing_changes_nothing(serve):
    def flaky(body):
        tries[prompt_of(body)] = tries.get(prompt_of(body), 0) + 1
        chance = random.Random(f"{prompt_of(body)} {tries[prompt_of(body)]}")
        return chance.choice(PASSING)() if chance.random() < 0.2 else prompt_of(body)

    tries = {}
    server, client = serve(flaky)
    assert [reply.text for reply in await ask_many(client, 300)] == [f"q {n}" for n in range(300)]
    assert len(server.requests) > 350


DAILY = {"message": "Retry in 3s.", "details": [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}]}


@pytest.mark.parametrize(
    ("respond", "expected"),
    [
        (lambda _: error(401, "Who\nare you?"), "wants a key"),
        (lambda _: error(400, "API key not valid."), "wants a key"),
        (lambda _: error(404, "The model `test` does not exist."), "no such model"),
        (lambda _: error(400, "test is not a valid model ID"), "no such model"),
        (lambda _: error(429, "Pay up.", type="insufficient_quota"), "quota"),
        (lambda _: error(429, "Cap.", details={"error_code": "enforced_spend_limit_reached"}), "quota"),
        (lambda _: web.json_response([{"error": DAILY}], status=429), "quota"),
        (lambda _: {"error": {"code": 402, "message": "No money"}}, "quota"),
        (lambda _: error(429, "Later.", headers={"Retry-After": "7200"}), "wait of 7200 s"),
    ],
)
async def test_an_unusable_model_stops_every_call_in_one_line(serve, respond, expected):
    server, client = serve(respond, concurrency=2)
    failures = [*await ask_many(client, 40), *await ask_many(client, 1)]
    assert {type(failure) for failure in failures} == {ModelUnusable}
    (message,) = {str(failure) for failure in failures}
    assert expected in message and server.url in message and "\n" not in message
    assert len(server.requests) <= 2


async def test_a_call_that_is_waiting_on_the_server_is_stopped_too(serve):
    async def respond(body):
        return error(401, "no") if prompt_of(body) == "q 1" else await asyncio.Future()

    assert [type(failure) for failure in await ask_many(serve(respond)[1], 2)] == [ModelUnusable] * 2


async def test_a_dead_server(connect):
    with Server(str) as server:
        client = connect(base_url=server.url)
    with pytest.raises(ModelUnusable, match=r"cannot reach .*refused"):
        await ask(client)


async def test_one_connection_that_times_out_does_not_condemn_a_server(serve, monkeypatch):
    post, failed = HttpConnection.post, []

    async def slow_at_first(*arguments):
        if not failed:
            failed.append(True)
            await asyncio.sleep(2 * retries.BEFORE_FIRST_REPLY.unreachable_seconds)
            raise AttemptError("unreachable", "no connection in time")
        return await post(*arguments)

    monkeypatch.setattr(HttpConnection, "post", slow_at_first)
    _, client = serve(lambda _: "here")
    assert (await ask(client)).text == "here"


async def test_a_server_that_has_answered_may_restart(connect, monkeypatch):
    monkeypatch.setattr(
        retries, "AFTER_FIRST_REPLY", dataclasses.replace(retries.AFTER_FIRST_REPLY, unreachable_seconds=60)
    )
    with Server(lambda _: "one") as server:
        client = connect(base_url=server.url)
        await ask(client)
    waiting = asyncio.create_task(ask(client))
    await asyncio.sleep(4 * retries.BEFORE_FIRST_REPLY.unreachable_seconds)
    with Server(lambda _: "two", port=server.port):
        assert (await waiting).text == "two"


@pytest.mark.parametrize("status", [400, 500])
async def test_a_server_that_fails_every_prompt_is_unusable(serve, status):
    failures = await ask_many(serve(lambda _: error(status, "no good"))[1], 60)
    assert isinstance(failures[-1], ModelUnusable) and "no good" in str(failures[-1])
    assert sum(isinstance(failure, TransportFailure) for failure in failures) <= 2


@pytest.mark.parametrize("status", [400, 500])
async def test_a_few_bad_prompts_are_only_missing_even_if_they_fail_first(serve, status):
    async def respond(body):
        if prompt_of(body) < "q 5":
            return error(status, "no good")
        await asyncio.sleep(0.2)
        return "fine"

    results = await ask_many(serve(respond)[1], 8)
    assert [isinstance(result, TransportFailure) for result in results] == [True] * 5 + [False] * 3
    assert results[-1].text == "fine"


async def test_a_hung_call_times_out_and_is_retried(serve):
    async def respond(body):
        return "four" if len(server.requests) > 1 else await asyncio.Future()

    server, client = serve(respond, timeout=0.5)
    assert (await ask(client)).text == "four"


async def test_retry_after_is_obeyed(serve):
    arrivals = []

    def respond(body):
        arrivals.append(time.monotonic())
        return "ok" if arrivals[1:] else error(429, "wait", headers={"Retry-After": "0.3"})

    await ask(serve(respond)[1])
    assert arrivals[1] - arrivals[0] >= 0.29


def test_every_form_of_retry_after():
    assert parse_http_error(429, {"retry-after-ms": "250", "retry-after": "1"}, b"").wait == 0.25
    assert parse_http_error(429, {"retry-after": formatdate(time.time() + 60, usegmt=True)}, b"").wait == pytest.approx(
        60, 0.2
    )
    assert parse_http_error(429, {}, b'{"error": {"details": [{"retryDelay": "12s"}]}}').wait == 12
    assert parse_http_error(429, {"retry-after": "soon"}, b"").wait is None


@pytest.mark.parametrize(
    "respond",
    [
        lambda _: error(400, "Too long.", code="context_length_exceeded"),
        lambda _: error(400, "This model's maximum context length is 4096 tokens. Reduce max_tokens."),
        lambda _: error(400, "too big", type="exceed_context_size_error"),
        lambda _: error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        lambda _: error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        lambda _: web.json_response({"error": "the input length exceeds the context length"}, status=500),
        lambda _: {"error": {"code": 400, "message": "x", "metadata": {"error_type": "context_length_exceeded"}}},
    ],
)
async def test_overflow_is_a_reply_and_is_not_retried(serve, notes, respond):
    server, client = serve(respond)
    assert {(reply.text, reply.finish) for reply in await ask_many(client, 5)} == {("", "overflow")}
    assert (len(server.requests), len(notes)) == (5, 1)
