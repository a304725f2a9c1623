"""Ollama's own chat route. Its OpenAI route cannot set the context window, and silently cuts long prompts."""

from typing import Any

from moot.models.openai_format import decode_json

ROUTE = "../api/chat"
DEFAULT_WINDOW = 16384
_TOP_LEVEL_FIELDS = ("model", "tools", "think", "keep_alive", "format")


def to_native_body(body: dict[str, Any], window: int | None) -> dict[str, Any]:
    """Convert an OpenAI chat body to Ollama's, which keeps most fields under `options`."""
    options = dict(body)
    native = {name: options.pop(name) for name in _TOP_LEVEL_FIELDS if name in options}
    messages = options.pop("messages")
    names = {call["id"]: call["function"]["name"] for message in messages for call in message.get("tool_calls", ())}
    native["messages"] = [_native_message(message, names) for message in messages]
    if response_format := options.pop("response_format", None):
        native["format"] = response_format["json_schema"]["schema"] if "json_schema" in response_format else "json"
    if effort := options.pop("reasoning_effort", None):
        native["think"] = False if effort == "none" else effort
    max_tokens = options.pop("max_tokens")
    user_options = options.pop("options", None) or {}
    native["options"] = {"num_ctx": window or DEFAULT_WINDOW, **user_options, **options, "num_predict": max_tokens}
    return native | {"stream": False, "truncate": False, "shift": False}


def _native_message(message: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    if isinstance(parts := message["content"], list):
        images = [part["image_url"]["url"].partition(",")[2] for part in parts if "image_url" in part]
        return message | {"content": "\n\n".join(part["text"] for part in parts if "text" in part), "images": images}
    if "tool_call_id" in message:
        return message | {"tool_name": names.get(message["tool_call_id"], "")}
    if "reasoning" in message:
        message = {"thinking" if name == "reasoning" else name: value for name, value in message.items()}
    if "tool_calls" not in message:
        return message
    calls = []
    for call in message["tool_calls"]:
        arguments = decode_json(call["function"]["arguments"].encode())
        function = call["function"] | {"arguments": arguments if isinstance(arguments, dict) else {}}
        calls.append({"id": call["id"], "function": function})
    return message | {"tool_calls": calls}


def from_native_reply(native: Any) -> Any:
    """Convert Ollama's reply to an OpenAI chat completion. Anything else is returned as it is."""
    if not isinstance(native, dict) or not isinstance(native.get("message"), dict) or native.get("error"):
        return native
    reason = "error" if native.get("done") is False else native.get("done_reason")
    message = native["message"] | {"reasoning": native["message"].get("thinking")}
    usage = {"prompt_tokens": native.get("prompt_eval_count"), "completion_tokens": native.get("eval_count")}
    return {"choices": [{"message": message, "finish_reason": reason}], "usage": usage, "model": native.get("model")}
