"""Which column holds what."""

import re
from collections.abc import Iterable, Sequence
from string import ascii_lowercase
from typing import Any

from msgspec import Struct

from moot.grading.kinds import KINDS
from moot.tasks import names
from moot.tasks.cells import as_text, is_blank
from moot.tasks.formats.sheet import Sheet, plain
from moot.tasks.spec import Column, Role, TaskSource
from moot.tasks.template import placeholders
from moot.util.errors import MootError, did_you_mean

_OPTION = re.compile(r"(|option|options|choice|choices|answer|ans|opt|op|ending|alternative)([a-z]|\d\d?)")
_WRONG_OPTION = re.compile(r"(?:incorrect|wrong)(?:answers?|options?|choices?)?\d*|distractors?\d*")
_DOCUMENT = re.compile(r"(?:context|passage|document|doc|evidence|paragraph)\d+")


class Columns(Struct):
    """The columns of each role that a sheet has."""

    roles: dict[Role, tuple[str, ...]]
    option_labels: tuple[str, ...] = ()
    """With a column for each option, what the header calls them."""
    wrong_options: bool = False
    """The choices columns hold only the wrong options."""
    fields: dict[str, str] = {}
    placeholders: dict[str, str] = {}

    def __getitem__(self, role: Role) -> tuple[str, ...]:
        return self.roles.get(role, ())

    def first(self, role: Role) -> str:
        return next(iter(self[role]), "")


def _listed(value: Column | tuple[Column, ...] | None) -> tuple[Column, ...]:
    return () if value is None else value if isinstance(value, tuple) else (value,)


def expected(source: TaskSource) -> list[str]:
    """The names by which to know a header."""
    given = [column for value in source.columns.values() for column in _listed(value) if isinstance(column, str)]
    usual = [name for group in names.USUAL.values() for name in group if "." not in name]
    return [*given, *placeholders(source.template or ""), *source.fields, *usual, *names.CLASSES, *names.BOARD]


def starts_with_data(grid: list[list[Any]], source: TaskSource) -> bool:
    """Whether a table has no header: it is laid out as MMLU is, or the user counts its columns."""
    known = set(map(plain, expected(source)))
    given = [column for value in source.columns.values() for column in _listed(value)]
    if given and all(isinstance(column, int) for column in given):
        return not any(isinstance(cell, str) and plain(cell) in known for cell in grid[0])
    if given or plain(as_text(grid[0][0])) in known or sum(plain(as_text(cell)) in known for cell in grid[0]) > 2:
        return False
    ends = [[text for cell in cells if (text := as_text(cell))] for cells in grid[:50]]
    lettered = [len(cells) > 3 and re.fullmatch("[A-Ja-j]", cells[-1]) is not None for cells in ends]
    return lettered[0] and sum(lettered) > len(lettered) / 2


def _named(column: Column, sheet: Sheet, option: str) -> str:
    if isinstance(column, int) and str(column) not in sheet.columns:
        if not 1 <= column <= len(sheet.columns):
            raise MootError(f"{sheet.file} has columns 1 to {len(sheet.columns)}, but `{option}` asks for {column}.")
        return sheet.columns[column - 1]
    name = str(column)
    found = name if name in sheet.columns else next((c for c in sheet.columns if plain(c) == plain(name)), None)
    if found is None:
        raise MootError(
            f"{sheet.file} has no column {name!r}, which `{option}` names. {did_you_mean(name, sheet.columns)}"
        )
    return found


