"""Parses numeric golds as people write them. One decimal mark must fit a whole column."""

import re
import unicodedata
from collections import defaultdict
from decimal import Decimal

from moot.tasks.cells import Percentage, as_text, format_number
from moot.tasks.draft import Draft, refuse, row_message, warn
from moot.util.errors import MootError

_MINUS = str.maketrans("−–‒", "---")
_CURRENCY = r"(?:[$€£¥₹]|USD|EUR|GBP|CHF)"
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+]?) ?(?:{_CURRENCY} ?)?(?P<late>-?)(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?)\.?"
    rf"(?P<exponent>[eE][-+]?\d{{1,4}})?(?P<percent> ?%)?(?: ?{_CURRENCY})?(?(open)\)|(?P<trailing>-?))"
)
_FRACTION = re.compile(r"-?(?:\d+ )?\d+/[1-9]\d*")
_WITH_MARK = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}'’ ]\d{{3}})+{indian})(?:[{mark}]\d+)?")
    for mark, group, indian in ((".", ",", r"|[1-9]\d?(?:,\d\d)+,\d{3}"), (",", ".", ""))
}
_YEAR = re.compile(r"1\d{3}|20\d\d")
_DOTTED = re.compile(r"\d{1,4}\.\d{1,3}")
_PADDED = re.compile(r"\.[1-9]\d?0\Z")
_ASKS_VERSION = re.compile(
    r"\b(?:what|which)\b(?: [\w+#.'’-]+){0,4}? (?:version|release)\b|\bversion number\b", re.IGNORECASE
)
_QUANTITY = re.compile(
    r"([^\s\w]?\d[\d.,]{0,40}(?:[eE][-+]?\d+)?) ?"
    r"((?![A-Z][a-z]{2}|(?:pi|st|nd|rd|th|[a-fijknp-ru-z])\b)[^\W\d](?:[^\W\d]|[ ./*]|(?:\*\*|\^) ?-?\d){0,40})"
)
"""An amount and its unit. A capitalised word is a name or a month, and most single letters are variables."""
_COMPOUND_UNIT = re.compile(r"[A-Za-zµ/]+ ?(?:\*|\^ ?[^23])")
"""It must follow the amount directly, since a word between them may be a scale, as in "2 million m**3"."""
_TYPESET = re.compile(r"\$?[-+]?(?:\d[\d.]{0,40}|(?:\d[\d.]{0,40} ?\\(?:times|cdot) ?)?(10\^\{?[-+]?\d{1,3}\}?))\$?")
_MAX_LENGTH = 2000


def _normalise_width(text: str) -> str:
    # Only width is folded: full normalisation would turn 10² into 102.
    if text.isascii():
        return text
    wide = (unicodedata.normalize("NFKC", c) if "！" <= c <= "～" or c.isspace() else c for c in text)
    return "".join(wide).translate(_MINUS)


