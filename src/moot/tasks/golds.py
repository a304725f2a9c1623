"""Decides each task's kind, and converts its gold to the form in which that kind is graded."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from copy import copy
from typing import Any

from msgspec.structs import replace

from moot.records.question import Task
from moot.tasks import column_names
from moot.tasks.cells import as_identifier, as_list, as_text, fold_text, is_blank, is_error, parse_collection
from moot.tasks.choice_gold import resolve_choice_golds
from moot.tasks.draft import BadGolds, Draft, refuse, refuse_golds, warn
from moot.tasks.formats.sheet import is_one_of, join_first
from moot.tasks.gold_forms import warn_of_forms
from moot.tasks.gold_warnings import warn_of_numbered_classes, warn_of_rounding, warn_of_text_golds
from moot.tasks.inference import BOOLEANS, are_labels, infer_kind, offer_label_sets
from moot.tasks.inline_options import LETTERS, extract_inline_options
from moot.tasks.labels import resolve_label_golds
from moot.tasks.numbers import (
    are_often_amounts,
    are_quantities,
    are_scientific,
    are_versions,
    is_number,
    resolve_number_golds,
)
from moot.tasks.options import Options
from moot.tasks.spec import TaskSource, keeps_first_reading
from moot.tasks.worked_solutions import extract_golds
from moot.util.errors import MootError

_WORKBOOK = re.compile(r"\.(?:xls[xmb]?|ods)\b", re.IGNORECASE)
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_NO_VALUE = ("nan", "inf", "-inf", "infinity", "-infinity", "n/a", "na", "null", "none", "tbd", "todo", "?", "-")
_VERBATIM_KINDS = ("code", "rubric", "facts", "custom", "preference")
_WHOLE_KINDS = (*_VERBATIM_KINDS, "exact")
_NUMERIC_KINDS = ("number", "math")
_NO_GOLD = ("code", "preference")
_MAX_SKIPPED = 0.1
_MAX_OTHER_LABELS = 3


def _group_by(drafts: list[Draft], key: Callable[[Draft], Hashable]) -> list[list[Draft]]:
    groups = defaultdict(list)
    for draft in drafts:
        groups[key(draft)].append(draft)
    return list(groups.values())


def resolve_golds(
    drafts: list[Draft], source: TaskSource, warnings: list[str], *, examples: bool, offer_skip: bool = False
) -> list[Draft]:
    """Return the drafts with their kinds and golds. Pass all of a source's rows, since they are judged together."""
    skipped: set[str] = set()
    while True:
        kept = [copy(draft) if source.skip_bad_golds else draft for draft in drafts if draft.id not in skipped]
        notes: list[str] = []
        try:
            _resolve_all(kept, source, notes, examples)
            break
        except BadGolds as error:
            skipped |= error.ids
            # So many bad golds are more likely a misread column, and the rest no fair sample.
            if len(skipped) > _MAX_SKIPPED * len(drafts):
                limit = " `skip_bad_golds` leaves out a tenth of the rows at most." if source.skip_bad_golds else ""
                raise MootError(f"{error}{limit}") from None
            if not source.skip_bad_golds:
                way_on = "To leave such rows out, add:\n  skip_bad_golds: true   # --skip-bad-golds"
                raise MootError(f"{error} {way_on}" if offer_skip else str(error)) from None
    if skipped:
        places = join_first([draft.place for draft in drafts if draft.id in skipped])
        warnings.append(f"Left out {len(skipped):,} of {len(drafts):,} rows, whose golds cannot be graded: {places}.")
    warnings += notes
    return kept


def _resolve_all(drafts: list[Draft], source: TaskSource, warnings: list[str], examples: bool) -> None:
    refuse_golds([d for d in drafts if is_error(d.cell)], "the gold is a spreadsheet error. Mend its formula.")
    missing = [draft for draft in drafts if is_blank(draft.cell) and draft.column and draft.kind not in _NO_GOLD]
    refuse_golds(missing, "the gold answer is missing. Fill it in, or delete the row.")
    shared = {as_text(draft.cell).lower() for draft in drafts}
    if len(drafts) > 2 and len(shared) == 1 and shared <= {*_NO_VALUE, "-1", "hidden"} and not source.kind:
        refuse(
            drafts[:1],
            "every gold is {gold}, so the answers seem to be withheld or in another column. If not, set `kind`.",
        )
    is_inferred = any(draft.kind is None for draft in drafts)
    for in_file in _group_by(drafts, lambda draft: draft.file):
        _read_file_golds(in_file, source, warnings, examples)
    if not (examples or keeps_first_reading(source)):
        offer_label_sets([draft for draft in drafts if draft.kind is None and not draft.options.texts])
    choices = [draft for draft in drafts if draft.options.texts or draft.kind == "choice"]
    for group in _group_by(choices, lambda draft: draft.column):
        resolve_choice_golds(group, source.answer_as, warnings)
    several = any(draft.several for draft in choices)
    for draft in choices:
        draft.kind = draft.kind or "choice"
        draft.several = several and draft.kind == "choice"
        if draft.kind != "choice":
            _use_option_text(draft)
    undecided = [draft for draft in drafts if draft.kind is None]
    inferred = "label" if undecided and not examples and are_labels(undecided) else "text"
    if inferred == "label":
        _refuse_mixed_letters(undecided)
    for draft in undecided:
        draft.kind = inferred
    texts = [draft for draft in (drafts if source.kind else undecided) if draft.kind == "text"]
    for draft in texts if are_often_amounts(texts) else ():
        draft.among_numbers = True
    for group in _group_by(drafts, lambda draft: draft.kind):
        _normalise_golds(group, source, warnings)
    if not (source.grader or examples):
        warn_of_forms(drafts, warnings, inferred=is_inferred)


