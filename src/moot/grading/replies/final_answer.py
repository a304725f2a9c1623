"""Extracting a reply's final answer, leaving out thinking, quoted peers and answers that were taken back."""

import re
from abc import ABC, abstractmethod

from moot.grading.confidence import without_confidence, without_confidence_lines
from moot.grading.replies.hedging import RETRACTION, WITHHELD, ends_undecided, is_refusal
from moot.grading.replies.json_replies import json_reply_field, json_to_prose
from moot.grading.replies.normalise import normalise_characters
from moot.grading.replies.peer_quotes import introduces_peer, strip_peer_quotes
from moot.grading.replies.remarks import is_description, is_remark, stands_alone
from moot.grading.replies.run_on import trim_run_on
from moot.grading.replies.statements import AnswerStatement, find_statements
from moot.grading.thinking import strip_thinking
from moot.records.question import Question

_STRUCK_OUT = re.compile(r"~~[^~\n]{1,200}~~")
_PASSAGE_END = re.compile(r"\n\s{0,4}\n|\b(?:Explanation|Reasoning|Rationale|Justification)\b")
_EXPLANATION = re.compile(r"\b(?:Explanation|Reasoning|Rationale|Justification)\*{0,2}:")
ANSWER_HEADING = re.compile(
    r"^[#* ]{0,8}(?:my )?(?:final |updated |revised )?answer(?:\*{0,2}:\*{0,2}|\*{0,2}(?= {0,4}\n))",
    re.IGNORECASE | re.MULTILINE,
)
_MAX_STATEMENTS = 20


class AnswerMatcher(ABC):
    """Recognises one kind of short answer. A method returns None if it finds none, and WITHHELD for a hedge."""

    marker: re.Pattern[str] | None = None
    """Matches, in lower case, further words that introduce an answer of this kind."""

    @abstractmethod
    def from_statement(self, statement: AnswerStatement, question: Question) -> str | None:
        """The answer that a statement such as `Answer: ...` begins with."""

    @abstractmethod
    def from_prose(self, text: str, question: Question) -> str | None:
        """The answer that a text concludes with, where it has no such statement."""


def extract_short_answer(
    reply: str, question: Question, matcher: AnswerMatcher, *, cut_off: bool = False
) -> str | None:
    """The last firm answer that is not taken back, or else a tentative one, or else the reply's conclusion.

    Nothing before the last firm statement is read, even if that statement gives no answer.
    """
    text = normalise_characters(json_to_prose(strip_thinking(reply)))
    text = trim_run_on(_STRUCK_OUT.sub("", without_confidence(text)))
    if not cut_off:
        text = text.rstrip()
    earlier, _, last_line = text.rpartition("\n")
    # Most replies end with their answer, and then the rest need not be read.
    if earlier and not cut_off and not last_line.lstrip().startswith((">", "or", "and")):
        line_before = earlier.rstrip().rpartition("\n")[2]
        if not introduces_peer(line_before) and "\\boxed" not in line_before:
            own_line = strip_peer_quotes(last_line, whole_reply=False)
            answer = _last_stated_answer(own_line, question, matcher, firm_only=True)
            if answer is not None:
                return answer or None
    text = strip_peer_quotes(text)
    answer = _last_stated_answer(text, question, matcher, cut_off=cut_off)
    if answer is None and not cut_off:
        answer = matcher.from_prose(text, question)
    return answer or None


def extract_long_answer(reply: str, *, inline: bool = False) -> str:
    """The text after the last `Answer:` heading, or else the whole reply. `inline` allows a heading mid-line."""
    text = strip_thinking(reply)
    if (field := json_reply_field(text, ("finalanswer", "answer"))) is not None:
        return field.strip()
    headings = [heading.end() for heading in ANSWER_HEADING.finditer(text)]
    if inline and not headings:
        headings = [found.answer_start for found in find_statements(text) if found.firm and not found.boxed]
    return without_confidence_lines(text[headings[-1] if headings else 0 :]).strip()


def _last_stated_answer(
    text: str, question: Question, matcher: AnswerMatcher, *, cut_off: bool = False, firm_only: bool = False
) -> str | None:
    candidates = find_statements(text, matcher.marker)
    # A model that is stuck in a loop may announce an answer thousands of times, and give none.
    del candidates[_MAX_STATEMENTS:-_MAX_STATEMENTS]
    described: AnswerStatement | None = None
    for firm in (True,) if firm_only else (True, False):
        if described:
            return _conclusion_after(described, text, question, matcher)
        next_start = len(text)
        for statement in reversed(candidates):
            limit, next_start = next_start, statement.start
            if statement.firm != firm or (cut_off and not (statement.complete and firm)):
                continue
            answer = matcher.from_statement(statement, question)
            if answer is None and is_refusal(statement.span):
                answer = WITHHELD
            if statement.labelled and not cut_off and (answer is None or _heads_working(statement, text)):
                passage = _text_under(statement, text, limit, last_line_only=firm_only)
                answer = matcher.from_prose(passage, question) or answer
            if answer is None and firm and not firm_only and not is_remark(statement, text):
                if is_description(statement, text):
                    described = described or (None if cut_off else statement)
                else:
                    answer = WITHHELD if cut_off else _conclusion_after(statement, text, question, matcher)
            if answer is None:
                continue
            if not (statement.labelled or statement.boxed) and ends_undecided(text[statement.answer_start :]):
                return WITHHELD
            retractions = [retraction.end() for retraction in RETRACTION.finditer(text, statement.answer_start)]
            if not retractions:
                return answer
            rest = text[retractions[-1] :].lstrip(" ,.:;-")
            if cut_off:
                return WITHHELD
            return _last_stated_answer(rest, question, matcher) or matcher.from_prose(rest, question) or WITHHELD
    return None


def _conclusion_after(statement: AnswerStatement, text: str, question: Question, matcher: AnswerMatcher) -> str:
    """The answer that the text reaches from a statement on, where the statement does not begin with one."""
    rest = text[statement.answer_start :]
    for later in reversed(find_statements(rest, matcher.marker)[-_MAX_STATEMENTS:]):
        if (answer := matcher.from_statement(later, question)) is not None:
            return answer
    return matcher.from_prose(statement.span if stands_alone(statement, text) else rest, question) or WITHHELD


def _heads_working(statement: AnswerStatement, text: str) -> bool:
    """Whether the reply starts with `Answer:` only as a heading over its calculations."""
    return statement.start < 4 and "=" in statement.span and text.count("=") > 1


def _text_under(statement: AnswerStatement, text: str, limit: int, *, last_line_only: bool) -> str:
    """The text under a heading: its paragraph, or everything up to the explanation if the heading opens the reply."""
    if stands_alone(statement, text):
        return statement.span
    terminator = _EXPLANATION if statement.start < 4 and not last_line_only else _PASSAGE_END
    end = terminator.search(text, statement.answer_start, limit)
    return text[statement.answer_start : end.start() if end else limit]
