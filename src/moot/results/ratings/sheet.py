"""A blind spreadsheet of pairs to rate, and reading it back once people have filled it in."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from moot.results.export import csv_cell
from moot.results.ratings.blinding import Content
from moot.results.ratings.log import Choice, Rating, append_entries, latest_choices, rater_name, read_entries
from moot.results.ratings.pairs import BlindPair
from moot.results.ratings.tally import RatingTally
from moot.table.prompts import render_question
from moot.tasks.cells import as_text
from moot.tasks.formats.sheet import Row, join_first, quote_cell
from moot.tasks.rows import read_rows
from moot.util.errors import MootError
from moot.util.io import write_atomically
from moot.util.text import escape_controls, pluralise, replace_surrogates

MAX_ROWS = 300
_MAX_CELL = 32_000
"""Excel's cells hold 32,767 units of UTF-16, and it breaks a row that has more."""
_BETTER = "better (A, B or same)"
_CHOICE_COLUMNS = (_BETTER, "better", "winner", "choice", "rating")
_COLUMNS = ("pair", "rater", _BETTER, "question", "criteria", "answer A", "answer B", "documents")
_SPELLINGS: dict[Choice, str] = {
    "first": r"(answer )?(a|1|left|first)( is)?( better| wins)?",
    "second": r"(answer )?(b|2|right|second)( is)?( better| wins)?",
    "tie": r"(about )?(the )?same|tied?|equal|draw|both|neither|=|a ?= ?b",
    "skip": r"skip(ped)?|n/?a|\?+|-+|unsure",
}
_SPEAKERS = {
    "user": "User: ",
    "reply": "Assistant: ",
    "action": "Assistant calls: ",
    "result": "Result: ",
    "user's action": "User calls: ",
}


def write_sheet(folder: Path, pairs: Sequence[BlindPair], file: Path, notify: Callable[[str], None]) -> int:
    """Write the next pairs that lack a rating, and return how many. No task stands twice, as that would unblind it."""
    if file.suffix.lower() != ".csv":
        raise MootError(f"The sheet is written as CSV, so its name must end in .csv, unlike {file}.")
    if file.exists():
        raise MootError(f"{file} exists, and may hold ratings. Choose another name.")
    tally, first_of_task = RatingTally(pairs, read_entries(folder)), dict[str, BlindPair]()
    for pair in (pair for pair in pairs if not tally.choices[pair.id]):
        # To pass over the pair and go on would leave a gap in the sample.
        if first_of_task.setdefault(pair.task.id, pair) is not pair:
            break
    rows = [_row(pair) for pair in list(first_of_task.values())[:MAX_ROWS]]
    if not rows:
        raise MootError("Every pair has a rating, so there is no sheet to write.")
    if cut := sum(any(_fitted(cell) != cell for cell in row) for row in rows):
        notify(f"In {pluralise(cut, 'row')}, a text is too long for a cell, and is cut short. The page shows it all.")
    lines = (",".join(csv_cell(_fitted(cell)) for cell in row) + "\r\n" for row in (_COLUMNS, *rows))
    # Without the byte order mark, Excel does not read the file as UTF-8.
    write_atomically(file, ["\ufeff", *lines])
    return len(rows)


def _row(pair: BlindPair) -> list[str]:
    question = pair.task.question
    documents = "\n\n".join(f"[{each.id}] {each.title}\n{each.text}" for each in question.evidence)
    cells = [pair.id, "", "", render_question(question), pair.criteria, *map(_as_text, pair.shown), documents]
    return [escape_controls(replace_surrogates(cell.replace("\r\n", "\n"))) for cell in cells]


def _as_text(content: Content) -> str:
    return "\n".join(_SPEAKERS.get(part.kind, "") + part.text for part in content)


def _fitted(cell: str) -> str:
    start = cell.encode("utf-16-le")[: 2 * _MAX_CELL].decode("utf-16-le", "ignore")
    return cell if start == cell else f"{start}\n[cut short]"


