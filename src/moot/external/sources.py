"""Finding the user's own code that a program runs, without running it."""

import ast
import hashlib
import os
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from moot.util.errors import MootError

CODE = ("py", "ipynb", "sh", "bash", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "lua", "go", "java", "jl", "R")
_NAMED_FILE = re.compile(rf"(?<![\w.-])[\w./-]{{1,200}}\.(?:{'|'.join(CODE)})\b")
_RELATIVE_IMPORT = re.compile(r"""["'](\.\.?/[\w./-]+)["']""")
_MOOT = Path(__file__).resolve().parents[1]
_STDLIB = Path(sysconfig.get_path("stdlib"))


def contents(files: Iterable[Path]) -> list[str]:
    found = []
    for file in files:
        try:
            with file.open("rb") as stream:
                found.append(hashlib.file_digest(stream, "sha256").hexdigest())
        except OSError as error:
            raise MootError(f"Cannot read {file}, which is part of the program: {error.strerror}.") from None
    return sorted(found)


def watched(patterns: Sequence[str] | str | None, base: Path) -> list[Path]:
    files: list[Path] = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns or ():
        path = base / pattern
        matches = [path] if path.exists() else Path(path.anchor).glob(str(path.relative_to(path.anchor)))
        inside = (file for match in matches for file in (match.rglob("*") if match.is_dir() else [match]))
        found = [file for file in inside if file.is_file() and "__pycache__" not in file.parts]
        if not found:
            raise MootError(f"`watch` names {pattern!r}, and there is no such file in {base}.")
        files += found
    return files


def is_own(path: Path) -> bool:
    """Whether a file or folder is neither Python's, nor an installed library's, nor moot's."""
    installed = {"site-packages", "dist-packages", "node_modules"} & set(path.parts)
    return not (installed or path.is_relative_to(_MOOT) or path.is_relative_to(_STDLIB))


def import_roots(base: Path, *first: Path) -> list[Path]:
    """Where local modules may be. `sys.path` brings in the projects that are installed as editable."""
    named = [*os.environ.get("PYTHONPATH", "").split(os.pathsep), *sys.path]
    roots = [*first, base, base / "src", *(base / entry for entry in named if entry)]
    return [root for root in dict.fromkeys(root.resolve() for root in roots) if is_own(root)]


def module_files(name: str, roots: Sequence[Path]) -> list[Path]:
    """The files that importing a dotted name runs, in the first root that has any."""
    for root in roots:
        files, place = [], root
        for part in filter(None, name.split(".")):
            place = place / part
            files += [file for file in (place / "__init__.py", place.parent / f"{part}.py") if is_file(file)][:1]
        if files:
            return files
    return []


def is_file(path: Path) -> bool:
    # Unlike Path.is_file, this takes any word, however long.
    return os.path.isfile(path)


def reached(starts: Iterable[Path], roots: Sequence[Path]) -> list[Path]:
    """These files, and all the local code that they import or name, however indirectly."""
    found: dict[Path, None] = {}
    waiting = list(starts)
    while waiting:
        file = waiting.pop().resolve()
        if file not in found:
            found[file] = None
            waiting += filter(is_own, _used_by(file, roots))
    return list(found)


def _used_by(file: Path, roots: Sequence[Path]) -> Iterable[Path]:
    try:
        with file.open("rb") as stream:
            source = stream.read(2**22)
    except OSError:
        return ()
    if b"\0" in source:
        return ()
    if file.suffix == ".py" or re.match(rb"#!.*python", source):
        return imported(source, file.parent, roots)
    return named_in(source.decode(errors="replace"), [file.parent, *roots[:2]])


def imported(source: bytes | str, folder: Path, roots: Sequence[Path]) -> Iterator[Path]:
    """What Python code in `folder` imports, anywhere in it, and the programs that it names in a string."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError):
        # The program's own Python may be newer than moot's.
        text = source if isinstance(source, str) else source.decode(errors="replace")
        for name in re.findall(r"(?m)^\s*(?:from|import)\s+\.*([\w.]+)", text):
            yield from module_files(name, [*roots, folder])
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from module_files(alias.name, [*roots, folder])
        elif isinstance(node, ast.ImportFrom):
            places = [folder.joinpath(*[".."] * (node.level - 1))] if node.level else [*roots, folder]
            if node.level:
                yield from filter(is_file, [places[0] / "__init__.py"])
            for alias in node.names:
                yield from module_files(f"{node.module or ''}.{alias.name}", places)
        elif isinstance(node, ast.Call) and "import" in getattr(node.func, "attr", getattr(node.func, "id", "")):
            for name in (argument.value for argument in node.args[:1] if isinstance(argument, ast.Constant)):
                yield from module_files(str(name), [*roots, folder])
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and _NAMED_FILE.fullmatch(node.value):
            yield from named_in(node.value, [folder, *roots[:2]])


def named_in(text: str, folders: Sequence[Path]) -> Iterator[Path]:
    """The programs that a script in any other language names."""
    bare = _RELATIVE_IMPORT.findall(text)
    names = _NAMED_FILE.findall(text)
    names += [f"{name}{index}.{suffix}" for name in bare for index in ("", "/index") for suffix in ("js", "ts")]
    for name in names:
        # A path may begin with a variable, as in $HERE/team.py.
        guesses = (folder / path for path in (name, name.partition("/")[2]) for folder in folders)
        yield from list(filter(is_file, guesses))[:1]
