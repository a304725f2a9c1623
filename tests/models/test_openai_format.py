import pytest
from aiohttp import web

from moot.models.usage import parse_usage
from moot.records.call import Message, Request, ToolCall, Usage
from tests.models.helpers import ADD, SCHEMA, ask, prompt_of, request
from tests.support.server import completion, error


async def test_a_plain_call(serve, notes):
    server, client = serve(lambda body: "It is four.", extra={"top_p": 0.9}, price={"input": 1, "output": 2})
    reply = await ask(client, seed=2**40 + 7)
    assert (reply.text, reply.finish, reply.usage) == ("It is four.", "stop", Usage(1, 5, 3, 0, 0, 11e-6))
    messages = [{"role": "user", "content": "What is two and two?"}]
    sent = {"model": "test", "messages": messages, "max_tokens": 50, "temperature": 0.7, "seed": 7, "top_p": 0.9}
    assert (server.requests, server.paths, notes) == ([sent], ["/v1/chat/completions"], [])


async def test_no_temperature_is_not_sent_and_the_cap_always_is(serve):
    server, client = serve(lambda body: "a b c d", max_tokens=2)
    reply = await ask(client, temperature=None, max_tokens=None)
    assert (reply.text, reply.finish) == ("a b", "length")
    assert "temperature" not in server.requests[0]


@pytest.mark.parametrize(
    ("counts", "message", "expected"),
    [
        (None, {}, (None, None, None, None)),
        ({"prompt_tokens": 0, "completion_tokens": 0}, {}, (None, None, None, None)),
        ({"prompt_tokens": 9, "completion_tokens": 0}, {}, (9, None, None, 0)),
        ({"prompt_tokens": 9, "completion_tokens": -1}, {}, (9, None, None, 0)),
        ({"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 105}, {}, (9, 96, 93, 0)),
        ({"prompt_tokens": 9, "completion_tokens": 30}, {"reasoning_content": "hm"}, (9, 30, None, 0)),
        ({"prompt_tokens": 9, "completion_tokens": 30}, {"content": "hm</think>4"}, (9, 30, None, 0)),
        ({"prompt_tokens": 9, "completion_tokens": 30}, {"content": "<think>\n</think>4"}, (9, 30, 0, 0)),
        (
            {
                "prompt_tokens": 9,
                "completion_tokens": 30,
                "prompt_tokens_details": {"cached_tokens": 4},
                "completion_tokens_details": {"reasoning_tokens": 20},
            },
            {"content": None},
            (9, 30, 20, 4),
        ),
    ],
)
async def test_usage_is_normalised_and_never_guessed(serve, counts, message, expected):
    body = completion("4", **message) | {"usage": counts}
    _, client = serve(lambda _: body, price={"input": 1, "output": 1})
    usage = (await ask(client)).usage
    assert (usage.input_tokens, usage.output_tokens, usage.reasoning_tokens, usage.cached_tokens) == expected
    assert (usage.calls, usage.cost is None) == (1, usage.total_tokens is None)


def test_usage_of_the_other_apis():
    cached = {"input_tokens": 5, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 10, "output_tokens": 7}
    thought = {"usage": cached, "content": [{"type": "thinking"}]}
    assert parse_usage("messages", thought) == Usage(1, 115, 7, None, 100, None)
    counts = {"input_tokens": 5, "output_tokens": 7, "output_tokens_details": {"reasoning_tokens": 3}}
    assert parse_usage("responses", {"usage": counts}) == Usage(1, 5, 7, 3, 0, None)
    assert parse_usage("embeddings", {"usage": {"prompt_tokens": 4}}) == Usage(1, 4, 0, 0, 0, None)
    assert parse_usage("chat/completions", {"choices": 3}).total_tokens is None


@pytest.mark.parametrize("raw", [rb"a\ud83d", b"a\xf0\x9f"])
async def test_half_a_character_is_still_a_reply(serve, raw):
    _, client = serve(lambda _: web.Response(body=b'{"choices": [{"message": {"content": "%s"}}]}' % raw))
    assert (await ask(client)).text == "a\ufffd"


@pytest.mark.parametrize(
    ("respond", "text"),
    [
        (lambda _: completion(None, refusal="No."), "No."),
        (lambda _: completion(None, finish="content_filter"), ""),
        (lambda _: error(400, "The prompt was filtered.", code="content_filter"), ""),
    ],
)
async def test_refusals_are_replies(serve, respond, text):
    reply = await ask(serve(respond)[1])
    assert (reply.text, reply.finish) == (text, "refusal")


async def test_content_in_parts(serve):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "4"}]
    reply = await ask(serve(lambda _: completion(parts))[1])
    assert (reply.text, reply.reasoning) == ("4", "hm")


async def test_tools_there_and_back(serve):
    called = [{"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}]
    server, client = serve(lambda _: completion(None, tool_calls=called))
    reply = await ask(client, tools=(ADD,))
    assert (reply.finish, reply.tool_calls) == ("tool_calls", (ToolCall("c1", "add", '{"a": 1}'),))
    history = (*request().messages, Message("assistant", "", reply.tool_calls), Message("tool", "2", tool_call_id="c1"))
    await client.complete(Request(history, tools=(ADD,)), seed=1)
    sent = server.requests[1]
    assert sent["tools"][0]["function"]["parameters"] == ADD.parameters
    assert (sent["messages"][1]["tool_calls"], sent["messages"][2]["tool_call_id"]) == (called, "c1")


async def test_refused_parameters_are_learnt_once(serve, notes):
    def reasoning_model(body):
        if "max_tokens" in body:
            message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
            return error(400, message, param="max_tokens", code="unsupported_parameter")
        if "temperature" in body:
            return error(400, "Only 1 will do.", param="temperature", code="unsupported_value")
        if "seed" in body:
            return web.json_response([{"error": {"message": 'Unknown name "seed": Cannot find field.'}}], status=400)
        return "a b c"

    server, client = serve(reasoning_model)
    assert [(await ask(client, max_tokens=2)).text for _ in range(2)] == ["a b", "a b"]
    assert len(server.requests) == 5
    assert ["temperature" in notes[0], "seed" in notes[1], len(notes)] == [True, True, 2]


async def test_the_cap_is_never_dropped(serve):
    server, client = serve(lambda _: error(400, "max_tokens and max_completion_tokens are not supported"))
    with pytest.raises(Exception, match="not supported"):
        await ask(client)
    assert [body.get("max_tokens") or body["max_completion_tokens"] for body in server.requests] == [50] * 3


async def test_a_refused_schema_moves_into_the_prompt(serve, notes):
    server, client = serve(lambda body: error(400, "response_format is invalid") if "response_format" in body else "{}")
    assert [(await ask(client, schema=SCHEMA)).text for _ in range(2)] == ["{}", "{}"]
    assert server.requests[0]["response_format"]["json_schema"]["schema"] == SCHEMA
    assert '"Paris"' in prompt_of(server.requests[2]) and "two and two" in prompt_of(server.requests[2])
    assert (len(server.requests), len(notes)) == (3, 1)


async def test_a_template_that_needs_alternating_roles(serve):
    def strict(body):
        roles = [message["role"] for message in body["messages"]]
        return "ok" if roles == ["user"] else error(500, "Conversation roles must alternate user/assistant/...")

    server, client = serve(strict)
    messages = (Message("system", "a"), Message("user", "b"), Message("user", "c"))
    assert (await client.complete(Request(messages), seed=1)).text == "ok"
    assert prompt_of(server.requests[-1]) == "a\n\nb\n\nc"
