"""The one effect, which adds an entry to the ledger. Beancount checks it, and it is written whole or not at all."""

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

from .books import ID, UNREVIEWED, Books, docket_folder, format_errors, load, read_books, snapshot

_ATTEMPTS = 3


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def render(row: Mapping[str, str], bank: str, account: str, id: str, *, reviewed: bool) -> str:
    """Format a Beancount entry. `row` has the statement's date, amount, currency, payee and text."""
    amount, width = Decimal(row["amount"]), max(len(bank), len(account))
    texts = [row["payee"], row["text"]] if row["payee"] else [row["text"]]
    return (
        f"{row['date']} * {' '.join(map(_quote, texts))}\n"
        + f"  {UNREVIEWED}: TRUE\n" * (not reviewed)
        + f"  {bank:<{width}}  {amount:>10f} {row['currency']}\n"
        + f"    {ID}: {_quote(id)}\n"
        + f"  {account:<{width}}  {-amount:>10f} {row['currency']}\n"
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


def _lock(ledger: Path) -> FileLock:
    return FileLock(docket_folder(ledger) / "ledger.lock")


def _create(file: Path, content: bytes, *, flush: bool) -> None:
    """Create a file that only its owner can read, replacing whatever a killed run left under that name."""
    file.unlink(missing_ok=True)
    with open(file, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as opened:
        opened.write(content)
        if flush:
            opened.flush()
            os.fsync(opened.fileno())


@lru_cache(maxsize=1)
def _trial_errors(books: Books, entry: str) -> str:
    """Return Beancount's errors for the whole ledger with the entry added.

    The trial copy is put beside the main file, so that its includes, options and plugins work as they do there.
    """
    copy = books.ledger.with_name(f".{books.ledger.name}.trial")
    try:
        _create(copy, append_entry(books.files[0][1], entry), flush=False)
        return format_errors(load(copy)[1])
    finally:
        copy.unlink(missing_ok=True)


def _require_writable(action: Action, books: Books) -> None:
    books.require_valid()
    books.file_for(action.arguments["accounts"][0], Path(action.arguments["file"]))
    transaction = _transaction(action)
    bank = transaction.postings[0]
    for found in books.lookalikes(bank.account, transaction.date, *bank.units):
        if found.key not in (*action.arguments["distinct_from"], _id(action)):
            raise MootError(f"An entry like it has appeared since: {found}. Import the statement again.")
    if errors := _trial_errors(books, action.arguments["entry"]):
        raise MootError(f"Beancount rejects it. {errors}")


def check(action: Action, sources: Mapping[str, Source]) -> Check:
    row, ledger = sources["statement"].rows[0], Path(action.arguments["ledger"])
    try:
        transaction = _transaction(action)
        number, currency = transaction.postings[0].units
        if (str(transaction.date), number, currency) != (row["date"], Decimal(row["amount"]), row["currency"]):
            raise MootError("Its date or its amount is not the statement's.")
        with _lock(ledger):
            _require_writable(action, read_books(ledger))
    except MootError as error:
        return Check("contradicted", str(error))
    return Check("verified", "Beancount accepts the ledger with it, and its date and amount are the statement's.")


def written(action: Action) -> bool | None:
    books = read_books(Path(action.arguments["ledger"]))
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


def write(action: Action) -> str:
    ledger, file = Path(action.arguments["ledger"]), Path(action.arguments["file"])
    with _lock(ledger):
        for attempt in range(_ATTEMPTS):
            books = read_books(ledger)
            if _id(action) in books.ids:
                return "Found in the ledger already."
            _require_writable(action, books)
            if _replace(file, append_entry(dict(books.files)[file], action.arguments["entry"]), books):
                note = " The ledger was edited meanwhile, and the edit was kept." if attempt else ""
                return f"Written to {file}.{note}"
    raise MootError(f"Another program keeps changing {ledger}.")


WRITE = Effect(
    name="write",
    arguments={"entry": str, "accounts": list, "file": str, "ledger": str, "distinct_from": list},
    run=write,
    done=written,
    check=check,
)
