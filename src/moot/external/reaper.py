"""Ends a command's processes even if moot itself is killed. Run as a script, this file is the process that does so."""

import os
import signal
import subprocess
import sys
from contextlib import suppress


class Reaper:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        if os.name == "posix":
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                env={name: value for name, value in os.environ.items() if name.endswith("LIBRARY_PATH")},
                start_new_session=True,
            )

    def watch(self, group: int) -> None:
        self._tell(group)

    def forget(self, group: int) -> None:
        self._tell(-group)

    def _tell(self, number: int) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError):
                self._process.stdin.write(b"%d\n" % number)

    def close(self) -> None:
        if self._process:
            self._process.communicate()


def _reap() -> None:
    groups: set[int] = set()
    # The input ends when moot does, however that comes about.
    for number in map(int, sys.stdin):
        groups = groups | {number} if number > 0 else groups - {-number}
    for group in groups:
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    _reap()
