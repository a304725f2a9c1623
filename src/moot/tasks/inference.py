"""Infers the kind of answer from a column of golds."""

import re
from collections import Counter

from moot.tasks import column_names
from moot.tasks.cells import as_identifier, as_list, as_text, fold_text
from moot.tasks.draft import Draft, refuse_golds, warn
from moot.tasks.formats.sheet import is_one_of
from moot.tasks.numbers import are_often_amounts, is_number
from moot.tasks.options import Options

BOOLEANS = {
    "true": "true", "t": "true", "false": "false", "f": "false",
    "yes": "yes", "y": "yes", "no": "no", "n": "no",
}  # fmt: skip

_COMMANDS = (
    "[dt]?frac|sqrt|pi|cdot|times|infty|left|right|begin|text|mathbb|pm|circ|cup|binom|sin|cos|tan|log|ln|le|ge|leq|geq"
)
_SURELY_MATH = re.compile(
    rf"\\(?:{_COMMANDS})(?![a-zA-Z])|^\$.+\$$|[\w)]\^[\w({{-]|[√π]|\bsqrt\(|\bpi\b ?[/*]|\d\*?pi\b"
    r"|\d\*?[a-z]\b ?[-+=/] ?[\d(a-z]|\b[a-z] ?[+=] ?-?\d|^[(\[]-?[\d./]+, ?-?[\d./]+[)\]]$"
)
_NOT_PROSE = re.compile(r"\\text\w*\{[^{}]*\}|\\(?:begin|end)\{\w+\}|\\[a-zA-Z]+|sqrt|sin|cos|tan|log|exp")
_GAME = re.compile(r"(?:^|\s)[a-h][1-8][a-h][1-8][qrbn]?\s+[a-h][1-8]\Z")
_MAX_LABELS = 200
_LABEL_SETS = ("label", "labels", "tags", "classes", "categories", "intents", "topics")


def is_math(text: str) -> bool:
    return not re.search(r"[^\W\d]{4}", _NOT_PROSE.sub("", text))


def is_surely_math(text: str) -> bool:
    return bool(_SURELY_MATH.search(text)) and is_math(text)


def infer_kind(drafts: list[Draft], warnings: list[str]) -> str:
    """Return the kind of one file's golds. Labels count as text here, since they are judged over a whole source."""
    golds = [draft.answer for draft in drafts]
    if all(_GAME.search(draft.text[-40:]) and re.fullmatch("[a-h][1-8]", draft.answer) for draft in drafts):
        return "chess"
    distinct = {fold_text(gold) for gold in golds}
    if distinct <= {"true", "false", "yes", "no"} or distinct in ({"y", "n"}, {"t", "f"}):
        return "boolean"
    others = [draft for draft in drafts if not is_number(draft.answer)]
    if not others:
        classes = is_one_of(drafts[0].column, column_names.LABELS) and all(
            as_identifier(gold).isdecimal() for gold in golds
        )
        return "text" if classes and len(distinct) <= min(20, len(golds) / 2) else "number"
    surely = any(draft.boxed or _SURELY_MATH.search(draft.answer[:500]) for draft in others)
    if surely and sum(map(is_math, golds)) >= 0.8 * len(golds):
        return "math"
    if len(others) <= len(drafts) / 5 or (len(others) == 1 and len(drafts) > 3):
        mixed = " If the file mixes kinds of question, add a column `kind`, or split it." * (len(others) > 10)
        fix = f"Correct it, or set `kind` to number or text.{mixed}"
        refuse_golds(others, f"the gold {{gold}} is not a number, as most here are. {fix}")
    if len(others) <= len(drafts) / 2:
        numbers = ", and numbers by their value" if are_often_amounts(drafts) else ""
        message = f"{{gold}} is not a number, so all golds here are graded as text{numbers}. `kind` settles it."
        warn(others[:1], message, warnings)
    return "text"


def offer_label_sets(drafts: list[Draft]) -> None:
    """Where each gold is several labels from one short list, make that list the options, of which several are right."""
    if not drafts or any(column_names.name_words(d.column).isdisjoint(_LABEL_SETS) for d in drafts):
        return
    sets = [list(map(as_text, as_list(draft.cell, ";|,"))) for draft in drafts]
    labels = sorted({label for each in sets for label in each})
    # A label may have a comma in its own name, but then its parts never occur apart.
    mixes = Counter(label for each in set(map(frozenset, sets)) for label in each)
    if len(labels) <= min(26, len(drafts) / 2) and max(mixes.values()) > 1 and not are_labels(drafts):
        for draft, each in zip(drafts, sets, strict=True):
            draft.options, draft.aliases = Options(tuple(labels)), ()
            draft.cell = [f"({chr(65 + labels.index(label))})" for label in each]


def are_labels(drafts: list[Draft]) -> bool:
    """Check whether the golds come from a short list, which agents can see without learning a task's answer."""
    counts = Counter(fold_text(as_identifier(draft.answer)) for draft in drafts)
    if len(counts) < 2 or any(draft.aliases or len(draft.answer) > 80 for draft in drafts):
        return False
    if all(is_one_of(draft.column, column_names.LABELS) for draft in drafts):
        return len(counts) <= _MAX_LABELS and (len(counts) < 0.8 * len(drafts) or len(drafts) <= 10)
    lone = sum(count == 1 for count in counts.values())
    return len(counts) <= min(30, len(drafts) / 2) and lone <= len(counts) / 3