class _Finder:
    """Hands out each column to one role at most."""

    def __init__(self, sheet: Sheet, source: TaskSource) -> None:
        self.sheet, self.source = sheet, source
        self.found = Columns(
            {
                role: tuple(_named(c, sheet, "columns") for c in _listed(given))
                for role, given in source.columns.items()
            },
            placeholders={name: _named(name, sheet, "template") for name in placeholders(source.template or "")},
            fields={name: _named(name, sheet, "fields") for name in source.fields},
        )
        taken = {*self.found.placeholders.values(), *(c for columns in self.found.roles.values() for c in columns)}
        self.free: dict[str, str] = {}
        for column in sheet.columns:
            if column not in taken and not all(map(is_blank, self.cells(column))):
                self.free.setdefault(plain(column), column)

    def cells(self, column: str) -> Iterable[Any]:
        return (row.cells.get(column) for row in self.sheet.rows)

    def among(self, usual: Sequence[str]) -> list[str]:
        return [self.free[name] for name in dict.fromkeys(map(plain, usual)) if name in self.free]

    def take(self, role: Role, columns: Sequence[str]) -> None:
        if columns and role not in self.found.roles:
            self.found.roles[role] = tuple(columns)
            for column in columns:
                self.free.pop(plain(column), None)

    def take_usual(self, role: Role, usual: Sequence[str] | None = None) -> None:
        self.take(role, self.among(usual or names.USUAL[role])[:1])

    def warn(self, message: str) -> None:
        self.sheet.warnings.append(f"{self.sheet.file}: {message}")

    def question(self) -> None:
        if self.source.template is not None or "question" in self.found.roles:
            return
        candidates = self.among(names.USUAL["question"])
        if len(both := self.among(("instruction", "input"))) == 2 and candidates[0] in both:
            self.take("question", both)
        elif candidates and plain(candidates[0]) in names.MESSAGES and not self.among(("question",)):
            self.take("question", [*self.among(names.HEADINGS)[:1], candidates[0]])
        else:
            self.take("question", candidates[:1])
        chosen = self.found["question"]
        for other in candidates:
            if other not in chosen and not any(isinstance(cell, dict) for cell in self.cells(other)):
                self.warn(
                    f"the question is {chosen[-1]!r}; {other!r} is not shown to agents. `template` can join them."
                )
                break

    def choices(self) -> None:
        self.take_usual("choices")
        series: dict[str, dict[str, str]] = {}
        for column in self.sheet.columns:
            if (match := _OPTION.fullmatch(plain(column))) and (match[1] or match[2].isalpha()):
                series.setdefault(match[1], {})[match[2]] = column
        for labelled in series.values():
            for order in (ascii_lowercase, [str(n) for n in range(27)], [str(n) for n in range(1, 27)]):
                labels = list(order[: next((n for n, label in enumerate(order) if label not in labelled), 26)])
                columns = [labelled[label] for label in labels]
                if len(labels) > 1 and plain(columns[0]) in self.free and "choices" not in self.found.roles:
                    self.take("choices", columns)
                    self.found.option_labels = tuple(map(str.upper, labels))
        wrong = [column for name, column in self.free.items() if _WRONG_OPTION.fullmatch(name)]
        if wrong and "choices" not in self.found.roles:
            self.take("choices", wrong)
            self.found.wrong_options = True

    def code(self) -> None:
        for column in self.among(names.USUAL["tests"]):
            if self.source.kind == "code" or any("assert" in as_text(cell) for cell in self.cells(column)):
                self.take("tests", [column])
        if self.found["tests"]:
            self.take_usual("answer", names.PROGRAMS)
            for role in ("public_tests", "starter", "entry_point"):
                self.take_usual(role)

    def answer(self) -> None:
        if "answer" in self.found.roles:
            return
        rivals = [c for c in self.among(names.ANSWERS) if not any(isinstance(cell, dict) for cell in self.cells(c))]
        self.take_usual("answer", [name for name, kind in names.KIND_OF_COLUMN.items() if kind == self.source.kind])
        self.take_usual("answer")
        chosen = self.found.first("answer")
        for rival in rivals:
            if list(map(as_text, self.cells(rival))) != list(map(as_text, self.cells(chosen))):
                self.warn(f"the gold is {chosen!r}, not {rival!r}. Set `columns: {{answer: ...}}` to change that.")
        self.take_usual("answer", ["a"] if self.found["question"] == ("q",) else ["reply", "response"])
        classifying = self.source.template or self.source.labels or self.source.kind == "label"
        if not self.found["answer"] and (classifying or set(map(plain, self.found["question"])) & {*names.MESSAGES}):
            classes = self.among(names.CLASSES)
            self.take("answer", classes[:1])
            if len(classes) > 1:
                self.warn(f"the gold is {classes[0]!r}. Set `columns: {{answer: {classes[1]}}}` if that is wrong.")

    def rest(self) -> None:
        self.take_usual("evidence")
        self.take("evidence", [column for name, column in self.free.items() if _DOCUMENT.fullmatch(name)])
        for column in self.among(names.USUAL["kind"]):
            if all(as_text(cell).lower() in ("", *KINDS) for cell in self.cells(column)):
                self.take("kind", [column])
        for role in ("id", "cluster", "aliases", "working", "supporting"):
            self.take_usual(role)
        for column in self.among(names.USUAL["slice"]):
            # A column with a new value in most rows, such as an email's subject, divides nothing.
            if len(set(map(as_text, self.cells(column)))) <= max(20, len(self.sheet.rows) / 2):
                self.take("slice", [column])


