"""A model on an OpenAI-compatible server."""

from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from moot.models import ollama
from moot.models.backend import Backend, Forwarded
from moot.models.connection import Connection
from moot.models.faults import Fault, read_fault
from moot.models.keys import read_key
from moot.models.model_lock import turns_at
from moot.models.providers import OPENAI_WIRE
from moot.models.quirks import Quirks
from moot.models.wire import chat_body, chat_reply, decode
from moot.records.call import Reply, Request

_WHOLE_PROMPTS = {"id": "context-compression", "enabled": False}


class CompatibleBackend(Backend):
    _connection: Connection | None = None
    _is_ollama = False
    _native = False

    async def start(self) -> None:
        spec, provider = self.spec, OPENAI_WIRE[self.spec.provider]
        self.place = spec.server or provider.url
        self.key_variable, key = read_key(spec, provider)
        url = urlsplit(spec.base_url or provider.url)
        self.connect((url._replace(path="/v1") if spec.is_ollama and not url.path else url).geturl(), key)
        if spec.is_ollama:
            self._meet_ollama()
        if spec.provider == "openrouter" or url.hostname == "openrouter.ai":
            self.may_truncate = True
            self._fixed["plugins"] = [_WHOLE_PROMPTS, *self._fixed.get("plugins", ())]

    def connect(self, url: str, key: str | None) -> None:
        self.secrets.add(key)
        self._connection = Connection(url, key)
        # Only OpenAI is sure to know the cap's newer name; Ollama would ignore it and set no cap.
        self._quirks = Quirks(self.warn, refused=("max_tokens",) if url.startswith("https://api.openai.com/") else ())
        self._fixed: dict[str, Any] = {**self.spec.extra, "model": self.spec.name}

    def _meet_ollama(self) -> None:
        self._is_ollama = self._native = self.may_truncate = True
        # Another window is another load of the model.
        loaded = (self.spec.name, self.spec.context_window)
        self.turn = partial(turns_at(urlsplit(self.place).netloc).of, loaded)

    @property
    def connection(self) -> Connection:
        assert self._connection is not None
        return self._connection

    async def complete(self, request: Request, seed: int, slot: int) -> Reply:
        return await self.chat(chat_body(request, seed))

    async def chat(self, body: dict[str, Any]) -> Reply:
        body = self._quirks.apply(self._fixed | body)
        try:
            received = await (
                self._post_native(body) if self._native else self.connection.post("chat/completions", body)
            )
            found = decode(received.body)
            reply = chat_reply(ollama.as_completion(found) if self._is_ollama else found, received.seconds)
            if reply is None:
                raise read_fault(200, {}, received.body)
        except Fault as fault:
            raise self._quirks.learn(fault, body) from None
        if not self._is_ollama and found.get("system_fingerprint") == "fp_ollama":
            self._meet_ollama()
        return reply

    async def _post_native(self, body: dict[str, Any]) -> Forwarded:
        try:
            return await self.connection.post(ollama.ROUTE, ollama.native_body(body, self.spec.context_window))
        except Fault as fault:
            if fault.status not in (403, 404, 405, 501) or "model" in fault.said:
                raise
        self._native = False
        self.warn(
            "native",
            "Ollama's /api/chat is out of reach, so moot cannot set the window and may miss a prompt that was "
            "slightly cut. Set OLLAMA_CONTEXT_LENGTH on the server.",
        )
        raise Fault("adapted", "no /api/chat")

    async def forward(self, path: str, body: dict[str, Any], headers: Mapping[str, str], slot: int) -> Forwarded:
        if self._is_ollama:
            self.warn("forward", "Ollama cuts a long prompt on this route unseen. Set OLLAMA_CONTEXT_LENGTH on it.")
        fixed = self._fixed if path == "chat/completions" else {}
        return await self.connection.forward(path, fixed | body | {"model": self.spec.name}, headers)

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()
