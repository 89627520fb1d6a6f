"""The expressions of the PRISM language, and the exact meaning of each operator."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

from exactpsr import limits
from exactpsr.errors import ModelError

# A bool, an int or a Fraction. Otherwise `Undefined`, the float (inf or nan) that a division by zero gives in
# PRISM, or a SymPy expression: an irrational number or a function of parameters.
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


class Undefined(NamedTuple):
    """The result of an operation that has none. It is an error only in a state where it is needed."""

    reason: str

    def __str__(self) -> str:
        return f"undefined, as {self.reason}"


class ProgramVariable(NamedTuple):
    """A state variable. A Boolean one ranges from False to True."""

    name: str
    low: int
    high: int

    def can_hold(self, value: ExactValue) -> bool:
        return isinstance(value, int) and self.low <= value <= self.high


@dataclass(frozen=True)
class Expression:
    """An operator with its operands, or a "literal", "name", "variable" or "parameter" with its `value`.

    The parser fills in only the first four fields. The functions below derive the others.
    """

    operator: str
    operands: tuple[Expression, ...] = ()
    value: Any = None
    line: int = field(default=0, compare=False)
    is_boolean: bool = False
    variables: frozenset[ProgramVariable] = frozenset()
    parameters: frozenset[str] = frozenset()
    # A bound on the size of its values, if each step gives a truth value or an integer that fits a double.
    bound: int | None = None

    @property
    def is_integral(self) -> bool:
        """Whether doubles and machine integers compute it without error."""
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
    return Expression(
        "variable",
        value=declared,
        is_boolean=isinstance(declared.low, bool),
        variables=frozenset([declared]),
        bound=max(abs(declared.low), abs(declared.high)),
    )


def parameter(name: str) -> Expression:
    return Expression("parameter", value=name, parameters=frozenset([name]))


def operation(symbol: str, operands: Sequence[Expression], line: int) -> Expression:
    """The operator applied to operands of the right types, and computed at once if they are constants."""
    is_boolean = _gives_boolean(symbol, [operand.is_boolean for operand in operands], line)
    if all(operand.operator == "literal" for operand in operands):
        return literal(compute(symbol, [operand.value for operand in operands]), is_boolean)
    parameters = frozenset().union(*(operand.parameters for operand in operands))
    # A model's entries must be rational functions of its parameters.
    is_rational = symbol in (*ARITHMETIC, "?") or (symbol == "pow" and operands[1].is_integral)
    if parameters and not is_rational:
        raise missing_constants(sorted(parameters))
    variables = frozenset().union(*(operand.variables for operand in operands))
    bound = _bound(symbol, operands)
    if bound is not None and bound.bit_length() > _DOUBLE_BITS:
        bound = None
    return Expression(symbol, tuple(operands), None, line, is_boolean, variables, parameters, bound)


def _gives_boolean(symbol: str, are_boolean: Sequence[bool], line: int) -> bool:
    """Whether the result is a truth value. Operands of the wrong type are refused."""
    if symbol == "?":
        fits, wanted = (
            are_boolean[0] and are_boolean[1] == are_boolean[2],
            "a condition and two values of one type",
        )
    elif symbol in ("=", "!="):
        fits, wanted = are_boolean[0] == are_boolean[1], "two values of one type"
    elif symbol in CONNECTIVES:
        fits, wanted = all(are_boolean), "truth values"
    else:
        fits, wanted = not any(are_boolean), "numbers"
    if not fits:
        raise ModelError(f"line {line}: {symbol!r} takes {wanted}")
    return symbol in COMPARISONS or are_boolean[-1]


def _bound(symbol: str, operands: Sequence[Expression]) -> int | None:
    """A bound on the size of the result, or None if that need not be a whole number or a truth value."""
    bounds = [operand.bound for operand in operands if operand.bound is not None]
    if len(bounds) < len(operands) or symbol in ("/", "log"):
        return None
    if symbol in ("mod", "pow"):
        second = operands[1].value if operands[1].operator == "literal" else 0
        if symbol == "mod":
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
        return _simplest(_FUNCTIONS[symbol](*operands))
    except (ArithmeticError, TypeError, ValueError):
        return Undefined(
            f"{symbol}({', '.join(f'{operand!s:.40}' for operand in operands)}) has no exact value"
        )


def _simplest(value: ExactValue) -> ExactValue:
    """A whole number as an int, and any other rational one as a Fraction."""
    if getattr(value, "is_Rational", False):
        value = Fraction(value.p, value.q)
    elif isinstance(value, float) and math.isfinite(value):
        value = Fraction(value)
    return value.numerator if isinstance(value, Fraction) and value.denominator == 1 else value


def _compare(symbol: str, left: ExactValue, right: ExactValue) -> bool:
    if not (isinstance(left, int | Fraction | float) and isinstance(right, int | Fraction | float)):
        import sympy

        # SymPy's == compares how numbers are written. If it cannot tell the sign, int raises TypeError.
        left, right = int(sympy.sign(left - right)), 0
    return bool(COMPARISONS[symbol](left, right))


def _divide(left: ExactValue, right: ExactValue) -> ExactValue:
    if right == 0:
        return float(left) * math.inf
    return left / (Fraction(right) if isinstance(right, int) else right)


def _modulo(left: ExactValue, right: ExactValue) -> int:
    if not (isinstance(left, int) and isinstance(right, int) and right > 0):
        raise ValueError
    return left % right


def _power(base: ExactValue, exponent: ExactValue) -> ExactValue:
    if isinstance(base, int | Fraction):
        base = Fraction(base)
        digits = abs(exponent) * math.log10(max(abs(base.numerator), base.denominator))
        if digits > limits.NUMBER_DIGITS:
            raise OverflowError
    if isinstance(exponent, int):
        return base**exponent
    import sympy

    return _real(sympy.Pow(base, exponent))


def _logarithm(number: ExactValue, base: ExactValue) -> ExactValue:
    import sympy

    # Factoring finds the rational ones, such as log(4, 8).
    return _real(sympy.expand_log(sympy.log(number) / sympy.log(base), factor=True))


def _real(number: ExactValue) -> ExactValue:
    if not number.is_real:
        raise ValueError
    return number


def _has_nan(*numbers: ExactValue) -> bool:
    return any(isinstance(number, float) and math.isnan(number) for number in numbers)


_FUNCTIONS: dict[str, Callable[..., ExactValue]] = {
    "!": operator.not_,
    "negative": operator.neg,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "min": lambda left, right: math.nan if _has_nan(left, right) else min(left, right),
    "max": lambda left, right: math.nan if _has_nan(left, right) else max(left, right),
    "floor": lambda number: int(number // 1),
    "ceil": lambda number: -int(-number // 1),
    "mod": _modulo,
    "pow": _power,
    "log": _logarithm,
}
