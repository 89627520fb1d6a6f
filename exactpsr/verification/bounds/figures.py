"""Bounds as floats and in a few digits, rounded the way that keeps them true."""

import math
import sys
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from flint import fmpq

from exactpsr.algebra.sparse import exact_value, nearest_float
from exactpsr.builders.numbers.numerals import approximately

# No two probability distributions are further apart, so a larger bound says nothing of use.
LARGEST_DISTANCE = 2
_LARGEST_FLOAT = exact_value(sys.float_info.max)


def between(lower: float, upper: float | None) -> str:
    """What two bounds say of a distance, to follow "the distance is"."""
    if lower > LARGEST_DISTANCE:
        return f"more than {LARGEST_DISTANCE}, the most that two probability distributions can differ"
    if upper is None:
        return f"at least {at_least(lower)}, and no upper bound below {LARGEST_DISTANCE} is proved"
    return f"at least {at_least(lower)}, at most {at_most(upper)}"


def at_most(bound: float, digits: int = 3) -> str:
    """A decimal that is not below the bound."""
    return _text(bound, digits, ROUND_CEILING)


def at_least(bound: float, digits: int = 3) -> str:
    """A decimal that is not above the bound."""
    return _text(bound, digits, ROUND_FLOOR)


def in_full(limit: fmpq) -> str:
    """A tolerance or a decimal bound with all its digits, or as a fraction if they do not end."""
    for text in (f"{nearest_float(limit):g}", approximately(limit)):
        if exact_value(Decimal(text)) == limit:
            return text
    return str(limit)


def float_below(value: fmpq) -> float:
    """The largest float that is not above a non-negative value."""
    near = nearest_float(min(value, _LARGEST_FLOAT))
    return near if exact_value(near) <= value else math.nextafter(near, 0)


def float_above(value: fmpq) -> float:
    """The smallest float that is not below a non-negative value. It may be infinite."""
    near = nearest_float(min(value, _LARGEST_FLOAT))
    return near if exact_value(near) >= value else math.nextafter(near, math.inf)


def _text(bound: float, digits: int, rounding: str) -> str:
    """The bound in so many significant digits, with an exponent where the format `g` would have one."""
    short = Decimal(bound).normalize(Context(digits, rounding))
    return format(short, "f" if -4 <= short.adjusted() < 6 else "e")