def _refuse_mixed_letters(drafts: list[Draft]) -> None:
    """Refuse to list as labels the letters of some tasks' options together with the answers to other questions."""
    others = [draft for draft in drafts if not LETTERS.fullmatch(draft.answer)]
    lettered = [
        d for d in drafts if LETTERS.fullmatch(d.answer) and re.search(r"\bA[.)].*\bB[.)]", d.text[-4000:], re.DOTALL)
    ]
    if min(len(others), len(lettered)) > len(drafts) / 20:
        refuse(
            others[:1],
            "the gold is {gold}, but other rows have an option's letter. Split the file, or set `kind: text`.",
        )


def with_tolerance(tasks: list[Task], source: TaskSource) -> list[Task]:
    """Give the source's `tolerance` to each task whose answer is a number."""
    if not source.tolerance:
        return tasks
    kinds = sorted({task.question.kind for task in tasks})
    if not any(map(_takes_numbers, tasks)):
        where = source.path or source.name or "The tasks"
        raise MootError(f"{where}: `tolerance` goes with kind number or math, not {' or '.join(kinds)}.")
    return [
        replace(task, gold=replace(task.gold, tolerance=source.tolerance)) if _takes_numbers(task) else task
        for task in tasks
    ]


def _takes_numbers(task: Task) -> bool:
    return task.question.kind in _NUMERIC_KINDS or "number" in task.question.answer_forms


def _read_file_golds(drafts: list[Draft], source: TaskSource, warnings: list[str], examples: bool) -> None:
    """Read one file's golds that have no options, and infer every kind except text and label."""
    extract_golds([draft for draft in drafts if draft.kind not in _WHOLE_KINDS], examples=examples)
    bare = [draft for draft in drafts if not draft.options.texts]
    as_first_read = keeps_first_reading(source)
    extract_inline_options([d for d in bare if d.kind in (None, "choice")], only_letters=as_first_read)
    if len(bare) < len(drafts):
        lost = [draft for draft in bare if not draft.options.texts and draft.kind is None]
        refuse_golds(
            [d for d in lost if LETTERS.fullmatch(as_text(d.cell))], "the gold is {gold}, but there are no options."
        )
        warn(lost, "there are no options here, unlike other rows, so the question is asked openly.", warnings)
    bare = [draft for draft in bare if not draft.options.texts and draft.kind != "choice"]
    spelt_lists = _spells_alternatives(bare)
    for draft in bare:
        _read_answers(draft, spelt_lists)
    listed = [d for d in bare if isinstance(d.cell, list) and len(d.cell) > 1 and d.kind not in _WHOLE_KINDS]
    if not as_first_read:
        _mark_booleans_among_others([draft for draft in bare if draft.kind is None])
    if undecided := [draft for draft in bare if draft.kind is None]:
        kind = infer_kind(undecided, warnings)
        if kind == "number" and are_versions(undecided, warnings):
            kind = "text"
        elif kind == "math" and not as_first_read and are_quantities(undecided):
            kind = "number"
            message = "{gold} is graded by its number alone, so each question must say which unit it wants."
            warn([draft for draft in undecided if not is_number(draft.answer)][:1], message, warnings)
        elif kind == "math" and not as_first_read and are_scientific(undecided):
            kind = "number"
        for draft in undecided:
            draft.kind = None if kind == "text" else kind
    listed = [d for d in listed if d.kind != "chess" and not is_one_of(d.column, column_names.ALTERNATIVES)]
    blanks = [draft for draft in listed if _fills_blanks(draft.cell)]
    way_on = "Name a `grader`, or ask for such a list in a `template` and set `kind: exact`."
    refuse(blanks[:1], f"the gold {{gold}} begins a list with an item for each blank or part. {way_on}")
    message = "the gold is a list, and any one of its items counts as right. If not, set `kind: exact` or `grader`."
    warn(listed[:1], message, warnings)


def _mark_booleans_among_others(drafts: list[Draft]) -> None:
    """A gold that the file stores as true or false is a boolean, unless it is one of a few labels."""
    others = [draft for draft in drafts if not isinstance(draft.cell, bool)]
    if len({draft.answer for draft in others}) > _MAX_OTHER_LABELS:
        for draft in drafts:
            draft.kind = "boolean" if isinstance(draft.cell, bool) else None


