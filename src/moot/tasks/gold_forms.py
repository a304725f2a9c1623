"""A file's golds get one kind, and `text` by default. This warns of those whose form that kind does not suit."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from moot.tasks.draft import Draft, warn
from moot.tasks.inference import is_math, is_surely_math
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
    "long", _is_long, "Golds this long will seldom be matched word for word. Consider `kind: rubric` or `kind: facts`."
)
_BOOLEAN = _Form(
    "true or false",
    lambda gold: gold.lower() in ("true", "false"),
    "Agents are not asked for that, and yes does not count as true. Set `kind: boolean`.",
)
_LETTER = _Form(
    "an option's letter",
    LETTERS.fullmatch,
    "Agents are not asked for a letter, and the option's text is wrong. Put the options in a column `choices`.",
)
_SENTENCE = replace(_LONG, matches=lambda gold: _is_long(gold) and not is_math(gold))
_UNSUITED = {
    "text": (
        _LONG,
        _BOOLEAN,
        _LETTER,
        _Form("a date", _DATE.fullmatch, "It is right only in that format, so the question should ask for it."),
        _Form(
            "an amount with a unit",
            is_quantity,
            "It is right only with its unit spelt so. To compare the numbers, set `kind: number`.",
        ),
        _Form("a formula", is_surely_math, "An equal formula written another way is wrong. Set `kind: math`."),
        _Form(
            "a list",
            _LIST.fullmatch,
            "It is right only whole and in that order. Name a `grader`, or put other right answers in `aliases`.",
        ),
        _Form(
            "code or notation",
            _SYNTAX.search,
            "Its case is ignored, and an equal one written another way is wrong. Set `kind: exact` or `grader`.",
        ),
    ),
    "math": (_SENTENCE, _BOOLEAN, _LETTER),
}
"""The forms that each kind does not suit. A gold has the first that matches."""


def warn_of_forms(drafts: list[Draft], warnings: list[str], *, inferred: bool) -> None:
    """Warn of each unsuited form that over a tenth of the golds have. If the kind was set, only length counts."""
    for kind, forms in _UNSUITED.items():
        of_kind = [draft for draft in drafts if draft.kind == kind]
        for form, found in _group_by_form(of_kind, forms if inferred else forms[:1]).items():
            if len(found) > len(of_kind) / 10:
                share = f"{len(found):,} of {len(of_kind):,}"
                message = f"{{gold}} is {form.name}, as {share} golds are, but is graded as {kind}. {form.advice}"
                if len(found) < 0.8 * len(drafts) and "`kind" in form.advice:
                    message += " A column `kind` can set it for each row."
                warn(found[:1], message, warnings)


def _group_by_form(drafts: list[Draft], forms: tuple[_Form, ...]) -> dict[_Form, list[Draft]]:
    """Leave out a task that also accepts a gold of a suitable form."""
    by_form = defaultdict(list)
    for draft in drafts:
        found = [next((f for f in forms if f.matches(gold[:500])), None) for gold in (draft.answer, *draft.aliases)]
        if found[0] and all(found) and not is_number(draft.answer):
            by_form[found[0]].append(draft)
    return by_form
