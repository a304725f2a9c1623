"""Reads moot's plain format, which has a row for each turn."""

import re
from collections import defaultdict
from typing import Any

from msgspec import Struct

from moot.importing.columns import COUNT_ROLES, TASK_ROLES, TURN_ROLES, Roles, format_flags
from moot.importing.paths import look_up
from moot.importing.transcript import ImportedRun, ImportedTurn, Transcript, parse_finish, parse_verdict, reply_text
from moot.importing.usage import count_role, is_plain_name, parse_count, read_counts
from moot.records.call import Usage
from moot.schema.manifest import UNKNOWN_MODEL
from moot.tasks.cells import as_identifier, as_list, as_text, fold_text, is_blank, parse_collection
from moot.tasks.formats.sheet import Row, Sheet, quote_cell
from moot.tasks.labels import unify_spellings
from moot.util.errors import MootError

COLUMNS = ("task", "gold", "reply", *TURN_ROLES, *COUNT_ROLES)
_ROUND_LABEL = re.compile(r"\A(?:round|r)[ _]?(?=\d)", re.IGNORECASE)
_SELF_REVISION = "self-revision"


class _TurnRecord(Struct):
    row: Row
    task: int
    agent: str
    round: int
    usage: Usage

    @property
    def final(self) -> bool:
        mark = as_identifier(self.row.cells.get("final")).lower()
        if mark not in ("", "true", "false", "yes", "no", "1", "0"):
            raise MootError(f"{self.row.place}: `final` should be true or false, not {quote_cell(mark)}.")
        return mark in ("true", "yes", "1")


def read_plain(sheet: Sheet, roles: Roles) -> Transcript:
    about_task = {role: roles[role] for role in TASK_ROLES if roles.get(role)}
    transcript = Transcript(file=sheet.file, format="plain", columns=about_task)
    task_columns = [column for role, columns in about_task.items() if role != "id" for column in columns]
    about_turn = {role: roles[role][0] for role in ("id", "reply", "label", *TURN_ROLES) if roles.get(role)}
    rows = [Row({role: look_up(row.cells, name) for role, name in about_turn.items()}, row.place) for row in sheet.rows]

    def names(role: str, default: str) -> list[str]:
        return [_required_cell(row, role, about_turn[role]) if role in about_turn else default for row in rows]

    positions: dict[object, int] = {}
    arms: dict[str, list[_TurnRecord]] = defaultdict(list)
    arm_names = unify_spellings(names("arm", "team"), f"{sheet.file}, arms", transcript.warnings)
    questions = [tuple(as_text(look_up(row.cells, column)) for column in roles["question"]) for row in sheet.rows]
    # A judge has a row of its own, so beside this format's own counts, one such as `judge_input_tokens` is a grader's.
    own = {role for role in COUNT_ROLES if role in sheet.columns and role not in roles}
    ignored = {column for column in sheet.columns if count_role((column,)) in own and not is_plain_name((column,))}
    spellings: dict[object, str] = {}
    for written, row, arm, name, question, agent, number in zip(
        sheet.rows, rows, arm_names, names("id", ""), questions, names("agent", "0"), names("round", "0"), strict=True
    ):
        name = spellings.setdefault((fold_text(name), question), name)
        task = positions.setdefault(name or question, len(positions))
        if task == len(transcript.rows):
            transcript.rows.append(Row({about_turn["id"]: name} if name else {}, row.place))
        _merge_task_cells(transcript.rows[task], written, task_columns)
        usage = read_counts({k: v for k, v in written.cells.items() if k not in ignored}, row.place, roles).usage()
        arms[arm].append(
            _TurnRecord(row, task, agent, parse_count(_ROUND_LABEL.sub("", number), "round", row.place) or 0, usage)
        )
    for arm, records in arms.items():
        _unify_agents(arm, records, transcript.warnings)
        _read_arm(arm, records, transcript)
        if "final" not in roles and _ends_with_one_speaker(records):
            transcript.doubt = "one agent speaks last, but all were put to a vote for lack of a column `final`"
            transcript.warnings.append(
                f"{arm}: one agent speaks last, but every agent's last reply was counted as a vote. If that agent "
                f"gives the answer, mark its rows in `final`. If they do vote, add {format_flags(('final', ''))}."
            )
    return transcript


def _ends_with_one_speaker(records: list[_TurnRecord]) -> bool:
    """Check whether, on most tasks, several agents speak and the last round has just one of them."""
    by_task = defaultdict(list)
    for record in records:
        by_task[record.task].append(record)
    ends_so = 0
    for turns in by_task.values():
        last = max(turn.round for turn in turns)
        ends_so += len({turn.agent for turn in turns}) > sum(turn.round == last for turn in turns) == 1
    return ends_so > len(by_task) / 2


def _unify_agents(arm: str, records: list[_TurnRecord], warnings: list[str]) -> None:
    """Make `a` and `A` one agent, unless both speak in one round of one task."""
    turns = {(record.task, record.round, record.agent) for record in records}
    if len({(task, number, fold_text(agent)) for task, number, agent in turns}) == len(turns):
        agents = unify_spellings([record.agent for record in records], f"{arm}, agents", warnings)
        for record, agent in zip(records, agents, strict=True):
            record.agent = agent


