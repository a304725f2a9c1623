"""The coordinator's use of Dask: the scheduler lists the workers, and each is reached on the port that it has open."""

import asyncio
import pickle
from collections.abc import Callable, Mapping
from typing import Any

from moot.cluster import worker_hook
from moot.cluster.rpc import Link, Lost
from moot.util.errors import MootError, import_extra

CONNECT_SECONDS = 10.0
_ANSWER_SECONDS = 120.0


class Network:
    def __init__(self, scheduler: str) -> None:
        self._dask = import_extra("distributed", "dask")
        try:
            scheme, place = self._dask.comm.parse_address(scheduler)
            self._dask.comm.registry.get_backend(scheme)
            valid = all(self._dask.comm.parse_host_port(place))
        except (ValueError, TypeError):
            valid = False
        if not valid:
            raise MootError(f"The scheduler's address should look like tcp://HOST:8786, not {scheduler!r}.")
        try:
            self._security = self._dask.Security().get_connection_args("client")
        except (OSError, ValueError) as error:
            raise MootError(f"The TLS settings in Dask's configuration cannot be used: {error}") from None
        self.scheduler = scheduler
        self._edition = worker_hook.edition()
        self._listing: Any = None

    async def workers(self) -> list[str]:
        """Their addresses; or `Lost`."""
        try:
            self._listing = self._listing or await self._connect(self.scheduler)
            found = await self._request(self._listing, op="identity")
        except Exception as error:
            self.close()
            raise Lost(_cause(error)) from None
        if "workers" not in found:
            raise Lost(f"that is a Dask {found.get('type', 'server').lower()}")
        return sorted(found["workers"])

    async def dial(self, worker: str) -> Any:
        """A channel to a new station on the worker; or `Lost`, or a `MootError` if the worker is unfit."""
        comm = None
        try:
            comm = await self._connect(worker)
            answer = await self._request(comm, op="run", function=pickle.dumps(worker_hook.install))
            if answer["status"] != "OK":
                raise MootError(f"moot cannot start there ({answer['exception_text']}).")
            self._compare(answer["result"])
            await comm.write({"op": worker_hook.OPERATION, "reply": False})
        except BaseException as error:
            if comm:
                comm.abort()
            if isinstance(error, ImportError):
                raise MootError(f"it needs this version of moot installed ({error}).") from None
            if isinstance(error, MootError) or not isinstance(error, Exception):
                raise
            raise Lost(f"this machine must reach each worker directly ({_cause(error)}).") from None
        return comm

    def _compare(self, theirs: dict[str, str]) -> None:
        for part, ours in self._edition.items():
            if theirs.get(part) != ours:
                raise MootError(f"{part} is {theirs.get(part)} there and {ours} here. Install the same on both.")

    async def _connect(self, address: str) -> Any:
        async with asyncio.timeout(2 * CONNECT_SECONDS):  # Dask's own limit leaves out the greeting.
            return await self._dask.comm.connect(address, timeout=CONNECT_SECONDS, **self._security)

    async def _request(self, comm: Any, **message: object) -> Any:
        async with asyncio.timeout(_ANSWER_SECONDS):
            return await self._dask.core.send_recv(comm, **message)

    def close(self) -> None:
        if self._listing:
            self._listing.abort()
        self._listing = None


class Channel:
    """A link over one of Dask's connections."""

    def __init__(self, comm: Any, offered: Mapping[str, Callable[..., Any]]) -> None:
        self._comm = comm
        self._unsent: asyncio.Queue[bytes] = asyncio.Queue()
        self.link = Link(self._unsent.put_nowait, offered)
        self._ways = [asyncio.create_task(self._read()), asyncio.create_task(self._write())]
        for way in self._ways:
            way.add_done_callback(lambda _: self.cut())

    async def _read(self) -> None:
        while True:
            self.link.receive(await self._comm.read())

    async def _write(self) -> None:
        while True:
            first = await self._unsent.get()
            await self._comm.write(b"".join([first, *(self._unsent.get_nowait() for _ in range(self._unsent.qsize()))]))

    def cut(self) -> None:
        self.link.lose()
        self._comm.abort()
        for way in self._ways:
            if not way.cancel() and not way.cancelled():
                way.exception()  # However a connection ends, its worker is lost.

    async def close(self) -> None:
        self.cut()
        await self.link.close()
        await asyncio.wait(self._ways)


def _cause(error: Exception) -> str:
    cause = error.__cause__ or error
    return "nothing answers there" if isinstance(cause, OSError) and "SSL" not in repr(cause) else str(cause)
