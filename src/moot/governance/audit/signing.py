"""A named approver's signature on a decision record, which binds it to the results and the configuration."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec import Struct

from moot.governance.actions.keys import authenticate, enrol, has_valid_signature
from moot.governance.state import events as e
from moot.governance.state.action import json_sha256
from moot.governance.state.board import Board
from moot.governance.state.log import FILE, AuditLog
from moot.store.database import FILE_NAME
from moot.store.store import PREFERENCE_MEMOS, Store
from moot.util.errors import MootError

RECORD_FILE = "decision.md"


class SignedDecision(Struct, frozen=True, kw_only=True):
    approver: str
    time: str
    key: str
    """The approver's public key."""
    fingerprints: dict[str, str]
    """The fingerprint of each arm by its name, and that of the whole study under ""."""
    record: str
    results: str
    note: str = ""


def _record_digest(folder: Path) -> str:
    try:
        text = (folder / RECORD_FILE).read_bytes()
    except FileNotFoundError:
        raise MootError(f"{folder} has no {RECORD_FILE}. `moot report` writes it.") from None
    return hashlib.sha256(text).hexdigest()


def results_digest(folder: Path) -> str:
    """Hash the latest manifest, its tasks with their golds, every outcome with its replies, and a judge's verdicts."""
    with Store(folder, write=False) as store:
        manifest = store.latest("manifest", dict[str, Any])
        if manifest is None:
            raise MootError(f"No study has been run in {folder} yet.")
        digest = hashlib.sha256(json_sha256([manifest, store.latest(manifest["tasks"], list[Any])]).encode())
        for arm, stored in store.outcomes.for_signing():
            digest.update(json_sha256([arm, stored]).encode())
        for verdict in store.memos_under(PREFERENCE_MEMOS):
            digest.update(json_sha256(verdict).encode())
    return digest.hexdigest()


def enrol_signer(folder: Path, name: str, groups: Sequence[str] = ()) -> str:
    """Enrol an approver and return their secret. In a study's folder, this creates the log if there is none."""
    with closing(AuditLog(folder, create=(folder / FILE_NAME).is_file())) as log:
        return enrol(log, name, groups)


def sign(
    folder: Path, *, approver: str, secret: str, fingerprints: Mapping[str, str], note: str = ""
) -> SignedDecision:
    """Sign the decision record. The new signature replaces any earlier one, which stays in the log."""
    record, results = _record_digest(folder), results_digest(folder)
    if not (folder / FILE).is_file():
        raise MootError(f"{folder} has no approvers. Add one with `moot review {folder} --enrol NAME`.")
    with closing(AuditLog(folder, create=False)) as log:
        log.verify()
        with log.transaction() as transaction:
            key = authenticate(transaction.board, approver, secret)
            event = e.RecordSigned(approver, record, results, dict(fingerprints), note)
            transaction.add(key.sign(transaction.board, event))
    signed = signed_decision(folder)
    assert signed
    return signed


def signed_decision(path: Path) -> SignedDecision | None:
    """Verify and return the latest signature of a study folder or its decision record. None if there is none."""
    folder = path if path.is_dir() else path.parent
    if not path.is_dir() and (path.name != RECORD_FILE or not folder.is_dir()):
        raise MootError(f"{path} is neither a study folder nor the {RECORD_FILE} in one.")
    if not (folder / FILE).is_file():
        return None
    with closing(AuditLog(folder, create=False)) as log:
        log.verify()
        entries = log.entries()
    signatures = [(entry.at, entry.event) for entry in entries if isinstance(entry.event, e.RecordSigned)]
    if not signatures:
        return None
    board, (time, event) = Board(entries), signatures[-1]
    if not has_valid_signature(board, event):
        raise MootError(f"The signature in {folder} is not that of a present approver named {event.by}.")
    advice = f"since {event.by} signed it. Read the record, and sign it again."
    if not (folder / RECORD_FILE).is_file() or _record_digest(folder) != event.record:
        raise MootError(f"{folder / RECORD_FILE} has changed or gone {advice}")
    if results_digest(folder) != event.results:
        raise MootError(f"The results or the configuration behind {folder / RECORD_FILE} have changed {advice}")
    return SignedDecision(
        approver=event.by,
        time=time,
        key=board.approvers[event.by].key,
        fingerprints=event.fingerprints,
        record=event.record,
        results=event.results,
        note=event.note,
    )
