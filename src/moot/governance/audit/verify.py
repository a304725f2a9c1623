"""Auditing a folder: its chain, a replay of its cases, and their lineage. Its JSON is these fields."""

from contextlib import closing
from pathlib import Path

from msgspec import Struct

from moot.governance import events as e
from moot.governance.actions.blockers import status
from moot.governance.audit.lineage import Lineage, causes, descendants
from moot.governance.audit.replay import replay
from moot.governance.log import Log, Tampered
from moot.governance.signing import Signed, signed_decision
from moot.governance.state.board import Board
from moot.util.errors import MootError, did_you_mean


class Audit(Struct, kw_only=True):
    format: int = 1
    passed: bool = False
    faults: list[str] = []
    events: int | None = None
    head: str | None = None
    """The hash of the last event. Kept elsewhere, it shows later whether the log was rewritten or cut short."""
    cases: dict[str, str] = {}
    """Each replayed case's status."""
    signed: Signed | None = None
    history: list[e.Entry] = []
    causes: Lineage | None = None
    descendants: list[Lineage] = []


def audit(folder: Path, *, case: str | None = None, source: str | None = None, head: str | None = None) -> Audit:
    found = Audit()
    with closing(Log(folder, create=False)) as log:
        try:
            with log.writing("BEGIN"):
                log.verify()
                found.events, found.head = log.head()
                if head is not None and not log.holds(head.strip().lower()):
                    found.faults.append(f"No event has the hash {head}: the log was rewritten or cut short since then.")
                found.faults += replay(log.entries(), "")
                _cases(found, log, case, source)
        except Tampered as error:
            found.faults.append(str(error))
    if not found.faults:
        try:
            found.signed = signed_decision(folder)
        except MootError as error:
            found.faults.append(str(error))
    found.passed = not found.faults
    return found


def _cases(found: Audit, log: Log, case: str | None, source: str | None) -> None:
    if case is not None and not log.has_case(case):
        raise MootError(f"{log.folder} has no case {case!r}. {did_you_mean(case, log.cases())}")
    known: set[str] = set()
    for name in [case] if case else log.cases():
        entries = log.entries(name)
        if faults := replay(entries, name):
            found.faults += [f"Case {name}. {fault}" for fault in faults]
            continue
        board = Board(entries)
        found.cases[name] = status(board)
        known.update(board.current)
        if case:
            found.history, found.causes = board.entries, causes(board)
        if source and (lineage := descendants(board, source)):
            found.descendants.append(lineage)
    if source is not None and not found.descendants and not found.faults:
        raise MootError(f"There is no source {source!r}. {did_you_mean(source, known)}")
