"""Reads a bank's CSV as rows. No line is left out without a note, and nothing ambiguous is guessed."""

import codecs
import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from itertools import permutations, product
from pathlib import Path

from moot import MootError

from .cells import detect_decimal_mark, is_date, normalise, parse_amount, parse_dates
from .layout import Layout, decode, find_layout

_OUT = {"debit", "dr", "d", "db", "dbit", "af", "s", "soll", "out", "withdrawal"}
_IN = {"credit", "cr", "c", "crdt", "bij", "h", "haben", "in", "deposit"}
_UNBOOKED = re.compile(r"pending|reverted|declined|failed|cancell?ed|(umsatz )?vorgemerkt")
_TOTAL = re.compile(r"(grand |sub)?totals?|summe?|totaal|gesamt|saldo|solde|balance|kontostand")
_BALANCE = re.compile(
    r"(opening|closing|beginning|ending) balance( as of [\d ]+)?|balance (brought|carried) forward|(anfangs|end)saldo"
)
Cells = dict[int, dict[str, str]]


@dataclass(frozen=True)
class Format:
    """The user's options for whatever the file leaves ambiguous."""

    encoding: str | None = None
    dates: str | None = None
    decimal: str | None = None
    spending: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Row:
    line: int
    date: date
    amount: Decimal
    """Negative when money leaves the account."""
    currency: str
    payee: str
    text: str
    digest: str = ""
    """Stands for the row's cells, so no option changes it. Version 0.1 kept none."""

    @property
    def description(self) -> str:
        return f"{self.payee} {self.text}".strip()


def one_line(text: str) -> str:
    """Put text on one line, without control characters. Joiners stay, since some scripts spell with them."""
    visible = (c if c.isprintable() or c in "\u200c\u200d" else " " for c in unicodedata.normalize("NFC", text))
    return " ".join("".join(visible).split())


def read_statement(path: Path, form: Format, *, card: bool = False) -> tuple[list[Row], list[str]]:
    """Return the rows, oldest first, and notes on what was assumed or left out. A `card` may use either sign."""
    notes: list[str] = []
    try:
        text, encoding = decode(path.read_bytes(), form.encoding, notes)
        layout = find_layout(text, form.columns)
        if not {"payee", "text"} & set(layout.columns):
            raise MootError("found no column that describes the rows. Name it: --column text=NAME.")
        cells = _transactions(layout, notes)
        rows = _parse_rows(cells, layout, form, card, notes) if cells else []
    except MootError as error:
        raise MootError(f"{path}: {error}") from None
    digests = _digests(layout, encoding)
    rows = [replace(row, digest=digests[row.line]) for row in rows]
    if rows and rows[0].date > rows[-1].date:
        rows.reverse()
    return sorted(rows, key=lambda row: row.date), notes


def _digests(layout: Layout, encoding: str) -> dict[int, str]:
    """Hash each line's cells as the file's own bytes, which a wrong encoding keeps. Equal lines are numbered."""
    encoding = "utf-8" if codecs.lookup(encoding).name.startswith("utf") else encoding
    seen: Counter[str] = Counter()
    digests = {}
    for line, cells in layout.lines:
        # Cells are stripped of spaces, and the encoding decides whether 0x85 and 0xA0 are spaces.
        data = re.sub(rb"[\s\x85\xa0]", b"", "|".join(cells).encode(encoding, "replace")).rstrip(b"|")
        name = hashlib.sha256(data).hexdigest()[:16]
        seen[name] += 1
        digests[line] = f"{name}-{seen[name]}"
    return digests


def _transactions(layout: Layout, notes: list[str]) -> Cells:
    kept: Cells = {}
    widths = Counter(len(cells) for _, cells in layout.lines if is_date("".join(cells[layout.columns["date"] :][:1])))
    width = max(widths, key=lambda width: (widths[width], width == len(layout.header)), default=0)
    for line, cells in layout.lines:
        row = {role: cells[place] if place < len(cells) else "" for role, place in layout.columns.items()}
        figures = any(re.search(r"\d", row.get(role, "")) for role in ("amount", "debit", "credit"))
        words = [normalise(cell) for cell in cells]
        if _UNBOOKED.fullmatch(normalise(row.get("status", ""))) or _UNBOOKED.fullmatch(normalise(row["date"])):
            why = "the bank has not booked it"
        elif any(map(_BALANCE.fullmatch, words)) or (not is_date(row["date"]) and any(map(_TOTAL.fullmatch, words))):
            why = "it is a total or a balance"
        elif not is_date(row["date"]) and not figures:
            why = "it has no date and no amount"
        elif (layout.header and any(cells[len(layout.header) :])) or len(cells) > max(width, len(layout.header)):
            raise MootError(f"line {line} has more cells than it should. A cell may hold a separator without quotes.")
        elif len(cells) < width and not figures:
            raise MootError(f"line {line} ends before its amount. The file may have been cut short.")
        else:
            kept[line] = row
            continue
        notes.append(f"Line {line} is left out, since {why}: {one_line(' '.join(cells))[:80]}")
    return kept


