"""Finds the signs that a question needs a column which no role reads."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from moot.tasks import column_names
from moot.tasks.advice import leaf_columns
from moot.tasks.cells import as_identifier, as_list, as_text, is_blank, lists_objects, parse_collection
from moot.tasks.choice_gold import named_options
from moot.tasks.draft import Draft
from moot.tasks.formats.sheet import Sheet, is_one_of, normalise_name, sample
from moot.tasks.numbers import is_number
from moot.tasks.options import split_inline_options
from moot.tasks.prose import MIN_WORDS, asks, holds_sentences, opens_within, plain_text, usual_length, words
from moot.tasks.roles import Columns
from moot.tasks.spec import Role
from moot.tasks.tables import is_grid

FILE_NAME = re.compile(r"[\w./\\-]{1,300}\.(?:csv|tsv|jsonl?|txt|md|html?|pdf|docx|xlsx)")
_DOCUMENT_NAME = re.compile(r"(?:table|db|database|video|audio)(?:id|name|file|filename|path)")
_POINTS_AT_DOCUMENT = re.compile(
    r"\b(?:the|this) (?:above |following |given )?(?:passage|text|story|article|document|table|excerpt|paragraph)\b"
)
_PICTURE_NAME = re.compile(r"\.(?:jpe?g|png|gif|webp)\Z", re.IGNORECASE)
_POINTS_AT_PICTURE = re.compile(r"\b(?:image|picture|photo)s?\b")
_TEXT_ONLY = re.compile(r"(?:is)?(?:textonly|onlytext|noimages?)")
_HAS_PICTURE = re.compile(r"(?:has|have|with|needs?|requires?|contains?|uses?|is)(?:image|img|pic|picture|figure)s?")
_NAME_OR_NUMBER = re.compile(r"\d|[^\s.?!:] [A-Z]\w")
_COURSE_UNIT = re.compile(r"[A-Z][a-z]{3}|[\d.]+\Z")
_SCALE = re.compile(r"(?:thousand|[mb]illion|trillion|lakh|crore)s?")
PASSAGE_WORDS = 30


def _copies_document(cell: Any, draft: Draft) -> bool:
    """Check whether one of the task's documents has the cell's text, or all its words in another layout."""
    text, own = as_text(cell), set(words(cell))
    return any(text in document.text or own <= set(words(document.text)) for document in draft.evidence)


def most(found: Iterable[object]) -> bool:
    marks = list(map(bool, found))
    return sum(marks) > len(marks) / 2


def reveals_gold(column: str, sheet: Sheet, drafts: list[Draft]) -> bool:
    """Check whether the gold is one of a few classes, and can be told just from whether the column is filled in."""
    golds = [as_text(draft.cell) for draft in drafts]
    if len(set(golds)) > 10:
        return False
    blank, filled = list[str](), list[str]()
    for row, gold in zip(sheet.rows, golds, strict=True):
        cell = row.cells.get(column)
        (blank if is_blank(cell) or as_text(cell).upper() in ("NA", "N/A") else filled).append(gold)
    return min(len(blank), len(filled)) >= 10 and set(blank).isdisjoint(filled)


def rows_with_another_gold(column: str, sheet: Sheet, drafts: list[Draft]) -> list[Draft]:
    """Return the few rows in which a column that otherwise repeats the right option names a different one."""
    if not column_names.name_words(column) & column_names.ANSWER_WORDS:
        return []
    named = [
        (draft, named_options(draft), named_options(replace(draft, cell=cell)))
        for draft, row in zip(drafts, sheet.rows, strict=True)
        if draft.options.texts and not is_blank(cell := row.cells.get(column))
    ]
    both = [(draft, own == other) for draft, own, other in named if own and other]
    differing = [draft for draft, agrees in both if not agrees]
    return differing if len(differing) <= len(both) / 10 else []


def _series(columns: list[str]) -> list[str]:
    """Return the first columns whose names differ only in a last letter or digit, as `output_1` and `output_2` do."""
    marked = [column for column in columns if column_names.OPTION_MARK.fullmatch(column[-1:])]
    stems = Counter(column[:-1] for column in marked)
    return next(([c for c in marked if c[:-1] == stem] for stem, count in stems.items() if count > 1), [])


class Review:
    """Compares unread columns with the tasks that were drafted without them, on a sample of the rows."""

    def __init__(self, sheet: Sheet, found: Columns, drafts: list[Draft]) -> None:
        self.sheet, self.found, self.drafts = sheet, found, sample(drafts)
        self.asked = usual_length(draft.text or draft.starter for draft in self.drafts)
        self.places = {column: number for number, column in enumerate(leaf_columns(sheet))}
        self.shown = [
            " ".join(word for text in (d.text, d.starter, d.options.texts, d.cell) for word in words(text))
            for d in self.drafts
        ]
        self.has_documents = any(draft.evidence or draft.images for draft in self.drafts)
        self.specific = most(_NAME_OR_NUMBER.search(draft.text) for draft in self.drafts)
        """Whether the questions name what they ask about, and so can stand alone."""
        alike = defaultdict(list)
        for draft, row in zip(drafts, sheet.rows, strict=True):
            seen = (draft.text, draft.options.texts, draft.evidence, draft.images, draft.starter, as_text(draft.fields))
            alike[seen].append((as_text(draft.cell), row))
        self.conflicts = [[row for _, row in rows] for rows in alike.values() if len({gold for gold, _ in rows}) > 1]

    def filled(self, column: str) -> list[tuple[Any, Draft, str]]:
        rows = zip(self.sheet.sample(column), self.drafts, self.shown, strict=True)
        return [row for row in rows if not is_blank(row[0])]

    def holds_options(self, column: str) -> bool:
        """Check whether nearly every row has a list there from which its gold could be the choice."""
        if self.found["choices"] or column_names.name_words(column) & column_names.ALIAS_WORDS:
            return False
        # A few rows may be annulled or open questions.
        rows, enough = self.filled(column), 0.9 * len(self.drafts)
        if is_one_of(column, column_names.ALTERNATIVES) or len(rows) < enough:
            return False
        named = not column_names.is_annotation(column)
        if column_names.name_words(column) & {"option", "options", "choices"} and most(
            column_names.OPTION_MARK.fullmatch(as_identifier(draft.cell))
            and len(as_list(cell, "")) > 1
            and not set(words(cell)) <= set(shown.split())
            and not re.search(r"\bA[.):]", draft.text)
            for cell, draft, shown in rows
        ):
            return True
        lists = [(parse_collection(cell), as_identifier(draft.cell), shown) for cell, draft, shown in rows]
        return enough <= sum(
            isinstance(items, list)
            and len(items) > 1
            and all(isinstance(item, str) for item in items)
            and (gold in items or (named and bool(column_names.OPTION_MARK.fullmatch(gold))))
            and not all(" ".join(words(item)) in shown for item in items)
            for items, gold, shown in lists
        )

    def option_columns(self, columns: list[str]) -> list[str]:
        """Return the columns that may each hold an option, where the golds are letters or positions of nothing."""
        golds = {as_identifier(draft.cell) for draft in self.drafts}
        if self.found["choices"] or len(golds) < 2:
            return []
        marks = [column for column in columns if column_names.OPTION_MARK.fullmatch(column)]
        if sum(as_identifier(draft.cell) in marks for draft in self.drafts) >= 0.9 * len(self.drafts):
            return marks
        if not all(map(column_names.OPTION_MARK.fullmatch, golds)):
            return []
        if any(split_inline_options(draft.text) for draft in self.drafts):
            return []
        texts = [c for c in columns if all(isinstance(cell, str) and cell for cell in self.sheet.sample(c))]
        if series := _series(texts):
            texts = series
        elif min(golds).isalpha() and not is_one_of(self.found.first("answer"), column_names.LABELS):
            texts = [c for c in texts if self.precedes(c, "answer") and not column_names.is_annotation(c)]
        else:
            return []
        return texts if len(golds) <= len(texts) <= 10 else []

    def precedes(self, column: str, role: Role) -> bool:
        return self.places[column] < self.places.get(self.found.first(role), 0)

    def is_judged(self, column: str) -> bool:
        """Check for a response beside a gold of few values, which is then likely to be a verdict on that response."""
        if self.found["choices"] or not column_names.name_words(column) & column_names.JUDGED_WORDS:
            return False
        golds = {as_text(draft.cell) for draft in self.drafts}
        if not 1 < len(golds) <= max(2, min(10, len(self.drafts) / 4)) or not holds_sentences(
            self.sheet.sample(column)
        ):
            return False
        gold = self.found.first("answer")
        is_label = is_one_of(gold, column_names.LABELS) or not is_one_of(gold, column_names.BY_ROLE["answer"])
        explains = column_names.name_words(column) & {"long", "gold", "reference", "correct", "explanation"}
        return is_label and not explains and (self.precedes(column, "answer") or column in _series(list(self.places)))

    def instructs(self, column: str) -> bool:
        """Check for an instruction beside a bare input, or a prompt that alone says what a text's classes mean."""
        is_input = is_one_of(self.found.first("question"), ("input", "inputs", *column_names.MESSAGES))
        is_bare = is_input and not self.found["tests"] and not most(asks(draft.text) for draft in self.drafts)
        if is_bare and column_names.name_words(column) & {"instruction", "instructions"}:
            return holds_sentences(self.sheet.sample(column))
        if self.found["choices"] or not is_one_of(self.found.first("answer"), column_names.LABELS):
            return False
        golds = {as_text(draft.cell).casefold() for draft in self.drafts}
        if len(golds) > 10 or not all(map(str.isalpha, golds)) or golds & {"yes", "true", "a"}:
            return False
        rows = self.filled(column) if column_names.name_words(column) & {"prompt", "instruction"} else []
        return most(d.text in as_text(cell) and len(words(cell)) > len(words(d.text)) + 10 for cell, d, _ in rows)

    def holds_golds(self, column: str) -> bool:
        """Check for a list of objects that have answers or labels of their own."""
        lists = filter(lists_objects, map(parse_collection, self.sheet.sample(column)))
        keys = {str(key) for items in lists for item in items if isinstance(item, dict) for key in item}
        return any(is_one_of(key, ("a", "answer", "answers", "label")) for key in keys) and "text" not in keys

    def is_mentioned(self, column: str) -> bool:
        name = column.rpartition(".")[2].replace("_", " ").casefold()
        mention = re.compile(rf"\b(?:the|this|these|following|above|given) {re.escape(name)}\b")
        return sum(bool(mention.search(draft.text.casefold())) for draft in self.drafts) >= len(self.drafts) / 2

    def leads_in(self, column: str) -> bool:
        """Check whether a column that is named like an annotation may yet be what the question asks about."""
        if not (self.precedes(column, "question") and holds_sentences(self.sheet.sample(column))):
            return False
        is_cited = not column_names.is_working(column) and self.is_mentioned(column)
        return is_cited or is_one_of(column, column_names.LEAD_INS)

    def tells_tasks_apart(self, column: str) -> bool:
        """Check whether a fifth of the tasks look the same as one with another gold, but for this column."""
        split = [rows for rows in self.conflicts if len({as_text(row.cells.get(column)) for row in rows}) > 1]
        return sum(map(len, split)) >= len(self.sheet.rows) / 5

    def names_document(self, column: str) -> bool:
        """Check for a file that the tasks speak of, or the id of a table that short questions come without."""
        rows = [(as_list(row.cells.get(column), ""), row) for row in sample(self.sheet.rows)]
        files = [(as_text(names[0]), row) for names, row in rows if names]
        if files and all(FILE_NAME.fullmatch(name) for name, _ in files):
            texts = [[as_text(cell) for cell in row.cells.values() if isinstance(cell, str)] for _, row in files]
            cited = (
                [t for t in row if f" {name}" in t or "attached" in t]
                for (name, _), row in zip(files, texts, strict=True)
            )
            if most(cited):
                return True
        if not self.has_documents and most(_PICTURE_NAME.search(name) for name, _ in files):
            return sum(bool(_POINTS_AT_PICTURE.search(d.text)) for d in self.drafts) > len(self.drafts) / 4
        is_name = _DOCUMENT_NAME.fullmatch(normalise_name(column)) and len(self.filled(column)) > len(self.drafts) / 2
        return bool(is_name) and not self.has_documents and self.asked < PASSAGE_WORDS

    def lacks_pictures(self, column: str) -> bool:
        """Check for a flag such as `has_image` or `text_only`, by which some tasks need a picture and have none."""
        name = normalise_name(column)
        needs = ("false", "no", "0") if _TEXT_ONLY.fullmatch(name) else ("true", "yes", "1")
        if not (_TEXT_ONLY.fullmatch(name) or _HAS_PICTURE.fullmatch(name)):
            return False
        return any(as_text(cell).lower() in needs and not draft.images for cell, draft, _ in self.filled(column))

    def fills_blanks(self, column: str) -> bool:
        """Check whether the questions have placeholders for the column, such as `{name}` or `number0`."""
        name = re.escape(column.casefold().removesuffix("s"))
        blank = re.compile(rf"\{{{name}s?\}}|\b{name}_?0\b")
        return len(name) > 1 and most(blank.search(draft.text.casefold()) for draft in self.drafts)

    def holds_units(self, column: str) -> bool:
        """Check for the units of numeric golds, where the questions do not name them."""
        if self.found["choices"] or not is_one_of(column, ("unit", "units", "answer_unit", "answer_units")):
            return False
        # A course has units too, which go by a number or a title.
        unnamed = [
            is_number(as_text(draft.cell)) and not _COURSE_UNIT.match(unit) and unit not in draft.text
            for cell, draft, _ in self.filled(column)
            if (unit := as_text(cell))
        ]
        return sum(unnamed) > len(self.drafts) / 4

    def holds_scales(self, column: str) -> bool:
        """Check for a word such as "million" that belongs to the gold, and that the question does not give."""
        unnamed = [
            _SCALE.fullmatch(scale := as_text(cell).casefold()) and scale not in draft.text.casefold()
            for cell, draft, _ in self.filled(column)
        ]
        return not self.found["choices"] and sum(map(bool, unnamed)) > len(self.drafts) / 10

    def adds_text(self, column: str) -> bool:
        rows = self.filled(column)
        cells = [cell for cell, _, _ in rows] or [row.cells.get(column) for row in self.sheet.rows]
        if rows and all(" ".join(words(cell)) in shown or _copies_document(cell, draft) for cell, draft, shown in rows):
            return False
        if is_one_of(column, column_names.PROGRAMS) and (self.found["tests"] or self.restates_question(column)):
            return False
        return usual_length(cells) >= (1 if is_one_of(column, column_names.QUESTIONS) else MIN_WORDS)

    def restates_question(self, column: str) -> bool:
        """Check for another wording of the task, or a prompt that has only the same lead-in before each question."""
        rows = self.filled(column)
        leads = [as_text(cell).partition(d.text)[0] for cell, d, _ in rows if d.text and d.text in as_text(cell)]
        if len(set(leads)) > max(1, len(rows) / 2) and usual_length(leads) > 3 * MIN_WORDS:
            return False
        restated = sum(
            opens_within(draft.text, cell) or len(set(own := words(cell)) & set(shown.split())) > 0.7 * len(set(own))
            for cell, draft, shown in rows
        )
        return restated > len(rows) / 2

    def why_needed(self, column: str) -> str:
        """Return the sign that the question depends on a column of text, or "" if there is none."""
        cells = [cell for cell, _, _ in self.filled(column)]
        length = usual_length(cells)
        constant = len(cells) > 1 and len(set(map(as_text, cells))) == 1
        if constant or self.found["tests"] or self.restates_question(column):
            return ""
        if self.is_mentioned(column):
            return "the questions refer to it"
        if not holds_sentences(cells) and not any(map(is_grid, cells)):
            return ""
        if column_names.is_task_part(column):
            return "such a column is usually part of the task"
        here = self.places[column]
        question, gold = (self.places.get(self.found.first(role), len(self.places)) for role in ("question", "answer"))
        is_message = is_one_of(self.found.first("question"), column_names.MESSAGES)
        if is_message and not question < gold < here and len({as_text(draft.cell) for draft in self.drafts}) == 2:
            return "a two-way gold may be about both texts"
        is_passage = length >= PASSAGE_WORDS and length > 1.5 * self.asked
        if is_one_of(column, ["description", *column_names.LEAD_INS]) and not is_passage:
            return ""
        # What follows the gold is usually about the gold, so there its place and length are no sign.
        if not question < gold < here and (is_passage or not self.specific or self.asked < MIN_WORDS):
            if here < question < gold:
                return "it stands before the question"
            if length > 1.5 * self.asked or self.asked < MIN_WORDS:
                return "it is longer than the question"
        return "" if self.has_documents else self.why_asked_about(column, is_passage)

    def why_asked_about(self, column: str, is_passage: bool) -> str:
        """Return what shows that the text is the questions' subject and no comment on them, wherever it stands."""
        rows = [(plain_text(cell), draft, as_text(draft.cell)) for cell, draft, _ in self.filled(column)]
        if self.asked < PASSAGE_WORDS and most(_POINTS_AT_DOCUMENT.search(d.text.casefold()) for _, d, _ in rows):
            return "the questions refer to a document, and have none"
        if (
            most(
                is_number(gold)
                and gold not in text
                and len(re.findall(r"\d+", text)) > 1
                and not re.search(r"\d", d.text)
                for text, d, gold in rows
            )
            and not self.found["choices"]
        ):
            return "it has the figures that the questions lack"
        if not is_passage:
            return ""
        golds = defaultdict(set)
        for row in self.sheet.rows:
            golds[as_text(row.cells.get(column))].add(as_text(row.cells.get(self.found.first("answer"))))
        if most(len(golds[as_text(cell)]) > 1 for cell, _, _ in self.filled(column)):
            return "several questions share each of its passages"
        # An explanation opens or ends with the gold, or works its way to a number.
        if most(_is_quoted_inside(gold, text) for text, _, gold in rows):
            return "the golds are taken from its passages"
        return ""


def _is_quoted_inside(gold: str, text: str) -> bool:
    reach = len(gold) + 30
    return bool(re.search(r"[^\W\d]{3}", gold)) and gold in text and gold not in f"{text[:reach]}\n{text[-reach:]}"
