"""Parsing numbers and arithmetic as people and models write them, exactly and without an algebra library."""

import re
from fractions import Fraction
from functools import lru_cache

from msgspec import Struct

from moot.grading.replies.normalise import normalise_characters, strip_markup

_MAX_DIGITS = 1200
_SIGNIFICANT = 6
_CURRENCY = r"(?:US\$|[$€£¥₹₩]|(?:USD|EUR|GBP|Rs\.?) ?)"
DIGITS = (
    r"(?:\d{1,3}(?:,\d{2}){1,8},\d{3}(?!\d)(?:\.\d+)?|[1-9]\d{0,2}(?:[,'_]\d{3})+(?!\d)(?:\.\d+)?"
    r"|\d{1,3}(?:(?:\.\d{3})+,\d+|(?:\.\d{3}){2,}(?!\d))|(?<!\d,)\d+,(?:\d{1,2}|(?<=\b0,)\d+)(?!\d|[,.]\d)"
    r"|\d+(?:\.\d+)?|\.\d+)"
)
_LITERAL = re.compile(rf"(?P<digits>{DIGITS})(?:[eE](?P<exponent>[-+]?\d+))?")
_MIXED = re.compile(
    r"(\d{1,9})(?:(?: {1,2}| and )(\d{1,4})/(\d{1,4})(?![\d/]|\.\d)| ?\\frac\{(\d{1,9})\}\{(\d{1,9})\})"
)
_REPEATING = re.compile(r"(\d{0,30})\.(\d{0,30})\\(?:overline|bar) ?\{?(\d{1,30})\}?")
_SIGN = re.compile(rf" ?(?:{_CURRENCY} ?)?(?:(?P<minus>-|(?i:minus|negative) )|\+)? ?(?:{_CURRENCY} ?)?")
_OPERAND = rf"(?= ?-?{_CURRENCY}?(?:\.?\d|\\frac|[({{] ?-?\$?(?:\d[^a-z]{{0,40}}[)}}]|\\frac)))"
_PLUS = re.compile(rf" ?([-+]){_OPERAND}")
_TIMES = re.compile(rf" ?(?:([*×·⋅x]|\\times|\\cdot)|/|÷|\\div){_OPERAND}")
_POWER = re.compile(r" ?\^ ?(?=[({]?[-+]?\d)")
_SCALES = {"hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6, "crore": 10**7, "billion": 10**9}
_SCALES |= {"trillion": 10**12, "千": 10**3, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_SHORT_SCALES = {"k": "thousand", "m": "million", "mn": "million", "b": "billion", "bn": "billion"}
_SCALE = re.compile(
    r" {0,2}((?i:hundred|thousand|lakh|million|crore|billion|trillion))s?\b| ?([万萬亿億]|千(?![克米瓦]))"
)
_SHORT_SCALE = re.compile(r"(?i:(k|mn?|bn?))\b")
_SUFFIX = re.compile(r"(?<=\d)(?:k|(bn))(?![\w/])")
_HALF = re.compile(r"(\d{1,9}) and a half\b")
_PERCENT = re.compile(r" {0,2}(?:%|(?i:per ?cent)\b)")
_ALGEBRA = re.compile(
    r" ?(?:\\(?:sqrt|pi|log|ln|sin|cos|tan|pm)|[√π±]|pi\b|sqrt)|:\d|[a-z] ?[-+] ?\d|[xyin]\b|\^[a-z]|\.\d"
)
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_WORDS = {word: value for value, word in enumerate([*_SMALL.split(), "seventeen", "eighteen", "nineteen"])}
_WORDS |= dict(
    zip(("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"), range(20, 100, 10), strict=True)
)
_PARTS = {
    "half": 2,
    "halves": 2,
    "third": 3,
    "quarter": 4,
    "fourth": 4,
    "fifth": 5,
    "sixth": 6,
    "eighth": 8,
    "tenth": 10,
}
_WORD = "|".join(sorted(_WORDS, key=len, reverse=True))
NUMBER_WORDS = re.compile(
    rf"\b(?:{_WORD})\b(?:(?:[ -]|(?<=thousand), |(?<=illion), )(?:(?<=[dn] )and )?(?:{_WORD}|hundred|thousand"
    rf"|million|billion)\b){{0,16}}"
    rf"(?:(?P<half> and a half)|[ -](?P<part>{'|'.join(_PARTS)})s?\b)?",
    re.IGNORECASE,
)
_DIGIT = "[一二两三四五六七八九]"
_CHINESE = re.compile(
    rf"(?=[零一二两三四五六七八九十])(?:{_DIGIT}千)?(?:{_DIGIT}百)?零?(?:{_DIGIT}?十)?(?:(?<![百千]){_DIGIT})?"
    r"(?=[个只元人天岁次本米]?(?:\W|\Z))"
)
_LATEX_NOISE = re.compile(r"\\(?:left|right|displaystyle|[()\[\]!])|\^ ?\{?\\circ\}?|\\(?=[$%])")
_LATEX_SPACE = re.compile(r"\\[ ,;:]|\\q?quad|~")
_LATEX_COMMA = re.compile(r"(?<=\d)(?:\{,\}|,\\! ?|\\[, ;](?=\d{3}(?!\d)))")
_SHORT_FRACTION = re.compile(r"\\frac ?(?:(\d)|\{([^{}]*)\}) ?(?:(\d)|(?=\{))")


class ParsedNumber(Struct, frozen=True, gc=False):
    value: Fraction | None
    """None for an expression that is too large to work out, or is not rational."""
    percent: bool
    end: int


class _NotComputableError(Exception):
    """The text is malformed, too large to work out, or not rational."""


def clean_number_text(text: str) -> str:
    """The text without the Markdown and LaTeX styling that may be in or around a number."""
    text = strip_markup(re.sub(r"(?<=\d)\*\*(?=\d)", "^", text) if "**" in text else text)
    if "\\" in text or "{" in text:
        text = _LATEX_SPACE.sub(" ", _LATEX_NOISE.sub("", _LATEX_COMMA.sub(",", text)))
        text = re.sub(r"\\[dtc]frac", r"\\frac", text)
        text = _SHORT_FRACTION.sub(lambda m: f"\\frac{{{m[1] or m[2]}}}" + (f"{{{m[3]}}}" if m[3] else ""), text)
    return text


def parse_number_at(text: str, start: int = 0, *, unit: str = "") -> ParsedNumber | None:
    """The number or calculation at `start`, in a text that `clean_number_text` returned, or None.

    `unit` is a scale word, such as "million", that is read as a unit and not multiplied by.
    """
    parser = _ArithmeticParser(text, start, unit)
    try:
        value = parser.sum(0)
    except (_NotComputableError, ZeroDivisionError):
        return ParsedNumber(None, False, parser.position)
    if value is None:
        return None
    if _ALGEBRA.match(text, parser.position):
        return ParsedNumber(None, False, parser.position)
    percent = _PERCENT.match(text, parser.position)
    return ParsedNumber(value, percent is not None, percent.end() if percent else parser.position)


@lru_cache(maxsize=4096)
def parse_number(text: str, *, unit: str = "") -> ParsedNumber | None:
    """The number, if the whole text is one number with an optional unit after it. Otherwise None."""
    text = join_digit_groups(clean_number_text(normalise_characters(text)).strip().removesuffix("."))
    numeral = parse_number_at(text, unit=unit)
    if numeral is None or numeral.value is None:
        return None
    return numeral if re.fullmatch(r"(?:[^\W\d]|[ $€£¥°/.]|\^\{?[23]\}?){0,40}", text[numeral.end :]) else None


def join_digit_groups(text: str) -> str:
    """The text with a leading `1 234 567` joined up. Later in a sentence, such digits could be several numbers."""
    spaced = re.match(r"[-$€£ ]{0,3}\d{1,3}(?: \d{3})+(?![\d/])", text)
    return re.sub(r"(?<=\d) ", "", spaced.group()) + text[spaced.end() :] if spaced else text


def rewrite_number_words(text: str) -> str:
    """The text with a leading "a hundred", "half" or Chinese numeral rewritten so that `parse_number_at` reads it."""
    text = re.sub(r"\Aa (?=hundred|thousand|[mb]illion)|\A(?:a )?(?=half\W*\Z)", "one ", text)
    match = _CHINESE.match(text)
    if match is None:
        return text
    total = digit = 0
    for character in match.group().replace("两", "二"):
        if character in "十百千":
            total, digit = total + (digit or 1) * 10 ** ("十百千".index(character) + 1), 0
        else:
            digit = "零一二三四五六七八九".index(character)
    return f"{total + digit}{text[match.end() :]}"


def format_number(value: Fraction) -> str:
    """The number's canonical spelling: a decimal if it has a finite one, or else a fraction in lowest terms."""
    places = _decimal_places(value)
    if not places:
        return str(value)
    digits = str(abs(value.numerator) * 10**places // value.denominator).rjust(places + 1, "0")
    return f"{'-' if value < 0 else ''}{digits[:-places]}.{digits[-places:]}"


def values_match(answer: Fraction, gold: Fraction) -> bool:
    """Whether the two are equal, or one is the other correctly rounded to a decimal of six or more digits."""
    if answer == gold or _is_rounding_of(answer, gold) or _is_rounding_of(gold, answer):
        return True
    # A gold that a program computed carries the noise of floating point in its last digits.
    noisy = _decimal_places(gold) and 15 <= len(format_number(abs(gold)).replace(".", "").lstrip("0")) <= 20
    return bool(noisy) and abs(answer - gold) <= min(abs(gold) / 10**14, Fraction(1, 100))


def _is_rounding_of(short: Fraction, exact: Fraction) -> bool:
    places = _decimal_places(short)
    scale: int = 10**places
    return places > 0 and abs(short) * scale >= 10 ** (_SIGNIFICANT - 1) and abs(short - exact) * 2 * scale <= 1


def _decimal_places(value: Fraction) -> int:
    """How many decimal places the number has. 0 for a whole number, and for one whose decimal never ends."""
    rest, fives = value.denominator, 0
    twos = (rest & -rest).bit_length() - 1
    rest >>= twos
    while rest % 5 == 0:
        rest, fives = rest // 5, fives + 1
    return max(twos, fives) if rest == 1 and max(twos, fives) <= _MAX_DIGITS else 0


def _check_size(value: Fraction) -> Fraction:
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > _MAX_DIGITS * 3.33:
        raise _NotComputableError
    return value


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    size = max(base.numerator.bit_length(), base.denominator.bit_length())
    if exponent.denominator != 1 or abs(exponent) * size > _MAX_DIGITS * 8:
        raise _NotComputableError
    return _check_size(base**exponent.numerator)


def _parse_literal(match: re.Match[str]) -> Fraction:
    digits = match["digits"]
    if len(match.group()) > _MAX_DIGITS:
        raise _NotComputableError
    if re.fullmatch(r"[\d.]+,(?:\d{1,2}|\d{4,})|0,\d+|\d+\.[\d.]+,\d+|\d+(?:\.\d+){2,}", digits):
        digits = digits.replace(".", "").replace(",", ".")
    value = Fraction(re.sub(r"[,'_]", "", digits))
    return _check_size(value * _power(Fraction(10), Fraction(match["exponent"]))) if match["exponent"] else value


def _parse_words(match: re.Match[str]) -> Fraction:
    total = group = 0
    for word in re.split(r"[ ,-]+", match.group().casefold()):
        if word == "hundred":
            group *= 100
        elif word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        elif word in _WORDS:
            if group % 10 or (group % 100 and (group % 100 < 20 or _WORDS[word] > 9)):
                raise _NotComputableError  # "nineteen eighty", "two three"
            group += _WORDS[word]
    value = Fraction(total + group, _PARTS.get((match["part"] or "").casefold(), 1))
    return value + Fraction(1, 2) if match["half"] else value


class _ArithmeticParser:
    """Arithmetic by recursive descent. Each method returns None, having consumed nothing, if no number is there."""

    def __init__(self, text: str, position: int, unit: str) -> None:
        self.text, self.position, self.unit = text, position, unit

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def require(self, value: Fraction | None) -> Fraction:
        if value is None:
            raise _NotComputableError
        return value

    def sum(self, depth: int) -> Fraction | None:
        value = self.product(depth)
        while value is not None and (operator := self.take(_PLUS)):
            term = self.require(self.product(depth))
            value = _check_size(value + term if operator[1] == "+" else value - term)
        return value

    def product(self, depth: int) -> Fraction | None:
        value = self.signed(depth)
        while value is not None and (operator := self.take(_TIMES)):
            factor = self.require(self.signed(depth))
            value = _check_size(value * factor if operator[1] else value / factor)
        return value

    def signed(self, depth: int) -> Fraction | None:
        if depth > 12:
            raise _NotComputableError
        start = self.position
        sign = self.take(_SIGN)
        value = self.atom(depth)
        if value is None or sign is None:
            self.position = start
            return None
        if self.take(_POWER):
            value = _power(value, self.require(self.signed(depth + 1)))
        # Only after a currency sign is "5m" five million, and not five metres.
        if sign.group().strip(" -+") and (short := self.take(_SHORT_SCALE)):
            value *= _SCALES.get(_SHORT_SCALES.get(short[1].lower(), ""), 1)
        elif suffix := self.take(_SUFFIX):
            value *= 10**9 if suffix[1] else 1000
        while scale := self.take(_SCALE):
            word = (scale[1] or scale[2]).casefold()
            value = _check_size(value * (1 if word == self.unit else _SCALES.get(word, 1)))
            if scale[2] and self.text[self.position : self.position + 1].isdecimal():
                value += self.require(self.signed(depth + 1))
        return -value if sign["minus"] else value

    def atom(self, depth: int) -> Fraction | None:
        if match := self.take(_MIXED):
            return int(match[1]) + Fraction(int(match[2] or match[4]), int(match[3] or match[5]))
        if match := self.take(_HALF):
            return int(match[1]) + Fraction(1, 2)
        if match := self.take(_REPEATING):
            whole, fixed, cycle = match.groups()
            return Fraction(f"0{whole}.{fixed}0") + Fraction(int(cycle), 10 ** len(fixed) * (10 ** len(cycle) - 1))
        if match := self.take(_LITERAL):
            return _parse_literal(match)
        if self.text.startswith("\\frac", self.position):
            self.position += len("\\frac")
            return self.require(self.bracketed(depth)) / self.require(self.bracketed(depth))
        if match := self.take(NUMBER_WORDS):
            return _parse_words(match)
        return self.bracketed(depth)

    def bracketed(self, depth: int) -> Fraction | None:
        closing = {"(": ")", "{": "}"}.get(self.text[self.position : self.position + 1])
        if closing is None:
            return None
        start = self.position
        self.position += 1
        value = self.sum(depth + 1)
        self.position += self.text.startswith(" ", self.position)
        if value is None or not self.text.startswith(closing, self.position):
            self.position = start
            return None
        self.position += 1
        return value
