"""Reads replies that were recorded elsewhere, each in a row with its gold, for `moot grade`."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from moot.grading.kinds import KINDS, gold_problem, with_answer_forms
from moot.records.question import Task
from moot.tasks import column_names
from moot.tasks.cells import as_code, as_identifier, as_list, as_text, fold_text, is_blank
from moot.tasks.code_tasks import read_program
from moot.tasks.draft import Draft, refuse
from moot.tasks.formats.sheet import Row, Sheet
from moot.tasks.golds import resolve_golds, with_tolerance
from moot.tasks.images import columns_with_images
from moot.tasks.options import Options, read_options
from moot.tasks.roles import Columns
from moot.tasks.rows import read_rows
from moot.tasks.spec import TaskSource
from moot.tasks.totals import drop_totals
from moot.util.errors import MootError, did_you_mean

_NAMES_BY_ROLE: dict[Any, tuple[str, ...]] = {
    "reply": ("reply", "response", "completion", "generated_text", "output", "prediction"),
    "answer": (*column_names.ANSWERS, "gt", "reference", "label", "rubric", "facts"),
    "question": ("question", "problem", "prompt", "input"),
    "choices": ("choices", "options", "labels"),
    **{role: column_names.BY_ROLE[role] for role in ("kind", "id", "aliases", "tests", "starter", "entry_point")},
}
_STATE_COLUMNS = ("state", "actions", "traj", "user_scenario", "reward_info")
_FLAGS = ("cut_off", "several")
_LETTERS = re.compile(r"[A-Z](?:, ?[A-Z])*")


class RecordedReply(Struct, frozen=True):
    task: Task
    reply: str
    cut_off: bool
    id: str
    """The row's own id, if it has one."""
    place: str


def read_recorded(source: TaskSource, *, kind: str | None, warnings: list[str]) -> list[RecordedReply]:
    """Return every row, in the file's order. `kind` applies to the rows that name none."""
    path, grader = Path(str(source.path)), source.grader
    expected = [name for usual in _NAMES_BY_ROLE.values() for name in usual]
    sheet = read_rows(path, expect=[*expected, *_FLAGS, *column_names.BOARD])
    drop_totals(sheet)
    warnings += sheet.warnings
    kinds = {as_text(row.cells.get("kind")).lower() or kind for row in sheet.rows}
    if "state" in kinds or (kinds == {None} and _holds_runs_with_state(sheet)):
        raise MootError(
            f"{sheet.file} holds tasks with state. They are graded on what a run did in its environment, so a reply "
            "alone cannot be graded. Use `moot run`, or `moot import` for results of tau-bench or tau2-bench."
        )
    found = {
        role: next((name for name in usual if name in sheet.columns), "") for role, usual in _NAMES_BY_ROLE.items()
    }
    for role, name in (("reply", "reply"), ("answer", "gold")):
        if not found[role] and not (role == "answer" and found["tests"]):
            seen = ", ".join(repr(column[:40]) for column in sheet.columns[:20])
            raise MootError(f"{sheet.file} has no {name} column among {seen}. Call one {name!r}.")
    drafts = [_draft_row(row, sheet, found, kind or ("custom" if grader else None)) for row in sheet.rows]
    _resolve_recorded_golds(drafts, source, warnings)
    judged = not grader and any(draft.kind == "rubric" for draft in drafts)
    if judged and (images := columns_with_images(sheet, sheet.columns)):
        raise MootError(
            f"{sheet.file}: `moot grade` cannot show a judge the images in {images[0]!r} yet. If the rubrics can be "
            "checked without them, delete that column."
        )
    recorded = []
    for row, draft in zip(sheet.rows, drafts, strict=True):
        own_id, draft.id = draft.id, draft.id or row.place
        draft.several = draft.kind == "choice" and ("," in draft.answer or _read_flag(row, "several"))
        task, reply = draft.task(grader), row.cells.get(found["reply"])
        if problem := gold_problem(task):
            raise MootError(f"{row.place}: {problem.removesuffix('.')}.")
        if isinstance(reply, list) and reply:
            raise MootError(f"{row.place}: the reply is a list. Give each reply a row of its own.")
        recorded.append(RecordedReply(task, as_code(reply), _read_flag(row, "cut_off"), own_id, row.place))
    if empty := [each.place for each in recorded if not each.reply.strip()]:
        warnings.append(f"{empty[0]}: the reply is empty, and counts as no answer ({len(empty):,} in all).")
    # Nothing votes here, so no row's grade need depend on another row's gold.
    tasks = with_tolerance([task for each in recorded for task in with_answer_forms([each.task])], source)
    return [replace(each, task=task) for each, task in zip(recorded, tasks, strict=True)]


