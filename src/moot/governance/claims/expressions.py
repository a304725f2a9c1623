"""Exact arithmetic and conditions over sources. A small part of Python's syntax is interpreted; none of it is run."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any

from moot.governance.claims.scope import PSEUDONYM, WITHHELD
from moot.governance.state.source import Source

_NUMBER = re.compile(r"[+-]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})")
_MAX_LENGTH = 2000
_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_ORDER = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}


class ExpressionError(Exception):
    """An expression cannot be evaluated. The message says why."""


def format_value(value: object) -> str:
    if isinstance(value, Fraction):
        return f"{Decimal(value.numerator) / Decimal(value.denominator):f}"
    return str(value)


def to_number(value: object) -> Fraction:
    if isinstance(value, Fraction):
        return value
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        return Fraction(value.strip())
    raise ExpressionError(f"{str(value)[:40]!r} is not a plain number")


def _as_comparable(value: object) -> Fraction | date:
    try:
        return date.fromisoformat(value) if isinstance(value, str) and value[4:5] == "-" else to_number(value)
    except ValueError:
        raise ExpressionError(f"{str(value)[:40]!r} is not a date") from None


def _equal(left: object, right: object) -> bool:
    if isinstance(left, Fraction) or isinstance(right, Fraction):
        return to_number(left) == to_number(right)
    if isinstance(left, list) != isinstance(right, list):
        raise ExpressionError("a whole column is compared with one value")
    return left == right


def _as_list(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise ExpressionError("a list of rows or values is needed")
    return value


def _as_bool(value: object) -> bool:
    if not isinstance(value, bool):
        raise ExpressionError("a comparison is needed, such as 2 + 3 == 5")
    return value


_FUNCTIONS: dict[str, Callable[..., object]] = {
    "sum": lambda values: sum(map(to_number, _as_list(values)), Fraction()),
    "count": lambda values: Fraction(len(_as_list(values))),
    "min": lambda values: min(_as_list(values), key=_as_comparable),
    "max": lambda values: max(_as_list(values), key=_as_comparable),
    "any": lambda values: any(map(_as_bool, _as_list(values))),
    "all": lambda values: all(map(_as_bool, _as_list(values))),
    "abs": lambda value: abs(to_number(value)),
    "days": lambda first, last: Fraction((date.fromisoformat(last) - date.fromisoformat(first)).days),
}


class ConditionEvaluator:
    """Evaluates a condition. `holds` is the result, and `computed` describes the values that it compared."""

    def __init__(self, expression: str, sources: Mapping[str, Source], *, scoped: bool = False) -> None:
        """`scoped` means that the sources are one role's view, in which some values are masked."""
        if len(expression) > _MAX_LENGTH:
            raise ExpressionError("it is too long")
        self._text = _normalise_equals(expression)
        self._sources = sources
        self._scoped = scoped
        self._steps = 0
        self.operands: list[Fraction] = []
        """The literal numbers used in arithmetic, without those that a result is only compared with."""
        self.calculates = False
        self.computed: list[str] = []
        try:
            self.holds = _as_bool(self._evaluate(ast.parse(self._text, mode="eval").body, {}))
        except (SyntaxError, RecursionError, MemoryError):
            raise ExpressionError("it is not an expression") from None
        except ZeroDivisionError:
            raise ExpressionError("it divides by zero") from None
        except (ArithmeticError, TypeError, ValueError) as error:
            raise ExpressionError(str(error)) from None

    def _evaluate(self, node: ast.expr, rows: dict[str, Any]) -> Any:
        self._steps += 1
        if self._steps > 2_000_000:
            raise ExpressionError("it takes too many steps")
        match node:
            case ast.Constant(value=str() | bool() as value):
                return value
            case ast.Constant(value=int() | float()):
                return to_number(ast.get_source_segment(self._text, node))
            case ast.Name(id=name):
                return rows[name] if name in rows else self._source(name)
            case ast.Attribute(value=owner, attr=field) | ast.Subscript(value=owner, slice=ast.Constant(str(field))):
                return self._field(self._evaluate(owner, rows), field)
            case ast.List(elts=items):
                return [self._operand(item, rows) for item in items]
            case ast.UnaryOp(op=ast.USub()):
                return -to_number(self._evaluate(node.operand, rows))
            case ast.UnaryOp(op=ast.Not()):
                return not _as_bool(self._evaluate(node.operand, rows))
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                self.calculates = True
                left, right = to_number(self._operand(node.left, rows)), to_number(self._operand(node.right, rows))
                return _ARITHMETIC[type(node.op)](left, right)
            case ast.BoolOp():
                combine = all if isinstance(node.op, ast.And) else any
                return combine(_as_bool(self._evaluate(part, rows)) for part in node.values)
            case ast.Compare():
                return self._comparison(node, rows)
            case ast.GeneratorExp(generators=[ast.comprehension(target=ast.Name(id=name)) as loop]):
                scopes = ({**rows, name: row} for row in _as_list(self._evaluate(loop.iter, rows)))
                kept = (scope for scope in scopes if all(_as_bool(self._evaluate(test, scope)) for test in loop.ifs))
                return [self._evaluate(node.elt, scope) for scope in kept]
            case ast.Call(func=ast.Name(id="source"), args=[ast.Constant(value=str(name))], keywords=[]):
                return self._source(name)
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name in _FUNCTIONS:
                self.calculates = True
                return _FUNCTIONS[name](*(self._evaluate(argument, rows) for argument in node.args))
        raise ExpressionError(f"{ast.unparse(node)[:40]!r} is not allowed")

    def _operand(self, node: ast.expr, rows: dict[str, Any]) -> Any:
        value = self._evaluate(node, rows)
        if _is_literal(node) and _NUMBER.fullmatch(format_value(value)):
            self.operands.append(abs(to_number(value)))
        return value

    def _source(self, name: str) -> object:
        source = self._sources.get(name)
        if source is None:
            raise ExpressionError(f"there is no source {name!r}")
        self.calculates = True
        return source.content

    def _field(self, owner: object, field: str) -> object:
        if isinstance(owner, list):
            return [self._field(row, field) for row in owner]
        if not isinstance(owner, dict) or field not in owner:
            raise ExpressionError(f"there is no field {field!r}")
        return owner[field]

    def _comparison(self, node: ast.Compare, rows: dict[str, Any]) -> bool:
        sides = [node.left, *node.comparators]
        values = [self._evaluate(side, rows) for side in sides]
        if self._scoped:
            _require_unmasked(values)
        if not rows:
            self.computed += [
                f"{ast.get_source_segment(self._text, side)} is {format_value(value)}"
                for side, value in zip(sides, values, strict=True)
                if not _is_literal(side) and isinstance(value, Fraction | str) and len(format_value(value)) < 80
            ]
        return all(map(_compare, node.ops, values, values[1:]))


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield str(value)


