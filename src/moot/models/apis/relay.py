"""Getting a raw request to its model: as it is where the model's server has the route, and else by translation.

The meter uses a relay in place of the model's client, so this runs wherever the clients are.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from moot.models.apis.api import MALFORMED, Api, ApiError, Json, RawCompletion, present
from moot.models.apis.chat import CHAT, EMBEDDINGS, beyond_a_request
from moot.models.apis.messages import MESSAGES, anthropic_error
from moot.models.apis.responses import RESPONSES
from moot.models.client import Client
from moot.models.errors import TransportFailure
from moot.models.faults import Fault, read_fault
from moot.models.providers import CLOUDS, OPENAI_WIRE
from moot.models.sse import error_body
from moot.models.usage import usage_of
from moot.models.wire import chat_completion, chat_request, decode, encode
from moot.records.call import NO_USAGE, Message, RawReply, Reply, Request, Usage, total_usage
from moot.util.hashing import seeded_rng
from moot.util.text import replace_surrogates

APIS = {api.route: api for api in (CHAT, EMBEDDINGS, RESPONSES, MESSAGES)}

_OWN_ROUTES = {"anthropic": ("messages",), "gemini": ("embeddings",), "local": ("embeddings",)}
_NO_SUCH_ROUTE = (404, 405, 501)
_PICTURE = re.compile(r'"data:image/[^"]*"|"media_type":"image/\w+","data":"[^"]*"')
_ATTACHMENT = re.compile(r'"type":"(image|image_url|input_image|file|input_file|document)"')
_FOR_AN_ATTACHMENT = 50_000

_refused: WeakKeyDictionary[Client, set[object]] = WeakKeyDictionary()
"""The routes that each model's server lacks, and the fields of moot's that it refused in each shape of request."""


def error_of(api: Api | None, status: int, message: str, code: str | None = None) -> Json:
    return anthropic_error(status, message) if api is MESSAGES else error_body(status, message, code=code)


def most_written(api: Api, body: Json) -> int | None:
    """The request's own limit on each choice."""
    return max(present(body, *api.caps).values(), default=None)


class Relay:
    def __init__(self, client: Client) -> None:
        self._client = client

    def bound(self, request: Request) -> Usage:
        """Some models are asked once for each choice, so the prompt counts `n` times too."""
        assert request.raw
        text = request.raw.body
        body = decode(text.encode())
        schema = present(body, "tools", "functions", "response_format", "text", "output_config") or None
        unseen = " " * (_FOR_AN_ATTACHMENT * len(_ATTACHMENT.findall(text)))
        prompt = Message("user", _PICTURE.sub("", text) + unseen)
        one = self._client.bound(Request((prompt,), None, request.max_tokens or 1, schema))
        return total_usage([one] * (body.get("n") or 1))

    async def complete(
        self, request: Request, *, seed: int, priority: int = 0, on_sent: Callable[[], None] | None = None
    ) -> Reply:
        """What a server holds against the request is a reply too, with its status."""
        assert request.raw
        sending = _Sending(self._client, request, seed, priority, on_sent)
        reply = await sending.answer(APIS[request.raw.route], decode(request.raw.body.encode()))
        cost = self._client.price(reply.usage) if reply.usage.calls else 0.0
        return replace(reply, usage=replace(reply.usage, cost=cost))


