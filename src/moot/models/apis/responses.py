"""OpenAI's Responses API."""

import itertools
from collections.abc import Iterator

from moot.models.apis.api import Api, Json, RawCompletion, beyond, chat_call, chat_tool, present, text_of
from moot.models.apis.chat import LABELS
from moot.models.sse import event, pieces
from moot.records.call import Finish, ToolCall, Usage

_SAME_IN_CHAT = ("temperature", "top_p", "parallel_tool_calls")
_CARRIED = {"input", "instructions", "max_output_tokens", "tools", "tool_choice", "text", *_SAME_IN_CHAT}
_NEUTRAL: dict[str, tuple[object, ...]] = {
    "truncation": ("disabled",),
    "background": (False,),
    "include": (["reasoning.encrypted_content"],),
}
_INCOMPLETE: dict[Finish, str] = {"length": "max_output_tokens", "refusal": "content_filter"}

_Event = tuple[str, Json]


def input_items(body: Json) -> list[Json]:
    given = body.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def _to_chat(body: Json, lost: list[str]) -> Json:
    lost += beyond(body, _CARRIED | LABELS, _NEUTRAL)
    opening = [{"role": "system", "content": text_of(body["instructions"], lost)}] if body.get("instructions") else []
    chat = {"messages": opening + _messages(input_items(body), lost), **present(body, *_SAME_IN_CHAT)}
    if body.get("max_output_tokens"):
        chat["max_tokens"] = body["max_output_tokens"]
    for tool in body.get("tools") or ():
        if tool["type"] == "function":
            chat.setdefault("tools", []).append(chat_tool(tool["name"], tool, tool.get("parameters")))
        else:
            lost.append(f"{tool['type']} tools")
    choice = body.get("tool_choice")
    if isinstance(choice, dict) and choice.get("type") != "function":
        lost.append("tool_choice")
    elif choice and "tools" in chat:
        named = isinstance(choice, dict)
        chat["tool_choice"] = {"type": "function", "function": {"name": choice["name"]}} if named else choice
    if "tools" not in chat:
        chat.pop("parallel_tool_calls", None)
    text = body.get("text") or {}
    lost += beyond(text, {"format"}, {})
    form = text.get("format") or {"type": "text"}
    if form["type"] == "json_schema":
        schema = present(form, "name", "description", "schema", "strict")
        chat["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif form["type"] != "text":
        chat["response_format"] = form
    return chat


def _messages(items: list[Json], lost: list[str]) -> list[Json]:
    messages: list[Json] = []
    for item in items:
        kind = item.get("type", "message")
        if kind == "message":
            role = "system" if item["role"] == "developer" else item["role"]
            messages.append({"role": role, "content": text_of(item["content"], lost)})
        elif kind == "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            call = chat_call(item["call_id"], item["name"], item["arguments"])
            messages[-1].setdefault("tool_calls", []).append(call)
        elif kind == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": text_of(item["output"], lost)})
        else:
            lost.append(f"{kind} items")
    return messages


def _said(response: Json) -> list[RawCompletion]:
    items = response["output"]
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    calls = tuple(
        ToolCall(item["call_id"], item["name"], item["arguments"]) for item in items if item["type"] == "function_call"
    )
    reason = (response.get("incomplete_details") or {}).get("reason")
    finish: Finish = "refusal" if any("refusal" in part for part in parts) else "tool_calls" if calls else "stop"
    finish = next((cut for cut, named in _INCOMPLETE.items() if named == reason), finish)
    return [RawCompletion("\n".join(part.get("text") or part.get("refusal") or "" for part in parts), finish, calls)]


def _from_chat(body: Json, said: RawCompletion, usage: Usage, name: str) -> Json:
    reason = _INCOMPLETE.get(said.finish)
    status = "incomplete" if reason else "completed"
    output: list[Json] = []
    if said.text or not said.tool_calls:
        content = [{"type": "output_text", "text": said.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{name}", "role": "assistant", "content": content})
    for number, call in enumerate(said.tool_calls):
        called = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        output.append({"type": "function_call", "id": f"fc_{name}{number}", **called})
    counts = {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens or 0, "cache_write_tokens": 0},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
        "total_tokens": usage.total_tokens,
    }
    return {
        "id": f"resp_{name}",
        "object": "response",
        "created_at": 0,
        "status": status,
        "error": None,
        "incomplete_details": {"reason": reason} if reason else None,
        "output": [item | {"status": status} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        **present(body, *(_CARRIED - {"input"})),
        "usage": None if usage.total_tokens is None else counts,
    }


def _stream(body: Json, response: Json) -> Iterator[bytes]:
    numbers = itertools.count()
    for kind, fields in _events(response):
        yield event({"type": f"response.{kind}", "sequence_number": next(numbers), **fields}, f"response.{kind}")


def _events(response: Json) -> Iterator[_Event]:
    begun: Json = response | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(response["output"]):
        empty: Json = _FILLED_LATER.get(item["type"], {})
        yield "output_item.added", {"output_index": index, "item": item | empty}
        for kind, fields in _item_events(item):
            yield kind, {"item_id": item.get("id"), "output_index": index, **fields}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "incomplete" if response.get("status") == "incomplete" else "completed", {"response": response}


_FILLED_LATER: dict[str, Json] = {
    "message": {"status": "in_progress", "content": []},
    "function_call": {"status": "in_progress", "arguments": ""},
    "reasoning": {"summary": []},
}


def _item_events(item: Json) -> Iterator[_Event]:
    if item["type"] == "function_call":
        yield from _grown("function_call_arguments", "arguments", item["arguments"], {"name": item["name"]})
    for index, part in enumerate(item["content"] if item["type"] == "message" else ()):
        field, place = "refusal" if part["type"] == "refusal" else "text", {"content_index": index}
        yield "content_part.added", place | {"part": part | {field: ""}}
        yield from _grown(part["type"], field, part[field], {**place, "logprobs": []})
        yield "content_part.done", place | {"part": part}
    for index, part in enumerate(item.get("summary") or ()):
        place = {"summary_index": index}
        yield "reasoning_summary_part.added", place | {"part": part | {"text": ""}}
        yield from _grown("reasoning_summary_text", "text", part["text"], place)
        yield "reasoning_summary_part.done", place | {"part": part}


def _grown(kind: str, field: str, text: str, place: Json) -> Iterator[_Event]:
    for piece in pieces(text):
        yield f"{kind}.delta", place | {"delta": piece}
    yield f"{kind}.done", place | {field: text}


RESPONSES = Api("responses", ("max_output_tokens",), _to_chat, _said, _from_chat, _stream)
