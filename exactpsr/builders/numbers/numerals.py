"""Numbers as they are typed, and the simple numbers that they may have been printed from."""

import re
from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import NamedTuple

from flint import fmpq, fmpz

from exactpsr import limits
from exactpsr.algebra.sparse import ZERO, Scalar
from exactpsr.errors import InputError

DECIMAL = re.compile(r"(?=\.?[0-9])([0-9]*)\.?([0-9]*)(?:[eE]([-+]?[0-9]+))?")
_NUMBER = re.compile(rf"([-+−]?)(?:([0-9]+)/([0-9]+)|{DECIMAL.pattern})")
_TEN = fmpz(10)
DOUBLE_DIGITS = range(15, 18)
_FEW_ULPS = fmpq(1, 2**51)
_SHORT_DECIMAL_DIGITS = 10
_SMALL_DENOMINATOR = 10**5
_SMALL_POWER_OF_TWO = 2**30


class Numeral(NamedTuple):
    """A value and, if it was a decimal, its count of significant digits and of decimal places."""

    value: Scalar
    digits: int = 0
    places: int = 0
    # A Python float that fills its precision: unless it is a simple number, it is rounding noise.
    computed: bool = False

    @property
    def unit(self) -> fmpq:
        """One unit in the last place."""
        return fmpq(10) ** -self.places


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def is_index(text: str) -> bool:
    return text.isascii() and text.isdigit()


def read_index(text: str) -> int:
    """The value of a run of digits of any length; `int` refuses long ones."""
    return int(text) if len(text) < 19 else int(fmpz(text))


def read_numeral(text: str) -> Numeral | None:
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
    digits = (whole + decimals).lstrip("0")
    if not digits:
        return Numeral(ZERO)
    places = len(decimals)
    if exponent:
        places -= read_index(exponent.lstrip("+-")) * (-1 if exponent[0] == "-" else 1)
    size = max(len(digits), places, len(digits) - places)
    limits.require(size, limits.NUMBER_DIGITS, "digits in one number")
    mantissa = factor * fmpz(digits)
    value = fmpq(mantissa, _TEN**places) if places >= 0 else fmpq(mantissa * _TEN**-places)
    return Numeral(value, len(digits), places)


def without_double_noise(numeral: Numeral) -> fmpq | None:
    """The short decimal or small fraction within a few ulps of a printed double, if there is one.

    The ulps are those of 1 where the result stays short, because `1 - 0.9999` keeps the error of 0.9999.
    """
    size = abs(numeral.value)
    relative = max(numeral.unit, size * _FEW_ULPS)
    absolute = max(relative, _FEW_ULPS)
    short = fmpq(10) ** (numeral.places - numeral.digits + _SHORT_DECIMAL_DIGITS)
    grids = ((10**_SHORT_DECIMAL_DIGITS, absolute), (short, relative), (_SMALL_POWER_OF_TWO, relative))
    simple = _fraction_near(size, absolute, _SMALL_DENOMINATOR)
    for scale, slack in grids:
        if not simple and abs((nearest := fmpq((size * scale).round()) / scale) - size) <= slack:
            simple = nearest
    if not simple:
        return None
    return simple if numeral.value > 0 else -simple


def unrounded(numeral: Numeral, sums_to_one: bool) -> Scalar:
    """The small fraction that a decimal of six or more places is a rounding of, or else its own value."""
    if numeral.places < 6:
        return numeral.value
    largest = 12 if sums_to_one else 10 ** (numeral.places // 3) - 1
    fraction = _fraction_near(numeral.value, numeral.unit, largest)
    return fraction if fraction and (fraction / numeral.unit).q != 1 else numeral.value


def is_rounded_share(numeral: Numeral, count: int) -> bool:
    """Whether it is `1 / count`, rounded or cut to two or more significant digits."""
    if numeral.digits < 2:
        return False
    mantissa = str((numeral.value / numeral.unit).p)
    padding = numeral.digits - max(2, len(mantissa.rstrip("0")))
    unit = numeral.unit * _TEN**padding
    return bool(-unit < numeral.value - fmpq(1, count) <= unit / 2)


def approximately(value: Scalar, digits: int = 20, rounding: str = ROUND_HALF_EVEN) -> str:
    """A scalar in few characters, for a message. A rational is rounded to this many significant digits."""
    if not isinstance(value, fmpq):
        text = str(value)
        return text if len(text) <= 60 else text[:59] + "…"
    rounded = Context(prec=digits, rounding=rounding).divide(Decimal(int(value.p)), Decimal(int(value.q)))
    return f"{rounded:g}"


def _fraction_near(value: fmpq, slack: fmpq, largest_denominator: int) -> fmpq | None:
    """The first convergent of `value` within `slack` of it. A fraction so near and so small is one."""
    above, below = int(value.p), int(value.q)
    allowed, parts = int(slack.p) * below, int(slack.q)
    numerator, previous_numerator, denominator, previous_denominator = 1, 0, 0, 1
    while below:
        whole, remainder = divmod(above, below)
        numerator, previous_numerator = whole * numerator + previous_numerator, numerator
        denominator, previous_denominator = whole * denominator + previous_denominator, denominator
        if denominator > largest_denominator:
            break
        # The convergent's error is remainder / (denominator * value.q).
        if remainder * parts <= allowed * denominator:
            return fmpq(numerator, denominator)
        above, below = below, remainder
    return None
