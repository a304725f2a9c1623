"""Keyword search over a task's documents, ranked by BM25 (Robertson and Zaragoza 2009)."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from moot.records.question import Document

_MOST_DOCUMENTS = 3
_MOST_CHARACTERS = 6000
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")


def search(query: str, documents: Sequence[Document]) -> str:
    """The best matches, whole and word for word, so that the turn's record shows them as read."""
    if not documents:
        return "This task has no documents."
    shown: list[str] = []
    for document in _ranked(query, documents)[:_MOST_DOCUMENTS]:
        text = f"[{document.id}] {document.title}".rstrip() + f"\n{document.text}"
        if shown and sum(map(len, shown)) + len(text) > _MOST_CHARACTERS:
            break
        shown.append(text)
    return "\n\n".join(shown) or "No document matches. Try other words."


def _words(text: str) -> list[str]:
    return _WORD.findall(re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold())))


def _ranked(query: str, documents: Sequence[Document]) -> list[Document]:
    counts = [Counter(_words(f"{document.title} {document.text}")) for document in documents]
    usual_length = sum(count.total() for count in counts) / len(counts) or 1
    asked = _words(query)
    scores = [0.0] * len(documents)
    for word in dict.fromkeys(asked):
        holders = sum(word in count for count in counts)
        rarity = math.log(1 + (len(counts) - holders + 0.5) / (holders + 0.5))
        for place, count in enumerate(counts):
            damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * count.total() / usual_length)
            scores[place] += rarity * count[word] / (count[word] + damping)
    for place, document in enumerate(documents):
        if asked and asked in (_words(document.id), _words(document.title)):
            scores[place] = math.inf
    return [documents[place] for place in sorted(range(len(documents)), key=lambda p: -scores[p]) if scores[place]]
