"""Small helpers for text: making it safe to print and to store, and writing counts and lists."""

import re
import unicodedata
from collections.abc import Callable, Iterable

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CODE_SPAN = re.compile(r"(?<![^\s(])`(?! )([^`\n]+)(?<! )`(?![^\s.,;:)])")


def escape_controls(text: str) -> str:
    """The text with terminal control codes spelt out instead of obeyed."""
    return _CONTROL.sub(lambda found: found.group().encode("unicode_escape").decode(), text)


def for_terminal(message: str) -> str:
    """A message as a terminal shows it: with no control codes, and with quotes for the backticks around code."""
    return escape_controls(_CODE_SPAN.sub(r"'\1'", message))


def replace_surrogates(text: str) -> str:
    """The text with any lone surrogate replaced: JSON can carry one, but UTF-8 and so the store cannot."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def pluralise(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_names(names: Iterable[str]) -> str:
    """The names as "a, b and c", with each one once."""
    distinct = list(dict.fromkeys(names))
    return " and ".join(filter(None, (", ".join(distinct[:-1]), *distinct[-1:])))


def substring_test(text: str) -> Callable[[str], bool]:
    """A test of whether a string is in the text. Many strings take one pass in all, if they are there in order."""
    start = 0

    def is_in_text(part: str) -> bool:
        nonlocal start
        if (found := text.find(part, start)) >= 0:
            start = found
            return True
        return text.find(part, 0, start + len(part)) >= 0

    return is_in_text


def fold_accents(text: str) -> str:
    """Return the text in lower case and without accents, for searching."""
    return re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))


def whole_percent(rate: float) -> str:
    """A whole percentage, which is 0% or 100% only if that is exact."""
    rate = round(rate, 9)  # So that a half rounds the same way, however it was added up.
    return f"{rate:.0%}" if rate in (0, 1) or 0.005 < rate < 0.995 else f"{100 * min(max(rate, 0.001), 0.999):.1f}%"
