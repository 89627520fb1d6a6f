"""The tolerance and the horizon of a comparison, as users give them."""

from flint import fmpq

from exactpsr import limits
from exactpsr.arguments import whole_number
from exactpsr.builders.numbers.python_values import to_numeral
from exactpsr.errors import InputError

DEFAULT_HORIZON = 100
DEFAULT_TOLERANCE = fmpq(1, 10**6)


def read_horizon(horizon: object) -> int:
    steps = whole_number(horizon, "the horizon")
    limits.require(steps, limits.HORIZON, "steps in the horizon")
    return steps


def read_tolerance(tolerance: object) -> fmpq:
    """The tolerance at the exact value that was typed: 1e-6 is a millionth."""
    try:
        value = to_numeral(tolerance).number
    except InputError:
        value = fmpq(-1)
    if isinstance(tolerance, bool) or not 0 <= value < 10**300:
        raise InputError(f"the tolerance is a finite number, 0 or more, not {tolerance!r}")
    return value
