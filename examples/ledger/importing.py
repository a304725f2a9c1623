"""Opens a case for each row of a statement, and writes the entries that need no person."""

import json
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from moot.governance import Case, Docket, Source

from ..common import UNDECIDED
from .books import Books, Movement, read_books
from .rules import Settings, find_precedents
from .statement import Row
from .team import ARROW, work


@dataclass(frozen=True)
class Outcome:
    id: str
    row: Row
    state: str
    """written, would write, held, rejected, removed, or present (in the ledger before this run)."""
    case: Case | None = None
    new: bool = False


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

    def _lookalikes(self, row: Row) -> list[Movement]:
        return self.books.lookalikes(self.bank, row.date, row.amount, row.currency)

    def _suspects(self) -> dict[str, Movement]:
        """Match each possible duplicate to the one row nearest in time, so one typed-in coffee does not hold five."""
        pairs = [
            (id, found)
            for id, row in self.rows.items()
            for found in self._lookalikes(row)
            if id not in self.books.ids and found.id not in self.rows
        ]
        copies, taken, suspects = Counter(self.books.movements(self.bank)), Counter[Movement](), {}
        for id, found in sorted(pairs, key=lambda pair: abs(pair[1].date - self.rows[pair[0]].date)):
            if id not in suspects and taken[found] < copies[found]:
                suspects[id] = found
                taken[found] += 1
        return suspects

    def _evidence(self, row: Row) -> list[Source]:
        facts = {"date": row.date, "amount": f"{row.amount:f}", "currency": row.currency}
        sources = [Source("description", row.description or "(none)"), Source("statement", facts, "authoritative")]
        similar = find_precedents(self.books.movements(self.bank), row.description)
        history = "\n".join(f"{past.description}{ARROW}{past.others[0]}" for past in similar)
        return sources + [Source("history", history, "internal")] * bool(similar)

    def _instructions(self, id: str, suspect: Movement | None) -> list[Source]:
        row, settings = self.rows[id], self.settings
        rules = {words: f"{' '.join(words.split())}{ARROW}{account}" for words, account in settings.rules.items()}
        twins = {name for name, other in self.rows.items() if (other.date, other.amount) == (row.date, row.amount)}
        job: dict[str, object] = {
            "id": id,
            "bank": self.bank,
            "texts": {"payee": row.payee, "text": row.text},
            "ledger": str(self.books.ledger),
            "file": str(self.file),
            "distinct_from": sorted((twins | {found.key for found in self._lookalikes(row)}) - {id}),
            "rule": rules.get(settings.rule_for(row.description) or ""),
            "checker": self.checker,
            "brief": self.brief,
            "settings": asdict(settings) | {"rules": {}},
        }
        texts = {
            "rules": "\n".join(rules.values()),
            "lookalike": str(suspect or ""),
            "import": json.dumps(job, indent=1, ensure_ascii=False),
        }
        return [Source(name, text, "internal") for name, text in texts.items() if text]

    async def run(self, docket: Docket, *, dry: bool = False, again: bool = False) -> AsyncIterator[Outcome]:
        """Yield each row's outcome. With `again`, a row that was rejected or later removed gets a new case."""
        suspects = self._suspects()
        for id, row in self.rows.items():
            names = [id]
            while f"{id}.{len(names) + 1}" in docket:
                names.append(f"{id}.{len(names) + 1}")
            name = names[-1]
            case = docket.case(name) if name in docket else None
            if id in read_books(self.books.ledger).ids:
                if case and not dry:
                    case.execute()  # A run that was killed just after its write left the case unfinished.
                yield Outcome(id, row, "present", case)
                continue
            if case and case.status in ("done", "rejected"):
                if not again:
                    yield Outcome(id, row, "removed" if case.status == "done" else "rejected", case)
                    continue
                name, case = f"{id}.{len(names) + 1}", None
            new = case is None
            sources = self._evidence(row) * new + self._instructions(id, suspects.get(id))
            task = f"Book {row.amount:f} {row.currency} of {self.bank}: {row.description}"
            # Another export may spell the same row otherwise, and a case keeps its first task.
            if case is None:
                case = docket.open(name, task=task, sources=sources, period=row.date)
            elif case.status != "running":
                for source in sources:
                    case.add(source)
            if case.status in UNDECIDED:
                await work(case)
            status = case.status if dry else case.execute()
            state = {"done": "written", "approved": "would write", "running": "would write"}.get(status, "held")
            yield Outcome(id, row, state, case, new)