def find_columns(sheet: Sheet, source: TaskSource) -> Columns:
    finder = _Finder(sheet, source)
    numbered = sheet.columns == [str(position) for position in range(1, len(sheet.columns) + 1)]
    if numbered and not source.columns and source.template is None and len(sheet.columns) > 3:
        finder.take("question", sheet.columns[:1])
        finder.take("choices", sheet.columns[1:-1])
        finder.take("answer", sheet.columns[-1:])
    for step in (finder.question, finder.choices, finder.code, finder.answer, finder.rest):
        step()
    found = finder.found
    if source.kind == "chess" or (source.kind is None and "fen" in finder.free):
        found.fields |= {plain(column): column for column in sheet.columns if plain(column) in names.BOARD}
    board = found.fields.keys() & names.BOARD
    if not (found["question"] or found.placeholders or found["starter"] or board):
        raise _missing("question", sheet)
    if not (found["answer"] or found["tests"] or board or source.grader):
        raise _missing("answer", sheet)
    _refuse_leaks(found, sheet)
    return found


def _missing(role: Role, sheet: Sheet) -> MootError:
    for column in sheet.columns:
        if plain(column) in map(plain, names.USUAL[role]) and all(is_blank(r.cells.get(column)) for r in sheet.rows):
            return MootError(
                f"{sheet.rows[0].place}: the {role} is missing; the column {column!r} is empty throughout."
            )
    seen = ", ".join(repr(sheet.spelt.get(column, column)[:40]) for column in sheet.columns[:20])
    return MootError(
        f"{sheet.file} has no {role} column among {seen}. Call one {role!r}, or name it with "
        f"`columns: {{{role}: NAME}}`; without a header, give positions from 1."
    )


def _refuse_leaks(found: Columns, sheet: Sheet) -> None:
    secret = {column for role in names.GOLD_ROLES for column in found[role]}
    secret |= {column for column in sheet.columns if plain(column) in map(plain, names.TELLTALES)}
    if plain(found.first("answer")) in map(plain, names.POSITIONS):
        secret |= {column for column in sheet.columns if plain(column) in map(plain, names.ANSWERS)}
    shown = {
        "template": found.placeholders.values(),
        "fields": found.fields.values(),
        "columns": (*found["question"], *found["evidence"], *found["starter"]),
    }
    for option, columns in shown.items():
        for column in columns:
            # An object's column shows all that it holds, and raw documents say which of them matter.
            inside = any(name.startswith(f"{column}.") for name in secret)
            flagged = option != "columns" and "is_supporting" in str(sheet.rows[0].cells.get(column))
            if column in secret or inside or flagged or (option != "columns" and _copies_gold(column, found, sheet)):
                raise MootError(f"{sheet.file}: {column!r} gives the answer away, so `{option}` may not show it.")


def _copies_gold(column: str, found: Columns, sheet: Sheet) -> bool:
    gold = found.first("answer")
    return bool(gold) and all(as_text(row.cells.get(column)) == as_text(row.cells.get(gold)) for row in sheet.rows)


def described(found: Columns, sheet: Sheet) -> tuple[dict[str, str], list[str]]:
    """Each role's columns as the file spells them, and the columns that were left unread."""
    roles: dict[str, tuple[str, ...]] = {role: found[role] for role in names.USUAL if found[role]}
    used = {"template": tuple(found.placeholders.values()), **roles, "fields": tuple(found.fields.values())}
    read = {column.partition(".")[0] for columns in used.values() for column in columns}
    read |= {*names.SETUP} if found["tests"] else set()
    return (
        {role: ", ".join(sheet.spelt.get(c, c) for c in columns) for role, columns in used.items() if columns},
        [sheet.spelt.get(c, c) for c in sheet.columns if c.partition(".")[0] not in read and c not in sheet.nested],
    )
