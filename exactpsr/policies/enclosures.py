"""Narrow intervals for a controller's value in a POMDP, with the evidence for the kind `value_bounds`.

Floats find the values, and exact residuals correct them. Nothing here has to be right: the checker proves the
interval, by the section "Values" of proofs/soundness.md.

The notation is that of `chain`: the values `V` of the pairs of a node and a state satisfy `V = r + γ P V`.
The *residual* of a guess at `V` is the right side less the left. *Weights* `W` with `W − γ P W ≥ 1` bound how
residuals add up along a run: if none is larger than `e`, the guess is within `e W` of the true values.
With a horizon no weights are needed, and the radius covers the rounding of each step.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from flint import fmpq, fmpz
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, lgmres, splu

from exactpsr.algebra.sparse import (
    ONE,
    ZERO,
    Floats,
    Indices,
    Vector,
    combine,
    common_denominator,
    dot,
    exact_value,
    magnitude,
    nearest_float,
    rational,
)
from exactpsr.policies.chain import ControlledChain
from exactpsr.policies.exact_sums import PairValues
from exactpsr.progress import announce

# An interval's radius is at most this share of its value. With decimal ends its width is then below 1e-9.
_RELATIVE_RADIUS = fmpq(1, 5 * 10**9)
# Rewards that cancel to exactly 0 have no such interval. The search ends at this share of the largest reward,
# which is below the smallest double.
_SMALLEST_RADIUS = fmpq(1, 2**1100)
# Elimination is chosen over iteration if it takes fewer multiplications than this: about a second.
_MOST_ELIMINATION_WORK = 2e9
# Iteration is given up after this many cycles of 30 products. Chains that mix well need 3 to 20.
_MOST_CYCLES = 200
# The multiplications of a cycle for each unknown, most of which keep its 30 vectors orthogonal.
_CYCLE_WORK = 2_000
# Doubles that are right to 12 digits tell fractions apart whose denominators are up to this.
_LONGEST_GUESSED_DENOMINATOR = 10**5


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
            _RELATIVE_RADIUS * abs(self.middle), _SMALLEST_RADIUS * _largest(chain.rewards)
        )

    def decimal_ends(self) -> tuple[fmpq, fmpq]:
        """The ends, rounded outwards at the place of the radius's first digit."""
        if not self.radius:
            return self.middle, self.middle
        place = fmpq(10) ** math.floor(math.log10(int(self.radius.p)) - math.log10(int(self.radius.q)))
        low, high = (self.middle - self.radius) / place, (self.middle + self.radius) / place
        return low.floor() * place, high.ceil() * place


