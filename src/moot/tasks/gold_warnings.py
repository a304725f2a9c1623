"""Warns of golds that can be graded, but probably not in the way that the file's author meant."""

import re
from collections import Counter

from moot.tasks.draft import Draft, warn
from moot.tasks.inference import BOOLEANS
from moot.tasks.numbers import is_number
from moot.tasks.prose import asks
from moot.tasks.spec import TaskSource

_WORD = re.compile(r"\b[A-Za-z][a-z]{2,}\b|[^\x00-\x7f]")
_BIT = re.compile(r"(?<![\d.])[01](?![\d-]|\.\d)")
_DECIMALS = re.compile(r"\.\d+%?\Z")
_SETS_PRECISION = re.compile(r"(?i)round|decimal|nearest|significant|[$€£]\d[\d,]*\.\d\d")
_MIN_SIGN = 10
"""The fewest tasks that can show a habit of a file."""


def warn_of_numbered_classes(drafts: list[Draft], warnings: list[str]) -> None:
    """Warn if the golds are the few numbers from 0 up, and the questions give nothing to work them out from."""
    golds = {draft.answer for draft in drafts}
    # A rare class may be absent from a file.
    highest = len(golds) - 1 + len(golds) // 5
    if not 2 <= len(golds) <= len(drafts) / 10 or not golds <= set(map(str, range(highest + 1))):
        return
    if len(golds) == 2:
        is_explained = [len(set(_BIT.findall(draft.text))) > 1 for draft in drafts]
    else:
        is_explained = [asks(draft.text) or bool(re.search(r"\b\d+\D+\b\d", draft.text)) for draft in drafts]
    if sum(is_explained) < len(drafts) / 2:
        which = "0 or 1" if len(golds) == 2 else f"from 0 to {max(map(int, golds))}"
        warn(drafts[:1], f"every gold is {which}. If they are classes, say what they mean in a `template`.", warnings)


def warn_of_text_golds(drafts: list[Draft], source: TaskSource, warnings: list[str]) -> None:
    odd = [draft for draft in drafts if draft.answer.lower() in ("nan", "n/a", "null", "tbd", "todo", "?")]
    warn(odd, "the gold {gold} may stand for a missing answer, but is graded as it is.", warnings)
    count = len({draft.answer for draft in drafts})
    if not source.kind and 30 < count <= min(200, len(drafts) / 20):
        warn(drafts[:1], f"only {count} golds occur. If agents should get that list, set `kind: label`.", warnings)
    if all(len(d.text) > 20 and not _WORD.search(d.text) for d in drafts):
        warn(drafts[:1], "the questions have no words. Say what is asked in a `template`.", warnings)
    _warn_of_stock_answer(drafts, warnings)


def _warn_of_stock_answer(drafts: list[Draft], warnings: list[str]) -> None:
    """Warn of a gold such as "unanswerable" that many tasks share, which agents could give only if told."""
    counts = Counter(draft.answer.casefold() for draft in drafts)
    for gold, count in counts.most_common(3):
        is_common = count >= max(_MIN_SIGN, len(drafts) / 20) and len(counts) > len(drafts) / 4
        found = [draft for draft in drafts if draft.answer.casefold() == gold] if is_common else []
        shown = (" ".join([draft.text, *(each.text for each in draft.evidence)]).casefold() for draft in found)
        if gold not in BOOLEANS and not is_number(gold) and sum(gold in text for text in shown) < len(found) / 2:
            message = f"{count:,} golds are {{gold}}, which agents are not told that they may say. Use a `template`."
            warn(found[:1], message, warnings)


def warn_of_rounding(drafts: list[Draft], warnings: list[str]) -> None:
    """Warn if many golds have more decimals than their questions account for, since they are compared exactly."""
    rounded = [d for d in drafts if _DECIMALS.search(d.answer) and not _SETS_PRECISION.search(d.text)]
    if len(rounded) >= max(_MIN_SIGN, len(drafts) / 4):
        message = "{gold} may be rounded, but an answer must equal it exactly. If so, set a `tolerance`, such as 1%."
        warn(rounded[:1], message, warnings)
