"""What each agent of a team was meant to add, beside what its turns show."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from moot.analysis.diagnostics.grid import FULL_MARKS
from moot.analysis.diagnostics.tables import AgentRow
from moot.report.blocks import Row, Table
from moot.report.sections.figures import tally
from moot.report.subject import Subject
from moot.report.words import percent
from moot.schema.manifest import Seat
from moot.util.words import join_names, pluralise

NOT_STATED = "Not stated"


def roles(subject: Subject, team: str, meant: Sequence[str]) -> Table:
    """`meant` has a text for each agent, one for all, or none."""
    seats = subject.manifest.arms[team].seats
    measured = {row.seat: row for row in subject.result.arms[team].by_agent}
    scores = subject.loaded.scoreboard.arms[team].scores
    won = {
        subject.id_of(entry.task)
        for entry, score in zip(subject.loaded.entries, scores, strict=True)
        if score is not None and score >= FULL_MARKS
    }
    rows: list[Row] = [
        [
            f"Agent {number + 1}",
            join_names(_equipment(subject, seat)),
            meant[number % len(meant)] if meant else NOT_STATED,
            _shown(measured.get(number), won, twinned=_has_twin(subject, team, seat)),
        ]
        for number, seat in enumerate(seats)
    ]
    return Table(["Role", "Has", "Meant to add", "Did it?"], rows, left=4)


def _has_twin(subject: Subject, team: str, seat: Seat) -> bool:
    setup = subject.manifest.arms[team]
    alike = [other for other in setup.seats if replace(other, max_tokens=seat.max_tokens) == seat]
    return len(alike) > 1 and not setup.evidence


def _equipment(subject: Subject, seat: Seat) -> Iterator[str]:
    yield subject.model(seat.model)
    if seat.persona:
        yield "a persona"
    if seat.evidence is not None:
        yield "its own choice of evidence"
    if seat.tools:
        yield pluralise(len(seat.tools), "tool")


def _shown(row: AgentRow | None, won: set[str], *, twinned: bool) -> str:
    if row is None:
        return "No turn of its own was recorded."
    first, last, alone = (row.figures.get(name) for name in ("first_accuracy", "last_accuracy", "alone_right"))
    if first is None or last is None or alone is None:
        return "Not measured: it gives no graded first answer beside others. Contrast this arm with one that lacks it."
    course = f"It was right on {percent(first.value)} at first and {percent(last.value)} at the end."
    if not alone.count:
        return f"Not shown: it brought no right first answer that the others lacked. {course}"
    kept = sum(task in won for task in alone.tasks)
    alone_right = f"it alone started right on {tally(alone)}, and the team got {kept:,} of those tasks right."
    if twinned:
        return f"Not shown: {alone_right} But another agent is set up alike, so that is sampling. {course}"
    return f"{'It contributed' if kept else 'Not shown'}: {alone_right} {course}"
