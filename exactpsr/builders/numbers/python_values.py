"""Python, NumPy and SymPy numbers as exact scalars."""

import math
import operator
from collections.abc import Mapping
from decimal import Decimal
from functools import partial, reduce
from numbers import Rational
from typing import Any

import numpy as np
from flint import fmpq, fmpz

from exactpsr.algebra.sparse import Scalar
from exactpsr.builders.numbers.expressions import bounded, evaluate, named, power
from exactpsr.builders.numbers.numerals import (
    DOUBLE_DIGITS,
    Numeral,
    approximately,
    read_numeral,
    without_double_noise,
)
from exactpsr.errors import InputError

COMPUTED = (
    "looks like a computed float, whose rounding noise would decide the rank. Give exact numbers "
    "(fractions.Fraction, SymPy, or text such as '1/3'), or pass binary_floats=True to take its exact bits"
)


def to_numeral(item: Any, variables: Mapping[str, Scalar] | None = None, binary: bool = False) -> Numeral:
    """Text is read as typed, and a float by its shortest printed form or, with `binary`, bit for bit."""
    if isinstance(item, str | Decimal):
        text = str(item).strip()
        return read_numeral(text) or Numeral(evaluate(text, named(variables) if variables else None))
    if isinstance(item, float | np.floating):
        return _float_numeral(item, binary)
    if isinstance(item, fmpq | fmpz):
        return Numeral(fmpq(item))
    if isinstance(item, np.bool_):
        return Numeral(fmpq(int(item)))
    if isinstance(item, Rational):
        return Numeral(fmpq(int(item.numerator), int(item.denominator)))
    if getattr(item, "is_Float", False):
        return to_numeral(float(item) if item == type(item)(float(item)) else str(item), binary=binary)
    if hasattr(item, "free_symbols"):
        return Numeral(_from_sympy(item, variables or {}, binary))
    raise InputError(f"{item!r:.60} is not a number")


def to_rational(item: Any, what: str) -> fmpq:
    """One number that is not part of a row, such as an option. `0.1 + 0.2` is 3/10."""
    try:
        return fmpq(denoised(to_numeral(item)))
    except InputError as error:
        raise InputError(f"{what}: {error}") from None


def to_discount(item: Any) -> fmpq:
    discount = to_rational(item, "the discount")
    if not 0 <= discount <= 1:
        raise InputError(f"the discount must lie between 0 and 1, not {approximately(discount)}")
    return discount


def denoised(numeral: Numeral) -> Scalar:
    return (numeral.computed and without_double_noise(numeral)) or numeral.value


def _float_numeral(item: float | np.floating[Any], binary: bool) -> Numeral:
    numeral = read_numeral(str(item)) if math.isfinite(item) else None
    if numeral is None:
        raise InputError(f"{item} is not a finite number")
    if binary:
        return Numeral(fmpq(*item.as_integer_ratio()))
    full = DOUBLE_DIGITS.start if isinstance(item, float) else np.finfo(item.dtype).precision + 1
    return numeral._replace(computed=numeral.digits >= full)


def _from_sympy(node: Any, variables: Mapping[str, Scalar], binary: bool) -> Scalar:
    if getattr(node, "is_Rational", False) or getattr(node, "is_Float", False):
        numeral = to_numeral(node, binary=binary)
        if numeral.computed and without_double_noise(numeral) is None:
            raise InputError(f"{node} {COMPUTED}")
        return denoised(numeral)
    if getattr(node, "is_Symbol", False) and node.name in variables:
        return variables[node.name]
    if getattr(node, "is_Add", False) or getattr(node, "is_Mul", False):
        parts = (_from_sympy(part, variables, binary) for part in node.args)
        return reduce(partial(bounded, operator.add if node.is_Add else operator.mul), parts)
    if getattr(node, "is_Pow", False) and node.exp.is_Integer:
        base = _from_sympy(node.base, variables, binary)
        if base or node.exp >= 0:
            return power(base, int(node.exp))
    wanted = (
        "a rational number or a rational function of the parameters" if variables else "a rational number"
    )
    raise InputError(f"{node!s:.60} is not {wanted}")