class FloatSolver:
    """Solves `V = gains + γ P V` in floats for the `live` pairs, which can reach a reward. Others have 0.

    Elimination suits a chain that has few cycles or is long and thin, such as a grid. In others it fills
    the matrix, but those mix quickly, and iteration suits them.
    """

    def __init__(self, chain: ControlledChain) -> None:
        self.chain, self.live = chain, chain.leading_to(chain.rewards)
        from_pairs, from_stations = chain.float_factors
        self._from_pairs, self._from_stations = from_pairs[self.live], from_stations[:, self.live]
        order, widths = self._banded_order()
        is_cheap = widths @ widths < _MOST_ELIMINATION_WORK
        self._eliminated = self._eliminate(order, "NATURAL") if is_cheap else None
        # In the best order, elimination costs about the cube of the band's width. Iteration gets as long.
        self._cycles = min(_MOST_CYCLES, 1 + int(widths.max() ** 3 / (_CYCLE_WORK * len(self.live))))

    @cached_property
    def _equations(self) -> sparse.csr_array:
        """The matrix of the equations whose unknowns are the values of the live pairs and of the stations."""
        step = sparse.block_array([[None, self._from_pairs], [self._from_stations, None]], format="csr")
        return sparse.csr_array(sparse.eye_array(step.shape[0]) - step)

    def _banded_order(self) -> tuple[Indices, Floats]:
        """An order of the unknowns that suits elimination, and the width of the band at each place in it.

        The unknowns are sorted by strong component, and within each so that the entries lie near the
        diagonal. Elimination then takes about as many multiplications as the sum of the widths' squares.
        """
        chain, cells = self.chain, self._equations.tocoo()
        labels = np.append(chain.components[self.live], chain.components[chain.size :])
        is_inside = labels[cells.row] == labels[cells.col]
        rows, columns = cells.row[is_inside], cells.col[is_inside]
        inside = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=cells.shape)
        banded = reverse_cuthill_mckee(inside)
        # SciPy labels the components in topological order.
        order = banded[labels[banded].argsort(kind="stable")]
        place, widths = order.argsort(), np.zeros(len(order))
        np.maximum.at(widths, np.maximum(place[rows], place[columns]), abs(place[rows] - place[columns]))
        return order.astype(np.int64), widths

    def _eliminate(
        self, order: Indices, reordering: Literal["NATURAL", "MMD_AT_PLUS_A"]
    ) -> Callable[[Floats], Floats]:
        """Factorise the equations, and return the function from the live pairs' gains to their values.

        If they are singular in floats, that function gives zeros, and so `refinements` ends.
        """
        announce(f"solving for {len(self.live):,} unknowns")
        try:
            # The matrix is diagonally dominant, so the diagonal serves as the pivots.
            factors = splu(self._equations[order][:, order].tocsc(), reordering, diag_pivot_thresh=0)
        except RuntimeError:  # it is singular in floats
            return np.zeros_like
        places, stations = order.argsort()[: len(self.live)], np.zeros(len(order) - len(self.live))
        return lambda gains: factors.solve(np.append(gains, stations)[order])[places]

    def _solve(self, gains: Floats) -> Floats:
        """The live pairs' values. Once iteration has failed to converge, elimination takes over."""
        if self._eliminated is None:
            announce(f"iterating on {len(gains):,} unknowns")
            equations = LinearOperator(
                (len(gains), len(gains)),
                lambda x: x - self._from_pairs @ (self._from_stations @ x),
                dtype=np.float64,
            )
            solution, failure = lgmres(equations, gains, rtol=1e-8, maxiter=self._cycles)
            if not failure:
                return np.asarray(solution)
            self._eliminated = self._eliminate(np.arange(self._equations.shape[0]), "MMD_AT_PLUS_A")
        return self._eliminated(gains)

    def refinements(self, gains: Vector) -> Iterator[tuple[Vector, fmpq]]:
        """Better and better exact guesses at the values, each with the size of its largest residual.

        This is iterative refinement: floats solve for the exact residual, and the solution is added to the
        guess. It ends when the residual is zero, or is no longer halved.
        """
        values, residual, error = Vector(), gains, _largest(gains)
        while error:
            scale = _power_of_two_near(error)
            correction = self._solve(
                np.array([nearest_float(residual.get(i, ZERO) / scale) for i in self.live])
            )
            if not np.isfinite(correction).all():
                return
            # The correction is rounded to 53 bits of its largest entry, which keeps the fractions short.
            exponent = math.frexp(abs(correction).max())[1] - 53
            digits = np.ldexp(correction, -exponent).round().astype(np.int64).tolist()
            rounded: Vector = dict(zip(self.live, map(fmpq, digits), strict=True))
            values = combine([(ONE, values), (scale * fmpq(2) ** exponent, rounded)])
            residual = self.chain.residual(gains, values)
            if 2 * _largest(residual) > error:
                return
            error = _largest(residual)
            yield values, error

    @cached_property
    def weights(self) -> Vector | None:
        """Whole numbers `W` with `W − γ P W ≥ 1` at the live pairs, or None if floats cannot find them.

        They are a multiple of the expected number of discounted steps before the rewards end.
        """
        if self.chain.discount < 1:
            return dict.fromkeys(self.live, fmpq((1 / (1 - self.chain.discount)).ceil()))
        for steps, error in self.refinements(dict.fromkeys(self.live, ONE)):
            if 2 * error <= 1:
                # Four times the steps have a slack of 2 or more, of which rounding takes less than 1.
                return {pair: fmpq((4 * rational(count)).ceil()) for pair, count in steps.items()}
        return None


