"""Kills a command's processes even if moot itself is killed. Run as a script, this file is the watchdog process."""

import os
import signal
import subprocess
import sys
from contextlib import suppress


class Watchdog:
    """Tells the watchdog process which groups to kill. Each line sent is a group to add or, if negative, to remove."""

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
        self._send(group)

    def forget(self, group: int) -> None:
        self._send(-group)

    def _send(self, number: int) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError):
                self._process.stdin.write(b"%d\n" % number)

    def close(self) -> None:
        if self._process:
            self._process.communicate()


def _kill_groups_on_exit() -> None:
    groups: set[int] = set()
    # Standard input closes when moot exits, for whatever reason.
    for number in map(int, sys.stdin):
        groups = groups | {number} if number > 0 else groups - {-number}
    for group in groups:
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    _kill_groups_on_exit()
