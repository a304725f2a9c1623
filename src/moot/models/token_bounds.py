"""Upper and lower bounds on a prompt's tokens that hold for any tokenizer."""

import unicodedata

import msgspec

from moot.records.call import Request

_MESSAGE_OVERHEAD = 8
_TEMPLATE_OVERHEAD = 96
"""A chat template may add a date, or a system prompt of its own."""
_TOOLS_OVERHEAD = 800
"""Providers explain tools and schemas to the model in a hidden prompt."""


def max_prompt_tokens(request: Request) -> int:
    """An upper bound on the prompt's tokens. No tokenizer makes more than one token of a byte."""
    tokens = _TEMPLATE_OVERHEAD
    for message in request.messages:
        tokens += _MESSAGE_OVERHEAD + _max_bytes(message.content)
        if message.tool_calls or message.tool_call_id:
            tokens += 64 + 2 * len(msgspec.json.encode((message.tool_calls, message.tool_call_id)))
    if request.tools or request.schema:
        # Templates print these indented.
        tokens += _TOOLS_OVERHEAD + 2 * len(msgspec.json.encode((request.tools, request.schema)))
    return tokens


def _max_bytes(text: str) -> int:
    if text.isascii():
        return len(text)
    # Some tokenizers normalise first, which can lengthen a text.
    return max(len(form.encode(errors="surrogatepass")) for form in (text, unicodedata.normalize("NFKC", text)))


def min_prompt_tokens(request: Request) -> int:
    """A lower bound on the prompt's tokens: one for each word, less earlier thinking, which templates may drop."""
    texts = (message.content.rpartition("</think>")[2] for message in request.messages)
    return sum(min(len(text.split()), len(text) // 4) for text in texts)
