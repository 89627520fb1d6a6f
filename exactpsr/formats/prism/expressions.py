"""The expressions of the PRISM language, and the exact meaning of each operator.

PRISM has no separate division of integers, and divides by zero as doubles do. So `7/2` is 3.5, `1/0 > 9`
holds, and `1/(1/0)` is 0. Irrational numbers are kept exactly, so that `floor(log(1000, 10))` is 3.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

from flint import fmpq

from exactpsr import limits
from exactpsr.algebra.functions import RationalFunction
from exactpsr.errors import ModelError

# The values that a model can hold. Truth values count as ints, and a whole number is never a Fraction.
RATIONAL_TYPES = (int, Fraction, RationalFunction)
# One of those, or else a value that an expression may pass through: an irrational number from SymPy, the
# float (inf or nan) of a division by zero, or `Undefined`.
ExactValue: TypeAlias = Any

CONNECTIVES = ("!", "&", "|")
ARITHMETIC = ("+", "-", "*", "/", "negative")
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# A double holds every whole number of at most this many bits.
_DOUBLE_BITS = 53
# Numbers of up to this many digits are split into primes at once. Much longer ones could take for ever.
_MOST_FACTORED_DIGITS = 20


class Undefined(NamedTuple):
    """The result of an operation that has none. It is an error only in a state where it is needed."""

    reason: str

    def __str__(self) -> str:
        """How it reads as the value of a constant, in an error."""
        return f"undefined, as {self.reason}"


class ProgramVariable(NamedTuple):
    """A state variable. A Boolean one ranges from False to True."""

    name: str
    low: int
    high: int

    @property
    def is_boolean(self) -> bool:
        return isinstance(self.low, bool)

    def can_hold(self, value: ExactValue) -> bool:
        return isinstance(value, int) and self.low <= value <= self.high


@dataclass(frozen=True)
class Expression:
    """An operator with its operands, or else a leaf with its `value`.

    An operator is PRISM's own symbol or function, "negative" for a minus sign, or "?" for `a ? b : c`.
    A leaf is a "literal" (an `ExactValue`), a "variable" (a `ProgramVariable`), a "parameter" (a
    `RationalFunction`), or a "name" that has not been looked up yet.

    The parser fills in only the first four fields. `literal`, `variable`, `parameter` and `operation` make
    resolved expressions, which have them all.
    """

    operator: str
    operands: tuple[Expression, ...] = ()
    value: Any = None
    line: int = field(default=0, compare=False)
    is_boolean: bool = False
    # All that occur in it, at any depth.
    variables: frozenset[ProgramVariable] = frozenset()
    parameters: frozenset[str] = frozenset()
    # A bound on its absolute value in any state if it `is_integral`, and otherwise None.
    bound: int | None = None

    @property
    def is_integral(self) -> bool:
        """Whether each step of it gives a truth value or a whole number that fits a double.

        Doubles and machine integers then compute it without error.
        """
        return self.bound is not None


def missing_constants(names: Sequence[str]) -> ModelError:
    """The error for constants that the program leaves undefined, and that are needed as numbers."""
    settings = ",".join(f"{name}=…" for name in names)
    return ModelError(f"these constants need values: use --set {settings} (values= in Python)")


def literal(value: ExactValue, is_boolean: bool = False) -> Expression:
    """A constant. `is_boolean` is needed only for a truth value that is undefined."""
    value = _simplest(value)
    fits = isinstance(value, int) and value.bit_length() <= _DOUBLE_BITS
    is_boolean = is_boolean or isinstance(value, bool)
    return Expression("literal", value=value, is_boolean=is_boolean, bound=abs(value) if fits else None)


def variable(declared: ProgramVariable) -> Expression:
    """A variable's value in the present state."""
    return Expression(
        "variable",
        value=declared,
        is_boolean=declared.is_boolean,
        variables=frozenset([declared]),
        bound=max(abs(declared.low), abs(declared.high)),
    )


def parameter(unknown: RationalFunction) -> Expression:
    """A constant that is left open. `unknown` is the function that is just that parameter."""
    return Expression("parameter", value=unknown, parameters=frozenset([str(unknown)]))


