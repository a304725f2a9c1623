import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec


def figures(result, *, without=()):
    """The fields of a result, or of its JSON, that no failure may change."""
    fields = msgspec.json.decode(result if isinstance(result, str) else msgspec.json.encode(result))
    return {name: value for name, value in fields.items() if name not in ("timing", *without)}


def stored_replies(folder):
    """The stored replies, by the seed that the server saw. It reads a copy, so that the files stay as they were."""
    with tempfile.TemporaryDirectory() as scratch:
        for file in folder.glob("store.sqlite*"):
            shutil.copy(file, scratch)
        with closing(sqlite3.connect(Path(scratch, "store.sqlite"))) as store:
            assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            if not store.execute("SELECT 1 FROM sqlite_master").fetchone():
                return {}
            return {int.from_bytes(key[:4]) >> 1: reply for key, reply in store.execute("SELECT key, reply FROM calls")}


def seeds(requests):
    return {body["seed"] for body in requests}
