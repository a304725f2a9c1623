"""Parses dates and amounts as banks write them. The whole column decides their format, or else the user does."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import date
from decimal import Decimal

from moot import MootError

Column = Mapping[int, str]
"""Cells by their line in the file."""

_MONTHS = (
    "jan ene gen",
    "feb fev",
    "mar mrz mrt maa",
    "apr avr abr",
    "may mai mei mag",
    "jun juin giu",
    "jul juil lug",
    "aug aou ago",
    "sep set",
    "oct okt ott out",
    "nov",
    "dec dez dic",
)
_TIME = re.compile(r"(?:,?\s+|T)\d{1,2}:\d\d.*$")
_MONEY = re.compile(r"(?P<before>[^\d.,]*)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<after>\D*)")
_MARKS = re.compile(
    r"(?P<debit>\b(?:DR|DB|D|S)\b)|\b(?:CR|C|H)\b(?!\$)|(?P<code>\b[A-Z]{3}\b)|\b[A-Z]{1,2}\$|\bkr\b\.?"
)
_SYMBOLS = {"€": "EUR", "£": "GBP", "₹": "INR"}


def normalise(text: str) -> str:
    """Return the text in lower case, with no accents or punctuation."""
    letters = (c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", "".join(letters)))


def _parse_month(word: str) -> int | None:
    return next((n for n, names in enumerate(_MONTHS, 1) if word.startswith(tuple(names.split()))), None)


def _parse_date(cell: str, order: str) -> date | None:
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", normalise(_TIME.sub("", cell)))
    parts = [part for part in re.findall(r"\d+|[a-z]+", text) if part.isdecimal() or _parse_month(part)]
    if len(parts) == 1 and len(digits := parts[0]) == 8:
        parts = [digits[:4], digits[4:6], digits[6:]] if order == "ymd" else [digits[:2], digits[2:4], digits[4:]]
    if len(parts) != 3:
        return None
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        found = date(int(year) + 2000 * (len(year) == 2), _parse_month(month) or int(month), int(day))
    except ValueError:
        return None
    return found if 1900 < found.year < 2100 else None


def is_date(cell: str) -> bool:
    return any(_parse_date(cell, order) for order in ("ymd", "dmy", "mdy"))


def parse_dates(column: Column, order: str | None) -> dict[int, date]:
    orders = [order] if order else ["dmy", "mdy", "ymd"]
    candidates: dict[str, dict[int, date]] = {name: {} for name in orders}
    for line, cell in column.items():
        # A year of four digits in front settles the order of that cell, whatever the others have.
        found = {name: _parse_date(cell, "ymd" if re.match(r"\d{4}\D", cell) else name) for name in candidates}
        candidates = {name: candidates[name] for name in candidates if found[name]}
        if not candidates:
            how = f"in the order {order}" if order else "in the order of the dates above it"
            raise MootError(f"line {line}: {cell!r} is not a date{f' {how}' * is_date(cell)}.")
        for name, day in found.items():
            if day:
                candidates[name][line] = day
    spans = {name: (max(days.values()) - min(days.values())).days for name, days in candidates.items()}
    if "ymd" in spans and spans["ymd"] > 2 * 366 > min(spans.values()):
        del candidates["ymd"]  # The days of one month, read as years.
    if "dmy" in candidates and all(re.match(r"\d\d?\. ?\w+\.? ?\d", cell) for cell in column.values()):
        return candidates["dmy"]  # Where dates have dots, the day comes first.
    first, *others = candidates.values()
    for line, cell in column.items():
        if any(other[line] != first[line] for other in others):
            options = " or ".join(f"{days[line]} (--dates {name})" for name, days in candidates.items())
            raise MootError(f"line {line}: {cell!r} could be {options}, and no other date tells. Say which.")
    return first


def _split_amount(cell: str) -> re.Match[str] | None:
    return _MONEY.fullmatch(unicodedata.normalize("NFKC", cell).translate(str.maketrans("−–’", "--'")))


def _parse_number(digits: str, mark: str) -> Decimal | None:
    group = "[' ,]" if mark == "." else "[' .]"
    whole = rf"\d{{0,15}}|[1-9]\d{{0,2}}(?:{group}\d{{2,3}}){{0,4}}{group}\d{{3}}"
    if not (found := re.fullmatch(rf"({whole})(?:{re.escape(mark)}(\d{{1,8}}))?", digits)):
        return None
    return Decimal(re.sub(r"\D", "", found[1]) + "." + (found[2] or ""))


def detect_decimal_mark(cells: list[tuple[int, str]]) -> str:
    marks, ambiguous = {".", ","}, []
    for line, cell in cells:
        if parts := _split_amount(cell):
            candidates = {mark: number for mark in ".," if (number := _parse_number(parts["digits"], mark)) is not None}
            if candidates and not marks & set(candidates):
                raise MootError(f"line {line}: {cell!r} has another decimal mark than the amounts before it.")
            marks &= set(candidates) or marks
            if len(set(candidates.values())) > 1:
                ambiguous.append(f"line {line}: {cell!r} could be {candidates['.']} (--decimal .) or {candidates[',']}")
    if len(marks) > 1 and ambiguous:
        raise MootError(f"{ambiguous[0]} (--decimal ,), and no other amount tells. Say which.")
    return max(marks)


def parse_amount(cell: str, mark: str, line: int) -> tuple[Decimal, str]:
    """Return the signed amount, and its currency if the cell names one."""
    if cell in ("", "-", "–"):
        return Decimal(0), ""
    if (parts := _split_amount(cell)) and (number := _parse_number(parts["digits"], mark)) is not None:
        around = f"{parts['before']} {parts['after']}"
        marks = list(_MARKS.finditer(around))
        sign = "".join(c for c in _MARKS.sub("", around) if not c.isspace() and unicodedata.category(c) != "Sc")
        if sign in ("", "+", "-", "()"):
            codes = [found["code"] for found in marks if found["code"]] + [_SYMBOLS[c] for c in around if c in _SYMBOLS]
            negative = sign in ("-", "()") or any(found["debit"] for found in marks)
            return -number if negative else number, codes[0] if codes else ""
    raise MootError(f"line {line}: {cell!r} is not an amount.")