def _parse_rows(cells: Cells, layout: Layout, form: Format, card: bool, notes: list[str]) -> list[Row]:
    days = parse_dates({line: row["date"] for line, row in cells.items()}, form.dates)
    roles: list[str] = [role for role in ("amount", "debit", "credit", "fee") if role in layout.columns]
    figures = [(line, row.get(role, "")) for line, row in cells.items() for role in (*roles, "balance")]
    mark = form.decimal or detect_decimal_mark(figures)
    read = {role: {line: parse_amount(row[role], mark, line) for line, row in cells.items()} for role in roles}
    values = {role: {line: amount for line, (amount, _) in column.items()} for role, column in read.items()}
    charged = [line for line, fee in values.get("fee", {}).items() if fee]
    if charged and "amount" in roles and "amount" not in form.columns:
        raise MootError(
            f"line {charged[0]} has a fee, which its amount may not include. "
            "Say which column holds what the account moved by: --column amount=NAME."
        )
    amounts = _signed_amounts(values["amount"], cells, form, card) if "amount" in values else _net_amounts(values)
    rows = []
    for line, row in cells.items():
        if not amounts[line]:
            notes.append(f"Line {line} is left out, since its amount is zero or empty.")
            continue
        currency = row.get("currency", "").upper() or max(read[role][line][1] for role in roles)
        if currency and not re.fullmatch(r"[A-Z]{2,10}", currency):
            raise MootError(f"line {line}: {currency!r} is not a currency's code.")
        texts = (one_line(row.get(role, "")) for role in ("payee", "text"))
        rows.append(Row(line, days[line], amounts[line], currency, *texts))
    return rows


def _net_amounts(values: dict[str, dict[int, Decimal]]) -> dict[int, Decimal]:
    """Return credit minus debit. Either column may be written with a minus; a cell of the other sign is a reversal."""
    debit, credit = values["debit"], values["credit"]
    out, into = (-1 if sum((v > 0) - (v < 0) for v in column.values()) < 0 else 1 for column in (debit, credit))
    return {line: into * credit[line] - out * debit[line] for line in debit}


def _signed_amounts(amounts: dict[int, Decimal], cells: Cells, form: Format, card: bool) -> dict[int, Decimal]:
    words = {line: normalise(row.get("direction", "")) for line, row in cells.items()}
    minus = any(amount < 0 for amount in amounts.values())
    if not minus and set(words.values()) <= _OUT | _IN:
        return {line: -amount if words[line] in _OUT else amount for line, amount in amounts.items()}
    if not form.spending and (card or not minus):
        line = next(iter(amounts))
        raise MootError(
            f"line {line}: {cells[line]['amount']!r} could be money in or money out, since "
            f"{'card issuers use either sign' if card else 'no amount has a minus'}. "
            "Say how this file shows spending: --spending negative or --spending positive."
        )
    return {line: -amount if form.spending == "positive" else amount for line, amount in amounts.items()}


def _fingerprint(row: Row, account: str) -> str:
    facts = f"{account}|{row.amount.normalize():f}|{row.currency}|{normalise(row.description).replace(' ', '')}"
    return f"{row.date}-{hashlib.sha256(facts.encode()).hexdigest()[:10]}"


def assign_ids(rows: list[Row], account: str) -> dict[str, Row]:
    """Key the rows by an id that is the same in any statement. Equal rows of one day are numbered."""
    seen: Counter[str] = Counter()
    found = {}
    for row in rows:
        name = _fingerprint(row, account)
        seen[name] += 1
        found[f"{name}-{seen[name]}"] = row
    return found


def other_readings(row: Row) -> set[tuple[date, Decimal]]:
    """Return each date and size that other `--dates` and `--decimal` might give the row."""
    days = set()
    for year, month, day in permutations((row.date.year % 100, row.date.month, row.date.day)):
        with suppress(ValueError):
            days.add(date(2000 + year, month, day))
    size = abs(row.amount)
    return set(product(days, (size, size * 1000, size / 1000))) - {(row.date, size)}


def is_same_row(id: str, row: Row, other_id: str, account: str, amount: Decimal, currency: str) -> bool:
    """Whether `other_id` is this row's id too, had it been imported with that account, sign and currency."""
    if other_id == id or abs(amount) != abs(row.amount):
        return False
    return other_id == f"{_fingerprint(replace(row, amount=amount, currency=currency), account)}-{id.split('-')[-1]}"
