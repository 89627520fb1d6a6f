"""Python, NumPy and SymPy numbers as exact scalars.

A float counts as the shortest decimal that prints it, so 0.85 is 17/20. Arithmetic leaves *noise* in a
float's last bits, as in `0.1 + 0.2`, which prints as 0.30000000000000004. In a row of probabilities,
`simple.py` removes that with the help of the row's sum. For a number on its own, `denoised` does.

A `Numeral` is an exact value together with how it was written: its digits, and in `bits` its type of float,
or 0 if it was none. A float is *in full* (`fills_float`) if it prints with so many digits that the last may
be noise, which for a double is 15. A *narrow* float has fewer bits than a double.
"""

import math
import operator
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial, reduce
from itertools import count
from numbers import Rational
from typing import TYPE_CHECKING, Any, TypeAlias, cast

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
)
from exactpsr.builders.numbers.simple import looks_rounded, simple_fit, without_double_noise
from exactpsr.errors import InputError

if TYPE_CHECKING:
    from sympy import Expr

# One number as a user may give it. Text is a decimal, a fraction or an expression.
NumberLike: TypeAlias = "float | str | Fraction | Decimal | np.number[Any] | fmpq | Expr"
# A narrow float on its own has no sum to confirm that it is a fraction. So it is read as one only if at most
# this share of random floats lie as near to so simple a fraction.
_MAX_CHANCE_OF_FIT = 1e-3


class BFloat(float):
    """A value that was given as a bfloat16, a type that NumPy lacks."""


def to_numeral(item: Any, variables: Mapping[str, Scalar] | None = None, binary: bool = False) -> Numeral:
    """Any number that a user gives. Text and SymPy expressions may use `variables`, which are by name.

    Text is read as typed, and a float by its shortest printed form or, with `binary`, bit for bit.
    """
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
        # SymPy's floats have any precision. One that is not just a double is read by its digits.
        is_double = item == type(item)(float(item))
        return to_numeral(float(item) if is_double else str(item), binary=binary)
    if hasattr(item, "free_symbols"):  # any other SymPy expression
        return Numeral(_from_sympy(item, variables or {}, binary))
    if (number := plain_number(item)) is not item:
        return to_numeral(number, variables, binary)
    raise InputError(f"{item!r:.60} is not a number")


def plain_number(item: Any) -> Any:
    """The number in an array without axes, such as `torch.tensor(0.5)`. Anything else is returned as it is.

    The number keeps its type of float, as a NumPy scalar or a `BFloat`.
    """
    if getattr(item, "shape", None) != () or isinstance(item, np.generic):
        return item
    number = as_array(item)[()]
    return BFloat(number) if is_bfloat(item) else number


def is_bfloat(array: object) -> bool:
    """Whether it is an array of bfloat16, of JAX or of torch."""
    return "bfloat16" in str(getattr(array, "dtype", ""))


def to_rational(item: object, what: str) -> fmpq:
    """One number on its own, such as an option, which errors call `what`. `0.1 + 0.2` is 3/10."""
    try:
        return rational(denoised(to_numeral(item)))
    except InputError as error:
        raise InputError(f"{what}: {error}") from None


def to_discount(item: object) -> fmpq:
    """A discount as a user gives it, as an exact fraction from 0 to 1."""
    discount = to_rational(item, "the discount")
    if not 0 <= discount <= 1:
        raise InputError(f"the discount must lie between 0 and 1, not {approximately(discount)}")
    return discount


def denoised(numeral: Numeral) -> Scalar:
    """The value of a number on its own. A float in full becomes the simple number that it is near, if any."""
    if not numeral.bits or not numeral.fills_float:
        return numeral.value
    if numeral.bits == DOUBLE:
        return without_double_noise(numeral) or numeral.value
    fit = simple_fit(numeral._replace(value=abs(numeral.number)))
    if fit is None or fit.chance > _MAX_CHANCE_OF_FIT:
        return numeral.value
    return fit.value if numeral.number > 0 else -fit.value


def is_computed_float(numeral: Numeral) -> bool:
    """Whether it is a float in full that stands for no simple number, as a softmax or a learner gives."""
    return numeral.fills_float and looks_rounded(numeral) and denoised(numeral) == numeral.value


def _float_numeral(item: float | np.floating[Any], binary: bool) -> Numeral:
    """A float as the shortest decimal that prints it or, with `binary`, as its exact value."""
    if not math.isfinite(item):
        raise InputError(f"{item} is not a finite number")
    if binary:
        return Numeral(fmpq(*item.as_integer_ratio()))
    text, bits = _shortest_text(item)
    value, digits, places, _ = cast(Numeral, read_numeral(text))  # a finite float always prints as a decimal
    return Numeral(value, digits, places, bits)


def _shortest_text(item: float | np.floating[Any]) -> tuple[str, int]:
    """The shortest decimal that gives the float back in its own type, and the bits of that type."""
    if isinstance(item, BFloat):
        # A change of this size or less surely rounds back to the same bfloat16.
        slack = abs(item) / 2 ** (BFLOAT + 1)
        texts = (f"{item:.{places}e}" for places in count())
        return next(text for text in texts if abs(float(text) - item) <= slack), BFLOAT
    if isinstance(item, np.float32 | np.float16):
        # Unlike `str`, this does not follow NumPy's print options.
        return np.format_float_positional(item, trim="0"), SINGLE if isinstance(item, np.float32) else HALF
    return repr(float(item)), DOUBLE


def _from_sympy(node: Any, variables: Mapping[str, Scalar], binary: bool) -> Scalar:
    """The exact value of a SymPy expression, made of numbers, `variables`, sums, products and whole powers.

    It goes by the nodes' attributes, so that a model without SymPy values never imports SymPy.
    """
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
            return cast("Scalar", power(base, int(node.exp)))
    wanted = (
        "a rational number or a rational function of the parameters" if variables else "a rational number"
    )
    raise InputError(f"{node!s:.60} is not {wanted}")
