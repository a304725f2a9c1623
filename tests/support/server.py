"""A loopback OpenAI-compatible server, in a thread of its own."""

import asyncio
import inspect
import os
import threading
import zlib

import msgspec
from aiohttp import web


def count_tokens(messages):
    """The server's tokens are words."""
    return sum(len(str(message.get("content") or "").split()) for message in messages)


def completion(text, *, input_tokens=1, output_tokens=1, finish="stop", model="test", **message):
    """The body of a chat completion. Further keywords go into its message."""
    return {
        "id": "chatcmpl-test",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [
            {"index": 0, "message": {"role": "assistant", "content": text, **message}, "finish_reason": finish}
        ],
        "usage": {
            "prompt_tokens": input_tokens,
            "completion_tokens": output_tokens,
            "total_tokens": input_tokens + output_tokens,
        },
    }


def error(status, message, *, headers=None, **fields):
    """An error reply in OpenAI's form."""
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


def _ports():
    """The ports to try, which are the same on every run of a test file.

    A model's address is part of its calls' keys, and so of their seeds. The system assigns higher ports.
    """
    file = os.environ.get("PYTEST_CURRENT_TEST", "").partition("::")[0]
    first = 10_000 + zlib.crc32(file.encode()) % 1000 * 16
    return [*range(first, first + 16), 0] if file else [0]


class Server:
    """`with Server(respond) as server:` answers every POST with `respond(body)`, plain or async.

    It returns the reply's text, a dict for the whole JSON body, an aiohttp response, or None to drop the connection.
    `requests`, `headers` and `paths` list what came, unless `record` is off. `calls`, `input_tokens` and
    `output_tokens` count successful replies. `most_at_once` is the peak of requests in hand. `pages` maps a path to
    the JSON body or the aiohttp response that a GET gives, and `gets` lists every GET.
    """

    def __init__(self, respond, *, record=True, port=0, pages=None):
        self.respond, self.record, self.port = respond, record, port
        self.requests, self.headers, self.paths = [], [], []
        self.pages, self.gets = pages or {}, []
        self.calls = self.input_tokens = self.output_tokens = 0
        self.most_at_once = self._at_once = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=2**30)
        app.router.add_post("/{path:.*}", self._handle)
        app.router.add_get("/{path:.*}", self._get)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        for port in [self.port] if self.port else _ports():
            try:
                await web.TCPSite(self._runner, "127.0.0.1", port, backlog=1024).start()
                break
            except OSError:
                if self.port:
                    raise
        self.port = self._runner.addresses[0][1]

    async def _stop(self):
        await self._runner.cleanup()
        left = asyncio.all_tasks() - {asyncio.current_task()}
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)

    async def _get(self, request):
        self.gets.append(request.path_qs)
        page = self.pages.get(request.path, web.Response(status=404))
        return page if isinstance(page, web.StreamResponse) else web.json_response(page)

    async def _handle(self, request):
        try:
            body = msgspec.json.decode(await request.read())
        except ConnectionError:
            return web.Response(status=400)
        if self.record:
            self.requests.append(body)
            self.headers.append(request.headers.copy())
            self.paths.append(request.path_qs)
        self._at_once += 1
        self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            reply = self.respond(body)
            if inspect.isawaitable(reply):
                reply = await reply
        finally:
            self._at_once -= 1
        if reply is None:
            if request.transport:
                request.transport.abort()
            return web.Response(status=500)
        if isinstance(reply, web.StreamResponse):
            return reply
        if isinstance(reply, str):
            reply = _completion_of(reply, body)
        if "error" not in reply:
            usage = reply.get("usage") or {}
            self.calls += 1
            self.input_tokens += usage.get("prompt_tokens") or usage.get("input_tokens") or 0
            self.output_tokens += usage.get("completion_tokens") or usage.get("output_tokens") or 0
        return web.Response(body=msgspec.json.encode(reply), content_type="application/json")


def _completion_of(text, body):
    words, finish = text.split(), "stop"
    most = body.get("max_tokens") or body.get("max_completion_tokens")
    if most and len(words) > most:
        words, finish = words[:most], "length"
        text = " ".join(words)
    read = count_tokens(body.get("messages", ()))
    return completion(text, input_tokens=read, output_tokens=len(words), finish=finish, model=body.get("model", "test"))
