"""Running a model's program under caps on time, memory and output."""

import asyncio
import json
import os
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Thread, Timer
from typing import IO

import msgspec
from msgspec import Struct

from moot.sandbox import isolation
from moot.sandbox.isolation import NO_ISOLATION, Isolation
from moot.util.errors import MootError
from moot.util.processes import OWN_PROCESS_GROUP, kill_group
from moot.util.text import replace_surrogates

WALL_SECONDS = 60
"""Stops a program that waits. One that computes reaches the cap on processor time first, however busy the machine."""
MAX_OUTPUT = 8 << 20
KEPT_OUTPUT = 8000
_KEPT_REPORTS = 1 << 20
_SIGXCPU = 24


class Job(Struct, frozen=True):
    """A program and its tests. The field names are part of the cache key, and sandbox_runner.py reads them."""

    program: str
    starter: str = ""
    entry_point: str = ""
    tests: tuple[str, ...] = ()
    explain: bool = False
    """Run every test, and say what a wrong program returned."""
    script: bool = False
    """Run as a main program, and print the value of a closing expression."""


class StepResult(Struct, frozen=True, array_like=True):
    result: str
    """passed, wrong output, exception, timeout, out of memory, too much output, or crashed."""
    message: str = ""

    @property
    def passed(self) -> bool:
        return self.result == "passed"

    def __str__(self) -> str:
        return f"{self.result}: {self.message}" if self.message else self.result


class JobResult(Struct, frozen=True):
    steps: list[StepResult]
    """The result of loading the program, then of each test that was reached."""
    output: str


class Sandbox:
    def __init__(self, *, unsafe: bool) -> None:
        self._unsafe = unsafe
        self._isolation: Isolation | None = None
        self._threads: ThreadPoolExecutor | None = None
        self._running: set[_JobProcess] = set()

    def require(self) -> Isolation:
        """The first isolation that really runs a program here. One that works is used even with the unsafe flag."""
        if self._isolation is not None:
            return self._isolation
        errors = []
        for candidate in isolation.find_installed():
            try:
                _JobProcess(candidate, Job("pass")).run()
            except MootError as error:
                errors.append(f" {error}")
            else:
                self._isolation = candidate
                return candidate
        if not self._unsafe:
            raise MootError(
                "Code from a model runs only in a sandbox, and none works here. Install bubblewrap (Linux), or install "
                f"Docker or Podman and pull {isolation.IMAGE}. To run such code with all your own rights instead, "
                f"pass --unsafe-code.{''.join(errors)}"
            )
        self._isolation = NO_ISOLATION
        return NO_ISOLATION

    async def run(self, job: Job) -> JobResult:
        process = _JobProcess(self.require(), job)
        self._threads = self._threads or ThreadPoolExecutor(min(os.cpu_count() or 1, 8), "moot-sandbox")
        self._running.add(process)
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, process.run)
        except asyncio.CancelledError:
            process.stop("cancelled")
            raise
        finally:
            self._running.discard(process)

    def close(self) -> None:
        for process in list(self._running):
            process.stop("cancelled")
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
            self._threads = None


@cache
def _runner_source() -> str:
    """The source of sandbox_runner.py.

    A program that prints its own stack shows that file's function names and line numbers, and the output can enter a
    prompt. So even a cosmetic edit there can change a call's key.
    """
    return Path(__file__).with_name("sandbox_runner.py").read_text(encoding="utf-8")


