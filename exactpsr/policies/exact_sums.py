"""The exact sum of a chain's discounted rewards, if its fractions are short enough to be worth having.

The chain (`chain.py`) is that of a controller run on a system. Its states are *pairs* of a controller's node
and a hidden state. Its discounted step `γ P` goes from a pair to a *station*, where the action has been taken
and the observation is yet to be drawn, and from there to the next pair. *Gains* are any amounts that are paid
at the pairs, such as the rewards.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpz

from exactpsr import limits
from exactpsr.algebra.linear_systems import TooLongError, solve
from exactpsr.algebra.sparse import ONE, ZERO, Scalar, Vector, combine, common_denominator, dot, rational
from exactpsr.policies.chain import ControlledChain
from exactpsr.progress import announce

# The exact value is sought while the pairs' values have about this many bits in all. That is 15 MB of digits
# in the certificate, and takes about two seconds.
_MOST_SOLUTION_BITS = 50_000_000
# However many pairs there are, values of this many bits cost no more than bounding them in an interval does.
_SHORT_VALUE_BITS = 256
# The most products of short numbers to spend on an exact value: a second or two.
_MOST_PRODUCTS = 3_000_000
# A product with a number of this many bits takes twice as long as one of short numbers.
_BITS_PER_PRODUCT = 2_000


class PairValues(NamedTuple):
    """A number for each pair, over one denominator."""

    numerators: Vector
    denominator: fmpz

    def at(self, start: Vector) -> Scalar:
        """Their mean under a distribution over the pairs."""
        return dot(start, self.numerators) / fmpq(self.denominator)

    def best_start(self, chain: ControlledChain) -> int:
        """The chain's first start node with the highest mean."""
        return max(chain.starts, key=lambda node: rational(self.at(chain.starts[node])))


class _Layer(NamedTuple):
    """The pairs and stations that can be met at one step, and how many entries their rows have."""

    pairs: list[int]
    stations: list[int]
    next_pairs: list[int]
    entries: int
    # Whether the next step meets the same pairs, and so every later one does.
    repeats: bool


def exact_sum(chain: ControlledChain, gains: Vector, horizon: int | None) -> PairValues:
    """The discounted sum of the gains, whatever it costs. With a horizon, only at the start pairs.

    With no horizon it is the solution of `V = gains + γ P V` that is 0 wherever no gain lies ahead, which is
    the sum if that converges. Raises ZeroDivisionError if the solution is not unique.
    """
    if horizon is None:
        return _series_sum(chain, gains, math.inf)
    return _finite_sum(chain, gains, horizon, math.inf)


def quick_sum(chain: ControlledChain, horizon: int | None) -> PairValues:
    """The `exact_sum` of the chain's rewards, not all 0. Raises TooLongError if it would take long."""
    if horizon is not None:
        return _finite_sum(chain, chain.rewards, horizon, _MOST_PRODUCTS)
    live = chain.leading_to(chain.rewards)
    if _is_too_entangled(chain, live):
        raise TooLongError
    return _series_sum(chain, chain.rewards, quick_bits(len(live)))


def quick_bits(unknowns: int) -> int:
    """How long the values of this many unknowns may be, if they are to be found quickly."""
    return max(_MOST_SOLUTION_BITS // unknowns, _SHORT_VALUE_BITS)


def _series_sum(chain: ControlledChain, gains: Vector, most_bits: float) -> PairValues:
    """Solve `(I − γ P) V = gains` on the pairs that lead to a gain, in numbers of up to `most_bits`."""
    live = chain.leading_to(gains)
    place = {pair: index for index, pair in enumerate(live)}
    rows = []
    for pair in live:
        row = combine([(ONE, {pair: ONE}), (-ONE, chain.step_row(pair))])
        rows.append({place[other]: entry for other, entry in row.items() if other in place})
    numerators, denominator = solve(rows, {place[pair]: gain for pair, gain in gains.items()}, most_bits)
    return PairValues({live[index]: value for index, value in numerators.items()}, denominator)


def _is_too_entangled(chain: ControlledChain, live: list[int]) -> bool:
    """Whether too many of the `live` pairs depend on each other, or `γ P` is slow even to multiply out."""
    entries = chain.graph.sum(axis=1)  # in the row of each pair and station
    # The multiplications that form the live pairs' rows of `γ P`.
    products = (chain.graph @ entries)[live].sum()
    # The most live pairs that can all reach each other, and so must be solved for together.
    coupled = np.bincount(chain.components[live]).max()
    # Work of about the chain's own size is always allowed, since building the chain took as much.
    return bool(coupled > limits.COUPLED_UNKNOWNS or products > _MOST_PRODUCTS + 2 * entries.sum())


def step_scale(chain: ControlledChain, gains: Vector) -> fmpz:
    """A common denominator `q` of `γ P` and the gains. A sum over `t` steps, times `qᵗ`, is whole."""
    to_stations, to_pairs = (
        common_denominator(entry for row in rows for entry in row.values())
        for rows in (chain.from_pairs, chain.from_stations)
    )
    return (to_stations * to_pairs).lcm(common_denominator(gains.values()))


def _finite_sum(chain: ControlledChain, gains: Vector, horizon: int, most_products: float) -> PairValues:
    """The sum over `horizon` steps, by backward induction over the pairs that can occur at each step."""
    scale = fmpq(step_scale(chain, gains))
    schedule = _schedule(chain, horizon, scale.p.bit_length(), most_products)
    # Each pair's value over the steps that are left is its whole numerator over one shared denominator, since
    # sums of fractions are slow to reduce.
    numerators, denominator = Vector(), fmpq(1)
    for step, layer in enumerate(reversed(schedule)):
        announce(f"step {step + 1:,} of {horizon:,}")
        at_stations = {station: dot(chain.from_stations[station], numerators) for station in layer.stations}
        numerators = {
            pair: (dot(chain.from_pairs[pair], at_stations) + gains.get(pair, ZERO) * denominator) * scale
            for pair in layer.pairs
        }
        denominator *= scale
    return PairValues(numerators, denominator.p)


def _schedule(chain: ControlledChain, horizon: int, step_bits: int, most_products: float) -> list[_Layer]:
    """What can be met at each step. A controller that counts the steps has few of its pairs at a time.

    Raises TooLongError if backward induction would cost more than `most_products`, beyond two passes over
    the chain. Its numbers grow by `step_bits` with each step, so the first steps cost the most.
    """
    layer = _layer(chain, sorted({pair for start in chain.starts.values() for pair in start}))
    schedule, products = [], 0.0
    for steps_left in range(horizon, 0, -1):
        products += layer.entries * (1 + steps_left * step_bits / _BITS_PER_PRODUCT)
        if products > most_products + 2 * chain.graph.nnz:
            raise TooLongError
        schedule.append(layer)
        if not layer.repeats:
            layer = _layer(chain, layer.next_pairs)
    return schedule


def _layer(chain: ControlledChain, pairs: list[int]) -> _Layer:
    """What one step from these pairs can meet."""
    entering = [chain.from_pairs[pair] for pair in pairs]
    stations = list(set().union(*entering))
    leaving = [chain.from_stations[station] for station in stations]
    next_pairs = sorted(set().union(*leaving))
    return _Layer(pairs, stations, next_pairs, sum(map(len, entering + leaving)), repeats=next_pairs == pairs)
