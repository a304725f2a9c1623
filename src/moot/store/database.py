"""The SQLite file: its schema and migrations, the lock that allows one writer, and readable errors."""

import asyncio
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from moot.util.errors import MootError

T = TypeVar("T")

FILE_NAME = "store.sqlite"
APPLICATION_ID = 0x6D6F6F74

MIGRATIONS = (
    """
    CREATE TABLE texts (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, text TEXT NOT NULL);
    CREATE TABLE calls (
        id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, task TEXT NOT NULL, model TEXT NOT NULL,
        identity TEXT NOT NULL, at REAL NOT NULL, calls INTEGER NOT NULL, input_tokens INTEGER, output_tokens INTEGER,
        reasoning_tokens INTEGER, cached_tokens INTEGER, cost REAL, request BLOB NOT NULL, reply BLOB NOT NULL
    );
    CREATE TABLE unsettled (id INTEGER PRIMARY KEY, tokens INTEGER, cost REAL);
    CREATE TABLE outcomes (
        id INTEGER PRIMARY KEY, arm TEXT NOT NULL, task TEXT NOT NULL, repeat INTEGER NOT NULL, run INTEGER NOT NULL,
        graded_by TEXT NOT NULL, record BLOB NOT NULL, texts BLOB NOT NULL, UNIQUE (arm, task, repeat, run)
    );
    CREATE TABLE documents (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, at REAL NOT NULL, body BLOB NOT NULL);
    CREATE TABLE memos (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    """,
    "ALTER TABLE outcomes ADD COLUMN first_graded_by TEXT;",
    """
    ALTER TABLE unsettled ADD COLUMN answered INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE unsettled ADD COLUMN identity TEXT;
    ALTER TABLE unsettled ADD COLUMN input_tokens INTEGER;
    """,
    "CREATE TABLE images (id INTEGER PRIMARY KEY, sha256 TEXT NOT NULL UNIQUE, data BLOB NOT NULL);",
    """
    CREATE TABLE batches (token TEXT PRIMARY KEY, record BLOB NOT NULL);
    CREATE TABLE batch_items (
        token TEXT NOT NULL, number INTEGER NOT NULL, key BLOB NOT NULL, tokens INTEGER, cost REAL,
        record BLOB NOT NULL, PRIMARY KEY (token, number)
    );
    """,
)
"""Script i takes a store from format i to format i + 1. A released script never changes."""

FORMAT = len(MIGRATIONS)
_CHECKPOINT_SECONDS = 1.0
"""How soon a commit is copied from the write-ahead log to the file itself, which is all that a user may keep."""


class StoreError(MootError):
    """The store cannot be read or written. Anything already committed is unharmed."""


