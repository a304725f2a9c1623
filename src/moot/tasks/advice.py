"""Formats the settings and the first row that a message about an unclear layout shows."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from shlex import quote

from moot.tasks import column_names
from moot.tasks.cells import as_text, is_blank
from moot.tasks.documents import holds_references
from moot.tasks.formats.sheet import Sheet, is_one_of, quote_cell
from moot.tasks.prose import MIN_WORDS, asks, holds_sentences, usual_length
from moot.tasks.spec import Role
from moot.util.errors import MootError

_COLUMNS_SHOWN = 20
_ASKS_NOTHING = "If that does not say what is asked, use a `template` that does, with any other column that it needs."
_NEVER_GOLDS = (*column_names.BY_ROLE["entry_point"], *column_names.BY_ROLE["starter"])
_EVIDENCE = column_names.BY_ROLE["evidence"]


def _yaml_name(name: str) -> str:
    is_plain = re.fullmatch(r"[^\W\d][\w.]*", name) and name.lower() not in ("null", "true", "false", "yes", "no")
    return name if is_plain else json.dumps(name, ensure_ascii=False)


def columns_setting(roles: Mapping[str, Sequence[str]]) -> str:
    """Return the line for a study file, followed by the same as flags of `moot tasks`."""
    listed = {role: ", ".join(map(_yaml_name, names)) or "null" for role, names in roles.items()}
    pairs = ", ".join(f"{role}: {f'[{text}]' if len(roles[role]) > 1 else text}" for role, text in listed.items())
    flags = " ".join(f"--column {quote(f'{role}={name}')}" for role, names in roles.items() for name in names or [""])
    return f"columns: {{{pairs}}}   # {flags}"


def template_setting(columns: Sequence[str]) -> str:
    template = "\n".join(f"{{{c}}}" if c.isdecimal() else f"{c}: {{{c}}}" for c in columns)
    flag = quote(template.replace("\n", "\\n"))
    return f"template: {json.dumps(template, ensure_ascii=False)}   # --template {flag}"


def leaf_columns(sheet: Sheet) -> list[str]:
    """Return the columns in the file's order, with the parts of an object in its place."""
    parts = defaultdict(list)
    for column in sheet.columns:
        parts[sheet.nested.get(column)].append(column)

    def leaves(column: str) -> list[str]:
        # The keys of an object that has so many are data, not the names of fields.
        return [leaf for part in parts[column] for leaf in leaves(part)] if 0 < len(parts[column]) <= 50 else [column]

    return [leaf for column in parts[None] for leaf in leaves(column)]


def missing_column_error(role: Role, sheet: Sheet, taken: Sequence[str], other_way: str = "") -> MootError:
    """Return an error that shows the first row, and a guess at the setting. `taken` columns have another role."""
    usual = column_names.QUESTIONS if role == "question" else column_names.BY_ROLE[role]
    for column in sheet.columns:
        if is_one_of(column, usual) and all(is_blank(r.cells.get(column)) for r in sheet.rows):
            place = sheet.rows[0].place
            return MootError(f"{place}: the {role} is missing; the column {column!r} is empty throughout.")
    columns, first = leaf_columns(sheet), sheet.rows[0].cells
    shown = columns[:_COLUMNS_SHOWN]
    seen = ", ".join(repr(sheet.original_name(column)[:40]) for column in shown)
    lines = [
        f"{sheet.file} has no {role} column among {seen}. Call one {role!r}, or name it with "
        f"`columns: {{{role}: NAME}}`; without a header, give positions from 1. {other_way}The first row has:",
        *(f"  {sheet.original_name(column)[:40]}: {quote_cell(as_text(first.get(column)))}" for column in shown),
    ]
    free = [column for column in columns if column not in taken]
    if role == "question":
        # With no other text, the document is itself the question.
        documents = [column for column in taken if is_one_of(column, _EVIDENCE)]
        # Once the question is named, a table and its caption are no longer added unasked.
        parts = [column for column in taken if is_one_of(column, column_names.DOCUMENT_PARTS)]
        kept = {"evidence": [*documents, *parts]} if parts else {}
        guess = _guess_question(free, sheet, kept) or _guess_question(documents, sheet, {})
    else:
        guess = _guess_answer(free, sheet)
    # A header that holds a sentence may be the first task, which naming its cells would lose.
    if guess and not any(holds_sentences([column]) for column in columns):
        lines += ["If this guess is right, add it to the source:", f"  {guess}"]
    return MootError("\n".join(lines))


