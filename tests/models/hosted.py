"""Stand-ins for hosted reasoning models. Each refuses what its provider's documents, SDK or users say that it does.

Each calls `add` twice after every user message, and then answers. Its thinking holds the word "secret".
"""

import base64
import functools
import importlib
import itertools
import re

import pytest
from aiohttp import web
from pydantic import TypeAdapter

from tests.support.server import completion, error

ANSWER = "Answer: 4"
_COUNTS = {"input_tokens": 90, "output_tokens": 30}


@functools.cache
def _sdk_type(module, name):
    """Each SDK takes a second to import, which only the tests that use it should pay."""
    return TypeAdapter(getattr(importlib.import_module(module), name))


def _wants_tool(body, kinds):
    """`kinds` has a letter for each user message (u) and each tool result (t) so far."""
    return bool(body.get("tools")) and not "".join(kinds).endswith("tt")


def _tool_name(body):
    tool = body["tools"][0]
    return tool.get("name") or tool.get("function", {}).get("name") or tool["functionDeclarations"][0]["name"]


def _chat(body, thinking, call_id=None, **call_fields):
    messages = body["messages"]
    if not _wants_tool(body, [m["role"][0] for m in messages if m["role"] != "assistant"]):
        return completion(**{"text": ANSWER, **_COUNTS, **thinking})
    function = {"name": _tool_name(body), "arguments": '{"expression": "2+2"}'}
    call = {"id": call_id or f"call_{len(messages)}", "type": "function", "function": function, **call_fields}
    return completion(**{"text": "", **_COUNTS, "finish": "tool_calls", "tool_calls": [call], **thinking})


def _own_messages(body):
    return [(n, message) for n, message in enumerate(body["messages"]) if message["role"] == "assistant"]


def _unknown_field(body, *allowed):
    known = {"role", "content", "tool_calls", "tool_call_id", *allowed}
    for n, message in enumerate(body["messages"]):
        for name in message.keys() - known:
            return error(400, f"'messages.{n}' : property '{name}' is unsupported")
    return None


