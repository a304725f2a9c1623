"""Finds the column for each role (question, answer, choices and so on), by its usual name or the user's mapping."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from string import ascii_lowercase
from typing import Any, get_args

from msgspec import Struct

from moot.grading.kinds import KINDS
from moot.tasks import column_names
from moot.tasks.cells import as_text, is_blank
from moot.tasks.formats.sheet import Sheet, is_one_of, join_first, normalise_name
from moot.tasks.images import find_image_columns
from moot.tasks.spec import Column, Role, TaskSource, template_placeholders
from moot.util.errors import MootError, did_you_mean
from moot.util.text import join_names

_OPTION = re.compile(r"(|option|options|choice|choices|answer|ans|opt|op|ending|alternative)([a-z]|\d\d?)")
_WRONG_OPTION = re.compile(r"(?:incorrect|wrong)(?:answers?|options?|choices?)?\d*|distractors?\d*")
_DOCUMENT = re.compile(r"(?:context|passage|document|doc|evidence|paragraph)\d+")
_REPAIR_LEAK = re.compile(r"patch|hint|topass|tofail|solution|evalscript|fix(?:ed|commit)")


class NeedsRepairKind(MootError):
    """A file or folder holds repair tasks, and its source does not say so."""


class NeedsEnvironment(MootError):
    """A file holds tasks with state, and its source names no environment."""


class NeedsGold(MootError):
    """A file has questions and no golds, and its source does not say that they are preference tasks."""


class Columns(Struct):
    """The columns of each role that a sheet has."""

    roles: dict[Role, tuple[str, ...]]
    option_labels: tuple[str, ...] = ()
    """The options' labels in the header, if each option has its own column."""
    wrong_options: bool = False
    """The choices columns hold only the wrong options."""
    fields: dict[str, str] = {}
    placeholders: dict[str, str] = {}

    def __getitem__(self, role: Role) -> tuple[str, ...]:
        return self.roles.get(role, ())

    def first(self, role: Role) -> str:
        return next(iter(self[role]), "")


def _as_tuple(value: Column | tuple[Column, ...] | None) -> tuple[Column, ...]:
    return () if value is None else value if isinstance(value, tuple) else (value,)


def _configured_columns(source: TaskSource) -> list[Column]:
    return [column for value in source.columns.values() for column in _as_tuple(value)]


def expected_names(source: TaskSource) -> list[str]:
    """Return the column names by which a header row is recognised."""
    configured = [column for column in _configured_columns(source) if isinstance(column, str)]
    usual = [name for group in column_names.BY_ROLE.values() for name in group if "." not in name]
    usual += [name for group in column_names.STATE_ROLES.values() for name in group if source.environment]
    usual += [name for group in column_names.REPAIR_ROLES.values() for name in group if source.is_repair]
    placeholders = template_placeholders(source.template or "")
    return [*configured, *placeholders, *source.fields, *usual, *column_names.CLASSES, *column_names.BOARD]


def starts_with_data(grid: list[list[Any]], source: TaskSource) -> bool:
    """Check whether a table has no header: it is laid out as MMLU is, or the user gave columns by position."""
    known = set(map(normalise_name, expected_names(source)))
    configured = _configured_columns(source)
    if configured and all(isinstance(column, int) for column in configured):
        return not any(isinstance(cell, str) and normalise_name(cell) in known for cell in grid[0])
    is_known = [normalise_name(as_text(cell)) in known for cell in grid[0]]
    if configured or is_known[0] or sum(is_known) > 2:
        return False
    ends = [[text for cell in cells if (text := as_text(cell))] for cells in grid[:50]]
    lettered = [len(cells) > 3 and re.fullmatch("[A-Ja-j]", cells[-1]) is not None for cells in ends]
    return lettered[0] and sum(lettered) > len(lettered) / 2


def holds_repair_tasks(sheet: Sheet, source: TaskSource) -> bool:
    """Check whether a source that names no kind has the columns that only repair tasks have."""
    if source.kind or source.environment or source.labels or source.grader or source.columns.get("answer"):
        return False
    names = {*map(normalise_name, [*sheet.columns, *source.columns])}
    return "failtopass" in names or names >= {"basecommit", "patch"}


def _resolve_column(column: Column, sheet: Sheet, option: str) -> str:
    if isinstance(column, int) and str(column) not in sheet.columns:
        if not 1 <= column <= len(sheet.columns):
            raise MootError(f"{sheet.file} has columns 1 to {len(sheet.columns)}, but `{option}` asks for {column}.")
        return sheet.columns[column - 1]
    name = str(column)
    found = name if name in sheet.columns else next((c for c in sheet.columns if is_one_of(c, [name])), None)
    if found is None:
        raise MootError(
            f"{sheet.file} has no column {name!r}, which `{option}` names. {did_you_mean(name, sheet.columns)}"
        )
    return found