def parse_number(text: str) -> dict[str, str]:
    """Return the number in plain digits for each decimal mark that fits it. The result is empty for a non-number."""
    if len(text) > _MAX_LENGTH:
        return {}
    text = _normalise_width(text)
    if _FRACTION.fullmatch(text):
        return dict.fromkeys(_WITH_MARK, text)
    found = _NUMBER.fullmatch(text)
    if not found or sum(bool(found[part]) for part in ("open", "sign", "late", "trailing")) > 1:
        return {}
    sign = "-" if found["open"] or found["late"] or found["trailing"] or found["sign"] == "-" else ""
    by_mark = {}
    for mark, pattern in _WITH_MARK.items():
        if pattern.fullmatch(found["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", found["digits"]).replace(mark, ".")
            number = Decimal(sign + digits + (found["exponent"] or ""))
            by_mark[mark] = format_number(number) + ("%" if found["percent"] else "")
    return by_mark


def is_number(text: str) -> bool:
    return bool(parse_number(text))


def _is_numeric_cell(draft: Draft) -> bool:
    """Check whether the file stored a number and not text. moot then wrote its digits, with a decimal point."""
    cell = draft.cell[0] if isinstance(draft.cell, list) else draft.cell
    return isinstance(cell, Percentage) or not isinstance(cell, str)


def are_versions(drafts: list[Draft], warnings: list[str]) -> bool:
    """Check whether numeric golds are version numbers, for which 3.10 is not 3.1. Warn where they may be."""
    dotted = [draft for draft in drafts if _DOTTED.fullmatch(draft.answer)]
    asked = [draft for draft in dotted if "version" in draft.column.lower() or _ASKS_VERSION.search(draft.text[-400:])]
    padded = [draft for draft in dotted if _PADDED.search(draft.answer)]
    stored = [draft for draft in asked if _is_numeric_cell(draft)]
    warn(stored[:1], "{gold} is stored as a number, which loses a version's last zero. Store it as text.", warnings)
    if versions := [draft for draft in asked if _PADDED.search(draft.answer)]:
        warn(versions[:1], "{gold} is a version, so all golds here are graded as text. `kind` settles it.", warnings)
        return True
    # Amounts that are padded with zeros, as prices are, all have as many decimals.
    if len({len(draft.answer.partition(".")[2]) for draft in dotted if not _is_numeric_cell(draft)}) > 1:
        warn(padded[:1], "{gold} is graded as a number. If its last zero counts, set `kind: text`.", warnings)
    return False


def are_often_amounts(drafts: list[Draft]) -> bool:
    """Check whether many golds are numbers, with words among the rest. Codes such as 007 and versions are not."""
    numbers = [draft for draft in drafts if is_number(draft.answer)]
    # Years are common among names, and are written only one way.
    amounts = [draft for draft in numbers if not _YEAR.fullmatch(draft.answer)]
    has_words = any(re.search(r"[^\W\d]", draft.answer) for draft in drafts if not is_number(draft.answer))
    has_codes = any(re.match(r"0\d", draft.answer) for draft in numbers) or are_versions(numbers, [])
    return has_words and (len(numbers) >= len(drafts) / 2 or len(amounts) > len(drafts) / 10) and not has_codes


def _quantity(text: str) -> re.Match[str] | None:
    found = _QUANTITY.fullmatch(text)
    return found if found and is_number(found[1]) else None


def is_quantity(text: str) -> bool:
    return bool(_quantity(text))


def are_quantities(drafts: list[Draft]) -> bool:
    """Check whether nearly every gold that is not a bare number is a number with a unit, such as "5 km**2"."""
    others = [draft for draft in drafts if not is_number(draft.answer)]
    return sum(is_quantity(draft.answer) and not draft.boxed for draft in others) > 0.9 * len(others)


def are_scientific(drafts: list[Draft]) -> bool:
    """Check whether the golds are numbers, with LaTeX only for powers of ten. Answers to those come with units."""
    found = [_TYPESET.fullmatch(draft.answer) for draft in drafts if not is_number(draft.answer)]
    return all(found) and any(match and match[1] for match in found) and not any(draft.boxed for draft in drafts)


def resolve_number_golds(drafts: list[Draft], decimal: str | None, warnings: list[str]) -> None:
    """Rewrite each gold in plain digits. A gold that is not a number, such as "5 km", is left to its grader."""
    by_file = defaultdict(list)
    for draft in drafts:
        # The grader reads simple units, but not those with products or negative powers.
        if (quantity := _quantity(draft.answer)) and _COMPOUND_UNIT.match(quantity[2]):
            draft.answer = quantity[1]
        if by_mark := parse_number(draft.answer):
            by_file[draft.file].append((draft, by_mark))
    for pairs in by_file.values():
        written = [(draft, by_mark) for draft, by_mark in pairs if not _is_numeric_cell(draft)]
        mark = decimal or _decimal_mark(written, warnings)
        refuse([d for d, by_mark in written if mark not in by_mark], f"{{gold}} is no number if `decimal` is {mark!r}.")
        accounted = [d for d, by_mark in written if _normalise_width(d.answer).endswith((")", "-"))]
        warn(accounted, "{gold} was read as a negative number, as accountants write one.", warnings)
        padded = [draft for draft, _ in written if re.fullmatch(r"0\d+", draft.answer)]
        warn(padded, "{gold} is graded as a number. If its zeros count, set `kind: text`.", warnings)
        for draft, by_mark in pairs:
            own = "." if _is_numeric_cell(draft) else mark
            if not re.fullmatch(r"0\d+", draft.answer):
                draft.answer = by_mark[own]
            draft.aliases = tuple(parse_number(as_text(alias)).get(own, alias) for alias in draft.aliases)


def _decimal_mark(written: list[tuple[Draft, dict[str, str]]], warnings: list[str]) -> str:
    only = {mark: [draft for draft, by_mark in written if list(by_mark) == [mark]] for mark in _WITH_MARK}
    ambiguous = [(draft, by_mark) for draft, by_mark in written if len(set(by_mark.values())) > 1]
    fix = 'Set `decimal: "."` or `decimal: ","`.'
    if only["."] and only[","]:
        usual, odd = sorted(only.values(), key=len, reverse=True)
        other = f"{usual[0].answer!r} ({usual[0].place})"
        refuse(odd, f"{{gold}} and {other} use different decimal marks. Write them alike, or set `kind: text`.")
    if only[","] and only[","][0].delimiter != ";":
        warn(only[","][:1], "the comma in {gold} was read as a decimal mark. If not, set `kind: text`.", warnings)
    if only["."] or only[","] or not ambiguous:
        return "," if only[","] else "."
    for draft, by_mark in ambiguous:
        comma = "," in _normalise_width(draft.answer)
        # Semicolons are what spreadsheets write where the comma is the decimal mark; tabs say nothing.
        if draft.delimiter == ";" or (comma and draft.delimiter in ("\t", "|")):
            raise MootError(
                row_message([draft], f"{{gold}} is ambiguous: it could be {by_mark['.']} or {by_mark[',']}. {fix}")
            )
        if comma and not draft.working:
            message = f"{{gold}} is ambiguous, and was read as {by_mark['.']}, not {by_mark[',']}. {fix}"
            warnings.append(row_message([draft], message))
            break
    return "."
