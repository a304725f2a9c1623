"""A real Dask cluster on loopback: a scheduler and workers, each a process in an empty folder of its own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
_QUIET = {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False", "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s"}


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class DaskCluster:
    def __init__(self, folder: Path):
        self.folder = folder
        self.workers: list[subprocess.Popen] = []
        self._logs: dict[int, Path] = {}
        # Taken now, so that no key that a test sets later is in a worker's environment.
        self._environment = os.environ | _QUIET
        self.scheduler = None

    def scale(self, count: int) -> str:
        """Have a scheduler and this many workers. Returns the scheduler's address."""
        if self.scheduler is None or self.scheduler.poll() is not None:
            self.close()
            file = self.folder / f"scheduler-{len(self._logs)}.json"
            self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(file))
            until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
            self.address = json.loads(file.read_text())["address"]
        while len(self.workers) > count:
            self.kill(self.workers[-1])
        while len(self.workers) < count:
            self.workers.append(self._start("worker", self.address, "--no-nanny", "--nthreads", "1"))
        until(lambda: all("Registered to" in self._logs[worker.pid].read_text() for worker in self.workers))
        return self.address

    def _start(self, role, *arguments):
        home = self.folder / f"{role}-{len(self._logs)}"
        home.mkdir()
        with (log := home.with_suffix(".log")).open("w") as stream:
            process = subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, *_LOOPBACK],
                cwd=home,
                env=self._environment | {"DASK_TEMPORARY_DIRECTORY": str(home)},
                stdout=stream,
                stderr=stream,
            )
        self._logs[process.pid] = log
        return process

    def kill(self, worker):
        self.workers.remove(worker)
        worker.kill()
        worker.wait()

    def worker_processes(self):
        return [child for worker in self.workers for child in psutil.Process(worker.pid).children()]

    def close(self):
        for worker in list(self.workers):
            self.kill(worker)
        if self.scheduler:
            self.scheduler.kill()
            self.scheduler.wait()
