"""Exact arithmetic and conditions over sources. A small part of Python's syntax is interpreted; none of it is run."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any

from moot.governance.claims.scope import STAND_IN, WITHHELD
from moot.governance.state.source import Source

_NUMBER = re.compile(r"[+-]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})")
_LONGEST = 2000
_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_ORDER = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}


class Uncomputable(Exception):
    pass


def show(value: object) -> str:
    if isinstance(value, Fraction):
        return f"{Decimal(value.numerator) / Decimal(value.denominator):f}"
    return str(value)


def number(value: object) -> Fraction:
    if isinstance(value, Fraction):
        return value
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        return Fraction(value.strip())
    raise Uncomputable(f"{str(value)[:40]!r} is not a plain number")


def _ordered(value: object) -> Fraction | date:
    try:
        return date.fromisoformat(value) if isinstance(value, str) and value[4:5] == "-" else number(value)
    except ValueError:
        raise Uncomputable(f"{str(value)[:40]!r} is not a date") from None


def _equal(left: object, right: object) -> bool:
    if isinstance(left, Fraction) or isinstance(right, Fraction):
        return number(left) == number(right)
    if isinstance(left, list) != isinstance(right, list):
        raise Uncomputable("a whole column is compared with one value")
    return left == right


def _list(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise Uncomputable("a list of rows or values is needed")
    return value


def _truth(value: object) -> bool:
    if not isinstance(value, bool):
        raise Uncomputable("a comparison is needed, such as 2 + 3 == 5")
    return value


_FUNCTIONS: dict[str, Callable[..., object]] = {
    "sum": lambda values: sum(map(number, _list(values)), Fraction()),
    "count": lambda values: Fraction(len(_list(values))),
    "min": lambda values: min(_list(values), key=_ordered),
    "max": lambda values: max(_list(values), key=_ordered),
    "any": lambda values: any(map(_truth, _list(values))),
    "all": lambda values: all(map(_truth, _list(values))),
    "abs": lambda value: abs(number(value)),
    "days": lambda first, last: Fraction((date.fromisoformat(last) - date.fromisoformat(first)).days),
}


class Evaluation:
    """Whether a condition holds, and what it was worked out from."""

    def __init__(self, expression: str, sources: Mapping[str, Source], *, scoped: bool = False) -> None:
        """`scoped` sources are a role's view, in which some values are masked."""
        if len(expression) > _LONGEST:
            raise Uncomputable("it is too long")
        self._text = _spelt(expression)
        self._sources = sources
        self._scoped = scoped
        self._steps = 0
        self.operands: list[Fraction] = []
        """The numbers written into a calculation, as against those that it is compared with."""
        self.calculates = False
        self.computed: list[str] = []
        try:
            self.holds = _truth(self._value(ast.parse(self._text, mode="eval").body, {}))
        except (SyntaxError, RecursionError, MemoryError):
            raise Uncomputable("it is not an expression") from None
        except (ArithmeticError, TypeError, ValueError) as error:
            raise Uncomputable("it divides by zero" if isinstance(error, ZeroDivisionError) else str(error)) from None

    def _value(self, node: ast.expr, rows: dict[str, Any]) -> Any:
        self._steps += 1
        if self._steps > 2_000_000:
            raise Uncomputable("it takes too many steps")
        match node:
            case ast.Constant(value=str() | bool() as value):
                return value
            case ast.Constant(value=int() | float()):
                return number(ast.get_source_segment(self._text, node))
            case ast.Name(id=name):
                return rows[name] if name in rows else self._source(name)
            case ast.Attribute(value=owner, attr=field) | ast.Subscript(value=owner, slice=ast.Constant(str(field))):
                return self._field(self._value(owner, rows), field)
            case ast.List(elts=items):
                return [self._operand(item, rows) for item in items]
            case ast.UnaryOp(op=ast.USub()):
                return -number(self._value(node.operand, rows))
            case ast.UnaryOp(op=ast.Not()):
                return not _truth(self._value(node.operand, rows))
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                self.calculates = True
                left, right = number(self._operand(node.left, rows)), number(self._operand(node.right, rows))
                return _ARITHMETIC[type(node.op)](left, right)
            case ast.BoolOp():
                combine = all if isinstance(node.op, ast.And) else any
                return combine(_truth(self._value(part, rows)) for part in node.values)
            case ast.Compare():
                return self._comparison(node, rows)
            case ast.GeneratorExp(generators=[ast.comprehension(target=ast.Name(id=name)) as loop]):
                scopes = ({**rows, name: row} for row in _list(self._value(loop.iter, rows)))
                kept = (scope for scope in scopes if all(_truth(self._value(test, scope)) for test in loop.ifs))
                return [self._value(node.elt, scope) for scope in kept]
            case ast.Call(func=ast.Name(id="source"), args=[ast.Constant(value=str(name))], keywords=[]):
                return self._source(name)
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name in _FUNCTIONS:
                self.calculates = True
                return _FUNCTIONS[name](*(self._value(argument, rows) for argument in node.args))
        raise Uncomputable(f"{ast.unparse(node)[:40]!r} is not allowed")

    def _operand(self, node: ast.expr, rows: dict[str, Any]) -> Any:
        value = self._value(node, rows)
        if _literal(node) and _NUMBER.fullmatch(show(value)):
            self.operands.append(abs(number(value)))
        return value

    def _source(self, name: str) -> object:
        source = self._sources.get(name)
        if source is None:
            raise Uncomputable(f"there is no source {name!r}")
        self.calculates = True
        return source.content

    def _field(self, owner: object, field: str) -> object:
        if isinstance(owner, list):
            return [self._field(row, field) for row in owner]
        if not isinstance(owner, dict) or field not in owner:
            raise Uncomputable(f"there is no field {field!r}")
        return owner[field]

    def _comparison(self, node: ast.Compare, rows: dict[str, Any]) -> bool:
        sides = [node.left, *node.comparators]
        values = [self._value(side, rows) for side in sides]
        if self._scoped:
            _require_unmasked(values)
        if not rows:
            self.computed += [
                f"{ast.get_source_segment(self._text, side)} is {show(value)}"
                for side, value in zip(sides, values, strict=True)
                if not _literal(side) and isinstance(value, Fraction | str) and len(show(value)) < 80
            ]
        return all(map(_compare, node.ops, values, values[1:]))


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield str(value)


