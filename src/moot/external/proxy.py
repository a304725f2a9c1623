"""The proxy's HTTP side. One server serves all the runs of a study, and a run's key says whose call it is."""

import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from moot.external.metering import RunMeter
from moot.models.apis.api import Api, ApiError, Json
from moot.models.apis.relay import APIS, error_of
from moot.models.faults import read_fault
from moot.models.sse import EVENT_STREAM
from moot.models.wire import decode, encode

_LARGEST_REQUEST = 64 * 2**20
_FEATURE_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")
# moot has already retried whatever could be.
_FINAL = {"x-should-retry": "false"}


class Proxy:
    def __init__(self) -> None:
        self.url = ""
        """With its /v1."""
        self._lines: dict[str, RunMeter] = {}
        app = web.Application(client_max_size=_LARGEST_REQUEST)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)

    async def start(self) -> None:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def close(self) -> None:
        await self._runner.cleanup()

    @asynccontextmanager
    async def admit(self, line: RunMeter) -> AsyncIterator[str]:
        """A key that opens this line and no other, for as long as the run lasts."""
        key = f"moot-{secrets.token_hex(24)}"
        self._lines[key] = line
        try:
            yield key
        finally:
            del self._lines[key]
            await line.abandon()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        # Anthropic's clients add a /v1 of their own.
        route = re.sub(r"^(/+v1)*/+", "", request.path).rstrip("/")
        api = APIS.get(route)
        given = (request.headers.get("Authorization", "").partition(" ")[2], request.headers.get("x-api-key", ""))
        line = next((self._lines[key] for key in given if key in self._lines), None)
        try:
            if line is None:
                raise ApiError(401, "This is not the key that moot gave to a run that is under way.", "invalid_api_key")
            if request.method == "GET" and route == "models":
                listed = [{"id": name, "object": "model", "created": 0, "owned_by": "moot"} for name in line.names]
                return _json({"object": "list", "data": listed})
            if api is None or request.method != "POST":
                raise ApiError(404, f"moot does not serve {request.method} /{route:.100}. It has: {', '.join(APIS)}.")
            return await self._answer(request, api, line)
        except ApiError as refusal:
            if line and not line.over.is_set():
                line.refusals.append(refusal.message)
            return _json(error_of(api, refusal.status, refusal.message, refusal.code), refusal.status)

    async def _answer(self, request: web.Request, api: Api, line: RunMeter) -> web.StreamResponse:
        try:
            body = decode(await request.read())
        except web.HTTPRequestEntityTooLarge:
            raise ApiError(413, f"A request may hold {_LARGEST_REQUEST // 2**20} MB at most.") from None
        except ConnectionError:
            body = None
        if not isinstance(body, dict):
            raise ApiError(400, "The body should be a JSON object.")
        headers = {name: request.headers[name] for name in _FEATURE_HEADERS if name in request.headers}
        raw = (await line.call(api, body, headers)).raw
        assert raw
        received = raw.body.encode()
        if raw.status != 200:
            line.refusals.append(read_fault(raw.status, {}, received).said)
        elif body.get("stream") and api.stream:
            events = b"".join(api.stream(body, decode(received)))
            return web.Response(body=events, content_type=EVENT_STREAM, headers={"Cache-Control": "no-cache"})
        return web.Response(body=received, status=raw.status, content_type="application/json", headers=_FINAL)


def _json(body: Json, status: int = 200) -> web.Response:
    return web.Response(body=encode(body), status=status, content_type="application/json", headers=_FINAL)
