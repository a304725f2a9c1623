"""Answers that are a mathematical expression, interval, tuple, set, matrix or equation."""

import re
from fractions import Fraction
from functools import partial

from moot.grading.answers.kind import ShortKind, golds
from moot.grading.answers.latex import split_top_level
from moot.grading.answers.math_forms import MathForm, canonical_form
from moot.grading.answers.number import NumberKind, is_within, numbers_match
from moot.grading.answers.number_parser import ParsedNumber
from moot.grading.replies.hedging import WITHHELD, closing_sentences, is_refusal
from moot.grading.replies.normalise import SENTENCE_END
from moot.grading.replies.statements import AnswerStatement
from moot.grading.results import RIGHT, WRONG, AskModel, Grade
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors
from moot.util.hashing import fingerprint

_FORMULA = re.compile(
    r"\$\$([^$]{1,600})\$\$|(?<!\\)\$((?:[^$\\\n]|\\.){1,600})\$|\\\((.{1,600}?)\\\)|\\\[([\s\S]{1,600}?)\\\]"
)
_LEAD_IN = re.compile(
    r"(?:[\s:]|\*\*|(?:therefore|thus|then|still|indeed|clearly|probably|simply|just|exactly|approximately|about"
    r"|equal to|either)\b,?)*"
)
_PROSE = re.compile(
    r"(?<![\\a-zA-Z{])(?!(?:sqrt|arc|sin|cos|tan|cot|sec|csc|log|exp|inf|and|thousand|[mb]illion))"
    r"(?:[A-Za-z][a-z]*[aeiou][a-z]+(?<=[a-z]{3})|[aeiou][a-z]{2,}|is|as|if|in|so|to|of|by|we|it)\b(?![^{}]{0,40}\})"
)
_LINK = re.compile(r",? (?:and|or)(?: maybe| perhaps| possibly)? |, ?")
_RATIONAL = re.compile(r"-?\d+(?:/\d+)?")
_CONSTANT = re.compile(rf"{_RATIONAL.pattern}|~-?\d+\.\d*(?:e[-+]\d{{1,3}})?")
_UNFINISHED = re.compile(r"(?:\\[(\[]|[=^{(]|\\(?:[dt]?frac|sqrt|cdot|times))\Z")
_BRACKETS = (("{", "}"), ("\\(", "\\)"), ("\\[", "\\]"))
_NUMBER = NumberKind()


class MathKind(ShortKind):
    def instruction(self, question: Question) -> str:
        return r"End your reply with the final answer inside \boxed{}."

    def format_answer(self, answer: str, question: Question) -> str:
        return f"Answer: \\boxed{{{answer}}}"

    def from_statement(self, statement: AnswerStatement, question: Question) -> str | None:
        if statement.boxed:
            answer = statement.span
            is_placeholder = re.fullmatch(r"(?i:\W*(?:\\text\{)?(?:(?:your |final )?answer)?\W*)", answer)
            if is_placeholder or is_refusal(answer.removeprefix("\\text{")):
                return None
        else:
            answer = _leading_math(statement.span, statement.labelled)
        return _unless_hedged(answer) if answer and (statement.boxed or not _is_unfinished(answer)) else None

    def from_prose(self, text: str, question: Question) -> str | None:
        # Put each displayed formula on one line, so that it is not split into sentences.
        text = _FORMULA.sub(
            lambda formula: f"${' '.join(formula[formula.lastindex or 0].split()).rstrip('.')}$", text[-6000:]
        )
        for sentence in closing_sentences(text):
            if "\\boxed" in sentence:
                return None  # A box that is empty or was never closed.
            if _is_unfinished(sentence):
                return WITHHELD
            formulas = list(_FORMULA.finditer(sentence))
            if formulas and not re.search(r"\d", sentence[formulas[-1].end() :]):
                first = len(formulas) - 1
                while first and _LINK.fullmatch(sentence, formulas[first - 1].end(), formulas[first].start()):
                    first -= 1
                return _unless_hedged(_leading_math(sentence[formulas[first].start() :], False), sentence)
            prose = list(_PROSE.finditer(sentence))
            ending = sentence[prose[-1].end() if prose else 0 :].strip(" \n.:,*")
            if re.search(r"[\\^=(\[π√∞]|\d[a-z]|[a-z] ?[-+/]", ending) or (
                not prose and ending and ending == text.strip(" \n.")
            ):
                return _unless_hedged(ending, sentence)
            if re.search(r"\d", sentence) and (number := _NUMBER.from_prose(sentence, question)) is not None:
                return number
        return text.strip(" \n.") if re.fullmatch(r"\s*[A-Za-z]{1,20}\.?\s*", text) and not is_refusal(text) else None

    async def vote_key(self, answer: str, question: Question, executors: Executors) -> str:
        key = (await _cached_form(answer, executors)).key
        return key if len(key) <= 32 else fingerprint(key)

    async def score(self, answer: str, task: Task, ask: AskModel | None, executors: Executors) -> Grade:
        actual = await _cached_form(answer, executors)
        for gold in golds(task):
            expected = await _cached_form(gold, executors)
            if actual.matches(expected):
                return RIGHT
            if not (actual.full and expected.full) and _is_near(answer, actual, gold, expected, task.gold.tolerance):
                return RIGHT
        return Grade(0.0, "could not be evaluated, so compared as written") if "as written:" in actual.key else WRONG