class Database:
    """Writes made in one iteration of the event loop are committed together at the start of the next."""

    def __init__(self, folder: Path, *, write: bool) -> None:
        self.path = folder / FILE_NAME
        self.writable = write
        self._log = folder / f"{FILE_NAME}-wal"
        self._checkpoint_loop: asyncio.AbstractEventLoop | None = None
        """The event loop in which a checkpoint is due, if one is."""
        self._lock: Any = None
        self._failure: StoreError | None = None
        if write:
            self._acquire_lock(folder)
        elif not self.path.is_file():
            sibling = folder.parent / f"{folder.stem}.moot"
            hint = f"Did you mean {sibling}?" if (sibling / FILE_NAME).is_file() else "Make one with `moot run`."
            raise MootError(f"{folder} is not a study folder: it has no {FILE_NAME}. {hint}")
        try:
            self._connection = self._connect()
        except BaseException as error:
            self._release_lock()
            if isinstance(error, sqlite3.Error):
                raise self._to_store_error(error) from error
            raise

    def _acquire_lock(self, folder: Path) -> None:
        from filelock import FileLock, Timeout

        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = FileLock(folder / "store.lock", timeout=0, thread_local=False)
            self._lock.acquire()
        except Timeout:
            raise MootError(f"Another moot process is using {folder}. Wait for it, or choose another folder.") from None
        except OSError as error:
            raise StoreError(f"Cannot use {folder} as a study folder: {error.strerror}.") from error

    def _release_lock(self) -> None:
        if self._lock is not None:
            self._lock.release()

    def _connect(self) -> sqlite3.Connection:
        uri = f"{self.path.resolve().as_uri()}?mode={'rwc' if self.writable else 'ro'}"
        has_log = not self.writable and self._merge_log()
        connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        try:
            try:
                connection.execute("PRAGMA schema_version")
            except sqlite3.OperationalError:
                if self.writable:
                    raise
                # SQLite cannot create a write-ahead log's index in a read-only folder.
                connection.close()
                if has_log:
                    connection = self._read_copy()
                else:
                    connection = sqlite3.connect(f"{uri}&immutable=1", uri=True, check_same_thread=False)
            return self._migrate(connection)
        except BaseException:
            connection.close()
            raise

    def _merge_log(self) -> bool:
        """Move what a killed run left in the log into the file, if possible. Returns whether there was any."""
        try:
            if not self._log.stat().st_size:
                return False
        except OSError:
            return False
        # This needs no lock, and does not delay a writer that is still running.
        uri = f"{self.path.resolve().as_uri()}?mode=rw"
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        return True

    def _read_copy(self) -> sqlite3.Connection:
        """A temporary database with the contents of the file and its log."""
        copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        with tempfile.TemporaryDirectory(prefix="moot-") as folder:
            for file in (self.path, self._log):
                shutil.copyfile(file, Path(folder, file.name))
            with closing(sqlite3.connect(Path(folder, FILE_NAME))) as original:
                original.backup(copy)
        return copy

    def _migrate(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if application != APPLICATION_ID and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise StoreError(f"{self.path} is not a moot store.")
        if version > FORMAT:
            raise StoreError(f"{self.path} has format {version}, and this moot reads up to {FORMAT}. Upgrade moot.")
        if self.writable:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA wal_autocheckpoint = 8000")
        elif version < FORMAT:
            # A reader leaves the file as it is, and migrates a temporary copy.
            original, connection = connection, sqlite3.connect("", isolation_level=None, check_same_thread=False)
            original.backup(connection)
            original.close()
        if script := "".join(MIGRATIONS[version:]):
            connection.executescript(
                f"BEGIN; {script} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; COMMIT;"
            )
        return connection

    def _to_store_error(self, error: sqlite3.Error) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or "decode" in str(error):
            return self.damaged(error)
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return StoreError(
                f"Cannot write {self.path}: the disk is full or failing ({error}). "
                "The replies stored so far are safe; free some space and run again."
            )
        return StoreError(f"Cannot use {self.path}: {error}.")

    def damaged(self, cause: object) -> StoreError:
        return StoreError(
            f"{self.path} is damaged ({cause}). moot has not tried to repair it: restore a copy, salvage it with "
            "the `.recover` command of sqlite3, or choose another folder."
        )

    def decode(self, record: bytes, record_type: type[T]) -> T:
        try:
            return msgspec.json.decode(record, type=record_type)
        except (msgspec.MsgspecError, UnicodeDecodeError) as error:
            raise self.damaged(error) from error

    def one(self, sql: str, values: Sequence[object] = ()) -> Any:
        try:
            return self._connection.execute(sql, values).fetchone()
        except sqlite3.Error as error:
            raise self._to_store_error(error) from error

    def rows(self, sql: str, values: Sequence[object] = ()) -> Iterator[Any]:
        try:
            cursor = self._connection.execute(sql, values)
            while batch := cursor.fetchmany(256):
                yield from batch
        except sqlite3.Error as error:
            raise self._to_store_error(error) from error

    def write(self, sql: str, values: Sequence[object] = ()) -> int:
        """Run a statement, and return the id of the row that it inserted."""
        self.check()
        try:
            if not self._connection.in_transaction:
                self._connection.execute("BEGIN IMMEDIATE")
                with suppress(RuntimeError):  # No event loop is running.
                    loop = asyncio.get_running_loop()
                    loop.call_soon(self._commit_quietly)
                    if self._checkpoint_loop is not loop:
                        self._checkpoint_loop = loop
                        loop.call_later(_CHECKPOINT_SECONDS, self._checkpoint)
            return self._connection.execute(sql, values).lastrowid or 0
        except sqlite3.Error as error:
            raise self._fail(error) from error

    def _checkpoint(self) -> None:
        self._checkpoint_loop = None
        self._commit_quietly()
        with suppress(sqlite3.Error):  # The log still holds everything.
            self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _commit_quietly(self) -> None:
        try:
            if not self._failure and self._connection.in_transaction:
                self._connection.execute("COMMIT")
        except sqlite3.ProgrammingError:
            return  # Closed, and so committed, in the meantime.
        except sqlite3.Error as error:
            self._fail(error)

    def _fail(self, error: sqlite3.Error) -> StoreError:
        # Ids handed out in the lost transaction may be cached, so nothing more may be written.
        self._failure = self._to_store_error(error)
        return self._failure

    def commit(self) -> None:
        self._commit_quietly()
        self.check()

    def sync(self) -> None:
        """Commit, and have the log on the disk itself, which a checkpoint does first."""
        self.commit()
        self.one("PRAGMA wal_checkpoint(PASSIVE)")

    def check(self) -> None:
        """Raise if a write has failed."""
        if self._failure:
            raise self._failure

    def close(self) -> None:
        already_failed = self._failure
        self._commit_quietly()
        self._connection.close()
        self._release_lock()
        if not already_failed:
            self.check()
