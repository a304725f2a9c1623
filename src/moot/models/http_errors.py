"""Parsing a server's error response into an `AttemptError`, whichever provider sent it."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec

from moot.models.errors import MODEL_FAILURES, AttemptError, ErrorKind
from moot.models.openai_format import decode_json
from moot.models.usage import parse_usage
from moot.records.call import Reply, Usage


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OVERFLOW = _any_of(
    r"context[_ ](length|window|size)[_ ]exceeded|exceed_context_size|maximum (context|prompt) length",
    r"(exceed|longer than|larger than|greater than|too (long|large) for).{0,60}(context|model length)",
    r"(prompt|input) is too long|input token count.{0,40}exceeds|reduce the length of the messages|request_too_large",
)
_SHARED_WINDOW_FULL = _any_of(r"Context size has been exceeded")
"""llama-server's slots share one window. Prompts that each fit can fill it together, and then all of them fail."""
_QUOTA = _any_of(
    r"insufficient[_ ](quota|credits|balance)|credit[_ ]balance|(spend|usage)[_ ]limit|billing_hard_limit",
    r"quotaId\W+\w*PerDay|per-day|reached your specified",
)
_BAD_KEY = _any_of(r"api[_ ]key[_ ](not valid|invalid|expired)|(invalid|incorrect)[_ ]api[_ ]key")
_NO_MODEL = _any_of(
    r"model_not_found|(invalid|unknown|no such) model|not a valid model|model\W+\S+\s(does not exist|not found)"
)
_CONTENT_FILTER = _any_of(
    r"content[_ ]filter|content[_ ](management )?policy|moderation|flagged",
    r"data_?inspection_?failed|inappropriate content",
)
_RATE_LIMIT = _any_of(r"rate[_ ]?limit|tokens?[_ -]per[_ -](min|hour|day)|\b[IO]?TP[MHD]\b")
_LIMIT_AND_REQUESTED = re.compile(r"Limit:? (\d[\d,]*).{0,40}?Requested:? ~?(\d[\d,]*)", re.IGNORECASE)
_SPENT_OUTPUT = _any_of(r"could not finish the message because max_tokens|^max completion tokens reached")
_MALFORMED_CODES = ("tool_use_failed", "json_validate_failed", "output_parse_failed")
_MALFORMED = _any_of(
    r"error parsing tool call|failed to parse input at pos|model produced invalid (content|sequence)",
    r"failed_generation",  # Groq's error, quoted by a gateway
)
_MALFORMED_FINISH = re.compile(rb'finish_?reason":\s*"[^"]*MALFORMED_FUNCTION_CALL', re.IGNORECASE)
_CHAT_TEMPLATE = _any_of(r"roles must alternate|system role.{0,20}not supported|only user and assistant roles")
_NO_IMAGES = _any_of(r"image input is not supported|missing data required for image input|that support image input")
"""llama-server and Ollama say this with HTTP 500, and OpenRouter with 404. The model still takes text."""


def parse_http_error(status: int, headers: Mapping[str, str], body: bytes) -> AttemptError:
    """Classify an error response, or an error that came with HTTP 200."""
    if 300 <= status < 400:
        target = headers.get("location", "").partition("?")[0].rpartition("@")[2]
        return AttemptError(
            "fatal", f"the server redirects to {target}; if you trust that address, make it the base_url"
        )
    error = _without_echoes(_error_object(body))
    text = body[:8000].decode(errors="replace")
    message = str(error.get("message") or error.get("detail") or re.sub(r"<[^>]*>", " ", text))
    if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw") and status != 200:
        # OpenRouter's own message says only that the provider failed.
        message += f": {str(metadata['raw'])[:2000]}"
    if status == 200:
        message = message if error.get("message") else f"not a chat completion: {text[:200]}"
        code = str(error.get("code"))
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 429 if "rate_limit" in str(error) else 200
    wait = _retry_after(headers, text)
    # Only the error is searched: a partial reply beside it could hold any words.
    searched = json.dumps(error) if error or status == 200 else text
    kind = _model_failure(error, message, body) or _classify(
        status, searched, f"{error.get('code')} {error.get('type')}", wait
    )
    should_retry = headers.get("x-should-retry")
    if (should_retry, kind) in (("true", "rejected"), ("false", "transient")):
        kind = "transient" if should_retry == "true" else "rejected"
    param = str(error.get("param") or "")
    return AttemptError(kind, f"HTTP {status}: {message}", status=status, wait=wait, param=param, body=body)


