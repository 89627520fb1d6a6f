"""Solving a chain's equations `V = gains + γ P V` in floats, and refining the solution in exact numbers.

The chain is a model run by a finite-state controller (see `chain.py`). Its states are *pairs* of the
controller's node and a hidden state. The step `γ P` is kept as two sparse factors, from pairs to *stations*
and back to pairs. A station is the middle of a step: the state has moved, but nothing has been observed yet.

*Gains* are any amounts that are paid at the pairs, such as the rewards. A pair is *live* if a reward can be
reached from it. The others have the value 0, and are left out of the equations.

Elimination suits a chain that has few cycles, or is long and thin: on a queue of 10,000 places it takes
0.06 s, and iteration has not converged after 1.2 s. In other chains elimination fills the matrix, but those
mix quickly, and iteration (LGMRES) suits them: for a random controller of 60 nodes on the model `hallway` it
takes 0.01 s, and elimination 0.3 s.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from flint import fmpq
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
    magnitude,
    nearest_float,
    rational,
)
from exactpsr.policies.chain import ControlledChain
from exactpsr.progress import announce

DOUBLE_BITS = 53
# Elimination is chosen at once if it takes fewer multiplications than this, which is about a second's work.
_MOST_ELIMINATION_WORK = 2e9
# Iteration is given up after this many cycles of 30 products. Chains that mix well need 3 to 20.
_MOST_CYCLES = 200
# The multiplications of a cycle for each unknown, most of which keep its 30 vectors orthogonal.
_CYCLE_WORK = 2_000
# The share of the residual that iteration may leave. Two rounds of refinement then give a double's precision.
_ITERATION_TOLERANCE = 1e-8


class Guess(NamedTuple):
    """Exact values that nearly solve the equations: no equation's sides differ by more than `error`."""

    values: Vector
    error: fmpq


