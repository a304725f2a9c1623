"""OpenAI's chat completions and embeddings."""

from collections.abc import Iterator

from moot.models.apis.api import Api, Json, RawCompletion, beyond, text_of
from moot.models.sse import chat_stream
from moot.models.wire import chat_reply, encode
from moot.records.call import Message, ToolCall

LABELS = {"user", "metadata", "store", "prompt_cache_key", "safety_identifier"}
"""Fields that have no bearing on the reply."""

_IN_A_REQUEST = {"messages", "temperature", "max_tokens", "max_completion_tokens", "tools", "seed", "n"}
_NEUTRAL: dict[str, tuple[object, ...]] = {
    "tool_choice": ("auto",),
    "parallel_tool_calls": (True,),
    "top_p": (1,),
    "frequency_penalty": (0,),
    "presence_penalty": (0,),
    "logprobs": (False,),
    "response_format": ({"type": "text"},),
}


def beyond_a_request(body: Json) -> list[str]:
    """What a chat request asks for that moot's own `Request` cannot hold."""
    has_schema = "json_schema" in (body.get("response_format") or ())
    lost = beyond(body, _IN_A_REQUEST | LABELS | ({"response_format"} if has_schema else set()), _NEUTRAL)
    lost += [f"{tool.get('type')} tools" for tool in body.get("tools") or () if "function" not in tool]
    for message in body["messages"]:
        text_of(message.get("content"), lost)
    return lost


def transcript(body: Json) -> tuple[Message, ...]:
    """The text of a chat request."""
    return tuple(
        Message(
            _ROLES[message["role"]],  # type: ignore[arg-type]
            text_of(message.get("content"), []),
            tuple(_tool_call(call["id"], call["function"]) for call in _functions(message)),
            str(message["tool_call_id"]) if "tool_call_id" in message else None,
        )
        for message in body["messages"]
    )


_ROLES = {role: role for role in ("system", "user", "assistant", "tool")} | {"developer": "system", "function": "tool"}


def _functions(message: Json) -> list[Json]:
    """A message's tool calls, with those of free-form tools in the form of a function's."""
    return [
        call if "function" in call else {**call, "function": {**call["custom"], "arguments": call["custom"]["input"]}}
        for call in message.get("tool_calls") or ()
    ]


def _tool_call(call_id: str, function: Json) -> ToolCall:
    arguments = function.get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else encode(arguments).decode()
    return ToolCall(str(call_id), str(function["name"]), text)


def _said(completion: Json) -> list[RawCompletion]:
    said = []
    for choice in completion["choices"]:
        if message := choice.get("message"):
            choice = {**choice, "message": {**message, "tool_calls": _functions(message)}}
        reply = chat_reply({"choices": [choice]}, 0.0)
        if reply is None:
            raise ValueError("a choice holds no message")
        said.append(RawCompletion(reply.text, reply.finish, reply.tool_calls))
    if not said:
        raise ValueError("there is no choice")
    return said


def _stream(body: Json, completion: Json) -> Iterator[bytes]:
    options = body.get("stream_options")
    return chat_stream(completion, include_usage=isinstance(options, dict) and bool(options.get("include_usage")))


def _embedded_texts(body: Json, lost: list[str]) -> Json:
    lost.append("embeddings")
    given = body["input"] if isinstance(body["input"], list) else [body["input"]]
    return {"messages": [{"role": "user", "content": "\n\n".join(text for text in given if isinstance(text, str))}]}


def _nothing_said(reply: Json) -> list[RawCompletion]:
    if not isinstance(reply["data"], list):
        raise TypeError("there are no embeddings")
    return []


CHAT = Api("chat/completions", ("max_tokens", "max_completion_tokens"), lambda body, _: body, _said, stream=_stream)
EMBEDDINGS = Api("embeddings", (), _embedded_texts, _nothing_said)
