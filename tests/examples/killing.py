"""Kills an import at each step of its first write, and keeps the folder as each death left it.

A step is the moment after any call that changes a file, and either side of the check, the write and `execute`.
Each run is a fork, which saves starting Python again.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

from examples.ledger import writing
from examples.ledger.command import main
from moot.governance import Case

CALLS = {"open", "write", "flush", "fsync", "chown", "replace"}
STAGES = (writing.check.__code__, writing.write.__code__)


def die_at(step, arguments):
    steps, execute = itertools.count(), Case.execute

    def pass_step():
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def watch(frame, event, call):
        writes = frame.f_code.co_filename == writing.__file__ and event == "c_return" and call.__name__ in CALLS
        on_text = isinstance(getattr(call, "__self__", None), str | bytes)
        if (writes and not on_text) or (event in ("call", "return") and frame.f_code in STAGES):
            pass_step()

    def watched(case):
        pass_step()
        sys.setprofile(watch)
        execute(case)
        pass_step()
        os._exit(0)

    Case.execute = watched
    main(arguments)


if __name__ == "__main__":
    folder, kept, *arguments = sys.argv[1:]
    main([*arguments, "--dry-run"])  # Every fork then has the models' replies, and all that moot imports late.
    shutil.copytree(folder, f"{kept}.start")
    for step in itertools.count():
        if not (child := os.fork()):
            try:
                die_at(step, arguments)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == -signal.SIGKILL:
            shutil.copytree(folder, Path(kept, f"{step:03}"))
        shutil.rmtree(folder)
        shutil.copytree(f"{kept}.start", folder)
        if status != -signal.SIGKILL:
            sys.exit(status)
