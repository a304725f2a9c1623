"""Finding options and labels in a reply by their words."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

from moot.grading.replies.normalise import normalise_characters, strip_markup

_TOKEN = re.compile(
    r"(?:(?<![\w)])-)?\d+(?:[.,/:]\d+)*|(?<!\w)\.\d+|[\u3040-\u30ff\u3400-\u9fff]"
    r"|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+|[+#%<>=^≤≥≠±∞√¬~∧∨⊃≡→•∃∀]|(?<=\w)-(?!\w| )|(?<=\b\w) [-*/] (?=\w\b|\d)"
)
_TOKEN_OR_SYMBOL = re.compile(rf"{_TOKEN.pattern}|[()\[\]{{}}*/\\|@$¢-¥°×÷\u20a0-\u20bf\u2190-\u22ff♭♮♯]|!(?==)")
_LATIN_ACCENT = re.compile(r"(?<=[a-zA-Z])[\u0300-\u036f]+")
_DENIAL = re.compile(
    r"(?:\b(?:not|no|non|never|neither|nor|unlike|than|except|excluding|eliminate|eliminates|eliminating|exclude"
    r"|reject|rules? out|ruling out|instead of)|n t|不是|排除)"
    r"(?: (?:be|a|an|the|really|very|option|choice|about|exactly)){0,2} ?\Z"
)
_DISMISSAL = re.compile(
    r" ?(?:\w+ ){0,2}?(?:(?:is|are|was|seems|does|do|can|would|must be|can be) (?:also |clearly |definitely )?"
    r"(?:not|wrong|incorrect|false|unlikely|irrelevant|eliminated|ruled out|tempting)|isn t|doesn t|cannot|can t"
    r"|fails)\b"
    r"| ?(?:不 正 确|错 误|不 对)"
)


def normalise_words(text: str, *, symbols: bool = False) -> str:
    """The text as lower-case words and meaningful signs, separated by single spaces, for comparing phrases.

    With `symbols`, brackets, currency signs and all operators are kept too.
    """
    text = strip_markup(normalise_characters(text))
    if not text.isascii():
        text = unicodedata.normalize("NFC", _LATIN_ACCENT.sub("", unicodedata.normalize("NFKD", text[:4000])))
        if any(unicodedata.category(character).startswith("M") for character in text):
            # Vowel signs, as in Devanagari and Thai, are part of a word, though not to a regular expression.
            return " ".join(word.strip(".,;:!?\"'()।") for word in text.casefold().split())
    tokens = (_TOKEN_OR_SYMBOL if symbols else _TOKEN).findall(text.casefold().replace("&", " and "))
    return " ".join(re.sub(r"(?<=\d),(?=\d{3}\b)", "", token) if "," in token else token.strip() for token in tokens)


@lru_cache(maxsize=256)
def _index_phrases(phrases: tuple[str, ...]) -> list[tuple[int, str]]:
    """The index and words of each phrase, longest first. Phrases with the same words are ambiguous, and left out."""
    normalised = [normalise_words(phrase) for phrase in phrases]
    counts = Counter(normalised)
    unique = [(index, phrase) for index, phrase in enumerate(normalised) if phrase and counts[phrase] == 1]
    return sorted(unique, key=lambda entry: -len(entry[1]))


def leading_phrase(text: str, phrases: tuple[str, ...]) -> tuple[int, str] | None:
    """The index of the longest phrase that the text begins with, and the words that follow it."""
    exact = text.strip().removesuffix(".")
    if exact in phrases:
        return phrases.index(exact), ""
    padded = normalise_words(text) + " "
    for candidate in (padded, re.sub(r"\A(?:the|an?) ", "", padded)):
        for index, phrase in _index_phrases(phrases):
            for spelling in (phrase, phrase.removeprefix("the ")):
                if candidate.startswith(spelling + " "):
                    return index, candidate[len(spelling) + 1 :].strip()
    return None


def asserted_phrases(sentence: str, phrases: tuple[str, ...]) -> set[int]:
    """The indexes of the phrases that the sentence mentions without ruling them out."""
    padded = f" {normalise_words(sentence)} "
    indexes = set()
    for index, phrase in _index_phrases(phrases):
        before, mention, after = padded.partition(f" {phrase} ")
        if mention:
            if not is_ruled_out(before, after):
                indexes.add(index)
            padded = padded.replace(mention, " _ ")
    return indexes


def is_ruled_out(before: str, after: str) -> bool:
    """Whether the words on either side of a mention rule it out."""
    return bool(_DENIAL.search(before[-40:]) or _DISMISSAL.match(after))
