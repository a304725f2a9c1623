"""Reducing a mathematical answer to a canonical form, so that equal answers can be compared as strings."""

import re
from collections.abc import Awaitable, Callable
from fractions import Fraction

from msgspec import Struct

from moot.grading.answers.latex import is_enclosed, normalise_latex, prepare_for_parser, split_top_level, without_unit
from moot.grading.answers.number_parser import clean_number_text, parse_number_at
from moot.grading.answers.text import text_key

Evaluate = Callable[[str], Awaitable[str]]

_MAX_LENGTH = 1000
_MAX_DEPTH = 6
_VARIABLE = re.compile(
    r"(?:[a-zA-Z]{1,2}|\\(?!pi|infty)[a-z]{2,7}|\\angle ?\w{1,3})(?:_\w|_\{\w+\})?(?:\^\{-1\}|')?(?:\([a-z]\))?"
)
_MATRIX = re.compile(r"[(\[]? ?\\begin\{([pb]?matrix|array)\}(?:(?<=y\})\{\w+\})?(.*)\\end\{\1\} ?[)\]]?")
_BASE = re.compile(r"([\dA-F]+(?:\.\d+)?)_(?:\{(\d+)\}|(\d+))")
_THOUSANDS = re.compile(r"(?<![\d,.])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])")
_WORDS = re.compile(r"\(?[A-E]\)?|(?=.*[aeiouAEIOU])[A-Za-z][A-Za-z' -]{2,}(?<!-[a-z])|\\text\{[^{}]*\}|[Nn]o")
_ORDER = r"<=|>=|<|>"
_SYNONYMS = {"\\mathbb{R}": "(-oo,oo)", "all real numbers": "(-oo,oo)", "\\emptyset": "{}", "\\{\\}": "{}"}


class MathForm(Struct, frozen=True):
    key: str
    """Equal for equal answers, ignoring the name in `x = 5` and the base in `52_8`."""
    full: str = ""
    """The key with that name or base, if there is one. It is compared instead when both answers have it."""

    def matches(self, other: "MathForm") -> bool:
        return self.full == other.full if self.full and other.full else self.key == other.key


async def canonical_form(answer: str, evaluate: Evaluate) -> MathForm:
    if len(answer) > _MAX_LENGTH:
        return _verbatim(answer)
    text = normalise_latex(answer)
    # Outside brackets 1,000 is a thousand; inside, as in (1,100), the comma separates.
    if not re.search(r"[(\[]|\\\{", text):
        text = _THOUSANDS.sub(lambda number: number.group().replace(",", ""), text)
    return await _FormBuilder(evaluate).list_form(text, 0)


def _verbatim(text: str) -> MathForm:
    return MathForm("as written:" + "".join(text.split()))


def _union(parts: list[str]) -> MathForm:
    return MathForm(parts[0] if len(parts) == 1 else "U".join(sorted(parts)))


def _expand_plus_minus(text: str) -> list[str]:
    if "\\pm" not in text:
        return [text]
    return [
        text.replace("\\pm", sign).replace("\\mp", other).strip().removeprefix("+").strip()
        for sign, other in ("+-", "-+")
    ]