def _require_unmasked(values: list[Any]) -> None:
    """Stand-ins are equal when their values are. Any other comparison with a mask could come out false to the facts."""
    texts = [text for text in _leaves(values) if text]
    if any(WITHHELD in text or STAND_IN.search(text) for text in texts) and not all(map(STAND_IN.fullmatch, texts)):
        raise Uncomputable("it compares a value that is hidden from its sender")


def fields_named(expression: str) -> set[str]:
    """Every field that an expression could look up, whichever way its conditions turn out."""
    try:
        nodes = list(ast.walk(ast.parse(_spelt(expression[:_LONGEST]), mode="eval")))
    except (SyntaxError, RecursionError, MemoryError, ValueError):
        return set()
    keys = (node.slice for node in nodes if isinstance(node, ast.Subscript))
    named = {str(key.value) for key in keys if isinstance(key, ast.Constant)}
    return named | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def _spelt(expression: str) -> str:
    """People and models write a single = for equality."""
    return re.sub(r"""("[^"]*"|'[^']*')|(?<![=<>!])=(?!=)""", lambda found: found[1] or "==", expression.strip())


def _literal(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) or (isinstance(node, ast.UnaryOp) and _literal(node.operand))


def _compare(relation: ast.cmpop, left: Any, right: Any) -> bool:
    if type(relation) in _ORDER:
        return bool(_ORDER[type(relation)](_ordered(left), _ordered(right)))
    if isinstance(relation, ast.Eq | ast.NotEq):
        return _equal(left, right) == isinstance(relation, ast.Eq)
    if isinstance(relation, ast.In | ast.NotIn):
        found = left in right if isinstance(right, str) else any(_equal(left, item) for item in _list(right))
        return found == isinstance(relation, ast.In)
    raise Uncomputable("'is' is not allowed")
