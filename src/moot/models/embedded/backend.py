"""A model on the embedded engine, which is one more OpenAI-compatible server once it has started."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from moot.models.backend import Forwarded
from moot.models.compatible import CompatibleBackend
from moot.models.embedded.process import Engine, engine_for
from moot.models.embedded.tools import with_tool_calls, without_tools
from moot.models.faults import Fault
from moot.models.model_lock import turns_at
from moot.models.wire import chat_body, decode
from moot.records.call import Reply, Request
from moot.util.errors import MootError

# Plain sampling at the given temperature, in place of llama.cpp's own trimming.
_SAMPLING = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0, "repeat_penalty": 1.0}


class EmbeddedBackend(CompatibleBackend):
    _engine: Engine | None = None

    async def start(self) -> None:
        self.place = "the embedded engine"
        engine = self._engine = self._engine or engine_for(self.spec, self.base)
        try:
            await engine.start(lambda note: self.warn(note, note))
        except MootError as error:
            raise MootError(f"{self.spec.label}: {self.secrets.line(str(error))}") from None
        self.gate = engine.gate
        # Two engines that share the cores each run many times slower.
        self.turn = partial(turns_at("embedded").of, engine.url)
        self.connect(engine.url, engine.key)
        self._fixed = _SAMPLING | self._fixed

    async def complete(self, request: Request, seed: int, slot: int) -> Reply:
        assert self._engine
        plain = without_tools(request)
        chat = partial(self.chat, chat_body(plain, seed) | {"id_slot": slot})
        with self._watching():
            reply = await self._engine.shelf.serve(slot, plain.messages, self._move, chat)
        if reply.finish == "length" and (reply.usage.output_tokens or 0) < (request.max_tokens or 0):
            self.warn("window", "a reply was cut off because the window was full. Raise the model's context_window.")
        return with_tool_calls(reply, request)

    async def _move(self, action: str, slot: int, file: str) -> int | None:
        # The engine checks a slot's tokens against each prompt, so a failure here costs only time.
        try:
            moved = await self.connection.post(f"../slots/{slot}?action={action}", {"filename": file})
        except Fault:
            return None
        written: int | None = decode(moved.body).get("n_written")
        return written

    async def forward(self, path: str, body: dict[str, Any], headers: Mapping[str, str], slot: int) -> Forwarded:
        if body.get("n") not in (None, 1):
            raise Fault.of_request("The embedded engine counts the tokens of one choice only. Send a request for each.")
        with self._watching():
            return await super().forward(path, body | {"id_slot": slot}, headers, slot)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except Fault:
            if self._engine and not self._engine.running:
                raise Fault("broken", f"the engine stopped. {self._engine.last_words()}") from None
            raise

    async def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.release()
        await super().close()
