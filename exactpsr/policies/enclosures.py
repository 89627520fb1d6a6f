"""Narrow intervals for a controller's value in a POMDP, and evidence for `value_bounds` certificates.

Floats find the values, and exact residuals correct them. Nothing here has to be right: the checker proves the
interval, by the section "Values" of proofs/soundness.md.

A *controller* is a policy whose whole memory is the *node* that it is in. With the model it makes a Markov
chain on the *pairs* of a node and a hidden state, whose values `V` satisfy `V = r + γ P V` (see `chain`).
`chain.starts` has the distribution of the first pair for each node in which the controller may begin.

The *residual* of a guess at `V` is the right side less the left. *Weights* `W` with `W − γ P W ≥ 1` bound how
residuals add up along a run: if none is larger than `e`, the guess is within `e W` of the true values.
With a horizon no weights are needed, and the radius covers the rounding of each step.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpz

from exactpsr.algebra.sparse import (
    ONE,
    ZERO,
    Floats,
    Vector,
    combine,
    common_denominator,
    dot,
    exact_value,
    nearest_float,
    rational,
)
from exactpsr.policies.chain import ControlledChain
from exactpsr.policies.exact_sums import PairValues
from exactpsr.policies.float_solver import DOUBLE_BITS, FloatSolver, largest_entry, power_of_two_near
from exactpsr.progress import announce

# An interval's radius is at most this share of its value. With decimal ends its width is then below 1e-9.
_RELATIVE_RADIUS = fmpq(1, 5 * 10**9)
# Rewards that cancel to exactly 0 have no such interval. The search ends at this share of the largest reward,
# which is below the smallest double.
_SMALLEST_RADIUS = fmpq(1, 2**1100)
# Doubles that are right to 12 digits tell fractions apart whose denominators are up to this.
_LONGEST_GUESSED_DENOMINATOR = 10**5
# The fast checker confirms a sum to a horizon in floats only if no reward is larger than this, which leaves
# room for any horizon below the largest double, 2¹⁰²⁴. Larger rewards are summed in whole numbers.
_LARGEST_FLOAT_REWARD = 2**300
# The checker allows 2⁻⁵⁰⁰ for underflow, and an interval must be wider than the checker's own.
_UNDERFLOW_ALLOWANCE = fmpq(1, 2**490)
# Where doubles were too coarse, whole numbers begin with over twice their bits, and double them as needed.
_FIRST_WHOLE_BITS = 128


class Enclosure(NamedTuple):
    """The value from the start node `node` is within `radius` of `middle`.

    With no horizon, the evidence is the pairs' approximate `values`, and `weights` that bound their errors,
    over the same denominator. With a horizon it is only the denominator of `values`, to whose multiples the
    checker rounds.
    """

    node: int
    middle: fmpq
    radius: fmpq
    values: PairValues
    weights: Vector
    # The values solve the Bellman equations exactly.
    is_exact: bool = False

    def is_narrow(self, chain: ControlledChain) -> bool:
        """Whether the radius is small enough to report, beside the value or else the largest reward."""
        return self.radius <= max(
            _RELATIVE_RADIUS * abs(self.middle), _SMALLEST_RADIUS * largest_entry(chain.rewards)
        )

    def decimal_ends(self) -> tuple[fmpq, fmpq]:
        """The ends, rounded outwards at the place of the radius's first digit."""
        if not self.radius:
            return self.middle, self.middle
        place = leading_place(self.radius)
        low, high = (self.middle - self.radius) / place, (self.middle + self.radius) / place
        return low.floor() * place, high.ceil() * place


def leading_place(number: fmpq) -> fmpq:
    """The power of ten at which a positive number has its first digit, such as 0.01 for 0.035."""
    return fmpq(10) ** math.floor(math.log10(int(number.p)) - math.log10(int(number.q)))


def series_enclosure(chain: ControlledChain) -> Enclosure | None:
    """The value from the best start, with no horizon. It is exact if the values are short fractions.

    None if the chain is too ill-conditioned for floats, as when it takes 1e16 steps to reach a goal.
    """
    solver = FloatSolver(chain)
    if solver.weights is None:
        return None
    for values, error in solver.refinements(chain.rewards):
        found = _enclosure(chain, values, error, solver.weights)
        # Short fractions are tried once the interval is narrow. But one around a true value of 0 is never
        # narrow relative to that value, so they are also tried once residuals are tiny beside the rewards.
        if found.is_narrow(chain) or error < _RELATIVE_RADIUS**2 * largest_entry(chain.rewards):
            guess = _short_fractions(values)
            if guess is not None and not chain.residual(chain.rewards, guess):
                return _enclosure(chain, guess, ZERO, solver.weights)
        if found.is_narrow(chain):
            return found
    return None


