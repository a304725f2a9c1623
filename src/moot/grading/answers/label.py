"""Answers that are one label from a list that all the tasks share."""

import re

from moot.grading.answers.kind import CHOICE_VERB, ShortKind, golds
from moot.grading.answers.phrases import asserted_phrases, is_ruled_out, leading_phrase, normalise_words
from moot.grading.replies.hedging import LEAD_IN, WITHHELD, closing_sentences, is_refusal
from moot.grading.replies.normalise import first_sentence
from moot.grading.replies.statements import AnswerStatement
from moot.grading.results import RIGHT, WRONG, AskModel, Grade
from moot.records.question import Question, Task
from moot.sandbox.executors import Executors

_LEAD_IN = re.compile(LEAD_IN)
_LINK = re.compile(r"(?:(?:or|and)(?: maybe| perhaps| possibly)? )?")


class LabelKind(ShortKind):
    marker = re.compile(
        rf"{CHOICE_VERB}|(?:label|category|class|classification|sentiment|intent|verdict)[*\"' ]{{0,3}}(?::|is\b)"
        r"|(?:classif|categori[sz]|label)\w{0,4}(?: (?:this|it|the)(?: \w{1,14})?)? as\b"
    )

    def instruction(self, question: Question) -> str:
        return f'End your reply with a line "Answer: X", where X is one of: {", ".join(question.choices)}.'

    def gold_problem(self, task: Task) -> str | None:
        labels = task.question.choices
        if not labels:
            return "there is no list of labels"
        unknown = next((gold for gold in golds(task) if _match_label(gold, labels) not in labels), None)
        return None if unknown is None else f"the gold answer {unknown[:60]!r} is not one of the labels"

    def from_statement(self, statement: AnswerStatement, question: Question) -> str | None:
        labels = question.choices
        for line in (statement.span, _LEAD_IN.sub("", statement.span, count=1)):
            phrase = leading_phrase(first_sentence(line), labels) or leading_phrase(line, labels)
            if phrase is None:
                continue
            index, rest = phrase
            after_link = _LINK.sub("", rest, count=1)
            other = leading_phrase(after_link, labels)
            if other and other[0] != index and not is_ruled_out("", other[1]) and (not other[1] or after_link != rest):
                return WITHHELD
            return None if rest and is_refusal(line) else labels[index]
        return None

    def from_prose(self, text: str, question: Question) -> str | None:
        labels = question.choices
        lines = text.strip().split("\n")
        openings = {_match_label(first_sentence(line[:600]).lstrip("-* "), labels) for line in lines[:20] + lines[-20:]}
        if standalone := openings & set(labels):
            return standalone.pop() if len(standalone) == 1 else WITHHELD
        for sentence in closing_sentences(text):
            if indexes := asserted_phrases(sentence, labels):
                return labels[indexes.pop()] if len(indexes) == 1 else WITHHELD
        return None

    async def score(self, answer: str, task: Task, ask: AskModel | None, executors: Executors) -> Grade:
        labels = task.question.choices
        label = _match_label(answer, labels)
        return RIGHT if any(label == _match_label(gold, labels) for gold in golds(task)) else WRONG


def _match_label(text: str, labels: tuple[str, ...]) -> str:
    """The label that the text names, as the list spells it. If it names none, its words after a question mark."""
    if text in labels:
        return text
    phrase = leading_phrase(text, labels)
    return labels[phrase[0]] if phrase and not phrase[1] else f"?{normalise_words(text)}"
