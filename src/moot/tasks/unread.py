"""Accounts for the columns that no role reads, so that none that a question needs is dropped unseen."""

from collections.abc import Mapping, Sequence
from textwrap import indent
from typing import get_args

from moot.tasks import column_names
from moot.tasks.advice import columns_setting, leaf_columns
from moot.tasks.bare_texts import warn_of_bare_texts
from moot.tasks.cells import as_text
from moot.tasks.draft import Draft, refuse, warn
from moot.tasks.formats.sheet import Sheet, is_one_of, join_first, quote_cell, sample
from moot.tasks.prose import usual_length
from moot.tasks.roles import Columns
from moot.tasks.spec import Role, TaskSource, keeps_first_reading
from moot.tasks.unread_signs import (
    FILE_NAME,
    PASSAGE_WORDS,
    Review,
    most,
    reveals_gold,
    rows_with_another_gold,
)
from moot.util.errors import MootError

_SHOWN = 400


def _used_columns(found: Columns) -> dict[str, tuple[str, ...]]:
    roles: dict[str, tuple[str, ...]] = {role: found[role] for role in get_args(Role) if found[role]}
    return {"template": tuple(found.placeholders.values()), **roles, "fields": tuple(found.fields.values())}


def _unread_columns(found: Columns, sheet: Sheet) -> list[str]:
    read = {column for columns in _used_columns(found).values() for column in columns}
    read |= {*column_names.SETUP} if found["tests"] else set()
    inside = tuple(f"{column}." for column in read)
    return [c for c in leaf_columns(sheet) if c not in read and not (c in sheet.nested and c.startswith(inside))]


def describe_columns(found: Columns, sheet: Sheet) -> tuple[dict[str, str], list[str]]:
    """Return each role's columns as the file spells them, and the columns that were not read."""
    used = _used_columns(found)
    by_role = {role: ", ".join(map(sheet.original_name, columns)) for role, columns in used.items() if columns}
    partly_read = {column.partition(".")[0] for columns in used.values() for column in columns}
    tops = {c: c.partition(".")[0] if c in sheet.nested else c for c in _unread_columns(found, sheet)}
    unread = dict.fromkeys(column if top in partly_read else top for column, top in tops.items())
    return by_role, list(map(sheet.original_name, unread))


