"""Emulating tool calls with JSON under a schema, for models whose chat template does not support tools."""

import json
import re
from typing import Any

from msgspec.structs import replace

from moot.records.call import Message, Reply, Request, ToolCall
from moot.util.hashing import fingerprint
from moot.util.text import replace_surrogates

_INSTRUCTIONS = """You have these tools:
{tools}

Write one JSON object. To use a tool, write {{"tool": NAME, "arguments": {{...}}}}, and its result will follow. \
To answer, write {{"reply": YOUR_WHOLE_REPLY}}."""


def without_tools(request: Request) -> Request:
    """The same request in plain messages, with a schema that allows one tool call or a reply."""
    if not request.tools and not any(message.tool_calls for message in request.messages):
        return request
    names = {call.id: call.name for message in request.messages for call in message.tool_calls}
    messages = [_plain_message(message, names) for message in request.messages]
    if not request.tools:
        return replace(request, messages=tuple(messages))
    tool_list = "\n".join(f"- {t.name}: {t.description} Arguments: {_json(t.parameters)}" for t in request.tools)
    instructions = _INSTRUCTIONS.format(tools=tool_list)
    if messages[0].role == "system":
        messages[0] = Message("system", f"{messages[0].content}\n\n{instructions}")
    else:
        messages.insert(0, Message("system", instructions))
    parts = [tool.parameters or {"type": "object"} for tool in request.tools] + [request.schema or {"type": "string"}]
    moved = {f"part{number}": _rebase_refs(part, f"#/$defs/part{number}") for number, part in enumerate(parts)}
    *arguments, reply = ({"$ref": f"#/$defs/{name}"} for name in moved)
    options = [_object(tool={"const": t.name}, arguments=a) for t, a in zip(request.tools, arguments, strict=True)]
    schema = {"$defs": moved, "anyOf": [*options, _object(reply=reply)]}
    return replace(request, messages=tuple(messages), tools=(), schema=schema)


def with_tool_calls(reply: Reply, request: Request) -> Reply:
    """Convert the reply to `without_tools(request)` into the one that a server with tools would have given."""
    if not request.tools:
        return reply
    try:
        parsed = json.loads(reply.text, strict=False)
    except ValueError:
        return replace(reply, text=_truncated_text(reply.text))
    if not isinstance(parsed, dict):
        return reply
    if "tool" in parsed:
        name = f"call_{fingerprint(len(request.messages), reply.text)[:8]}"
        call = ToolCall(name, parsed["tool"], replace_surrogates(_json(parsed.get("arguments", {}))))
        return replace(reply, text="", finish="tool_calls", tool_calls=(call,))
    text = parsed.get("reply", reply.text)
    return replace(reply, text=replace_surrogates(_json(text) if request.schema else str(text)))


def _truncated_text(text: str) -> str:
    """The text of a reply that was cut off. A cut tool call gives no text, so that no answer is read from it."""
    match = re.match(r'\s*\{\s*"reply"\s*:\s*("(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*)', text)
    return replace_surrogates(json.loads(f'{match[1]}"', strict=False)) if match else ""


def _plain_message(message: Message, names: dict[str, str]) -> Message:
    if message.role == "tool":
        return Message("user", f"Result of {names.get(message.tool_call_id or '', 'the tool')}: {message.content}")
    calls = [f'{{"tool": {_json(call.name)}, "arguments": {call.arguments}}}' for call in message.tool_calls]
    return Message(message.role, "\n".join(filter(None, [message.content, *calls])))


def _rebase_refs(schema: Any, root: str) -> Any:
    """Rewrite a schema's references so that they still hold after it is moved to `root`."""
    if isinstance(schema, list):
        return [_rebase_refs(item, root) for item in schema]
    if not isinstance(schema, dict):
        return schema
    moved = {name: _rebase_refs(value, root) for name, value in schema.items()}
    if isinstance(target := schema.get("$ref"), str) and target.startswith("#"):
        moved["$ref"] = root + target[1:]
    return moved


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
