"""Running a workspace's commands on this machine: under bubblewrap, or with --unsafe-code under nothing."""

import os
import re
import shlex
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event, get_native_id

import psutil
from msgspec.structs import replace

from moot.sandbox.workspaces.command import ROOT, SCRIPTS, Command, CommandResult, Limit, Limits
from moot.sandbox.workspaces.files import remove
from moot.sandbox.workspaces.interpreter import Interpreter
from moot.sandbox.workspaces.supervise import require_started, supervise
from moot.util.processes import kill_group

_URGENT = -15
_SYSTEM_FILES = ("alternatives", "ld.so.cache", "mime.types", "protocols", "services", "os-release")
_VARIABLES = {"HOME": "/tmp", "TMPDIR": "/tmp", "USER": "user", "LANG": "C.UTF-8", "TZ": "UTC", "PYTHONHASHSEED": "0"}


def _write_scripts(command: Command, interpreter: Interpreter, text: str) -> Path:
    """A folder that holds the command, which may be too long for an argument, and `python`."""
    own = command.folder / "run"
    (own / "bin").mkdir(parents=True, exist_ok=True)
    for name in ("python", "python3"):
        (own / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(interpreter.executable)} "$@"\n')
        (own / "bin" / name).chmod(0o755)
    (own / "passwd").write_text(f"user:x:{os.getuid()}:{os.getgid()}::/tmp:/bin/sh\n")
    (own / "group").write_text(f"user:x:{os.getgid()}:\n")
    (own / "hosts").write_text("127.0.0.1 localhost sandbox\n::1 localhost\n")
    (own / "empty").touch()
    (own / "command").write_bytes(text.encode(errors="replace") + b"\n")
    return own


def _variables(command: Command, interpreter: Interpreter, roots: Sequence[str]) -> dict[str, str]:
    imports = [command.env.get("PYTHONPATH"), *(os.path.normpath(f"{ROOT}/{root}") for root in roots)]
    path = f"{SCRIPTS}/bin:{os.path.dirname(interpreter.executable)}:/usr/local/bin:/usr/bin:/bin"
    return {**_VARIABLES, "PATH": path, **command.env, "PYTHONPATH": ":".join(filter(None, imports))}


def _shell(limits: Limits, own: str, *more: str) -> list[str]:
    """The shell command line that sets the limits and runs the script.

    One process gets less than all the memory, so that a test which uses it up fails alone, with a MemoryError.
    """
    caps = ("-c 0", f"-d {limits.memory * 3 // 4 >> 10}", f"-f {2 * limits.disk >> 9}")
    before = "; ".join([*(f"ulimit {cap}" for cap in caps), *more, "umask 022"])
    shell = "bash" if shutil.which("bash", path="/usr/bin:/bin") else "sh"
    # The last `exit` keeps this shell from being replaced by the command.
    return ["/bin/sh", "-c", f"{{ {before}; }} 2>/dev/null; echo started; {shell} {shlex.quote(own)}/command; exit $?"]


class Bubblewrap:
    def __init__(self, program: str, interpreter: Interpreter, roots: Sequence[str], hidden: Sequence[Path]) -> None:
        self._program, self._interpreter, self._roots = program, interpreter, roots
        self._shown = shown = interpreter.shown()
        # Where a folder is shown under two names, such as /lib and /usr/lib, a path in it is hidden under both.
        self._hidden = {
            place / path.relative_to(real): path.is_dir()
            for place, real in ((place, place.resolve()) for place in shown)
            for path in hidden
            if path.is_relative_to(real) and not any(other in path.parents for other in hidden if real in other.parents)
        }
        # Python 3.15 prints a complaint if the folder of an editable install is gone, so each is there but empty.
        folders = [path for path in map(Path, interpreter.path) if path.is_absolute() and path.is_dir()]
        self._empty = [path for path in folders if not any(map(path.is_relative_to, shown))]
        steps = list(interpreter.links())
        self._links = [step for step in steps if not any(map(step.is_relative_to, [*shown, Path("/etc/alternatives")]))]

    def run(self, command: Command, stop: Event) -> CommandResult:
        own = _write_scripts(command, self._interpreter, command.text)
        for path in [*self._shown, *self._links, *self._empty, *map(Path, (*command.read_only, *command.writable))]:
            # bubblewrap makes its mount points, and would follow a link that the last command left in their place.
            if Path("/tmp") in path.parents:
                remove(command.folder / "tmp" / path.parts[2])
        # The kernel caps processes except for root. An old kernel counts all of the user's, so the cap is wide.
        caps = f"ulimit -u {8 * command.limits.processes} || ulimit -p {8 * command.limits.processes}"
        shell = _shell(command.limits, SCRIPTS, caps, "echo 1000 >/proc/self/oom_score_adj")
        argv = [self._program, *(str(word) for option in self._options(command, own) for word in option), *shell]
        watch = _NamespaceWatch(command.limits)
        return require_started(supervise(argv, command, stop, env={}, exceeded=watch.exceeded, kill=watch.kill), stop)

    def _options(self, command: Command, own: Path) -> Iterator[tuple[object, ...]]:
        # With the shell as process 1, bubblewrap ends only after the kernel has ended every other process.
        yield "--unshare-all", "--die-with-parent", "--as-pid-1", "--new-session", "--cap-drop", "ALL"
        yield "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"
        yield "--size", command.limits.memory // 16, "--tmpfs", "/dev/shm", "--remount-ro", "/dev"
        yield "--bind", command.folder / "tmp", "/tmp", "--bind", command.folder / "files", command.root
        yield "--ro-bind", own, SCRIPTS
        yield from (("--dir", path) for path in self._empty)
        yield from (("--ro-bind", path, path) for path in self._shown)
        yield from (("--ro-bind-try", f"/etc/{name}", f"/etc/{name}") for name in _SYSTEM_FILES)
        yield from (("--ro-bind", own / name, f"/etc/{name}") for name in ("passwd", "group", "hosts"))
        for step in self._links:
            yield ("--ro-bind", step, step) if step == step.resolve() else ("--symlink", step.resolve(), step)
        for path, is_folder in self._hidden.items():
            yield ("--tmpfs", path, "--remount-ro", path) if is_folder else ("--ro-bind", own / "empty", path)
        yield from (("--ro-bind", path, inside) for inside, path in command.read_only.items())
        yield from (("--bind", path, inside) for inside, path in command.writable.items())
        yield from (("--setenv", *pair) for pair in _variables(command, self._interpreter, self._roots).items())
        yield "--remount-ro", "/", "--chdir", command.root


