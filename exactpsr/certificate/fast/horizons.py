"""A controller's value up to a horizon, in floats with a proved error. proofs/soundness.md has the bound."""

from __future__ import annotations

import numpy as np
from flint import fmpq

from exactpsr.certificate.checker import Matrix, Number, PairChain, dot
from exactpsr.certificate.fast.sparse import Sparse, as_scipy

# While no reward is larger and no chance is above 1, nothing overflows, and all underflows add up to less
# than the second number.
_LARGEST_REWARD, _UNDERFLOW = 2**300, fmpq(1, 2**500)


def value_enclosure(chain: PairChain) -> tuple[fmpq, fmpq] | None:
    """Bounds on the exact value of a chain of a POMDP, or None if its numbers do not suit floats."""
    chances = (
        x
        for factor in (chain.from_pairs, chain.from_stations)
        for row in factor.values()
        for x in row.values()
    )
    if any(chance > 1 for chance in chances) or any(abs(x) > _LARGEST_REWARD for x in chain.rewards.values()):
        return None
    stations = len(chain.from_stations)
    first, second = (
        _in_floats(chain.from_pairs, chain.size, stations),
        _in_floats(chain.from_stations, stations, chain.size),
    )
    # In a step, a term meets two conversions, the products and sums of two rows, and the sum with a reward.
    roundings = chain.horizon * (int(first.counts.max()) + int(second.counts.max()) + 3)
    if roundings > 2**50:
        return None
    rewards = np.array([_nearest_float(chain.rewards.get(pair, 0)) for pair in range(chain.size)])
    gains, sums = np.column_stack([rewards, abs(rewards)]), np.zeros((chain.size, 2))
    from_pairs, from_stations = as_scipy(first), as_scipy(second)
    for _ in range(chain.horizon):
        sums = gains + from_pairs @ (from_stations @ sums)
    value, size = (
        dot(chain.start, {pair: fmpq(*float(column[pair]).as_integer_ratio()) for pair in chain.start})
        for column in sums.T
    )
    error = size * fmpq(2 * roundings, 2**53) + _UNDERFLOW
    return value - error, value + error


def _in_floats(matrix: Matrix, height: int, width: int) -> Sparse:
    exact = Sparse.of_vectors([matrix.get(row, {}) for row in range(height)], width)
    return exact.with_values(np.fromiter(map(_nearest_float, exact.values), np.float64))


def _nearest_float(number: Number) -> float:
    return int(number.numerator) / int(number.denominator)  # Python rounds a quotient of integers correctly
