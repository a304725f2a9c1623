"""Turns each row of a sheet into a draft, reading everything that does not depend on other rows."""

from typing import Any

from moot.tasks import column_names
from moot.tasks.cells import as_identifier, as_list, as_text, is_blank, is_error, lists_objects
from moot.tasks.chat import format_dialogue
from moot.tasks.code_tasks import read_program
from moot.tasks.documents import read_evidence
from moot.tasks.draft import Draft, refuse, warn
from moot.tasks.formats.sheet import Row, Sheet, is_one_of
from moot.tasks.gold_cells import unwrap_golds
from moot.tasks.images import read_images
from moot.tasks.options import Options, read_options, shuffle_options
from moot.tasks.prose import MIN_WORDS, usual_length
from moot.tasks.repair_tasks import read_repair
from moot.tasks.roles import Columns
from moot.tasks.spec import Role, TaskSource, fill_template, keeps_first_reading
from moot.tasks.state_tasks import read_state
from moot.tasks.tables import format_outline, format_table, is_grid
from moot.tasks.worked_solutions import strip_answer_line
from moot.util.errors import MootError

_CHESS_QUESTION = "Choose a move for the side to play in this chess position."
_TABLE_WORDS = {*column_names.TABLES, "header", "headers", "columns", "rows"}
_WHOLE_GOLD_KINDS = ("code", "rubric", "facts", "custom", "preference", "chess", "exact")


def draft_rows(sheet: Sheet, columns: Columns, source: TaskSource) -> list[Draft]:
    if source.template is not None and not columns.placeholders:
        raise MootError(f"The `template` for {sheet.file} names no column. Write {{column}} where a cell should go.")
    kind = source.kind or _implied_kind(columns, source)
    drafts, unresolved = [], []
    for row in sheet.rows:
        draft = _draft_row(row, sheet, columns, source, kind)
        if columns["evidence"] or columns["private"]:
            documents = [_as_documents(column, row, source) for column in columns["evidence"]]
            private = [row.cells.get(column) for column in columns["private"]]
            supporting = row.cells.get(columns.first("supporting"))
            draft.evidence, draft.supporting, resolved = read_evidence(documents, private, supporting, row.place)
            unresolved += [] if resolved else [draft]
        drafts.append(draft)
    warn(unresolved, "a supporting document is named that the evidence does not hold.", sheet.warnings)
    if not (source.environment or source.is_repair or source.grader):
        unwrap_golds([draft for draft in drafts if draft.kind not in _WHOLE_GOLD_KINDS], sheet)
    return drafts


def refuse_incomplete(drafts: list[Draft], columns: Columns) -> None:
    way_on = "Fill it in, delete the row, or name all of the question's columns in `columns`."
    where = f" from {columns.first('question')!r}" if len(columns["question"]) == 1 else ""
    refuse([d for d in drafts if not d.text or is_error(d.text)], f"the question is missing{where}. {way_on}")
    if columns["id"]:
        unnamed = [draft for draft in drafts if not draft.id]
        refuse(unnamed, "the id is missing. Fill it in, or set `columns: {id: null}` (--column id=).")


def _as_documents(column: str, row: Row, source: TaskSource) -> Any:
    """Return a dialogue, a table, or the sentences on one side of it, as one document. Other cells stay as they are."""
    name, cell = column.rpartition(".")[2], row.cells.get(column)
    if dialogue := _dialogue(column, row, source):
        return dialogue
    if is_one_of(name, column_names.TABLES):
        return format_table(cell) or cell
    return _readable(cell) if is_one_of(name, column_names.DOCUMENT_PARTS) else cell


def _dialogue(column: str, row: Row, source: TaskSource) -> str:
    return "" if keeps_first_reading(source) else format_dialogue(row.cells.get(column), row.place)


def _question_part(column: str, row: Row, source: TaskSource) -> str:
    """Return the cell as a person would write it. A `template` is the way to show an object as JSON."""
    cell = row.cells.get(column)
    if keeps_first_reading(source):
        return _readable(cell)
    if dialogue := format_dialogue(cell, row.place):
        return dialogue
    if isinstance(cell, dict) or lists_objects(cell):
        return format_table(cell) if is_grid(cell) else format_outline(cell)
    # Other lists, such as a matrix or words to sort, are best shown in their own notation.
    if isinstance(cell, list) and column_names.name_words(column) & _TABLE_WORDS:
        return format_table(cell) or format_table([cell])
    return _readable(cell)


def _readable(cell: Any) -> str:
    """Return the cell as text, with a line for each sentence of a list."""
    if isinstance(cell, list) and all(isinstance(item, str) for item in cell) and usual_length(cell) >= MIN_WORDS:
        return "\n".join(map(as_text, cell))
    return as_text(cell)


