"""Normalising a reply's characters and markup, and splitting it into sentences."""

import re
import unicodedata

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
_SUPERSCRIPT_RUN = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺]+")
_GROUPING = re.compile(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))|(?<=\d)，(?=\d{3}(?!\d))")
_MINUS = re.compile(r"(?:(?<= )—|负|負)(?=\d)")
_TO_ASCII = {
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},
    **{ord(part): " " + unicodedata.normalize("NFKC", part).replace("⁄", "/") for part in "¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"},
    **dict.fromkeys(map(ord, "−‐‑‒–﹣"), "-"),
    **dict.fromkeys(map(ord, "\u00a0\u2002\u2003\u2009\u202f\u3000"), " "),
    **dict.fromkeys(map(ord, "\u200b\u2060\ufeff\ufe0f\u00ad"), ""),
    **dict.fromkeys(map(ord, "“”„「」"), '"'),
    **dict.fromkeys(map(ord, "‘’"), "'"),
    ord("，"): ", ",
    ord("、"): ", ",
    ord("⁄"): "/",
    ord("【"): "[",
    ord("】"): "]",
}
SENTENCE_END = re.compile(r"\n|。|\.[\"'*_)]{0,3}(?=\s|\Z)|[!?][\"'*_)]{0,3}(?=\s[^a-z]|\s?\Z)")
_EMPHASIS = re.compile(r"\*\*|__|`")
_WRAPPER = re.compile(r"\\(?:text(?:bf|it|rm|normal)?|math(?:bf|rm|it|sf)|mbox|boldsymbol|emph) ?\{([^{}]*)\}")


def normalise_characters(text: str) -> str:
    """The text with full-width forms, dashes, quotes, superscripts and line ends as they are typed in ASCII."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    text = _SUPERSCRIPT_RUN.sub(lambda match: f"^{{{match.group().translate(_SUPERSCRIPTS)}}}", text)
    return _MINUS.sub("-", _GROUPING.sub(",", text)).translate(_TO_ASCII)


def lowercase(text: str) -> str:
    """The text in lower case and of the same length, so that a match's position also holds in the original."""
    return text.replace("İ", "i").lower()


def strip_markup(text: str) -> str:
    """The text without Markdown emphasis or LaTeX type styles."""
    if "\\" in text:
        text = _WRAPPER.sub(r"\1", _WRAPPER.sub(r"\1", text))
    return _EMPHASIS.sub("", text)


def first_sentence(text: str) -> str:
    end = SENTENCE_END.search(text)
    return text[: end.start()] if end else text


def split_sentences(text: str) -> list[tuple[int, str]]:
    """The start and the text of each sentence that is not blank. The text includes the closing punctuation."""
    ends = [end.end() for end in SENTENCE_END.finditer(text)]
    spans = zip([0, *ends], [*ends, len(text)], strict=True)
    return [(start, text[start:end]) for start, end in spans if text[start:end].strip()]
