"""Reads xlsx, xls, xlsb and ods workbooks."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

from moot.tasks.cells import Percentage
from moot.tasks.formats.grid import Grid, count_expected_names, count_filled
from moot.tasks.formats.sheet import Sheet
from moot.tasks.formats.xlsx_details import (
    ERROR,
    FORMULA,
    PERCENT,
    check_unpacked_size,
    find_special_cells,
    has_pictures,
)
from moot.util.errors import MootError, did_you_mean

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook


class _UnsavedFormula(str):
    """The blank in place of a formula that no spreadsheet program has calculated."""


def refuse_unsaved_formulas(sheet: Sheet, expect: Sequence[str]) -> None:
    """Refuse a formula with no saved value in a column that may be read."""
    for column in (column for column in sheet.columns if column in expect):
        for row in sheet.rows:
            if isinstance(row.cells.get(column), _UnsavedFormula):
                raise MootError(
                    f"{row.place}: {sheet.original_name(column)!r} is a formula with no saved value. "
                    "Open the workbook in a spreadsheet program and save it, which calculates its formulas."
                )


def read_workbook(path: Path, file: str, expect: Sequence[str], name: str | None, warnings: list[str]) -> Grid:
    """Return the grid of the named sheet, or else of the one visible sheet that has the expected columns."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        check_unpacked_size(path, file)
        if has_pictures(path):
            warnings.append(
                f"{file} has pictures in it, which moot does not read. If the tasks need them, save them as files, "
                "and put their paths in a column called 'image'."
            )
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            if name is not None:
                known = {sheet.strip().casefold(): sheet for sheet in book.sheet_names}
                if name.strip().casefold() not in known:
                    raise MootError(f"{file} has no sheet called {name!r}. {did_you_mean(name, book.sheet_names)}")
                return _read_grid(book, known[name.strip().casefold()], path, file)
            grids = {
                sheet.name: _read_grid(book, sheet.name, path, file)
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
            }
    except (CalamineError, BadZipFile, ExpatError, zlib.error, ValueError) as error:
        raise MootError(f"{file} cannot be read as a workbook ({error}). Save it again, without a password.") from None
    used = [sheet for sheet, grid in grids.items() if grid]
    likely = [sheet for sheet in used if max(count_expected_names(grids[sheet], expect)) > 1] or used
    if len(likely) > 1:
        raise MootError(f"{file} has several sheets: {', '.join(map(repr, likely))}. Set `sheet` to the one to read.")
    if len(used) > 1:
        others = ", ".join(repr(sheet) for sheet in used if sheet != likely[0])
        warnings.append(f"{file}: read the sheet {likely[0]!r}, not {others}. Set `sheet` to change that.")
    return grids[likely[0]] if likely else []


def _read_grid(book: "CalamineWorkbook", name: str, path: Path, file: str) -> Grid:
    special = find_special_cells(path, name, file)
    sheet = book.get_sheet_by_name(name)
    rows: list[list[Any]] = [list(map(_round_as_displayed, cells)) for cells in sheet.to_python(skip_empty_area=False)]
    for (row, column), style in special.items():
        if row < len(rows) and column < len(rows[row]):
            if style == ERROR:
                rows[row][column] = "#VALUE!"
            elif rows[row][column] == "":
                rows[row][column] = _UnsavedFormula() if style == FORMULA else ""
            elif style == PERCENT and type(rows[row][column]) is float:
                rows[row][column] = Percentage(f"{rows[row][column] * 100:.15g}%")
    used = [bool(count_filled(cells)) for cells in rows]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        # A cell merged down several rows, such as a passage or a category, belongs to each of them.
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if left < len(rows[row]):
                rows[row][left] = rows[top][left]
    return [(number, cells) for number, cells in enumerate(rows, 1) if used[number - 1]]


def _round_as_displayed(cell: Any) -> Any:
    # Spreadsheets show 15 digits, so that a formula's 0.30000000000000004 is 0.3 to its author.
    return float(f"{cell:.15g}") if isinstance(cell, float) else cell