def operation(symbol: str, operands: Sequence[Expression], line: int) -> Expression:
    """The operator applied to operands of the right types, and computed at once if they are constants."""
    is_boolean = _gives_boolean(symbol, [operand.is_boolean for operand in operands], line)
    if all(operand.operator == "literal" for operand in operands):
        return literal(compute(symbol, [operand.value for operand in operands]), is_boolean)
    parameters = frozenset().union(*(operand.parameters for operand in operands))
    # A model's entries must be rational functions of its parameters.
    if parameters and not keeps_rational(symbol, operands):
        raise missing_constants(sorted(parameters))
    variables = frozenset().union(*(operand.variables for operand in operands))
    bound = _bound(symbol, operands)
    if bound is not None and bound.bit_length() > _DOUBLE_BITS:
        bound = None
    return Expression(symbol, tuple(operands), None, line, is_boolean, variables, parameters, bound)


def keeps_rational(symbol: str, operands: Sequence[Expression]) -> bool:
    """Whether an operation needs no more than the arithmetic of a field, and a choice between cases."""
    return symbol in (*ARITHMETIC, "?") or (symbol == "pow" and operands[1].is_integral)


def _gives_boolean(symbol: str, are_boolean: Sequence[bool], line: int) -> bool:
    """Whether the result is a truth value. Operands of the wrong type are refused."""
    if symbol == "?":
        condition, then, otherwise = are_boolean
        fits, wanted = condition and then == otherwise, "a condition and two values of one type"
    elif symbol in ("=", "!="):
        fits, wanted = are_boolean[0] == are_boolean[1], "two values of one type"
    elif symbol in CONNECTIVES:
        fits, wanted = all(are_boolean), "truth values"
    else:
        fits, wanted = not any(are_boolean), "numbers"
    if not fits:
        raise ModelError(f"line {line}: {symbol!r} takes {wanted}")
    # Any other operator gives the type of its last operand.
    return symbol in COMPARISONS or are_boolean[-1]


def _bound(symbol: str, operands: Sequence[Expression]) -> int | None:
    """A bound on the size of the result, or None if that need not be a whole number or a truth value."""
    bounds = [operand.bound for operand in operands if operand.bound is not None]
    if len(bounds) < len(operands) or symbol in ("/", "log"):
        return None
    if symbol in ("mod", "pow"):
        # Only a positive constant as the modulus or exponent is sure to give a whole number.
        second = operands[1].value if operands[1].operator == "literal" else 0
        if symbol == "mod":
            # `translation` writes it for Storm as mod(mod(a, m) + m, m), whose inner sum can be nearly 2m.
            return 2 * second if second > 0 else None
        return int(bounds[0] ** second) if 0 < second <= _DOUBLE_BITS else None
    if symbol in ("+", "-"):
        return sum(bounds)
    if symbol == "*":
        return math.prod(bounds)
    return 1 if symbol in COMPARISONS else max(bounds)


def compute(symbol: str, operands: Sequence[ExactValue]) -> ExactValue:
    """An operator's exact result. As in PRISM, `?`, `&` and `|` ignore an operand that they do not need."""
    first = operands[0]
    if symbol == "?" and isinstance(first, bool):
        return operands[1] if first else operands[2]
    if symbol == "&" and isinstance(first, bool):
        return first and operands[1]
    if symbol == "|" and isinstance(first, bool):
        return first or operands[1]
    for operand in operands:
        if isinstance(operand, Undefined):
            return operand
    try:
        if symbol in COMPARISONS:
            return _compare(symbol, *operands)
        if any(isinstance(operand, RationalFunction) for operand in operands):
            return _simplest(_ON_PARAMETERS[symbol](*map(as_scalar, operands)))
        return _simplest(_FUNCTIONS[symbol](*operands))
    except (ArithmeticError, TypeError, ValueError):
        return Undefined(
            f"{symbol}({', '.join(f'{operand!s:.40}' for operand in operands)}) has no exact value"
        )


def as_scalar(value: ExactValue) -> Any:
    """A rational value in the types of a model, since a Fraction and a `RationalFunction` do not mix."""
    if not isinstance(value, RATIONAL_TYPES):
        raise TypeError
    return fmpq(value.numerator, value.denominator) if isinstance(value, Fraction) else value


def _simplest(value: ExactValue) -> ExactValue:
    """A whole number as an int, and any other rational one as a Fraction."""
    if isinstance(value, fmpq) or getattr(value, "is_Rational", False):
        value = Fraction(int(value.p), int(value.q))
    elif isinstance(value, float) and math.isfinite(value):
        value = Fraction(value)
    return value.numerator if isinstance(value, Fraction) and value.denominator == 1 else value


