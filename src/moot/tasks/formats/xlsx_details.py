"""Reads what python-calamine does not report of an xlsx file: error cells, percentages and a sheet's extent."""

import re
from collections.abc import Callable
from pathlib import Path
from xml.parsers import expat
from zipfile import ZipFile, is_zipfile

from moot.tasks.formats import limits

ERROR, PERCENT, FORMULA = "error", "percent", "formula"
_REFERENCE = re.compile(r"([A-Z]+)(\d+)")
_LITERAL = re.compile(r'"[^"]*"|\\.')


def _scan(archive: ZipFile, member: str, visit: Callable[[str, dict[str, str]], None]) -> None:
    if member in archive.namelist():
        parser = expat.ParserCreate()
        parser.StartElementHandler = lambda tag, attributes: visit(tag.rpartition(":")[2], attributes)
        with archive.open(member) as stream:
            parser.ParseFile(stream)


def _elements(archive: ZipFile, member: str) -> list[tuple[str, dict[str, str]]]:
    found: list[tuple[str, dict[str, str]]] = []
    _scan(archive, member, lambda tag, attributes: found.append((tag, attributes)))
    return found


def _percent_styles(archive: ZipFile) -> set[str]:
    formats, styles, section = {"9", "10"}, [], ""
    for tag, attributes in _elements(archive, "xl/styles.xml"):
        if tag in ("numFmts", "cellStyleXfs", "cellXfs", "dxfs"):
            section = tag
        elif tag == "numFmt" and section == "numFmts" and "%" in _LITERAL.sub("", attributes.get("formatCode", "")):
            formats.add(attributes.get("numFmtId", ""))
        elif tag == "xf" and section == "cellXfs":
            styles.append(attributes.get("numFmtId"))
    return {str(position) for position, style in enumerate(styles) if style in formats}


def _sheet_path(archive: ZipFile, sheet: str) -> str:
    targets = {
        found.get("Id"): found.get("Target", "") for _, found in _elements(archive, "xl/_rels/workbook.xml.rels")
    }
    for tag, attributes in _elements(archive, "xl/workbook.xml"):
        if tag == "sheet" and attributes.get("name") == sheet:
            target = targets.get(next((value for key, value in attributes.items() if key.endswith(":id")), ""), "")
            return target[1:] if target.startswith("/") else f"xl/{target}"
    return ""


def check_unpacked_size(path: Path, file: str) -> None:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            limits.check_size(sum(member.file_size for member in archive.infolist()), file)


def has_pictures(path: Path) -> bool:
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return any(name.startswith(("xl/media/", "Pictures/")) for name in archive.namelist())


def find_special_cells(path: Path, sheet: str, file: str) -> dict[tuple[int, int], str]:
    """Return the cells that hold an error, a percentage or a formula, by row and column from 0. Refuse a huge sheet."""
    special: dict[tuple[int, int], str] = {}
    row = column = height = width = 0
    style, is_text = "", False

    def visit(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, height, width, style, is_text
        if tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0
        elif tag == "c":
            column += 1
            if reference := _REFERENCE.fullmatch(attributes.get("r", "")):
                row = int(reference[2])
                column = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(reference[1])))
            style = ERROR if attributes.get("t") == "e" else PERCENT if attributes.get("s") in percents else ""
            is_text = attributes.get("t") == "str"
        elif tag == "f" and not is_text:  # A formula's saved text may be empty.
            special[row - 1, column - 1] = FORMULA
        elif tag in ("v", "is"):
            height, width = max(height, row), max(width, column)
            if style:
                special[row - 1, column - 1] = style

    if is_zipfile(path):
        with ZipFile(path) as archive:
            percents = _percent_styles(archive)
            _scan(archive, _sheet_path(archive, sheet), visit)
    limits.check_cells(height * width, file)
    return special
