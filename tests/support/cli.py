"""The command line, run as a user would. No input, however bad, may end in a traceback."""

import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import BytesIO, TextIOWrapper
from unittest.mock import patch

import pytest
import typer

from moot.cli.main import _app, main

MOOT = [sys.executable, "-m", "moot"]
_WIDE = {"COLUMNS": "200"}


def commands():
    """Every command by its full name, such as `run` or `policy draft`."""
    return {
        f"{name} {inner}".strip(): command
        for name, group in typer.main.get_command(_app(None)).commands.items()
        for inner, command in getattr(group, "commands", {"": group}).items()
    }


def moot(*arguments, cwd=None, env=None):
    """In this process, which saves starting Python again. It needs the main thread, and no running event loop."""
    words = list(map(str, arguments))
    out, err = (TextIOWrapper(BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        chdir(cwd or os.curdir),
        patch.dict(os.environ, _WIDE | (env or {})),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main(words)
    return _checked(words, ended.value.code or 0, out.buffer.getvalue(), err.buffer.getvalue())


def moot_process(*arguments, cwd=None, env=None, timeout=300):
    """In a process of its own, for where that is the point."""
    words, environment = list(map(str, arguments)), os.environ | _WIDE | (env or {})
    done = subprocess.run([*MOOT, *words], cwd=cwd, env=environment, capture_output=True, timeout=timeout)
    return _checked(words, done.returncode, done.stdout, done.stderr)


def _checked(words, status, out, err):
    assert b"Traceback" not in err, err.decode()
    return subprocess.CompletedProcess(words, status, out.decode(), err.decode())