class _ColumnFinder:
    """Assigns each column to at most one role."""

    def __init__(self, sheet: Sheet, source: TaskSource) -> None:
        self.sheet, self.source = sheet, source
        placeholders = template_placeholders(source.template or "")
        self.found = Columns(
            {
                role: tuple(_resolve_column(c, sheet, "columns") for c in _as_tuple(configured))
                for role, configured in source.columns.items()
            },
            placeholders={name: _resolve_column(name, sheet, "template") for name in placeholders},
            fields={name: _resolve_column(name, sheet, "fields") for name in source.fields},
        )
        taken = {*self.found.placeholders.values(), *(c for columns in self.found.roles.values() for c in columns)}
        self.unassigned: dict[str, str] = {}
        for column in sheet.columns:
            if column not in taken and not all(map(is_blank, self.cells(column))):
                self.unassigned.setdefault(normalise_name(column), column)

    def cells(self, column: str) -> Iterable[Any]:
        return (row.cells.get(column) for row in self.sheet.rows)

    def holds_objects(self, column: str) -> bool:
        return any(isinstance(cell, dict) for cell in self.cells(column))

    def available(self, usual: Sequence[str]) -> list[str]:
        return [self.unassigned[name] for name in dict.fromkeys(map(normalise_name, usual)) if name in self.unassigned]

    def assign(self, role: Role, columns: Sequence[str]) -> None:
        if columns and role not in self.found.roles:
            self.found.roles[role] = tuple(columns)
            for column in columns:
                self.unassigned.pop(normalise_name(column), None)

    def assign_usual(self, role: Role, usual: Sequence[str] | None = None) -> None:
        self.assign(role, self.available(usual or column_names.BY_ROLE[role])[:1])

    def warn(self, message: str) -> None:
        self.sheet.warnings.append(f"{self.sheet.file}: {message}")

    def find_question(self) -> None:
        if self.source.template is not None or "question" in self.found.roles:
            return
        candidates = self.available(column_names.BY_ROLE["question"])
        if len(both := self.available(("instruction", "input"))) == 2 and candidates[0] in both:
            self.assign("question", both)
        elif candidates and is_one_of(candidates[0], column_names.MESSAGES) and not self.available(("question",)):
            self.assign("question", [*self.available(column_names.HEADINGS)[:1], candidates[0]])
        else:
            self.assign("question", candidates[:1])
        chosen = self.found["question"]
        if others := [column for column in candidates if column not in chosen and not self.holds_objects(column)]:
            self.warn(
                f"the question is {chosen[-1]!r}; {others[0]!r} is not shown to agents. `template` can join them."
            )

    def find_choices(self) -> None:
        self.assign_usual("choices")
        series: dict[str, dict[str, str]] = {}
        for column in self.sheet.columns:
            if (match := _OPTION.fullmatch(normalise_name(column))) and (match[1] or match[2].isalpha()):
                series.setdefault(match[1], {})[match[2]] = column
        for labelled in series.values():
            for order in (ascii_lowercase, [str(n) for n in range(27)], [str(n) for n in range(1, 27)]):
                labels = list(order[: next((n for n, label in enumerate(order) if label not in labelled), 26)])
                columns = [labelled[label] for label in labels]
                if len(labels) > 1 and self.available(columns[:1]) and "choices" not in self.found.roles:
                    self.assign("choices", columns)
                    self.found.option_labels = tuple(map(str.upper, labels))
        wrong = [column for name, column in self.unassigned.items() if _WRONG_OPTION.fullmatch(name)]
        if wrong and "choices" not in self.found.roles:
            self.assign("choices", wrong)
            self.found.wrong_options = True

    def find_code(self) -> None:
        for column in self.available(column_names.BY_ROLE["tests"]):
            if self.source.kind == "code" or any("assert" in as_text(cell) for cell in self.cells(column)):
                self.assign("tests", [column])
        if self.found["tests"]:
            self.assign_usual("answer", column_names.PROGRAMS)
            for role in ("public_tests", "starter", "entry_point"):
                self.assign_usual(role)

    def find_answer(self) -> None:
        if "answer" in self.found.roles:
            return
        rivals = [column for column in self.available(column_names.ANSWERS) if not self.holds_objects(column)]
        named_for_kind = [name for name, kind in column_names.KIND_OF_COLUMN.items() if kind == self.source.kind]
        self.assign_usual("answer", named_for_kind)
        self.assign_usual("answer")
        chosen = self.found.first("answer")
        for rival in rivals:
            if list(map(as_text, self.cells(rival))) != list(map(as_text, self.cells(chosen))):
                self.warn(f"the gold is {chosen!r}, not {rival!r}. Set `columns: {{answer: ...}}` to change that.")
        self.assign_usual("answer", ["a"] if self.found["question"] == ("q",) else ["reply", "response"])
        classifying = self.source.template or self.source.labels or self.source.kind == "label"
        has_message = any(is_one_of(column, column_names.MESSAGES) for column in self.found["question"])
        if not self.found["answer"] and (classifying or has_message):
            classes = self.available(column_names.CLASSES)
            self.assign("answer", classes[:1])
            if len(classes) > 1:
                self.warn(f"the gold is {classes[0]!r}. Set `columns: {{answer: {classes[1]}}}` if that is wrong.")

    def find_evidence(self) -> None:
        self.assign_usual("evidence")
        self.assign("evidence", [column for name, column in self.unassigned.items() if _DOCUMENT.fullmatch(name)])

    def find_other_roles(self) -> None:
        self.find_evidence()
        for column in self.available(column_names.BY_ROLE["kind"]):
            if all(as_text(cell).lower() in ("", *KINDS) for cell in self.cells(column)):
                self.assign("kind", [column])
        for role in ("aliases", "working", "supporting"):
            self.assign_usual(role)

    def find_named(self, roles: dict[Role, tuple[str, ...]]) -> None:
        for role, usual in roles.items():
            # A column that holds only empty lists is a gold too.
            self.assign(role, [c for name in usual for c in self.sheet.columns if is_one_of(c, [name])][:1])

    def find_images(self) -> None:
        self.assign("image", find_image_columns(self.sheet, self.source, list(self.unassigned.values())))

    def find_groups(self) -> None:
        for role in ("id", "cluster"):
            self.assign_usual(role)
        for column in self.available(column_names.BY_ROLE["slice"]):
            # A column with a new value in most rows, such as an email's subject, makes no useful slices.
            if len(set(map(as_text, self.cells(column)))) <= max(20, len(self.sheet.rows) / 2):
                self.assign("slice", [column])


