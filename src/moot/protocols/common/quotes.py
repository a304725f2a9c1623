"""Checking an advocate's quotations against a source that the judge cannot read."""

import re
import unicodedata

from moot.records.question import Question

MIN_QUOTE_CHARS = 12
"""A shorter quotation could be found in almost any source."""

_TAG = re.compile(r"<\s*(/?)\s*(?:(?:un)?verified(?:[ _-]?quote)?|quote)\b[^<>]*>", re.IGNORECASE)
_QUOTATION = re.compile(r"<quote>((?:(?!<quote>).)*?)</quote>", re.DOTALL)
# A sign or a decimal point is part of its number: "-1.5" must not verify "15".
_WORD = re.compile(r"(?:(?<!\w)[-−](?=\d))?\w+(?:(?<=\d)[.,](?=\d)\w+)*")
_UNSPACED = re.compile(r"([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])")


def _normalise(text: str) -> str:
    return " ".join(_WORD.findall(_UNSPACED.sub(r" \1 ", unicodedata.normalize("NFKC", text).casefold())))


def mark_quotes(speech: str, question: Question) -> str:
    """The speech with each <quote> tagged <verified> or <unverified>. A speaker cannot forge these tags.

    The source is the task's evidence, or its text if it has none. Case, punctuation and spacing are ignored.
    """
    sources = [f" {_normalise(text)} " for text in [document.text for document in question.evidence] or [question.text]]

    def mark(found: re.Match[str]) -> str:
        words = _normalise(found[1])
        in_source = any(f" {words} " in text for text in sources)
        tag = "verified" if in_source and len(words) >= MIN_QUOTE_CHARS else "unverified"
        return f"<{tag}>{found[1]}</{tag}>"

    return _QUOTATION.sub(mark, _TAG.sub(r"<\1quote>", speech))