class _NamespaceWatch:
    """Checks a sandbox's processes and memory. It reads the sandbox's own /proc, which is small and so is quick."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._checks = limits, 0
        self._first: psutil.Process | None = None
        self._usual_priority = os.getpriority(os.PRIO_PROCESS, get_native_id())

    def exceeded(self, pid: int) -> Limit | None:
        # The kernel does not limit root's processes, so this check must outrun a fork bomb. For others this call fails.
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, get_native_id(), _URGENT)
        with suppress(OSError, psutil.Error, IndexError):
            self._first = self._first or _only_child(pid)
            # Until the sandbox is set up, its root is the machine's.
            if os.stat(proc := f"/proc/{self._first.pid}/root/proc").st_dev != os.stat("/proc").st_dev:
                return self._measure([f"{proc}/{name}" for name in os.listdir(proc) if name.isdigit()])
        return None

    def _measure(self, processes: list[str]) -> Limit | None:
        if len(processes) > self._limits.processes:
            return "processes"
        self._checks += 1
        if self._checks % 5:
            return None
        threads, memory, unnamed = 0, 0, dict[int, int]()
        for process in processes:
            with suppress(OSError):
                fields = dict(re.findall(rb"(\w+):\s+(\d+)", Path(process, "status").read_bytes()))
                threads += int(fields.get(b"Threads", 1))
                memory += int(fields.get(b"RssAnon", 0)) + int(fields.get(b"RssShmem", 0)) << 10
                # A file that is open and has no name takes up space, and no folder shows it.
                for status in (os.stat(f"{process}/fd/{name}") for name in os.listdir(f"{process}/fd")):
                    if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                        unnamed[status.st_ino] = status.st_size
        if threads > self._limits.processes:
            return "processes"
        if memory > self._limits.memory:
            return "memory"
        return "disk" if sum(unnamed.values()) >= self._limits.disk else None

    def kill(self, pid: int) -> None:
        with suppress(psutil.Error):
            if self._first:
                self._first.kill()
                self._first.nice(_URGENT)  # It has to run in order to end the others.
            else:
                psutil.Process(pid).kill()
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, get_native_id(), self._usual_priority)


def _only_child(pid: int) -> psutil.Process:
    listed = Path(f"/proc/{pid}/task/{pid}/children")
    # psutil reads every process of the machine, so it is used only on a kernel without this list.
    return psutil.Process(int(listed.read_text().split()[0])) if listed.exists() else psutil.Process(pid).children()[0]


class NoSandbox:
    """Runs commands with no isolation. Sandbox paths are rewritten to the real ones, and back again in the output."""

    def __init__(self, interpreter: Interpreter, roots: Sequence[str]) -> None:
        self._interpreter, self._roots = interpreter, roots

    def run(self, command: Command, stop: Event) -> CommandResult:
        places = {
            ROOT: command.folder / "files",
            SCRIPTS: command.folder / "run",
            **command.read_only,
            **command.writable,
        }
        pattern = re.compile(rf"(?<![\w./])({'|'.join(map(re.escape, sorted(places, reverse=True)))})(?![\w.-])")

        def real(text: str) -> str:
            return pattern.sub(lambda found: str(places[found[0]]), text)

        own = _write_scripts(command, self._interpreter, real(command.text))
        env = {name: real(value) for name, value in _variables(command, self._interpreter, self._roots).items()}
        env |= dict.fromkeys(("HOME", "TMPDIR"), str(command.folder / "tmp"))

        def exceeded(pid: int) -> Limit | None:
            with suppress(psutil.Error):
                if len(processes := psutil.Process(pid).children(recursive=True)) > command.limits.processes:
                    return "processes"
                if sum(process.memory_info().rss for process in processes) > command.limits.memory:
                    return "memory"
            return None

        result = supervise(_shell(command.limits, str(own)), command, stop, env=env, exceeded=exceeded, kill=kill_group)
        output = require_started(result, stop).output
        for inside, path in places.items():
            output = output.replace(str(path), inside)
        return replace(result, output=output)