def find_columns(sheet: Sheet, source: TaskSource) -> Columns:
    if source.is_repair:
        return _find_repair_columns(sheet, source)
    if holds_repair_tasks(sheet, source):
        raise NeedsRepairKind(f"{sheet.file} holds repair tasks. Set `kind: repair`.")
    finder = _ColumnFinder(sheet, source)
    numbered = sheet.columns == [str(position) for position in range(1, len(sheet.columns) + 1)]
    if numbered and not source.columns and source.template is None and len(sheet.columns) > 3:
        finder.assign("question", sheet.columns[:1])
        finder.assign("choices", sheet.columns[1:-1])
        finder.assign("answer", sheet.columns[-1:])
    finder.find_question()
    finder.find_images()
    if source.environment:
        finder.find_named(column_names.STATE_ROLES)
    elif source.kind == "preference":
        finder.assign_usual("answer", column_names.CRITERIA)
        finder.find_evidence()
    else:
        finder.find_choices()
        finder.find_code()
        finder.find_answer()
        finder.find_other_roles()
    finder.find_groups()
    found = finder.found
    if source.kind == "chess" or (source.kind is None and "fen" in finder.unassigned):
        found.fields |= {normalise_name(c): c for c in sheet.columns if is_one_of(c, column_names.BOARD)}
    board = found.fields.keys() & column_names.BOARD
    if not (found["question"] or found.placeholders or found["starter"] or board):
        raise _missing_column_error("question", sheet)
    if source.environment:
        _warn_of_unread_state(found, sheet, list(finder.unassigned.values()))
        _refuse_misspelt(column_names.STATE_ROLES, finder)
    elif not (found["answer"] or found["tests"] or board or source.grader or source.kind == "preference"):
        has = {
            role for role, usual in column_names.STATE_ROLES.items() if any(is_one_of(c, usual) for c in sheet.columns)
        }
        if has & {"state", "actions"} or source.columns.keys() & {"state", "actions"}:
            raise NeedsEnvironment(
                f"{sheet.file} holds tasks with state. Name their environment in the study file, as in "
                f'`tasks: {{path: {sheet.file}, environment: "shop:Shop"}}`.'
            )
        raise NeedsGold(
            f"{_missing_column_error('answer', sheet)} If the work has no right answer, set `kind: preference` "
            "(--kind preference), and a judge compares the answers in pairs."
        )
    _refuse_leaks(found, sheet)
    return found


