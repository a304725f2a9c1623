"""Warns when the gold can be told without working it out: by the right option's form, or because it is shown."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random
from statistics import fmean

from moot.tasks.draft import Draft

Rule = Callable[[Sequence[str]], list[bool]]
"""Marks the options that have some feature."""

_MARKS = {
    "a semicolon": ";",
    "a comma": ",",
    "brackets": r"[(\[{]",
    "a quotation mark": '["“]',
    "an asterisk or a tick": "[*✓✔]",
    "a line break": "\n",
    "a digit": r"\d",
    "a final full stop": r"[.。]\Z",
    "a capital first letter": r"\A[A-Z]",
}
# Chance must be this unlikely an explanation. Length and place single out an option in every task, so they need more.
_MARK_LEVEL, _RANK_LEVEL = 0.02, 0.001


def _has(pattern: str, wanted: bool) -> Rule:
    return lambda options: [bool(re.search(pattern, option)) == wanted for option in options]


def _by_length(extreme: Callable[[list[int]], int]) -> Rule:
    return lambda options: [len(option) == extreme(list(map(len, options))) for option in options]


_RULES: list[tuple[str, Rule, float]] = [
    *((f"the only one with {name}", _has(pattern, True), _MARK_LEVEL) for name, pattern in _MARKS.items()),
    *((f"the only one without {name}", _has(pattern, False), _MARK_LEVEL) for name, pattern in _MARKS.items()),
    ("the longest", _by_length(max), _RANK_LEVEL),
    ("the shortest", _by_length(min), _RANK_LEVEL),
    ("the first", lambda options: [n == 0 for n in range(len(options))], _RANK_LEVEL),
    ("the last", lambda options: [n == len(options) - 1 for n in range(len(options))], _RANK_LEVEL),
]
_SAMPLE = 1000
_LONGEST_GOLD = 200
_FEWEST_SHOWN = 5


def _chance_bound(hits: int, tries: int, chance: float) -> float:
    """Return Chernoff's bound on the probability of so many hits by luck."""
    pairs = ((hits, chance), (tries - hits, 1 - chance))
    return math.exp(-sum(count * math.log(count / tries / share) for count, share in pairs if count))


def warn_of_giveaways(drafts: list[Draft], warnings: list[str]) -> None:
    _warn_of_shown_golds(Random(0).sample(drafts, min(len(drafts), _SAMPLE)), warnings)
    _warn_of_telling_options(drafts, warnings)


def _letters_of(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _places_of_gold(draft: Draft) -> set[str]:
    """Where the task shows its bare gold: as a whole document, or as the last words of the question."""
    is_choice = draft.kind == "choice" and len(draft.answer) == 1
    golds = {draft.answer, *([draft.options.texts[ord(draft.answer) - 65]] if is_choice else ())}
    golds = {letters for gold in golds if len(gold) <= _LONGEST_GOLD and (letters := _letters_of(gold))}
    short = [document for document in draft.evidence if len(document.text) <= 2 * _LONGEST_GOLD]
    places = {f"the document {d.title or d.id!r}" for d in short if _letters_of(d.text) in golds}
    ending = re.split(r"[:：\n]", draft.text[-2 * _LONGEST_GOLD :])
    return places | ({"the end of the question"} if len(ending) > 1 and _letters_of(ending[-1]) in golds else set())


def _warn_of_shown_golds(drafts: list[Draft], warnings: list[str]) -> None:
    """Warn of a place that holds the gold more often than always giving the commonest gold would explain."""
    commonest = max(Counter(draft.answer for draft in drafts).values(), default=0)
    for place, count in Counter(place for draft in drafts for place in _places_of_gold(draft)).most_common(1):
        if count >= max(_FEWEST_SHOWN, len(drafts) / 3) and count > commonest:
            warnings.append(
                f"{drafts[0].file}: {place} is just the gold in {count:,} of {len(drafts):,} tasks checked, so it "
                "gives the answer away. Remove it, or name the columns that agents may see in `columns`."
            )


def _warn_of_telling_options(drafts: list[Draft], warnings: list[str]) -> None:
    """Warn of the first rule that applies to a quarter of the tasks, and gets halfway from chance to always right."""
    tasks = [draft for draft in drafts if draft.kind == "choice" and len(draft.answer) == 1]
    # Every nth task would not do, since some files take each place in turn.
    tasks = Random(0).sample(tasks, min(len(tasks), _SAMPLE))
    # With the same options throughout, as in yes or no, a common gold is only an unbalanced class.
    if len({draft.options.texts for draft in tasks}) < 2:
        return
    for description, rule, level in _RULES:
        picks = [(d, marks.index(True)) for d in tasks if sum(marks := rule(d.options.texts)) == 1]
        if len(picks) < len(tasks) / 4:
            continue
        hits = sum(draft.answer == chr(65 + position) for draft, position in picks)
        chance = fmean(1 / len(draft.options.texts) for draft, _ in picks)
        if hits / len(picks) >= (1 + chance) / 2 and _chance_bound(hits, len(picks), chance) < level:
            warnings.append(
                f"{drafts[0].file}: the right option is {description} in {hits:,} of {len(tasks):,} tasks checked, "
                "so an agent can score without reading the question. Write the options alike, in a random order."
            )
            return
