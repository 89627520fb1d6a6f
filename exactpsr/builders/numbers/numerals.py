"""Numbers as they are typed."""

import re
from decimal import ROUND_HALF_EVEN, Context, Decimal
from functools import cache
from typing import NamedTuple

from flint import fmpq, fmpz

from exactpsr import limits
from exactpsr.algebra.sparse import ZERO, Scalar, rational
from exactpsr.errors import InputError

DECIMAL = re.compile(r"(?=\.?[0-9])([0-9]*+)\.?([0-9]*+)(?:[eE]([-+]?[0-9]+))?")
_NUMBER = re.compile(rf"([-+−]?)(?:([0-9]+)/([0-9]+)|{DECIMAL.pattern})")
# The significant bits of each type of float, and the digits from which a printed one may be all noise.
DOUBLE, SINGLE, HALF, BFLOAT = 53, 24, 11, 8
FULL_DIGITS = {DOUBLE: 15, SINGLE: 7, HALF: 4, BFLOAT: 3}
MOST_DOUBLE_DIGITS = 17


class Numeral(NamedTuple):
    """A value and, if it was a decimal, its count of significant digits and of decimal places.

    `bits` is the count of significant bits of the Python float that it was given as, or 0 for text.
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
        """Whether it is as long as a printed float, so that its last digits may be noise."""
        return FULL_DIGITS[self.bits or DOUBLE] <= self.digits <= MOST_DOUBLE_DIGITS


def unit(places: int) -> fmpq:
    """One unit in the last of so many decimal places."""
    # Only the exponents that doubles have are worth keeping.
    return _small_unit(places) if abs(places) < 400 else fmpq(10) ** -places


@cache
def _small_unit(places: int) -> fmpq:
    return fmpq(10) ** -places


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def is_index(text: str) -> bool:
    return text.isascii() and text.isdigit()


def read_index(text: str) -> int:
    """The value of a run of digits of any length; `int` refuses long ones."""
    return int(text) if len(text) < 19 else int(fmpz(text))


def read_numeral(text: str, bits: int = 0) -> Numeral | None:
    """A decimal or a fraction with an optional sign, or None if `text` is neither."""
    match = _NUMBER.fullmatch(text)
    if match is None:
        return None
    sign, numerator, denominator, whole, decimals, exponent = match.groups()
    factor = 1 if sign in "+" else -1
    if numerator:
        limits.require(max(len(numerator), len(denominator)), limits.NUMBER_DIGITS, "digits in one number")
        if not denominator.strip("0"):
            raise InputError("a fraction has the denominator 0")
        return Numeral(fmpq(factor * fmpz(numerator), fmpz(denominator)))
    digits, places = (whole + decimals).lstrip("0"), len(decimals)
    if not digits:
        return Numeral(ZERO, 0, 0 if exponent else places)
    if exponent:
        places -= read_index(exponent.lstrip("+-")) * (-1 if exponent[0] == "-" else 1)
    size = max(len(digits), places, len(digits) - places)
    limits.require(size, limits.NUMBER_DIGITS, "digits in one number")
    return Numeral(unit(places) * (factor * read_index(digits)), len(digits), places, bits)


def approximately(value: Scalar, digits: int = 20, rounding: str = ROUND_HALF_EVEN) -> str:
    """A scalar in few characters, for a message. A rational is rounded to this many significant digits."""
    if not isinstance(value, fmpq):
        text = str(value)
        return text if len(text) <= 60 else text[:59] + "…"
    rounded = Context(prec=digits, rounding=rounding).divide(Decimal(int(value.p)), Decimal(int(value.q)))
    return f"{rounded:g}"
