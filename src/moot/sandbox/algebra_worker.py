"""The algebra worker. It reads one LaTeX expression per line, and writes its values at fixed points.

Two expressions are taken as equal when their values agree to 40 digits at every point. Unlike simplifying their
difference, this needs no second expression, so it gives each answer a vote of its own.
"""

import hashlib
import json
import signal
import sys
from contextlib import suppress
from fractions import Fraction
from typing import Any

_CPU_SECONDS = 5
_MEMORY = 2 << 30
_DIGITS = 40
_LARGEST_EXPONENT = 100_000


def evaluate(latex: str) -> str:
    """The expression's value at each point, as an exact fraction or as digits. A constant has only one value."""
    import sympy

    expression = _parse(latex)
    if expression in (sympy.oo, -sympy.oo):
        return str(expression)
    symbols = expression.free_symbols
    values = [
        _value_at(expression, {symbol: _sample_value(symbol.name, point) for symbol in symbols}, point)
        for point in range(4 if symbols else 1)
    ]
    complex_constant = set(values[2:]) == {"complex"} and values[0] == values[1] and "i" in values[0]
    return values[0] if len(set(values)) == 1 or complex_constant else "f:" + ";".join(values)


def _parse(latex: str) -> Any:
    import sympy
    from latex2sympy2_extended import NormalizationConfig, latex2sympy
    from latex2sympy2_extended.latex2sympy2 import ConversionConfig

    expression = latex2sympy(
        latex,
        normalization_config=NormalizationConfig(malformed_operators=True, boxed="none"),
        conversion_config=ConversionConfig(interpret_as_mixed_fractions=False, lowercase_symbols=False),
    )
    if not isinstance(expression, sympy.Expr) or expression.is_Matrix:
        raise ValueError(latex)
    with sympy.evaluate(False):
        return expression.xreplace({symbol: sympy.I for symbol in expression.free_symbols if symbol.name == "i"})


def _sample_value(name: str, point: int) -> Any:
    """A variable's value at a point: small, then large, then with each sign in turn, which tells |x| from x.

    Neighbouring letters get opposite signs.
    """
    import sympy

    draw = int.from_bytes(hashlib.blake2b(f"{name} {point}".encode(), digest_size=4).digest())
    size = sympy.Rational(draw % 9973 + 1009, 11003) + (2 if point else 0)
    return -size if point >= 2 and (ord(name[0]) + point) % 2 else size


def _exact_value(expression: Any, points: dict[Any, Any]) -> Any:
    """The expression's exact value. Raises OverflowError at a power or a factorial that is too large to hold."""
    import sympy

    if expression in points or not expression.args:
        return points.get(expression, expression)
    if isinstance(expression, sympy.Sum | sympy.Product | sympy.Integral | sympy.Limit | sympy.Derivative):
        return expression.doit().subs(points)
    arguments = [_exact_value(argument, points) for argument in expression.args]
    grows_fast = isinstance(expression, sympy.Pow | sympy.exp | sympy.factorial | sympy.gamma)
    if grows_fast and abs(arguments[-1].evalf(5)) > _LARGEST_EXPONENT and arguments[0] not in (0, 1, -1):
        raise OverflowError
    if expression.is_Pow and arguments[0].is_negative and arguments[1].is_Rational and arguments[1].q % 2:
        return sympy.real_root(arguments[0], arguments[1].q) ** arguments[1].p  # The cube root of -8 is -2.
    if expression.is_Pow and points and arguments[1].is_Rational and arguments[1].q > 100:
        return sympy.exp(arguments[1] * sympy.log(arguments[0]), evaluate=False)  # An exact root would be slow.
    return expression.func(*arguments)


def _value_at(expression: Any, points: dict[Any, Any], point: int) -> str:
    exact = _exact_value(expression, points)
    if exact.is_Rational:
        return _format_rational(Fraction(int(exact.p), int(exact.q)))
    rough, fine = (exact.evalf(digits).as_real_imag() for digits in (100, 200))
    real, imaginary = (_format_part(*pair) for pair in zip(rough, fine, strict=True))
    if imaginary == "0":
        return real
    # Off the positive numbers, roots and logarithms of equal expressions fall on different branches.
    return "complex" if point >= 2 else f"{real},{imaginary}i"


def _format_part(rough: Any, fine: Any) -> str:
    import sympy

    if not (fine.is_Number and fine.is_finite):
        raise ValueError(fine)
    # Rounding error from terms that cancel changes with the precision. A true value, however small, does not.
    if fine == 0 or abs(rough - fine) > abs(fine) / 10**60:
        return "0"
    ratio = sympy.Rational(fine)
    close = Fraction(int(ratio.p), int(ratio.q))
    simple = close.limit_denominator(10**60)
    if abs(close) < 10**30 and abs(simple - close) < abs(close) / 10**170:
        return _format_rational(simple)
    return f"~{fine.evalf(_DIGITS)}"


def _format_rational(number: Fraction) -> str:
    if max(number.numerator.bit_length(), number.denominator.bit_length()) < 4000:
        return str(number)
    return "#" + hashlib.blake2b(f"{number.numerator:x}/{number.denominator:x}".encode(), digest_size=16).hexdigest()


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    try:
        evaluate("x + 1")
    except Exception as error:
        print(ascii(error), file=replies, flush=True)
        return
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)  # With no handler, the signal ends the process.
        try:
            result = evaluate(json.loads(line))
        except Exception:
            result = ""
        print(result, file=replies, flush=True)


if __name__ == "__main__":
    main()
