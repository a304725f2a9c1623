"""Replies in the shapes that each service is documented or reported to give."""

import msgspec
import pytest

from moot.models.http_errors import parse_http_error
from moot.models.openai_format import parse_chat_completion
from tests.models.helpers import ask, in_turn
from tests.support.server import completion

BILLING = "You exceeded your current quota, please check your plan and billing details."
BY_THE_MINUTE = [{"violations": [{"quotaId": "GenerateRequestsPerMinutePerProjectPerModel"}]}]
TOO_LARGE = "Request too large for model `m` on tokens per minute (TPM): Limit {}, Requested {}, please reduce it."
SPENT_OUTPUT = "Could not finish the message because max_tokens or model output limit was reached."
SPENT = (
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
)


def error(message="No.", **fields):
    return {"error": {"message": message, **fields}}


def part_way(**fields):
    return {"choices": [{"message": {"content": "The ans"}, "finish_reason": "error", **error(**fields)}]}


ERRORS = {
    **{f"openai {code}": (429, error(code=code), "quota") for code in SPENT},
    "openai slow down": (429, error(code="slow_down"), "busy"),
    "openai conflict": (409, error(), "transient"),
    "openai more than a minute's tokens": (429, error("Request too large for this model"), "over_limit"),
    "groq more than a minute's tokens": (413, error(TOO_LARGE.format(6000, 6294)), "over_limit"),
    "groq within a minute's tokens": (413, error(TOO_LARGE.format("12,000, Used 9000", 6294)), "busy"),
    "a rate limit as a 400": (400, error("Reduce the length of the messages.", code="rate_limit_exceeded"), "busy"),
    "a prompt about rate limits": (400, error("Bad input: 'what is a rate limit?'"), "rejected"),
    "openai spent output": (400, error(SPENT_OUTPUT), "cut_off"),
    "groq spent output": (400, error(failed_generation="max completion tokens reached before generating"), "cut_off"),
    "groq tool call": (400, error(code="tool_use_failed", failed_generation="Invalid API key"), "malformed"),
    "groq json": (400, error(code="json_validate_failed"), "malformed"),
    "ollama tool call": (500, {"error": "error parsing tool call: raw='usage limit'"}, "malformed"),
    "llamacpp tool call": (500, error("Failed to parse input at pos 13: x"), "malformed"),
    "bedrock tool call": (424, {"message": "Model produced invalid sequence as part of ToolUse."}, "malformed"),
    "openrouter tool call": (
        200,
        {"choices": [{"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}]},
        "malformed",
    ),
    "anthropic filter": (400, error("Output blocked by content filtering policy"), "filtered"),
    "alibaba filter": (400, error(code="data_inspection_failed"), "filtered"),
    "anthropic own limit": (400, error("You have reached your specified API usage limits."), "quota"),
    "anthropic rate": (429, error(type="rate_limit_error"), "busy"),
    "anthropic too large": (413, error(type="request_too_large"), "overflow"),
    "gemini rate": (429, [error(BILLING, status="RESOURCE_EXHAUSTED", details=BY_THE_MINUTE)], "busy"),
    "gemini overload": (503, [error("The model is overloaded.")], "busy"),
    "openrouter credit": (402, error(code=402), "quota"),
    "openrouter moderation": (403, error("Your input was flagged.", code=403), "filtered"),
    "openrouter daily cap": (429, error("Rate limit exceeded: free-models-per-day", code=429), "quota"),
    "openrouter no provider": (503, error("No provider meets your requirements.", code=503), "transient"),
    "openrouter upstream part-way": (200, part_way(code=502), "transient"),
    "openrouter rate part-way": (200, part_way(code=429, metadata={"error_type": "rate_limit_exceeded"}), "busy"),
    "vllm old form": (400, {"object": "error", "message": "The maximum context length is 8.", "code": 400}, "overflow"),
    "llamacpp template": (500, error("Conversation roles must alternate", code=500), "rejected"),
    "ollama queue": (503, {"error": "server busy, please try again. maximum pending requests exceeded"}, "busy"),
    "ollama part-way": (200, {"error": "an error was encountered while running the model"}, "transient"),
}


@pytest.mark.parametrize(("status", "body", "kind"), ERRORS.values(), ids=ERRORS)
def test_each_error_is_classified(status, body, kind):
    assert parse_chat_completion(body, 0.0) is None
    assert parse_http_error(status, {}, msgspec.json.encode(body)).kind == kind


def test_a_server_may_forbid_a_retry():
    assert parse_http_error(500, {"x-should-retry": "false"}, b"").kind == "rejected"


async def test_a_reply_that_vllm_aborted_is_asked_for_again(serve):
    assert (await ask(serve(in_turn(completion("The ans", finish="abort"), "four"))[1])).text == "four"


THOUGHT_ONLY = {"choices": [{"finish_reason": "length"}], "usage": {"prompt_tokens": 9, "total_tokens": 109}}
REPLIES = {
    "gemini thinks up to the cap": (THOUGHT_ONLY, ("", "", "length", 100, 0)),
    "openai thinks up to the cap": (completion(None, finish="length", output_tokens=50), ("", "", "length", 50, 0)),
    "vllm reasoning": (completion("4", reasoning="hm"), ("4", "hm", "stop", 1, 0)),
    "ollama no finish": (completion("", finish=None), ("", "", "stop", 1, 0)),
    "old llamacpp cache": (completion("4", input_tokens=9) | {"timings": {"cache_n": 6}}, ("4", "", "stop", 1, 6)),
}


@pytest.mark.parametrize(("body", "expected"), REPLIES.values(), ids=REPLIES)
def test_each_reply_is_parsed(body, expected):
    reply = parse_chat_completion(body, 0.0)
    assert (reply.text, reply.reasoning, reply.finish, reply.usage.output_tokens, reply.usage.cached_tokens) == expected
