"""Answering as an OpenAI-compatible server does: its errors, and a whole chat completion as a stream."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from moot.models.wire import encode

EVENT_STREAM = "text/event-stream"
DONE = b"data: [DONE]\n\n"

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error", 429: "rate_limit_error"}
_PIECE = re.compile(r".{1,64}", re.DOTALL)


def error_body(status: int, message: str, *, code: str | None = None, param: str | None = None) -> dict[str, Any]:
    kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}


def event(data: Mapping[str, Any], name: str = "") -> bytes:
    """One server-sent event."""
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + encode(data) + b"\n\n"


def pieces(text: str) -> list[str]:
    """A text as the deltas of a stream."""
    return _PIECE.findall(text)


def chat_chunks(completion: Mapping[str, Any], *, include_usage: bool) -> Iterator[dict[str, Any]]:
    """The chunks that add up to a completion. With `include_usage`, a last one holds the counts and no choice."""
    head = {name: value for name, value in completion.items() if name not in ("choices", "usage")}
    head["object"] = "chat.completion.chunk"
    for number, choice in enumerate(completion.get("choices") or ()):
        going_on = {"index": choice.get("index", number), "logprobs": None, "finish_reason": None}
        for delta in _deltas(choice.get("message") or {}):
            yield head | {"choices": [going_on | {"delta": delta}]}
        ending = {name: value for name, value in choice.items() if name != "message"}
        yield head | {"choices": [going_on | ending | {"delta": {}}]}
    if include_usage:
        yield head | {"choices": [], "usage": completion.get("usage")}


def chat_stream(completion: Mapping[str, Any], *, include_usage: bool) -> Iterator[bytes]:
    yield from map(event, chat_chunks(completion, include_usage=include_usage))
    yield DONE


def _deltas(message: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    content = message.get("content")
    opening = {name: value for name, value in message.items() if name != "tool_calls" and value is not None}
    yield {"role": "assistant", **opening, "content": "" if isinstance(content, str) else content}
    for piece in pieces(content) if isinstance(content, str) else ():
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls") or ()):
        function = call.get("function")
        if not function or not isinstance(function.get("arguments"), str):
            yield {"tool_calls": [{**call, "index": index}]}
            continue
        yield {"tool_calls": [{**call, "index": index, "function": {**function, "arguments": ""}}]}
        for piece in pieces(function["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
