"""A part of a study with the user's files that it needs: packed on the coordinator, and unpacked on each worker."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from moot.cluster import pickling
from moot.cluster.dependencies import Belongings, files_in
from moot.cluster.pickling import rerooted
from moot.design.design import Design
from moot.external import sources
from moot.external.environment import Environment
from moot.schema.study import source_of
from moot.util.errors import MootError

_MOST_MEGABYTES = 50
_MOST_LISTED = 8


@dataclass(frozen=True)
class Bundle:
    value: bytes
    files: dict[str, tuple[bytes, bool]]
    """By their paths on the coordinator: the content, and whether it can be run."""
    base: str
    working_folder: str
    roots: list[str]
    """Where the user's modules are imported from."""
    modules: dict[str, list[str]]
    libraries: list[str]
    by_value: bool
    """Whether it holds functions without their file, whose fingerprints a worker therefore cannot take."""

    def unpack(self, root: Path) -> Any:
        for folder in (self.base, self.working_folder):
            rerooted(folder, root).mkdir(parents=True, exist_ok=True)
        os.chdir(rerooted(self.working_folder, root))
        for path, (content, runs) in self.files.items():
            if not (file := rerooted(path, root)).exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
                file.chmod(0o700 if runs else 0o600)
        for folder in reversed(self.roots):
            if (place := str(rerooted(folder, root))) not in sys.path:
                sys.path.insert(0, place)
                if folder != self.base:
                    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [place, os.environ.get("PYTHONPATH")]))
        importlib.invalidate_caches()
        self._check()
        return pickling.loads(self.value, root)

    def _check(self) -> None:
        # A team that crashed for want of a library would be scored as wrong.
        if lacking := [name for name in self.libraries if importlib.util.find_spec(name) is None]:
            raise MootError(f"your code imports {', '.join(lacking)}, which is not installed there.")
        for name, content in self.modules.items():
            try:
                file = importlib.import_module(name).__file__
            except Exception as error:
                raise MootError(f"{name} cannot be imported there: {type(error).__name__}: {error}") from None
            if not file or sources.contents([Path(file)]) != content:
                raise MootError(f"the module {name} is not the same there as here. Install the same version on both.")


class Packer:
    def __init__(self, design: Design, folder: Path, notify: Callable[[str], None]) -> None:
        """`folder` is the study folder."""
        self._base, self._notify = design.base, notify
        self._environment = Environment(list(design.study.models.values()))
        own = [folder, source_of(design.study).file, *(self._base / s.path for s in design.study.tasks if s.path)]
        own += [self._base / spec.name for spec in design.study.models.values() if spec.provider == "local"]
        self._kept_back = [path.resolve() for path in own if path and not self._base.is_relative_to(path.resolve())]
        self._read: dict[Path, tuple[bytes, bool]] = {}

    def pack(self, value: object) -> Bundle:
        needs = Belongings(pickling.parts_of(value), self._base)
        wanted = dict.fromkeys([*needs.code, *needs.watched, *self._data(needs)])
        files = [file for file in wanted if file not in needs.scripts]
        if new := [os.path.relpath(file, self._base) for file in files if file not in self._read]:
            more = f" and {len(new) - _MOST_LISTED} more" if len(new) > _MOST_LISTED else ""
            self._notify(f"Sending to workers: {', '.join(new[:_MOST_LISTED])}{more}.")
        folders = {folder for file in wanted for folder in file.parents}
        moved = {self._base, *wanted, *(folder for folder in folders if folder.is_relative_to(self._base))}
        roots = dict.fromkeys(Path(entry).resolve() for entry in sys.path)
        code_folders = {folder for file in needs.code for folder in file.parents}
        return Bundle(
            self._keyless(pickling.dumps(value, moved, needs.naming), "An object in the study"),
            {file.as_posix(): self._content(file) for file in files},
            self._base.as_posix(),
            Path.cwd().as_posix(),
            [root.as_posix() for root in roots if root in code_folders],
            needs.modules,
            needs.libraries,
            needs.by_value,
        )

    def _data(self, needs: Belongings) -> Iterator[Path]:
        for place in needs.data:
            files, size = [], 0
            for file in files_in(place, self._kept_back):
                files.append(file)
                if (size := size + file.stat().st_size) > _MOST_MEGABYTES * 10**6:
                    self._notify(
                        f"{place} is over {_MOST_MEGABYTES} MB, and is not sent to workers. If your code needs it, "
                        "put it on every worker and name it by its absolute path."
                    )
                    break
            else:
                yield from files

    def _content(self, file: Path) -> tuple[bytes, bool]:
        """Read once, so that a worker that joins late gets what the others did."""
        if file not in self._read:
            try:
                self._read[file] = self._keyless(file.read_bytes(), str(file)), os.access(file, os.X_OK)
            except OSError as error:
                raise MootError(f"Cannot read {file}, which workers need: {error.strerror}.") from None
        return self._read[file]

    def _keyless(self, content: bytes, name: str) -> bytes:
        text = content.decode("latin-1")
        if self._environment.without_keys(text, "[key]") != text:
            raise MootError(f"{name} holds an API key, and would be sent to workers. Take the key out of it.")
        return content