class _FormBuilder:
    """Breaks lists, intervals, matrices and equations down into single expressions, which `evaluate` works out."""

    def __init__(self, evaluate: Evaluate) -> None:
        self._evaluate = evaluate

    async def list_form(self, text: str, depth: int) -> MathForm:
        """The form of a list: solutions in any order, or the values of several variables."""
        if (words := re.fullmatch(r"\\text\{([^{}]*)\}", text)) and re.search(r"\d", text):
            text = words[1].strip()
        parts = split_top_level(text, r",? (?:and|or) |[,;]")
        items = [item for part in parts for item in _expand_plus_minus(part) if item]
        if len(items) < 2:
            return await self.item_form(items[0] if items else text, depth)
        forms = [await self.item_form(item, depth + 1) for item in items]
        if all(len(split_top_level(item, _ORDER)) > 1 for item in items) and " or " in text:
            return _union([each.key for each in forms])
        names = [split_top_level(item, "=")[0] for item in items]
        all_assignments = all(each.full and "=" in item for each, item in zip(forms, items, strict=True))
        if all_assignments and len(set(names)) == len(names):
            by_name = [each for _, each in sorted(zip(names, forms, strict=True), key=lambda pair: pair[0])]
            values = ",".join(each.key for each in by_name)
            return MathForm(f"({values})", ",".join(sorted(each.full for each in forms)))
        return MathForm("{" + ",".join(sorted(each.key for each in forms)) + "}")

    async def item_form(self, text: str, depth: int) -> MathForm:
        if depth > _MAX_DEPTH or not text:
            return _verbatim(text)
        text = split_top_level(text, r"\\approx")[0] or text
        if synonym := _SYNONYMS.get(text.removeprefix("\\text{").removesuffix("}") if "\\text" in text else text):
            return MathForm(synonym)
        if len(sides := split_top_level(text, _ORDER)) > 1:
            return await self.inequality_form(text, sides, depth)
        if len(sides := split_top_level(text, r"=|\\in(?![a-z])")) > 1:
            return await self.equation_form(sides, depth)
        if len(parts := split_top_level(text, r"\\cup")) > 1:
            return _union([(await self.item_form(part, depth + 1)).key for part in parts])
        if matrix := _MATRIX.fullmatch(text):
            cells = [split_top_level(row, "&") for row in split_top_level(matrix[2], "¶") if row]
            rows = [[await self.item_key(cell, depth) for cell in row] for row in cells]
            vector = len(rows) == 1 or all(len(row) == 1 for row in rows)
            return MathForm(f"({(',' if vector else ';').join(','.join(row) for row in rows)})")
        if text.startswith("\\{") and text.endswith("\\}") and is_enclosed(text[1:]):
            return await self.list_form(text[2:-2].strip(), depth + 1)
        if is_enclosed(text) and len(parts := split_top_level(text[1:-1], ",")) > 1:
            if text[0] == "{":
                return await self.list_form(text[1:-1], depth + 1)
            ends = "()" if len(parts) > 2 else text[0] + text[-1]
            return MathForm(ends[0] + ",".join([await self.item_key(part, depth) for part in parts]) + ends[1])
        return await self.expression_form(text)

    async def item_key(self, text: str, depth: int) -> str:
        return (await self.item_form(text, depth + 1)).key

    async def equation_form(self, sides: list[str], depth: int) -> MathForm:
        left, right = sides[0], sides[-1]
        value = await self.item_key(right, depth)
        equation_key = await self.scale_free_key(left, right) if len(sides) == 2 else ""
        if _VARIABLE.fullmatch(left) or (is_enclosed(left) and "," in left):
            assignment = f"{''.join(left.split())}={value}"
            return MathForm(value, equation_key if equation_key and "(" not in left else assignment)
        if not left or (not (await self.item_key(left, depth)).startswith("f:") and not value.startswith("f:")):
            return MathForm(value)  # A calculation with its result.
        return MathForm(equation_key, equation_key) if equation_key else _verbatim("=".join(sides))

    async def scale_free_key(self, left: str, right: str) -> str:
        """A key shared by all multiples of an equation: left minus right at each point, divided by the first."""
        if not left or "," in right:
            return ""
        values = await self._evaluate(prepare_for_parser(f"({left})-({without_unit(right)})"))
        try:
            first, *rest = (Fraction(value.removeprefix("~")) for value in values.removeprefix("f:").split(";"))
            return "equation:" + ",".join(f"{float(value / first):.12g}" for value in rest) if rest else ""
        except (ValueError, ZeroDivisionError, OverflowError):
            return ""

    async def inequality_form(self, text: str, sides: list[str], depth: int) -> MathForm:
        """The form of an inequality. One that bounds a single variable becomes an interval."""
        signs = re.findall(_ORDER, text)
        if len(signs) != len(sides) - 1 or len({sign[0] for sign in signs}) > 1:
            return _verbatim(text)
        if signs[0][0] == ">":
            sides, signs = sides[::-1], [sign.replace(">", "<") for sign in reversed(signs)]
        keys = [await self.item_key(side, depth) for side in sides]
        variables = [n for n, side in enumerate(sides) if _VARIABLE.fullmatch(side) or keys[n].startswith("f:")]
        index = variables[0] if len(variables) == 1 else None
        if index is not None and _VARIABLE.fullmatch(sides[index]) and len(sides) - 2 <= index <= 1:
            low = ("[" if signs[0] == "<=" else "(") + keys[0] if index else "(-oo"
            high = keys[-1] + ("]" if signs[-1] == "<=" else ")") if index < len(sides) - 1 else "oo)"
            return MathForm(f"{low},{high}")
        return MathForm("".join(key + sign for key, sign in zip(keys, [*signs, ""], strict=True)))

    async def expression_form(self, text: str) -> MathForm:
        text = without_unit(text).strip()
        if in_base := _BASE.fullmatch(text):
            return MathForm(in_base[1], f"{in_base[1]} in base {in_base[2] or in_base[3]}")
        number = parse_number_at(cleaned := clean_number_text(text).strip())
        if number and number.value is not None and number.end == len(cleaned):
            return MathForm(str(number.value))
        if _WORDS.fullmatch(text):
            return MathForm("words:" + text_key(text))
        if re.fullmatch(r"\d{1,2}:\d\d(?: .*|\\text.*)?", text):
            return MathForm("words:" + text_key(text).replace(" ", ""))  # A time, not a ratio.
        value = await self._evaluate(prepare_for_parser(text))
        return MathForm(value) if value else _verbatim(text)
