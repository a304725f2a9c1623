"""Tells a table's header from its data."""

import re
from typing import Any

from moot.tasks import column_names
from moot.tasks.cells import as_text
from moot.tasks.formats.sheet import normalise_name
from moot.tasks.numbers import is_number
from moot.tasks.prose import MIN_WORDS, words
from moot.tasks.spec import Column, TaskSource, template_placeholders


def as_columns(value: Column | tuple[Column, ...] | None) -> tuple[Column, ...]:
    return () if value is None else value if isinstance(value, tuple) else (value,)


def _configured_columns(source: TaskSource) -> list[Column]:
    return [column for value in source.columns.values() for column in as_columns(value)]


def expected_names(source: TaskSource) -> list[str]:
    """Return the column names by which a header row is recognised."""
    configured = [column for column in _configured_columns(source) if isinstance(column, str)]
    usual = [name for group in column_names.BY_ROLE.values() for name in group if "." not in name]
    usual += [name for group in column_names.STATE_ROLES.values() for name in group if source.environment]
    usual += [name for group in column_names.REPAIR_ROLES.values() for name in group if source.is_repair]
    placeholders = template_placeholders(source.template or "")
    return [*configured, *placeholders, *source.fields, *usual, *column_names.CLASSES, *column_names.BOARD]


def needed_names(source: TaskSource) -> list[str]:
    """Return the names of the columns that hold a task itself."""
    usual = [name for role in ("question", "answer", "choices", "evidence") for name in column_names.BY_ROLE[role]]
    configured = [str(column) for column in _configured_columns(source)]
    optional = column_names.BY_ROLE["slice"]
    return [*configured, *template_placeholders(source.template or ""), *(n for n in usual if n not in optional)]


def starts_with_data(grid: list[list[Any]], source: TaskSource) -> bool:
    """Check whether a table has no header: its first row is like the rest, or the user gave positions."""
    if any(isinstance(cell, list | dict) for cell in grid[0]):
        return True
    known = set(map(normalise_name, expected_names(source)))
    configured = _configured_columns(source)
    if configured and all(isinstance(column, int) for column in configured):
        return not any(isinstance(cell, str) and normalise_name(cell) in known for cell in grid[0])
    is_known = [normalise_name(as_text(cell)) in known for cell in grid[0]]
    if configured or is_known[0] or sum(is_known) > 2:
        return False
    if not any(is_known) and _resembles_later_rows(grid[:50]):
        return True
    ends = [[text for cell in cells if (text := as_text(cell))] for cells in grid[:50]]
    lettered = [len(cells) > 3 and re.fullmatch("[A-Ja-j]", cells[-1]) is not None for cells in ends]
    return lettered[0] and sum(lettered) > len(lettered) / 2


def _resembles_later_rows(grid: list[list[Any]]) -> bool:
    """Check whether the first row has a sentence, and shares a trait with its columns that a name would not."""
    first, *rest = ([as_text(cell) for cell in cells] for cells in grid)
    columns = zip(first, zip(*rest, strict=False), strict=False)
    filled = [(cell, list(filter(None, below))) for cell, below in columns if cell or any(below)]
    if len(filled) < 2 or not all(cell for cell, _ in filled) or max(len(words(cell)) for cell in first) < MIN_WORDS:
        return False
    for cell, below in (column for column in filled if column[1]):
        if all(map(is_number, (cell, *below))) or all(text.endswith(tuple(".?!。？")) for text in (cell, *below)):
            return True
        if cell in below and first not in rest:
            return True
    return False
