"""The official clients, through the proxy."""

import json
import pickle

import pytest
from openai import AsyncOpenAI, AuthenticationError, BadRequestError, InternalServerError, NotFoundError
from pydantic import BaseModel

from moot.models.scripted import ScriptedModel
from moot.records.call import Reply, ToolCall, Usage
from moot.records.stops import CapReached
from tests.external.helpers import proxied, totals
from tests.support.server import Server, completion, error

LONG = "Zwölf " * 30 + "\n\nAnswer: 4"
MESSAGES = [{"role": "user", "content": "What is it?"}]
ARGUMENTS = json.dumps({"text": LONG})
CALLS = [{"id": f"c{n}", "type": "function", "function": {"name": "note", "arguments": ARGUMENTS}} for n in (1, 2)]
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
RESPONSE = {
    "id": "resp_1",
    "object": "response",
    "status": "completed",
    "output": [
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": LONG}]},
        {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": LONG}]},
        {"type": "function_call", "id": "f", "call_id": "c1", "name": "note", "arguments": ARGUMENTS},
    ],
    "usage": {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18},
}
MESSAGE = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "real",
    "content": [
        {"type": "thinking", "thinking": LONG, "signature": "signed"},
        {"type": "text", "text": LONG},
        {"type": "tool_use", "id": "c1", "name": "note", "input": {"text": LONG}},
    ],
    "stop_reason": "tool_use",
    "stop_sequence": None,
    "usage": {"input_tokens": 11, "output_tokens": 7},
}


def on(server, **settings):
    return {"small": {"model": "openai/real", "base_url": server.url, **settings}}


def two_choices(_):
    whole = completion(LONG, input_tokens=11, output_tokens=7)
    second = completion(None, finish="tool_calls", tool_calls=CALLS)["choices"][0]
    return whole | {"choices": [whole["choices"][0], second | {"index": 1}]}


async def test_chat_is_whole_or_streamed_with_choices_tools_and_usage(tmp_path):
    arguments = {
        "model": "small",
        "messages": MESSAGES,
        "n": 2,
        "stop": ["x"],
        "max_completion_tokens": 9,
        "temperature": 0,
    }
    with Server(two_choices) as server:
        async with proxied(tmp_path, on(server)) as run, AsyncOpenAI(**run.access) as client:
            whole = await client.chat.completions.create(**arguments)
            async with client.chat.completions.stream(**arguments, stream_options={"include_usage": True}) as stream:
                streamed = await stream.get_final_completion()
            plain = [chunk async for chunk in await client.chat.completions.create(**arguments, stream=True)]
            assert totals(run.store.calls.paid()) == totals(server) == (3, 33, 21)
    assert whole.to_dict() == two_choices(None)
    assert streamed.choices[0].message.content == LONG
    assert [(c.id, c.function.arguments) for c in streamed.choices[1].message.tool_calls] == [
        ("c1", ARGUMENTS),
        ("c2", ARGUMENTS),
    ]
    assert streamed.usage.total_tokens == 18
    assert all(chunk.choices for chunk in plain)
    assert len({body.pop("seed") for body in server.requests}) == 3
    assert server.requests == [arguments | {"model": "real"}] * 3


async def test_responses_are_whole_or_streamed_and_an_earlier_one_is_written_out(tmp_path):
    with Server(lambda _: RESPONSE) as server:
        async with proxied(tmp_path, on(server)) as run, AsyncOpenAI(**run.access) as client:
            whole = await client.responses.create(model="real", input="What is it?")
            result = [{"type": "function_call_output", "call_id": "c1", "output": "noted"}]
            async with client.responses.stream(model="real", input=result, previous_response_id=whole.id) as stream:
                events = [event async for event in stream]
            with pytest.raises(BadRequestError, match="no response 'other'"):
                await client.responses.create(model="real", input="And?", previous_response_id="other")
            assert totals(run.store.calls.paid()) == totals(server) == (2, 22, 14)
    assert whole.to_dict() == RESPONSE
    for kind, text in (("output_text", LONG), ("reasoning_summary_text", LONG), ("function_call_arguments", ARGUMENTS)):
        assert "".join(event.delta for event in events if event.type == f"response.{kind}.delta") == text
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert events[-1].response.usage.total_tokens == 18
    assert server.paths == ["/v1/responses"] * 2
    assert server.requests[1]["input"] == [*MESSAGES, *RESPONSE["output"], *result]
    assert server.requests[1]["max_output_tokens"] == 50