def _enclosure(chain: ControlledChain, values: Vector, error: fmpq, weights: Vector) -> Enclosure:
    """The interval from values whose residuals are at most `error`, and weights with `W − γ P W ≥ 1`.

    The evidence holds the values as whole numerators over one denominator, and the weights scaled to match.
    """
    denominator = common_denominator(values.values())
    whole = PairValues(combine([(fmpq(denominator), values)]), denominator)
    node = whole.best_start(chain)
    # Divided by the denominator, these are `error × W` or a little more: how far each value can be off.
    radii = combine([(fmpq((error * denominator).ceil()), weights)])
    middle, radius = whole.at(chain.starts[node]), dot(chain.starts[node], radii) / fmpq(denominator)
    return Enclosure(node, rational(middle), rational(radius), whole, radii, is_exact=not error)


def _short_fractions(values: Vector) -> Vector | None:
    """Fractions with a short common denominator that are very near these values, if there are any."""
    denominator = 1
    for value in map(rational, values.values()):
        nearest = Fraction(int(value.p), int(value.q)).limit_denominator(_LONGEST_GUESSED_DENOMINATOR)
        denominator = math.lcm(denominator, nearest.denominator)
        if denominator > _LONGEST_GUESSED_DENOMINATOR:
            return None
    numerators = {
        pair: (rational(value) * denominator + fmpq(1, 2)).floor() for pair, value in values.items()
    }
    return {pair: fmpq(numerator, denominator) for pair, numerator in numerators.items() if numerator}


def finite_enclosure(chain: ControlledChain, horizon: int) -> Enclosure:
    """The value from the best start, up to a horizon: in floats, or in whole numbers where rewards cancel."""
    found, bits = _by_floats(chain, horizon), _FIRST_WHOLE_BITS
    while found is None or not found.is_narrow(chain):
        # Round to about `bits` binary places of the largest reward. `unit.q` is its denominator.
        unit = power_of_two_near(largest_entry(chain.rewards)) / 2**bits
        found, bits = _by_whole_numbers(chain, horizon, unit.q), 2 * bits
    return found


def _by_floats(chain: ControlledChain, horizon: int) -> Enclosure | None:
    """An interval wide enough for the fast checker to confirm in floats too. None if they could overflow.

    For 30 nodes on hallway and 100 steps, this is 40 times as fast as whole numbers.
    """
    if largest_entry(chain.rewards) > _LARGEST_FLOAT_REWARD:
        return None
    # The two sparse factors of γ P. A *station* is the middle of a step: after the move, before the
    # observation is drawn.
    from_pairs, from_stations = chain.float_halves
    rewards = np.array([nearest_float(chain.rewards.get(pair, ZERO)) for pair in range(chain.size)])
    # A row for each pair. The first column sums the rewards, and the second their absolute values, to which
    # the rounding errors are proportional.
    gains, sums = np.column_stack([rewards, abs(rewards)]), np.zeros((chain.size, 2))
    for step in range(horizon):
        announce(f"step {step + 1:,} of {horizon:,}")
        sums = gains + from_pairs @ (from_stations @ sums)

    values, sizes = sums.T

    def from_start(node: int, by_pair: Floats) -> fmpq:
        start = chain.starts[node]
        return rational(dot(start, {pair: exact_value(float(by_pair[pair])) for pair in start}))

    node = max(chain.starts, key=lambda node: from_start(node, values))
    # In a step, a term is rounded along a row of each factor, in two conversions, and as a reward is added.
    longest_rows = [int(np.diff(half.indptr).max()) for half in (from_pairs, from_stations)]
    roundings = horizon * (sum(longest_rows) + 3)
    # The error is at most about u = `roundings` × 2⁻⁵³ × the summed sizes. The fast checker allows 2 u for
    # its own floats, so the radius is 3 u. The spare u is for the reference checker, which rounds each step
    # down to a multiple of `grid`. The grid is so fine that `horizon` such losses stay within that spare.
    radius = from_start(node, sizes) * fmpq(3 * roundings, 2**DOUBLE_BITS) + _UNDERFLOW_ALLOWANCE
    grid = power_of_two_near(radius / (16 * horizon))
    return Enclosure(node, from_start(node, values), radius, PairValues({}, grid.q), {})


def _by_whole_numbers(chain: ControlledChain, horizon: int, denominator: fmpz) -> Enclosure:
    """The interval from backward induction in which each step rounds down to a multiple of 1 / `denominator`.

    The true value is above the result, by less than one such multiple for each step.
    """
    numerators = Vector()
    for step in range(horizon):
        announce(f"step {step + 1:,} of {horizon:,}")
        exact = combine([(fmpq(denominator), chain.rewards), (ONE, chain.ahead(numerators))])
        numerators = {pair: fmpq(rational(value).floor()) for pair, value in exact.items()}
    lows = {node: rational(dot(start, numerators)) / denominator for node, start in chain.starts.items()}
    node, radius = max(lows, key=lows.__getitem__), fmpq(horizon, 2 * denominator)
    return Enclosure(node, lows[node] + radius, radius, PairValues({}, denominator), {})
