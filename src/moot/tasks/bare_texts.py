"""A text that asks nothing, such as a review with a label, may leave agents guessing what is wanted of them."""

import re

from moot.tasks import column_names
from moot.tasks.advice import columns_setting
from moot.tasks.cells import as_text, is_blank
from moot.tasks.draft import Draft
from moot.tasks.formats.sheet import Sheet, is_one_of, join_first, sample
from moot.tasks.inference import BOOLEANS
from moot.tasks.prose import MIN_WORDS, asks, usual_length
from moot.tasks.roles import Columns
from moot.tasks.spec import TaskSource
from moot.tasks.unread_signs import most

_ORDER = re.compile(r"(?i)(?:\A|[.:] )(?:find|compute|calculate|determine|write|solve|give|name|list|translate)\b|___")
_WORD = re.compile(r"(?<![\w@.-])[^\W\d_]{2,}(?![\w@]|[-.]\w)")
_MAX_CLASSES = 30


def warn_of_bare_texts(
    sheet: Sheet, found: Columns, drafts: list[Draft], source: TaskSource, unknown: list[str]
) -> None:
    """`unknown` lists the columns that are neither read nor known to be harmless."""
    if found["choices"] or found["tests"] or not (found["question"] and found["answer"]) or source.template:
        return
    is_message = all(is_one_of(c, (*column_names.MESSAGES, *column_names.HEADINGS)) for c in found["question"])
    if not (is_message or is_one_of(found.first("answer"), column_names.LABELS)):
        return
    if most(asks(draft.text) or _ORDER.search(draft.text) for draft in sample(drafts)):
        return
    golds = [as_text(draft.cell).casefold() for draft in drafts]
    if is_message and not source.kind and not _say_what_is_asked(set(golds), len(golds)):
        sheet.warnings.append(
            f"{sheet.file}: the texts ask nothing, so agents cannot know what answer is wanted. Say so in a "
            "`template`, unless the study's prompt does."
        )
    if source.columns.keys() & {"question", "evidence"}:
        return
    topics = [c for c in found["slice"] if is_one_of(c, ["topic"]) and "slice" not in source.columns]
    if subjects := [column for column in (*topics, *unknown) if _may_be_subject(column, sheet, golds)]:
        names = join_first([repr(sheet.original_name(column)) for column in subjects])
        sheet.warnings.append(
            f"{sheet.file}: agents are not shown {names}. If the gold depends on that, as a stance does on its topic, "
            "add " + columns_setting({"question": [*subjects[:5], *found["question"]]})
        )


def _say_what_is_asked(golds: set[str], rows: int) -> bool:
    """Check for labels, whose list agents are shown. Yes and no, a score or a free text explain nothing."""
    is_score = any(re.fullmatch(r"-?\d+\.\d*[1-9]", gold) for gold in golds)
    return not (golds <= BOOLEANS.keys() or is_score or len(golds) > max(_MAX_CLASSES, rows / 2))


def _may_be_subject(column: str, sheet: Sheet, golds: list[str]) -> bool:
    """Check for a few words that vary, and are not just the gold under another name."""
    cells = sheet.sample(column)
    if not most(isinstance(cell, str) and _WORD.search(cell) for cell in cells):
        return False
    values = [as_text(row.cells.get(column)) for row in sheet.rows]
    names_gold = len(set(zip(values, golds, strict=True))) == len(set(values)) <= len(values) / 2
    is_short = usual_length(cells) < MIN_WORDS or is_one_of(column, ["topic"])
    return is_short and len({value for value in values if not is_blank(value)}) > 1 and not names_gold
