"""moot's plain format: a row for each turn."""

from collections import defaultdict
from typing import Any

from msgspec import Struct

from moot.importing.transcript import UNKNOWN_MODEL, Run, Said, Transcript, count, finish_of, reply_text, usage_in
from moot.tasks.cells import as_list, as_text, as_whole, is_blank, unpacked
from moot.tasks.formats.sheet import Row, Sheet, quoted
from moot.tasks.labels import one_spelling
from moot.util.errors import MootError

_OF_THE_TASK = ("question", "gold", "kind", "choices", "slice", "cluster")
COLUMNS = (
    "task", *_OF_THE_TASK, "arm", "agent", "round", "reply", "input_tokens", "output_tokens", "reasoning_tokens",
    "model", "saw", "final", "finish",
)  # fmt: skip
_REQUIRED = ("task", "question", "gold", "arm", "agent", "round", "reply")
_CHAINS = "self-revision"


class _Line(Struct):
    row: Row
    task: int
    agent: str
    round: int

    @property
    def final(self) -> bool:
        mark = as_whole(self.row.cells.get("final")).lower()
        if mark not in ("", "true", "false", "1", "0"):
            raise MootError(f"{self.row.place}: `final` should be true or false, not {quoted(mark)}.")
        return mark in ("true", "1")


def is_plain(sheet: Sheet) -> bool:
    return bool({"agent", "round", "arm"} & set(sheet.columns))


def read_plain(sheet: Sheet) -> Transcript:
    for needed in ("question", "gold", "reply"):
        if needed not in sheet.columns:
            raise MootError(f"{sheet.rows[0].place}: `{needed}` is missing. A turn has {', '.join(_REQUIRED)}.")
    transcript = Transcript(file=sheet.file, format="plain")
    positions: dict[str, int] = {}
    arms: dict[str, list[_Line]] = defaultdict(list)
    named = [_cell(row, sheet, "arm", "team") for row in sheet.rows]
    for row, arm in zip(sheet.rows, one_spelling(named, f"{sheet.file}, arms", transcript.warnings), strict=True):
        name = _cell(row, sheet, "task", "") or as_text(row.cells.get("question"))
        if positions.setdefault(name, len(positions)) == len(transcript.rows):
            transcript.rows.append(Row({"id": name} if "task" in sheet.columns else {}, row.place))
        _merge(transcript.rows[positions[name]], row)
        number = count(_cell(row, sheet, "round", "0"), "round", row.place) or 0
        line = _Line(row, positions[name], _cell(row, sheet, "agent", "0"), number)
        arms[arm].append(line)
    for arm, lines in arms.items():
        _read_arm(arm, lines, transcript)
    return transcript


def _cell(row: Row, sheet: Sheet, column: str, default: str) -> str:
    """A column may be left out of the whole file, but not out of one row."""
    if column not in sheet.columns:
        return default
    if is_blank(cell := row.cells.get(column)) or isinstance(cell, list | dict):
        raise MootError(f"{row.place}: `{column}` is missing, or is not a name or a number.")
    return as_whole(cell)


def _merge(task: Row, row: Row) -> None:
    for column in _OF_THE_TASK:
        if not is_blank(cell := row.cells.get(column)):
            known = task.cells.setdefault(column, cell)
            if known != cell and as_whole(known) != as_whole(cell):
                raise MootError(
                    f"{row.place}: this task's `{column}` is {quoted(cell)} here, but {quoted(known)} before "
                    f"({task.place}). Give different tasks different ids."
                )


def _read_arm(arm: str, lines: list[_Line], transcript: Transcript) -> None:
    numbers = sorted({line.round for line in lines})
    rounds = {number: rank for rank, number in enumerate(numbers)}
    if numbers[-1] != len(numbers) - 1:
        transcript.warnings.append(
            f"{arm}: rounds {numbers[0]} to {numbers[-1]} were renumbered from 0, which is the first answers."
        )
    by_task: dict[int, list[_Line]] = defaultdict(list)
    for line in lines:
        line.round = rounds[line.round]
        by_task[line.task].append(line)
    seats = _seats(lines)
    # Samples may be named once and for all, and then a name is no seat that lasts from task to task.
    lasting = len(seats) <= 2 * max(len({line.agent for line in of_task}) for of_task in by_task.values())
    for task, of_task in by_task.items():
        transcript.runs.append(_run(arm, task, of_task, seats if lasting else _seats(of_task)))
    assumed = any(line.round and _listed(line.row.cells) is None for line in lines)
    if assumed and len(seats) > 1 and arm != _CHAINS:
        transcript.warnings.append(
            f"{arm}: each agent is taken to have seen every reply of the round before. If not, add `saw` to the rows."
        )


def _seats(lines: list[_Line]) -> dict[str, int]:
    """In an order that does not depend on that of the rows, with agent 2 before agent 10."""
    names = sorted({line.agent for line in lines}, key=lambda name: (len(name) * name[-1].isdecimal(), name))
    return {name: seat for seat, name in enumerate(names)}


def _listed(cells: dict[str, Any]) -> list[str] | None:
    cell = unpacked(cells.get("saw"))
    return None if is_blank(cell) and cell != [] else [as_whole(name) for name in as_list(cell, "|;,")]


def _run(arm: str, task: int, lines: list[_Line], seats: dict[str, int]) -> Run:
    lines = sorted(lines, key=lambda line: (line.round, line.final, seats[line.agent]))
    run = Run(arm=arm, task=task, turns=[])
    held: dict[str, int] = {}
    before: dict[str, int] = {}
    for position, line in enumerate(lines):
        cells, place = line.row.cells, line.row.place
        if position and line.round != lines[position - 1].round:
            before = dict(held)
        if line.agent in held and (earlier := lines[held[line.agent]]).round == line.round:
            raise MootError(f"{place} repeats the task, arm, agent and round of {earlier.row.place}.")
        if line.final and run.finalists:
            raise MootError(f"{place}: {lines[run.finalists[0]].row.place} is already this task's `final` turn.")
        # One who speaks only to give the final answer is a judge: it has no seat, and hears everyone.
        judge = line.final and line.agent not in held and bool(held) and bool(line.round)
        heard = held if judge else before
        peers = _listed(cells)
        if peers is None:
            latest = [name for name, turn in heard.items() if judge or lines[turn].round == line.round - 1]
            peers = [] if arm == _CHAINS else latest
        if strangers := [name for name in peers if name not in heard]:
            raise MootError(f"{place}: `saw` names agent {quoted(strangers[0])}, who has no turn in an earlier round.")
        run.turns.append(
            Said(
                agent=None if judge else seats[line.agent],
                round=lines[position - 1].round if judge else line.round,
                text=reply_text(cells.get("reply"), place),
                saw=tuple(sorted({heard[name] for name in (*peers, line.agent) if name in heard})),
                model=as_text(cells.get("model")) or UNKNOWN_MODEL,
                usage=usage_in(cells, place),
                finish=finish_of(cells.get("finish")),
            )
        )
        held[line.agent] = position
        run.finalists = (position,) if line.final else run.finalists
    return run