def _fills_blanks(items: list[Any]) -> bool:
    """Check for the key to several blanks. A list of alternatives would not have one letter twice, or yes and no."""
    marks = list(map(as_text, items))
    if {BOOLEANS.get(mark.lower()) for mark in marks} in ({"true", "false"}, {"yes", "no"}):
        return True
    return all(map(LETTERS.fullmatch, marks)) and len(set(marks)) < len(marks)


def _spells_alternatives(drafts: list[Draft]) -> bool:
    """Check whether golds such as "['a', 'b']" stand for lists of alternatives, and are not themselves the answers.

    A table has no other way to hold a list. JSON has, so there it takes a whole column of them, as a data frame saves.
    """
    values = [parse_collection(draft.cell) for draft in drafts if isinstance(draft.cell, str)]
    lists = [value for value in values if isinstance(value, list)]
    if any(value and all(map(is_blank, value)) for value in lists):
        return False
    return len(lists) == len(drafts) or any(draft.delimiter or _WORKBOOK.search(draft.file) for draft in drafts)


def _read_answers(draft: Draft, spelt_lists: bool) -> None:
    if draft.kind == "facts":
        draft.facts = tuple(_BULLET.sub("", text) for fact in as_list(draft.cell, "\n|") if (text := as_text(fact)))
        draft.answer = "\n".join(f"- {fact}" for fact in draft.facts)
    elif draft.kind in ("rubric", "preference") and isinstance(draft.cell, list):
        draft.answer = "\n".join(f"- {as_text(criterion)}" for criterion in draft.cell)
    elif draft.kind in _VERBATIM_KINDS or (
        draft.kind == "exact" and not is_one_of(draft.column, column_names.ALTERNATIVES)
    ):
        draft.answer = draft.answer or as_text(draft.cell)
    else:
        if isinstance(draft.cell, dict):
            parts = join_first([repr(f"{draft.column}.{key}") for key in draft.cell])
            raise MootError(
                f"{draft.place}: the gold is an object, with {parts}. Name one part in `columns: {{answer: NAME}}`, "
                "or set `grader`."
            )
        if draft.kind == "chess":
            answers = as_list(draft.cell or "legal", "\n|;, ")
        elif is_one_of(draft.column, column_names.ALTERNATIVES):
            answers = as_list(draft.cell, "\n|")
        else:
            # A list of strings survives a trip through CSV; "[1, 2]" may be an interval.
            value: Any = parse_collection(draft.cell) if spelt_lists or not isinstance(draft.cell, str) else draft.cell
            listed = isinstance(value, list) and value and (value is draft.cell or isinstance(value[0], str))
            answers = value if listed else [draft.cell]
        texts = [text for answer in answers if (text := as_text(answer))]
        refuse_golds([] if texts else [draft], "the gold answer is missing. Fill it in, or delete the row.")
        if len(answers) > 1 and draft.kind != "chess":
            draft.cell = answers
        draft.answer, *others = dict.fromkeys([*texts, *draft.aliases])
        draft.aliases = tuple(others)


def _use_option_text(draft: Draft) -> None:
    """Make the right option's text the gold, for a file with options that is read as another kind."""
    if "," in draft.answer:
        refuse([draft], f"the gold {{gold}} names several options, which kind {draft.kind} cannot grade.")
    draft.cell = draft.answer = draft.options.texts[ord(draft.answer) - 65]
    if draft.kind != "label":
        draft.options = Options()


def _normalise_golds(drafts: list[Draft], source: TaskSource, warnings: list[str]) -> None:
    kind = drafts[0].kind
    if kind == "preference":
        shared = [f"- {each}" for each in source.criteria] if len(source.criteria) > 1 else source.criteria
        for draft in drafts:
            is_next_item = len(shared) > 1 and draft.answer[:1].isalpha() and "\n" not in draft.answer
            draft.answer = "\n".join(filter(None, [*shared, "- " * is_next_item + draft.answer]))
    elif kind == "number":
        refuse_golds([d for d in drafts if d.answer.lower() in _NO_VALUE], "{gold} is not a number.")
        resolve_number_golds(drafts, source.decimal, warnings)
        if not source.kind:
            warn_of_numbered_classes(drafts, warnings)
    elif kind == "math":
        # In mathematics "1,2" is two roots, so only a plain whole number is rewritten.
        for draft in drafts:
            draft.answer = as_identifier(draft.answer)
    elif kind == "label":
        if unlisted := [draft for draft in drafts if source.labels or not draft.options.texts]:
            resolve_label_golds(unlisted, source.labels, warnings)
    elif kind == "boolean":
        known = BOOLEANS | {"1": "true", "0": "false"}
        unknown = [draft for draft in drafts if fold_text(as_identifier(draft.answer)) not in known]
        refuse_golds(unknown, "{gold} is not yes, no, true or false.")
        for draft in drafts:
            draft.answer = known[fold_text(as_identifier(draft.answer))]
    elif kind == "text":
        warn_of_text_golds(drafts, source, warnings)
    if kind in _NUMERIC_KINDS and not (source.tolerance or source.grader):
        warn_of_rounding(drafts, warnings)
