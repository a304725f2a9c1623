"""Checking whether a reply's final statement is a given text, whatever stops, hedges or symbols that text holds.

The text is replaced by a plain word, and the reply is read as usual. So thinking, a quoted peer and a statement that
was taken back still do not count.
"""

import re

from moot.grading.replies.final_answer import AnswerMatcher, extract_short_answer
from moot.grading.replies.json_replies import json_to_prose
from moot.grading.replies.statements import AnswerStatement
from moot.records.question import Question

STAND_IN = "Xqzvk"
_ALONE = re.compile(rf"(\*\*|[`\"$]|){STAND_IN}\.?\1\.?(?:\*\*)?")
_ENDS_STATEMENT = re.compile(r"[.*`\"$}]{0,6}(?:</answer>|\\\))?[ \t\r]{0,8}(?:\n|\Z)")
_MAX_MENTIONS = 20


class _StandInMatcher(AnswerMatcher):
    def __init__(self, kind: AnswerMatcher) -> None:
        self._kind, self.marker = kind, kind.marker

    def from_statement(self, statement: AnswerStatement, question: Question) -> str | None:
        if _ALONE.fullmatch(statement.span.strip()):
            return STAND_IN
        return self._kind.from_statement(statement, question) and "another answer"

    def from_prose(self, text: str, question: Question) -> str | None:
        return STAND_IN if _ALONE.fullmatch(text.strip()) else None


def with_stand_in(reply: str, text: str) -> str | None:
    """The reply with `STAND_IN` for the last mention of the text that ends a line. None if there is no such mention."""
    end = len(reply)
    for _ in range(_MAX_MENTIONS):
        start = reply.rfind(text, 0, end)
        if start < 0 or STAND_IN in reply:
            break
        if _ENDS_STATEMENT.match(reply, start + len(text)):
            return reply[:start] + STAND_IN + reply[start + len(text) :]
        end = start + len(text) - 1
    return None


def states_literally(reply: str, text: str, question: Question, kind: AnswerMatcher, *, cut_off: bool) -> bool:
    """Whether the statement that decides the reply's answer is the text and nothing more."""
    # In a JSON reply, the text has its quotes and backslashes escaped.
    masked = (with_stand_in(version, text) for version in dict.fromkeys((reply, json_to_prose(reply))))
    matcher = _StandInMatcher(kind)
    return any(each and extract_short_answer(each, question, matcher, cut_off=cut_off) == STAND_IN for each in masked)