def _find_repair_columns(sheet: Sheet, source: TaskSource) -> Columns:
    finder = _ColumnFinder(sheet, source)
    roles = column_names.REPAIR_ROLES
    finder.find_named({role: usual for role, usual in roles.items() if role != "question" or not source.template})
    finder.find_question()
    finder.find_images()
    finder.find_groups()
    found = finder.found
    _refuse_misspelt(("patch", "test_patch", "pass_to_pass", "already_fixed"), finder)
    for role in ("repo", "base_commit", "fail_to_pass", "question"):
        if not found[role] and not (role == "question" and found.placeholders):
            why = "" if source.kind else " `python`, `repos`, `setup` and `already_fixed` imply such tasks."
            raise MootError(
                f"{sheet.file} has no column {roles[role][0]!r}, which repair tasks need. "
                f"Add it, or name it with `columns: {{{role}: NAME}}`.{why}"
            )
    _refuse_leaks(found, sheet)
    return found


def _warn_of_unread_state(found: Columns, sheet: Sheet, unread: Sequence[str]) -> None:
    if ignored := [repr(sheet.original_name(column)) for column in unread if column not in found.fields.values()]:
        roles = join_names(("question", *column_names.STATE_ROLES))
        sheet.warnings.append(f"{sheet.file}: moot does not read {join_first(ignored)}. A run is decided by {roles}.")


def _refuse_misspelt(roles: Iterable[Role], finder: _ColumnFinder) -> None:
    """A misspelt column would leave a task with no user, or with less to get right, and nobody would notice."""
    for role in (role for role in roles if role not in finder.found.roles):
        for column in finder.unassigned.values():
            if get_close_matches(normalise_name(column), [normalise_name(role)], cutoff=0.75):
                raise MootError(
                    f"{finder.sheet.file}: is the column {column!r} meant to be {role!r}? Rename it, or say so with "
                    f"`columns: {{{role}: {column}}}`. If it is not, set `columns: {{{role}: null}}`."
                )


def _missing_column_error(role: Role, sheet: Sheet) -> MootError:
    for column in sheet.columns:
        if is_one_of(column, column_names.BY_ROLE[role]) and all(is_blank(r.cells.get(column)) for r in sheet.rows):
            place = sheet.rows[0].place
            return MootError(f"{place}: the {role} is missing; the column {column!r} is empty throughout.")
    seen = ", ".join(repr(sheet.original_name(column)[:40]) for column in sheet.columns[:20])
    return MootError(
        f"{sheet.file} has no {role} column among {seen}. Call one {role!r}, or name it with "
        f"`columns: {{{role}: NAME}}`; without a header, give positions from 1."
    )


def _refuse_leaks(found: Columns, sheet: Sheet) -> None:
    secret = {column for role in column_names.GOLD_ROLES for column in found[role]}
    secret |= {column for column in sheet.columns if is_one_of(column, column_names.ANSWER_LEAKS)}
    if is_one_of(found.first("answer"), column_names.POSITIONS):
        secret |= {column for column in sheet.columns if is_one_of(column, column_names.ANSWERS)}
    if found["repo"]:
        secret |= {column for column in sheet.columns if _REPAIR_LEAK.search(normalise_name(column))}
    shown = {
        "template": found.placeholders.values(),
        "fields": found.fields.values(),
        "columns": (*found["question"], *found["evidence"], *found["starter"]),
    }
    for option, columns in shown.items():
        for column in columns:
            # A column of objects would show every key inside it, and raw documents carry their supporting flags.
            inside = any(name.startswith(f"{column}.") for name in secret)
            flagged = option != "columns" and "is_supporting" in str(sheet.rows[0].cells.get(column))
            may_copy = option != "columns" or bool(found["patch"])
            if column in secret or inside or flagged or (may_copy and _copies_gold(column, found, sheet)):
                raise MootError(f"{sheet.file}: {column!r} gives the answer away, so `{option}` may not show it.")


def _copies_gold(column: str, found: Columns, sheet: Sheet) -> bool:
    gold = found.first("answer") or found.first("patch")
    return bool(gold) and all(as_text(row.cells.get(column)) == as_text(row.cells.get(gold)) for row in sheet.rows)


def describe_columns(found: Columns, sheet: Sheet) -> tuple[dict[str, str], list[str]]:
    """Return each role's columns as the file spells them, and the columns that were not read."""
    roles: dict[str, tuple[str, ...]] = {role: found[role] for role in get_args(Role) if found[role]}
    used = {"template": tuple(found.placeholders.values()), **roles, "fields": tuple(found.fields.values())}
    read = {column.partition(".")[0] for columns in used.values() for column in columns}
    read |= {*column_names.SETUP} if found["tests"] else set()
    unread = [c for c in sheet.columns if c.partition(".")[0] not in read and c not in sheet.nested]
    by_role = {role: ", ".join(map(sheet.original_name, columns)) for role, columns in used.items() if columns}
    return by_role, list(map(sheet.original_name, unread))
