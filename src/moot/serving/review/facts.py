"""The sources that an approver sees first, in short."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from moot.governance.state.board import Board, source_id
from moot.governance.state.source import Source

_MOST_ROWS, _MOST_CHARACTERS, _MOST_VALUES = 12, 600, 3


def shared_fields(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the fields that are the same in every row, which need showing only once."""
    first = rows[0] if rows else {}
    return {name: value for name, value in first.items() if all(row.get(name) == value for row in rows)}


@dataclass(frozen=True)
class Fact:
    """One source: the start of its text, or the fields that its rows share and a table of the others."""

    version: str
    source: Source

    @property
    def text(self) -> str:
        return "" if self.source.rows else self.source.text[:_MOST_CHARACTERS]

    @property
    def shared(self) -> dict[str, str]:
        return shared_fields(self.source.rows)

    @property
    def columns(self) -> list[str]:
        shared = self.shared
        return list(dict.fromkeys(name for row in self.source.rows for name in row if name not in shared))

    @property
    def rows(self) -> list[dict[str, str]]:
        return self.source.rows[:_MOST_ROWS]

    @property
    def is_cut(self) -> bool:
        source = self.source
        return len(source.rows) > _MOST_ROWS if source.rows else len(source.text) > _MOST_CHARACTERS

    def values(self) -> Iterator[tuple[str, str]]:
        """Yield each field's name and its first few values, for a card."""
        count = len(self.source.rows)
        yield self.source.id, f"({count:,} rows)" if count > 1 else " ".join(self.text.split())
        for name in dict.fromkeys(name for row in self.source.rows for name in row):
            found = list(dict.fromkeys(row[name] for row in self.source.rows if row.get(name)))
            yield name, ", ".join(found[:_MOST_VALUES]) + ", …" * (len(found) > _MOST_VALUES)


def facts_of(board: Board) -> list[Fact]:
    """Return the sources that the docket names as its `facts`, or else those that a role has read, or else all."""
    read = {source_id(version) for versions in board.sources_shown.values() for version in versions}
    named = [name for name in board.config.facts if name in board.current]
    names = named or [name for name in board.current if name in read] or list(board.current)
    return [Fact(board.current[name], board.versions[board.current[name]]) for name in names]
