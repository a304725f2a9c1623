"""Answers that are yes or no, or true or false."""

import re

from moot.grading.answers.kind import CHOICE_VERB, ShortKind
from moot.grading.replies.hedging import CONCLUDING, LEAD_IN, OR, WITHHELD, closing_sentences
from moot.grading.replies.normalise import lowercase, normalise_characters, strip_markup
from moot.grading.replies.statements import AnswerStatement
from moot.grading.results import RIGHT, WRONG, AskModel, Grade
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors

_YES = ("yes", "true", "correct", "yeah", "yep", "oui", "sí", "ja", "是的", "是", "正确", "对", "はい")
_NO = ("no", "false", "incorrect", "untrue", "not true", "not correct", "nope", "definitely not", "non", "nein")
_NO_CJK = ("不是", "不正确", "不对", "否", "错误", "错", "いいえ")
_SHORT = {"y": "yes", "t": "yes", "1": "yes", "1.0": "yes", "n": "no", "f": "no", "0": "no", "0.0": "no"}
_MEANING = dict.fromkeys((*_YES, "not false"), "yes") | dict.fromkeys((*_NO, *_NO_CJK), "no")
_WORD = "|".join(sorted(_MEANING, key=len, reverse=True))
# "No" answers the question only where no noun follows it, as one does in "no way" and "no one".
_ENDS = (
    r"(?=(?<=yes)\b|[^\w -]|\Z| [^\w]| \Z"
    r"| (?:it|because|since|as|the|he|she|they|this|that|there|i|we|and|but|or|given|for|if)\b)"
)
_LEADING = re.compile(rf"{LEAD_IN}[(\[]?(?:a (?:clear|definite|resounding|firm|simple) )?({_WORD}){_ENDS}")
_OTHER = re.compile(rf"(?:{OR}| and |, (?:maybe |perhaps )?)({_WORD}){_ENDS}")
_CONCLUSION = re.compile(
    rf"(?:\b(?:so|therefore|thus|hence|overall|say|actually|wait|absolutely|definitely|maybe|perhaps|short),? "
    rf"|: )({_WORD}){_ENDS}"
    rf"|\b(?:is|it's|that's|be)(?: therefore| indeed| clearly| definitely| actually)? ((?:not )?(?:true|false)"
    rf"|untrue|not correct){_ENDS}"
)


class BooleanKind(ShortKind):
    marker = re.compile(rf"{CHOICE_VERB}|(?:verdict|conclusion)[*\" ]{{0,3}}(?::|is\b)")

    def instruction(self, question: Question) -> str:
        return 'End your reply with a line "Answer: X", where X is yes or no.'

    def format_answer(self, answer: str, question: Question) -> str:
        return f"Answer: {parse_boolean(answer) or answer}"

    def gold_problem(self, task: Task) -> str | None:
        gold = task.gold.answer
        return None if parse_boolean(gold) else f"the gold answer {gold[:60]!r} is not yes, no, true or false"

    def from_statement(self, statement: AnswerStatement, question: Question) -> str | None:
        line = lowercase(strip_markup(statement.span))
        if statement.labelled or statement.boxed:
            return _leading_boolean(line) if line.strip(" .") not in _SHORT else parse_boolean(line)
        # "The answer is correct" approves of an answer without giving one.
        return None if re.match(r"\W*(?:not |in)?correct", line) else _leading_boolean(line)

    def from_prose(self, text: str, question: Question) -> str | None:
        text = lowercase(strip_markup(text)).strip().replace("isn't", "is not")
        for sentence in closing_sentences(text):
            conclusions = {_MEANING[match[1] or match[2]] for match in _CONCLUSION.finditer(sentence)}
            if re.search(r"\b(?:if|whether|unless)\b", sentence):
                conclusions = set()
            opening = _leading_boolean(sentence)
            if (
                opening == WITHHELD
                or len(conclusions) > 1
                or (re.search(rf"\b(?:{_WORD}){_OTHER.pattern}", sentence) and " or " in sentence)
            ):
                return WITHHELD
            # Prefer the answer that the reply opens with, since it may go on to call other things true or false.
            if opening or conclusions:
                return opening or (not CONCLUDING.match(sentence) and _leading_boolean(text[:200])) or conclusions.pop()
        return _leading_boolean(text[:200]) if next(closing_sentences(text), None) else None

    async def score(self, answer: str, task: Task, ask: AskModel | None, executors: Executors) -> Grade:
        return RIGHT if parse_boolean(answer) and parse_boolean(answer) == parse_boolean(task.gold.answer) else WRONG


def parse_boolean(text: str) -> str | None:
    """`yes` or `no` if the text is a usual way to write one of them. Otherwise None."""
    word = normalise_characters(text).strip(" .").lower()
    return _MEANING.get(word) or _SHORT.get(word)


def _leading_boolean(line: str) -> str | None:
    match = _LEADING.match(line)
    if match is None:
        return None
    other = _OTHER.match(line, match.end())
    return WITHHELD if other and _MEANING[other[1]] != _MEANING[match[1]] else _MEANING[match[1]]
