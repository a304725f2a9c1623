"""All of moot that runs inside a Dask worker: it starts a station, and carries bytes between it and the coordinator.

A station is a process of its own, so one study's modules never meet another's, and none can hold up the worker.
"""

import asyncio
import hashlib
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from moot.util.processes import OWN_PROCESS_GROUP, module_command

OPERATION = "moot-station"
_MOOT = Path(__file__).parents[1]
_SECONDS_TO_END = 15


def edition() -> dict[str, str]:
    """What must be the same on every machine."""
    code = hashlib.sha256()
    for file in sorted(_MOOT.rglob("*.py"), key=Path.as_posix):
        code.update(file.read_bytes().replace(b"\r\n", b"\n"))
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"Python": python, "moot": version("moot"), "moot's source": code.hexdigest()[:12]}


def install(dask_worker: Any) -> dict[str, str]:
    async def carry(comm: Any) -> None:
        await _carry(comm, dask_worker.local_directory)

    dask_worker.handlers[OPERATION] = carry
    return edition()


async def _carry(comm: Any, scratch: str) -> None:
    with tempfile.TemporaryDirectory(prefix="moot-", dir=scratch, ignore_cleanup_errors=True) as root:
        station = await asyncio.create_subprocess_exec(
            *module_command("moot.cluster.worker_process", root),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            # It ends when its input does, and must live to end the programs that it started.
            **OWN_PROCESS_GROUP,
        )
        assert station.stdin and station.stdout
        ways = [asyncio.create_task(_inward(comm, station.stdin)), asyncio.create_task(_outward(station.stdout, comm))]
        try:
            await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
        finally:
            comm.abort()
            station.stdin.close()
            for way in ways:
                way.cancel()
            await asyncio.gather(*ways, return_exceptions=True)
            try:
                await asyncio.wait_for(station.communicate(), _SECONDS_TO_END)
            except TimeoutError:
                with suppress(ProcessLookupError):
                    station.kill()


async def _inward(comm: Any, pipe: asyncio.StreamWriter) -> None:
    while True:
        pipe.write(await comm.read())
        await pipe.drain()


async def _outward(pipe: asyncio.StreamReader, comm: Any) -> None:
    while data := await pipe.read(2**20):
        await comm.write(data)