async def test_messages_are_whole_or_streamed_and_get_the_real_key(tmp_path, monkeypatch):
    anthropic = pytest.importorskip("anthropic")
    monkeypatch.setenv("MY_KEY", "the-real-key-0123456789")
    arguments = {"model": "small", "messages": MESSAGES, "max_tokens": 9}
    with Server(lambda _: MESSAGE) as server:
        models = on(server, model="anthropic/real", api_key_env="MY_KEY")
        async with proxied(tmp_path, models) as run, anthropic.AsyncAnthropic(**run.access) as client:
            whole = await client.messages.create(**arguments, extra_headers={"anthropic-beta": "feature"})
            async with client.messages.stream(**arguments) as stream:
                streamed = await stream.get_final_message()
            with pytest.raises(anthropic.NotFoundError) as refused:
                await client.messages.create(**arguments | {"model": "other"})
            assert totals(run.store.calls.paid()) == totals(server) == (2, 22, 14)
    assert whole.to_dict() == MESSAGE
    assert streamed.to_dict(exclude_none=True) == whole.to_dict(exclude_none=True)
    assert refused.value.body["type"] == "error"
    assert (server.headers[0]["x-api-key"], server.headers[0]["anthropic-beta"]) == (
        "the-real-key-0123456789",
        "feature",
    )


async def test_any_model_of_the_study_embeds_but_only_the_teams_own_chat(tmp_path):
    vectors = {"data": [{"index": 0, "embedding": [0.5, 1.0]}], "usage": {"prompt_tokens": 3, "total_tokens": 3}}
    with Server(lambda body: vectors if "input" in body else body["model"]) as server:
        models = on(server) | {n: {"model": f"openai/{n}-real", "base_url": server.url} for n in ("big", "embed")}
        async with proxied(tmp_path, models, seated=["small", "big"]) as run, AsyncOpenAI(**run.access) as client:
            for embedding_input in ("some text", [[1, 2, 3]]):
                assert (await client.embeddings.create(model="embed", input=embedding_input)).data[0].embedding == [
                    0.5,
                    1.0,
                ]
            for name, served in (("big", "big-real"), ("real", "real"), ("openai/real", "real")):
                assert (await client.chat.completions.create(model=name, messages=MESSAGES)).model == served
            for name in ("embed", "gpt-4o"):
                with pytest.raises(NotFoundError, match="not among the arm's"):
                    await client.chat.completions.create(model=name, messages=MESSAGES)
            with pytest.raises(AuthenticationError):
                await client.with_options(api_key="other").chat.completions.create(model="small", messages=MESSAGES)
            assert {"small", "big-real"} <= {model.id async for model in client.models.list()}
            assert totals(run.store.calls.paid()) == totals(server) == (5, 15, 3)


async def test_every_kind_of_call_replays_and_another_sample_id_does_not(tmp_path):
    def respond(body):
        if "dimensions" in body:
            return {"data": [{"embedding": [1.0]}], "usage": {"prompt_tokens": 3}}
        if body.get("top_p") == 2:
            return error(400, "top_p is too high")
        return RESPONSE if "input" in body else MESSAGE if "system" in body else two_choices(body)

    async def calls(**options):
        async with proxied(tmp_path, on(server), **options) as run, AsyncOpenAI(**run.access) as client:
            replies = [await client.chat.completions.create(model="small", messages=MESSAGES, n=2) for _ in range(2)]
            replies.append(await client.chat.completions.create(model="small", messages=MESSAGES, n=2, top_p=0.5))
            replies.append(await client.responses.create(model="small", input="It?"))
            replies.append(await client.embeddings.create(model="small", input="It?", dimensions=1))
            body = {"model": "small", "messages": MESSAGES, "system": "Be brief.", "max_tokens": 9}
            replies.append(await client.post("/messages", body=body, cast_to=object))
            with pytest.raises(BadRequestError, match="top_p is too high"):
                await client.chat.completions.create(model="small", messages=MESSAGES, top_p=2)
            stored = [(call.request, call.reply) for call in run.store.calls.all()]
            assert pickle.loads(pickle.dumps(stored)) == stored
            return replies

    with Server(respond) as server:
        first = await calls()
        assert len(server.requests) == 7
        assert await calls() == first
        assert len(server.requests) == 7
        await calls(sample_id=1)
        assert len(server.requests) == 14


async def test_what_moot_adds_gives_way_to_the_server_and_what_the_team_asks_does_not(tmp_path):
    def respond(body):
        if "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        refused = next((name for name in ("temperature", "seed") if name in body), None)
        return error(400, f"Unsupported parameter: '{refused}'") if refused else "fine"

    with Server(respond) as server:
        async with proxied(tmp_path, on(server)) as run, AsyncOpenAI(**run.access) as client:
            await client.chat.completions.create(model="small", messages=MESSAGES)
            assert server.requests[0]["temperature"] == 0.7
            assert server.requests[-1] == {"model": "real", "messages": MESSAGES, "max_completion_tokens": 50}
            with pytest.raises(BadRequestError, match="temperature"):
                await client.chat.completions.create(model="small", messages=MESSAGES, temperature=0.2)
            assert totals(run.store.calls.paid()) == totals(server)


async def test_an_error_that_echoes_the_request_changes_no_later_call(tmp_path):
    with Server(lambda body: error(400, f"Bad: {body}") if "bad" in str(body) else "fine") as server:
        async with proxied(tmp_path, on(server)) as run, AsyncOpenAI(**run.access) as client:
            with pytest.raises(BadRequestError):
                await client.chat.completions.create(model="small", messages=[{"role": "user", "content": "bad"}])
            await client.chat.completions.create(model="small", messages=MESSAGES)
    assert {"seed", "temperature"} <= set(server.requests[-1])


