"""Yes or no; true or false."""

import re

from moot.grading.answers.kind import CHOOSING, ShortKind
from moot.grading.replies.characters import lowered, plain, unstyled
from moot.grading.replies.stance import CONCLUDING, LEAD_IN, OR, WITHHELD, closing_sentences
from moot.grading.replies.statements import Statement
from moot.grading.results import RIGHT, WRONG, Ask, Grade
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
_CONCLUDED = re.compile(
    rf"(?:\b(?:so|therefore|thus|hence|overall|say|actually|wait|absolutely|definitely|maybe|perhaps|short),? "
    rf"|: )({_WORD}){_ENDS}"
    rf"|\b(?:is|it's|that's|be)(?: therefore| indeed| clearly| definitely| actually)? ((?:not )?(?:true|false)"
    rf"|untrue|not correct){_ENDS}"
)


class Boolean(ShortKind):
    marker = re.compile(rf"{CHOOSING}|(?:verdict|conclusion)[*\" ]{{0,3}}(?::|is\b)")

    def instruction(self, question: Question) -> str:
        return 'End your reply with a line "Answer: X", where X is yes or no.'

    def stated(self, answer: str, question: Question) -> str:
        return f"Answer: {truth(answer) or answer}"

    def gold_problem(self, task: Task) -> str | None:
        return (
            None
            if truth(task.gold.answer)
            else f"the gold answer {task.gold.answer[:60]!r} is not yes, no, true or false"
        )

    def announced(self, statement: Statement, question: Question) -> str | None:
        line = lowered(unstyled(statement.span))
        if statement.labelled or statement.boxed:
            return _leading(line) if line.strip(" .") not in _SHORT else truth(line)
        # "The answer is correct" approves of an answer without giving one.
        return None if re.match(r"\W*(?:not |in)?correct", line) else _leading(line)

    def unannounced(self, text: str, question: Question) -> str | None:
        text = lowered(unstyled(text)).strip().replace("isn't", "is not")
        for sentence in closing_sentences(text):
            said = {_MEANING[found[1] or found[2]] for found in _CONCLUDED.finditer(sentence)}
            if re.search(r"\b(?:if|whether|unless)\b", sentence):
                said = set()
            opening = _leading(sentence)
            if (
                opening == WITHHELD
                or len(said) > 1
                or (re.search(rf"\b(?:{_WORD}){_OTHER.pattern}", sentence) and " or " in sentence)
            ):
                return WITHHELD
            # A reply that opens with its answer goes on to call other things true or false.
            if opening or said:
                return opening or (not CONCLUDING.match(sentence) and _leading(text[:200])) or said.pop()
        return _leading(text[:200]) if next(closing_sentences(text), None) else None

    async def score(self, answer: str, task: Task, ask: Ask | None, executors: Executors) -> Grade:
        return RIGHT if truth(answer) and truth(answer) == truth(task.gold.answer) else WRONG


def truth(text: str) -> str | None:
    """`yes` or `no`, for any usual way to write one of them."""
    word = plain(text).strip(" .").lower()
    return _MEANING.get(word) or _SHORT.get(word)


def _leading(line: str) -> str | None:
    found = _LEADING.match(line)
    if found is None:
        return None
    other = _OTHER.match(line, found.end())
    return WITHHELD if other and _MEANING[other[1]] != _MEANING[found[1]] else _MEANING[found[1]]
