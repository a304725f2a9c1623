"""A model's `extra` reaches a program's requests on every route."""

import pytest

from moot.models.apis.relay import Relay
from moot.util.errors import MootError
from tests.models.helpers import ask
from tests.models.test_any_llm import claude
from tests.models.test_served import CHAT, raw

THINKING = {"type": "enabled", "budget_tokens": 1024}


async def relay(client, route, body):
    return await Relay(client).complete(raw(route, body), seed=1)


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        (None, {"effort": "high"}),
        ({"summary": "auto"}, {"summary": "auto", "effort": "high"}),
        ({"effort": "low"}, {"effort": "low"}),
    ],
)
async def test_responses_get_it_in_their_own_form(serve, own, expected):
    server, client = serve(lambda _: {"output": []}, extra={"reasoning_effort": "high", "top_p": 0.5})
    await relay(client, "responses", {"input": "Hi", "reasoning": own})
    (sent,) = server.requests
    assert (server.paths, sent["reasoning"], sent["top_p"]) == (["/v1/responses"], expected, 0.5)
    assert "reasoning_effort" not in sent


async def test_messages_get_it_in_their_own_form(serve):
    server, client = serve(lambda _: claude(), "anthropic/c", extra={"thinking": THINKING, "stop": "END"})
    await relay(client, "messages", CHAT)
    await relay(client, "messages", CHAT | {"thinking": {"type": "disabled"}})
    assert [sent["thinking"] for sent in server.requests] == [THINKING, {"type": "disabled"}]
    assert server.requests[0]["stop_sequences"] == ["END"]


async def test_an_effort_reaches_anthropic_as_it_does_in_moots_own_calls(serve):
    server, client = serve(lambda _: claude(), "anthropic/c", extra={"reasoning_effort": "high"})
    await ask(client)
    assert (await relay(client, "messages", CHAT)).raw.status == 200
    own, relayed = ((sent["thinking"], sent["output_config"]) for sent in server.requests)
    assert own == relayed


@pytest.mark.parametrize(("route", "body"), [("responses", {"input": "Hi"}), ("messages", CHAT)])
async def test_a_field_that_only_chat_has_sends_the_request_there(serve, route, body):
    server, client = serve(lambda _: "four", extra={"min_p": 0.1})
    assert (await relay(client, route, body)).text == "four"
    assert (server.paths, server.requests[0]["min_p"]) == (["/v1/chat/completions"], 0.1)


@pytest.mark.parametrize(
    ("model", "route", "body"),
    [
        ("openai/test", "responses", {"input": "Hi", "truncation": "auto"}),
        ("anthropic/c", "messages", CHAT | {"stop_sequences": ["END"]}),
        ("anthropic/c", "chat/completions", CHAT | {"stop": ["END"]}),
    ],
)
async def test_a_field_that_cannot_be_carried_refuses_the_study(serve, model, route, body):
    server, client = serve(lambda _: "four", model, extra={"min_p": 0.1})
    with pytest.raises(MootError, match=f"cannot add min_p .* /{route}"):
        await relay(client, route, body)
    assert server.requests == []
