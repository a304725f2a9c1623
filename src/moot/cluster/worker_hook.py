"""The only part of moot that runs inside a Dask worker. It starts `worker_process` and relays its input and output.

Each study gets a separate process, so that studies never share modules and none can block the Dask worker.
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

OPERATION = "moot-worker-process"
_MOOT_ROOT = Path(__file__).parents[1]
_SHUTDOWN_SECONDS = 15


def versions() -> dict[str, str]:
    """Return the versions that must be the same on every machine."""
    code = hashlib.sha256()
    for file in sorted(_MOOT_ROOT.rglob("*.py"), key=Path.as_posix):
        code.update(file.read_bytes().replace(b"\r\n", b"\n"))
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"Python": python, "moot": version("moot"), "moot's source": code.hexdigest()[:12]}


def install(dask_worker: Any) -> dict[str, str]:
    """Register moot's handler on a Dask worker, and return the worker's versions. Dask calls this on the worker."""

    async def handler(comm: Any) -> None:
        await _run_worker_process(comm, dask_worker.local_directory)

    dask_worker.handlers[OPERATION] = handler
    return versions()


async def _run_worker_process(comm: Any, scratch: str) -> None:
    with tempfile.TemporaryDirectory(prefix="moot-", dir=scratch, ignore_cleanup_errors=True) as root:
        process = await asyncio.create_subprocess_exec(
            *module_command("moot.cluster.worker_process", root),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            # The process exits when its input closes. It must survive Ctrl-C to kill the programs that it started.
            **OWN_PROCESS_GROUP,
        )
        assert process.stdin and process.stdout
        pumps = [
            asyncio.create_task(_copy_to_process(comm, process.stdin)),
            asyncio.create_task(_copy_from_process(process.stdout, comm)),
        ]
        try:
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            comm.abort()
            process.stdin.close()
            for pump in pumps:
                pump.cancel()
            await asyncio.gather(*pumps, return_exceptions=True)
            try:
                await asyncio.wait_for(process.communicate(), _SHUTDOWN_SECONDS)
            except TimeoutError:
                with suppress(ProcessLookupError):
                    process.kill()


async def _copy_to_process(comm: Any, pipe: asyncio.StreamWriter) -> None:
    while True:
        pipe.write(await comm.read())
        await pipe.drain()


async def _copy_from_process(pipe: asyncio.StreamReader, comm: Any) -> None:
    while data := await pipe.read(2**20):
        await comm.write(data)
