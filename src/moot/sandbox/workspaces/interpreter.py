"""The interpreter that has a project's dependencies: which of its files a sandbox shows, and which it hides."""

import glob
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from moot.sandbox.workspaces.git import last_line
from moot.util.errors import MootError

_PROBE = """
import json, os, sys
finders = [module for name, module in list(sys.modules.items()) if name.startswith("__editable__")]
mapped = [os.path.dirname(path) for finder in finders for path in getattr(finder, "MAPPING", {}).values()]
prefixes = [sys.prefix, getattr(sys, "real_prefix", sys.base_prefix), sys.base_exec_prefix]
found = {"executable": sys.executable, "prefixes": prefixes, "path": sys.path + mapped}
print("\\n" + json.dumps(dict(found, version="%d.%d" % sys.version_info[:2])))
"""
_FIND_MODULES = """
import importlib.util, sys
specs = filter(None, map(importlib.util.find_spec, sys.argv[1:]))
print("\\n".join("installed: " + spec.origin for spec in specs if spec.has_location))
"""
_NOT_THE_PROJECT = {"tests", "test", "testing", "docs", "examples", "benchmarks", "scripts", "setup", "conftest"}
"""Other packages install modules of these names by mistake."""
_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share", "pyvenv.cfg", "conda-meta")
"""What is shown of an installation. The rest may be conda's other environments, or the sources that pip cloned."""
_SYSTEM = ("/", "/usr", "/usr/local")


class Interpreter(Struct, frozen=True):
    executable: str
    prefixes: tuple[str, ...]
    path: tuple[str, ...]
    """Where it imports from, including the folders of editable installs."""
    version: str = ""

    def shown(self) -> list[Path]:
        """The system's programs and the interpreter's own files."""
        prefixes = dict.fromkeys(map(Path, (*_SYSTEM, *self.prefixes, *map(os.path.realpath, self.prefixes))))
        return [prefix / part for prefix in prefixes for part in _PARTS if (prefix / part).exists()]

    def links(self) -> Iterator[Path]:
        """Each path on the way from the executable to the real program."""
        step = Path(self.executable)
        yield step
        while step.is_symlink():
            yield (step := Path(os.path.normpath(step.parent / os.readlink(step))))

    def import_roots(self, files: Path, clone: Path | None) -> list[str]:
        """The folders of a copy from which the project is imported."""
        roots = []
        for entry in (Path(entry).resolve() for entry in self.path):
            if any(entry.is_relative_to(shown) for shown in self.shown()):
                continue
            # An editable install points to some clone of the project. The same folder of the copy takes its place.
            if top := next((top for top in (entry, *entry.parents) if top == clone or (top / ".git").exists()), None):
                roots.append(str(entry.relative_to(top)))
        return [
            *(root for root in dict.fromkeys([*roots, "src", "lib"]) if root != "." and _is_root(files / root)),
            ".",
        ]

    def hidden(self, roots: Sequence[Path], clone: Path | None) -> list[Path]:
        """The real paths, among those shown, that may hold another version of the project, and so its fix."""
        own = {Path(entry).resolve() for entry in self.path}
        found = [clone] if clone else []
        for site in {site.resolve() for lib in self.shown() for site in lib.glob("py*/*-packages")}:
            if site not in own:
                found.append(site)
                continue
            for folder in (site, *site.glob("*/_vendor"), *site.glob("*.egg")):
                found += [copy for root in roots for copy in _installed_copies(root, folder)]
            # moot's generators hold the fixes to their own tasks.
            found += site.glob("moot/tasks")
        return sorted({path.resolve() for path in found})


def _is_root(folder: Path) -> bool:
    """A folder that is a package, or that would replace a standard module, is not meant to be on the path."""
    modules = {file.stem for file in folder.glob("*.py")}
    return any(folder.glob("**/*.py")) and modules.isdisjoint(("__init__", *sys.stdlib_module_names))


def _installed_copies(source: Path, site: Path) -> Iterator[Path]:
    for entry in source.iterdir():
        if entry.suffix == ".py":
            yield from (path for path in (site / entry.name, site / entry.stem) if path.exists())
            yield from (site / "__pycache__").glob(f"{glob.escape(entry.stem)}.*")
        elif entry.is_dir() and not entry.is_symlink() and (site / entry.name).is_dir():
            if (entry / "__init__.py").exists():
                yield site / entry.name
            elif not (site / entry.name / "__init__.py").exists():  # Other projects share a namespace package.
                yield from _installed_copies(entry, site / entry.name)


def find_installed_command(roots: Sequence[Path]) -> str:
    """A command that prints "installed: PATH" for each of the project's modules that `python` has of its own."""
    names = {file.stem for root in roots for file in root.glob("*.py")}
    names |= {file.parent.name for root in roots for file in root.glob("*/__init__.py")}
    wanted = sorted(filter(str.isidentifier, names - _NOT_THE_PROJECT - sys.stdlib_module_names - {"__main__"}))
    return shlex.join(["python", "-I", "-c", _FIND_MODULES, *wanted])


def find_interpreter(python: str, base: Path) -> Interpreter:
    """Ask an interpreter about itself. It may be named by its path, its environment's folder, or a command."""
    path = base / Path(python or sys.executable).expanduser()
    path = path / "bin" / "python" if (path / "bin" / "python").exists() else path
    program = shutil.which(os.path.abspath(path)) or ("/" not in python and shutil.which(python))
    if not program:
        raise MootError(f"the interpreter {path} does not exist, or is no program. Correct `python`.")
    try:
        probe = subprocess.run(
            [program, "-I", "-B", "-c", _PROBE],
            cwd=base if base.is_dir() else None,
            input=b"",
            capture_output=True,
            timeout=60,
        )
        return msgspec.json.decode(probe.stdout.strip().rpartition(b"\n")[2], type=Interpreter)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MootError(f"the interpreter {program} did not start: {error}") from error
    except msgspec.DecodeError:
        raise MootError(f"{program} is not a Python 3 that works. {last_line(probe.stderr)}".strip()) from None
