import json

import pytest
from aiohttp import web

from moot.models.errors import ModelUnusable
from moot.models.providers import OPENAI_COMPATIBLE
from tests.models.helpers import KEY, ask
from tests.support.server import Server, error

EVERY_API = ["openai/test", "openrouter/test", "anthropic/test", "gemini/test"]


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)


@pytest.fixture
def own_host(monkeypatch):
    """A loopback server in the place of OpenAI's."""
    with Server(lambda _: "ok") as server:
        monkeypatch.setitem(OPENAI_COMPATIBLE, "openai", OPENAI_COMPATIBLE["openai"]._replace(url=server.url))
        yield server


@pytest.mark.parametrize("model", EVERY_API)
async def test_a_providers_key_does_not_go_to_a_base_url(serve, monkeypatch, model):
    for name in ("OPENAI", "OPENROUTER", "ANTHROPIC", "GEMINI", "GOOGLE"):
        monkeypatch.setenv(f"{name}_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", f"X-Gateway: {KEY}")
    server, client = serve(lambda _: error(401, "no"), model)
    with pytest.raises(ModelUnusable, match="api_key_env"):
        await ask(client)
    assert server.headers and KEY not in str((server.headers, server.paths))


async def test_a_providers_key_goes_to_its_own_host(own_host, connect, monkeypatch):
    with pytest.raises(ModelUnusable, match="Set the environment variable OPENAI_API_KEY"):
        await ask(connect())
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    await ask(connect())
    assert [headers["Authorization"] for headers in own_host.headers] == [f"Bearer {KEY}"]


async def test_a_key_that_is_set_for_another_server_is_not_sent(own_host, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Server(str) as other, pytest.raises(ModelUnusable, match="OPENAI_BASE_URL is set"):
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        await ask(connect())
    assert not own_host.requests


@pytest.mark.parametrize("model", EVERY_API)
async def test_no_redirect_is_followed(serve, model):
    with Server(lambda _: "ok") as other:
        moved = {"Location": f"{other.url}/chat/completions"}
        server, client = serve(lambda _: web.Response(status=307, headers=moved), model, api_key_env="MY_KEY")
        with pytest.raises(ModelUnusable, match="redirects"):
            await ask(client)
    assert KEY in str(server.headers) and not other.requests


@pytest.mark.parametrize("model", ["openai/test", "anthropic/test"])
@pytest.mark.parametrize("status", [401, 400])
@pytest.mark.parametrize("echo", [KEY, f"{KEY[:12]}****{KEY[-4:]}", "x " * 190 + KEY])
async def test_an_echoed_key_is_hidden(serve, notes, model, status, echo):
    _, client = serve(lambda _: error(status, f"Bad: {echo}"), model, api_key_env="MY_KEY")
    with pytest.raises(Exception, match="Bad") as raised:
        await ask(client)
    shown = f"{raised.value} {notes}"
    assert KEY[4:12] not in shown and KEY[-4:] not in shown


async def test_a_key_echoed_in_a_reply_is_hidden(serve):
    assert (await ask(serve(lambda _: f"Got {KEY}", api_key_env="MY_KEY")[1])).text == "Got [key]"


async def test_a_key_in_the_url_is_sent_but_not_shown(connect):
    with Server(lambda _: error(401, f"Bad {KEY}")) as server, pytest.raises(ModelUnusable) as raised:
        await ask(connect(base_url=f"{server.url}?key={KEY}"))
    assert server.paths == [f"/v1/chat/completions?key={KEY}"]
    assert KEY not in str(raised.value)


async def test_forward_sends_the_real_name_and_key_and_retries(serve):
    replies = [error(500, "oops"), {"content": [], "usage": {"input_tokens": 3}}]
    server, client = serve(lambda _: replies.pop(0), api_key_env="MY_KEY")
    theirs = {"Authorization": "Bearer theirs", "X-Api-Key": "theirs", "Anthropic-Beta": "b"}
    received = await client.forward("messages", {"model": "alias", "x": 1}, headers=theirs)
    assert (received.status, json.loads(received.body)["usage"]) == (200, {"input_tokens": 3})
    assert (server.paths[1], server.requests[1]) == ("/v1/messages", {"model": "test", "x": 1})
    sent = server.headers[1]
    assert (sent["x-api-key"], sent["anthropic-beta"], "theirs" in str(sent)) == (KEY, "b", False)


@pytest.mark.parametrize(("path", "status"), [("chat/completions", 400), ("responses", 404)])
async def test_forward_hands_back_an_error_in_the_request(serve, path, status):
    server, client = serve(lambda _: error(status, f"Bad request from {KEY}"), api_key_env="MY_KEY")
    received = await client.forward(path, {})
    assert (received.status, json.loads(received.body)["error"]["message"]) == (status, "Bad request from [key]")
    assert (await client.forward("../admin", {})).status == 400
    assert len(server.requests) == 1


async def test_forward_returns_a_stream_whole(serve):
    _, client = serve(lambda _: web.Response(body=b"data: [DONE]\n\n", content_type="text/event-stream"))
    received = await client.forward("chat/completions", {"stream": True})
    assert (received.body, received.content_type) == (b"data: [DONE]\n\n", "text/event-stream")
