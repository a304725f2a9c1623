"""Answers that are numbers. They are compared exactly or within a tolerance, whatever their form or unit."""

import re
from fractions import Fraction

from moot.grading.answers.kind import ShortKind, golds
from moot.grading.answers.number_parser import (
    DIGITS,
    NUMBER_WORDS,
    ParsedNumber,
    clean_number_text,
    format_number,
    join_digit_groups,
    parse_number,
    parse_number_at,
    rewrite_number_words,
    values_match,
)
from moot.grading.replies.hedging import CONCLUDING, LEAD_IN, OR, WITHHELD, closing_sentences
from moot.grading.replies.normalise import first_sentence
from moot.grading.replies.statements import AnswerStatement
from moot.grading.results import RIGHT, WRONG, AskModel, Grade
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_BOUND = re.compile(r"\** ?(?:[<>] ?|(?i:more|less|greater|fewer) than )\$?-?\d[\d,.]*(?: [a-z]+)?[*.]*\s*\Z")
_AMOUNT = r"\$?-?\d[\d,.]*(?: [a-z]+)?"
_INCLUSIVE_BOUND = re.compile(
    rf"\** ?(?:(?:[≥≤] ?|[<>]= ?|at (?:least|most) |up to |no (?:more|less|fewer) than ){_AMOUNT}"
    rf"|{_AMOUNT}(?:\+| or (?:more|less|fewer)))[*.]*\s*\Z",
    re.IGNORECASE,
)
_ASKS_FOR_BOUND = re.compile(
    r"\b(?:least|most|min|max|fewest|smallest|largest|greatest|lowest|highest|need|must|require|enough|up to|can\b)",
    re.IGNORECASE,
)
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
_OPERATION = re.compile(r"[\d)] ?[-+*×÷] ?(?!10 ?(?:\^|\*\*))[(\d]")
"""A power of ten only spells a number."""
_START = re.compile(r"(?<![A-Za-z\d_.^{#])(?:(?<![)%\]])-|(?i:minus|negative) )?[$€£¥₹]?-?(?:\.?\d|\\frac)")
_NUMBERING = re.compile(
    r"(?:\b(?:step|part|agent|round|question|problem|option|case|method|solution|equation|figure|page|no\."
    r"|(?-i:Table|Section|Chapter|Note|Exhibit|Appendix|Item|Schedule)) ?#?)\Z",
    re.IGNORECASE,
)
_CIRCUMSTANCE = re.compile(
    r"\b(?:in|after|for|per|over|across|from|on|with|within|among|each|every|all|out of|than|during|of the)(?: the"
    r"| all| these)? \Z",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"(?:\bnot(?: the)?|n't|n't be|not be|\bnever|\binstead of|\brather than|不是|√|sqrt[({]?) ?\Z")
_UNCERTAIN = re.compile(r"\b(?:maybe|perhaps|might|could|possibly)\b", re.IGNORECASE)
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
_CURRENCY = r"(?:(?-i:[A-Z]{3}) |[A-Z]{0,2}[$€£¥₹] ?|(?:\w{2,10} )?(?:dollar|euro|pound)s? )?"
_ASKS_IN = re.compile(
    rf"(?:\bin |\bhow many |\(){_CURRENCY}(thousand|million|billion|trillion)s?\b|多少([万亿])", re.IGNORECASE
)
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
_DATE = re.compile(rf"\b(?:\d\d? {_MONTH},?|{_MONTH}(?: \d\d?(?:st|nd|rd|th)?,?)?) (?:1\d|20)\d\d\b")
_ASKS_WHEN = re.compile(
    r"\bwhen (?:did|was|were|will|is|does)\b|\b(?:what|which) (?:\w+ )?(?:year|day|date)\b", re.IGNORECASE
)


