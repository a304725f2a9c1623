"""Adapting requests to a server: learning which parts it refuses, and leaving them out or rewriting them."""

import json
import re
from collections.abc import Callable
from typing import Any

from moot.models.errors import AttemptError

_MAX_TOKENS_FIELDS = ("max_tokens", "max_completion_tokens")
_REFUSAL = re.compile(
    r"unsupported|not support|n't support|not (allowed|permitted|available|implemented)|unavailable|unknown|"
    r"unrecogni[sz]ed|unexpected|deprecated|extra_forbidden|only the default|only be set",
    re.IGNORECASE,
)
_SCHEMA = re.compile(r"response_format|json_schema|output_config|output_format|structured output|grammar|schema", re.I)
_SYSTEM = re.compile(r"system.{0,30}not (supported|allowed)|not support.{0,20}system|only user and assistant", re.I)

_WARNINGS = {
    "seed": "the server refuses a seed, so none is sent. Stored replies still replay.",
    "temperature": "the server refuses this temperature, so none is sent and the model samples at its own default.",
    "json_schema": "the server refuses a JSON schema, so the schema goes in the prompt instead.",
    "system": "the model takes no system message, so its text opens the first user message.",
    "alternation": "the model needs roles to alternate, so neighbouring messages of one role are joined.",
}


class RequestAdapter:
    def __init__(self, warn: Callable[[str, str], None], *, refused: tuple[str, ...] = ()) -> None:
        self._warn = warn
        self._refused = set(refused)
        self._refused_schemas: list[Any] = []

    def apply(self, body: dict[str, Any]) -> dict[str, Any]:
        refused = self._refused
        if "max_tokens" in refused and "max_completion_tokens" not in refused:
            body["max_completion_tokens"] = body.pop("max_tokens")
        for name in ("seed", "temperature"):
            if name in refused:
                body.pop(name, None)
        if body.get("response_format") in self._refused_schemas:
            schema = json.dumps(body.pop("response_format")["json_schema"]["schema"], ensure_ascii=False)
            instruction = {"role": "user", "content": f"Reply with JSON alone, following this schema:\n{schema}"}
            body["messages"] = [*body["messages"][:-1], *_merge_same_role([body["messages"][-1], instruction])]
        if "system" in refused:
            body["messages"] = [{**m, "role": "user"} if m["role"] == "system" else m for m in body["messages"]]
        if "system" in refused or "alternation" in refused:
            body["messages"] = _merge_same_role(body["messages"])
        return body

    def learn(self, error: AttemptError, sent: dict[str, Any]) -> AttemptError:
        """Return the error to raise. Its kind is `adapted` if it names a part of `sent` that `apply` now changes."""
        if error.kind not in ("rejected", "bad_key", "not_found") or error.status == 401:
            return error
        part = _refused_part(error, sent)
        if part is None or (part == "max_tokens" and "max_completion_tokens" in self._refused):
            return error
        self._refused.add(part)
        if part == "json_schema" and sent["response_format"] not in self._refused_schemas:
            # Only this schema: a server may take others, and what is sent must not depend on which came first.
            self._refused_schemas.append(sent["response_format"])
        if warning := _WARNINGS.get(part):
            self._warn(part, warning)
        return AttemptError("adapted", error.message)


def _refused_part(error: AttemptError, sent: dict[str, Any]) -> str | None:
    text = f"{error.param} {error.message}"
    if _REFUSAL.search(text) or b"unsupported_" in error.body:
        positions = [(text.find(name), name) for name in (*_MAX_TOKENS_FIELDS, "seed", "temperature") if name in sent]
        if mentioned := [(position, name) for position, name in positions if re.search(rf"\b{name}\b", text)]:
            return min(mentioned)[1]
    if error.kind != "rejected":
        return None
    if "json_schema" in sent.get("response_format", ()) and _SCHEMA.search(text):
        return "json_schema"
    messages = sent["messages"]
    if "alternate" in text and len(_merge_same_role(messages)) < len(messages):
        return "alternation"
    if ("alternate" in text or _SYSTEM.search(text)) and any(message["role"] == "system" for message in messages):
        return "system"
    return None


def _merge_same_role(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    merged: list[dict[str, Any]] = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"] and len(merged[-1]) == len(message) == 2:
            merged[-1] = {"role": message["role"], "content": f"{merged[-1]['content']}\n\n{message['content']}"}
        else:
            merged.append(message)
    return merged
