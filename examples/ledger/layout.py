"""Finds the table in a bank's CSV: its encoding, its separator, its header and what each column holds."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass

import chardet

from moot import MootError

from .cells import is_date, normalise

# The usual names of each role's column, as `normalise` spells them, the likeliest first.
COLUMN_NAMES = {
    "date": "booking date,date,transaction date,trans date,posting date,posted date,post date,completed date,"
    "buchungstag,buchungsdatum,buchung,datum,boekdatum,date operation,date de l operation,date comptable,fecha,"
    "fecha operacion,data,data operazione,data contabile,value date,wertstellung,valutadatum",
    "amount": "amount,transaction amount,net,betrag,umsatz,bedrag,montant,importe,importo,valor,belopp,value",
    "debit": "debit,debits,debit amount,withdrawal,withdrawals,withdrawal amount,paid out,money out,outflow,soll,"
    "belastung,ausgang,cargo,debe,addebiti,uscite",
    "credit": "credit,credits,credit amount,deposit,deposits,deposit amount,paid in,money in,inflow,haben,gutschrift,"
    "eingang,abono,haber,accrediti,entrate",
    "direction": "debit credit,credit debit,credit debit indicator,dr cr,cr dr,d c,af bij,soll haben,s h,direction,"
    "transaction type,type",
    "payee": "payee,merchant,counterparty,counter party,name,partner name,beguenstigter zahlungspflichtiger,"
    "auftraggeber empfanger,name zahlungsbeteiligter,empfanger,naam omschrijving,naam tegenpartij",
    "text": "description,transaction description,narrative,narration,verwendungszweck,mededelingen,omschrijving,"
    "libelle,concepto,descripcion,descrizione,descricao,details,transaction details,particulars,memo,buchungstext,"
    "payment reference,reference,text",
    "currency": "currency,ccy,wahrung,waehrung,devise,munt,moneda,divisa",
    "status": "status,state,info",
    "fee": "fee,fees",
    "balance": "balance,running balance,saldo,solde,kontostand",
}
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp932", "cp949", "gb18030", "big5", "euc-jp", *(f"cp{page}" for page in range(1250, 1258))),
)
# ASCII reads the same in every code page, so long runs of it would drown the bytes that tell them apart.
# Their middles are cut four bytes at a time, which keeps UTF-16 and UTF-32 aligned.
_ASCII_RUN = re.compile(rb"(?<![\0-\x7f])([\0-\x7f]{32})(?:[\0-\x7f]{4}(?=[\0-\x7f]{16}))++")
# One zero byte is enough for chardet to take a short file for UTF-16.
_STRAY_ZERO = re.compile(rb"\0(?<=[ -~]{8}\0)")
Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    columns: dict[str, int]
    header: list[str]
    """Empty if the file has none."""
    lines: list[Line]


def decode(data: bytes, encoding: str | None, notes: list[str]) -> tuple[str, str]:
    """Return the text, and the encoding in which it was read."""
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF", b"\x1f\x8b")):
        raise MootError("it is a workbook, a PDF or an archive. Download the statement as CSV.")
    name = encoding or _detect_encoding(data)
    try:
        text = data.decode(name).replace("\ufeff", "")
    except (LookupError, UnicodeError) as error:
        raise MootError(f"cannot read it as {name} ({error}). Give its --encoding.") from None
    if not encoding and not name.startswith("utf-8") and (name.startswith("utf") or not text.isascii()):
        word = re.search(r"\w{0,12}[^\x00-\x7f]\w{0,12}", text)
        check = f" If {word[0]!r} looks wrong, give its --encoding." if word else ""
        notes.append(f"It is not UTF-8, so it was read as {name}.{check}")
    return text, name


def _detect_encoding(data: bytes) -> str:
    sample = _ASCII_RUN.sub(rb"\1", _STRAY_ZERO.sub(b" ", data)) or b" "  # chardet refuses a `max_bytes` of 0.
    guess = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS, compat_names=False)
    return guess["encoding"] or "utf-8"  # chardet names none for what it takes to be binary.


def _parse_lines(text: str, separator: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    lines, number = [], 1
    try:
        for row in reader:
            cells = [re.sub(r'^="(.*)"$', r"\1", cell.strip()) for cell in row]
            if any(cells):
                lines.append((number, cells))
            number = reader.line_num + 1
    except csv.Error as error:
        raise MootError(f"line {number}: {error}.") from None
    return lines


def _require_closed_quotes(layout: Layout, separator: str) -> None:
    """Refuse an open quote, which would make the rest of its row and the rows after it part of one cell."""
    for number, cells in layout.lines:
        for first, *later in (cell.split("\n") for cell in cells):
            starts = (part.split(separator)[layout.columns["date"] :][:1] for part in later if separator in part)
            if separator in first and any(is_date("".join(start)) for start in starts):
                raise MootError(f"line {number}: a quote is left open, and swallows the next row.")


def _match_columns(header: list[str], overrides: Mapping[str, str]) -> dict[str, int] | None:
    whole = [normalise(cell) for cell in header]
    # "Amount (EUR)" and "Betrag in EUR" are amounts.
    bare = [
        re.sub(r"( in)? (eur|euros?|usd|gbp|chf|cad|aud)$", "", normalise(re.sub(r"\(.*\)", "", c))) for c in header
    ]
    columns = {}
    for role, name in overrides.items():
        if not name.isdecimal() and normalise(name) not in whole:
            return None
        columns[role] = int(name) - 1 if name.isdecimal() else whole.index(normalise(name))
    for role, names in COLUMN_NAMES.items():
        places = (bare.index(name) for name in names.split(",") if name in bare)
        place = next((place for place in places if place not in columns.values()), None)
        if role not in columns and place is not None:
            columns[role] = place
    split = "debit" in overrides or "credit" in overrides or "amount" not in columns
    unused = ("amount", "direction") if split else ("debit", "credit")
    columns = {role: place for role, place in columns.items() if role not in unused}
    return columns if "date" in columns and ("amount" in columns or {"debit", "credit"} <= set(columns)) else None


def find_layout(text: str, overrides: Mapping[str, str]) -> Layout:
    """Find the header and the columns. `overrides` maps a role to a column's name, or to its position from 1."""
    if unknown := [role for role in overrides if role not in COLUMN_NAMES or overrides[role] in ("", "0")]:
        raise MootError(
            f"--column {unknown[0]} should be ROLE=NAME or ROLE=POSITION. The roles: {', '.join(COLUMN_NAMES)}."
        )
    found: list[tuple[int, str, Layout]] = []
    for separator in ",;\t|":
        lines = _parse_lines(text, separator)
        for place, (_, cells) in enumerate(lines[:100]):
            if not (columns := _match_columns(cells, overrides)) or max(columns.values()) >= len(cells):
                continue
            if is_date(cells[columns["date"]]):
                found.append((len(cells), separator, Layout(columns, [], lines[place:])))
                break
            if not overrides.get("date", "").isdecimal():
                found.append((len(cells), separator, Layout(columns, cells, lines[place + 1 :])))
                break
    if not found:
        raise MootError(
            "found no header with a date and an amount (or a debit and a credit). Name the columns, or count them "
            "from 1: --column date=Day --column amount=3 --column text=Details."
        )
    _, separator, layout = max(found, key=lambda candidate: candidate[0])
    _require_closed_quotes(layout, separator)
    return layout
