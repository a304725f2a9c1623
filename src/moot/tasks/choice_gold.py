"""Works out which option each gold names.

"2" may be a position or an option's text, so one interpretation must fit the whole column.
"""

import re
from collections.abc import Callable
from string import ascii_uppercase

from moot.tasks import column_names
from moot.tasks.cells import as_identifier, as_text, fold_text, parse_collection
from moot.tasks.draft import Draft, refuse, refuse_golds, row_message, warn
from moot.tasks.formats.sheet import is_one_of, join_first, quote_cell
from moot.tasks.options import Options
from moot.util.errors import MootError

OptionMatcher = Callable[[str, Options], int | None]

_BARE_LABEL = re.compile(r"(?:(?:option|choice|answer)[ _]?)?[(\[]?([^\W\d_]|\d\d?)[)\].:]?")
_LETTER_AND_TEXT = re.compile(r"[(（\[]?([^\W\d_])[)）\].:．、：]\s*(.+)", re.DOTALL)
_SEPARATOR = re.compile(r"\s*(?:[,;|&/+、，]|\band\b)\s*")
_DESCRIPTIONS = {
    "letter": "a letter",
    "text": "an option's text",
    "from-0": "a position from 0",
    "from-1": "a position from 1",
}


def _parse_label(gold: str) -> str:
    found = _BARE_LABEL.fullmatch(fold_text(as_identifier(gold)))
    return found[1].upper() if found else ""


def _by_letter(gold: str, options: Options) -> int | None:
    mark = _parse_label(gold)
    for labels in (options.labels, tuple(ascii_uppercase[: len(options.texts)])):
        if mark in labels:
            return labels.index(mark)
    if found := _LETTER_AND_TEXT.fullmatch(gold):
        position = _by_letter(found[1], options)
        if position is not None and fold_text(options.texts[position]) == fold_text(found[2]):
            return position
    return None


def _by_text(gold: str, options: Options) -> int | None:
    if gold in options.texts:
        return options.texts.index(gold)
    folded = fold_text(as_identifier(gold))
    alike = [n for n, text in enumerate(options.texts) if fold_text(as_identifier(text)) == folded]
    return alike[0] if len(alike) == 1 else None


def _by_position(first: int) -> OptionMatcher:
    def matcher(gold: str, options: Options) -> int | None:
        position = int(mark) - first if (mark := _parse_label(gold)).isdecimal() else -1
        return position if 0 <= position < len(options.texts) else None

    return matcher


def _by_either(gold: str, options: Options) -> int | None:
    """Match by letter or by text, since a sheet that several people filled in may mix the two."""
    found = {_by_letter(gold, options), _by_text(gold, options)} - {None}
    return found.pop() if len(found) == 1 else None


_MATCHERS: dict[str, OptionMatcher] = {
    "letter": _by_letter,
    "text": _by_text,
    "from-0": _by_position(0),
    "from-1": _by_position(1),
}


def _match_options(draft: Draft, matcher: OptionMatcher) -> tuple[int, ...] | None:
    whole = as_text(draft.cell)
    if (single := matcher(whole, draft.options)) is not None:
        return (single,)
    value = parse_collection(draft.cell)
    attempts = [list(map(as_text, value))] if isinstance(value, list) else [_SEPARATOR.split(whole), whole.split("|")]
    if re.fullmatch("[A-Z]+(?: [A-Z])*", whole) and list(letters := whole.replace(" ", "")) == sorted(set(letters)):
        attempts.append(list(letters))
    for parts in attempts:
        found = [matcher(part.strip(), draft.options) for part in parts if part]
        if found and None not in found:
            return tuple(sorted({position for position in found if position is not None}))
    return None


def named_options(draft: Draft) -> tuple[int, ...] | None:
    """Return the positions of the options that the gold names by letter or by text, or None if it names none."""
    return _match_options(draft, _by_either)


def _letters(positions: tuple[int, ...] | None) -> str:
    return ",".join(ascii_uppercase[position] for position in positions or ())


def resolve_choice_golds(drafts: list[Draft], answer_as: str | None, warnings: list[str]) -> None:
    """Rewrite each gold as the letters of the right options."""
    refuse(
        [d for d in drafts if not d.options.texts], "a choice needs options. Name them in `columns: {choices: ...}`."
    )
    for draft, positions in zip(drafts, _match_column(drafts, answer_as, warnings), strict=True):
        draft.answer = _letters(positions)
    right = [[draft.options.texts[ord(letter) - 65] for letter in draft.answer.split(",")] for draft in drafts]
    pairs = list(zip(drafts, right, strict=True))
    refuse_golds([d for d, texts in pairs if "" in texts], "the gold {gold} names an option that is empty.")
    warn([d for d in drafts if "" in d.options.texts], "an option is empty, and is shown so.", warnings)
    twice = [d for d, texts in pairs if len(texts) == 1 and d.options.texts.count(texts[0]) > 1]
    warn(twice, "the right option stands twice, and only {gold} counts as right.", warnings)
    several = [draft for draft, texts in pairs if len(texts) > 1]
    if len(several) < len(drafts) / 10:
        warn(several, "the gold {gold} names several options, so every task here will allow several.", warnings)
    for draft in drafts:
        draft.several = bool(several)


def _match_column(drafts: list[Draft], answer_as: str | None, warnings: list[str]) -> list[tuple[int, ...] | None]:
    tried = [answer_as] if answer_as else list(_MATCHERS)
    matches = {name: [_match_options(draft, _MATCHERS[name]) for draft in drafts] for name in tried}
    fitting = {name: found for name, found in matches.items() if None not in found}
    if "letter" in fitting:
        # A file that numbers its own options has said where it counts from.
        fitting = {name: found for name, found in fitting.items() if not name.startswith("from")}
    elif not answer_as and is_one_of(drafts[0].column, column_names.POSITIONS) and "from-0" in fitting:
        if "from-1" in fitting:
            warnings.append(row_message(drafts[:1], "positions were counted from 0. If not, set `answer_as: from-1`."))
        return fitting["from-0"]
    if not fitting:
        if not answer_as:
            matches["either"] = list(map(named_options, drafts))
        best = min(matches.values(), key=lambda found: found.count(None))
        failed = [draft for draft, positions in zip(drafts, best, strict=True) if positions is None]
        if failed:
            lettered = [f"{chr(65 + n)} {quote_cell(text)}" for n, text in enumerate(failed[0].options.texts)]
            options = join_first(lettered, 10)
            fix = "delete the row" if len(failed) < len(drafts) / 10 else "set `answer_as` or `columns`"
            refuse_golds(failed, f"the gold {{gold}} is not one of the options ({options}). Correct it, or {fix}.")
        return best
    for row, draft in enumerate(drafts):
        if len({found[row] for found in fitting.values()}) > 1:
            meanings = " or ".join(f"{_DESCRIPTIONS[name]} ({_letters(found[row])})" for name, found in fitting.items())
            fix = " or ".join(f"`answer_as: {name}`" for name in fitting)
            raise MootError(row_message([draft], f"the gold {{gold}} is ambiguous: it could be {meanings}. Set {fix}."))
    return next(iter(fitting.values()))
