"""One label from a list that all the tasks share."""

import re

from moot.grading.answers.kind import CHOOSING, ShortKind, golds
from moot.grading.answers.phrases import asserted_phrases, dismissed, leading_phrase, words
from moot.grading.replies.characters import first_sentence
from moot.grading.replies.stance import LEAD_IN, WITHHELD, closing_sentences, declines
from moot.grading.replies.statements import Statement
from moot.grading.results import RIGHT, WRONG, Ask, Grade
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors

_LEAD_IN = re.compile(LEAD_IN)
_LINK = re.compile(r"(?:(?:or|and)(?: maybe| perhaps| possibly)? )?")


class Label(ShortKind):
    marker = re.compile(
        rf"{CHOOSING}|(?:label|category|class|classification|sentiment|intent|verdict)[*\"' ]{{0,3}}(?::|is\b)"
        r"|(?:classif|categori[sz]|label)\w{0,4}(?: (?:this|it|the)(?: \w{1,14})?)? as\b"
    )

    def instruction(self, question: Question) -> str:
        return f'End your reply with a line "Answer: X", where X is one of: {", ".join(question.choices)}.'

    def gold_problem(self, task: Task) -> str | None:
        labels = task.question.choices
        if not labels:
            return "there is no list of labels"
        unknown = next((gold for gold in golds(task) if _label(gold, labels) not in labels), None)
        return None if unknown is None else f"the gold answer {unknown[:60]!r} is not one of the labels"

    def announced(self, statement: Statement, question: Question) -> str | None:
        labels = question.choices
        lead_in = _LEAD_IN.match(statement.span)
        for line in (statement.span, statement.span[lead_in.end() if lead_in else 0 :]):
            found = leading_phrase(first_sentence(line), labels) or leading_phrase(line, labels)
            if found is None:
                continue
            place, rest = found
            link = _LINK.match(rest)
            other = leading_phrase(rest[link.end() if link else 0 :], labels)
            if other and other[0] != place and not dismissed("", other[1]) and (not other[1] or (link and link.end())):
                return WITHHELD
            return None if rest and declines(line) else labels[place]
        return None

    def unannounced(self, text: str, question: Question) -> str | None:
        labels = question.choices
        lines = text.strip().split("\n")
        alone = {_label(first_sentence(line[:600]).lstrip("-* "), labels) for line in lines[:20] + lines[-20:]} & set(
            labels
        )
        if alone:
            return alone.pop() if len(alone) == 1 else WITHHELD
        for sentence in closing_sentences(text):
            if places := asserted_phrases(sentence, labels):
                return labels[places.pop()] if len(places) == 1 else WITHHELD
        return None

    async def score(self, answer: str, task: Task, ask: Ask | None, executors: Executors) -> Grade:
        labels = task.question.choices
        return RIGHT if any(_label(answer, labels) == _label(gold, labels) for gold in golds(task)) else WRONG


def _label(text: str, labels: tuple[str, ...]) -> str:
    """The label as the list spells it."""
    if text in labels:
        return text
    found = leading_phrase(text, labels)
    return labels[found[0]] if found and not found[1] else f"?{words(text)}"