def _require_unmasked(values: list[Any]) -> None:
    """Allow pseudonyms to be compared only with each other. Any other comparison with a mask could be wrong."""
    texts = [text for text in _leaves(values) if text]
    if any(WITHHELD in text or PSEUDONYM.search(text) for text in texts) and not all(map(PSEUDONYM.fullmatch, texts)):
        raise ExpressionError("it compares a value that is hidden from its sender")


def referenced_fields(expression: str) -> set[str]:
    """Return every field that an expression could look up, whichever way its conditions turn out."""
    try:
        nodes = list(ast.walk(ast.parse(_normalise_equals(expression[:_MAX_LENGTH]), mode="eval")))
    except (SyntaxError, RecursionError, MemoryError, ValueError):
        return set()
    keys = (node.slice for node in nodes if isinstance(node, ast.Subscript))
    subscripts = {str(key.value) for key in keys if isinstance(key, ast.Constant)}
    return subscripts | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def _normalise_equals(expression: str) -> str:
    """Replace a single = with ==, since people and models write it for equality."""
    return re.sub(r"""("[^"]*"|'[^']*')|(?<![=<>!])=(?!=)""", lambda match: match[1] or "==", expression.strip())


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) or (isinstance(node, ast.UnaryOp) and _is_literal(node.operand))


def _compare(relation: ast.cmpop, left: Any, right: Any) -> bool:
    if type(relation) in _ORDER:
        return bool(_ORDER[type(relation)](_as_comparable(left), _as_comparable(right)))
    if isinstance(relation, ast.Eq | ast.NotEq):
        return _equal(left, right) == isinstance(relation, ast.Eq)
    if isinstance(relation, ast.In | ast.NotIn):
        contained = left in right if isinstance(right, str) else any(_equal(left, item) for item in _as_list(right))
        return contained == isinstance(relation, ast.In)
    raise ExpressionError("'is' is not allowed")