@dataclass
class _Sending:
    client: Client
    request: Request
    seed: int
    priority: int
    on_sent: Callable[[], None] | None

    @property
    def refused(self) -> set[object]:
        return _refused.setdefault(self.client, set())

    async def answer(self, api: Api, body: Json) -> Reply:
        provider = self.client.spec.provider
        if api is CHAT:
            return await self._chat(body)
        lost: list[str] = []
        chat = api.to_chat(body, lost)
        may_have_route = provider in OPENAI_WIRE or api.route in _OWN_ROUTES.get(provider, ())
        if may_have_route and (lost or api.route not in self.refused):
            reply = await self._forward(api, body)
            if not (api.from_chat and reply.raw and reply.raw.status in _NO_SUCH_ROUTE):
                return reply
            self.refused.add(api.route)
        if lost or not api.from_chat:
            return self._cannot(api, lost)
        reply = await self._chat(chat)
        assert reply.raw
        try:
            if reply.raw.status != 200:
                said = read_fault(reply.raw.status, {}, reply.raw.body.encode()).said
                raise ApiError(reply.raw.status, said.partition(": ")[2])
            found = api.from_chat(
                body, RawCompletion(reply.text, reply.finish, reply.tool_calls), reply.usage, self._name
            )
        except ApiError as refusal:
            error = error_of(api, refusal.status, refusal.message)
            return reply if api is RESPONSES else replace(reply, raw=_raw(error, refusal.status))
        return replace(reply, raw=_raw(found | {"model": self.client.spec.name}))

    @property
    def _name(self) -> str:
        return seeded_rng(self.seed, self.request).randbytes(12).hex()

    def _cannot(self, api: Api, lost: list[str]) -> Reply:
        named = ", ".join(dict.fromkeys(lost))
        message = f"moot must translate this request for {self.client.spec.label}, and cannot carry over: {named}."
        return Reply("", NO_USAGE, raw=_raw(error_of(api, 400, message, "unsupported_parameter"), 400))

    async def _chat(self, body: Json) -> Reply:
        provider = self.client.spec.provider
        if provider in OPENAI_WIRE:
            return await self._forward(CHAT, body)
        if not (lost := beyond_a_request(body)):
            return await self._in_moots_terms(body)
        # The embedded engine's own route would drop the tools of a model whose template has none.
        if provider in ("python", *CLOUDS) or (provider == "local" and body.get("tools")):
            return self._cannot(CHAT, lost)
        return await self._forward(CHAT, body)

    async def _in_moots_terms(self, body: Json) -> Reply:
        request = chat_request(body, self.request.max_tokens or self.client.spec.max_tokens)
        request = replace(request, messages=self.request.messages, temperature=self.request.temperature)
        replies: list[Reply] = []
        for number in range(body.get("n") or 1):
            seed = seeded_rng(self.seed, number).getrandbits(31) if number else self.seed
            reply = await self.client.complete(request, seed=seed, priority=self.priority, on_sent=self.on_sent)
            if reply.finish == "overflow":
                error = error_body(400, "The prompt exceeds the model's window.", code="context_length_exceeded")
                return replace(reply, raw=_raw(error, 400))
            replies.append(reply)
        usage = replace(total_usage(reply.usage for reply in replies), calls=1)
        whole = replace(replies[0], usage=usage, seconds=sum(reply.seconds for reply in replies))
        choices = [chat_completion(reply, "")["choices"][0] | {"index": n} for n, reply in enumerate(replies)]
        found = chat_completion(whole, self.client.spec.name) | {"id": f"chatcmpl-{self._name}", "choices": choices}
        return replace(whole, raw=_raw(found))

    async def _forward(self, api: Api, body: Json) -> Reply:
        assert self.request.raw
        shape = api.route, frozenset(body)
        dropped: set[object] = set()
        while True:
            added = self._additions(api, body, lambda name: (shape, name) not in self.refused | dropped)
            sent = {name: value for name, value in body.items() if name != "seed" or api is not CHAT} | added
            received = await self.client.forward(
                api.route, sent, priority=self.priority, headers=self.request.raw.headers, on_sent=self.on_sent
            )
            if received.status < 300:
                # Only now is the blame proved: an error may just echo the request.
                self.refused.update(dropped)
                return self._read(api, received.body, received.seconds)
            fault = read_fault(received.status, {}, received.body)
            if not (blamed := _blamed(fault, added, api)):
                break
            dropped.update((shape, name) for name in blamed)
        raw = RawReply(received.status, received.body.decode(errors="replace"))
        if fault.kind in ("overflow", "filtered"):
            return Reply("", Usage(1), "overflow" if fault.kind == "overflow" else "refusal", raw=raw)
        return Reply("", NO_USAGE, raw=raw)

    def _additions(self, api: Api, body: Json, taken: Callable[[str], bool]) -> Json:
        """The study's settings where the team gave none, and a seed that keeps this draw apart from all others."""
        added: Json = {}
        if api is EMBEDDINGS:
            return added
        # Ollama ignores the limit's newer name.
        if most_written(api, body) is None or (api is CHAT and self.client.spec.is_ollama):
            added[next(filter(taken, api.caps))] = self.request.max_tokens
        if body.get("temperature") is None and self.request.temperature is not None and taken("temperature"):
            added["temperature"] = self.request.temperature
        if api is CHAT and taken("seed"):
            added["seed"] = self.seed
        return added

    def _read(self, api: Api, received: bytes, seconds: float) -> Reply:
        found = decode(received)
        try:
            first = next(iter(api.said(found)), RawCompletion(""))
        except MALFORMED:
            raise TransportFailure(
                f"{self.client.spec.label}: what came from /{api.route} is no reply of that API."
            ) from None
        usage = usage_of(api.route, found)
        if usage.output_tokens == 0 and (first.text or first.tool_calls):
            usage = replace(usage, output_tokens=None, reasoning_tokens=None)
        raw = RawReply(200, received.decode(errors="replace"))
        return Reply(replace_surrogates(first.text), usage, first.finish, "", first.tool_calls, seconds, raw)


def _blamed(fault: Fault, added: Json, api: Api) -> list[str]:
    """The fields of moot's own that a server refuses, and that the request can do without."""
    named = set(re.findall(r"\w+", f"{fault.param} {fault.said}")) if fault.kind == "rejected" else set()
    spare = ["seed", "temperature", *(["max_tokens"] if api is CHAT and "max_completion_tokens" in named else [])]
    return [name for name in spare if name in added and name in named]


def _raw(body: Json, status: int = 200) -> RawReply:
    return RawReply(status, encode(body).decode())
