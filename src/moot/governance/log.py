"""The audit log: one hash chain of events in SQLite, shared safely by several processes."""

import hashlib
import json
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock

from moot.governance.events import Created, Entry, Event
from moot.governance.state.action import Refused
from moot.util.errors import MootError

FILE = "governance.sqlite"
FORMAT = 1
_START = "0" * 64
_COLUMNS = "number, case_id, at, body, previous, hash"
_SCHEMA = (
    "CREATE TABLE events (number INTEGER PRIMARY KEY, case_id TEXT NOT NULL, at TEXT NOT NULL,"
    " body TEXT NOT NULL, previous TEXT NOT NULL, hash TEXT NOT NULL)",
    "CREATE INDEX events_by_case ON events (case_id, number)",
    "CREATE TABLE head (number INTEGER NOT NULL, hash TEXT NOT NULL)",
    f"INSERT INTO head VALUES (0, '{_START}')",
    f"PRAGMA user_version = {FORMAT}",
)
_decode = msgspec.json.Decoder(Event).decode


class Tampered(MootError):
    """The chain does not hold."""


def link(number: int, case: str, at: str, body: str, previous: str) -> str:
    return hashlib.sha256(json.dumps([number, case, at, body, previous], default=repr).encode()).hexdigest()


class Log:
    def __init__(self, folder: Path | None, *, create: bool = True) -> None:
        """With no folder, the log lives in memory."""
        self.folder = folder
        self._place = str(folder / FILE) if folder else ":memory:"
        self._guard = threading.RLock()
        self._verified = (0, _START)
        if folder and not create and not (folder / FILE).is_file():
            raise MootError(f"{folder} holds no governed cases: it has no {FILE}.")
        if folder and not (folder / FILE).exists():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / FILE).touch(mode=0o600)
        with self._errors():
            self._db = sqlite3.connect(self._place, timeout=120, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def _prepare(self, create: bool) -> None:
        self._rows("PRAGMA synchronous = FULL")
        if self._format() == 0 and create:
            if self.folder:
                # Two processes that change the journal mode at once fail instead of waiting.
                with FileLock(self.folder / "governance.lock"):
                    self._rows("PRAGMA journal_mode = WAL")
            with self.writing():
                if self._format() == 0:
                    for statement in _SCHEMA:
                        self._rows(statement)
                    self.append("", Created(secrets.token_hex(16)))
        if (found := self._format()) != FORMAT:
            fix = "Upgrade moot." if found > FORMAT else "It is not an audit log."
            raise MootError(f"{self._place} has format {found}, and this moot reads format {FORMAT}. {fix}")

    def _format(self) -> int:
        return int(self._rows("PRAGMA user_version")[0][0])

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise MootError(f"Cannot use {self._place}: {error}.") from error

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._guard, self._errors():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def writing(self, begin: str = "BEGIN IMMEDIATE") -> Iterator[None]:
        """Nobody else writes meanwhile. Any error undoes the block, except a refusal, whose record must stay."""
        with self._guard:
            if self._db.in_transaction:
                yield
                return
            self._rows(begin)
            try:
                yield
            except Refused:
                self._rows("COMMIT")
                raise
            except BaseException:
                self._db.rollback()
                raise
            self._rows("COMMIT")

    def head(self) -> tuple[int, str]:
        rows = self._rows("SELECT number, hash FROM head")
        if len(rows) != 1:
            raise self._tampered("the record of its last event is gone")
        return rows[0][0], rows[0][1]

    def append(self, case: str, event: Event) -> Entry:
        try:
            body = msgspec.json.encode(event).decode()
            # What is applied now must be what a later reader gets.
            event = _decode(body)
        except (TypeError, ValueError) as error:
            raise MootError(f"Cannot record this in case {case!r}: {error}.") from error
        with self.writing():
            last, previous = self.head()
            row = (last + 1, case, datetime.now(UTC).isoformat(timespec="milliseconds"), body, previous)
            digest = link(*row)
            self._rows("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", *row, digest)
            self._rows("UPDATE head SET number = ?, hash = ?", last + 1, digest)
        return Entry(last + 1, case, row[2], event, digest)

    def entries(self, case: str = "") -> list[Entry]:
        """One case's events among those of the whole docket."""
        rows = self._rows(f"SELECT {_COLUMNS} FROM events WHERE case_id IN ('', ?) ORDER BY number", case)
        return [self._entry(row) for row in rows]

    def cases(self) -> list[str]:
        query = "SELECT case_id FROM events WHERE case_id != '' GROUP BY case_id ORDER BY min(number)"
        return [row[0] for row in self._rows(query)]

    def has_case(self, case: str) -> bool:
        return bool(case and self._rows("SELECT 1 FROM events WHERE case_id = ? LIMIT 1", case))

    def holds(self, digest: str) -> bool:
        return bool(self._rows("SELECT 1 FROM events WHERE hash = ?", digest))

    def _entry(self, row: tuple[Any, ...]) -> Entry:
        self._check(row)
        try:
            return Entry(row[0], row[1], row[2], _decode(row[3]), row[5])
        except (msgspec.MsgspecError, MootError) as error:
            raise self._tampered(f"event {row[0]} cannot be read ({error})") from error

    def _check(self, row: tuple[Any, ...]) -> None:
        if link(*row[:5]) != row[5]:
            raise self._tampered(f"event {row[0]} was edited or moved")

    def verify(self) -> None:
        """Walk the chain on from where this object last left off."""
        with self.writing("BEGIN"):
            number, previous = self._verified
            query = f"SELECT {_COLUMNS} FROM events WHERE number > ? ORDER BY number LIMIT 1000"
            while rows := self._rows(query, number):
                for row in rows:
                    if row[0] != number + 1:
                        raise self._tampered(f"event {number + 1} was removed")
                    self._check(row)
                    if row[4] != previous:
                        raise self._tampered(f"event {row[0]} does not follow from event {number}")
                    number, previous = row[0], row[5]
            if self.head() != (number, previous):
                raise self._tampered(f"it ends at event {number}, which is not the last that was recorded")
            if self._rows("SELECT count(*) FROM events")[0][0] != number:
                raise self._tampered("an event was removed or slipped in")
            self._verified = (number, previous)

    def _tampered(self, what: str) -> Tampered:
        return Tampered(f"The audit log {self._place} is broken: {what}. Restore it from a backup.")
