"""The command lines that start Python cut off from the network and from the user's files."""

import errno
import platform
import shutil
import struct
import sys
import sysconfig
from pathlib import Path

from msgspec import Struct

CPU_SECONDS = 10
MEMORY = 1 << 30
DISK = 16 << 20
IMAGE = "docker.io/library/python:3.12-slim"
ENVIRONMENT = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "HOME": "/tmp", "MALLOC_ARENA_MAX": "1"}
_FLAGS = ("-S", "-s", "-B", "-u", "-W", "ignore", "-c")
_PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
_SYSTEM_CALLS = {
    # The audit code of the architecture, the number of clone, and those of fork and vfork.
    "x86_64": (0xC000003E, 56, (57, 58)),
    "aarch64": (0xC00000B7, 220, ()),
}


class Isolation(Struct, frozen=True):
    name: str
    """bubblewrap, docker, podman, or none."""
    executable: str

    @property
    def is_container(self) -> bool:
        return self.name in ("docker", "podman")

    def command(self, source: str, run_name: str, filter_descriptor: int | None) -> list[str]:
        if self.name == "bubblewrap":
            return [self.executable, *_bubblewrap_arguments(filter_descriptor), str(_PYTHON), *_FLAGS, source]
        if self.is_container:
            return [self.executable, *_container_arguments(run_name), "python", *_FLAGS, source]
        return [self.executable, *_FLAGS, source]


NO_ISOLATION = Isolation("none", str(_PYTHON))


def find_installed() -> list[Isolation]:
    programs = {"bubblewrap": "bwrap", "docker": "docker", "podman": "podman"}
    return [Isolation(name, path) for name, program in programs.items() if (path := shutil.which(program))]


def _bubblewrap_arguments(filter_descriptor: int | None) -> list[str]:
    arguments = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--hostname", "sandbox"]
    arguments += ["--dev", "/dev", "--remount-ro", "/dev", "--size", str(DISK), "--tmpfs", "/tmp"]
    system_libraries = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache")
    python_libraries = Path(sysconfig.get_path("stdlib")).resolve().parent
    for path in dict.fromkeys((*system_libraries, str(python_libraries), str(_PYTHON))):
        arguments += ["--ro-bind-try", path, path]
    if filter_descriptor is not None:
        arguments += ["--seccomp", str(filter_descriptor)]
    return [*arguments, "--remount-ro", "/", "--chdir", "/tmp"]


def _container_arguments(run_name: str) -> list[str]:
    return [
        *("run", "--rm", "--interactive", "--name", run_name, "--pull", "never", "--log-driver", "none"),
        *("--network", "none", "--read-only", "--tmpfs", f"/tmp:size={DISK},mode=1777", "--workdir", "/tmp"),
        *("--memory", str(MEMORY), "--pids-limit", "64", "--user", "65534:65534"),
        *("--cap-drop", "ALL", "--security-opt", "no-new-privileges"),
        *(f"--env={name}={value}" for name, value in ENVIRONMENT.items()),
        IMAGE,
    ]


def seccomp_filter() -> bytes | None:
    """A seccomp filter that allows threads but no child process, since each child would get limits of its own."""
    if platform.machine() not in _SYSTEM_CALLS:
        return None
    architecture, clone, forks = _SYSTEM_CALLS[platform.machine()]
    load, if_equal, if_at_least, if_set, finish = 0x20, 0x15, 0x35, 0x45, 0x06
    allow, refuse, unknown = 0x7FFF0000, 0x50000 | errno.EPERM, 0x50000 | errno.ENOSYS
    clone3, other_abi, clone_thread = 435, 0x40000000, 0x10000
    # Each instruction is: operation, how many to skip if true, how many if false, operand.
    program = [(load, 0, 0, 4), (if_equal, 1, 0, architecture), (finish, 0, 0, refuse)]
    program += [(load, 0, 0, 0), (if_at_least, 0, 1, other_abi), (finish, 0, 0, refuse)]
    # A filter cannot see the flags of clone3. If it is reported as unknown, the C library falls back to clone.
    program += [(if_equal, 0, 1, clone3), (finish, 0, 0, unknown)]
    for fork in forks:
        program += [(if_equal, 0, 1, fork), (finish, 0, 0, refuse)]
    program += [(if_equal, 0, 3, clone), (load, 0, 0, 16), (if_set, 1, 0, clone_thread), (finish, 0, 0, refuse)]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*program, (finish, 0, 0, allow)])
