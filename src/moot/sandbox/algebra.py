"""The client of the algebra worker: a separate process, so that it can be killed and sympy is not imported here."""

import asyncio
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from moot.util.errors import MootError
from moot.util.processes import OWN_PROCESS_GROUP, module_command

_WALL_SECONDS = 10 if sys.platform == "win32" else 120
"""Except on Windows this is a backstop: the worker limits its own processor time, which load does not affect."""


class AlgebraClient:
    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._thread: ThreadPoolExecutor | None = None
        self._closing = False

    async def evaluate(self, latex: str) -> str:
        """A key that is equal for equal expressions. Empty if this one cannot be parsed, or takes too long."""
        self._closing = False
        self._thread = self._thread or ThreadPoolExecutor(1, "moot-algebra")
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._request, latex)

    def close(self) -> None:
        self._closing = True
        if process := self._process:
            process.kill()
        if self._thread:
            self._thread.shutdown(cancel_futures=True)
            self._thread = None
        self._stop()

    def _request(self, latex: str) -> str:
        process = self._process if self._process and self._process.poll() is None else self._start()
        assert process.stdin and process.stdout
        watchdog = threading.Timer(_WALL_SECONDS, process.kill)
        watchdog.start()
        try:
            print(json.dumps(latex), file=process.stdin, flush=True)
            reply: str = process.stdout.readline()
        finally:
            watchdog.cancel()
        if reply.endswith("\n"):
            return reply.strip()
        if self._closing:
            raise MootError("Grading was closed while it was evaluating an answer.")
        self._stop()
        return ""

    def _start(self) -> subprocess.Popen[str]:
        self._stop()
        # It gets its own process group. Otherwise Ctrl-C would kill it, and that would look like a timeout.
        self._process = process = subprocess.Popen(
            module_command("moot.sandbox.algebra_worker"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="ascii",
            **OWN_PROCESS_GROUP,
        )
        assert process.stdout
        greeting = process.stdout.readline().strip()
        if greeting != "ready":
            self._stop()
            raise MootError(
                f"The process that grades mathematics did not start ({greeting or 'no message'}). Reinstall moot."
            )
        return process

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
