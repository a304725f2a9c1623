"""One transaction on one case: its board, kept in step with what is added to the log."""

from collections.abc import Iterator
from contextlib import contextmanager

from moot.governance.events import Event
from moot.governance.log import Log
from moot.governance.state.board import Board
from moot.util.errors import MootError


class Transaction:
    def __init__(self, log: Log, case: str) -> None:
        self._log = log
        self._case = case
        self.board = Board(log.entries(case))

    def add(self, event: Event) -> None:
        self.board.apply(self._log.append(self._case, event))

    def add_once(self, event: Event) -> None:
        if all(entry.event != event for entry in self.board.entries):
            self.add(event)

    def require_open(self) -> None:
        if self.board.closed:
            raise MootError(f"Case {self._case!r} is closed. Open a new case.")
        if self.board.running:
            raise MootError(f"The action of case {self._case!r} has started. Call `execute` to finish it.")


@contextmanager
def sit(log: Log, case: str = "") -> Iterator[Transaction]:
    """With no case, the sitting is on the docket as a whole."""
    with log.writing():
        yield Transaction(log, case)
