"""The coordinator's use of Dask: it asks the scheduler for the workers, and connects to each one's own port."""

import asyncio
import pickle
from collections.abc import Callable, Mapping
from typing import Any

from moot.cluster import worker_hook
from moot.cluster.rpc import ConnectionLost, RpcPeer
from moot.util.errors import MootError, import_extra

CONNECT_SECONDS = 10.0
_REPLY_SECONDS = 120.0


class DaskNetwork:
    def __init__(self, scheduler: str) -> None:
        self._dask = import_extra("distributed", "dask")
        try:
            scheme, host_port = self._dask.comm.parse_address(scheduler)
            self._dask.comm.registry.get_backend(scheme)
            valid = all(self._dask.comm.parse_host_port(host_port))
        except (ValueError, TypeError):
            valid = False
        if not valid:
            raise MootError(f"The scheduler's address should look like tcp://HOST:8786, not {scheduler!r}.")
        try:
            self._security = self._dask.Security().get_connection_args("client")
        except (OSError, ValueError) as error:
            raise MootError(f"The TLS settings in Dask's configuration cannot be used: {error}") from None
        self.scheduler = scheduler
        self._versions = worker_hook.versions()
        self._scheduler_comm: Any = None

    async def workers(self) -> list[str]:
        """Return the workers' addresses. Raises `ConnectionLost` if the scheduler cannot be reached."""
        try:
            self._scheduler_comm = self._scheduler_comm or await self._connect(self.scheduler)
            identity = await self._request(self._scheduler_comm, op="identity")
        except Exception as error:
            self.close()
            raise ConnectionLost(_describe_error(error)) from None
        if "workers" not in identity:
            raise ConnectionLost(f"that is a Dask {identity.get('type', 'server').lower()}")
        return sorted(identity["workers"])

    async def connect_worker(self, worker: str) -> Any:
        """Start a moot process on the worker, and return the Dask connection to it.

        Raises `ConnectionLost` if the worker cannot be reached, and `MootError` if it cannot run this version of moot.
        """
        comm = None
        try:
            comm = await self._connect(worker)
            answer = await self._request(comm, op="run", function=pickle.dumps(worker_hook.install))
            if answer["status"] != "OK":
                raise MootError(f"moot cannot start there ({answer['exception_text']}).")
            self._check_versions(answer["result"])
            await comm.write({"op": worker_hook.OPERATION, "reply": False})
        except BaseException as error:
            if comm:
                comm.abort()
            if isinstance(error, ImportError):
                raise MootError(f"it needs this version of moot installed ({error}).") from None
            if isinstance(error, MootError) or not isinstance(error, Exception):
                raise
            raise ConnectionLost(f"this machine must reach each worker directly ({_describe_error(error)}).") from None
        return comm

    def _check_versions(self, theirs: dict[str, str]) -> None:
        for part, ours in self._versions.items():
            if theirs.get(part) != ours:
                raise MootError(f"{part} is {theirs.get(part)} there and {ours} here. Install the same on both.")

    async def _connect(self, address: str) -> Any:
        async with asyncio.timeout(2 * CONNECT_SECONDS):  # Dask's own timeout does not cover the handshake.
            return await self._dask.comm.connect(address, timeout=CONNECT_SECONDS, **self._security)

    async def _request(self, comm: Any, **message: object) -> Any:
        async with asyncio.timeout(_REPLY_SECONDS):
            return await self._dask.core.send_recv(comm, **message)

    def close(self) -> None:
        if self._scheduler_comm:
            self._scheduler_comm.abort()
        self._scheduler_comm = None


class Channel:
    """Carries an `RpcPeer`'s messages over a Dask connection."""

    def __init__(self, comm: Any, handlers: Mapping[str, Callable[..., Any]]) -> None:
        self._comm = comm
        self._unsent: asyncio.Queue[bytes] = asyncio.Queue()
        self.rpc = RpcPeer(self._unsent.put_nowait, handlers)
        self._pumps = [asyncio.create_task(self._read()), asyncio.create_task(self._write())]
        for pump in self._pumps:
            pump.add_done_callback(lambda _: self.abort())

    async def _read(self) -> None:
        while True:
            self.rpc.receive(await self._comm.read())

    async def _write(self) -> None:
        while True:
            first = await self._unsent.get()
            await self._comm.write(b"".join([first, *(self._unsent.get_nowait() for _ in range(self._unsent.qsize()))]))

    def abort(self) -> None:
        self.rpc.mark_lost()
        self._comm.abort()
        for pump in self._pumps:
            if not pump.cancel() and not pump.cancelled():
                pump.exception()  # Retrieved so that asyncio does not log it. Any error means a lost worker.

    async def close(self) -> None:
        self.abort()
        await self.rpc.close()
        await asyncio.wait(self._pumps)


def _describe_error(error: Exception) -> str:
    cause = error.__cause__ or error
    return "nothing answers there" if isinstance(cause, OSError) and "SSL" not in repr(cause) else str(cause)
