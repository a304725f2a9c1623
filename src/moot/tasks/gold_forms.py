"""Kind `text` is the default, but suits only a few plain words. This warns of golds that have any other form."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from moot.tasks.draft import Draft, warn
from moot.tasks.inference import looks_like_math
from moot.tasks.inline_options import LETTERS
from moot.tasks.numbers import is_number, is_quantity
from moot.tasks.prose import words

_LONG_GOLD = 10
# One comma does not make a list, as in "Paris, France".
_LIST = re.compile(r"[^,]{1,40}(?:(?:, |，)[^,]{1,40}){2,}|[^;|、=(){}]{1,40}(?:[;|、][^;|、=(){}]{1,40})+")
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|(?:\d\d? \w+|\w+ \d\d?),? \d{4}")
_SYNTAX = re.compile(r"[={}\[\]<>\\|_\n]|\w\(|\)\w")


@dataclass(frozen=True)
class _Form:
    name: str
    matches: Callable[[str], object]
    advice: str


def _is_long(gold: str) -> bool:
    is_sentence = gold.endswith((".", "。"))
    return len(words(gold)) >= (_LONG_GOLD // 2 if is_sentence else _LONG_GOLD)


_LONG = _Form(
    "long",
    _is_long,
    "Golds this long will seldom be matched word for word. Consider `kind: rubric` or `kind: facts`.",
)
_OTHER_FORMS = (
    _Form(
        "true or false",
        lambda gold: gold.lower() in ("true", "false"),
        "Agents are not asked for that, and yes does not count as true. Set `kind: boolean`.",
    ),
    _Form("an option's letter", LETTERS.fullmatch, "Agents are not asked for a letter. Name the `choices` column."),
    _Form("a date", _DATE.fullmatch, "It is right only in that format, so the question should ask for it."),
    _Form(
        "an amount with a unit",
        is_quantity,
        "It is right only with its unit spelt so. To compare the numbers, set `kind: number`.",
    ),
    _Form("a formula", looks_like_math, "An equal formula written another way is wrong. Set `kind: math`."),
    _Form(
        "a list",
        _LIST.fullmatch,
        "It is right only whole and in that order. If any one item will do, make it a JSON list, or name a `grader`.",
    ),
    _Form(
        "code or notation",
        _SYNTAX.search,
        "Its case is ignored, and an equal one written another way is wrong. Set `kind: exact`, or name a `grader`.",
    ),
)


def _form_of(gold: str, forms: tuple[_Form, ...]) -> _Form | None:
    return next((form for form in forms if form.matches(gold[:500])), None)


def warn_of_forms(drafts: list[Draft], warnings: list[str], *, inferred: bool) -> None:
    """Warn of each form that over a tenth of the golds have. A user who set the kind hears only of long golds."""
    forms = (_LONG, *_OTHER_FORMS) if inferred else (_LONG,)
    by_form = defaultdict(list)
    for draft in drafts:
        form = _form_of(draft.answer, forms)
        if form and not is_number(draft.answer) and all(_form_of(alias, forms) for alias in draft.aliases):
            by_form[form].append(draft)
    for form, found in by_form.items():
        if len(found) > len(drafts) / 10:
            share = f"{len(found):,} of {len(drafts):,}"
            mixed = " A column `kind` can set it for each row." * (
                len(found) < 0.8 * len(drafts) and "kind" in form.advice
            )
            message = f"{{gold}} is {form.name}, as {share} golds are, but is graded as a short text. {form.advice}"
            warn(found[:1], message + mixed, warnings)