def deepseek(body):
    if body.get("tools") and any(not message.get("reasoning_content") for _, message in _own_messages(body)):
        return error(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    return _chat(body, {"reasoning_content": f"secret {len(body['messages'])}"})


def kimi(body):
    if body.get("temperature", 1) != 1:
        return error(400, "invalid temperature: only 1 is allowed for this model")
    for n, message in _own_messages(body):
        if "tool_calls" in message and not message.get("reasoning_content"):
            return error(400, f"thinking is enabled but reasoning_content is missing in assistant message at index {n}")
    size = len(body["messages"])
    return _chat(body, {"reasoning_content": f"secret {size}"}, f"functions.add:{size}")


def groq(body):
    refusal = _unknown_field(body, "reasoning")
    return _chat(body, {"reasoning": f"secret {len(body['messages'])}"}) if refusal is None else refusal


def openrouter(body):
    def details(n):
        return [{"type": "reasoning.encrypted", "data": f"secret {n}", "format": "google-gemini-v1", "index": 0}]

    if any(message.get("reasoning_details", details(n)) != details(n) for n, message in _own_messages(body)):
        return error(400, "Provider returned error", metadata={"raw": "Corrupted thought signature."})
    return _chat(body, {"reasoning": "A summary.", "reasoning_details": details(len(body["messages"]))})


def gemini_compatible(body):
    return _chat(body, {}, extra_content={"google": {"thought_signature": f"secret {len(body['messages'])}"}})


def mistral(body):
    roles = [message["role"] for message in body["messages"]]
    if ("tool", "user") in itertools.pairwise(roles):
        return error(400, "Unexpected role 'user' after role 'tool'", type="invalid_request_message_order")
    for call in (call for _, message in _own_messages(body) for call in message.get("tool_calls", ())):
        if not re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]):
            return error(400, f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9.")
    if (refusal := _unknown_field(body)) is not None:
        return refusal
    reply = _chat(body, {}, f"abcdef{len(roles):03}")
    message = reply["choices"][0]["message"]
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": f"secret {len(roles)}"}]}
    message["content"] = [thinking, {"type": "text", "text": message["content"]}]
    return reply


def openai(body):
    """A model that reasons by default, on both of its routes."""
    effort = body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")
    if "temperature" in body and effort != "none":
        return error(400, "Unsupported parameter: 'temperature' is not supported with this model.", param="temperature")
    if "messages" not in body:
        return _response(body)
    if "max_tokens" in body:
        return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.", param="max_tokens")
    if body.get("tools") and effort != "none":
        text = "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses."
        return error(400, text, param="reasoning_effort")
    return _chat(body, {})


def openai_pro(body):
    if "messages" in body:
        return error(404, "This model is only supported in v1/responses and not in v1/chat/completions.", param="model")
    return _response(body)


def _response(body):
    for name in body.keys() & {"seed", "max_tokens", "max_completion_tokens", "reasoning_effort", "response_format"}:
        return error(400, f"Unknown parameter: '{name}'.", param=name)
    items = body["input"]
    for tool in body.get("tools", ()):
        _sdk_type("openai.types.responses", "ToolParam").validate_python(tool)
    for n, item in enumerate(items):
        _sdk_type("openai.types.responses", "ResponseInputItemParam").validate_python(item)
        if item.get("type") == "reasoning" and not item.get("encrypted_content"):
            return error(404, f"Item with id '{item['id']}' not found. Items are not persisted when `store` is false.")
        if item.get("id", "").startswith(("fc_", "msg_")) and items[n - 1].get("type") != "reasoning":
            return error(400, f"Item '{item['id']}' was provided without its required 'reasoning' item.")
    n = len(items)
    output = [{"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": f"secret {n}"}]
    kinds = ["t" if "output" in item else "u" for item in items if "output" in item or item.get("role") == "user"]
    if _wants_tool(body, kinds):
        call = {"call_id": f"call_{n}", "name": _tool_name(body), "arguments": '{"expression": "2+2"}'}
        output.append({"type": "function_call", "id": f"fc_{n}", **call})
    else:
        content = [{"type": "output_text", "text": ANSWER, "annotations": []}]
        fields = {"role": "assistant", "status": "completed", "phase": "final_answer", "content": content}
        output.append({"type": "message", "id": f"msg_{n}", **fields})
    usage = {"input_tokens": 9, "output_tokens": 30, "total_tokens": 39}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 20}
    fixed = {"id": "r", "object": "response", "created_at": 0, "model": body["model"], "status": "completed"}
    response = fixed | {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "output": output}
    _sdk_type("openai.types.responses", "Response").validate_python(response | {"usage": usage})
    return response | {"usage": usage}


def _claude_thinking(n):
    return [
        {"type": "thinking", "thinking": "", "signature": f"secret {n}"},
        {"type": "redacted_thinking", "data": "hidden"},
        {"type": "thinking", "thinking": "More.", "signature": "second"},
    ]


def claude(body):
    thinks = body.get("thinking", {}).get("type") in ("enabled", "adaptive")
    if "temperature" in body and thinks:
        return error(400, "`temperature` may only be set to 1 when thinking is enabled.")
    if "temperature" in body and "top_p" in body:
        return error(400, "`temperature` and `top_p` cannot both be specified for this model. Please use only one.")
    for n, message in _own_messages(body):
        blocks = message["content"] if isinstance(message["content"], list) else []
        if any("thinking" in block["type"] for block in blocks) and blocks[:3] != _claude_thinking(n):
            return error(400, f"messages.{n}.content.0: Invalid `signature` in `thinking` block")
        if any(block.get("text") == "" for block in blocks):
            return error(400, "messages: text content blocks must be non-empty")
        if any(not re.fullmatch(r"[\w-]+", block.get("id", "x")) for block in blocks):
            return error(400, f"messages.{n}.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")
    n = len(body["messages"])
    kinds = ["u" if isinstance(m["content"], str) else "t" for m in body["messages"] if m["role"] == "user"]
    if calls := _wants_tool(body, kinds):
        call = {"type": "tool_use", "id": f"toolu_{n}", "name": _tool_name(body), "input": {"expression": "2+2"}}
        content = [{"type": "text", "text": ""}, call]
    else:
        content = [{"type": "text", "text": ANSWER}]
    reply = {"id": "m", "type": "message", "role": "assistant", "model": body.get("model", "claude")}
    reply["content"] = _claude_thinking(n) + content if thinks else content
    reply |= {"stop_reason": "tool_use" if calls else "end_turn", "usage": {"input_tokens": 9, "output_tokens": 30}}
    _sdk_type("anthropic.types", "Message").validate_python(reply)
    return reply