def _implied_kind(columns: Columns, source: TaskSource) -> str | None:
    """Return the kind that the source's options and the column names imply, without looking at any gold."""
    if columns["tests"]:
        return "code"
    if source.labels:
        return "label"
    if "fen" in columns.fields and "fen" not in source.fields:
        return "chess"
    if source.grader and not columns["choices"]:
        return "custom"
    answer = columns.first("answer")
    return next((kind for name, kind in column_names.KIND_OF_COLUMN.items() if is_one_of(answer, [name])), None)


def _draft_row(row: Row, sheet: Sheet, columns: Columns, source: TaskSource, kind: str | None) -> Draft:
    cells = row.cells

    def joined(role: Role) -> str:
        return "/".join(as_identifier(cells.get(column)) for column in columns[role])

    answers = [cells.get(column) for column in columns["answer"]]
    draft = Draft(
        place=row.place,
        file=sheet.file,
        delimiter=sheet.delimiter,
        column=columns.first("answer"),
        cell=answers[0] if len(answers) == 1 else [answer for answer in answers if not is_blank(answer)],
        id=joined("id"),
        kind=source.kind or joined("kind").lower() or kind,
        text=_question_text(row, sheet, columns, source),
        fields={name: _as_json_value(cells.get(column)) for name, column in columns.fields.items()},
        images=read_images(row, columns["image"], sheet),
        slice=joined("slice"),
        cluster=joined("cluster"),
        aliases=tuple(filter(None, (as_text(a) for column in columns["aliases"] for a in as_list(cells.get(column))))),
        working=strip_answer_line(as_text(cells.get(columns.first("working")))),
    )
    if source.is_repair:
        read_repair(draft, row, sheet, columns, source)
    elif source.environment:
        read_state(draft, row, columns, source)
    elif draft.kind == "code":
        read_program(draft, cells, columns)
    elif draft.kind == "chess":
        draft.text = _with_board(draft)
    elif columns.wrong_options:
        _mix_options(draft, [cells.get(column) for column in columns["choices"]])
    elif columns["choices"]:
        draft.options = read_options([cells.get(c) for c in columns["choices"]], columns.option_labels, row.place)
    return draft


def _as_json_value(cell: Any) -> Any:
    """Convert a cell to a value that JSON can carry."""
    return None if is_blank(cell) else cell if isinstance(cell, int | float | list | dict) else as_text(cell)


def _question_text(row: Row, sheet: Sheet, columns: Columns, source: TaskSource) -> str:
    named = "question" in source.columns
    if (template := source.template) is not None:
        values = {
            name: _dialogue(c, row, source) or as_text(row.cells.get(c)) for name, c in columns.placeholders.items()
        }
        return fill_template(template, values) if any(values.values()) else ""
    parts = {column: text for column in columns["question"] if (text := _question_part(column, row, source))}
    if len(columns["question"]) == 1 or columns["question"] == ("instruction", "input"):
        return "\n\n".join(parts.values())
    names = [column.rpartition(".")[2] if column in sheet.nested and not named else column for column in parts]
    pairs = zip(names, parts.values(), strict=True)
    return "\n".join(f"{name[:1].upper()}{name[1:]}: {text}" for name, text in pairs)


def _with_board(draft: Draft) -> str:
    """Return the question with the chess position added, which the prompt would otherwise lack."""
    draft.fields = {name: value for name, value in draft.fields.items() if value or name not in column_names.BOARD}
    lines = []
    for name, heading in (("fen", "FEN"), ("moves", "Moves")):
        if name in draft.fields:
            draft.fields[name] = " ".join(map(as_text, as_list(draft.fields[name], "")))
            if draft.fields[name] not in draft.text:
                lines.append(f"{heading}: {draft.fields[name]}")
    return "\n".join([draft.text or _CHESS_QUESTION, *lines]) if lines else draft.text


def _mix_options(draft: Draft, cells: list[Any]) -> None:
    """Shuffle the right option in with the wrong ones, for files such as GPQA that keep them in separate columns."""
    several = isinstance(draft.cell, list) or is_one_of(draft.column, column_names.ALTERNATIVES)
    # Of several right answers only one is shown, or that option would stand out.
    right = as_text(next(iter(as_list(draft.cell)), "") if several else draft.cell)
    wrong = [text for cell in (as_list(cells[0]) if len(cells) == 1 else cells) if (text := as_text(cell))]
    if right and wrong:
        options = shuffle_options([right, *wrong], draft.text)
        draft.options = Options(read_options(options, (), draft.place).texts)
        draft.cell = f"({chr(65 + options.index(right))})"
