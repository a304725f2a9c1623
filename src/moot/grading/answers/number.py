"""A number: compared exactly, whatever its separators, currency or unit."""

import re
from fractions import Fraction
from functools import lru_cache

from moot.grading.answers.kind import ShortKind, golds
from moot.grading.answers.numerals import (
    DIGITS,
    SPELT,
    Numeral,
    in_digits,
    numeral_at,
    regrouped,
    same_number,
    tidy,
    whole_numeral,
    written,
)
from moot.grading.replies.characters import first_sentence
from moot.grading.replies.stance import CONCLUDING, LEAD_IN, OR, WITHHELD, closing_sentences
from moot.grading.replies.statements import Statement
from moot.grading.results import RIGHT, WRONG, Ask, Grade
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_LEAD_IN = re.compile(rf"{LEAD_IN}(?:[\[<](?=[-$\d]))?(?:\\approx ?|= ?|[A-Za-z]\w{{0,11}} ?= ?|a total of |约)?")
_UNIT = r"(?P<unit>(?: ?(?!or\b|to\b|and\b|if\b)[A-Za-z°€$/]{1,14}\b| ?[€$°]|[^\W\da-zA-Z或还]){0,3}?)"
_ALTERNATIVE = re.compile(
    rf"{_UNIT}(?:{OR}| to | ?~ ?|(?P<listed>, | and )"
    r"|,? (?:if|assuming)\b[^.]{1,80}?(?:\b(?:or|and|but|otherwise|else)"
    r"|[,;](?! [a-z])) )(?:about )?(?=[-$\\]{0,2}\d|\\frac|[a-z])",
    re.IGNORECASE,
)
_NEXT_WORD = re.compile(r" ?([A-Za-z]{1,14})\b")
_RANGE = re.compile(rf"\$?({DIGITS})-\$?({DIGITS})(?![\d.]{{0,9}} ?[-+*/=^])")
_EQUALS = re.compile(r"(?:[^=≈,;(.]|\.\d|,\d|\((?=\$?\d)){0,80}(?:=|≈|\\approx) ?")
_ARITHMETIC = re.compile(r"[\d)%a-z] ?(?:[-+*/×÷^x]|\\times|\\cdot|\\div) ?[$(\d]|\\frac")
_START = re.compile(r"(?<![A-Za-z\d_.^{#])(?:(?<![)%\]])-|(?i:minus|negative) )?[$€£¥₹]?-?(?:\.?\d|\\frac)")
_NUMBERING = re.compile(
    r"(?:\b(?:step|part|agent|round|question|problem|option|case|method|solution|equation|figure|page|no\.) ?#?)\Z",
    re.IGNORECASE,
)
_CIRCUMSTANCE = re.compile(
    r"\b(?:in|after|for|per|over|across|from|on|with|within|among|each|every|all|out of|than|during|of the)(?: the"
    r"| all| these)? \Z",
    re.IGNORECASE,
)
_DENIED = re.compile(r"(?:\bnot(?: the)?|n't|n't be|not be|\bnever|\binstead of|\brather than|不是|√|sqrt[({]?) ?\Z")
_WAVERING = re.compile(r"\b(?:maybe|perhaps|might|could|possibly)\b", re.IGNORECASE)
_GUESS = re.compile(
    r"\b(?:maybe|perhaps|possibly|(?:might|could|may) (?:also |equally )?be) \$?(-?\d[\d,.]*\d|\d)", re.IGNORECASE
)
_UNDECIDED = re.compile(
    r"(?:somewhere|anywhere) from \W?\d|\d (?:and|or) \S{1,20} are (?:both )?(?:plausible|possible)"
)
_OPENING = re.compile(r"\s{0,8}(?:([^\n=]{1,40})\n\s{0,8}|(?!1\.)(\d{1,12})\. )(?=[A-Za-z(])")
_CALLED_THE_ANSWER = re.compile(r"(\S{1,40}) is (?:my|the) (?:final |correct )?answer\b(?! to)")
_SPACED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:(?: \d{3}){2,8}(?![\d/])| 0\d\d(?![\d/])| \d{3}(?=\.?\s{0,2}\Z))")
_SUM_IN_WORDS = re.compile(
    r"(\$?\d[^.,;:(]{0,40}) (?:multiplied by|divided by|times|plus|minus) [^.;]{1,160}? equals (?=\$?-?\d)"
)
_IRRATIONAL = re.compile(r"-?(?:√|π|\\?(?:sqrt|pi|log|ln)(?![a-z]))")
_SUBORDINATE = re.compile(r",? \b(?:because|since|which|that is,|i\.e\.,?|given that|as there) ")
_LIST_NUMBER = re.compile(
    r"^ {0,8}\d{1,2}[.)] (?=\S)(?<!\A\d\. )(?<!\A\d\d\. )|\A1\. (?=.{1,600}\n{1,2}2\. )", re.MULTILINE
)
_BOLD = re.compile(r"\*\*([^*\n]{1,60})\*\*")
_ASKS_IN = re.compile(r"\b(?:in|how many) (thousand|million|billion|trillion)s?\b|多少([万亿])", re.IGNORECASE)


