"""Numbers as people write them. One decimal mark must fit a whole column."""

import re
import unicodedata
from collections import defaultdict
from decimal import Decimal

from moot.tasks.cells import Percentage, as_text, plain_number
from moot.tasks.draft import Draft, about, refuse, warn
from moot.util.errors import MootError

_MINUS = str.maketrans("−–‒", "---")
_CURRENCY = r"(?:[$€£¥₹]|USD|EUR|GBP|CHF)"
_WRITTEN = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+]?) ?(?:{_CURRENCY} ?)?(?P<late>-?)(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?)\.?"
    rf"(?P<exponent>[eE][-+]?\d{{1,4}})?(?P<percent> ?%)?(?: ?{_CURRENCY})?(?(open)\)|(?P<trailing>-?))"
)
_FRACTION = re.compile(r"-?(?:\d+ )?\d+/[1-9]\d*")
_WITH_MARK = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}'’ ]\d{{3}})+{indian})(?:[{mark}]\d+)?")
    for mark, group, indian in ((".", ",", r"|[1-9]\d?(?:,\d\d)+,\d{3}"), (",", ".", ""))
}
_LONGEST = 2000


def _normal(text: str) -> str:
    # Only width is folded: full normalisation would turn 10² into 102.
    if text.isascii():
        return text
    wide = (unicodedata.normalize("NFKC", c) if "！" <= c <= "～" or c.isspace() else c for c in text)
    return "".join(wide).translate(_MINUS)


def values(text: str) -> dict[str, str]:
    """The number in plain digits under each decimal mark that makes sense of it; empty if it is no number."""
    if len(text) > _LONGEST:
        return {}
    text = _normal(text)
    if _FRACTION.fullmatch(text):
        return dict.fromkeys(_WITH_MARK, text)
    found = _WRITTEN.fullmatch(text)
    if not found or sum(bool(found[part]) for part in ("open", "sign", "late", "trailing")) > 1:
        return {}
    sign = "-" if found["open"] or found["late"] or found["trailing"] or found["sign"] == "-" else ""
    read = {}
    for mark, pattern in _WITH_MARK.items():
        if pattern.fullmatch(found["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", found["digits"]).replace(mark, ".")
            number = Decimal(sign + digits + (found["exponent"] or ""))
            read[mark] = plain_number(number) + ("%" if found["percent"] else "")
    return read


def is_number(text: str) -> bool:
    return bool(values(text))


def _is_typed(draft: Draft) -> bool:
    """Whether the file stored a number, whose text is then moot's own and has a decimal point."""
    cell = draft.cell[0] if isinstance(draft.cell, list) else draft.cell
    return isinstance(cell, Percentage) or not isinstance(cell, str)


def settle_numbers(drafts: list[Draft], decimal: str | None, warnings: list[str]) -> None:
    """Rewrites each gold in plain digits. One that is no number, such as "5 km", is left to its grader."""
    by_file = defaultdict(list)
    for draft in drafts:
        if read := values(draft.answer):
            by_file[draft.file].append((draft, read))
    for pairs in by_file.values():
        written = [(draft, read) for draft, read in pairs if not _is_typed(draft)]
        mark = decimal or _decimal_mark(written, warnings)
        refuse([d for d, read in written if mark not in read], f"{{gold}} is no number if `decimal` is {mark!r}.")
        accounted = [d for d, read in written if _normal(d.answer).endswith((")", "-"))]
        warn(accounted, "{gold} was read as a negative number, as accountants write one.", warnings)
        padded = [draft for draft, _ in written if re.fullmatch(r"0\d+", draft.answer)]
        warn(padded, "{gold} is graded as a number. If its zeros count, set `kind: text`.", warnings)
        for draft, read in pairs:
            own = "." if _is_typed(draft) else mark
            if not re.fullmatch(r"0\d+", draft.answer):
                draft.answer = read[own]
            draft.aliases = tuple(values(as_text(alias)).get(own, alias) for alias in draft.aliases)


def _decimal_mark(written: list[tuple[Draft, dict[str, str]]], warnings: list[str]) -> str:
    only = {mark: [draft for draft, read in written if list(read) == [mark]] for mark in _WITH_MARK}
    doubtful = [(draft, read) for draft, read in written if len(set(read.values())) > 1]
    fix = 'Set `decimal: "."` or `decimal: ","`.'
    if only["."] and only[","]:
        usual, odd = sorted(only.values(), key=len, reverse=True)
        other = f"{usual[0].answer!r} ({usual[0].place})"
        refuse(odd, f"{{gold}} and {other} use different decimal marks. Write them alike, or set `kind: text`.")
    if only[","] and only[","][0].delimiter != ";":
        warn(only[","][:1], "the comma in {gold} was read as a decimal mark. If not, set `kind: text`.", warnings)
    if only["."] or only[","] or not doubtful:
        return "," if only[","] else "."
    for draft, read in doubtful:
        comma = "," in _normal(draft.answer)
        # Semicolons are what spreadsheets write where the comma is the decimal mark; tabs say nothing.
        if draft.delimiter == ";" or (comma and draft.delimiter in ("\t", "|")):
            raise MootError(about([draft], f"{{gold}} is ambiguous: it could be {read['.']} or {read[',']}. {fix}"))
        if comma and not draft.working:
            message = f"{{gold}} is ambiguous, and was read as {read['.']}, not {read[',']}. {fix}"
            warnings.append(about([draft], message))
            break
    return "."