def _required_cell(row: Row, role: str, column: str) -> str:
    """Return the cell's text. A column may be left out of the whole file, but not out of one row."""
    if is_blank(cell := row.cells[role]) or isinstance(cell, list | dict):
        raise MootError(f"{row.place}: `{column}` is missing, or is not a name or a number.")
    return as_identifier(cell)


def _merge_task_cells(task: Row, row: Row, columns: list[str]) -> None:
    for column in columns:
        if not is_blank(cell := look_up(row.cells, column)):
            known = task.cells.setdefault(column, cell)
            if known != cell and as_identifier(known) != as_identifier(cell):
                raise MootError(
                    f"{row.place}: this task's `{column}` is {quote_cell(cell)} here, but {quote_cell(known)} before "
                    f"({task.place}). Give different tasks different ids."
                )


def _read_arm(arm: str, records: list[_TurnRecord], transcript: Transcript) -> None:
    numbers = sorted({record.round for record in records})
    rounds = {number: rank for rank, number in enumerate(numbers)}
    if numbers[-1] != len(numbers) - 1:
        transcript.warnings.append(
            f"{arm}: rounds {numbers[0]} to {numbers[-1]} were renumbered from 0, which is the first answers."
        )
    by_task: dict[int, list[_TurnRecord]] = defaultdict(list)
    for record in records:
        record.round = rounds[record.round]
        by_task[record.task].append(record)
    seats = _number_seats(records)
    # Samples may have names that are unique in the whole file. Seats are then numbered afresh for each task.
    most_agents = max(len({record.agent for record in task_records}) for task_records in by_task.values())
    same_seats = len(seats) <= 2 * most_agents
    for task, task_records in by_task.items():
        transcript.runs.append(_read_run(arm, task, task_records, seats if same_seats else _number_seats(task_records)))
    assumed = any(record.round and _parse_saw(record.row.cells) is None for record in records)
    if assumed and len(seats) > 1 and arm != _SELF_REVISION:
        transcript.warnings.append(
            f"{arm}: each agent is taken to have seen every reply of the round before. If not, add `saw` to the rows."
        )


def _number_seats(records: list[_TurnRecord]) -> dict[str, int]:
    """Number the agents by name, with agent 2 before agent 10, so that the order of the rows does not matter."""
    names = sorted({record.agent for record in records}, key=lambda name: (len(name) * name[-1].isdecimal(), name))
    return {name: seat for seat, name in enumerate(names)}


def _parse_saw(cells: dict[str, Any]) -> list[str] | None:
    """Return the agents in the row's `saw` column, or None if it is blank."""
    cell = parse_collection(cells.get("saw"))
    return None if is_blank(cell) and cell != [] else [as_identifier(name) for name in as_list(cell, "|;,")]


def _read_run(arm: str, task: int, records: list[_TurnRecord], seats: dict[str, int]) -> ImportedRun:
    records = sorted(records, key=lambda record: (record.round, record.final, seats[record.agent]))
    run = ImportedRun(arm=arm, task=task, turns=[])
    is_by_turn = len(records) == 1 or len({as_text(record.row.cells.get("label")) for record in records}) > 1
    latest_turns: dict[str, int] = {}
    before_round: dict[str, int] = {}
    for position, record in enumerate(records):
        cells, place = record.row.cells, record.row.place
        if position and record.round != records[position - 1].round:
            before_round = dict(latest_turns)
        if record.agent in latest_turns and (earlier := records[latest_turns[record.agent]]).round == record.round:
            raise MootError(f"{place} repeats the task, arm, agent and round of {earlier.row.place}.")
        if record.final and run.finalists:
            raise MootError(f"{place}: {records[run.finalists[0]].row.place} is already this task's `final` turn.")
        # An agent whose only turn is the final answer is a judge. It has no seat, and sees everyone's latest turn.
        judge = record.final and record.agent not in latest_turns and bool(latest_turns) and bool(record.round)
        visible = latest_turns if judge else before_round
        peers = _parse_saw(cells)
        if peers is None:
            latest = [name for name, turn in visible.items() if judge or records[turn].round == record.round - 1]
            peers = [] if arm == _SELF_REVISION else latest
        spelt = {fold_text(name): name for name in visible}
        peers = [name if name in visible else spelt.get(fold_text(name), name) for name in peers]
        if unknown := [name for name in peers if name not in visible]:
            raise MootError(
                f"{place}: `saw` names agent {quote_cell(unknown[0])}, who has no turn in an earlier round."
            )
        run.turns.append(
            ImportedTurn(
                agent=None if judge else seats[record.agent],
                round=records[position - 1].round if judge else record.round,
                text=reply_text(cells.get("reply"), place),
                saw=tuple(sorted({visible[name] for name in (*peers, record.agent) if name in visible})),
                model=as_text(cells.get("model")) or UNKNOWN_MODEL,
                usage=record.usage,
                finish=parse_finish(cells.get("finish")),
                # A grade that is the same on every row may be the whole run's.
                label=parse_verdict(cells.get("label")) if record.final or is_by_turn else None,
            )
        )
        latest_turns[record.agent] = position
        run.finalists = (position,) if record.final else run.finalists
    if not (is_by_turn or run.finalists):
        run.label = parse_verdict(records[0].row.cells.get("label"))
    return run