def import_sheet(folder: Path, pairs: Sequence[BlindPair], file: Path, notify: Callable[[str], None]) -> None:
    """Store a sheet's ratings: all of them, or none if a row is faulty. Reading it again adds nothing."""
    sheet = read_rows(file, expect=(*_COLUMNS, *_CHOICE_COLUMNS))
    for warning in sheet.warnings:
        notify(warning)
    columns = [name for name in _CHOICE_COLUMNS if name in sheet.columns]
    if "pair" not in sheet.columns or len(columns) != 1:
        raise MootError(
            f"{sheet.file} needs a column `pair` and one column `better`, and has {join_first(sheet.columns, 8)}. "
            "`moot rate DIR --export FILE.csv` writes such a sheet."
        )
    for other in (name for name in sheet.columns if name not in (*_COLUMNS, columns[0])):
        written = [cell for row in sheet.rows if (cell := _cell(row, other))]
        if 2 * sum(_choice(cell) in ("first", "second") for cell in written if not cell.isdigit()) > len(written):
            raise MootError(
                f"In {sheet.file}, the column {sheet.original_name(other)!r} seems to hold ratings too, and only "
                f"{sheet.original_name(columns[0])!r} is read. Give each rater a sheet of their own, or delete that "
                "column. Nothing was stored."
            )
    filled = [row for row in sheet.rows if _cell(row, columns[0])]
    if not filled:
        raise MootError(f"{sheet.file} holds no rating: the column {sheet.original_name(columns[0])!r} is empty.")
    names = {_name(row) for row in sheet.rows if _cell(row, "rater")}
    ratings = list(_read_ratings(filled, columns[0], names))
    known = {pair.id for pair in pairs}
    if unknown := [row.place for row, rating in ratings if rating.pair not in known]:
        raise MootError(
            f"The study has no such pair as in {join_first(unknown, 3)}. The sheet is from another study, or from "
            "before the answers changed, or a cell was edited. Nothing was stored: delete those rows to store the rest."
        )
    if moved := _misplaced(ratings, pairs):
        raise MootError(
            f"The texts in {join_first(moved, 3)} are not those of that row's `pair`, or A and B have changed places. "
            "Some columns may have been sorted or moved without the others. Nothing was stored: undo that, or copy "
            "the ratings to a new sheet."
        )
    stored = latest_choices(read_entries(folder))
    before = {(rater, pair): r.choice for pair, raters in stored.items() for rater, r in raters.items()}
    given = {(rating.rater, rating.pair): rating for _, rating in ratings}
    # A mark that only says "not rated" must not wipe out a rating made on the page.
    new = [r for key, r in given.items() if key not in before or r.choice not in (before[key], "skip")]
    append_entries(folder, new)
    replaced = sum((rating.rater, rating.pair) in before for rating in new)
    notify(
        f"Stored {pluralise(len(new), 'rating')} from {sheet.file}."
        + f" {replaced:,} of them replaced the same rater's earlier one." * bool(replaced)
        + f" {len(given) - len(new):,} were already stored." * (len(new) < len(given))
    )


def _read_ratings(rows: Sequence[Row], column: str, names: set[str]) -> Iterator[tuple[Row, Rating]]:
    """A name that is written once stands for the whole sheet, if it is the only one."""
    earlier: dict[tuple[str, str], tuple[Row, Choice]] = {}
    for row in rows:
        if not _cell(row, "rater") and len(names) != 1:
            raise MootError(f"{row.place} has no name in the column `rater`. Say who rated it.")
        rater = _name(row) if _cell(row, "rater") else min(names)
        pair, written = _cell(row, "pair").casefold(), _cell(row, column)
        if (choice := _choice(written)) is None:
            raise MootError(f"{row.place}: {quote_cell(written)} is not A, B, same or skip. Nothing was stored.")
        first, first_choice = earlier.setdefault((rater, pair), (row, choice))
        if first_choice != choice:
            raise MootError(f"{first.place} and {row.place} give two ratings of one pair by {rater}. Keep one.")
        yield row, Rating(rater=rater, pair=pair, choice=choice)


def _choice(written: str) -> Choice | None:
    word = written.casefold().strip("\"'.!() ")
    return next((choice for choice, spelling in _SPELLINGS.items() if re.fullmatch(spelling, word)), None)


def _misplaced(ratings: Sequence[tuple[Row, Rating]], pairs: Sequence[BlindPair]) -> list[str]:
    """The places of the rows that hold a text which belongs elsewhere in the sheet.

    A text that belongs nowhere passes, since spreadsheets and encodings alter characters, and raters add notes.
    So does a number, which a spreadsheet may round to another.
    """

    def letters(text: str) -> str:
        return re.sub(r"\W", "", text).casefold()

    columns = ("question", "answer A", "answer B")
    cells = {pair.id: dict(zip(_COLUMNS, _row(pair), strict=True)) for pair in pairs}
    own = {pair: [letters(_fitted(row[column])) for column in columns] for pair, row in cells.items()}
    known = {text for texts in own.values() for text in texts if text and not text.isdigit()}
    return [
        row.place
        for row, rating in ratings
        if any(
            (found := letters(_cell(row, column))) != text and found in known
            for column, text in zip(columns, own[rating.pair], strict=True)
        )
    ]


def _name(row: Row) -> str:
    try:
        return rater_name(_cell(row, "rater"))
    except MootError as error:
        raise MootError(f"{row.place}: {error}") from None


def _cell(row: Row, column: str) -> str:
    return " ".join(as_text(row.cells.get(column)).split())
