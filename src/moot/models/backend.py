"""What the client asks of each way of reaching a model: one attempt at a time, failing with a `Fault`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, NamedTuple

from moot.models.keys import Secrets
from moot.models.limits import PrioritySemaphore
from moot.models.spec import ModelSpec
from moot.records.call import Reply, Request


class Forwarded(NamedTuple):
    status: int
    body: bytes
    content_type: str
    seconds: float


class Backend(ABC):
    def __init__(self, spec: ModelSpec, base: Path, notify: Callable[[str], None]) -> None:
        self.spec, self.base = spec, base
        self.secrets = Secrets(spec.base_url)
        self.gate = PrioritySemaphore(spec.slots)
        self.place = spec.server or spec.provider
        """Where the model is, for messages."""
        self.key_variable = spec.api_key_env
        self.turn: Callable[[], AbstractAsyncContextManager[None]] | None = None
        """Held around each attempt on a server that should be kept to one model at a time."""
        self.may_truncate = spec.context_window is not None and spec.provider not in ("local", "python")
        """Whether to check each reply's count of the prompt for a silent cut."""
        self._notify = notify
        self._warned: set[str] = set()

    def warn(self, topic: str, message: str) -> None:
        """Tell the user once about a topic."""
        if topic not in self._warned:
            self._warned.add(topic)
            self._notify(f"{self.spec.label}: {self.secrets.line(message)}")

    @abstractmethod
    async def start(self) -> None:
        """Called before the first attempt. Raises a `MootError` if the model cannot be used."""

    @abstractmethod
    async def complete(self, request: Request, seed: int, slot: int) -> Reply:
        """The request has its `max_tokens`. The reply is not priced."""

    @abstractmethod
    async def forward(self, path: str, body: dict[str, Any], headers: Mapping[str, str], slot: int) -> Forwarded: ...

    @abstractmethod
    async def close(self) -> None:
        """Safe to call whether or not `start` was, or succeeded."""
