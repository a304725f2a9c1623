"""The one effect, which adds an entry to the ledger. Beancount checks it, and it is written whole or not at all."""

import difflib
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any

from beancount.core import data
from beancount.parser import parser
from filelock import FileLock

from moot import MootError
from moot.governance import Action, Check, Effect, Source

from .balances import require_no_worse
from .books import DIGEST, ID, UNREVIEWED, Assertion, Books, Gap, format_errors, load, read_books, snapshot
from .location import find_file, find_ledger
from .statement import Row

_ATTEMPTS = 3


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def render(row: Row, bank: str, account: str, id: str, *, reviewed: bool) -> str:
    width = max(len(bank), len(account))
    texts = [row.payee, row.text] if row.payee else [row.text]
    return (
        f"{row.date} * {' '.join(map(_quote, texts))}\n"
        + f"  {UNREVIEWED}: TRUE\n" * (not reviewed)
        + f"  {bank:<{width}}  {row.amount:>10f} {row.currency}\n"
        + f"    {ID}: {_quote(id)}\n"
        + f"    {DIGEST}: {_quote(row.digest)}\n" * bool(row.digest)
        + f"  {account:<{width}}  {-row.amount:>10f} {row.currency}\n"
    )


def append_entry(content: bytes, entry: str) -> bytes:
    """Return the content with the entry added after a blank line, in the file's own line ending."""
    ending = b"\r\n" if content.count(b"\r\n") * 2 > content.count(b"\n") else b"\n"
    gap = 0 if not content or content.endswith(ending * 2) else 1 if content.endswith(b"\n") else 2
    return content + ending * gap + entry.encode().replace(b"\n", ending)


def _transaction(action: Action) -> Any:
    entries, errors, _ = parser.parse_string(action.arguments["entry"])
    if errors:
        raise MootError(f"Beancount cannot parse the entry. {format_errors(errors)}")
    if len(entries) != 1 or not isinstance(entries[0], data.Transaction):
        raise MootError("The entry is not one transaction.")
    if [posting.account for posting in entries[0].postings] != action.arguments["accounts"]:
        raise MootError("The entry does not use just the accounts that the action names.")
    if len(set(action.arguments["accounts"])) != 2:
        raise MootError("The other side must be another account, or the bank's would not move.")
    return entries[0]


def _id(action: Action) -> str:
    return str(_transaction(action).postings[0].meta[ID])


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / "ledger.lock")


def _read_books(action: Action, folder: Path) -> Books:
    return read_books(find_ledger(folder, action.arguments["ledger"]))


def _create(file: Path, content: bytes, *, flush: bool) -> None:
    """Create a file that only its owner can read, replacing whatever a killed run left under that name."""
    file.unlink(missing_ok=True)
    with open(file, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as opened:
        opened.write(content)
        if flush:
            opened.flush()
            os.fsync(opened.fileno())


@lru_cache(maxsize=1)
def _trial(books: Books, entry: str) -> tuple[str, dict[Assertion, Gap]]:
    """Return Beancount's errors and the failed assertions for the whole ledger with the entry added.

    The trial copy is put beside the main file, so that its includes, options and plugins work as they do there.
    """
    copy = books.ledger.with_name(f".{books.ledger.name}.trial")
    try:
        _create(copy, append_entry(books.files[0][1], entry), flush=False)
        _, errors, gaps, _ = load(copy)
        return format_errors(errors), gaps
    finally:
        copy.unlink(missing_ok=True)


def _require_open(books: Books, account: str, row: Row) -> None:
    if account not in (accounts := books.open_on(row.date, row.currency)):
        near = "".join(f" Is it {name}?" for name in difflib.get_close_matches(account, accounts, 1))
        raise MootError(f"{account} is not open for {row.currency} on {row.date}.{near}")


def _require_new(books: Books, id: str, row: Row, bank: str, distinct_from: list[str]) -> None:
    for found in books.bookings(id, row):
        if found.id not in distinct_from:
            raise MootError(
                f"This row is booked already, as one of {found.account}: {found}. "
                "Reject this case, or delete that entry if it is the wrong one."
            )
    for found in books.lookalikes(bank, row):
        if found.key not in (*distinct_from, id):
            raise MootError(f"An entry like it has appeared since: {found}. Import the statement again.")


def _require_writable(action: Action, books: Books, folder: Path) -> Path:
    """Return the file to append the entry to, or raise with the reason why it may not be written."""
    books.require_valid()
    arguments, entry, id = action.arguments, _transaction(action), _id(action)
    bank, account = arguments["accounts"]
    file = books.file_for(bank, find_file(books, arguments["ledger"], arguments["file"]))
    number, currency = entry.postings[0].units
    row = Row(
        0, entry.date, number, currency, entry.payee or "", entry.narration, entry.postings[0].meta.get(DIGEST, "")
    )
    _require_open(books, account, row)
    _require_new(books, id, row, bank, arguments["distinct_from"])
    errors, gaps = _trial(books, arguments["entry"])
    if errors:
        raise MootError(f"Beancount rejects it. {errors}")
    require_no_worse(books, gaps, id, folder)
    return file


def check(action: Action, sources: Mapping[str, Source], *, folder: Path) -> Check:
    row = sources["statement"].rows[0]
    try:
        transaction = _transaction(action)
        number, currency = transaction.postings[0].units
        if (str(transaction.date), number, currency) != (row["date"], Decimal(row["amount"]), row["currency"]):
            raise MootError("Its date or its amount is not the statement's.")
        with _lock(folder):
            _require_writable(action, _read_books(action, folder), folder)
    except MootError as error:
        return Check("contradicted", str(error))
    return Check(
        "verified",
        "Its date and amount are the statement's, its accounts are open, and Beancount finds no new error. "
        "Whether the account is the right one is not checked.",
    )


def written(action: Action, *, folder: Path) -> bool | None:
    books = _read_books(action, folder)
    # A file that does not parse may hide the entry.
    return True if _id(action) in books.ids else None if books.errors else False


def _replace(file: Path, content: bytes, books: Books) -> bool:
    """Replace the file atomically. Return False, changing nothing, if the ledger has changed since it was checked."""
    if not os.access(file, os.W_OK):
        raise MootError(f"{file} is read-only.")
    new, before = file.with_name(f".{file.name}.new"), file.stat()
    try:
        _create(new, content, flush=True)
        shutil.copymode(file, new)
        with suppress(AttributeError, PermissionError):
            os.chown(new, before.st_uid, before.st_gid)
        if snapshot(books.ledger) != books.files:
            return False
        os.replace(new, file)
    finally:
        new.unlink(missing_ok=True)
    with suppress(OSError):  # Windows cannot flush a folder.
        folder = os.open(file.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    return True


def write(action: Action, *, folder: Path) -> str:
    with _lock(folder):
        for attempt in range(_ATTEMPTS):
            books = _read_books(action, folder)
            if _id(action) in books.ids:
                return "Found in the ledger already."
            file = _require_writable(action, books, folder)
            if _replace(file, append_entry(dict(books.files)[file], action.arguments["entry"]), books):
                note = " The ledger was edited meanwhile, and the edit was kept." if attempt else ""
                return f"Written to {file}.{note}"
    raise MootError(f"Another program keeps changing {books.ledger}.")


WRITE = Effect(
    name="write",
    arguments={"entry": str, "accounts": list, "file": str, "ledger": str, "distinct_from": list},
    run=write,
    done=written,
    check=check,
)