class Number(ShortKind):
    marker = re.compile(r"the correct (?:total|value|result|number|amount|count) is\b")

    def instruction(self, question: Question) -> str:
        return 'End your reply with a line "Answer: N", where N is just the number.'

    def gold_problem(self, task: Task) -> str | None:
        unreadable = next((gold for gold in golds(task) if _parsed(gold, "") is None), None)
        return None if unreadable is None else f"the gold answer {unreadable[:60]!r} is not a number"

    def announced(self, statement: Statement, question: Question) -> str | None:
        if _INTEGER.fullmatch(bare := statement.span.removesuffix(".")):
            return bare
        line = tidy(statement.span)
        if "\\boxed" in line and not statement.boxed:
            line = line.partition("\\boxed")[0]
        answer = _leading(line, question)
        if answer is None and statement.boxed and re.search(r"\d", line):
            return _expression(line) if re.search(r"[\\^]|\d[a-z]\b", line) else self.unannounced(line, question)
        return answer

    def unannounced(self, text: str, question: Question) -> str | None:
        spelt = not re.search(r"\d", text)
        wavered: str | None = None
        closing = list(closing_sentences(_LIST_NUMBER.sub("", text)))
        if closing and not any(CONCLUDING.match(sentence) for sentence in closing):
            # An answer may come first, alone on its line, and its reasons after it.
            first = _OPENING.match(text) or _CALLED_THE_ANSWER.search(text[-600:])
            if first and re.fullmatch(r"[^a-zA-Z]+", said := first[first.lastindex or 0]) and _parsed(said, ""):
                return _leading(tidy(said), question)
        for sentence in closing:
            answer = _concluded(sentence, question, spelt)
            if answer is None:
                continue
            if wavered is not None:
                return WITHHELD if _WAVERING.search(sentence) and answer != wavered else wavered
            if not _WAVERING.search(sentence):
                return answer
            if re.match(r"\W*(?:or|but|it (?:could|might) also)\b", sentence, re.IGNORECASE):
                return WITHHELD
            wavered = answer
        return wavered

    async def vote(self, answer: str, question: Question, executors: Executors) -> str:
        return answer.removesuffix("%")

    async def score(self, answer: str, task: Task, ask: Ask | None, executors: Executors) -> Grade:
        if answer == task.gold.answer:
            return RIGHT
        unit = _unit(task.question)
        return RIGHT if any(same_numeral(_parsed(answer, ""), _parsed(gold, unit)) for gold in golds(task)) else WRONG


def same_numeral(answer: Numeral | None, gold: Numeral | None) -> bool:
    """A percent sign on one side only may be a unit (25 and 25%) or a hundredth (0.25 and 25%)."""
    if answer is None or gold is None or answer.value is None or gold.value is None:
        return False
    if same_number(answer.value, gold.value):
        return True
    if answer.percent == gold.percent:
        return False
    share = gold.value if answer.percent else answer.value
    hundredth = Fraction(1, 100) if answer.percent else Fraction(100)
    # Against a whole number, such as a gold of 5, 500% is a hundred times too much and not another spelling.
    return (share.denominator > 1 or share == 1) and same_number(answer.value * hundredth, gold.value)


@lru_cache(maxsize=4096)
def _parsed(text: str, unit: str) -> Numeral | None:
    return whole_numeral(text, unit=unit)


def _unit(question: Question) -> str:
    """The scale that the question asks for the answer in, as in "how many million"."""
    asked = _ASKS_IN.search(question.text[-200:])
    return (asked[1] or asked[2]).lower() if asked else ""


def _expression(text: str) -> str:
    """An answer that is no plain number. It is kept as written, and so is wrong."""
    return re.sub(r"\s+", "", first_sentence(text)).strip("$")[:200]


def _shown(numeral: Numeral, source: str) -> str:
    return _expression(source) if numeral.value is None else written(numeral.value) + "%" * numeral.percent


