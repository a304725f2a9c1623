"""A draft's folder: the policy, and the record of what it was checked against, from which a person adopts it."""

from pathlib import Path

import msgspec
from msgspec import Struct

from moot.governance.policy.examples import Example
from moot.util.errors import MootError
from moot.util.io import write_atomically

RECORD_FILE, POLICY_FILE, FAILED_FILE, REVIEW_FILE = "draft.json", "policy.cedar", "failed.cedar", "review.md"
_FORMAT = 1


class DraftRecord(Struct, frozen=True, kw_only=True):
    format: int = _FORMAT
    passed: bool
    policy: str
    rules: str
    examples: list[Example]
    warnings: list[str]
    setup: str
    """The docket's `setup_hash` when the review was made."""


def policy_file(folder: Path, passed: bool) -> Path:
    """A draft that fails has another name, so that no script picks it up."""
    return folder / (POLICY_FILE if passed else FAILED_FILE)


def _read_record(folder: Path) -> DraftRecord:
    file = folder / RECORD_FILE
    if not file.is_file():
        raise MootError(f"{folder} holds no draft: it has no {RECORD_FILE}. `moot policy draft` writes one.")
    try:
        record = msgspec.json.decode(file.read_bytes(), type=DraftRecord)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise MootError(f"{file} is damaged ({error}). Delete it, and draft again.") from None
    if record.format > _FORMAT:
        raise MootError(f"{file} was written by a later moot. Upgrade moot.")
    return record


def _differs(file: Path, policy: str | None) -> bool:
    return policy is None or file.read_bytes().replace(b"\r\n", b"\n") != policy.replace("\r\n", "\n").encode()


def require_no_edits(folder: Path, start: Path | None) -> None:
    """Refuse to write over a person's own work, unless it is the policy to start from."""
    record = _read_record(folder) if (folder / RECORD_FILE).exists() else None
    if record is None and (folder / REVIEW_FILE).exists():
        raise MootError(f"{folder / REVIEW_FILE} is not moot's, and would be replaced. Choose another --out.")
    for file in (folder / POLICY_FILE, folder / FAILED_FILE):
        if file.exists() and _differs(file, record.policy if record else None) and not (start and file.samefile(start)):
            raise MootError(f"{file} has edits that would be lost. To check them, add --from {file}; or delete it.")


def save_draft(folder: Path, record: DraftRecord, review: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(policy_file(folder, record.passed), [record.policy])
    policy_file(folder, not record.passed).unlink(missing_ok=True)
    write_atomically(folder / RECORD_FILE, [msgspec.json.format(msgspec.json.encode(record)).decode(), "\n"])
    write_atomically(folder / REVIEW_FILE, [review])


def load_passed_draft(folder: Path) -> DraftRecord:
    """Return the draft, provided that it passed and that its policy is still the one which was reviewed."""
    record, file = _read_record(folder), folder / POLICY_FILE
    if not record.passed:
        raise MootError(f"The draft in {folder} fails its checks, so it cannot be adopted. {REVIEW_FILE} says why.")
    if not file.is_file() or _differs(file, record.policy):
        raise MootError(f"{file} has changed or gone since its review. Check it with `moot policy draft --from`.")
    return record
