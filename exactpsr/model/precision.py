"""How far the numbers of a rounded model can be from those that were meant."""

from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import ZERO, Floats, nearest_float

# Numbers of this many digits or more are taken to be printed by a program, not typed. C's `%f` prints six.
FINE_DIGITS = 6


class Uncertainty(NamedTuple):
    """A bound that holds for each entry of one table: `|meant - held| <= absolute + relative * held`.

    Attributes
    ----------
    absolute, relative : flint.fmpq
    zeros : bool
        Whether zeros were rounded too, as `0.000000` is. Otherwise an entry held as 0 is exact.

    Examples
    --------
    >>> Uncertainty(absolute=fmpq(1, 1000)).bound(fmpq(1, 2))
    1/1000
    """

    absolute: fmpq = ZERO
    relative: fmpq = ZERO
    zeros: bool = False

    def bound(self, value: fmpq) -> fmpq:
        """The bound for an entry that is held as `value`.

        Parameters
        ----------
        value : flint.fmpq

        Examples
        --------
        >>> Uncertainty(relative=fmpq(1, 1000)).bound(fmpq(1, 2))
        1/2000
        """
        return self.absolute + self.relative * value if value or self.zeros else ZERO

    def bounds(self, values: Floats) -> Floats:
        """The bound for each of these entries, in floats that are never too small.

        Parameters
        ----------
        values : array

        Examples
        --------
        >>> Uncertainty(relative=fmpq(1, 1000)).bounds(np.array([0, 0.5]))
        array([0.    , 0.0005])
        """
        bounds = nearest_float(self.absolute) + nearest_float(self.relative) * values
        # The margin is 32 roundings of a double, far more than this arithmetic can lose.
        return np.where((values != 0) | self.zeros, bounds * (1 + 2.0**-48), 0.0)


def uncertainty_of_product(one: Uncertainty, other: Uncertainty) -> Uncertainty:
    """The bound for a product of two probabilities, one from each table.

    The relative errors compound. What the absolute errors add to that is largest where both entries are 1.
    """
    relative = (1 + one.relative) * (1 + other.relative) - 1
    error_at_one = (1 + one.relative + one.absolute) * (1 + other.relative + other.absolute) - 1
    return Uncertainty(error_at_one - relative, relative, one.zeros or other.zeros)


class Precision(NamedTuple):
    """How far the numbers of a rounded model can be from those that were meant.

    Attributes
    ----------
    start, transitions, emissions : Uncertainty
        The bound for each of these tables, under every action.
    digits : int
        The fewest decimal places or significant digits to which one of them was rounded.

    Examples
    --------
    >>> import math, exactpsr
    >>> exactpsr.System.from_arrays([[[1]]], [[[math.exp(-1), 1 - math.exp(-1)]]]).precision.digits
    15
    """

    start: Uncertainty
    transitions: Uncertainty
    emissions: Uncertainty
    digits: int

    @property
    def is_fine(self) -> bool:
        """Whether the rounding is too fine to hide a difference that somebody typed."""
        return self.digits >= FINE_DIGITS
