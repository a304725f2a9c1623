"""What the runs of a study's programs share: the proxy, the programs, and a limit on how many run at once."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from moot.external.command import Command, command_words
from moot.external.environment import Environment
from moot.external.function import Function, load_function
from moot.external.program import Program
from moot.external.programs import as_versioned, program_files
from moot.external.proxy import Proxy
from moot.external.sources import contents
from moot.models.limits import PrioritySemaphore
from moot.protocols.protocol import Options
from moot.records.stops import StudyStopped
from moot.table.context import RunContext

_PROCESSES_A_CORE = 2
_UNCHECKED = object()


class Host:
    def __init__(self, context: RunContext) -> None:
        self.proxy = Proxy()
        self.environment = Environment([client.spec for client in context.meter.clients.values()])
        self._context = context
        self._started = asyncio.ensure_future(self.proxy.start())
        self._programs: list[tuple[Options, Program]] = []
        self._code: dict[Program, dict[Path, tuple[object, list[str]]]] = {}
        self._gates: dict[tuple[type, str], PrioritySemaphore] = {}
        self._warned: set[str] = set()
        context.cleanup.push_async_callback(self._close)

    @classmethod
    async def of(cls, context: RunContext) -> "Host":
        if "external" not in context.services:
            context.services["external"] = cls(context)
        host: Host = context.services["external"]
        await asyncio.shield(host._started)
        return host

    async def _close(self) -> None:
        await self._started
        await self.proxy.close()

    def warn(self, message: str, *, topic: str = "") -> None:
        """Tell the user once."""
        if (topic or message) not in self._warned:
            self._warned.add(topic or message)
            self._context.notify(message)

    def program(self, options: Options) -> Program:
        for known, program in self._programs:
            if known == options:
                return program
        base = self._context.base
        code = {file: (_UNCHECKED, as_versioned(file)) for file in program_files(options, base)}
        if options["function"] is None:
            program = Command(command_words(options["command"]), base, self.environment)
        else:
            program = Function(load_function(options["function"], base))
        self._context.cleanup.push_async_callback(program.close)
        self._programs.append((options, program))
        self._code[program] = code
        self.warn(
            f"About to run {program.name}. Its own tools are live: moot meters its model calls, but whatever else it "
            "does really happens, in every run."
        )
        return program

    @asynccontextmanager
    async def place(self, program: Program, model: str, priority: int) -> AsyncIterator[None]:
        """Wait for room to run. A baseline asks for many runs of each task at once."""
        spec, kind = self._context.meter.clients[model].spec, type(program)
        processes = spec.concurrency or min(spec.slots, _PROCESSES_A_CORE * (os.cpu_count() or 1))
        gate = self._gates.setdefault((kind, model), PrioritySemaphore(processes if kind is Command else spec.slots))
        slot = await gate.enter(priority)
        try:
            self._check_unchanged(program)
            yield
        finally:
            gate.leave(slot)

    def _check_unchanged(self, program: Program) -> None:
        """Or runs of the new code would be stored as the old code's."""
        for file, (stamp, content) in self._code[program].items():
            if (now := _stamp(file)) != stamp and (now is None or contents([file]) != content):
                raise StudyStopped(f"{file.name} changed while the study ran")
            self._code[program][file] = now, content


def _stamp(file: Path) -> object:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