async def _cached_form(answer: str, executors: Executors) -> MathForm:
    async def evaluate(latex: str) -> str:
        return await executors.cached(partial(executors.algebra.evaluate, latex), "algebra", latex)

    return await canonical_form(answer, evaluate)


def _is_near(answer: str, actual: MathForm, gold: str, expected: MathForm, tolerance: str) -> bool:
    """Whether two constants that differ are within the tolerance, or are one number rounded or as a percentage."""
    if _CONSTANT.fullmatch(actual.key) and _CONSTANT.fullmatch(expected.key):
        values = [Fraction(form.key.removeprefix("~")) for form in (actual, expected)]
        if is_within(values[0], values[1], tolerance):
            return True
    # Only a decimal can have been rounded: 1 - 2^-60 is exact, however close to 1.
    is_inexact = re.search(r"\.\d|%", answer + gold) is not None
    return is_inexact and numbers_match(_as_number(actual, answer), _as_number(expected, gold), tolerance)


def _as_number(canonical: MathForm, source: str) -> ParsedNumber | None:
    return ParsedNumber(Fraction(canonical.key), "%" in source, 0) if _RATIONAL.fullmatch(canonical.key) else None


def _is_unfinished(text: str) -> bool:
    """Whether the text breaks off inside a formula."""
    bare = re.sub(r"\\[{}]", "", text).rstrip()
    is_open = any(bare.count(opening) > bare.count(closing) for opening, closing in _BRACKETS)
    return is_open or _UNFINISHED.search(bare[-8:]) is not None


def _leading_math(line: str, labelled: bool) -> str:
    """The mathematics that the line begins with, without the words after it. Empty if there is none."""
    line = _LEAD_IN.sub("", line, count=1)
    if formula := _FORMULA.match(line):
        answer = formula[formula.lastindex or 0].strip()
        while (link := _LINK.match(line, formula.end())) and (formula := _FORMULA.match(line, link.end())):
            if re.match(r" (?:is|are|was|gives|does)\b", line[formula.end() :]):
                break
            answer += (" or " if "or" in link.group() else ", ") + formula[formula.lastindex or 0].strip()
        return "" if "\\boxed" in answer else answer.removesuffix(".")
    end = next((end.start() for end in SENTENCE_END.finditer(line) if end.group()[0] != "!"), len(line))
    line = re.sub(r"\A\*\*|\*\*\Z|\*\*(?= )|`|\A\"|\"[,}]*\Z", "", line[:end].strip()).replace(" or maybe ", " or ")
    if is_refusal(line) or "\\boxed" in line:
        return ""
    prose = _PROSE.search(line)
    if prose is None:
        return line
    before = re.sub(r"(?: and| or|[ ,;(])+\Z", "", line[: prose.start()])
    if before and before.lower() not in ("a", "an", "i"):
        return before
    return line if (labelled and re.fullmatch(r"[A-Za-z]+(?: [A-Za-z]+){0,2}", line)) else ""


def _unless_hedged(answer: str, sentence: str = "") -> str:
    """The answer, or WITHHELD if it hedges as `2 or 3` does. `x = 2 or x = 3` and `1/2 or 0.5` are no hedges."""
    options = split_top_level(answer, r" or |\\text\{ ?or ?\}")
    if len(options) == 1 or (
        re.search(r"[=<>≤≥]|\\[lg]e", options[0]) and not re.search(r"(?i)maybe|not sure", sentence)
    ):
        return answer
    statement = AnswerStatement(0, 0, " or ".join(options), firm=True)
    number = _NUMBER.from_statement(statement, Question(id="", kind="number", text=""))
    restated = (
        number
        and re.fullmatch(r"[-\d./%]+", number)
        and all(re.fullmatch(r"(?:[-\d./%{} ]|\\d?frac|\\%)+", option) for option in options)
    )
    return options[0] if restated else WITHHELD