@pytest.mark.parametrize(("fields", "fits"), [({}, True), ({"n": 8}, False), ({"max_tokens": 2000}, False)])
async def test_the_cap_allows_for_every_choice(tmp_path, server, fields, fits):
    async with proxied(tmp_path, on(server), cap_tokens=1000) as run, AsyncOpenAI(**run.access) as client:
        try:
            await client.chat.completions.create(model="small", messages=MESSAGES, **fields)
        except InternalServerError:
            assert isinstance(run.run_meter.failure, CapReached)
    assert [body["max_tokens"] for body in server.requests] == ([50] if fits else [])


@pytest.mark.parametrize(
    "fields",
    [{"messages": "text"}, {"messages": []}, {"messages": [{"role": "x"}]}, {"n": 0}, {"n": 10**9}, {"best_of": 5},
     {"models": ["another"]},
     {"max_tokens": -1}, {"max_tokens": "9"}, {"temperature": "hot"}, {"tools": [1]}],
)  # fmt: skip
async def test_a_malformed_request_is_refused_before_it_costs_anything(tmp_path, server, fields):
    async with proxied(tmp_path, on(server)) as run, AsyncOpenAI(**run.access) as client:
        with pytest.raises(BadRequestError):
            await client.post(
                "/chat/completions", body={"model": "small", "messages": MESSAGES} | fields, cast_to=object
            )
        assert run.run_meter.failure is None
    assert server.requests == []


class Note(BaseModel):
    text: str


async def test_a_model_with_no_server_is_reached_by_translation(tmp_path):
    anthropic = pytest.importorskip("anthropic")
    calling = Reply("", Usage(1, 5, 2), "tool_calls", tool_calls=(ToolCall("c1", "note", ARGUMENTS),))
    model = ScriptedModel(["one", "two", calling, '{"text": "x"}', calling, "done"])
    async with proxied(tmp_path, {"small": {"model": model}}) as run, AsyncOpenAI(**run.access) as client:
        both = await client.chat.completions.create(model="small", messages=MESSAGES, n=2)
        assert [choice.message.content for choice in both.choices] == ["one", "two"]
        assert both.usage.total_tokens == 8

        tools = [{"type": "function", "name": "note", "parameters": SCHEMA}]
        async with client.responses.stream(model="small", input="It?", instructions="Be brief.", tools=tools) as stream:
            first = await stream.get_final_response()
        result = [{"type": "function_call_output", "call_id": first.output[0].call_id, "output": "noted"}]
        second = await client.responses.parse(
            model="small", input=result, previous_response_id=first.id, text_format=Note
        )
        assert second.output_parsed == Note(text="x")
        assert model.requests[2].tools[0].parameters == SCHEMA
        assert model.requests[3].schema["required"] == ["text"]

        async with anthropic.AsyncAnthropic(**run.access) as other:
            arguments = {"model": "small", "max_tokens": 9, "tools": [{"name": "note", "input_schema": SCHEMA}]}
            used = await other.messages.create(**arguments, messages=MESSAGES)
            assert (used.stop_reason, used.content[0].input) == ("tool_use", {"text": LONG})
            result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "noted"}]}
            history = [*MESSAGES, {"role": "assistant", "content": used.content}, result]
            async with other.messages.stream(**arguments, messages=history) as stream:
                assert await stream.get_final_text() == "done"
        for request in (model.requests[3], model.requests[5]):
            assert [(m.role, m.tool_call_id) for m in request.messages[1:]] == [("assistant", None), ("tool", "c1")]

        picture = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}]}]
        for lost, call in {
            "stop": client.chat.completions.create(model="small", messages=MESSAGES, stop=["x"]),
            "image_url content": client.chat.completions.create(model="small", messages=picture),
            "web_search tools": client.responses.create(model="small", input="It?", tools=[{"type": "web_search"}]),
            "embeddings": client.embeddings.create(model="small", input="It?"),
        }.items():
            with pytest.raises(BadRequestError, match=f"cannot carry over: {lost}"):
                await call
        assert len(model.requests) == 6
        assert any("tool's fee" in message for message in run.notices)


async def test_a_server_with_only_chat_serves_responses_too(tmp_path):
    with Server(lambda body: error(404, "Not found") if "input" in body else "one two three") as server:
        async with proxied(tmp_path, on(server)) as run, AsyncOpenAI(**run.access) as client:
            assert (await client.responses.create(model="small", input="It?")).output_text == "one two three"
            cut = await client.responses.create(model="small", input="It?", max_output_tokens=2)
            assert totals(run.store.calls.paid()) == totals(server) == (2, 2, 5)
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert server.paths == ["/v1/responses", "/v1/chat/completions", "/v1/chat/completions"]