def series_enclosure(chain: ControlledChain) -> Enclosure | None:
    """The value from the best start, with no horizon. It is exact if the values are short fractions.

    None if the chain is too ill-conditioned for floats, as when it takes 1e16 steps to reach a goal.
    """
    solver = FloatSolver(chain)
    if solver.weights is None:
        return None
    for values, error in solver.refinements(chain.rewards):
        found = _enclosure(chain, values, error, solver.weights)
        # A value that may be 0 is never narrow, unless it is found exactly.
        if found.is_narrow(chain) or error < _RELATIVE_RADIUS**2 * _largest(chain.rewards):
            guess = _short_fractions(values)
            if guess is not None and not chain.residual(chain.rewards, guess):
                return _enclosure(chain, guess, ZERO, solver.weights)
        if found.is_narrow(chain):
            return found
    return None


def _enclosure(chain: ControlledChain, values: Vector, error: fmpq, weights: Vector) -> Enclosure:
    """The interval from values whose residuals are at most `error`, and weights with `W − γ P W ≥ 1`."""
    denominator = common_denominator(values.values())
    whole = PairValues(combine([(fmpq(denominator), values)]), denominator)
    node = max(chain.starts, key=lambda node: rational(whole.at(chain.starts[node])))
    weights = combine([(fmpq((error * denominator).ceil()), weights)])
    radius = rational(dot(chain.starts[node], weights)) / denominator
    return Enclosure(node, rational(whole.at(chain.starts[node])), radius, whole, weights, not error)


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
    found, bits = _by_floats(chain, horizon), 128
    while found is None or not found.is_narrow(chain):
        unit = _power_of_two_near(_largest(chain.rewards)) / 2**bits
        found, bits = _by_whole_numbers(chain, horizon, unit.q), 2 * bits
    return found


def _by_floats(chain: ControlledChain, horizon: int) -> Enclosure | None:
    """An interval wide enough for the fast checker to confirm in floats too. None if they could overflow."""
    if _largest(chain.rewards) > 2**300:
        return None
    from_pairs, from_stations = chain.float_factors
    rewards = np.array([nearest_float(chain.rewards.get(pair, ZERO)) for pair in range(chain.size)])
    # The second column sums the rewards' sizes, which the rounding errors are proportional to.
    gains, sums = np.column_stack([rewards, abs(rewards)]), np.zeros((chain.size, 2))
    for step in range(horizon):
        announce(f"step {step + 1:,} of {horizon:,}")
        sums = gains + from_pairs @ (from_stations @ sums)

    def from_start(node: int, column: int) -> fmpq:
        start = chain.starts[node]
        return rational(dot(start, {pair: exact_value(float(sums[pair, column])) for pair in start}))

    node = max(chain.starts, key=lambda node: from_start(node, 0))
    longest_rows = [int(np.diff(factor.indptr).max()) for factor in (from_pairs, from_stations)]
    roundings = horizon * (sum(longest_rows) + 3)
    # Each rounding costs at most 2⁻⁵³ of the summed sizes. The last term leaves room for underflow.
    radius = from_start(node, 1) * fmpq(3 * roundings, 2**53) + fmpq(1, 2**490)
    grid = _power_of_two_near(radius / (16 * horizon)).q
    return Enclosure(node, from_start(node, 0), radius, PairValues({}, grid), {})


def _by_whole_numbers(chain: ControlledChain, horizon: int, denominator: fmpz) -> Enclosure:
    """The checker's own backups, each of which is rounded down to a multiple of 1 / `denominator`."""
    numerators = Vector()
    for step in range(horizon):
        announce(f"step {step + 1:,} of {horizon:,}")
        exact = combine([(fmpq(denominator), chain.rewards), (ONE, chain.ahead(numerators))])
        numerators = {pair: fmpq(rational(value).floor()) for pair, value in exact.items()}
    lows = {node: rational(dot(start, numerators)) / denominator for node, start in chain.starts.items()}
    node, radius = max(lows, key=lows.__getitem__), fmpq(horizon, 2 * denominator)
    return Enclosure(node, lows[node] + radius, radius, PairValues({}, denominator), {})


def _largest(vector: Vector) -> fmpq:
    return max(map(magnitude, vector.values()), default=ZERO)


def _power_of_two_near(size: fmpq) -> fmpq:
    """A power of two that is within a factor 2 of a positive number."""
    return fmpq(2) ** (size.p.bit_length() - size.q.bit_length())
