"""Finds, for the rows of a statement, the entries and the waiting cases that could book one of them twice."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from moot.governance import Case, Docket

from .books import Books, Movement
from .job import read_job, row_id
from .statement import Row, is_same_row


def describe(row: Row, bank: str) -> str:
    return f"{row.date} {row.description or '(no description)'}: {row.amount:f} {row.currency} in {bank}"


@dataclass(frozen=True)
class Duplicates:
    bank: str
    rows: Mapping[str, Row]
    other_banks: Collection[str]
    """The accounts whose equal rows the owner says are other payments."""

    def _is_other(self, id: str, account: str) -> bool:
        return id in self.rows or account in self.other_banks

    def booked(self, books: Books, id: str) -> Movement | None:
        """Return the entry that books this very row as other options read it."""
        bookings = books.bookings(id, self.rows[id])
        return next((found for found in bookings if not self._is_other(found.id, found.account)), None)

    def suspects(self, books: Books) -> dict[str, Movement]:
        """Match each possible duplicate to the one row nearest in time, so one typed-in coffee does not hold five."""
        # An entry that is known to be one row casts no doubt on another.
        known = {found.id for id, row in self.rows.items() for found in books.bookings(id, row)}
        pairs = [
            (id, found)
            for id, row in self.rows.items()
            if id not in books.ids and not self.booked(books, id)
            for found in books.lookalikes(self.bank, row)
            if found.id not in known and not self._is_other(found.id, found.account)
        ]
        copies = Counter(found for bank in {found.account for _, found in pairs} for found in books.movements(bank))
        suspects = {}
        for id, found in sorted(pairs, key=lambda pair: abs(pair[1].date - self.rows[pair[0]].date)):
            if id not in suspects and copies[found]:
                suspects[id] = found
                copies[found] -= 1
        return suspects

    def distinct_from(self, books: Books, id: str) -> list[str]:
        """Return the keys of the rows and entries that look like this row, and yet may stand beside it."""
        row = self.rows[id]
        size = (row.date, abs(row.amount))
        twins = {name for name, other in self.rows.items() if (other.date, abs(other.amount)) == size}
        bookings = books.bookings(id, row)
        seen = {found.key for found in books.lookalikes(self.bank, row) if found not in bookings}
        return sorted(
            (twins | seen | {found.id for found in bookings if self._is_other(found.id, found.account)}) - {id}
        )

    def rivals(self, docket: Docket) -> dict[str, list[tuple[Case, str]]]:
        """Return, by row, the open cases that hold it as other options read it, each described."""
        days: dict[str, list[str]] = {}
        for id, row in self.rows.items():
            days.setdefault(str(row.date), []).append(id)
        digests = {row.digest: id for id, row in self.rows.items()}
        rivals: dict[str, list[tuple[Case, str]]] = {}
        for case in docket.cases():
            name = row_id(case.id)
            if name in self.rows or case.status in ("running", "done", "rejected"):
                continue
            if (job := read_job(case.sources)) and job.bank not in self.other_banks:
                other = job.row(case.sources)
                reading = (name, job.bank, other.amount, other.currency)
                ids = {id for id in days.get(name[:10], []) if is_same_row(id, self.rows[id], *reading)}
                if other.digest in digests:
                    ids.add(digests[other.digest])
                for id in ids:
                    rivals.setdefault(id, []).append((case, describe(other, job.bank)))
        return rivals
