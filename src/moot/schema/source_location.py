"""Where a study came from, so that an error can name its file and line."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from moot.util.errors import MootError

KeyPath = Sequence[str | int]
"""The path to a value in the study file, such as ("arms", "team", "agents", 0)."""


class StudyError(MootError):
    """An error in a study whose message already says where it is."""


@dataclass(frozen=True)
class StudySource:
    base: Path
    """The folder that paths are relative to."""
    file: Path | None = None
    tree: Any = None
    """The parsed YAML, which knows its lines."""

    def line(self, keys: KeyPath) -> int | None:
        """The line number of the deepest of these nested keys that is in the file."""
        node, line = self.tree, None
        for key in keys:
            if isinstance(node, dict) and key in node:
                position = node.lc.data.get(key) if node.lc.data else None  # type: ignore[attr-defined]
            elif isinstance(node, list) and isinstance(key, int) and key < len(node):
                position = node.lc.data.get(key)  # type: ignore[attr-defined]
            else:
                continue
            node, line = node[key], position[0] + 1 if position else line
        return line

    def describe(self, keys: KeyPath, problem: str) -> str:
        line = self.line(keys)
        place = [f"{self.file}, line {line or 1}"] if self.file else []
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
        return ": ".join([*place, *([path] if path else []), problem])

    def error(self, keys: KeyPath, problem: str) -> StudyError:
        return StudyError(self.describe(keys, problem))

    @contextmanager
    def at(self, *keys: str | int) -> Iterator[None]:
        """Add the location of these keys to any error raised inside that has none yet."""
        try:
            yield
        except StudyError:
            raise
        except MootError as error:
            raise self.error(keys, str(error)) from error
