"""Where traces go: `traffic/` in the study folder, apart from the study's own store and its lock.

Each server has a store of figures, which hold no text and are kept. Text goes to stores that each cover a short span,
and that are deleted whole, so that no prompt, tool result or free page outlives its retention. A store's name says when
it was begun and for how long it may be kept, so that deleting it needs no study file.
"""

import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path

from filelock import FileLock, Timeout

from moot.schema.traffic_result import Deployed, Trace
from moot.store.database import FILE_NAME
from moot.store.store import Store

_DAY = 86_400
_NAME = re.compile(r"(\d+)-[0-9a-f]+(?:-keep-(\d+)s)?")


def _parts(folder: Path, kind: str) -> list[tuple[float, float, Path]]:
    """The stores of a kind, the latest first, with the time when each was begun and the seconds that it may last."""
    named = [(_NAME.fullmatch(path.name), path) for path in (folder / "traffic" / kind).glob("*-*")]
    return sorted(((int(name[1]) / 1000, float(name[2] or inf), path) for name, path in named if name), reverse=True)


def _begin(folder: Path, kind: str, suffix: str = "") -> Store:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "traffic").mkdir(mode=0o700, exist_ok=True)
    return Store(folder / "traffic" / kind / f"{int(time.time() * 1000)}-{secrets.token_hex(3)}{suffix}")


def _readers(folder: Path, kind: str) -> Iterator[Store]:
    for *_, path in _parts(folder, kind):
        if (path / FILE_NAME).is_file():
            with Store(path, write=False) as store:
                yield store


def begin_figures(folder: Path, deployed: Deployed) -> Store:
    store = _begin(folder, "figures")
    store.add_document("deployed", deployed)
    return store


def traces(folder: Path) -> Iterator[tuple[Deployed, float, Trace]]:
    """Every trace with its time, the latest server's first, and of those the latest first."""
    for store in _readers(folder, "figures"):
        if deployed := store.latest("deployed", Deployed):
            yield from ((deployed, at, trace) for at, trace in store.documents("trace", Trace))


def expire_text(folder: Path, retention: float = inf) -> None:
    """Delete each store whose oldest text is due, by its own retention or by this one, unless a server has it open."""
    for begun, seconds, path in _parts(folder, "text"):
        if begun + min(seconds, retention) <= time.time():
            with suppress(Timeout, FileNotFoundError):
                with FileLock(path / "store.lock", timeout=0):
                    pass
                shutil.rmtree(path)


@dataclass
class _Span:
    store: Store
    ends: float
    users: int = 0


class Transcripts:
    """The text of requests, calls and turns, for as long as it may be kept."""

    def __init__(self, folder: Path, retention_days: float) -> None:
        self._folder, self._retention = folder, retention_days * _DAY
        self.span_seconds = min(max(self._retention / 24, 1), _DAY)
        self._open: list[_Span] = []

    @contextmanager
    def writing(self) -> Iterator[Store]:
        """The store for one request, which stays open until the request ends."""
        if not self._open or self._open[-1].ends <= time.time():
            store = _begin(self._folder, "text", f"-keep-{max(int(self._retention), 1)}s")
            self._open.append(_Span(store, time.time() + self.span_seconds))
        span = self._open[-1]
        span.users += 1
        try:
            yield span.store
        finally:
            span.users -= 1

    def readers(self) -> Iterator[Store]:
        return _readers(self._folder, "text")

    def sweep(self, *, closing: bool = False) -> None:
        now = time.time()
        for span in [span for span in self._open if closing or (not span.users and span.ends <= now)]:
            self._open.remove(span)
            span.store.close()
        expire_text(self._folder, self._retention)
