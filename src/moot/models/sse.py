"""Turning a finished reply into the server-sent events of a stream."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from moot.models.openai_format import encode_json

EVENT_STREAM = "text/event-stream"
DONE = b"data: [DONE]\n\n"

_DELTA = re.compile(r".{1,64}", re.DOTALL)


def encode_event(data: Mapping[str, Any], name: str = "") -> bytes:
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + encode_json(data) + b"\n\n"


def split_deltas(text: str) -> list[str]:
    return _DELTA.findall(text)


def chat_chunks(completion: Mapping[str, Any], *, include_usage: bool) -> Iterator[dict[str, Any]]:
    """Split a chat completion into stream chunks. With `include_usage`, a last chunk holds the token counts."""
    shared_fields = {name: value for name, value in completion.items() if name not in ("choices", "usage")}
    shared_fields["object"] = "chat.completion.chunk"
    for number, choice in enumerate(completion.get("choices") or ()):
        unfinished = {"index": choice.get("index", number), "logprobs": None, "finish_reason": None}
        for delta in _deltas(choice.get("message") or {}):
            yield shared_fields | {"choices": [unfinished | {"delta": delta}]}
        ending = {name: value for name, value in choice.items() if name != "message"}
        yield shared_fields | {"choices": [unfinished | ending | {"delta": {}}]}
    if include_usage:
        yield shared_fields | {"choices": [], "usage": completion.get("usage")}


def _deltas(message: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    content = message.get("content")
    opening = {name: value for name, value in message.items() if name != "tool_calls" and value is not None}
    yield {"role": "assistant", **opening, "content": "" if isinstance(content, str) else content}
    for piece in split_deltas(content) if isinstance(content, str) else ():
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls") or ()):
        function = call.get("function")
        if not function or not isinstance(function.get("arguments"), str):
            yield {"tool_calls": [{**call, "index": index}]}
            continue
        yield {"tool_calls": [{**call, "index": index, "function": {**function, "arguments": ""}}]}
        for piece in split_deltas(function["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