class _JobProcess:
    """Runs one job in one process. Reports carry a random mark, so that a program's output cannot pass for one."""

    def __init__(self, method: Isolation, job: Job) -> None:
        self._isolation, self._job = method, job
        self._mark = f"moot-{secrets.token_hex(12)}"
        self._process: subprocess.Popen[bytes] | None = None
        self._stop_reason = ""

    def run(self) -> JobResult:
        limits = (isolation.CPU_SECONDS, isolation.MEMORY, isolation.DISK)
        job = msgspec.json.encode({**msgspec.structs.asdict(self._job), "mark": self._mark, "limits": limits})
        output, reports = bytearray(), bytearray()
        try:
            with self._start_process(job) as process:
                self._process = process
                assert process.stderr
                deadline = Timer(0 if self._stop_reason else WALL_SECONDS, self.stop, ["timeout"])
                output_reader = Thread(target=self._drain, args=(process.stdout, output, KEPT_OUTPUT + 1), daemon=True)
                deadline.start()
                output_reader.start()
                self._drain(process.stderr, reports, _KEPT_REPORTS)
                process.wait()
                self._kill_group(process)
                output_reader.join()
                deadline.cancel()
        except OSError as error:
            raise MootError(f"The sandbox ({self._isolation.name}) did not start: {error}") from error
        printed = output[:KEPT_OUTPUT].decode(errors="replace")
        if len(output) > KEPT_OUTPUT:
            printed += "\n[output cut]"
        return JobResult(self._parse_steps(reports.decode(errors="replace"), process.returncode), printed)

    def stop(self, reason: str) -> None:
        self._stop_reason = self._stop_reason or reason
        process = self._process
        if process is None or process.poll() is not None:
            return
        if self._isolation.is_container:
            # Killing the client would leave its container running.
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run([self._isolation.executable, "kill", self._mark], capture_output=True, timeout=20)
        self._kill_group(process)
        process.kill()

    def _kill_group(self, process: subprocess.Popen[bytes]) -> None:
        if self._isolation.name != "bubblewrap":
            kill_group(process.pid)

    @contextmanager
    def _start_process(self, job: bytes) -> Iterator[subprocess.Popen[bytes]]:
        with ExitStack() as stack:
            descriptor = None
            if self._isolation.name == "bubblewrap" and (rules := isolation.seccomp_filter()):
                descriptor = stack.enter_context(_temporary_file(rules)).fileno()
            # A container's client needs the user's settings, and passes none of them on. Python gets no API keys.
            inherited = {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}
            yield stack.enter_context(
                subprocess.Popen(
                    self._isolation.command(_runner_source(), self._mark, descriptor),
                    stdin=stack.enter_context(_temporary_file(job)),
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=stack.enter_context(tempfile.TemporaryDirectory(prefix="moot-", ignore_cleanup_errors=True)),
                    env=None if self._isolation.is_container else inherited | isolation.ENVIRONMENT,
                    pass_fds=() if descriptor is None else (descriptor,),
                    bufsize=0,
                    **OWN_PROCESS_GROUP,
                )
            )

    def _drain(self, stream: IO[bytes], kept: bytearray, limit: int) -> None:
        total = 0
        while chunk := stream.read(1 << 16):
            kept += chunk[: limit - len(kept)]
            total += len(chunk)
            if total > MAX_OUTPUT and not self._stop_reason:
                self.stop("too much output")

    def _parse_steps(self, reports: str, status: int) -> list[StepResult]:
        lines = reports.split("\n")[:-1]
        steps = [
            StepResult(*map(replace_surrogates, json.loads(line.removeprefix(self._mark))))
            for line in lines
            if line.startswith(self._mark + "[")
        ]
        if self._stop_reason == "cancelled":
            raise MootError("Grading was closed while a program was running.")
        if not steps:
            # The program never ran, so this must not count as its failure.
            raise MootError(
                f"The sandbox ({self._isolation.name}) did not start: {reports.strip()[-300:] or f'status {status}'}"
            )
        steps = steps[1:]
        failed = steps and not steps[-1].passed and (len(steps) == 1 or not self._job.explain)
        if failed or len(steps) == 1 + len(self._job.tests):
            return steps
        if self._stop_reason or status in (-_SIGXCPU, 128 + _SIGXCPU):
            return [*steps, StepResult(self._stop_reason or "timeout")]
        return [*steps, StepResult("crashed", f"Python ended with status {status}")]


@contextmanager
def _temporary_file(content: bytes) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file
