"""Loads a Beancount ledger and its included files with Beancount's own loader."""

import glob
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from beancount import loader
from beancount.core import data, getters
from beancount.ops.balance import BalanceError, get_balance_tolerance
from beancount.ops.validation import HARDCORE_VALIDATIONS

from moot import MootError

from .statement import Row, is_same_row, other_readings

ID = "import-id"
DIGEST = "import-digest"
UNREVIEWED = "unreviewed"
BOOKING_DAYS = 4
"""How many days a bank may take to book a payment that its customer has already entered."""
Snapshot = tuple[tuple[Path, bytes], ...]
_INCLUDE = re.compile(rb'^include\s+"([^"\n]*)"', re.MULTILINE)

# Beancount's cache goes by times and sizes, and is the user's: neither read, write nor delete it.
os.environ["BEANCOUNT_LOAD_CACHE_FILENAME"] = ".{filename}.no-cache"
loader.initialize(use_cache=False)


@dataclass(frozen=True)
class Movement:
    """One posting to a bank account."""

    account: str
    date: date
    amount: Decimal
    currency: str
    description: str
    others: tuple[str, ...]
    id: str
    """Empty unless it came from a statement of this account."""
    digest: str
    reviewed: bool
    file: str

    @property
    def key(self) -> str:
        return self.id or f"{self.date}-{hashlib.sha256(self.description.encode()).hexdigest()[:10]}"

    def __str__(self) -> str:
        return f"{self.date} {self.description} {self.amount:f} {self.currency} -> {', '.join(self.others)}"


class Assertion(NamedTuple):
    """A `balance` line."""

    date: date
    account: str
    amount: Decimal
    currency: str


class Gap(NamedTuple):
    """By how much an account holds more than an assertion says."""

    amount: Decimal
    tolerance: Decimal
    message: str


def snapshot(ledger: Path) -> Snapshot:
    """Return the bytes of the ledger and of every file that it includes."""
    files, waiting = {}, [ledger]
    while waiting:
        file = waiting.pop()
        if file.resolve() not in files:
            files[file.resolve()] = content = file.read_bytes()
            for pattern in _INCLUDE.findall(content):
                found = glob.glob(os.fsdecode(pattern), root_dir=file.parent, recursive=True)
                waiting += [file.parent / name for name in sorted(found)]
    return tuple(files.items())


def load(file: Path) -> tuple[list[Any], list[Any], dict[Assertion, Gap], dict[str, Any]]:
    """Load and validate a ledger as bean-check does. Return its entries, errors, failed assertions and options."""
    # Beancount would keep `extra_validations`, and run them once more at each later load.
    entries, found, options = loader.load_file(str(file))
    found = [*found, *(error for validate in HARDCORE_VALIDATIONS for error in validate(entries, options))]
    failed = [error for error in found if isinstance(error, BalanceError) and error.message.startswith("Balance fail")]
    messages = {(error.entry.date, error.entry.account, *error.entry.amount): error.message for error in failed}
    gaps = {}
    for entry in entries:
        if isinstance(entry, data.Balance) and entry.diff_amount and entry.diff_amount.number:
            key = Assertion(entry.date, entry.account, *entry.amount)
            tolerance = get_balance_tolerance(entry, options)  # type: ignore[no-untyped-call]
            gaps[key] = Gap(entry.diff_amount.number, tolerance, f"{messages.get(key, 'It fails')}.")
    return entries, [error for error in found if error not in failed], gaps, options


def format_errors(errors: Iterable[Any]) -> str:
    return " ".join(f"{' '.join(error.message.split()).rstrip('.')}." for error in list(errors)[:3])


