"""Python, NumPy and SymPy numbers as exact scalars."""

import math
import operator
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial, reduce
from numbers import Rational
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from flint import fmpq, fmpz

from exactpsr.algebra.sparse import Scalar, rational
from exactpsr.arguments import as_array
from exactpsr.builders.numbers.expressions import bounded, evaluate, named, power
from exactpsr.builders.numbers.numerals import (
    BFLOAT,
    DOUBLE,
    HALF,
    SINGLE,
    Numeral,
    approximately,
    read_numeral,
    unit,
)
from exactpsr.builders.numbers.simple import is_intricate, simple_fit, without_double_noise
from exactpsr.errors import InputError

if TYPE_CHECKING:
    from sympy import Expr

# One number as a user may give it. Text is a decimal, a fraction or an expression.
NumberLike: TypeAlias = "float | str | Fraction | Decimal | np.number[Any] | fmpq | Expr"
# A float32 outside a row is read as a fraction only if a random one has so simple a fit this seldom.
_MAX_CHANCE_OF_FIT = 1e-3


class BFloat(float):
    """A value that was given as a bfloat16, a type that NumPy lacks."""


def to_numeral(item: Any, variables: Mapping[str, Scalar] | None = None, binary: bool = False) -> Numeral:
    """Text is read as typed, and a float by its shortest printed form or, with `binary`, bit for bit."""
    if isinstance(item, (float, np.floating)):
        return _float_numeral(item, binary)
    if isinstance(item, str | Decimal):
        text = str(item).strip()
        return read_numeral(text) or Numeral(evaluate(text, named(variables) if variables else None))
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
    if (number := plain_number(item)) is not item:
        return to_numeral(number, variables, binary)
    raise InputError(f"{item!r:.60} is not a number")


def plain_number(item: Any) -> Any:
    """The number in an array of any library that has no axes, with its type. Anything else as it is."""
    if getattr(item, "shape", None) != () or isinstance(item, np.number | np.bool_ | np.character):
        return item
    number = as_array(item)[()]
    return BFloat(number) if is_bfloat(item) else item if type(number) is type(item) else number


def is_bfloat(array: object) -> bool:
    return "bfloat16" in str(getattr(array, "dtype", ""))


def to_rational(item: object, what: str) -> fmpq:
    """One number that is not part of a row, such as an option. `0.1 + 0.2` is 3/10."""
    try:
        return rational(denoised(to_numeral(item)))
    except InputError as error:
        raise InputError(f"{what}: {error}") from None


def to_discount(item: object) -> fmpq:
    discount = to_rational(item, "the discount")
    if not 0 <= discount <= 1:
        raise InputError(f"the discount must lie between 0 and 1, not {approximately(discount)}")
    return discount


def denoised(numeral: Numeral) -> Scalar:
    """The value of a number that is in no row. A float is freed of its noise where that is plain."""
    if not numeral.bits or not numeral.fills_float:
        return numeral.value
    if numeral.bits == DOUBLE:
        return without_double_noise(numeral) or numeral.value
    found = simple_fit(numeral._replace(value=abs(numeral.number)))
    if found is None or found.chance > _MAX_CHANCE_OF_FIT:
        return numeral.value
    return found.value if numeral.number > 0 else -found.value


def is_computed_float(numeral: Numeral) -> bool:
    """Whether it is a float in full that is no simple number, as a fit or a softmax gives."""
    return numeral.fills_float and is_intricate(numeral) and denoised(numeral) == numeral.value


def _float_numeral(item: float | np.floating[Any], binary: bool) -> Numeral:
    if not math.isfinite(item):
        raise InputError(f"{item} is not a finite number")
    if binary:
        return Numeral(fmpq(*item.as_integer_ratio()))
    if isinstance(item, BFloat):
        texts = (f"{item:.{places}e}" for places in range(4))
        text, bits = next(text for text in texts if abs(float(text) - item) <= abs(item) / 512), BFLOAT
    elif isinstance(item, float) or item.itemsize > 4:
        text, bits = repr(float(item)), DOUBLE
    else:
        # Unlike `str`, this does not follow NumPy's print options.
        text, bits = np.format_float_positional(item, trim="0"), SINGLE if item.itemsize == 4 else HALF
    # This is `read_numeral` without its checks, which would double the time that a dense model takes.
    mantissa, _, exponent = text.partition("e")
    whole, _, decimals = mantissa.partition(".")
    digits, places = whole + decimals, len(decimals) - int(exponent or 0)
    return Numeral(unit(places) * int(digits), len(digits.lstrip("-0")), places, bits)


def _from_sympy(node: Any, variables: Mapping[str, Scalar], binary: bool) -> Scalar:
    if getattr(node, "is_Rational", False) or getattr(node, "is_Float", False):
        numeral = to_numeral(node, binary=binary)
        if numeral.bits and numeral.fills_float and without_double_noise(numeral) is None:
            raise InputError(
                f"{node}, in an expression, looks like a computed float, whose rounding noise would decide "
                "the rank. Give an exact number, or pass binary_floats=True to take its exact bits"
            )
        return denoised(numeral)
    if getattr(node, "is_Symbol", False) and node.name in variables:
        return variables[node.name]
    if getattr(node, "is_Add", False) or getattr(node, "is_Mul", False):
        parts = (_from_sympy(part, variables, binary) for part in node.args)
        return reduce(partial(bounded, operator.add if node.is_Add else operator.mul), parts)
    if getattr(node, "is_Pow", False) and node.exp.is_Integer:
        base = _from_sympy(node.base, variables, binary)
        if base or node.exp >= 0:
            raised: Scalar = power(base, int(node.exp))
            return raised
    wanted = (
        "a rational number or a rational function of the parameters" if variables else "a rational number"
    )
    raise InputError(f"{node!s:.60} is not {wanted}")
