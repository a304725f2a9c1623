"""Writing a study folder's report, summary and decision record."""

import hashlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from moot.governance import events, log
from moot.governance.signing import RECORD
from moot.report.decision import decision_record
from moot.report.page import MARK, page
from moot.report.subject import Subject
from moot.report.summary import summary
from moot.results.load import load_study
from moot.results.traffic import traffic_of
from moot.schema.result import StudyResult
from moot.store.store import Store
from moot.study.run import result_of
from moot.util.output import write_atomically
from moot.util.relaxed_gc import relaxed_gc

_SEAL = "\n<!-- Written by moot report. Checksum {} -->\n"
_Keep = Callable[[Path], str]
"""Why a file must not be replaced. Empty if it may be."""


@dataclass(frozen=True)
class Written:
    result: StudyResult
    page: Path
    summary: Path
    record: Path
    notes: list[str]
    """To be shown to the user: each file that was kept, and where the new one went."""


async def write_report(
    folder: Path, *, text: bool = True, show: Callable[[StudyResult], None] | None = None
) -> Written:
    """Write report.html, summary.md and decision.md. No model is called.

    With `text=False` neither the files nor the result hold any task or model text. `show` is given the result before
    anything is written, so that a folder which cannot be written still yields it.
    """
    with relaxed_gc(), Store(folder, write=False) as store:
        subject = await _subject(store)
        subject.result.traffic = traffic_of(folder)
        subject = subject if text else subject.without_text
        if show:
            show(subject.result)
        notes: list[str] = []
        brief = summary(subject.result, subject.grader)
        return Written(
            subject.result,
            write_atomically(_place(folder / "report.html", _foreign, notes), page(subject)),
            _write_sealed(folder / "summary.md", brief, _edited, notes),
            _write_sealed(folder / RECORD, decision_record(subject), _signed_or_edited, notes),
            notes,
        )


async def record_is_current(folder: Path) -> bool:
    """Whether decision.md opens with all that `write_report` would put in it now. Its owner may have added more."""
    with Store(folder, write=False) as store:
        record = decision_record(await _subject(store))
    return (folder / RECORD).is_file() and _contents(folder / RECORD).startswith(record)


async def _subject(store: Store) -> Subject:
    loaded = await load_study(store)
    result = result_of(loaded)
    return Subject(loaded, result, result.warnings)


def _sealed(body: str) -> str:
    return body + _SEAL.format(hashlib.sha256(body.encode()).hexdigest()[:16])


def _contents(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")


def _foreign(file: Path) -> str:
    with file.open("rb") as opened:
        return "" if MARK.encode() in opened.read(500) else "moot did not write it"


def _edited(file: Path) -> str:
    held = _contents(file)
    return "" if held == _sealed(held.rpartition(_SEAL.partition("{")[0])[0]) else "it is not as moot wrote it"


def _signed_or_edited(file: Path) -> str:
    if (file.parent / log.FILE).is_file():
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        with closing(log.Log(file.parent, create=False)) as audit:
            for entry in audit.entries():
                if isinstance(entry.event, events.Signed) and entry.event.record == digest:
                    return f"{entry.event.by} signed it, and the record has changed since"
    return _edited(file)


def _place(wanted: Path, keep: _Keep, notes: list[str]) -> Path:
    if not wanted.exists() or not (why := keep(wanted)):
        return wanted
    spares = (wanted.with_suffix(f".new{number or ''}{wanted.suffix}") for number in count())
    spare = next(file for file in spares if not file.exists() or not keep(file))
    notes.append(f"Kept {wanted} as it is: {why}. The new one is {spare}; move the old one away to replace it.")
    return spare


def _write_sealed(wanted: Path, body: str, keep: _Keep, notes: list[str]) -> Path:
    """The seal tells a file that moot wrote from one that someone has added to."""
    if wanted.is_file() and _contents(wanted) == _sealed(body):
        return wanted
    return write_atomically(_place(wanted, keep, notes), [_sealed(body)])
