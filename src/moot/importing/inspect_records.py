"""The parts of an Inspect AI log that moot reads. Other fields are passed over."""

from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from moot.records.call import Usage
from moot.util.errors import MootError

T = TypeVar("T")


class ChatMessage(Struct):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | list[dict[str, Any]]
    id: str | None = None
    tool_calls: list[dict[str, Any]] | None = None


class Tokens(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_cache_read: int | None = None
    input_tokens_cache_write: int | None = None
    reasoning_tokens: int | None = None
    total_cost: float | None = None

    def usage(self) -> Usage:
        """Inspect counts cached input apart, and writes zeros for a server that reported nothing."""
        read = self.input_tokens + (self.input_tokens_cache_read or 0) + (self.input_tokens_cache_write or 0)
        if not read and not self.output_tokens:
            return Usage(1, None, None, None, None, self.total_cost)
        return Usage(1, read, self.output_tokens, self.reasoning_tokens, self.input_tokens_cache_read, self.total_cost)


class Choice(Struct):
    message: ChatMessage
    stop_reason: str | None = None


class Output(Struct):
    model: str = ""
    choices: list[Choice] = []
    usage: Tokens | None = None
    time: float | None = None


class ModelEvent(Struct):
    model: str
    output: Output
    input: list[ChatMessage] = []
    input_refs: list[tuple[int, int]] | None = None
    """Ranges of the sample's pooled messages, in place of `input`."""
    error: str | None = None
    pending: bool | None = None


class Pooled(Struct):
    messages: list[ChatMessage] = []


class Sample(Struct):
    id: int | str
    input: str | list[ChatMessage]
    target: str | list[str]
    epoch: int = 1
    choices: list[str] | None = None
    output: Output | None = None
    scores: dict[str, dict[str, Any]] | None = None
    events: list[dict[str, Any]] = []
    events_data: Pooled | None = None
    attachments: dict[str, str] = {}
    model_usage: dict[str, Tokens] = {}
    error: dict[str, Any] | None = None


class Eval(Struct):
    task: str
    model: str


class Header(Struct):
    eval: Eval
    status: str = "started"


def checked(value: object, shape: type[T], place: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise MootError(f"{place} is not as Inspect writes it: {error}.") from None
