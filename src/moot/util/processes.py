"""Starting and ending child processes."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

OWN_PROCESS_GROUP: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
"""Keywords that start a child out of Ctrl-C's reach, so that moot decides when it ends and can end all its children."""


def module_command(module: str, *arguments: str) -> list[str]:
    """The command line that runs one of moot's modules in a new interpreter."""
    # Without -P, a user's own json.py or random.py in the working folder would be imported.
    return [sys.executable, "-P", "-m", module, *arguments]


def kill_group(pid: int) -> None:
    """Kill the group of a child that was started with `OWN_PROCESS_GROUP`, if it is still there."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