class NumberKind(ShortKind):
    marker = re.compile(r"the correct (?:total|value|result|number|amount|count) is\b")

    def instruction(self, question: Question) -> str:
        return 'End your reply with a line "Answer: N", where N is just the number.'

    def gold_problem(self, task: Task) -> str | None:
        unreadable = next((gold for gold in golds(task) if parse_number(gold) is None), None)
        return None if unreadable is None else f"the gold answer {unreadable[:60]!r} is not a number"

    def from_statement(self, statement: AnswerStatement, question: Question) -> str | None:
        if _INTEGER.fullmatch(bare := statement.span.removesuffix(".")):
            return bare
        if _BOUND.match(statement.span):
            return WITHHELD
        if _INCLUSIVE_BOUND.match(statement.span) and not _ASKS_FOR_BOUND.search(question.text):
            return WITHHELD
        line = clean_number_text(statement.span)
        if "\\boxed" in line and not statement.boxed:
            line = line.partition("\\boxed")[0]
        answer = _leading_number(line, question)
        if answer is None and statement.boxed and re.search(r"\d", line):
            return _verbatim(line) if re.search(r"[\\^]|\d[a-z]\b", line) else self.from_prose(line, question)
        return answer

    def from_prose(self, text: str, question: Question) -> str | None:
        if not _ASKS_WHEN.search(question.text) and re.search(r"\d", undated := _DATE.sub("", text)):
            text = undated
        in_words = not re.search(r"\d", text)
        tentative: str | None = None
        closing = list(closing_sentences(_LIST_NUMBER.sub("", text)))
        if closing and not any(CONCLUDING.match(sentence) for sentence in closing):
            # An answer may come first, alone on its line, and its reasons after it.
            first = _OPENING.match(text) or _CALLED_THE_ANSWER.search(text[-600:])
            candidate = first[first.lastindex or 0] if first else ""
            if re.fullmatch(r"[^a-zA-Z]+", candidate) and parse_number(candidate):
                return _leading_number(clean_number_text(candidate), question)
        for sentence in closing:
            answer = _final_number(sentence, question, in_words)
            if answer is None:
                continue
            if tentative is not None:
                return WITHHELD if _UNCERTAIN.search(sentence) and answer != tentative else tentative
            if not _UNCERTAIN.search(sentence):
                return answer
            if re.match(r"\W*(?:or|but|it (?:could|might) also)\b", sentence, re.IGNORECASE):
                return WITHHELD
            tentative = answer
        return tentative

    async def vote_key(self, answer: str, question: Question, executors: Executors) -> str:
        return answer.removesuffix("%")

    async def score(self, answer: str, task: Task, ask: AskModel | None, executors: Executors) -> Grade:
        number, unit = parse_number(answer), scale_word(task.question)
        expected = (parse_number(gold, unit=unit) for gold in golds(task))
        return RIGHT if any(numbers_match(number, gold, task.gold.tolerance) for gold in expected) else WRONG


def numbers_match(answer: ParsedNumber | None, gold: ParsedNumber | None, tolerance: str = "") -> bool:
    """Whether two numbers match. If only one has a percent sign, 25% matches both 25 and 0.25."""
    if answer is None or gold is None or answer.value is None or gold.value is None:
        return False
    if values_match(answer.value, gold.value) or is_within(answer.value, gold.value, tolerance):
        return True
    if answer.percent == gold.percent:
        return False
    share = gold.value if answer.percent else answer.value
    hundredth = Fraction(1, 100) if answer.percent else Fraction(100)
    # Against a whole number, such as a gold of 5, 500% is a hundred times too much and not another spelling.
    scaled = answer.value * hundredth
    is_share = share.denominator > 1 or share == 1
    return is_share and (values_match(scaled, gold.value) or is_within(scaled, gold.value, tolerance))


def is_within(answer: Fraction, gold: Fraction, tolerance: str) -> bool:
    """Whether the answer is no further from the gold than an amount such as "0.01", or a share of it such as "1%"."""
    if not tolerance:
        return False
    amount = Fraction(tolerance.removesuffix("%"))
    return abs(answer - gold) <= (abs(gold) * amount / 100 if tolerance.endswith("%") else amount)


def scale_word(question: Question) -> str:
    """The scale word that the question wants the answer in, as in "how many million". Empty if there is none."""
    match = _ASKS_IN.search(question.text[-200:])
    return (match[1] or match[2]).lower() if match else ""


def _verbatim(text: str) -> str:
    """The answer as written, for one that is not a plain number. It will be scored as wrong."""
    return re.sub(r"\s+", "", first_sentence(text)).strip("$")[:200]


def _as_answer(numeral: ParsedNumber, source: str) -> str:
    return _verbatim(source) if numeral.value is None else format_number(numeral.value) + "%" * numeral.percent


def _leading_number(line: str, question: Question) -> str | None:
    """The number that the line begins with, or the result if it begins with a calculation."""
    line = join_digit_groups(rewrite_number_words(_LEAD_IN.sub("", line, count=1)))
    if re.match(r"(?:somewhere |anywhere )?between \W?\d", line) or _is_range(line, 0):
        return WITHHELD
    if (sum_in_words := _SUM_IN_WORDS.match(line)) and not _SUBORDINATE.search(sum_in_words[1]):
        line = line[sum_in_words.end() :]
    if _IRRATIONAL.match(line) and "=" not in line:
        return _verbatim(line)
    unit = scale_word(question)
    start, numeral = 0, parse_number_at(line, unit=unit)
    if numeral is None or re.match(r"(?i:one) (?:of|that|which|more|less)\b", line):
        return None
    while equals := _EQUALS.match(line, numeral.end):
        result = parse_number_at(line, equals.end(), unit=unit)
        # "3 + 4 = 7" is worked out; "240 minutes = 4 hours" and "1/3 = 0.33" only restate.
        restated = numeral.value is not None and re.fullmatch(
            r"\d+/\d+ ?|\\frac\{\d+\}\{\d+\} ?", line[start : equals.end()].rstrip("=≈ ").removesuffix("\\approx")
        )
        is_calculation = _ARITHMETIC.search(line, start, equals.end())
        if result is None or not is_calculation or (restated and _is_close(numeral, result)):
            break
        start, numeral = equals.end(), result
    if _repeats_a_sum(line[start : numeral.end], question):
        return None
    return WITHHELD if _is_hedged(line, numeral) else _as_answer(numeral, line[start:])


