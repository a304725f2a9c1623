"""A mathematical expression, interval, tuple, set, matrix or equation."""

import re
from fractions import Fraction
from functools import partial

from moot.grading.answers.kind import ShortKind, golds
from moot.grading.answers.latex import split
from moot.grading.answers.math_forms import Form, form
from moot.grading.answers.number import Number, same_numeral
from moot.grading.answers.numerals import Numeral
from moot.grading.replies.characters import SENTENCE_END
from moot.grading.replies.stance import WITHHELD, closing_sentences, declines
from moot.grading.replies.statements import Statement
from moot.grading.results import RIGHT, WRONG, Ask, Grade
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
_JOINT = re.compile(r",? (?:and|or)(?: maybe| perhaps| possibly)? |, ?")
_RATIONAL = re.compile(r"-?\d+(?:/\d+)?")
_NUMBER = Number()


class Math(ShortKind):
    def instruction(self, question: Question) -> str:
        return r"End your reply with the final answer inside \boxed{}."

    def stated(self, answer: str, question: Question) -> str:
        return f"Answer: \\boxed{{{answer}}}"

    def announced(self, statement: Statement, question: Question) -> str | None:
        if statement.boxed:
            answer = statement.span
            if re.fullmatch(r"(?i:\W*(?:\\text\{)?(?:(?:your |final )?answer)?\W*)", answer) or declines(
                answer.removeprefix("\\text{")
            ):
                return None
        else:
            answer = _leading(statement.span, statement.labelled)
        return _unless_hedged(answer) if answer else None

    def unannounced(self, text: str, question: Question) -> str | None:
        # A displayed formula spans lines, and is one sentence.
        text = _FORMULA.sub(
            lambda formula: f"${' '.join(formula[formula.lastindex or 0].split()).rstrip('.')}$", text[-6000:]
        )
        for sentence in closing_sentences(text):
            if "\\boxed" in sentence:
                return None  # A box that is empty or was never closed.
            formulas = list(_FORMULA.finditer(sentence))
            if formulas and not re.search(r"\d", sentence[formulas[-1].end() :]):
                first = len(formulas) - 1
                while first and _JOINT.fullmatch(sentence, formulas[first - 1].end(), formulas[first].start()):
                    first -= 1
                return _unless_hedged(_leading(sentence[formulas[first].start() :], False), sentence)
            prose = list(_PROSE.finditer(sentence))
            ending = sentence[prose[-1].end() if prose else 0 :].strip(" \n.:,*")
            if re.search(r"[\\^=(\[π√∞]|\d[a-z]|[a-z] ?[-+/]", ending) or (
                not prose and ending and ending == text.strip(" \n.")
            ):
                return _unless_hedged(ending, sentence)
            if re.search(r"\d", sentence) and (number := _NUMBER.unannounced(sentence, question)) is not None:
                return number
        return text.strip(" \n.") if re.fullmatch(r"\s*[A-Za-z]{1,20}\.?\s*", text) and not declines(text) else None

    async def vote(self, answer: str, question: Question, executors: Executors) -> str:
        key = (await _form(answer, executors)).key
        return key if len(key) <= 32 else fingerprint(key)

    async def score(self, answer: str, task: Task, ask: Ask | None, executors: Executors) -> Grade:
        said = await _form(answer, executors)
        for gold in golds(task):
            wanted = await _form(gold, executors)
            if said.matches(wanted):
                return RIGHT
            if not (said.full and wanted.full) and same_numeral(_numeral(said, answer), _numeral(wanted, gold)):
                return RIGHT
        return Grade(0.0, "could not be evaluated, so compared as written") if "as written:" in said.key else WRONG


async def _form(answer: str, executors: Executors) -> Form:
    async def evaluate(latex: str) -> str:
        return await executors.once(partial(executors.algebra.value, latex), "algebra", latex)

    return await form(answer, evaluate)


def _numeral(read: Form, source: str) -> Numeral | None:
    return Numeral(Fraction(read.key), "%" in source, 0) if _RATIONAL.fullmatch(read.key) else None


def _leading(line: str, labelled: bool) -> str:
    """The mathematics with which a line begins, without the words after it."""
    lead_in = _LEAD_IN.match(line)
    line = line[lead_in.end() if lead_in else 0 :]
    if formula := _FORMULA.match(line):
        answer = formula[formula.lastindex or 0].strip()
        while (joint := _JOINT.match(line, formula.end())) and (formula := _FORMULA.match(line, joint.end())):
            if re.match(r" (?:is|are|was|gives|does)\b", line[formula.end() :]):
                break
            answer += (" or " if "or" in joint.group() else ", ") + formula[formula.lastindex or 0].strip()
        return "" if "\\boxed" in answer else answer.removesuffix(".")
    end = next((end.start() for end in SENTENCE_END.finditer(line) if end.group()[0] != "!"), len(line))
    line = re.sub(r"\A\*\*|\*\*\Z|\*\*(?= )|`|\A\"|\"[,}]*\Z", "", line[:end].strip()).replace(" or maybe ", " or ")
    if declines(line) or "\\boxed" in line:
        return ""
    prose = _PROSE.search(line)
    if prose is None:
        return line
    before = re.sub(r"(?: and| or|[ ,;(])+\Z", "", line[: prose.start()])
    if before and before.lower() not in ("a", "an", "i"):
        return before
    return line if (labelled and re.fullmatch(r"[A-Za-z]+(?: [A-Za-z]+){0,2}", line)) else ""


def _unless_hedged(answer: str, sentence: str = "") -> str:
    """`x = 2 or x = 3` lists roots, and `1/2 or 0.5` restates; `2 or 3` wavers."""
    options = split(answer, r" or |\\text\{ ?or ?\}")
    if len(options) == 1 or (
        re.search(r"[=<>≤≥]|\\[lg]e", options[0]) and not re.search(r"(?i)maybe|not sure", sentence)
    ):
        return answer
    number = _NUMBER.announced(Statement(0, 0, " or ".join(options), True), Question(id="", kind="number", text=""))
    restated = (
        number
        and re.fullmatch(r"[-\d./%]+", number)
        and all(re.fullmatch(r"(?:[-\d./%{} ]|\\d?frac|\\%)+", it) for it in options)
    )
    return options[0] if restated else WITHHELD