def _holds_runs_with_state(sheet: Sheet) -> bool:
    """Whether the rows have no gold answer, and have the columns of moot's tasks with state or of a tau-bench's."""
    columns = set(sheet.columns)
    return columns.isdisjoint(_NAMES_BY_ROLE["answer"]) and not columns.isdisjoint(_STATE_COLUMNS)


def _read_flag(row: Row, name: str) -> bool:
    return fold_text(as_identifier(row.cells.get(name))) in ("true", "yes", "1")


def _draft_row(row: Row, sheet: Sheet, found: dict[Any, str], kind: str | None) -> Draft:
    cells = {role: row.cells.get(column) if column else None for role, column in found.items()}
    draft = Draft(
        place=row.place,
        file=sheet.file,
        delimiter=sheet.delimiter,
        column=found["answer"],
        cell=cells["answer"],
        id=as_identifier(cells["id"]),
        kind=as_text(cells["kind"]).lower() or kind or (None if is_blank(cells["tests"]) else "code"),
        text=as_text(cells["question"]),
        aliases=tuple(filter(None, map(as_text, as_list(cells["aliases"])))),
        fields={name: row.cells[name] for name in column_names.BOARD if not is_blank(row.cells.get(name))},
    )
    if draft.kind not in (None, *KINDS):
        raise MootError(f"{row.place}: there is no kind {draft.kind!r}. {did_you_mean(str(draft.kind), KINDS)}")
    if draft.kind == "code":
        columns = Columns(
            {role: (column,) for role, column in found.items() if column and role in column_names.BY_ROLE}
        )
        if is_blank(cells["tests"]):
            # A reference solution, run as a test, would pass every program.
            tested = re.search(r"\bassert", as_text(draft.cell))
            refuse([] if tested else [draft], "code needs tests: assert statements, as the gold or under `tests`.")
            columns.roles["tests"], draft.cell = (found["answer"],), None
        read_program(draft, row.cells, columns)
    elif draft.kind == "label":
        draft.options = Options(tuple(map(as_identifier, as_list(cells["choices"], "\n|;,"))))
    elif draft.kind in (None, "choice") and not is_blank(cells["choices"]):
        draft.kind, draft.options = "choice", read_options([cells["choices"]], (), row.place)
    return draft


def _resolve_recorded_golds(drafts: list[Draft], source: TaskSource, warnings: list[str]) -> None:
    """Read golds as in a task file, except that a letter or a listed label is taken without looking at other rows."""
    groups: dict[object, list[Draft]] = defaultdict(list)
    for draft in drafts:
        gold = as_identifier(draft.cell)
        if draft.kind == "choice" and _LETTERS.fullmatch(gold) and source.answer_as in (None, "letter"):
            draft.answer = ",".join(sorted(set(re.findall("[A-Z]", gold))))
            # Without the options' texts, any letter may be an answer.
            draft.options = draft.options if draft.options.texts else Options(("",) * 26)
        elif draft.kind == "label" and draft.options.texts:
            draft.answer = gold
        else:
            groups[draft.kind].append(draft)
    for group in groups.values():
        resolve_golds(group, source, warnings, examples=False)
