"""What the proxy must know of each API that it serves. Chat completions are the form that all are read into."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from moot.records.call import Finish, ToolCall, Usage

Json = dict[str, Any]

MALFORMED = (LookupError, TypeError, AttributeError, ValueError)
"""What reading a body of the wrong shape raises."""


class ApiError(Exception):
    """A request that moot itself turns down."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.message, self.code = status, message, code


@dataclass(frozen=True)
class RawCompletion:
    """One choice in a reply."""

    text: str
    finish: Finish = "stop"
    tool_calls: tuple[ToolCall, ...] = ()


@dataclass(frozen=True)
class Api:
    route: str
    caps: tuple[str, ...]
    """The fields that limit a reply's length. The first is the one that moot sets."""
    to_chat: Callable[[Json, list[str]], Json]
    """A request as a chat request. What cannot be carried over is named in the list."""
    said: Callable[[Json], list[RawCompletion]]
    from_chat: Callable[[Json, RawCompletion, Usage, str], Json] | None = None
    """Given the request, a chat model's reply, its usage and a unique name: the reply in this API's form."""
    stream: Callable[[Json, Json], Iterator[bytes]] | None = None
    """Given the request and its whole reply: the events of a stream."""


def beyond(body: Json, understood: set[str], neutral: Mapping[str, tuple[object, ...]]) -> list[str]:
    """The fields that ask for something, other than those understood. `neutral` lists values that ask for nothing."""
    return [
        name
        for name, value in body.items()
        if name not in understood and value not in (None, [], {}, *neutral.get(name, ()))
    ]


def text_of(content: Any, lost: list[str]) -> str:
    """The text in a message's content, which is a string or a list of parts."""
    if content is None or isinstance(content, str):
        return content or ""
    lost += [f"{part.get('type')} content" for part in content if "text" not in part]
    return "\n".join(part["text"] for part in content if "text" in part)


def chat_tool(name: str, described: Json, parameters: Any) -> Json:
    function = {"name": name, "parameters": parameters or {"type": "object", "properties": {}}}
    return {"type": "function", "function": function | present(described, "description", "strict")}


def chat_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def present(body: Json, *names: str) -> Json:
    return {name: body[name] for name in names if body.get(name) is not None}
