"""The tolerance and the horizon of a comparison, as users give them."""

from contextlib import suppress

from flint import fmpq

from exactpsr import limits
from exactpsr.arguments import whole_number
from exactpsr.builders.numbers.python_values import to_numeral
from exactpsr.errors import InputError

# Unless a user says otherwise, two models agree if they are within a millionth over a hundred steps.
DEFAULT_HORIZON = 100
DEFAULT_TOLERANCE = fmpq(1, 10**6)
# Searches work with the tolerance as a float, and the largest double is 1.8e308.
_TOLERANCE_BELOW = 10**300


def read_horizon(horizon: object) -> int:
    """The number of steps over which two models are compared."""
    steps = whole_number(horizon, "the horizon")
    limits.require(steps, limits.HORIZON, "steps in the horizon")
    return steps


def read_tolerance(tolerance: object) -> fmpq:
    """The tolerance at the exact value that was typed: 1e-6 is a millionth."""
    with suppress(InputError):
        value = to_numeral(tolerance).number
        if 0 <= value < _TOLERANCE_BELOW and not isinstance(tolerance, bool):
            return value
    raise InputError(f"the tolerance is a finite number, 0 or more, not {tolerance!r}")
