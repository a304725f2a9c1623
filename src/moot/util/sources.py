"""Finding the user's own code that a program or an environment runs, without running it."""

import ast
import hashlib
import os
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from os.path import isfile  # Unlike Path.is_file, it does not raise on a name that is too long.
from pathlib import Path

from moot.util.errors import MootError

CODE_SUFFIXES = (
    "py", "ipynb", "sh", "bash", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "lua", "go", "java", "jl", "R",
)  # fmt: skip
_NAMED_FILE = re.compile(rf"(?<![\w.-])[\w./-]{{1,200}}\.(?:{'|'.join(CODE_SUFFIXES)})\b")
_RELATIVE_IMPORT = re.compile(r"""["'](\.\.?/[\w./-]+)["']""")
_MOOT_ROOT = Path(__file__).resolve().parents[1]
_STDLIB = Path(sysconfig.get_path("stdlib"))


def file_hash(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise MootError(f"Cannot read {file}, which is part of your code: {error.strerror}.") from None


def watched_files(patterns: Sequence[str] | str | None, base: Path) -> list[Path]:
    files: list[Path] = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns or ():
        path = base / pattern
        matches = [path] if path.exists() else Path(path.anchor).glob(str(path.relative_to(path.anchor)))
        candidates = (file for match in matches for file in (match.rglob("*") if match.is_dir() else [match]))
        found = [file for file in candidates if file.is_file() and "__pycache__" not in file.parts]
        if not found:
            raise MootError(f"`watch` names {pattern!r}, and there is no such file in {base}.")
        files += found
    return files


def is_user_code(path: Path) -> bool:
    """Whether a file or folder is neither Python's, nor an installed library's, nor moot's."""
    installed = {"site-packages", "dist-packages", "node_modules"} & set(path.parts)
    return not (installed or path.is_relative_to(_MOOT_ROOT) or path.is_relative_to(_STDLIB))


def import_roots(base: Path, *first: Path) -> list[Path]:
    """Return the folders that may hold the user's modules. `sys.path` adds projects that are installed as editable."""
    entries = [*os.environ.get("PYTHONPATH", "").split(os.pathsep), *sys.path]
    roots = [*first, base, base / "src", *(base / entry for entry in entries if entry)]
    return [root for root in dict.fromkeys(root.resolve() for root in roots) if is_user_code(root)]


def module_files(name: str, roots: Sequence[Path]) -> list[Path]:
    """Return the files that importing a dotted name would run, from the first root that has any."""
    for root in roots:
        files, path = [], str(root)
        for part in filter(None, name.split(".")):
            path = os.path.join(path, part)
            files += [Path(file) for file in (os.path.join(path, "__init__.py"), f"{path}.py") if isfile(file)][:1]
        if files:
            return files
    return []


def reachable_files(entry_points: Iterable[Path], roots: Sequence[Path]) -> list[Path]:
    """Return these files and all the local code that they import or name, directly or indirectly."""
    found: dict[Path, None] = {}
    pending = list(entry_points)
    while pending:
        file = pending.pop().resolve()
        if file not in found:
            found[file] = None
            pending += filter(is_user_code, _direct_dependencies(file, roots))
    return list(found)


def _direct_dependencies(file: Path, roots: Sequence[Path]) -> Iterable[Path]:
    try:
        with file.open("rb") as stream:
            source = stream.read(2**22)
    except OSError:
        return ()
    if b"\0" in source:
        return ()
    if file.suffix == ".py" or re.match(rb"#!.*python", source):
        return imported_files(source, file.parent, roots)
    return scripts_named_in(source.decode(errors="replace"), [file.parent, *roots[:2]])


def parse_python(source: bytes | str) -> ast.Module | None:
    """The source's syntax tree, or None if it is not valid Python. Warnings about the source are not shown."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def imported_files(source: bytes | str, folder: Path, roots: Sequence[Path]) -> Iterator[Path]:
    """Yield the local files that Python code in `folder` imports, and the scripts that it names in a string."""
    modules, scripts = _references(source)
    for name, level in modules:
        folders = [folder.joinpath(*[".."] * (level - 1))] if level else [*roots, folder]
        if level:
            yield from filter(isfile, [folders[0] / "__init__.py"])
        yield from module_files(name, folders)
    for script in scripts:
        yield from scripts_named_in(script, [folder, *roots[:2]])


@lru_cache(maxsize=256)
def _references(source: bytes | str) -> tuple[list[tuple[str, int]], list[str]]:
    """Each dotted name that the code imports, with its number of leading dots; and the scripts that it names."""
    if (tree := parse_python(source)) is None:
        # The program's own Python may be newer than moot's.
        text = source if isinstance(source, str) else source.decode(errors="replace")
        return [(name, 0) for name in re.findall(r"(?m)^\s*(?:from|import)\s+\.*([\w.]+)", text)], []
    modules, scripts = list[tuple[str, int]](), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [(alias.name, 0) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules += [(f"{node.module or ''}.{alias.name}", node.level) for alias in node.names]
        elif isinstance(node, ast.Call) and "import" in getattr(node.func, "attr", getattr(node.func, "id", "")):
            modules += [(str(argument.value), 0) for argument in node.args[:1] if isinstance(argument, ast.Constant)]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and _NAMED_FILE.fullmatch(node.value):
            scripts.append(node.value)
    return list(dict.fromkeys(modules)), scripts


def scripts_named_in(text: str, folders: Sequence[Path]) -> Iterator[Path]:
    """Yield the scripts that are named in text of any language, such as a shell script."""
    modules = _RELATIVE_IMPORT.findall(text)
    names = _NAMED_FILE.findall(text)
    names += [f"{name}{index}.{suffix}" for name in modules for index in ("", "/index") for suffix in ("js", "ts")]
    for name in names:
        # A path may begin with a variable, as in $HERE/team.py.
        candidates = (folder / path for path in (name, name.partition("/")[2]) for folder in folders)
        yield from list(filter(isfile, candidates))[:1]


def code_hashes(entry_points: Iterable[Path], base: Path) -> list[str]:
    """The hashes of these files and of all the local code that they reach. Their paths do not count."""
    return sorted(map(file_hash, reachable_files(entry_points, import_roots(base))))
