"""Finding what a part of a study needs on a worker: the user's files, which are sent, and libraries, which are not."""

import ast
import importlib.util
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType

from moot.external import sources
from moot.external.command import command_files, command_words
from moot.util.errors import MootError

_REFERENCE = re.compile(r"(.+):([\w.]+)")
_IN_EVERY_PICKLE = {"moot", "cloudpickle", "msgspec", "pydantic", "pydantic_core", *sys.stdlib_module_names}
_LONGEST_NAME = 300


class Belongings:
    def __init__(self, parts: Iterable[object], base: Path) -> None:
        """`parts` are all the objects that a value is made of."""
        self._base = base
        self._roots = sources.import_roots(base)
        self._starts: list[Path] = []
        self._named: list[Path] = []
        self.scripts: set[Path] = set()
        """Running programs. Their functions travel by value, so the files themselves stay."""
        self.by_value = False
        self.naming: set[str] = set()
        """The texts that may name one of the files by its whole path."""
        self.modules: dict[str, list[str]] = {}
        """To import before any call, with a hash of each one's file."""
        self.watched: list[Path] = []
        for part in parts:
            self._note(part)
        self.code = sources.reached(self._starts, self._roots)
        trees = {file: tree for file in self.code if (tree := _parsed(file))}
        for file, tree in trees.items():
            for node in ast.walk(tree):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    self._named += self._places(node.value, file.parent)
        self.data = [place for place in dict.fromkeys(self._named) if place not in self.code]
        """Files and folders that the code or the options name."""
        self.libraries = sorted(filter(_is_library, {name for tree in trees.values() for name in _imports(tree)}))

    def _note(self, part: object) -> None:
        if isinstance(part, str):
            self._note_text(part)
        elif isinstance(part, Path):
            if part != self._base and (self._base / part).is_relative_to(self._base):
                self._named += self._places(os.path.relpath(self._base / part, self._base))
        elif isinstance(part, dict):
            self._note_options(part)
        elif isinstance(part, ModuleType):
            self._note_module(part.__name__)
        elif isinstance(part, FunctionType | type):
            self._note_module(part.__module__)

    def _note_text(self, text: str) -> None:
        if len(text) <= _LONGEST_NAME and (reference := _REFERENCE.fullmatch(text)):
            module = Path(reference[1]).stem if reference[1].endswith(".py") else reference[1]
            # The study's design has imported whatever it names.
            if hasattr(sys.modules.get(module), reference[2].partition(".")[0]):
                self._note_module(module)
                self.naming.add(text)
        self._named += filter(sources.is_file, self._places(text))

    def _note_options(self, options: dict[object, object]) -> None:
        """An outside team's or an MCP server's. Any other mapping may have such keys too, and names no file."""
        command, watch = options.get("command"), options.get("watch")
        if isinstance(command, str | list | tuple):
            with suppress(MootError):
                words = command_words(command)
                self._starts += command_files(words, self._base)
                self._named += [place for word in words for place in self._places(word.rpartition("=")[2])]
                self.naming.update([command] if isinstance(command, str) else words)
        if isinstance(watch, str | list) and ("command" in options or "function" in options):
            with suppress(MootError):
                self.watched += [Path(os.path.normpath(file)) for file in sources.watched(watch, self._base)]
                self.naming.update([watch] if isinstance(watch, str) else watch)

    def _note_module(self, name: str) -> None:
        self.by_value |= name == "__main__"
        given = getattr(sys.modules.get(name), "__file__", None)
        if name in self.modules or name.partition(".")[0] in _IN_EVERY_PICKLE or not given or not os.path.isfile(given):
            return
        file = Path(given).resolve()
        if name == "__main__":
            self.scripts.add(file)
            self.naming.add(given)
        elif file.suffix == ".py":
            self.modules[name] = sources.contents([file])
        if sources.is_own(file):
            self._starts += [file, *(sources.module_files(name, self._roots) if "." in name else ())]

    def _places(self, text: str, *folders: Path) -> Iterator[Path]:
        """What a text names as a relative path: any file, or a folder inside the study's or the code's."""
        if text and len(text) <= _LONGEST_NAME and text.isprintable() and not os.path.isabs(text):
            homes = (*folders, self._base)
            for folder in (*homes, Path.cwd()):
                place = Path(os.path.normpath(folder / text))
                inside = any(home in place.parents for home in homes) and not self._base.is_relative_to(place)
                if sources.is_file(place) or (inside and os.path.isdir(place)):
                    yield place


def files_in(place: Path, kept_back: Sequence[Path]) -> Iterator[Path]:
    """Without what is hidden, such as .env, and without any study folder."""
    if place.name.startswith(".") or place.name == "__pycache__" or place.suffix == ".moot":
        return
    if not any(place.resolve().is_relative_to(kept) for kept in kept_back):
        if place.is_file():
            yield place
        elif place.is_dir() and os.access(place, os.R_OK):
            for inner in sorted(place.iterdir()):
                if not (inner.is_symlink() and inner.is_dir()):
                    yield from files_in(inner, kept_back)


def _parsed(file: Path) -> ast.Module | None:
    if file.suffix == ".py":
        with suppress(OSError, SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            return ast.parse(file.read_bytes())
    return None


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _is_library(name: str) -> bool:
    if name in sys.stdlib_module_names or name == "__main__":
        return False
    try:
        found = importlib.util.find_spec(name)
    except ValueError:
        return False
    places = [found.origin] if found and found.origin else found and found.submodule_search_locations
    return any(not sources.is_own(Path(place)) for place in places or ())
