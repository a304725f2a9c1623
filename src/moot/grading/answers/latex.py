"""Normalising and splitting the LaTeX, or plain text, in which models write mathematics."""

import re
from fractions import Fraction

from moot.grading.replies.normalise import normalise_characters

_SYMBOLS = {
    "π": r"\pi ",
    "∞": r"\infty ",
    "×": r"\times ",
    "·": r"\cdot ",
    "⋅": r"\cdot ",
    "÷": "/",
    "±": r"\pm ",
    "θ": r"\theta ",
    "∪": r"\cup ",
    "∈": r"\in ",
    "≤": "<=",
    "≥": ">=",
    "≠": r"\ne ",
    "∅": r"\emptyset ",
    "ℝ": r"\mathbb{R}",
    "°": r"^\circ ",
    "√": "sqrt",
    "≈": r"\approx ",
    "⟨": "(",
    "⟩": ")",
}
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\\\\(?:\[\d+\w\w\])?", " ¶ "),
        (r"(?<=\d)(?:\{,\}|,\\! ?|\\[, ])(?=\d{3}(?!\d))", ""),
        (r"\\(?:left|right|[bB]igg?[lr]?)(?![a-z])\.?|\\(?:displaystyle|!|[()\[\]])|\\?\$", ""),
        (r"\\[ ,;:]|\\q?quad|~|\s+", " "),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\[dt]binom", r"\\binom"),
        (r"\\(?:textbf|textit|textrm|textnormal|mbox|mathrm|operatorname) ?\{", r"\\text{"),
        (r"\{\\rm ", r"\\text{"),
        (r"\\(?:mathbf|boldsymbol|mathit|boxed) ?\{((?:[^{}]|\{[^{}]*\})*)\}", r"\1"),
        (r"\\text\{ ?(and|or|[ie]|,|sin|cos|tan|ln|log) ?\}", r" \1 "),
        (r"\\le(?:q|qslant)?(?![a-z])", "<="),
        (r"\\ge(?:q|qslant)?(?![a-z])", ">="),
        (r"\\lt(?![a-z])", "<"),
        (r"\\gt(?![a-z])", ">"),
        (r"\\langle", "("),
        (r"\\rangle", ")"),
        (r"\\varnothing", r"\\emptyset"),
        (r"\\%", "%"),
        (r"\^ ?\{ ?\\circ ?\}|\\degree", r"^\\circ "),
        (r"(?<=[\w)}])\*\*(?=[-\w(])", "^"),
        (r"\*\*|`", ""),
        (r"(?<![\\a-zA-Z])(?:infinity|inf|oo)\b", r"\\infty "),
        (r"(?<![\\a-zA-Z])(pi|sqrt|(?:arc)?(?:sin|cos|tan)|cot|sec|csc|ln|log|exp)(?![a-zA-Z])", r"\\\1 "),
        (r"(?<=[)\]]) ?U ?(?=[(\[])", r"\\cup "),
        (r" {2,}", " "),
        (r"\\frac ?(\d) ?(\d)", r"\\frac{\1}{\2}"),
        (r"\\frac ?(\d) ?\{", r"\\frac{\1}{"),
        (r"(\\frac ?\{[^{}]*\}) ?(\d)", r"\1{\2}"),
        (r"\\sqrt ?(\d+(?:\.\d+)?|[a-zA-Z])", r"\\sqrt{\1}"),
        (r"\^ ?(-?\d+(?:\.\d+)?)", r"^{\1}"),
    ]
]
_PARENTHESISED = re.compile(r"(\\sqrt|\^) ?\(((?:[^()]|\([^()]*\))*)\)")
_POWER = r"(?: ?\^\{-?\d\})?(?: ?(?:/|\\cdot))? ?"
_SYMBOL = r"(?:[GMkmμn]?(?:mol|cal|bar|atm|Hz)|[GMk](?:Pa|eV)|kJ|[ck]?m/s|g/cm)"
"""A unit that cannot be taken for a product of variables, as mg and mL can."""
_AS_TEXT = r"(?:\\mu ?)?\\text\{(?:[ a-zA-Z./μΩ]|\^\{-?\d\}|\\cdot){1,40}\}"
_UNIT = re.compile(
    rf"(?:(?<=[\d}})])|(?<=pi)) ?(?:{_AS_TEXT}{_POWER}){{1,6}}\Z|(?<=\d) ?\^\\circ ?(?:[CF]|\\text\{{ ?[CF]\}})\Z"
    rf"|(?<=[\d}}]) {_SYMBOL}{_POWER}(?:(?:{_SYMBOL}|[A-Za-z]){_POWER}){{0,3}}\Z"
    r"|(?:(?<=[\d})])|(?<=pi)) (?:(?:square|cubic|sq\.?) )?(?:[a-z]{4,}|[ck]m|mm|kg|ft|mph)(?:\^\{[23]\})?\Z"
)
_DECIMAL = re.compile(r"(?<![\d.])(?:\d*\.\d+|\d+(?=e[-+]?\d))(?:e[-+]?\d{1,3}(?!\d))?")
_BEFORE_BRACKET = re.compile(r"(?P<command>\\(?!pi)[a-zA-Z]+(?:[_^](?:\{[^{}]*\}|\w))*)|(?P<factor>[\w)}]) ?(?=\()")
_OPENERS, _CLOSERS = "([{", ")]}"


def normalise_latex(answer: str) -> str:
    text = normalise_characters(answer).translate(str.maketrans(_SYMBOLS))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    for _ in range(3):
        text = _PARENTHESISED.sub(r"\1{\2}", text)
    return text.strip().removesuffix(".").strip()


def without_unit(text: str) -> str:
    """The text without a closing unit. A scale word such as "million" is part of the amount, and stays."""
    unit = _UNIT.search(text)
    return text[: unit.start()] if unit and not re.search(r"illion|thousand|hundred", unit.group()) else text


def prepare_for_parser(text: str) -> str:
    """The text rewritten where the LaTeX parser would misread it: it rounds decimals, and takes 2(3) for 5."""
    if re.search(r"\\(?:sin|cos|tan|cot|sec|csc)", text):
        text = re.sub(r"([\d.]+) ?\^\\circ", r"(\1\\cdot\\pi/180)", text)
    text = text.replace("^\\circ", "").removesuffix("%")
    text = re.sub(r"(?<![\d.^_])(\d+) ?(\\frac\{\d+\}\{\d+\})", r"(\1+\2)", text)
    text = _DECIMAL.sub(lambda decimal: "(\\frac{{{}}}{{{}}})".format(*Fraction(decimal[0]).as_integer_ratio()), text)
    # A letter before a bracket is a factor, as in n(n+1), and not a function's name.
    return _BEFORE_BRACKET.sub(lambda match: match["command"] or match["factor"] + r" \cdot ", text)


def split_top_level(text: str, separator: str) -> list[str]:
    """The text split at each match of the `separator` pattern that is outside all brackets."""
    parts, depth, start = [], 0, 0
    for token in re.finditer(rf"(?P<separator>{separator})|\\begin|\\end|[(\[{{)\]}}]", text):
        if token["separator"] is None:
            depth += 1 if token.group() in (*_OPENERS, "\\begin") else -1
        elif depth == 0:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]


def is_enclosed(text: str) -> bool:
    """Whether the last character closes the bracket that the text starts with. They may differ, as in [2,7)."""
    if len(text) < 2 or text[0] not in _OPENERS:
        return False
    depth = 0
    for index, character in enumerate(text):
        depth += (character in _OPENERS) - (character in _CLOSERS)
        if depth == 0:
            return index == len(text) - 1
    return False
