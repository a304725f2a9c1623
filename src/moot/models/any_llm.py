"""A model behind an API of its own, such as Anthropic's or Gemini's, reached through any-llm."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from msgspec.structs import replace

from moot.models.backend import Backend, Forwarded
from moot.models.connection import CONNECT_SECONDS, Connection
from moot.models.faults import Fault, read_fault
from moot.models.keys import read_key
from moot.models.providers import OWN_WIRE, Provider
from moot.models.quirks import Quirks
from moot.models.usage import usage_of
from moot.models.wire import chat_body, chat_reply, decode
from moot.records.call import Reply, Request
from moot.util.errors import MootError, import_extra

_OPENAI_ROUTES = {"anthropic": "v1", "gemini": "v1beta/openai"}
_received: ContextVar[list[bytes]] = ContextVar("received")
"""The present call's raw reply, which holds counts that any-llm drops."""


class LibraryBackend(Backend):
    _http: Any = None
    _connection: Connection | None = None

    async def start(self) -> None:
        spec = self.spec
        any_llm = import_extra("any_llm", "providers")
        provider = OWN_WIRE.get(spec.provider, Provider(""))
        self.key_variable, key = read_key(spec, provider)
        self.place = spec.server or provider.url or spec.provider
        # The SDKs add the version themselves.
        root = re.sub(r"/v1(beta)?$", "", spec.server or provider.url)
        self._is_anthropic = "anthropic" in spec.provider
        self._quirks = Quirks(self.warn, refused=("seed",) if self._is_anthropic or spec.provider == "bedrock" else ())
        self.secrets.add(key)
        try:
            kind = any_llm.AnyLLM.get_provider_class(spec.provider)
            if not root:
                self.key_variable = spec.api_key_env or kind.ENV_API_KEY_NAME or "the cloud's credentials"
                self.secrets.add(os.environ.get(kind.ENV_API_KEY_NAME))
            self._library = any_llm.AnyLLM.create(
                spec.provider,
                # Given none, the library would take the provider's usual key from the environment.
                api_key=key or ("none" if root else None),
                api_base=root or None,
                unified_exceptions=True,
                **self._transport(),
            )
        except Exception as error:
            raise MootError(self.secrets.line(f"{spec.label} cannot be used: {error}")) from None
        if root:
            self._connection = Connection(f"{root}/{_OPENAI_ROUTES[spec.provider]}", key)

    def _transport(self) -> dict[str, Any]:
        """The SDKs' own HTTP clients retry unseen, and follow redirects with the key."""
        provider = self.spec.provider
        if provider == "bedrock":
            return {}
        httpx = import_extra("httpx2" if provider == "azureopenai" else "httpx", "providers")
        self._timeout = httpx.Timeout(None, connect=CONNECT_SECONDS)
        self._http = httpx.AsyncClient(
            follow_redirects=False,
            timeout=self._timeout,
            limits=httpx.Limits(max_connections=None),
            event_hooks={"request": [self._before], "response": [_after]},
        )
        if provider in ("gemini", "vertexai"):
            # The SDK's default version varies with its release, and Gemini's v1 lacks the preview models.
            version = {"api_version": "v1beta"} if provider == "gemini" else {}
            return {"http_options": {"httpx_async_client": self._http, **version}}
        return {"http_client": self._http, "max_retries": 0, "timeout": self.spec.timeout + 1}

    async def _before(self, request: Any) -> None:
        request.extensions["timeout"] = self._timeout.as_dict()
        if self.spec.base_url:
            # The SDK adds these for Anthropic's own host, and they may hold a key.
            for line in os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines():
                request.headers.pop(line.partition(":")[0].strip(), None)

    async def complete(self, request: Request, seed: int, slot: int) -> Reply:
        body = self._quirks.apply(self.spec.extra | chat_body(request, seed))
        for message in body["messages"]:
            if not message["content"].strip() and "tool_calls" not in message:
                # These APIs refuse an empty turn, which would lose the rest of a debate.
                message["content"] = "(empty)"
        raw: list[bytes] = []
        _received.set(raw)
        started = time.monotonic()
        try:
            completion = await self._library.acompletion(model=self.spec.name, **body)
        except Exception as error:
            raise self._quirks.learn(_fault_in(error, raw), body) from None
        reply = chat_reply(completion.model_dump(warnings=False), time.monotonic() - started)
        if reply is None:
            raise read_fault(200, {}, b"".join(raw))
        if self._is_anthropic and raw:
            return replace(reply, usage=usage_of("messages", decode(raw[-1])))
        return reply

    async def forward(self, path: str, body: dict[str, Any], headers: Mapping[str, str], slot: int) -> Forwarded:
        if self._connection is None:
            raise Fault.of_request(f"{self.spec.label} has no route that takes a request as it is.")
        return await self._connection.forward(path, body | {"model": self.spec.name}, headers)

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()
        if self._connection:
            await self._connection.close()


async def _after(response: Any) -> None:
    body = await response.aread()
    if response.status_code >= 300:
        raise read_fault(response.status_code, response.headers, body)
    _received.get([]).append(body)


def _fault_in(error: BaseException, raw: list[bytes]) -> Fault:
    for cause in _causes(error):
        if isinstance(cause, Fault):
            return cause
        kinds = {kind.__name__ for kind in type(cause).__mro__}
        if kinds & {"ConnectError", "ConnectTimeout", "EndpointConnectionError"}:
            return Fault("unreachable", str(cause) or "no connection")
        if kinds & {"TransportError", "HTTPClientError"}:
            return Fault("passing", f"the connection broke: {type(cause).__name__}")
        if isinstance(answer := getattr(cause, "response", None), dict) and "ResponseMetadata" in answer:
            return read_fault(answer["ResponseMetadata"].get("HTTPStatusCode", 500), {}, str(cause).encode())
    return read_fault(200, {}, raw[-1]) if raw else Fault("rejected", str(error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
