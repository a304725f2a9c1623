"""The one way to call a model."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from moot.models.backend import Backend, Forwarded
from moot.models.dispatch import Dispatcher
from moot.models.faults import Fault
from moot.models.prices import Pricing, tariff_for
from moot.models.providers import OPENAI_WIRE
from moot.models.sizes import fewest_tokens, most_tokens
from moot.models.spec import ModelSpec
from moot.models.usage import usage_of
from moot.models.wire import decode, encode
from moot.records.call import Reply, Request, Usage

__all__ = ["Client", "Forwarded"]

_ANSWERS = ("overflow", "filtered")


class Client:
    """Cheap to build: nothing is connected, downloaded or started until the first call."""

    def __init__(self, spec: ModelSpec, *, base: Path, notify: Callable[[str], None]) -> None:
        self.spec = spec
        self._base, self._notify = base, notify
        self._open: tuple[Backend, Dispatcher] | None = None
        self._hidden_input = 0
        self._hidden_output = 0

    @cached_property
    def _tariff(self) -> Pricing | None:
        return tariff_for(self.spec)

    @property
    def priced(self) -> bool:
        return self._tariff is not None

    def price(self, usage: Usage) -> float | None:
        return self._tariff.cost(usage) if self._tariff else None

    def bound(self, request: Request) -> Usage:
        """The most that the call can use."""
        read = most_tokens(request) + self._hidden_input
        written = (request.max_tokens or self.spec.max_tokens) + self._hidden_output
        return Usage(1, read, written, written, 0, self._tariff.most(read, written) if self._tariff else None)

    async def complete(
        self, request: Request, *, seed: int, priority: int = 0, on_sent: Callable[[], None] | None = None
    ) -> Reply:
        """One reply, or `TransportFailure`, or `ModelUnusable`. `on_sent` is called as each attempt leaves.

        A request without a temperature is sent without one; one without `max_tokens` gets the model's.
        """
        backend, dispatcher = self._open or self._opened()
        if request.max_tokens is None:
            request = replace(request, max_tokens=self.spec.max_tokens)
        cause = "the model said so"
        reserved = (self.bound(request).total_tokens or 0) if dispatcher.tokens else 0
        try:
            reply = await dispatcher.run(
                lambda slot: backend.complete(request, seed, slot),
                prompt=request.messages[-1].content,
                priority=priority,
                tokens=reserved,
                on_sent=on_sent,
                final=_ANSWERS,
            )
        except Fault as fault:
            reply = Reply("", Usage(1), "overflow" if fault.kind == "overflow" else "refusal")
            cause = fault.said
        else:
            dispatcher.settle(reserved, reply.usage.total_tokens)
            self._check(backend, request, reply.usage)
            read = reply.usage.input_tokens
            if backend.may_truncate and read is not None and read < fewest_tokens(request):
                reply = Reply("", reply.usage, "overflow", seconds=reply.seconds)
                cause = f"the server cut it to {read} tokens"
        if reply.finish == "overflow":
            backend.warn(
                "overflow",
                "a prompt did not fit the model's window, and such calls have no answer. "
                f"Widen context_window or shorten the prompts ({cause}).",
            )
        cost = self.price(reply.usage)
        return reply if cost == reply.usage.cost else replace(reply, usage=replace(reply.usage, cost=cost))

    def _check(self, backend: Backend, request: Request, usage: Usage) -> None:
        """A server that passes a bound widens all later ones."""
        if usage.input_tokens is None or usage.output_tokens is None:
            backend.warn("usage", "a reply came without token counts, so its tokens and cost are unknown.")
            return
        if (excess := usage.input_tokens - most_tokens(request)) > self._hidden_input:
            self._hidden_input = 2 * excess
            backend.warn("input", "the server adds a long prompt of its own. A cap allows for it from now on.")
        if (excess := usage.output_tokens - (request.max_tokens or 0)) > self._hidden_output:
            self._hidden_output = 2 * excess
            backend.warn("output", "a reply was longer than max_tokens, so a cap may be passed.")

    async def forward(
        self,
        path: str,
        body: dict[str, Any],
        *,
        priority: int = 0,
        headers: Mapping[str, str] = {},
        on_sent: Callable[[], None] | None = None,
    ) -> Forwarded:
        """Send someone else's JSON body to a route of this model's server, with the real model name and key.

        What the server holds against the request itself comes back with its status. A stream comes back whole.
        """
        backend, dispatcher = self._open or self._opened()
        encoded = encode(body)
        reserved = len(encoded) + self.spec.max_tokens
        try:
            received = await dispatcher.run(
                lambda slot: backend.forward(path, body, headers, slot),
                prompt=hash(encoded),
                priority=priority,
                tokens=reserved,
                on_sent=on_sent,
                final=(*_ANSWERS, "rejected"),
            )
        except Fault as fault:
            said = backend.secrets.hide(fault.body.decode(errors="replace"))
            return Forwarded(max(fault.status, 400), said.encode(), "application/json", 0.0)
        if dispatcher.tokens and isinstance(found := decode(received.body), dict):
            dispatcher.settle(reserved, usage_of(path, found).total_tokens)
        return received

    def _opened(self) -> tuple[Backend, Dispatcher]:
        return self.use(backend_for(self.spec)(self.spec, self._base, self._notify))

    def use(self, backend: Backend) -> tuple[Backend, Dispatcher]:
        """Before the first call: make attempts through this backend, under the same limits and retries."""
        self._open = backend, Dispatcher(backend)
        return self._open

    async def close(self) -> None:
        if self._open:
            backend, self._open = self._open[0], None
            await backend.close()


def backend_for(spec: ModelSpec) -> type[Backend]:
    if spec.provider == "python":
        from moot.models.function import FunctionBackend

        return FunctionBackend
    if spec.provider == "local":
        from moot.models.embedded.backend import EmbeddedBackend

        return EmbeddedBackend
    if spec.provider not in OPENAI_WIRE:
        from moot.models.any_llm import LibraryBackend

        return LibraryBackend
    from moot.models.compatible import CompatibleBackend

    return CompatibleBackend
