"""Refusing a model on llama-server whose chat template has no tools. That server drops them without a word."""

import asyncio
import re
from collections.abc import Awaitable, Callable

from moot.models.backend import HttpResponse
from moot.models.connection import HttpConnection
from moot.models.errors import AttemptError
from moot.models.openai_format import decode_json
from moot.models.spec import ModelSpec

# A gateway replaces the Server header, but passes these on.
_REPLY_MARKS = re.compile(rb'"system_fingerprint":\s*"b\d+-|"timings":\s*\{')
_NO_TOOLS = (
    "its chat template has no tools, so llama-server would drop them unseen. "
    "Start the server with a --chat-template-file that has tools, or choose another model"
)


class ToolSupport:
    """Asks `/props` once, and only of a server that is known to be llama-server."""

    def __init__(self, spec: ModelSpec, connection: HttpConnection) -> None:
        self._spec, self._connection = spec, connection
        self._supported: bool | None = None
        self._asking = asyncio.Lock()

    async def send(self, post: Callable[[], Awaitable[HttpResponse]]) -> HttpResponse:
        """Post a request that has tools. If only its reply shows what the server is, the reply is checked instead."""
        if self._is_named:
            await self._check(server_is_up=False)
        response = await post()
        if self._is_named or (_REPLY_MARKS.search(response.body) and b'"fp_ollama"' not in response.body):
            await self._check(server_is_up=True)
        return response

    @property
    def _is_named(self) -> bool:
        return self._spec.provider == "llamacpp" or self._connection.server_header == "llama.cpp"

    async def _check(self, *, server_is_up: bool) -> None:
        async with self._asking:
            if self._supported is None:
                try:
                    # A server with several models needs the name, and any other ignores it.
                    response = await self._connection.get("../props", {"model": self._spec.name})
                    self._supported = _supports_tools(decode_json(response.body))
                except AttemptError:
                    # A server that is still loading is asked again. One that hides the route cannot be checked.
                    self._supported = server_is_up or None
        if self._supported is False:
            raise AttemptError("fatal", _NO_TOOLS)


def _supports_tools(props: object) -> bool:
    """Builds that list no capabilities put the tools in the prompt themselves, or refuse the request."""
    caps = props.get("chat_template_caps") if isinstance(props, dict) else None
    return not isinstance(caps, dict) or False not in (caps.get("supports_tools"), caps.get("supports_tool_calls"))
