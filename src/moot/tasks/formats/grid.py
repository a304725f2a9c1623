"""Finds the header in a grid of cells, and turns the lines below it into named rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from moot.tasks.cells import as_text, is_blank
from moot.tasks.formats.sheet import Row, Sheet, join_first, match_expected_names, normalise_name, quote_cell
from moot.util.errors import MootError

Grid = list[tuple[int, list[Any]]]
"""The rows that are not blank, each with its number in the file."""
HeaderlessCheck = Callable[[list[list[Any]]], bool]
"""Returns whether a grid starts with data and has no header."""

_HEADER_SEARCH_ROWS = 40


def count_filled(cells: Sequence[Any]) -> int:
    return sum(not is_blank(cell) for cell in cells)


def count_expected_names(grid: Grid, expect: Sequence[str]) -> list[int]:
    """Count the expected column names in each of the first rows."""
    expected = set(map(normalise_name, expect))
    return [
        len({normalise_name(cell) for cell in cells if isinstance(cell, str) and len(cell) < 200} & expected)
        for _, cells in grid[:_HEADER_SEARCH_ROWS]
    ]


def _header_position(grid: Grid, expect: Sequence[str]) -> int:
    widths = [count_filled(cells) for _, cells in grid[:_HEADER_SEARCH_ROWS]]
    usual = max(Counter(widths).items(), key=lambda pair: (pair[1], pair[0]))[0]
    # A data frame leaves the name of its index blank.
    if widths[0] == usual - 1 > 1 and is_blank(grid[0][1][0]) and not is_blank(grid[-1][1][0]):
        widths[0] = usual
    scores = count_expected_names(grid, expect)
    best = max(range(len(scores)), key=lambda position: (scores[position], widths[position] >= usual, -position))
    # One familiar word may be a value, or a label in an export's preamble; two make a header.
    return best if scores[best] > 1 else next(position for position, width in enumerate(widths) if width >= usual)


def fill_from_grid(grid: Grid, sheet: Sheet, expect: Sequence[str], headless: HeaderlessCheck | None) -> Sheet:
    """Fill an empty sheet from a grid. A column with no name is called by its position, counting from 1."""
    if not grid:
        return sheet
    header: list[Any] = [""] * max(len(cells) for _, cells in grid)
    if headless is None or not headless([cells for _, cells in grid]):
        position = _header_position(grid, expect)
        number, header = grid[position]
        if position:
            first = next(cell for cell in grid[0][1] if not is_blank(cell))
            sheet.warnings.append(
                f"{sheet.file}: the header is row {number}; what stands above it ({quote_cell(first)}) was not read."
            )
        grid = grid[position + 1 :]
    sheet.columns = _column_names(header, sheet, expect)
    repeats = [number for number, cells in grid if cells == header]
    if repeats:
        sheet.warnings.append(
            f"{sheet.file}: skipped the header's repeat in row {join_first(list(map(str, repeats)))}."
        )
    grid = [(number, cells) for number, cells in grid if cells != header]
    if sheet.delimiter:
        _check_widths(grid, len(header), sheet)
    sheet.rows = [
        Row(dict(zip(sheet.columns, cells, strict=False)), f"{sheet.file}, row {number}") for number, cells in grid
    ]
    unused = {
        column
        for column, name in zip(sheet.columns, header, strict=True)
        if is_blank(name) and all(is_blank(row.cells.get(column)) for row in sheet.rows)
    }
    sheet.columns = [column for column in sheet.columns if column not in unused]
    return sheet


def _column_names(header: list[Any], sheet: Sheet, expect: Sequence[str]) -> list[str]:
    written = [" ".join(as_text(cell).split()) or str(position) for position, cell in enumerate(header, 1)]
    renamed = match_expected_names(written, expect)
    counts = Counter(name.casefold() for name in written)
    names: dict[str, None] = {}
    for position, name in enumerate(written, 1):
        expected = renamed.get(name, name)
        if counts[name.casefold()] > 1 and expected in expect:
            raise MootError(f"{sheet.file} has two columns called {name!r}. Rename one.")
        if expected != name and expected not in written and expected not in names:
            sheet.original_names[expected], name = name, expected
        names[f"{name} ({position})" if name in names else name] = None
    return list(names)


def _check_widths(grid: Grid, width: int, sheet: Sheet) -> None:
    """Refuse or warn of uneven rows: a delimiter in an unquoted value moves later cells into the wrong column."""
    usual = Counter(len(cells) for _, cells in grid).most_common(1)
    uneven = []
    for number, cells in grid:
        if len(cells) > width and count_filled(cells[width:]):
            raise MootError(
                f"{sheet.file}, row {number} has {len(cells)} cells but the header has {width}. "
                f"Put double quotes around any value that holds {sheet.delimiter!r}."
            )
        if len(cells) != width and (len(cells) < width or len(cells) != usual[0][0]):
            uneven.append(str(number))
    if uneven:
        sheet.warnings.append(
            f"{sheet.file}: the header has {width} cells, unlike row {join_first(uneven)}. "
            "Check that no value has moved."
        )
