"""What a command and a function have in common."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

KEPT_OF_A_LOG = 8000


@dataclass(frozen=True)
class Access:
    """How one run reaches the proxy."""

    base_url: str
    api_key: str
    model: str


@dataclass(frozen=True)
class Ending:
    reply: str = ""
    failure: str = ""
    log: str = ""
    """The end of its standard error, or its traceback."""
    status: str = ""
    """How a command that failed ended."""


class Program(ABC):
    name: str
    """For messages."""

    @abstractmethod
    async def run(self, task: dict[str, Any], access: Access, stop: asyncio.Future[None]) -> Ending:
        """One run, ended early once `stop` is done."""

    @abstractmethod
    async def close(self) -> None: ...