def stand_in_for_bedrock(server, monkeypatch):
    pytest.importorskip("boto3")
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", server.url.removesuffix("/v1"))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
        monkeypatch.setenv(name, "test")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def bedrock(body):
    def thinking(n):
        signed = {"reasoningText": {"text": "Hmm.", "signature": f"secret {n}"}}
        return [{"reasoningContent": signed}, {"reasoningContent": {"redactedContent": "/wA="}}]

    def refusal(text):
        return web.json_response({"message": text}, status=400, headers={"x-amzn-ErrorType": "ValidationException"})

    if body["additionalModelRequestFields"].get("thinking") != {"type": "adaptive"}:
        return refusal('"thinking.type.enabled" is not supported for this model.')
    kinds = []
    for n, message in enumerate(body["messages"]):
        first, last = message["content"][0], message["content"][-1]
        if "toolUse" in last and message["content"][:2] != thinking(n):
            return refusal("Expected `thinking` or `redacted_thinking`, but found `tool_use`.")
        if "toolResult" in first and not isinstance(first["toolResult"]["content"][0].get("json", {}), dict):
            return refusal("The format of the value at toolResult.content.0.json is invalid. Provide a json object.")
        kinds += ["t" if "toolResult" in first else "u"] if message["role"] == "user" else []
    n, calls = len(body["messages"]), _wants_tool(body["toolConfig"], kinds)
    block = {"toolUse": {"toolUseId": f"tooluse_{n}", "name": "add", "input": {}}} if calls else {"text": ANSWER}
    output = {"message": {"role": "assistant", "content": [*thinking(n), block]}}
    usage = {"inputTokens": 9, "outputTokens": 30, "totalTokens": 39}
    return {"output": output, "stopReason": "tool_use" if calls else "end_turn", "usage": usage}


def gemini_signature(n):
    return base64.b64encode(f"secret {n}".encode()).decode()


def gemini(body):
    contents = body["contents"]
    for n, content in enumerate(contents):
        for part in _sdk_type("google.genai.types", "Content").validate_python(content).parts:
            if part.function_call and not part.thought_signature:
                return error(400, "Function call is missing a thought_signature in functionCall parts.")
            # Google documents this value for calls that another model made.
            skipped = base64.urlsafe_b64decode("skip_thought_signature_validator")
            if part.thought_signature not in (None, skipped, f"secret {n}".encode()):
                return error(400, "Corrupted thought signature.")
    kinds = ["t" if "functionResponse" in c["parts"][0] else "u" for c in contents if c["role"] != "model"]
    call = _wants_tool(body, kinds) and {"functionCall": {"name": _tool_name(body), "args": {"expression": "2+2"}}}
    part = (call or {"text": ANSWER}) | {"thoughtSignature": gemini_signature(len(contents))}
    counts = {"promptTokenCount": 9, "candidatesTokenCount": 10, "thoughtsTokenCount": 20, "totalTokenCount": 39}
    content = {"role": "model", "parts": [{"text": "A summary.", "thought": True}, part]}
    return {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": counts}


def ollama(body):
    assert _unknown_field(body, "thinking", "tool_name") is None
    message = _chat(body, {"thinking": f"secret {len(body['messages'])}"})["choices"][0]["message"]
    return {"message": message, "done": True, "done_reason": "stop", "prompt_eval_count": 900, "eval_count": 30}
