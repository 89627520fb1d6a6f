"""What computing in floats can do to a system's probabilities."""

from collections.abc import Iterable

import numpy as np

from exactpsr.algebra.intervals import EPSILON
from exactpsr.algebra.sparse import Scalar, magnitude, nearest_float
from exactpsr.model.system import LinearSystem


def step_error(system: LinearSystem) -> float:
    """A bound on the relative error that one step adds to a vector with no negative entry.

    A step is two sums in a row. One is over transitions, and the other over the *arrivals* in a state: the
    ways of reaching it that differ in what is observed. Each term of a sum can cost one rounding, which is
    `EPSILON / 2`, and 8 more allow for rounding the entries and their products.
    """
    # The most transitions from one state, transitions to one arrival, or arrivals in one state.
    longest_sum = max(
        np.bincount(cells).max(initial=0)
        for each in system.dynamics
        for cells in (each.transitions.rows, each.transitions.columns, each.targets)
    )
    return (2 * int(longest_sum) + 8) * EPSILON / 2


def smallest_chance(system: LinearSystem) -> float:
    """A lower bound on the size of any non-zero product of a start entry, a transition and an emission.

    An *emission* is an observation's probability. The bound tells whether one more step could underflow.
    """

    def smallest(tables: Iterable[Iterable[Scalar]]) -> float:
        return nearest_float(min(min(map(magnitude, values)) for values in tables))

    transition = smallest(each.transitions.values for each in system.dynamics)
    emission = smallest(each.emissions.values for each in system.dynamics)
    return smallest([system.start.values()]) * transition * emission
