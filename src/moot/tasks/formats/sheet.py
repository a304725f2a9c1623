"""The rows and columns that every file format is read into, and helpers for their names and messages."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

_Item = TypeVar("_Item")


class Row(Struct):
    cells: dict[str, Any]
    """Cells by column name; some may be absent. CSV gives strings, and other formats keep their own types."""
    place: str
    """Where the row is in its file, such as "tickets.csv, row 7"."""


class Sheet(Struct, kw_only=True):
    file: str
    format: str
    folder: Path | None = None
    """The folder of the file, to which paths in its cells are relative."""
    columns: list[str] = []
    rows: list[Row] = []
    warnings: list[str] = []
    delimiter: str = ""
    metadata: dict[str, Any] = {}
    """The keys that a JSON file holds beside its rows."""
    nested: dict[str, str] = {}
    """Columns such as "question.stem" that were lifted out of an object, each with that object's column."""
    original_names: dict[str, str] = {}
    """The file's own spelling of each column that was renamed to an expected name."""

    def original_name(self, column: str) -> str:
        return self.original_names.get(column, column)

    def sample(self, column: str) -> list[Any]:
        """Return the column's cells in the rows that `sample` picks."""
        return [row.cells.get(column) for row in sample(self.rows)]


def sample(rows: list[_Item]) -> list[_Item]:
    """Return at most 200 evenly spaced rows, which is enough to tell what a column holds."""
    return rows[:: len(rows) // 200 + 1]


@lru_cache(maxsize=4096)
def normalise_name(name: str) -> str:
    """Return a column's name without its letter case, spaces and punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(filter(str.isalnum, folded)) or folded.strip()


def is_one_of(column: str, names: Iterable[str]) -> bool:
    """Check whether a column has one of the names, in any spelling."""
    return normalise_name(column) in map(normalise_name, names)


def match_expected_names(columns: Iterable[str], expect: Sequence[str]) -> dict[str, str]:
    """Map each column that is an expected name in another spelling to that name."""
    expected = {normalise_name(name): name for name in reversed(expect)}
    return {
        column: expected[normalise_name(column)]
        for column in columns
        if expected.get(normalise_name(column), column) != column
    }


def join_first(items: Sequence[str], most: int = 5) -> str:
    """Join the first few items for a message, and count the rest."""
    return "; ".join(items[:most]) + (f"; and {len(items) - most:,} more" if len(items) > most else "")


def quote_cell(value: object) -> str:
    """Quote a cell's value for a message, cutting a long one short."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
