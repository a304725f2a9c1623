"""Telling a statement that gives no answer from one that only talks about an answer, and so takes none away."""

import re

from moot.grading.replies.hedging import CONCLUDING
from moot.grading.replies.normalise import first_sentence, lowercase, split_sentences
from moot.grading.replies.statements import AnswerStatement, sentence_before

_PLACEHOLDER = re.compile(
    r"[\s*_`$.…\"']*|\W*(?:[XN]\b(?!/).*|<[^<>]*>.*|(?i:(?:\\text\{)?(?:your |final )?answer\W*))"
)
_OWN_OPENING = re.compile(
    r"(?:\A[\W_]*|, |[,;] and |\A\W*(?:based on|given|after|from|in conclusion|overall) .{0,80}(?=the |my ))"
    r"(?:(?:so|therefore|thus|hence|then|i think|i believe),? ){0,2}"
    r"(?:(?:the|my|our|die|la|a) )?(?:(?:final|correct|right|best|most) ){0,2}\Z|[\u3040-\u9fff]\Z"
)
_ASSESSMENT = re.compile(
    r"\W*(?:(?:\w+ly|indeed|still|also|therefore|thus|now) ){0,2}(?:the )?(?:correct|right|accurate|valid|consistent"
    r"|confirmed|verified|supported|justified|reasonable|same|unchanged|final|clear|unique|exact|as (?:above|before)"
    r"|wrong|incorrect|similar|different|rounded|expressed|written|obtained|calculated|computed|derived|shown)\b"
)
_DESCRIPTION = re.compile(
    r"\W*(?:\w+ly )?(?:\w{2,}ed|given|found|also|in|an?"
    r"|not(?! (?:listed|among|one of|any|in the|included|an option)))\b"
)
_LEADS_ON = re.compile(r"\W*(?:let|to|we|i|first|here|step|sure|ok(?:ay)?|see)\b|.*:\W*\Z", re.IGNORECASE)
_MAX_WORDS_ALONE = 4


def is_remark(statement: AnswerStatement, text: str) -> bool:
    """Whether the statement repeats the instruction, assesses an answer, or is about someone else's."""
    span = first_sentence(statement.span) or statement.span
    if _PLACEHOLDER.fullmatch(span):
        return True
    if statement.labelled or statement.boxed:
        return False
    return bool(_ASSESSMENT.match(lowercase(span))) or not _OWN_OPENING.search(_opening(statement, text))


def is_description(statement: AnswerStatement, text: str) -> bool:
    """Whether the statement describes the answer, as in "the answer is based on". One stated firmly still stands."""
    if statement.labelled or statement.boxed:
        return False
    return bool(_DESCRIPTION.match(statement.span)) and not CONCLUDING.match(_opening(statement, text))


def stands_alone(statement: AnswerStatement, text: str) -> bool:
    """Whether a few words after `Answer:` are all of it, so that what follows explains and does not conclude."""
    if not statement.labelled or not 0 < len(statement.span.split()) <= _MAX_WORDS_ALONE:
        return False
    if _LEADS_ON.match(statement.span) or _PLACEHOLDER.fullmatch(statement.span):
        return False
    rest = text[statement.answer_start : statement.answer_start + 4000]
    return "=" not in rest and not any(CONCLUDING.match(sentence) for _, sentence in split_sentences(rest))


def _opening(statement: AnswerStatement, text: str) -> str:
    """The words of the statement's sentence that come before its marker, in lower case."""
    earlier = lowercase(text[max(0, statement.start - 200) : statement.start])
    return sentence_before(earlier, len(earlier))
