"""Opens a case for each row of a statement, and writes the entries that need no person."""

from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from moot import MootError
from moot.governance import Case, Docket, Source

from ..common import UNDECIDED
from .balances import Waiting
from .books import Books, Movement, read_books
from .duplicates import Duplicates, describe
from .job import Job, Texts
from .location import record_paths
from .rules import Settings, find_precedents
from .statement import Row
from .team import ARROW, post_warnings, work

_CLOSED = ("done", "rejected")


@dataclass(frozen=True)
class Outcome:
    id: str
    row: Row
    state: str
    """written, would write, held, rejected, removed, present (in the ledger before this run), or elsewhere."""
    case: Case | None = None
    new: bool = False
    booked: Movement | None = None
    """For a row that is elsewhere, the entry that books it as other options read it."""


def _latest_case(docket: Docket, id: str) -> tuple[Case | None, str]:
    """Return the row's latest case, if it has any, and the name for its next."""
    case, name, count = None, id, 1
    while name in docket:
        count += 1
        case, name = docket.case(name), f"{id}.{count}"
    return case, name


@dataclass(frozen=True)
class Import:
    books: Books
    """The ledger as it was at the start, so that a dry run and a real one see the same history."""
    bank: str
    rows: dict[str, Row]
    file: Path
    settings: Settings
    checker: bool
    brief: Sequence[str]
    """The roles that are asked for brief claims."""
    other_banks: Collection[str] = ()
    again: bool = False
    """Whether a row that was rejected or later removed gets a new case."""

    @cached_property
    def _duplicates(self) -> Duplicates:
        return Duplicates(self.bank, self.rows, self.other_banks)

    @cached_property
    def _suspects(self) -> dict[str, Movement]:
        return self._duplicates.suspects(self.books)

    def waiting(self, docket: Docket) -> dict[str, Waiting]:
        """Return the rows that this import may write or hold."""
        rows = {}
        for id, row in self.rows.items():
            if id not in self.books.ids and not self._duplicates.booked(self.books, id):
                case, _ = _latest_case(docket, id)
                if self.again or case is None or case.status not in _CLOSED:
                    rows[id] = Waiting(row, self.bank, suspect=id in self._suspects)
        return rows

    def _evidence(self, row: Row) -> list[Source]:
        facts = {"date": row.date, "amount": f"{row.amount:f}", "currency": row.currency}
        sources = [Source("description", row.description or "(none)"), Source("statement", facts, "authoritative")]
        similar = find_precedents(self.books.movements(self.bank), row.description)
        history = "\n".join(f"{past.description}{ARROW}{past.others[0]}" for past in similar)
        return sources + [Source("history", history, "internal")] * bool(similar)

    def _instructions(self, id: str, rivals: Sequence[str]) -> list[Source]:
        row, settings = self.rows[id], self.settings
        rules = {words: f"{' '.join(words.split())}{ARROW}{account}" for words, account in settings.rules.items()}
        job = Job(
            id=id,
            bank=self.bank,
            texts=Texts(row.payee, row.text),
            **record_paths(self.books.ledger, self.file),
            distinct_from=self._duplicates.distinct_from(self.books, id),
            rule=rules.get(settings.rule_for(row.description) or ""),
            checker=self.checker,
            brief=list(self.brief),
            settings=replace(settings, rules={}),
            digest=row.digest,
        )
        suspect = self._suspects.get(id)
        place = f" (in {suspect.account})" if suspect and suspect.account != self.bank else ""
        texts = {"rules": "\n".join(rules.values()), "lookalike": f"{suspect or ''}{place}", "rival": "\n".join(rivals)}
        return [*(Source(name, text, "internal") for name, text in texts.items() if text), job.as_source()]

    async def _take_up(self, docket: Docket, id: str, rivals: Sequence[tuple[Case, str]]) -> Outcome:
        row, books = self.rows[id], read_books(self.books.ledger)
        case, name = _latest_case(docket, id)
        if id in books.ids:
            if case:
                case.execute()  # A run that was killed just after its write left the case unfinished.
            return Outcome(id, row, "present", case)
        if booked := self._duplicates.booked(books, id):
            return Outcome(id, row, "elsewhere", case, booked=booked)
        if case and case.status in _CLOSED:
            if not self.again:
                return Outcome(id, row, "removed" if case.status == "done" else "rejected", case)
            case = None
        new, task = case is None, describe(row, self.bank)
        sources = self._evidence(row) * new + self._instructions(id, [text for _, text in rivals])
        for rival, _ in rivals:
            if rival.status in (*UNDECIDED, "approved") and "rival" not in rival.sources:
                rival.add(Source("rival", task, "internal"))
                post_warnings(rival)
        # Another export may spell the same row otherwise, and a case keeps its first task.
        case = case or docket.open(name, task=task, sources=sources, period=row.date)
        try:
            for source in () if new or case.status == "running" else sources:
                case.add(source)
            if case.status in UNDECIDED:
                await work(case)
        except MootError:
            if case.status not in ("running", *_CLOSED):  # Else a person has decided it meanwhile.
                raise
        states = {"done": "written", "rejected": "rejected", "approved": "would write", "running": "would write"}
        return Outcome(id, row, states.get(case.execute(), "held"), case, new)

    async def run(self, docket: Docket) -> AsyncIterator[Outcome]:
        """Yield each row's outcome. In a dry run, the docket executes nothing."""
        rivals = self._duplicates.rivals(docket)
        for id in self.rows:
            yield await self._take_up(docket, id, rivals.get(id, []))
