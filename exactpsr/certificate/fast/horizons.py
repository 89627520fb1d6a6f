"""A controller's value up to a horizon, in floats with a proved error.

The value is summed in floats, beside the same sum with every reward made positive, its *size*. No chance is
negative, so if each term meets at most k roundings, the error is at most 2 k 2⁻⁵³ times that size.
proofs/soundness.md has the proof.

The chain's states are *pairs* of a controller's node and a hidden state. Its discounted step is two matrices:
`from_pairs` takes the action and leads to a *station*, and `from_stations` draws the observation and leads to
the next pair.
"""

from __future__ import annotations

import numpy as np
from flint import fmpq

from exactpsr.certificate.checker import Matrix, Number, PairChain, dot
from exactpsr.certificate.fast.sparse import Sparse, as_scipy

# While no reward is larger than this and no chance is above 1, nothing overflows.
_LARGEST_REWARD = 2**300
# All underflows together then lose less than this.
_UNDERFLOW = fmpq(1, 2**500)
# The largest relative error of one rounding.
_UNIT_ROUNDOFF = fmpq(1, 2**53)
# The proof needs the roundings of one term to add up to at most 1/8.
_MOST_ROUNDINGS = 2**50


def value_enclosure(chain: PairChain) -> tuple[fmpq, fmpq] | None:
    """A lower and an upper bound on the exact value in a POMDP, or None if its numbers do not suit floats."""
    rows = [*chain.from_pairs.values(), *chain.from_stations.values()]
    has_large_chance = any(chance > 1 for row in rows for chance in row.values())
    if has_large_chance or any(abs(reward) > _LARGEST_REWARD for reward in chain.rewards.values()):
        return None
    stations = len(chain.from_stations)
    first = _in_floats(chain.from_pairs, chain.size, stations)
    second = _in_floats(chain.from_stations, stations, chain.size)
    # In a step, a term meets two conversions, the products and sums of two rows, and the sum with a reward.
    # `counts` is the number of entries in each row.
    roundings = chain.horizon * (int(first.counts.max()) + int(second.counts.max()) + 3)
    if roundings > _MOST_ROUNDINGS:
        return None
    rewards = np.array([_nearest_float(chain.rewards.get(pair, 0)) for pair in range(chain.size)])
    gains = np.column_stack([rewards, abs(rewards)])  # pairs × (value, size), as is `sums`
    sums = np.zeros_like(gains)
    from_pairs, from_stations = as_scipy(first), as_scipy(second)
    for _ in range(chain.horizon):
        sums = gains + from_pairs @ (from_stations @ sums)
    # The last sum, over the start, is exact.
    value, size = (
        dot(chain.start, {pair: fmpq(*float(column[pair]).as_integer_ratio()) for pair in chain.start})
        for column in sums.T
    )
    error = 2 * roundings * _UNIT_ROUNDOFF * size + _UNDERFLOW
    return value - error, value + error


def _in_floats(matrix: Matrix, height: int, width: int) -> Sparse:
    exact = Sparse.of_vectors([matrix.get(row, {}) for row in range(height)], width)
    return exact.with_values(np.fromiter(map(_nearest_float, exact.values), np.float64))


def _nearest_float(number: Number) -> float:
    return int(number.numerator) / int(number.denominator)  # Python rounds a quotient of integers correctly
