"""A program that is a command: one process for each run, and none left after it."""

import asyncio
import json
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

from moot.external import sources
from moot.external.environment import Environment
from moot.external.program import KEPT_OF_A_LOG, Access, Ending, Program
from moot.external.reaper import Reaper
from moot.util.errors import MootError
from moot.util.processes import OWN_PROCESS_GROUP, kill_group

_KEPT_OF_A_REPLY = 2**20
_SETTINGS = ("yaml", "yml", "toml", "jar")
_SECONDS_BETWEEN_LOOKS = 1.0
_POSIX = os.name == "posix"


def command_words(command: Sequence[object] | str) -> list[str]:
    """A string is split as a shell would split it, but no shell runs it."""
    try:
        words = shlex.split(command, posix=_POSIX) if isinstance(command, str) else [str(word) for word in command]
    except ValueError as error:
        raise MootError(f"`command` cannot be split into words: {error}.") from None
    if not words or not words[0] or any("\0" in word for word in words):
        raise MootError("`command` should be a program and its arguments, such as [python, team.py].")
    return words


def command_files(words: Sequence[str], base: Path) -> list[Path]:
    """Its code and settings. Any other file that it is given may be one that it writes to."""
    script = next((word for word in words[1:2] if word.endswith(".py") and not word.startswith("-")), None)
    if script and not sources.is_file(base / script):
        raise MootError(f"`command` names {script}, and there is no such file in {base}.")
    given = [file for word in words[1:] if sources.is_file(file := base / word.rpartition("=")[2])]
    starts = [file for file in given if file.suffix[1:] in (*sources.CODE, *_SETTINGS) or _is_script(file)]
    program = base / words[0]
    if sources.is_file(program) and not program.name.startswith("python") and program.is_relative_to(base):
        starts.append(program)
    roots = sources.import_roots(base, *(file.parent for file in starts[:1]))
    for flag, word in pairwise(words):
        if flag == "-m":
            starts += sources.module_files(f"{word}.__main__", roots)
        elif flag == "-c":
            starts += [*sources.imported(word, base, roots), *sources.named_in(word, [base])]
    return sources.reached(starts, roots)


def _is_script(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(2) == b"#!"
    return False


class _Streams(asyncio.SubprocessProtocol):
    """Keeps the end of each stream, and tells the process's exit from its pipes' closing, which a child may delay."""

    def __init__(self) -> None:
        self.kept = {1: bytearray(), 2: bytearray()}
        self.exited: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.kept[fd] += data
        del self.kept[fd][: -(_KEPT_OF_A_REPLY if fd == 1 else KEPT_OF_A_LOG)]

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)

    def text(self, fd: int) -> str:
        return self.kept[fd].decode(errors="replace").replace("\r\n", "\n")


class Command(Program):
    def __init__(self, words: list[str], base: Path, environment: Environment) -> None:
        self.name = f"`{' '.join(Path(word).name[:40] for word in words[:3])}`"
        self._words, self._base, self._environment = [_executable(words[0], base), *words[1:]], base, environment
        self._reaper = Reaper()

    async def run(self, task: dict[str, Any], access: Access, stop: asyncio.Future[None]) -> Ending:
        try:
            process, streams = await asyncio.get_running_loop().subprocess_exec(
                _Streams,
                *self._words,
                cwd=self._base,
                env=self._environment.for_run(access),
                # Its own group can be ended whole, and is spared the Ctrl-C that would look like a crash.
                **OWN_PROCESS_GROUP,
            )
        except OSError as error:
            raise MootError(f"Cannot start {self.name}: {error.strerror or error}.") from None
        pid, family = process.get_pid(), set[psutil.Process]()
        try:
            self._reaper.watch(pid)
            stdin: Any = process.get_pipe_transport(0)
            stdin.write(json.dumps(task).encode() + b"\n")
            stdin.close()
            while not (streams.exited.done() or stop.done()):
                await asyncio.wait(
                    [streams.exited, stop], timeout=_SECONDS_BETWEEN_LOOKS, return_when="FIRST_COMPLETED"
                )
                if not streams.exited.done():
                    family |= _descendants(pid)
            status = process.get_returncode()
        finally:
            _end(pid, family, running=not streams.exited.done())
            self._reaper.forget(pid)
            try:
                await asyncio.wait([streams.exited], timeout=5)
                await asyncio.wait([streams.closed], timeout=2)
            finally:
                process.close()
        if not status:
            return Ending(streams.text(1), log=streams.text(2))
        return Ending("", "crashed", streams.text(2), f"status {status}" if status > 0 else f"signal {-status}")

    async def close(self) -> None:
        self._reaper.close()


def _executable(word: str, base: Path) -> str:
    """As a shell in the study's folder would find it; failing that, beside moot's own Python."""
    if os.path.dirname(word):
        found = shutil.which(str(base / word))
    else:
        found = shutil.which(word) or shutil.which(word, path=os.path.dirname(sys.executable))
    if found is None:
        hint = f" To run the file of that name, write [python, {word}]." if word.endswith(".py") else ""
        raise MootError(f"Cannot start the `command`: {word!r} is not a program that can be run.{hint}")
    return os.path.abspath(found)


def _descendants(pid: int) -> set[psutil.Process]:
    """Noted while the parent lives, since one that has left the group cannot be traced afterwards."""
    try:
        return set(psutil.Process(pid).children(recursive=True))
    except psutil.Error:
        return set()


def _end(pid: int, family: set[psutil.Process], *, running: bool) -> None:
    if running:
        with suppress(psutil.Error):
            family |= {psutil.Process(pid), *_descendants(pid)}
    kill_group(pid)
    for member in family:
        with suppress(psutil.Error):
            member.kill()
