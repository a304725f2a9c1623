"""Rewrites nested and benchmark-specific layouts as one flat row for each task."""

import re
from itertools import product
from typing import Any

from moot.tasks import column_names
from moot.tasks.cells import as_list, as_text, is_blank
from moot.tasks.chat import rewrite_chat
from moot.tasks.formats.sheet import Row, Sheet, is_one_of
from moot.tasks.options import shuffle_options
from moot.tasks.prose import MIN_WORDS, words
from moot.tasks.totals import drop_totals

_PASSAGES = ("article", "context", "passage", "story")
_PARALLEL = {
    "questions": "question",
    "options": "options",
    "choices": "choices",
    "answers": "answer",
    "aliases": "aliases",
}
_MARK_KEYS = ("correct", "is_correct", "isCorrect", "isAnswer", "label")
_NONE_RIGHT = "None of these"
_AGIEVAL_QUERY = re.compile(r"(.*?)(?:Q: |问题：)(.*?)\s*(?:Answer Choices:|选项：) ?\(A\)", re.DOTALL)


def flatten(sheet: Sheet) -> None:
    drop_totals(sheet)
    before = {key for row in sheet.rows for key in row.cells}
    if sheet.delimiter:
        for row in sheet.rows:
            rewrite_chat(row)
        if any("question" in row.cells for row in sheet.rows[:1]) and "question" not in before:
            _update_columns(sheet, before)
        return
    shared = {key: sheet.metadata[key] for key in _PASSAGES if key in sheet.metadata}
    sheet.rows = [inner for row in sheet.rows for inner in _split_questions(Row(shared | row.cells, row.place))]
    marked, joined = [], 0
    for row in sheet.rows:
        _rewrite_key_value(row.cells, sheet)
        rewrite_chat(row)
        marked += [row.cells] * _rewrite_marked_options(row.cells)
        _rewrite_big_bench(row.cells, sheet)
        _rewrite_agieval(row.cells)
        _rewrite_musique(row.cells)
        joined += _join_spans(row.cells)
        _flatten_objects(row.cells, sheet)
    if joined:
        sheet.warnings.append(
            f"{sheet.file}: {joined:,} golds have several parts, which are right only in their order."
        )
    _offer_none(marked, sheet)
    _update_columns(sheet, before)


def _update_columns(sheet: Sheet, before: set[str]) -> None:
    after = dict.fromkeys(key for row in sheet.rows for key in row.cells)
    sheet.columns = [c for c in sheet.columns if c in after] + [c for c in after if c not in before]


def _split_questions(row: Row) -> list[Row]:
    """Return one row for each question, where a row keeps several under one passage."""
    if pairs := _keyed_by_question(row.cells):
        group = {"slice": row.cells["id"]} if "id" in row.cells else {}
        cells = [group | {"question": question, "answer": gold} for question, gold in pairs]
        return [Row(each, f"{row.place}, question {number}") for number, each in enumerate(cells, 1)]
    _lift_questions(row.cells)
    _zip_questions(row.cells)
    for key, inner in row.cells.items():
        if not (isinstance(inner, list) and inner and all(isinstance(item, dict) for item in inner)):
            continue
        if "qas" in inner[0] or _holds_questions(key, inner[0], row.cells):
            outer = {name: cell for name, cell in row.cells.items() if name not in (key, "id")}
            noun = "paragraph" if key == "paragraphs" else "question"
            rows = [Row(outer | item, f"{row.place}, {noun} {number}") for number, item in enumerate(inner, 1)]
            return [deeper for each in rows for deeper in _split_questions(each)]
    position = row.cells.get("gold_label")
    if "question_unique_id" in row.cells and isinstance(position, int) and 1 <= position <= 26:
        row.cells["gold_label"] = chr(64 + position)  # QuALITY counts from 1.
    return [row]


def _keyed_by_question(cells: dict[str, Any]) -> list[tuple[str, Any]]:
    """Return the questions and golds of an object whose keys are all sentences, and so are no names of fields."""
    pairs = [(key, cell) for key, cell in cells.items() if key != "id"]
    return pairs if len(pairs) > 1 and all(len(words(key)) > MIN_WORDS for key, _ in pairs) else []


