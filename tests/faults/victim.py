"""Runs a study in a fork at each odd line of input, and kills it at each even one. The imports are paid for once."""

import os
import signal
import sys
from pathlib import Path

import moot.models.openai_compatible  # noqa: F401
from moot.design.build import make_design
from moot.schema.study_file import read_study
from tests.support.studies import run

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