def _guess_question(columns: list[str], sheet: Sheet, kept: dict[str, list[str]]) -> str:
    texts = [c for c in columns if not column_names.is_annotation(c) and usual_length(sheet.sample(c)) >= MIN_WORDS]
    texts = [c for c in texts if sum(map(is_blank, cells := sheet.sample(c))) < len(cells) / 2]
    texts = [c for c in texts if not any(map(holds_references, sheet.sample(c)))]
    # A name that extends another's, as `premises_translated` does, marks another version of the same text.
    texts = [c for c in texts if not any(re.match(rf"{re.escape(other)}[-_ ][^\W\d]{{2}}", c) for other in texts)]
    columns = [c for c in columns if c in texts or usual_length(sheet.sample(c)) < MIN_WORDS]
    # What follows the gold is usually about the gold.
    order = leaf_columns(sheet)
    gold = next((n for n, c in enumerate(order) if column_names.name_words(c) & column_names.ANSWER_WORDS), 0)
    before = [column for column in texts if column in order[:gold]]
    if before and not any(as_text(sheet.rows[0].cells.get(c)).endswith("?") for c in texts if c not in before):
        # A short column among the texts, such as "cause" or "effect", says what is asked.
        among = order[order.index(before[0]) : order.index(before[-1]) + 1]
        texts = [c for c in among if c in before or (c in columns and not column_names.is_annotation(c))]
    if len(texts) > 1 and not kept and all(isinstance(sheet.rows[0].cells.get(column), str) for column in texts):
        return f"{template_setting(texts[:_COLUMNS_SHOWN])}\nAdd what is asked, and leave out what gives it away."
    if len(texts) == 1 and not any(map(asks, sheet.sample(texts[0])[:5])):
        return f"{columns_setting({'question': texts} | kept)}\n{_ASKS_NOTHING}"
    return columns_setting({"question": texts} | kept) if texts else ""


def _counts_rows(cells: Sequence[object]) -> bool:
    numbers = [int(text) for cell in cells if (text := as_text(cell)).isdecimal() and len(text) < 10]
    return len(numbers) == len(cells) >= 10 and all(first < second for first, second in pairwise(numbers))


def _guess_answer(free: list[str], sheet: Sheet) -> str:
    order = leaf_columns(sheet)
    columns = [c for c in free if sum(map(is_blank, cells := sheet.sample(c))) < len(cells) / 2]
    columns = [c for c in columns if not _counts_rows(sheet.sample(c)) and not is_one_of(c, _NEVER_GOLDS)]
    named = [column for column in columns if column_names.name_words(column) & column_names.ANSWER_WORDS]
    named = [column for column in named if column_names.name_words(column).isdisjoint(("start", "end", "type"))]
    named.sort(key=lambda column: column_names.name_words(column).isdisjoint(("answer", "ans", "gold")))
    named = named or [c for c in columns if all(re.fullmatch("[A-J]", as_text(cell)) for cell in sheet.sample(c))]
    named = named or (columns if len(columns) == 1 and not column_names.is_annotation(columns[0]) else [])
    # With no header, the gold usually follows the question.
    named = named or [c for before, c in pairwise(order) if c.isdecimal() and c in columns and before not in columns]
    return columns_setting({"answer": named[:1]}) if named else ""