def check_unread(sheet: Sheet, found: Columns, drafts: list[Draft], source: TaskSource) -> None:
    """Refuse a sheet whose tasks seem to need an unread column, and warn of any other unread text.

    A source that names its question or its evidence has settled the layout, and is never refused.
    """
    if "evidence" not in source.columns and not keeps_first_reading(source):
        paths = [d for d in drafts if d.evidence and all(FILE_NAME.fullmatch(each.text) for each in d.evidence)]
        refuse(
            paths[:1] if len(paths) == len(drafts) else [],
            "the evidence is a file's name, and moot does not open it. Put the file's text in its place, or set "
            "`columns: {evidence: null}`.",
        )
        _check_explaining_evidence(sheet, found, drafts)
    shown = [*found["question"], *found["evidence"], *found.placeholders.values()]
    if telling := next((column for column in shown if reveals_gold(column, sheet, drafts)), None):
        sheet.warnings.append(
            f"{sheet.file}: agents are shown {sheet.original_name(telling)!r}, which is filled in for some golds and "
            "never for the others, so it gives the answer away."
        )
    turned_off = [role for role, column in source.columns.items() if column is None]
    unwanted = [name for role in turned_off for name in column_names.BY_ROLE.get(role, ())]
    unread = [column for column in _unread_columns(found, sheet) if not is_one_of(column, unwanted)]
    warn_of_bare_texts(sheet, found, drafts, source, [c for c in unread if not column_names.is_annotation(c)])
    # A `response` is taken for working by its name alone, and agents do not see working either.
    working = [] if "working" in source.columns else [c for c in found["working"] if c in leaf_columns(sheet)]
    if not (unread or working):
        return
    review = Review(sheet, found, drafts)
    settled = source.template is not None or bool(source.columns.keys() & {"question", "evidence"})
    settled = settled or keeps_first_reading(source)
    if "evidence" not in turned_off and (absent := next(filter(review.names_document, unread), None)):
        problem = f"{sheet.original_name(absent)!r} names a document that the file does not hold. Add it as a column"
        if not settled:
            raise _unclear_error(problem, drafts[0], {"the questions do not need it": {"evidence": found["evidence"]}})
        sheet.warnings.append(f"{sheet.file}: {problem} if the questions need it.")
    if "image" not in turned_off and (flag := next(filter(review.lacks_pictures, unread), None)):
        sheet.warnings.append(
            f"{sheet.file}: going by {sheet.original_name(flag)!r}, some questions need a picture that the file does "
            "not hold. Add an `image` column, or delete those rows."
        )
    for column in unread:
        if differing_golds := rows_with_another_gold(column, sheet, drafts):
            message = f"the gold is {{gold}}, but {sheet.original_name(column)!r} names another option."
            warn(differing_golds, message, sheet.warnings)
    if scale := next(filter(review.holds_scales, unread), None):
        sheet.warnings.append(
            f"{sheet.file}: agents are not shown {sheet.original_name(scale)!r}, which gives the scale of golds, such "
            "as millions. An answer in any other scale is wrong, so ask for that one in a `template`."
        )
    judged = list(filter(review.is_judged, [*unread, *working]))
    unknown = [c for c in unread if c not in judged and (not column_names.is_annotation(c) or review.leads_in(c))]
    unknown = [column for column in (*unknown, *judged) if not reveals_gold(column, sheet, drafts)]
    if "choices" not in source.columns and not (source.kind or source.grader or source.labels):
        lists = list(filter(review.holds_options, unread))[:1]
        if options := lists or review.option_columns(unknown):
            problem = f"{join_first([repr(sheet.original_name(column)) for column in options])} may be the options"
            ways = {"they are the options": {"choices": options}}
            ways |= {"each is right too": {"aliases": lists}} if lists else {}
            if not settled:
                raise _unclear_error(problem, drafts[0], ways | {"not": {"choices": []}})
            sheet.warnings.append(f"{sheet.file}: {problem}. If so, add {columns_setting({'choices': options})}")
    texts = [column for column in unknown if review.adds_text(column)]
    needed = {column: why for column in texts if not review.holds_golds(column) and (why := review.why_needed(column))}
    if "image" not in turned_off:
        differing = filter(review.tells_tasks_apart, unknown)
        needed |= dict.fromkeys(differing, "tasks with different golds look alike without it")
    needed |= dict.fromkeys((c for c in judged if c in texts), "the gold may be a verdict on it")
    needed |= dict.fromkeys(filter(review.instructs, unread), "it may say what is asked about the text")
    needed |= dict.fromkeys(filter(review.fills_blanks, unknown), "the questions have blanks for it")
    needed |= dict.fromkeys(filter(review.holds_units, unread), "the gold is a number in that unit")
    lost = list(dict.fromkeys([*needed, *texts]))
    if not lost or ("evidence" in source.columns and not found["evidence"]):
        return
    evidence = list(found["evidence"])
    if needed and not settled:
        column, why = next(iter(needed.items()))
        example = quote_cell(as_text(next((cell for cell, _, _ in review.filled(column)), "")))
        asked = sorted([*needed, *found["question"]], key=lambda name: review.places.get(name, 0))
        ways = {
            "it is part of the question": {"question": asked} | ({"evidence": evidence} if evidence else {}),
            "it is a document": {"evidence": [*evidence, *needed]},
            "agents must not see it": {"evidence": evidence},
        }
        problem = f"agents would not see {sheet.original_name(column)!r} ({example}), though {why}"
        raise _unclear_error(problem, drafts[0], ways)
    names = join_first([repr(sheet.original_name(column)) for column in lost])
    # Only a column that seems needed is offered ready to paste, since the others are mostly about the gold.
    setting = columns_setting({"evidence": [*evidence, *(needed or ["NAME"])]})
    sheet.warnings.append(
        f"{sheet.file}: the text in {names} is not shown to agents. If the questions need a column, and it does not "
        f"give the answer away, use a `template`, or add {setting}"
    )


def _check_explaining_evidence(sheet: Sheet, found: Columns, drafts: list[Draft]) -> None:
    """A column called `evidence` may be what agents are to read, or the reason for the gold."""
    column, order = found.first("evidence"), leaf_columns(sheet)
    if not (is_one_of(column, ["evidence"]) and column in order and found["choices"]):
        return
    cells = sheet.sample(column)
    if found.first("answer") in order[: order.index(column)] and usual_length(cells) < 2 * PASSAGE_WORDS:
        quoted = [
            isinstance(cell, str) and sum(text.casefold() in cell.casefold() for text in draft.options.texts) == 1
            for cell, draft in zip(cells, sample(drafts), strict=True)
        ]
        if len(quoted) >= 10 and most(quoted):
            problem = f"{column!r} follows the gold, and in most rows quotes just one of the options"
            ways: dict[str, dict[str, list[str]]] = {
                "it explains the gold": {"evidence": []},
                "agents are to read it": {"evidence": [column]},
            }
            raise _unclear_error(problem, drafts[0], ways)
        sheet.warnings.append(
            f"{sheet.file}: agents are shown {column!r}, which follows the gold and may give it away. If it does, add "
            + columns_setting({"evidence": []})
        )


def _unclear_error(problem: str, first: Draft, ways: Mapping[str, Mapping[str, Sequence[str]]]) -> MootError:
    parts = [f"[{document.id}] {document.title}".rstrip() + f"\n{document.text}" for document in first.evidence[:3]]
    parts += [first.text, *(f"({chr(65 + n)}) {text}" for n, text in enumerate(first.options.texts))]
    task = "\n".join(part if len(part) <= _SHOWN else f"{part[:_SHOWN]}..." for part in parts)
    settings = "\n".join(f"If {case}, add:\n  {columns_setting(roles)}" for case, roles in ways.items())
    shown = indent(task, "    ")
    return MootError(f"{first.file}: {problem}. The first task would read:\n\n{shown}\n\n{settings}")
