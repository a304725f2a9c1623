"""Runs a study in a fork at each odd line of input, and kills it at each even one. The imports are paid for once."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import moot.models.openai_compatible  # noqa: F401
from moot.design.build import make_design
from moot.schema.study_file import read_study
from tests.support.studies import run


class Victim:
    def __init__(self, process):
        self._process = process

    def start(self):
        self._process.stdin.write(b"run\n")

    def kill(self):
        """Returns the run's exit code."""
        self._process.stdin.write(b"kill\n")
        return int(self._process.stdout.readline())


@contextmanager
def victim_of(file):
    with subprocess.Popen(
        [sys.executable, "-m", __name__, file],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    ) as process:
        yield Victim(process)


if __name__ == "__main__":
    file = Path(sys.argv[1])
    make_design(read_study(file)).manifest(file.parent)
    while sys.stdin.readline():
        if not (child := os.fork()):
            run(file)
            os._exit(0)
        sys.stdin.readline()
        os.kill(child, signal.SIGKILL)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
