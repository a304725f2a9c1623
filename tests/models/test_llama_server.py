import pytest
from aiohttp import web

from moot.models.errors import ModelUnusable
from tests.models.helpers import ADD, ask
from tests.support.server import completion, error


def props(supported):
    return {"/props": {"chat_template_caps": {"supports_tools": supported, "supports_tool_calls": supported}}}


async def test_a_template_without_tools_is_refused_before_any_call(serve):
    server, client = serve(lambda _: "four", "llamacpp/test")
    server.pages = props(False)
    with pytest.raises(ModelUnusable, match=r"chat template has no tools.*--chat-template-file"):
        await ask(client, tools=(ADD,))
    assert (server.requests, server.gets) == ([], ["/props?model=test"])


@pytest.mark.parametrize(
    "respond",
    [
        lambda _: web.json_response(completion("four"), headers={"Server": "llama.cpp"}),
        lambda _: completion("four") | {"system_fingerprint": "b10423-a94d563ed"},
    ],
)
async def test_llama_server_is_recognised_under_another_name(serve, respond):
    server, client = serve(respond)
    server.pages = props(False)
    assert ((await ask(client)).text, server.gets) == ("four", [])
    with pytest.raises(ModelUnusable, match="no tools"):
        await client.forward("chat/completions", {"tools": [{"type": "function"}]})


@pytest.mark.parametrize("pages", [props(True), {"/props": {"chat_template": "older"}}, {}])
async def test_a_template_that_may_have_tools_is_used_and_not_asked_about_again(serve, pages):
    server, client = serve(lambda _: "four", "llamacpp/test")
    server.pages = pages
    await ask(client, tools=(ADD,))
    asked = len(server.gets)
    assert ((await ask(client, tools=(ADD,))).text, len(server.gets)) == ("four", asked)


async def test_a_server_that_was_loading_is_asked_again(serve):
    def respond(_):
        server.pages = props(False)
        return "four"

    server, client = serve(respond, "llamacpp/test")
    server.pages = {"/props": error(503, "Loading model")}
    with pytest.raises(ModelUnusable, match="no tools"):
        await ask(client, tools=(ADD,))


async def test_another_server_gets_no_extra_request(serve):
    server, client = serve(lambda _: "four")
    await ask(client, tools=(ADD,))
    assert (len(server.requests), server.gets) == (1, [])