def _leading(line: str, question: Question) -> str | None:
    """The number with which a line begins, or the result of the sum with which it does."""
    lead_in = _LEAD_IN.match(line)
    line = regrouped(in_digits(line[lead_in.end() if lead_in else 0 :]))
    if re.match(r"(?:somewhere |anywhere )?between \W?\d", line) or _is_range(line, 0):
        return WITHHELD
    if (worded := _SUM_IN_WORDS.match(line)) and not _SUBORDINATE.search(worded[1]):
        line = line[worded.end() :]
    if _IRRATIONAL.match(line) and "=" not in line:
        return _expression(line)
    unit = _unit(question)
    start, numeral = 0, numeral_at(line, unit=unit)
    if numeral is None or re.match(r"(?i:one) (?:of|that|which|more|less)\b", line):
        return None
    while equals := _EQUALS.match(line, numeral.end):
        result = numeral_at(line, equals.end(), unit=unit)
        # "3 + 4 = 7" is worked out; "240 minutes = 4 hours" and "1/3 = 0.33" only restate.
        restated = numeral.value is not None and re.fullmatch(
            r"\d+/\d+ ?|\\frac\{\d+\}\{\d+\} ?", line[start : equals.end()].rstrip("=≈ ").removesuffix("\\approx")
        )
        if result is None or not _ARITHMETIC.search(line, start, equals.end()) or (restated and _near(numeral, result)):
            break
        start, numeral = equals.end(), result
    return WITHHELD if _hedged(line, numeral) else _shown(numeral, line[start:])


def _near(exact: Numeral, rounded: Numeral) -> bool:
    return exact.value is not None and rounded.value is not None and abs(exact.value - rounded.value) < 1


def _is_range(text: str, start: int) -> bool:
    span = _RANGE.match(text, start)
    low, high = (numeral_at(span[1]), numeral_at(span[2])) if span else (None, None)
    return bool(low and high and low.value is not None and high.value is not None and low.value < high.value)


def _hedged(text: str, first: Numeral) -> bool:
    """Whether another number is offered beside this one, other than the same amount in another form or unit."""
    link = _ALTERNATIVE.match(text, first.end)
    second = numeral_at(text, link.end()) if link else None
    if link is None or second is None or same_numeral(first, second):
        return False
    after = _NEXT_WORD.match(text, second.end)
    other_unit = after[1].lower().rstrip("s") if after else ""
    if link["listed"] and (link["unit"] or not re.match(r"\W{0,3}\Z|, \d|\. | (?:or|and) \d", text[second.end :])):
        return False
    own_unit = link["unit"].lower() or ("dollars" if "$" in text[: first.end][-12:] and other_unit == "cent" else "")
    converted = own_unit and other_unit not in ("", "if", "depending", "in", "but", "i") and other_unit not in own_unit
    return not converted


def _concluded(sentence: str, question: Question, spelt: bool) -> str | None:
    """The number that a sentence arrives at, as against those that it mentions on the way."""
    bold = [part for part in _BOLD.findall(sentence) if re.search(r"\d", part) and not part.endswith(":")]
    text = tidy(re.sub(r"<<[^<>]{0,80}>>", "", bold[0] if len(bold) == 1 and " or " not in sentence else sentence))
    for shorter in (re.sub(r" \([^()]{0,120}\)(?! ?[-+*/=])", "", text), _SUBORDINATE.split(text)[0]):
        if len(shorter) < len(text) and re.search(r"\d", shorter):
            text = shorter
    if len(set(_GUESS.findall(text))) > 1 or _UNDECIDED.search(text):
        return WITHHELD
    text = _SPACED.sub(lambda spaced: spaced.group().replace(" ", ""), text)
    result = max(text.rfind("="), text.rfind("≈"))
    found = _numerals(text, result + 1, question, spelt) or _numerals(text, 0, question, spelt)
    if not found:
        return None
    if any(
        (_is_range(text, start) and start == found[-1][0])
        or (_hedged(text, numeral) and _offered(text, start, numeral))
        for start, numeral in found[-2:]
    ):
        return WITHHELD
    if len(found) > 1:
        given = set(re.findall(DIGITS, question.text))
        found = [it for it in found if not _CIRCUMSTANCE.search(text[max(0, it[0] - 20) : it[0]])] or found
        found = [it for it in found if text[it[0] : it[1].end].strip("$% ") not in given] or found
    if len(found) > 1 and re.search(r"\bor\b", text[found[-2][1].end : found[-1][0]]):
        found.pop()  # The same amount again, in another unit.
    start, numeral = found[-1]
    return _shown(numeral, text[start:])


def _offered(text: str, start: int, numeral: Numeral) -> bool:
    """In prose, "from 3 to 5" and "3 and 5" are no hedge."""
    return (
        text[:start].endswith("between ")
        or re.search(r"(?i:\bor\b)|或", text[numeral.end : numeral.end + 40]) is not None
    )


def _numerals(text: str, position: int, question: Question, spelt: bool) -> list[tuple[int, Numeral]]:
    found = []
    unit = _unit(question)
    while start := (SPELT if spelt else _START).search(text, position):
        numeral = numeral_at(text, start.start(), unit=unit)
        position = max(start.end(), numeral.end if numeral else 0)
        before = text[max(0, start.start() - 14) : start.start()]
        if numeral is None or _NUMBERING.search(before) or _DENIED.search(before):
            continue
        if re.match(r"(?:st|nd|rd|th)\b|-[a-z]", text[position : position + 3]):
            continue
        if start.group().lower() != "one" or text.strip(" .\n").lower() == "one":
            found.append((start.start(), numeral))
    return found
