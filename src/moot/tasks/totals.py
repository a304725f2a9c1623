"""Leaves out the rows in which a spreadsheet sums up the others."""

import re

from moot.tasks.cells import as_text, is_blank
from moot.tasks.formats.sheet import Row, Sheet
from moot.tasks.numbers import is_number

_SUMMARY = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|average|avg|mean|accuracy|overall|count):?", re.IGNORECASE
)
_SUBTOTAL = re.compile(r"(?:\w+ ){0,2}(?:sub-?)?totals?(?: correct| right)?:?", re.IGNORECASE)


def drop_totals(sheet: Sheet) -> None:
    """Drop the rows of a table that hold only numbers and a word such as Total, with a warning for each."""
    if sheet.format.startswith("json"):
        return
    end, seen = len(sheet.rows), {""}
    while end > 1 and _SUMMARY.fullmatch(word := _only_text(sheet.rows[end - 1])) and word not in seen:
        end -= 1
        seen.add(word)
    kept = []
    for position, row in enumerate(sheet.rows):
        has_gap = any(is_blank(row.cells.get(column)) for column in sheet.columns)
        if position >= end or (position and has_gap and _SUBTOTAL.fullmatch(_only_text(row))):
            sheet.warnings.append(f"{row.place} looks like a total, not a task, and was left out.")
        else:
            kept.append(row)
    sheet.rows = kept


def _only_text(row: Row) -> str:
    """Return the row's one cell that is no number, or "" if it has none or several."""
    texts = [text for cell in row.cells.values() if (text := as_text(cell))]
    if any(len(text) > 60 for text in texts):
        return ""
    words = [text for text in texts if not is_number(text)]
    return words[0] if len(words) == 1 else ""
