"""Numbers as they are typed.

A *numeral* is a number together with how it was written, which tells how much rounding it may hide. `0.0250`
has the value 1/40, three significant *digits* and four decimal *places*. `25e2` has two digits and -2 places.
"""

import re
from decimal import ROUND_HALF_EVEN, Context, Decimal
from functools import lru_cache
from typing import NamedTuple

from flint import fmpq, fmpz

from exactpsr import limits
from exactpsr.algebra.sparse import ZERO, Scalar, exact_value, rational
from exactpsr.errors import InputError

# Its groups are the digits before the point, those after it, and the exponent.
DECIMAL = re.compile(r"(?=\.?[0-9])([0-9]*+)\.?([0-9]*+)(?:[eE]([-+]?[0-9]+))?")
# A sign, and then a numerator and a denominator, or a decimal.
_NUMBER = re.compile(rf"([-+−]?)(?:([0-9]+)/([0-9]+)|{DECIMAL.pattern})")
# Each type of float is known by its count of significant bits.
DOUBLE, SINGLE, HALF, BFLOAT = 53, 24, 11, 8
# With so many digits a float is printed *in full*: its last digit may be the noise of arithmetic.
FULL_DIGITS = {DOUBLE: 15, SINGLE: 7, HALF: 4, BFLOAT: 3}
# So many digits tell any two doubles apart. A longer number is taken to be exact.
MOST_DOUBLE_DIGITS = 17


class Numeral(NamedTuple):
    """A value and, if it was a decimal, its counts of significant digits and of decimal places.

    A fraction, a Python integer and an expression have 0 of both. `bits` is the type of the Python float that
    it was given as, such as `DOUBLE`, or 0 for anything else.
    """

    value: Scalar
    digits: int = 0
    places: int = 0
    bits: int = 0

    @property
    def number(self) -> fmpq:
        """The value of a numeral that is no expression."""
        return rational(self.value)

    @property
    def may_be_rounded(self) -> bool:
        """Whether it is a decimal that is no longer than a printed float."""
        return 0 < self.digits <= MOST_DOUBLE_DIGITS

    @property
    def fills_float(self) -> bool:
        """Whether it is as long as a float printed in full. Text is compared with a double."""
        return FULL_DIGITS[self.bits or DOUBLE] <= self.digits <= MOST_DOUBLE_DIGITS


# Nearly every numeral needs one, and the cache has room for all the exponents that doubles have.
@lru_cache(maxsize=1024)
def unit(places: int) -> fmpq:
    """One unit in the last of so many decimal places: 1/100 for 2."""
    return fmpq(10) ** -places


def is_number(text: str) -> bool:
    """Whether the text is a decimal or a fraction, with or without a sign."""
    return _NUMBER.fullmatch(text) is not None


def is_index(text: str) -> bool:
    """Whether the text is a run of the digits 0 to 9."""
    return text.isascii() and text.isdigit()


def read_index(text: str) -> int:
    """The value of a run of digits of any length. `int` is quicker, but may refuse more than 640."""
    return int(text) if len(text) <= 640 else int(fmpz(text))


def read_numeral(text: str) -> Numeral | None:
    """A decimal or a fraction with an optional sign, or None if `text` is neither."""
    match = _NUMBER.fullmatch(text)
    if match is None:
        return None
    sign_text, numerator, denominator, whole, decimals, exponent = match.groups()
    sign = 1 if sign_text in ("", "+") else -1
    if numerator:
        limits.require(max(len(numerator), len(denominator)), limits.NUMBER_DIGITS, "digits in one number")
        if not denominator.strip("0"):
            raise InputError("a fraction has the denominator 0")
        return Numeral(fmpq(sign * fmpz(numerator), fmpz(denominator)))
    digits, places = (whole + decimals).lstrip("0"), len(decimals)
    if not digits:
        # `0.000000` may be a small number rounded to six places, but `0.000000e+00` can only be zero.
        return Numeral(ZERO, places=0 if exponent else places)
    if exponent:
        places -= read_index(exponent.lstrip("+-")) * (-1 if exponent[0] == "-" else 1)
    # Written out, it has `places` digits after the point, and `len(digits) - places` before it.
    length = max(len(digits), places, len(digits) - places)
    limits.require(length, limits.NUMBER_DIGITS, "digits in one number")
    return Numeral(unit(places) * (sign * read_index(digits)), len(digits), places)


def approximately(value: Scalar, digits: int = 20, rounding: str = ROUND_HALF_EVEN) -> str:
    """A scalar in few characters, for a message. A rational is rounded to this many significant digits."""
    if not isinstance(value, fmpq):
        text = str(value)
        return text if len(text) <= 60 else text[:59] + "…"
    rounded = Context(prec=digits, rounding=rounding).divide(Decimal(int(value.p)), Decimal(int(value.q)))
    return f"{rounded:g}"


def rounded_to(digits: int, value: Scalar, rounding: str = ROUND_HALF_EVEN) -> fmpq:
    """A rational rounded to a decimal of so many significant digits: 2/3 in two digits is 67/100."""
    return exact_value(Decimal(approximately(value, digits, rounding)))