class FloatSolver:
    """Solves one chain's equations, for any gains at its `live` pairs."""

    def __init__(self, chain: ControlledChain) -> None:
        self.chain, self.live = chain, chain.leading_to(chain.rewards)
        from_pairs, from_stations = chain.float_halves
        self._from_pairs, self._from_stations = from_pairs[self.live], from_stations[:, self.live]
        order, widths = self._banded_order()
        is_cheap = widths @ widths < _MOST_ELIMINATION_WORK
        # The function that solves by elimination, or None while iteration is to be tried.
        self._eliminated = self._eliminate(order, "NATURAL") if is_cheap else None
        # Iteration may do as much work as elimination would in the best order, which is about the cube of the
        # width of the band.
        self._cycles = min(_MOST_CYCLES, 1 + int(widths.max() ** 3 / (_CYCLE_WORK * len(self.live))))

    def refinements(self, gains: Vector) -> Iterator[Guess]:
        """Better and better guesses at the values.

        This is iterative refinement: floats solve for the exact residual, and the solution is added to the
        guess. It ends when the residual is zero, or is no longer halved.
        """
        values, residual, error = Vector(), gains, largest_entry(gains)
        while error:
            # Scaled to about 1, a residual neither overflows nor underflows in floats.
            scale = power_of_two_near(error)
            scaled = [nearest_float(residual.get(pair, ZERO) / scale) for pair in self.live]
            correction = self._solve(np.array(scaled))
            if not np.isfinite(correction).all():
                return
            # The correction is rounded to the last bit of its largest entry, which keeps the fractions short.
            exponent = math.frexp(abs(correction).max())[1] - DOUBLE_BITS
            digits = np.ldexp(correction, -exponent).round().astype(np.int64).tolist()
            rounded: Vector = dict(zip(self.live, map(fmpq, digits), strict=True))
            values = combine([(ONE, values), (scale * fmpq(2) ** exponent, rounded)])
            residual = self.chain.residual(gains, values)
            if 2 * largest_entry(residual) > error:
                return
            error = largest_entry(residual)
            yield Guess(values, error)

    @cached_property
    def weights(self) -> Vector | None:
        """Whole numbers `W` with `W − γ P W ≥ 1` at the live pairs, or None if floats cannot find them.

        They are at least the expected number of discounted steps before the rewards end. So a `Guess` is
        within `error × W` of the true values, and at the discount 1 they show that the rewards have a sum.
        """
        if self.chain.discount < 1:
            return dict.fromkeys(self.live, fmpq((1 / (1 - self.chain.discount)).ceil()))
        for steps, error in self.refinements(dict.fromkeys(self.live, ONE)):
            if 2 * error <= 1:
                # `steps` has W − γ P W ≥ 1/2, so four times it has 2 or more. Rounding up lowers that by less
                # than 1.
                return {pair: fmpq((4 * rational(count)).ceil()) for pair, count in steps.items()}
        return None

    def _solve(self, gains: Floats) -> Floats:
        """The live pairs' values. Once iteration has failed to converge, elimination takes over."""
        if self._eliminated is None:
            announce(f"iterating on {len(gains):,} unknowns")
            equations = LinearOperator(
                (len(gains), len(gains)),
                lambda x: x - self._from_pairs @ (self._from_stations @ x),
                dtype=np.float64,
            )
            solution, failure = lgmres(equations, gains, rtol=_ITERATION_TOLERANCE, maxiter=self._cycles)
            if not failure:
                return np.asarray(solution)
            self._eliminated = self._eliminate(np.arange(self._equations.shape[0]), "MMD_AT_PLUS_A")
        return self._eliminated(gains)

    @cached_property
    def _equations(self) -> sparse.csr_array:
        """The matrix for elimination. Its unknowns are the values of the live pairs, then of the stations.

        With the stations as unknowns, the two factors of the step need not be multiplied, which would make
        the matrix many times as dense.
        """
        step = sparse.block_array([[None, self._from_pairs], [self._from_stations, None]], format="csr")
        return sparse.csr_array(sparse.eye_array(step.shape[0]) - step)

    def _banded_order(self) -> tuple[Indices, Floats]:
        """An order of the unknowns that suits elimination, and the width of the band at each place in it.

        The unknowns are sorted by strong component, and within each so that the entries lie near the
        diagonal. Elimination then takes about as many multiplications as the sum of the widths' squares.
        """
        chain, cells = self.chain, self._equations.tocoo()
        component = np.append(chain.components[self.live], chain.components[chain.size :])  # by unknown
        is_inside = component[cells.row] == component[cells.col]
        rows, columns = cells.row[is_inside], cells.col[is_inside]
        inside = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=cells.shape)
        banded = reverse_cuthill_mckee(inside)
        # SciPy numbers the components in topological order.
        order = banded[component[banded].argsort(kind="stable")]
        # The width at a place is the distance to the earliest unknown with which it shares an entry.
        place, widths = order.argsort(), np.zeros(len(order))
        np.maximum.at(widths, np.maximum(place[rows], place[columns]), abs(place[rows] - place[columns]))
        return order.astype(np.int64), widths

    def _eliminate(
        self, order: Indices, reordering: Literal["NATURAL", "MMD_AT_PLUS_A"]
    ) -> Callable[[Floats], Floats]:
        """Factorise the equations, and return the function from the live pairs' gains to their values.

        The unknowns are taken in `order`, which SuperLU either keeps ("NATURAL") or improves by minimum
        degree. If the equations are singular in floats, the function gives zeros, and so `refinements` ends.
        """
        announce(f"solving for {len(self.live):,} unknowns")
        try:
            # The matrix is diagonally dominant, so the diagonal serves as the pivots.
            factors = splu(self._equations[order][:, order].tocsc(), reordering, diag_pivot_thresh=0)
        except RuntimeError:
            return np.zeros_like
        places_of_pairs = order.argsort()[: len(self.live)]
        station_gains = np.zeros(len(self.chain.stations))
        return lambda gains: factors.solve(np.append(gains, station_gains)[order])[places_of_pairs]


def largest_entry(vector: Vector) -> fmpq:
    """The largest absolute value in a rational vector."""
    return max(map(magnitude, vector.values()), default=ZERO)


def power_of_two_near(size: fmpq) -> fmpq:
    """A power of two that is within a factor 2 of a positive number."""
    return fmpq(2) ** (size.p.bit_length() - size.q.bit_length())
