"""Moves options out of the questions' own text, in a file whose golds name those options."""

import re

from msgspec.structs import replace

from moot.tasks.cells import as_text
from moot.tasks.choice_gold import named_options
from moot.tasks.draft import Draft, refuse_golds
from moot.tasks.numbers import is_number
from moot.tasks.options import Options, split_inline_options

LETTERS = re.compile(r"\(?[A-J]\)?(?:, ?[A-J])*")
_SOME_LETTERS = re.compile(rf"{LETTERS.pattern}|A?B?C?D?E?F?")
_OTHER_SCRIPT = re.compile(r"\s*\(?([^\W\d_A-Za-z])(?:[)．、]\s*|\.\s+)(\S.*)")

_Split = tuple[str, Options]


def extract_inline_options(drafts: list[Draft], *, only_letters: bool) -> None:
    """With `only_letters`, a gold must be a letter or a list of letters. Otherwise "BD" or "B. Mars" will do too."""
    if not only_letters:
        _unwrap_letter_runs(drafts)
    golds = [as_text(draft.cell) for draft in drafts]
    if all(map(LETTERS.fullmatch, golds)):
        found = [split_inline_options(draft.text) for draft in drafts]
        if all(split and split[0] for split in found) and (only_letters or not _are_orders(golds)):
            _move(drafts, found)
            return
    # Single letters work as labels, and numbers are asked for as numbers, wherever the options stand.
    if only_letters or all(len(gold.strip("()")) == 1 and gold.isascii() for gold in golds):
        return
    if all(map(is_number, golds)) or _are_orders(golds) or len(set(golds)) < 2:
        return
    found = list(map(_options_named_by_gold, drafts))
    # The texts of options that are the same throughout work as labels too.
    lists = {split[1].texts for split in found if split}
    if len(lists) == 1 and set(golds) <= set(*lists):
        return
    if found.count(None) > len(drafts) / 10:
        # In a file that mixes kinds of question, only a gold of letters marks a choice.
        lettered = [number for number, gold in enumerate(golds) if _SOME_LETTERS.fullmatch(gold)]
        drafts, found = [drafts[number] for number in lettered], [found[number] for number in lettered]
        if sum(map(bool, found)) <= max(len(golds) / 20, len(found) / 2):
            return
    refuse_golds(
        [draft for draft, split in zip(drafts, found, strict=True) if not split],
        "other golds here name an option at the end of their question, but {gold} does not. Correct it, or set `kind`.",
    )
    _move(drafts, found)


def _unwrap_letter_runs(drafts: list[Draft]) -> None:
    """Where every gold is a list of one item, and some name several options as ["AC"] does, use the items."""
    items = [as_text(draft.cell[0]) for draft in drafts if isinstance(draft.cell, list) and len(draft.cell) == 1]
    if len(items) == len(drafts) and all(map(_SOME_LETTERS.fullmatch, items)) and any(len(item) > 1 for item in items):
        for draft, item in zip(drafts, items, strict=True):
            draft.cell = item


def _are_orders(golds: list[str]) -> bool:
    """Check whether the golds put their letters in an order, as in "C, A, B", and so are no sets of options."""
    lists = [re.findall("[A-J]", gold) for gold in golds if re.fullmatch("[A-J, ]+", gold)]
    return sum(letters != sorted(letters) for letters in lists) > len(golds) / 2


def _options_named_by_gold(draft: Draft) -> _Split | None:
    split = split_inline_options(draft.text) or _split_lines(draft.text)
    return split if split and split[0] and named_options(replace(draft, options=split[1])) else None


def _split_lines(text: str) -> _Split | None:
    """Split text whose last lines are marked with the letters of another script, such as Cyrillic or Arabic."""
    lines, marked = text.split("\n"), list[re.Match[str]]()
    while lines and (line := _OTHER_SCRIPT.fullmatch(lines[-1])):
        marked.insert(0, line)
        lines.pop()
    labels = tuple(line[1].upper() for line in marked)
    if not 2 <= len(set(labels)) == len(labels) <= 26:
        return None
    return "\n".join(lines).strip(), Options(tuple(line[2].strip() for line in marked), labels)


def _move(drafts: list[Draft], splits: list[_Split | None]) -> None:
    for draft, split in zip(drafts, filter(None, splits), strict=True):
        draft.text, draft.options = split
