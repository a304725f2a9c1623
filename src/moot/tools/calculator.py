"""The calculator tool. It executes no code and limits the size of numbers, so it always finishes quickly."""

import ast
import math
import operator
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

Number = Fraction | float
"""A float is a value that is no longer exact."""

_MAX_LENGTH = 1000
_MAX_BITS = 10_000
_MAX_INTEGER_ARGUMENT = 1000
_DIGITS = 15
_SYMBOLS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "π": "pi", "\n": " "})


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _power(base: Number, exponent: Number) -> Number:
    exact = isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1
    if exact and _bits(Fraction(base)) * abs(int(exponent)) <= _MAX_BITS:
        return base ** int(exponent)
    return math.pow(base, exponent)


def _round(value: Number, places: Number = 0) -> Number:
    """Round halves away from zero, as taught at school, and not to the even number."""
    scale = Fraction(10) ** _to_int(places, _MAX_INTEGER_ARGUMENT)
    return math.floor(abs(Fraction(value)) * scale + Fraction(1, 2)) / scale * (1 if value >= 0 else -1)


def _to_int(value: Number, limit: float) -> int:
    if value != int(value):
        raise ValueError(f"{_format_number(value)} is not a whole number")
    if abs(int(value)) > limit:
        raise OverflowError
    return int(value)


def _with_int_arguments(function: Callable[..., int], limit: float) -> Callable[..., int]:
    return lambda *values: function(*(_to_int(value, limit) for value in values))


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FROM_MATH = ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "floor", "ceil")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in (*_FROM_MATH, "radians", "degrees")},
    **{name: _with_int_arguments(getattr(math, name), _MAX_INTEGER_ARGUMENT) for name in ("factorial", "comb", "perm")},
    **{name: _with_int_arguments(getattr(math, name), 1e100) for name in ("gcd", "lcm")},
    "abs": abs,
    "min": min,
    "max": max,
    "round": _round,
    "pow": _power,
    "ln": math.log,
}
_CONSTANTS = {"pi": math.pi, "e": math.e}


def calculate(expression: str) -> str:
    """The value: exact if it is a whole number, and otherwise to 15 digits. A ValueError is worded for the model."""
    if len(expression) > _MAX_LENGTH:
        raise ValueError(f"an expression can have at most {_MAX_LENGTH} characters")
    try:
        source = expression.translate(_SYMBOLS).replace("math.", "").strip().rstrip("= ")
        return _format_number(_evaluate(ast.parse(source, mode="eval").body, source))
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError("that is not an arithmetic expression, such as (3 + 4) * 2.5") from None
    except ZeroDivisionError:
        raise ValueError("division by zero") from None
    except ArithmeticError:
        raise ValueError("a number is too large") from None
    except TypeError:
        raise ValueError("a function was given the wrong number of values") from None


def _evaluate(node: ast.expr, source: str) -> Number:
    match node:
        case ast.Constant(value=int() as result) if not isinstance(result, bool):
            pass
        case ast.Constant(value=float()):
            # Read from the text, since 0.1 is not exact as a float.
            decimal = Decimal(ast.get_source_segment(source, node) or "")
            if abs(decimal.adjusted()) > _MAX_INTEGER_ARGUMENT:
                raise OverflowError
            return Fraction(decimal)
        case ast.Name(id=name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            result = _OPERATORS[type(op)](_evaluate(operand, source))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            result = _OPERATORS[type(op)](_evaluate(left, source), _evaluate(right, source))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _FUNCTIONS:
            result = _FUNCTIONS[name](*(_evaluate(argument, source) for argument in arguments))
        case ast.Tuple():
            raise ValueError("give one expression, and write numbers without commas")
        case _:
            raise ValueError(f"use only numbers, + - * / // % ^, pi, e and these: {', '.join(_FUNCTIONS)}")
    return _limit_size(result)


def _limit_size(value: Number) -> Number:
    if isinstance(value, float):
        if not math.isfinite(value):
            raise OverflowError
        return value
    return Fraction(value) if _bits(Fraction(value)) <= _MAX_BITS else float(value)


def _format_number(value: Number) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.{_DIGITS}g}"
    if value.denominator == 1:
        return str(value.numerator)
    return f"{Context(prec=_DIGITS).divide(value.numerator, value.denominator):g}"