def _is_close(exact: ParsedNumber, rounded: ParsedNumber) -> bool:
    return exact.value is not None and rounded.value is not None and abs(exact.value - rounded.value) < 1


def _is_range(text: str, start: int) -> bool:
    span = _RANGE.match(text, start)
    low, high = (parse_number_at(span[1]), parse_number_at(span[2])) if span else (None, None)
    return bool(low and high and low.value is not None and high.value is not None and low.value < high.value)


def _is_hedged(text: str, first: ParsedNumber) -> bool:
    """Whether a second number is offered beside `first`. The same amount in another form or unit does not count."""
    link = _ALTERNATIVE.match(text, first.end)
    second = parse_number_at(text, link.end()) if link else None
    if link is None or second is None or numbers_match(first, second):
        return False
    after = _NEXT_WORD.match(text, second.end)
    other_unit = after[1].lower().rstrip("s") if after else ""
    if link["listed"] and (link["unit"] or not re.match(r"\W{0,3}\Z|, \d|\. | (?:or|and) \d", text[second.end :])):
        return False
    own_unit = link["unit"].lower() or ("dollars" if "$" in text[: first.end][-12:] and other_unit == "cent" else "")
    converted = own_unit and other_unit not in ("", "if", "depending", "in", "but", "i") and other_unit not in own_unit
    return not converted


def _final_number(sentence: str, question: Question, in_words: bool) -> str | None:
    """The number that the sentence concludes with, and not those that it mentions on the way."""
    bold = [part for part in _BOLD.findall(sentence) if re.search(r"\d", part) and not part.endswith(":")]
    text = bold[0] if len(bold) == 1 and " or " not in sentence else sentence
    text = clean_number_text(re.sub(r"<<[^<>]{0,80}>>", "", text))
    for shorter in (re.sub(r" \([^()]{0,120}\)(?! ?[-+*/=])", "", text), _SUBORDINATE.split(text)[0]):
        if len(shorter) < len(text) and re.search(r"\d", shorter):
            text = shorter
    if len(set(_GUESS.findall(text))) > 1 or _UNDECIDED.search(text):
        return WITHHELD
    text = _SPACED.sub(lambda spaced: spaced.group().replace(" ", ""), text)
    result = max(text.rfind("="), text.rfind("≈"))
    numbers = _find_numbers(text, result + 1, question, in_words) or _find_numbers(text, 0, question, in_words)
    if not numbers:
        return None
    if any(
        (_is_range(text, start) and start == numbers[-1][0])
        or (_is_hedged(text, numeral) and _is_alternative(text, start, numeral))
        for start, numeral in numbers[-2:]
    ):
        return WITHHELD
    if len(numbers) > 1:
        in_question = set(re.findall(DIGITS, question.text))
        numbers = [n for n in numbers if not _CIRCUMSTANCE.search(text[max(0, n[0] - 20) : n[0]])] or numbers
        numbers = [n for n in numbers if text[n[0] : n[1].end].strip("$% ") not in in_question] or numbers
    if len(numbers) > 1 and re.search(r"\bor\b", text[numbers[-2][1].end : numbers[-1][0]]):
        numbers.pop()  # The same amount again, in another unit.
    start, numeral = numbers[-1]
    return _as_answer(numeral, text[start:])


def _repeats_a_sum(text: str, question: Question) -> bool:
    """Whether the text is a calculation copied from the question. To work it out would be to answer for the speaker."""
    return bool(_OPERATION.search(text)) and "".join(text.split()) in "".join(clean_number_text(question.text).split())


def _is_alternative(text: str, start: int, numeral: ParsedNumber) -> bool:
    """Whether "or" or "between" makes the number one of two alternatives. "From 3 to 5" and "3 and 5" do not."""
    after = text[numeral.end : numeral.end + 40]
    return text[:start].endswith("between ") or re.search(r"(?i:\bor\b)|或", after) is not None


def _find_numbers(text: str, position: int, question: Question, in_words: bool) -> list[tuple[int, ParsedNumber]]:
    numbers = []
    unit = scale_word(question)
    while start := (NUMBER_WORDS if in_words else _START).search(text, position):
        numeral = parse_number_at(text, start.start(), unit=unit)
        position = max(start.end(), numeral.end if numeral else 0)
        before = text[max(0, start.start() - 14) : start.start()]
        if numeral is None or _NUMBERING.search(before) or _NEGATION.search(before):
            continue
        if re.match(r"(?:st|nd|rd|th)\b|-[a-z]", text[position : position + 3]):
            continue
        if _repeats_a_sum(text[start.start() : position], question):
            continue
        if start.group().lower() != "one" or text.strip(" .\n").lower() == "one":
            numbers.append((start.start(), numeral))
    return numbers