def _holds_questions(key: str, item: dict[str, Any], cells: dict[str, Any]) -> bool:
    """Check whether a list's objects are the row's questions, and not its examples or the steps of its own."""
    if key == "qas" or (key in ("questions", "paragraphs") and "question" in item):
        # Beside a labelled claim, the questions are the steps by which it was checked.
        return "question" not in cells and not ("label" in cells and "claim" in cells)
    has_gold = [any(is_one_of(name, column_names.BY_ROLE["answer"]) for name in each) for each in (item, cells)]
    asks = [any(is_one_of(name, ("question", "query", "q")) for name in each) for each in (item, cells)]
    return (asks[0] or (key == "questions" and has_gold[0])) and not (asks[1] or has_gold[1])


def _lift_questions(cells: dict[str, Any]) -> None:
    """Move the questions out of a passage's object, which then stands for its text."""
    for key, cell in list(cells.items()):
        if isinstance(cell, dict) and "text" in cell and "questions" in cell and "questions" not in cells:
            cells |= {key: cell["text"], "questions": cell["questions"]}


def _zip_turns(cells: dict[str, Any]) -> None:
    """Rewrite parallel lists of objects as lists of their texts. A turn of a conversation follows the earlier ones."""
    questions, answers = cells.get("questions"), cells.get("answers")
    if not (isinstance(questions, list) and isinstance(answers, list) and len(questions) == len(answers) > 0):
        return
    if not all(isinstance(item, dict) for item in (*questions, *answers)):
        return
    common = set.intersection(*map(set, (*questions, *answers)))
    if len(texts := [key for key in common if "text" in column_names.name_words(key)]) != 1:
        return
    asked, golds = ([as_text(item[texts[0]]) for item in items] for items in (questions, answers))
    if any("turn" in column_names.name_words(key) for key in common):
        turns = [f"Q: {question}\nA: {gold}\n" for question, gold in zip(asked, golds, strict=True)]
        asked = [f"{''.join(turns[:number])}Q: {question}" for number, question in enumerate(asked)]
    # CoQA has further annotators' answers, each as a list of its own.
    others = cells.pop("additional_answers", None)
    lists = [each for each in others.values() if len(as_list(each)) == len(asked)] if isinstance(others, dict) else []
    aliases = [[each[n].get(texts[0]) for each in lists if isinstance(each[n], dict)] for n in range(len(asked))]
    cells |= {"questions": asked, "answers": golds, "aliases": aliases}


def _zip_questions(cells: dict[str, Any]) -> None:
    """Rewrite parallel lists of questions, options and answers as one list of objects."""
    _zip_turns(cells)
    for asked, golds in product(("questions", "instructions", "queries"), ("answers", "outputs", "targets")):
        pair = [cells.get(asked), cells.get(golds)]
        are_parallel = all(isinstance(each, list) for each in pair) and len(cells[asked]) == len(cells[golds])
        if are_parallel and cells.keys().isdisjoint(("question", "answer")):
            cells["questions"], cells["answers"] = cells.pop(asked), cells.pop(golds)
    questions = cells.get("questions")
    if "question" in cells or not (isinstance(questions, list) and all(isinstance(each, str) for each in questions)):
        return
    lists = [key for key in _PARALLEL if isinstance(cells.get(key), list) and len(cells[key]) == len(questions)]
    if questions and "answers" in lists:
        rows = zip(*map(cells.pop, lists), strict=True)
        cells["questions"] = [dict(zip(map(_PARALLEL.get, lists), row, strict=True)) for row in rows]


def _rewrite_key_value(cells: dict[str, Any], sheet: Sheet) -> None:
    """Rewrite an object that maps a question to its answer, or a name to facts as Du et al.'s biographies do."""
    if sheet.columns == ["key", "value"] and isinstance(cells.get("value"), str):
        key, value = cells.pop("key", ""), cells.pop("value")
        if value.lstrip().startswith("- "):
            question = f"Write a short biography of {key} as bullet points, one fact to a line."
            cells |= {"id": key, "question": question, "facts": value}
        else:
            cells |= {"question": key, "answer": value}


def _marks(cell: Any) -> list[tuple[Any, Any]]:
    """Return each option with its mark, from a list of objects, a pair of lists or a mapping."""
    if isinstance(cell, list) and all(isinstance(item, dict) for item in cell):
        return [(item.get("text"), next((item[key] for key in _MARK_KEYS if key in item), None)) for item in cell]
    if isinstance(cell, dict) and cell.keys() == {"choices", "labels"}:
        return list(zip(as_list(cell["choices"]), as_list(cell["labels"]), strict=False))
    return list(cell.items()) if isinstance(cell, dict) else []


