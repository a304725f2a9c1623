"""What each agent of a team was meant to add, beside what its turns show."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from moot.analysis.diagnostics.grid import FULL_MARKS
from moot.analysis.diagnostics.tables import AgentRow
from moot.design.registry import traits_of
from moot.records.agent import ALL_TOOLS
from moot.report.blocks import DataTable, Row
from moot.report.data import ReportData
from moot.report.formatting import format_amount, format_count, format_percent
from moot.schema.manifest import AgentRecord, ArmRecord
from moot.util.text import join_names, pluralise

NOT_STATED = "Not stated"


def roles_table(data: ReportData, team: str, purposes: Sequence[str]) -> DataTable:
    """`purposes` holds one text for each agent, one for them all, or none."""
    record = data.manifest.arms[team]
    headings = ["Role", "Has", "Meant to add", "What it did" if data.loaded.has_state else "Did it?"]
    if data.loaded.has_state and traits_of(record.protocol).external:
        has = join_names([part for seat in record.seats for part in _resources(data, seat)])
        program = ["Your program", has, " ".join(purposes) or NOT_STATED, _work_done(None)]
        return DataTable(headings, [program], text_columns=4)
    measured = {row.seat: row for row in data.result.arms[team].by_agent}
    scores = data.loaded.scoreboard.arms[team].scores
    won = {
        data.id_of(entry.task)
        for entry, score in zip(data.loaded.entries, scores, strict=True)
        if score is not None and score >= FULL_MARKS
    }
    rows: list[Row] = [
        [
            row.title if (row := measured.get(number)) else f"Agent {number + 1}",
            join_names(_resources(data, seat)),
            purposes[number % len(purposes)] if purposes else NOT_STATED,
            _work_done(measured.get(number))
            if data.loaded.has_state
            else _contribution(measured.get(number), won, record, seat),
        ]
        for number, seat in enumerate(record.seats)
    ]
    table = DataTable(headings, rows, text_columns=4)
    # Only an arm's final answer is judged, so nothing shows what one agent brought.
    return table.without_columns("Did it?") if data.result.reference else table


def _has_twin(record: ArmRecord, seat: AgentRecord) -> bool:
    alike = [other for other in record.seats if replace(other, max_tokens=seat.max_tokens) == seat]
    return len(alike) > 1 and not record.evidence


def _resources(data: ReportData, seat: AgentRecord) -> Iterator[str]:
    yield data.model(seat.model)
    if seat.persona:
        yield "a persona"
    if seat.evidence is not None:
        yield "its own choice of evidence"
    if ALL_TOOLS in seat.tools and not data.loaded.only_talk:
        yield "all the tools"
    elif named := set(seat.tools) - {ALL_TOOLS}:
        yield pluralise(len(named), "tool")


def _work_done(row: AgentRow | None) -> str:
    if row is None:
        return "Not measured: the log does not say which agent acted."
    text = f"Its steps in the mean run: {format_amount(row.spend.calls)}."
    if (first := row.figures.get("first_wrong_write")) and first.count:
        text += f" It made the first wrong write in {format_count(first)} runs that had one."
    return text


def _contribution(row: AgentRow | None, won: set[str], record: ArmRecord, seat: AgentRecord) -> str:
    if row is None:
        return "No turn of its own was recorded."
    if len(record.seats) == 1:
        return "It is the only agent."
    first, last, alone = (row.figures.get(name) for name in ("first_accuracy", "last_accuracy", "alone_right"))
    if first is None or last is None or alone is None:
        return "Not measured: it gives no graded first answer beside others. Contrast this arm with one that lacks it."
    accuracies = f"It was right on {format_percent(first.value)} at first and {format_percent(last.value)} at the end."
    if not alone.count:
        return f"Not shown: it brought no right first answer that the others lacked. {accuracies}"
    kept = sum(task in won for task in alone.tasks)
    alone_right = f"it alone started right on {format_count(alone)}, and the team got {kept:,} of those tasks right."
    if _has_twin(record, seat):
        return f"Not shown: {alone_right} But another agent is set up alike, so that is sampling. {accuracies}"
    return f"{'It contributed' if kept else 'Not shown'}: {alone_right} {accuracies}"
