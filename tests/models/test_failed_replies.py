"""Errors that are the model's own failure, rate limits, and prompts that a server refused as too long."""

import pytest

from moot.meter.call_keys import CallKeys
from moot.meter.cap import Cap
from moot.meter.meter import Meter
from moot.models.errors import TransportFailure
from moot.store.store import Store
from tests.models.helpers import ask, ask_many, in_turn, request
from tests.models.test_any_llm import gemini
from tests.models.test_provider_replies import SPENT_OUTPUT, TOO_LARGE
from tests.models.test_served import CHAT, made_and_replayed, raw
from tests.support.server import Server, completion, error

OWN_AND_RELAYED = pytest.mark.parametrize("sent", [request(), raw("chat/completions", CHAT)], ids=["own", "relayed"])


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as opened:
        yield opened


def too_long(_):
    return error(400, "prompt is too long")


def over_limit(_):
    return error(413, TOO_LARGE.format(6000, 7000))


async def new_run(store, client, sent=None, **options):
    """The reply that a new run gets when it asks for one call twice."""
    meter = Meter(store, {"m": client}, {"m": "m"}, **options)
    first, second = [await meter.call("m", sent or request(), CallKeys("task"), 0) for _ in range(2)]
    assert first == second and not meter.misconfigured
    return first.reply


@OWN_AND_RELAYED
@pytest.mark.parametrize(
    ("respond", "finish"),
    [
        (lambda _: error(400, SPENT_OUTPUT), "length"),
        (lambda _: error(400, "Failed to call a function.", code="tool_use_failed"), "stop"),
        (lambda _: error(500, "error parsing tool call: raw='{'"), "stop"),
        (lambda _: error(400, "No.", code="content_filter"), "refusal"),
    ],
)
async def test_a_models_own_failure_is_a_reply_of_unknown_usage(serve, tmp_path, sent, respond, finish):
    server, client = serve(respond, price={"input": 1, "output": 1})
    made = await made_and_replayed(client, tmp_path, sent)
    reply, usage = made.reply, made.reply.usage
    assert (reply.text, reply.finish, usage.calls, usage.total_tokens, usage.cost) == ("", finish, 1, None, None)
    assert made.usage_bound.cost > 0 and len(server.requests) == 1


async def test_a_failure_keeps_the_usage_that_it_reports(serve):
    body = completion("", input_tokens=7, output_tokens=3, finish="error")
    body["choices"][0]["native_finish_reason"] = "MALFORMED_FUNCTION_CALL"
    assert (await ask(serve(lambda _: body)[1])).usage.total_tokens == 10


async def test_geminis_malformed_call_is_a_reply(serve):
    body = gemini() | {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}
    assert (await ask(serve(lambda _: body, "gemini/g")[1])).text == ""


async def test_a_rate_limit_that_can_fit_is_retried(serve):
    assert (await ask(serve(in_turn(error(413, TOO_LARGE.format(6000, 5000)), "four"))[1])).text == "four"


@OWN_AND_RELAYED
@pytest.mark.parametrize("status", [413, 429])
async def test_a_request_over_the_rate_limit_is_missing_and_not_stored(serve, store, sent, status):
    server, client = serve(in_turn(error(status, TOO_LARGE.format(6000, 7000)), "four"))
    with pytest.raises(TransportFailure, match="alone exceeds the server's rate limit"):
        await new_run(store, client, sent)
    assert (store.calls.paid().calls, len(server.requests)) == (0, 1)
    assert (await new_run(store, client, sent)).text == "four"


async def test_requests_over_the_rate_limit_leave_the_model_usable(serve):
    assert all(isinstance(result, TransportFailure) for result in await ask_many(serve(over_limit)[1], 20))


@OWN_AND_RELAYED
async def test_a_refused_overflow_is_asked_again_once_in_each_run(serve, store, sent):
    server, client = serve(too_long)
    assert [(await new_run(store, client, sent)).finish for _ in range(2)] == ["overflow"] * 2
    server.respond = lambda _: "four"
    for options in ({"offline": True}, {"cap": Cap(tokens=1)}):
        assert (await new_run(store, client, sent, **options)).finish == "overflow"
    assert len(server.requests) == 2
    assert [(await new_run(store, client, sent)).text for _ in range(2)] == ["four"] * 2
    assert (len(server.requests), store.calls.paid().calls) == (3, 1)


async def test_an_overflow_stands_if_the_server_is_gone(connect, store):
    with Server(too_long) as server:
        stored = await new_run(store, connect(base_url=server.url))
    assert await new_run(store, connect(base_url=server.url)) == stored


async def test_a_prompt_that_was_cut_and_paid_for_is_not_asked_again(serve, store):
    server, client = serve(lambda _: completion("four"), context_window=100)
    assert [(await new_run(store, client)).finish for _ in range(2)] == ["overflow"] * 2
    assert len(server.requests) == 1


async def test_a_stored_overflow_that_proves_a_rate_limit_becomes_missing(serve, store):
    server, client = serve(too_long)
    await new_run(store, client)
    server.respond = over_limit
    for offline in (False, True):
        with pytest.raises(TransportFailure, match="rate limit"):
            await new_run(store, client, offline=offline)