def _rewrite_marked_options(cells: dict[str, Any]) -> bool:
    """Rewrite options that are each marked right or wrong, in a row with no other gold, as choices and an answer."""
    for key, cell in cells.items():
        marks = _marks(cell) if isinstance(cell, list | dict) else []
        if len(marks) < 2 or not all(isinstance(text, str) and mark in (0, 1) for text, mark in marks):
            continue
        if column_names.name_words(key).isdisjoint(("options", "choices", "answers", "targets")):
            continue
        if any(is_one_of(other, column_names.BY_ROLE["answer"]) for other in cells if other != key):
            return False
        right = [text for text, mark in marks if mark]
        options = shuffle_options([text for text, _ in marks], as_text(cells.get("question")))
        del cells[key]
        cells |= {"choices": options, "answer": [chr(65 + n) for n, text in enumerate(options) if text in right]}
        return True
    return False


def _offer_none(marked: list[dict[str, Any]], sheet: Sheet) -> None:
    """Where any number of options may be right, zero included, give every task an option that says so."""
    counts = [len(cells["answer"]) for cells in marked]
    if 0 in counts and max(counts) > 1:
        sheet.warnings.append(f"{sheet.file}: some tasks have no right option, so all get {_NONE_RIGHT!r} as one.")
        for cells in marked:
            cells["answer"] = cells["answer"] or [chr(65 + len(cells["choices"]))]
            cells["choices"].append(_NONE_RIGHT)


def _rewrite_big_bench(cells: dict[str, Any], sheet: Sheet) -> None:
    prefix = sheet.metadata.get("task_prefix")
    if isinstance(prefix, str) and not is_blank(cells.get("input")):
        cells["input"] = f"{prefix.strip()}\n{as_text(cells['input'])}"
    scores = cells.get("target_scores")
    if isinstance(scores, dict) and all(isinstance(score, int | float) for score in scores.values()):
        cells["choices"] = shuffle_options(list(scores), as_text(cells.get("input")))
        cells["target"] = [chr(65 + n) for n, option in enumerate(cells["choices"]) if scores[option] == 1]


def _rewrite_agieval(cells: dict[str, Any]) -> None:
    """Split the passage from the question, which the hub's copy of AGIEval renders into one prompt."""
    if cells.keys() == {"query", "choices", "gold"} and (found := _AGIEVAL_QUERY.match(as_text(cells["query"]))):
        cells["passage"], cells["query"] = found.groups()


def _rewrite_musique(cells: dict[str, Any]) -> None:
    """Slice MuSiQue by the number of hops, which it gives only at the start of a question's id."""
    if "question_decomposition" in cells and cells.keys().isdisjoint(column_names.BY_ROLE["slice"]):
        hops = re.match(r"\dhop", as_text(cells.get("id")))
        cells |= {"slice": hops[0]} if hops else {}


def _join_spans(cells: dict[str, Any]) -> bool:
    """Join a list that the row marks as the pieces of one answer, since any one item of a list would count as right."""
    if isinstance(cells.get("answer"), list) and as_text(cells.get("answer_type")).startswith("multi-span"):
        cells["answer"] = ", ".join(map(as_text, cells["answer"]))
        return True
    return False


def _is_span(item: Any) -> bool:
    """Check for a text with its offsets in the passage."""
    return isinstance(item, list) and sorted(type(part).__name__ for part in item)[-2:] == ["int", "str"]


def _flatten_objects(cells: dict[str, Any], sheet: Sheet) -> None:
    """Add a column such as "question.stem" for each key of an object."""
    for key, cell in list(cells.items()):
        if isinstance(cell, list) and key == "answers" and all(isinstance(item, dict) for item in cell):
            cells[key] = [item.get("text") for item in cell] if any("text" in item for item in cell) else cell
        elif isinstance(cell, list) and key == "answers" and all(map(_is_span, cell)):
            cells[key] = [part for item in cell for part in item if isinstance(part, str)]
        elif isinstance(cell, dict) and len(cell) <= 50:
            inner = {f"{key}.{name}": value for name, value in cell.items()}
            sheet.nested |= dict.fromkeys(inner, key)
            _flatten_objects(inner, sheet)
            cells |= inner
