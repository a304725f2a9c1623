"""Parsing a server's error response into an `AttemptError`, whichever provider sent it."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec

from moot.models.errors import AttemptError, ErrorKind


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OVERFLOW = _any_of(
    r"context[_ ](length|window|size)[_ ]exceeded|exceed_context_size|maximum (context|prompt) length",
    r"(exceed|longer than|larger than|greater than|too (long|large) for).{0,60}(context|model length)",
    r"(prompt|input) is too long|input token count.{0,40}exceeds|reduce the length of the messages|request_too_large",
)
_QUOTA = _any_of(
    r"insufficient[_ ](quota|credits|balance)|credit[_ ]balance|(spend|usage)[_ ]limit|billing_hard_limit",
    r"quotaId\W+\w*PerDay|per-day|reached your specified",
)
_BAD_KEY = _any_of(r"api[_ ]key[_ ](not valid|invalid|expired)|(invalid|incorrect)[_ ]api[_ ]key")
_NO_MODEL = _any_of(
    r"model_not_found|(invalid|unknown|no such) model|not a valid model|model\W+\S+\s(does not exist|not found)"
)
_CONTENT_FILTER = _any_of(r"content_filter|content[_ ](management )?policy|moderation|flagged")
_CHAT_TEMPLATE = _any_of(r"roles must alternate|system role.{0,20}not supported|only user and assistant roles")


def parse_http_error(status: int, headers: Mapping[str, str], body: bytes) -> AttemptError:
    """Classify an error response, or an error that came with HTTP 200."""
    if 300 <= status < 400:
        target = headers.get("location", "").partition("?")[0].rpartition("@")[2]
        return AttemptError(
            "fatal", f"the server redirects to {target}; if you trust that address, make it the base_url"
        )
    error = _error_object(body)
    text = body[:8000].decode(errors="replace")
    message = str(error.get("message") or error.get("detail") or re.sub(r"<[^>]*>", " ", text))
    if status == 200:
        message = message if error.get("message") else f"not a chat completion: {text[:200]}"
        code = str(error.get("code"))
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 429 if "rate_limit" in str(error) else 200
    wait = _retry_after(headers, text)
    # Only the error is searched: a partial reply beside it could hold any words.
    kind = _classify(status, json.dumps(error) if error or status == 200 else text, wait)
    should_retry = headers.get("x-should-retry")
    if (should_retry, kind) in (("true", "rejected"), ("false", "transient")):
        kind = "transient" if should_retry == "true" else "rejected"
    param = str(error.get("param") or "")
    return AttemptError(kind, f"HTTP {status}: {message}", status=status, wait=wait, param=param, body=body)


def _classify(status: int, text: str, wait: float | None) -> ErrorKind:
    if status == 402:
        return "quota" if wait is None else "busy"
    if _QUOTA.search(text):
        return "quota"
    if status == 429:
        # One request larger than the limit for a whole minute can never succeed.
        return "rejected" if "Request too large" in text else "busy"
    if status == 401 or _BAD_KEY.search(text):
        return "bad_key"
    if status == 413 or _OVERFLOW.search(text):
        return "overflow"
    if status in (400, 403) and _CONTENT_FILTER.search(text):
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
    error = decoded.get("error") or ({} if "choices" in decoded or "content" in decoded else decoded)
    return error if isinstance(error, dict) else {"message": error}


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
