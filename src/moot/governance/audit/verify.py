"""Auditing a folder: verify its hash chain, replay its cases and trace their lineage."""

from contextlib import closing
from pathlib import Path

from msgspec import UNSET, Struct, UnsetType

from moot.governance.actions.blockers import case_status
from moot.governance.audit.lineage import Lineage, trace_causes, trace_descendants
from moot.governance.audit.replay import replay
from moot.governance.audit.signing import SignedDecision, signed_decision
from moot.governance.state import events as e
from moot.governance.state.board import Board
from moot.governance.state.log import AuditLog, TamperedLogError
from moot.util.errors import MootError, did_you_mean


class AuditResult(Struct, kw_only=True):
    """The result of an audit. `moot audit --json` prints these fields."""

    format: int = 1
    passed: bool = False
    faults: list[str] = []
    events: int | None = None
    head: str | None = None
    """The hash of the last event. Kept elsewhere, it shows later whether the log was rewritten or cut short."""
    cases: dict[str, str] = {}
    """Each replayed case's status."""
    signed: SignedDecision | None = None
    adopted: e.LogEntry | UnsetType = UNSET
    """The event by which a person adopted the policy in force. Left out if that is the application's."""
    history: list[e.LogEntry] = []
    causes: Lineage | None = None
    descendants: list[Lineage] = []


def audit_folder(
    folder: Path, *, case: str | None = None, source: str | None = None, head: str | None = None
) -> AuditResult:
    result = AuditResult()
    with closing(AuditLog(folder, create=False)) as log:
        try:
            with log.atomic("BEGIN"):
                log.verify()
                result.events, result.head = log.head()
                if head is not None and not log.has_hash(head.strip().lower()):
                    fault = f"No event has the hash {head}: the log was rewritten or cut short since then."
                    result.faults.append(fault)
                entries = log.entries()
                result.faults += replay(entries, "")
                adoption = Board(entries).adoption
                result.adopted = next((entry for entry in entries if entry.event is adoption), UNSET)
                _audit_cases(result, log, case, source)
        except TamperedLogError as error:
            result.faults.append(str(error))
    if not result.faults:
        try:
            result.signed = signed_decision(folder)
        except MootError as error:
            result.faults.append(str(error))
    result.passed = not result.faults
    return result


def _audit_cases(result: AuditResult, log: AuditLog, case: str | None, source: str | None) -> None:
    if case is not None and not log.has_case(case):
        raise MootError(f"{log.folder} has no case {case!r}. {did_you_mean(case, log.cases())}")
    known: set[str] = set()
    for name in [case] if case else log.cases():
        entries = log.entries(name)
        if faults := replay(entries, name):
            result.faults += [f"Case {name}. {fault}" for fault in faults]
            continue
        board = Board(entries)
        result.cases[name] = case_status(board)
        known.update(board.current)
        if case:
            result.history, result.causes = board.entries, trace_causes(board)
        if source and (lineage := trace_descendants(board, source)):
            result.descendants.append(lineage)
    if source is not None and not result.descendants and not result.faults:
        raise MootError(f"There is no source {source!r}. {did_you_mean(source, known)}")