def _compare(symbol: str, left: ExactValue, right: ExactValue) -> bool:
    """An exact comparison, even of irrational numbers."""
    if not (isinstance(left, int | Fraction | float) and isinstance(right, int | Fraction | float)):
        # SymPy's == compares how numbers are written.
        left, right = _sign(left - right), 0
    return bool(COMPARISONS[symbol](left, right))


def _sign(number: ExactValue) -> int:
    """The sign of a number from SymPy. One that SymPy cannot decide is refused."""
    import sympy

    sign = sympy.sign(number)
    if sign.is_Integer:
        return int(sign)
    # `int` would take an undecided sign from numerical noise. Most such numbers are zeros in disguise.
    if sympy.cancel(number) == 0:
        return 0
    raise ValueError


def _divide(left: ExactValue, right: ExactValue) -> ExactValue:
    if _compare("=", right, 0):
        if _compare(">", left, 0):
            return math.inf
        return -math.inf if _compare("<", left, 0) else math.nan
    return left / (Fraction(right) if isinstance(right, int) else right)


def _floor(number: ExactValue) -> int:
    if isinstance(number, int | Fraction | float):
        return math.floor(number)
    # SymPy's own floor can run for ever on a number that is very near a whole one. `_sign` gives up instead.
    nearest = int(number.round())
    return nearest - 1 if _sign(number - nearest) < 0 else nearest


def _modulo(left: ExactValue, right: ExactValue) -> int:
    if not (isinstance(left, int) and isinstance(right, int) and right > 0):
        raise ValueError
    return left % right


def _power(base: ExactValue, exponent: ExactValue) -> ExactValue:
    """A real power. One that would have too many digits is refused before it is computed."""
    if isinstance(base, int):
        # A negative power of an int would be a float.
        base = Fraction(base)
    if abs(exponent) * _digits(base) > limits.NUMBER_DIGITS:
        raise OverflowError
    if isinstance(exponent, int):
        return base**exponent
    import sympy

    return _real(sympy.Pow(base, exponent))


def _digits(number: ExactValue) -> float:
    """The decimal logarithm of the largest whole number that it is written with: 2 for -1/100."""
    if isinstance(number, float):
        return 0
    if isinstance(number, int | Fraction):
        return math.log10(max(abs(number.numerator), number.denominator))
    return max((_digits(_simplest(part)) for part in number.atoms() if part.is_Rational), default=0)


def _power_of_function(base: RationalFunction, exponent: int) -> ExactValue:
    if abs(exponent) > limits.EXPRESSION_DEGREE:
        raise OverflowError
    return base**exponent


def _logarithm(number: ExactValue, base: ExactValue) -> ExactValue:
    """The real logarithm of a positive number to a positive base."""
    import sympy

    if not (number > 0 and base > 0):
        raise ValueError
    if max(_digits(number), _digits(base)) > _MOST_FACTORED_DIGITS:
        return _real(sympy.log(number, base))
    # In the logarithms of primes, a rational one cancels: log(36, 6) is (2 ln 2 + 2 ln 3) / (ln 2 + ln 3).
    quotient = sympy.expand_log(sympy.log(number) / sympy.log(base), factor=True)
    return _real(sympy.signsimp(sympy.factor_terms(quotient)))


def _real(number: ExactValue) -> ExactValue:
    """A number from SymPy, checked to be neither complex nor infinite."""
    if not number.is_real:
        raise ValueError
    return number


def _has_nan(*numbers: ExactValue) -> bool:
    return any(isinstance(number, float) and math.isnan(number) for number in numbers)


# Where there is no result, these raise an ArithmeticError, TypeError or ValueError.
_FUNCTIONS: dict[str, Callable[..., ExactValue]] = {
    "!": operator.not_,
    "negative": operator.neg,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "min": lambda left, right: math.nan if _has_nan(left, right) else min(left, right),
    "max": lambda left, right: math.nan if _has_nan(left, right) else max(left, right),
    "floor": _floor,
    "ceil": lambda number: -_floor(-number),
    "mod": _modulo,
    "pow": _power,
    "log": _logarithm,
}
_ON_PARAMETERS = {**_FUNCTIONS, "/": operator.truediv, "pow": _power_of_function}