def no_answer_reply(error: AttemptError, route: str = "chat/completions") -> Reply:
    """The reply that an error of one of the `NO_ANSWER_KINDS` stands for. Only an overflow is known to be free."""
    if error.kind == "overflow":
        return Reply("", Usage(1), "overflow")
    body = decode_json(error.body)
    return Reply("", parse_usage(route, body if isinstance(body, dict) else {}), MODEL_FAILURES[error.kind])


def _model_failure(error: dict[str, Any], message: str, body: bytes) -> ErrorKind | None:
    """These errors may quote the model, whose words must not be searched for any other kind."""
    if _SPENT_OUTPUT.search(message) or _SPENT_OUTPUT.match(str(error.get("failed_generation"))):
        return "cut_off"
    is_malformed = error.get("code") in _MALFORMED_CODES or "failed_generation" in error or _MALFORMED.search(message)
    return "malformed" if is_malformed or _MALFORMED_FINISH.search(body) else None


def _exceeds_limit_alone(text: str) -> bool:
    if counts := _LIMIT_AND_REQUESTED.search(text):
        limit, requested = (int(count.replace(",", "")) for count in counts.groups())
        return requested > limit
    return "request too large" in text.lower()


def _classify(status: int, text: str, codes: str, wait: float | None) -> ErrorKind:
    if status == 402:
        return "quota" if wait is None else "busy"
    if _QUOTA.search(text):
        return "quota"
    # With any other status only the codes count, since the message may echo the prompt.
    if status == 429 or _RATE_LIMIT.search(text if status == 413 else codes):
        return "over_limit" if _exceeds_limit_alone(text) else "busy"
    if status == 401 or _BAD_KEY.search(text):
        return "bad_key"
    if status in (404, 500) and _NO_IMAGES.search(text):
        return "rejected"
    if status == 500 and _SHARED_WINDOW_FULL.search(text):
        return "busy"
    if status == 413 or _OVERFLOW.search(text):
        return "overflow"
    if status in (200, 400, 403, 422, 451) and _CONTENT_FILTER.search(text):
        return "filtered"
    if status in (404, 405) or (status < 500 and _NO_MODEL.search(text)):
        return "not_found"
    if status in (403, 407):
        return "bad_key"
    if status == 529 or (status == 503 and (wait is not None or re.search("(?i)loading|overloaded|busy", text))):
        return "busy"
    if status == 501 or _CHAT_TEMPLATE.search(text):
        return "rejected"
    return "transient" if status in (200, 408, 409, 425) or status >= 500 else "rejected"


def _error_object(body: bytes) -> dict[str, Any]:
    try:
        decoded = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return {}
    if isinstance(decoded, list) and decoded:
        decoded = decoded[0]
    if not isinstance(decoded, dict):
        return {}
    choices = decoded.get("choices")
    if not decoded.get("error") and isinstance(choices, list) and choices and isinstance(choices[0], dict):
        return error if isinstance(error := choices[0].get("error"), dict) else {}
    error = decoded.get("error") or ({} if decoded.keys() & {"choices", "content", "output", "candidates"} else decoded)
    return error if isinstance(error, dict) else {"message": error}


def _without_echoes(value: Any, depth: int = 4) -> Any:
    """An error without the fields that quote the request, whose words say nothing of what went wrong."""
    if depth and isinstance(value, list):
        return [_without_echoes(item, depth - 1) for item in value]
    if depth and isinstance(value, dict):
        return {k: _without_echoes(v, depth - 1) for k, v in value.items() if k not in ("input", "flagged_input")}
    return value


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "").strip()
        if re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value) * scale
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except ValueError:
        delay = re.search(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', text)
        return float(delay[1]) if delay else None
