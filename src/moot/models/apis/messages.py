"""Anthropic's Messages API."""

from collections.abc import Iterator

from moot.models.apis.api import Api, ApiError, Json, RawCompletion, beyond, chat_call, chat_tool, present, text_of
from moot.models.sse import error_body, event, pieces
from moot.models.wire import decode, encode
from moot.records.call import Finish, ToolCall, Usage

_SAME_IN_CHAT = ("max_tokens", "temperature", "top_p")
_CARRIED = {"messages", "system", "tools", "tool_choice", "output_config", "metadata", "cache_control", *_SAME_IN_CHAT}
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_REASONS: dict[Finish, str] = {"length": "max_tokens", "tool_calls": "tool_use", "refusal": "refusal"}
_FINISHES: dict[object, Finish] = {reason: finish for finish, reason in _REASONS.items()}
_FINISHES["model_context_window_exceeded"] = "length"


def anthropic_error(status: int, message: str) -> Json:
    return {"type": "error", "error": {"type": error_body(status, message)["error"]["type"], "message": message}}


def _to_chat(body: Json, lost: list[str]) -> Json:
    # Chat does not say which stop sequence ended a reply, so those are among what is lost.
    lost += beyond(body, _CARRIED, {"thinking": ({"type": "disabled"},)})
    messages = [{"role": "system", "content": text_of(body["system"], lost)}] if body.get("system") else []
    for message in body["messages"]:
        messages += _messages(message, lost)
    if messages[-1]["role"] == "assistant":
        lost.append("a reply begun for the model")
    chat = {"messages": messages, **present(body, *_SAME_IN_CHAT)}
    for tool in body.get("tools") or ():
        if "input_schema" in tool:
            chat.setdefault("tools", []).append(chat_tool(tool["name"], tool, tool["input_schema"]))
        else:
            lost.append(f"{tool.get('type')} tools")
    if choice := body.get("tool_choice"):
        chat["tool_choice"] = _CHOICES.get(choice["type"]) or {"type": "function", "function": present(choice, "name")}
        if choice.get("disable_parallel_tool_use"):
            chat["parallel_tool_calls"] = False
    output = body.get("output_config") or {}
    lost += beyond(output, {"format"}, {})
    if form := output.get("format"):
        chat["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": form["schema"]}}
    return chat


def _messages(message: Json, lost: list[str]) -> list[Json]:
    content = message["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    results = [
        {"role": "tool", "tool_call_id": block["tool_use_id"], "content": text_of(block.get("content"), lost)}
        for block in blocks
        if block["type"] == "tool_result"
    ]
    rest = [block for block in blocks if block["type"] not in ("tool_result", "tool_use")]
    said: Json = {"role": message["role"], "content": text_of(rest, lost)}
    if calls := _calls(blocks):
        said["tool_calls"] = [chat_call(call.id, call.name, call.arguments) for call in calls]
    return [*results, said] if rest or calls else results


def _calls(blocks: list[Json]) -> tuple[ToolCall, ...]:
    used = (block for block in blocks if block["type"] == "tool_use")
    return tuple(ToolCall(block["id"], block["name"], encode(block["input"]).decode()) for block in used)


def _said(message: Json) -> list[RawCompletion]:
    blocks = message["content"]
    return [RawCompletion(text_of(blocks, []), _FINISHES.get(message.get("stop_reason"), "stop"), _calls(blocks))]


def _from_chat(body: Json, said: RawCompletion, usage: Usage, name: str) -> Json:
    content: list[Json] = [{"type": "text", "text": said.text}] if said.text else []
    for call in said.tool_calls:
        arguments = decode(call.arguments.encode())
        if not isinstance(arguments, dict):
            raise ApiError(400, f"The model called {call.name} with arguments that are no JSON object.")
        content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    cached = usage.cached_tokens or 0
    return {
        "id": f"msg_{name}",
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": _REASONS.get(said.finish, "end_turn"),
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input_tokens and usage.input_tokens - cached,
            "cache_read_input_tokens": cached,
            "output_tokens": usage.output_tokens,
        },
    }


def _stream(body: Json, message: Json) -> Iterator[bytes]:
    return (event({"type": kind, **fields}, kind) for kind, fields in _events(message))


def _events(message: Json) -> Iterator[tuple[str, Json]]:
    counts = message.get("usage") or {}
    ending = {name: value for name, value in message.items() if name.startswith("stop_")}
    begun: Json = {"content": [], "usage": counts | {"output_tokens": 0}, **dict.fromkeys(ending)}
    yield "message_start", {"message": message | begun}
    for index, block in enumerate(message["content"]):
        empty, deltas = _deltas(block)
        yield "content_block_start", {"index": index, "content_block": block | empty}
        for delta in deltas:
            yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    yield "message_delta", {"delta": ending, "usage": counts}
    yield "message_stop", {}


def _deltas(block: Json) -> tuple[Json, list[Json]]:
    """The fields of a block that start empty, and the deltas that fill them."""
    kind = block["type"]
    if "input" in block:
        written = pieces(encode(block["input"]).decode())
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in written]
    if kind not in ("text", "thinking"):
        return {}, []
    deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
    if "signature" in block:
        return {kind: "", "signature": ""}, [*deltas, {"type": "signature_delta", "signature": block["signature"]}]
    return {kind: ""}, deltas


MESSAGES = Api("messages", ("max_tokens",), _to_chat, _said, _from_chat, _stream)
