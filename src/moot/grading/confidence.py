"""Reading the confidence that a reply states, and removing it so that it is not mistaken for the answer."""

import re

from moot.grading.thinking import strip_thinking

_NAME = r"(?:confidence|certainty)(?:[ _](?:level|score|rating))?(?: in (?:my|this|the) (?:final )?answer)?"
_SCALE = r"(?: ?\((?:[^()\n\d]{0,16}[01] ?(?:-|–|to|and) ?(?P<top>\d{1,3})(?:\.0)?%?|[^()\n]{1,24})\))?"
_LABEL = rf"(?:{_NAME}|置信度){_SCALE}[\"'*_ ]{{0,4}}[:=：>]"
_LEVEL = r"(?:very )?(?:high|medium|moderate|low)\b"
_VALUE = (
    r"(?P<value>-?(?:\d{1,9}(?:\.\d{1,20}|,\d{1,2}\b)?|\.\d{1,20}))"
    r"(?: ?(?P<percent>\\?[%％]|percent\b)| ?(?:/|out of) ?(?P<of>\d{1,4}))?"
)
_LABELLED = re.compile(
    rf"(?:{_LABEL}|(?:\bmy |\bwith (?:a )?|(?<![^\n])){_NAME}(?: is| of)?(?= ))"
    rf"[\s\"'*_`$~\[]{{0,8}}(?:about |around |\\boxed\{{)?(?:(?:{_LEVEL} ?[(,-] ?)?{_VALUE}|{_LEVEL})",
    re.IGNORECASE,
)
_INLINE = re.compile(
    r"(?:\bI(?:'m|’m| am) (?:about |only )?|\bwith |\()(?P<value>\d{1,3}(?:\.\d{1,9})?) ?% "
    r"(?:confident|sure|certain|certainty|confidence(?! (?:interval|level)))\b",
    re.IGNORECASE,
)
_LINE = re.compile(rf"^[ *_#(\[<-]{{0,8}}(?:my )?{_LABEL}[^\n]*\n?", re.IGNORECASE | re.MULTILINE)
_WITH_BRACKETS = re.compile(r"[(\[] ?\x00 ?[)\]]|\x00\)?")
_PEERS = re.compile(r"^ {0,3}>|\bagent \w+|\btheir\b", re.IGNORECASE)


def stated_confidence(reply: str) -> float | None:
    """The last confidence that the reply states as its own, from 0 to 1, or None.

    A bare number above 10 is a percentage. One above 1 and up to 10 has no known scale, so the result is None.
    """
    text = strip_thinking(reply)
    if not _mentions_confidence(text):
        return None
    for match in reversed(list(_LABELLED.finditer(text))):
        before = text[max(0, match.start() - 40) : match.start()].rpartition("\n")[2].rpartition(". ")[2]
        if match.group()[:3].lower() != "my " and _PEERS.search(before):
            continue
        if match["value"] is None:
            return None
        value = float(match["value"].replace(",", "."))
        scale = 100 if match["percent"] else int(match["of"] or match["top"] or (100 if value > 10 else 1))
        return _as_fraction(value, scale)
    percentages = _INLINE.findall(text)
    return _as_fraction(float(percentages[-1]), 100) if percentages else None


def without_confidence(text: str) -> str:
    """The text with every stated confidence removed."""
    if not _mentions_confidence(text):
        return text
    marked = _INLINE.sub("\0", _LABELLED.sub("\0", without_confidence_lines(text)))
    return _WITH_BRACKETS.sub("", marked)


def without_confidence_lines(text: str) -> str:
    """The text without the lines that only state a confidence. Use it where the answer is prose or code."""
    if not _mentions_confidence(text):
        return text
    # A line that goes on to give the answer stays, as does a label whose value is on the next line.
    return _LINE.sub(lambda line: line.group() if _line_continues(line.group()) else "", text)


def _line_continues(line: str) -> bool:
    return "answer:" in line.lower().partition(":")[2].replace("*", "") or line.rstrip("*_ \n").endswith(":")


def _mentions_confidence(text: str) -> bool:
    lower = text.lower()
    return "confiden" in lower or "certain" in lower or "% sure" in lower or "置信度" in lower


def _as_fraction(value: float, scale: int) -> float | None:
    return value / scale if scale and 0 <= value <= scale else None