class Books:
    def __init__(self, ledger: Path, files: Snapshot) -> None:
        self.ledger, self.files = ledger, files
        self.entries, self.errors, self.gaps, self.options = load(ledger)
        self._movements: dict[str, list[Movement]] = {}

    def require_valid(self) -> None:
        """Refuse any error but a failed `balance` line, which the rows to be imported may be about to mend."""
        if self.errors:
            source = self.errors[0].source or {}
            place = f"{source.get('filename', self.ledger)}, line {source.get('lineno', 0)}"
            raise MootError(f"{place}: {format_errors(self.errors[:1])} The ledger must pass bean-check first.")

    @cached_property
    def accounts(self) -> dict[str, tuple[Any, Any]]:
        """Each account's `open` and `close` directives."""
        return dict(getters.get_account_open_close(self.entries))  # type: ignore[no-untyped-call]

    def open_on(self, day: date, currency: str) -> list[str]:
        return sorted(
            name
            for name, (opened, closed) in self.accounts.items()
            if opened.date <= day <= (closed.date if closed else day) and currency in (opened.currencies or [currency])
        )

    def _transactions(self) -> Iterator[Any]:
        return (entry for entry in self.entries if isinstance(entry, data.Transaction) and entry.flag != "P")

    @cached_property
    def ids(self) -> set[str]:
        metas = (part.meta for entry in self._transactions() for part in (entry, *entry.postings))
        return {str(meta[ID]) for meta in metas if meta and ID in meta}

    def movements(self, account: str) -> list[Movement]:
        if account not in self._movements:
            self._movements[account] = [
                Movement(
                    account,
                    entry.date,
                    posting.units.number,
                    posting.units.currency,
                    " ".join(f"{entry.payee or ''} {entry.narration or ''}".split()),
                    tuple(dict.fromkeys(other.account for other in entry.postings if other.account != account)),
                    str((posting.meta or {}).get(ID, "")),
                    str((posting.meta or {}).get(DIGEST, "")),
                    not entry.meta.get(UNREVIEWED),
                    entry.meta.get("filename", ""),
                )
                for entry in self._transactions()
                for posting in entry.postings
                if posting.account == account
            ]
        return self._movements[account]

    @cached_property
    def _imported(self) -> dict[date, list[Movement]]:
        """The movements that came from a statement of any account, by day."""
        postings = (posting for entry in self._transactions() for posting in entry.postings)
        days: dict[date, list[Movement]] = {}
        for account in sorted({posting.account for posting in postings if ID in (posting.meta or {})}):
            for found in self.movements(account):
                if found.id:
                    days.setdefault(found.date, []).append(found)
        return days

    @cached_property
    def _by_digest(self) -> dict[str, list[Movement]]:
        digests: dict[str, list[Movement]] = {}
        for found in chain.from_iterable(self._imported.values()):
            if found.digest:
                digests.setdefault(found.digest, []).append(found)
        return digests

    def bookings(self, id: str, row: Row) -> list[Movement]:
        """Return this very row's entries under other ids: it was imported with other options."""
        day = self._imported.get(row.date, [])
        same = [found for found in day if is_same_row(id, row, found.id, found.account, found.amount, found.currency)]
        return same + [found for found in self._by_digest.get(row.digest, []) if found.id != id and found not in same]

    def _misread(self, row: Row) -> Iterator[Movement]:
        """Yield the entries that may be this row with other dates or decimals, where no digest can tell."""
        for day, size in sorted(other_readings(row)):
            for found in self._imported.get(day, []):
                if not (found.digest and row.digest) and (abs(found.amount), found.description) == (
                    size,
                    row.description,
                ):
                    yield found

    def lookalikes(self, account: str, row: Row) -> list[Movement]:
        """Return possible duplicates of a row: one typed in, a transfer's other side, or a like earlier import."""
        typed = [found for found in self.movements(account) if not found.id]
        near = [found for found in typed if abs((found.date - row.date).days) <= BOOKING_DAYS]
        near += self._imported.get(row.date, [])
        equal = [found for found in near if (found.amount, found.currency) == (row.amount, row.currency)]
        return [*equal, *self._misread(row)]

    def currency_of(self, account: str) -> str:
        used = {found.currency for found in self.movements(account)}
        known = self.accounts[account][0].currencies or used or self.options["operating_currency"]
        if len(known) != 1:
            raise MootError(f"Neither the statement nor {account} tells the currency. Give --currency.")
        return str(next(iter(known)))

    def file_for(self, account: str, requested: Path | None) -> Path:
        """Return the file to append to: `requested`, or else the one that holds the account's latest entry."""
        files = dict(self.files)
        latest = (Path(found.file).resolve() for found in reversed(self.movements(account)))
        file = (requested or next((file for file in latest if file in files), self.ledger)).resolve()
        if file not in files:
            raise MootError(f"{self.ledger} does not include {file}, so entries written there would not count.")
        if file.suffix in (".gpg", ".asc"):
            raise MootError(f"{file} is encrypted. Give --into a plain file that the ledger includes.")
        return file


_books = lru_cache(maxsize=1)(Books)


def read_books(ledger: Path) -> Books:
    """Return the loaded ledger. It is cached until a byte of any of its files changes."""
    return _books(ledger, snapshot(ledger))
