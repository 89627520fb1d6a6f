"""Factors of all histories or all tests, grown one step at a time (proofs/spectrum.md).

A `Factor` holds a few rows in place of the vectors of all the sequences so far. One more step multiplies it
by every operator, stacks the products and compresses them again. For a large POMDP, that is done in two
*stages*: by the transitions, and then by the emissions.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from exactpsr import limits
from exactpsr.algebra.intervals import EPSILON, up
from exactpsr.algebra.matrices import Matrix, compressed, is_dense
from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.compression.factors import Factor, gathered, norm
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.float_operators import FloatDynamics, rounded_matrix
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem
from exactpsr.progress import announce

# The fixed cost of applying one sparse matrix to a factor, in multiplications.
_WORK_PER_MATRIX = 200_000
# Moving an entry in memory costs about as much as this many multiplications.
_WORK_TO_MOVE_ENTRY = 50


class _Block(NamedTuple):
    """One sparse matrix of a stage, or all its dense ones, without the columns that are zero."""

    used_columns: Indices
    # The transpose of those columns. Dense matrices are held together, as matrices × used columns × rows.
    transposed: Matrix


class Stage:
    """Some matrices of one shape, each of which is applied to every row of a factor.

    They are a list of sparse ones or one dense array. Each entry has been rounded up to `roundings` times:
    by default as it became a float, in a square root, and in the division by that root.
    """

    def __init__(self, matrices: Matrix, roundings: int = 3) -> None:
        self.matrices, self.roundings, self.width = matrices, roundings, int(matrices[0].shape[1])
        self._blocks: list[_Block] = []
        if is_dense(matrices):
            self._blocks.append(_Block(np.arange(self.width), matrices.mT))
            side_by_side = np.abs(np.hstack(matrices))
        else:
            from scipy.sparse import hstack

            for matrix in matrices:
                used = np.unique(compressed(matrix).indices)
                self._blocks.append(_Block(used, compressed(matrix.T)[used]))
            side_by_side = abs(hstack(matrices, format="csc"))
        # proofs/spectrum.md derives the error and the gain, under "Products".
        longest_column = int((side_by_side != 0).sum(axis=0).max())
        self._relative_error = (longest_column + roundings + 1) * EPSILON
        column_sum, row_sum = (
            up(side_by_side.sum(axis=axis).max(), sum(side_by_side.shape)) for axis in (0, 1)
        )
        # A bound on the spectral norm of the matrices side by side.
        self.gain = float(up(np.sqrt(column_sum * row_sum), roundings + 1))

    @cached_property
    def transposed(self) -> Stage:
        """The stage of the transposed matrices, by which tests grow where histories grow by this one."""
        matrices = self.matrices.mT if is_dense(self.matrices) else [matrix.T for matrix in self.matrices]
        return Stage(matrices, self.roundings)

    def applied(self, factor: Factor) -> Factor:
        """The stack of the factor's products with each matrix."""
        images = gathered(self._images(np.ascontiguousarray(factor.rows.T)), self.width)
        new_error = images.error + self._relative_error * norm(factor.rows) * self.gain
        error = self.gain * factor.error + factor.stretch * new_error
        return Factor(images.rows, float(up(error, 6)), float(up(factor.stretch * images.stretch, 1)))

    def _images(self, columns: Floats) -> Iterator[Factor]:
        """The products of some rows, given as `columns`, with each matrix that is not zero."""
        for used, block in self._blocks:
            if len(used):
                image = Factor((block @ columns).mT.reshape(-1, len(used)))
                # An observation that few states emit needs only as many rows.
                image = image.compressed() if 2 * len(used) < len(image.rows) else image
                rows = np.zeros((len(image.rows), self.width))
                rows[:, used] = image.rows
                yield Factor(rows, image.error, image.stretch)

    def moved_form(self, form: Floats) -> Floats:
        """A quadratic form that is at least the sum of `M.T @ form @ M` over the matrices `M`.

        It is the computed sum, plus the identity times a bound on its rounding error.
        """
        total, count = np.zeros((self.width, self.width)), len(self.matrices)
        for used, block in self._blocks:
            moved = block @ (block @ form.T).mT
            total[np.ix_(used, used)] += moved.sum(axis=0) if is_dense(block) else moved
        # Each matrix takes part in two products, and the sum has `count` terms.
        error = (2 * self._relative_error + (count + 2) * EPSILON) * norm(form) * count * self.gain**2
        return total + float(up(2 * error, 8)) * np.eye(self.width)

    def work(self, height: int) -> int:
        """About how many multiplications it costs to compress the products with a factor of this height."""
        # A block is one sparse matrix, or all the dense ones.
        matrices_per_block = len(self.matrices) // len(self._blocks)
        rows = matrices_per_block * sum(min(height, 2 * len(used)) for used, _ in self._blocks)
        work_per_entry = min(height, self.width) + _WORK_TO_MOVE_ENTRY
        return rows * self.width * work_per_entry + _WORK_PER_MATRIX * len(self._blocks)


class WeightedStep:
    """The operators `G[a, o] / sqrt(actions)`, or only those of one action or one observation.

    They are the products along some *routes*, each a list of stages. Actions with the same emissions share a
    route of two stages, whose work is that of its actions plus its observations and not their product. A
    small POMDP has one route of one stage, with its operators written out.
    """

    def __init__(
        self, system: LinearSystem, action: int | None = None, observation: int | None = None
    ) -> None:
        self.size, weight = len(system.states), np.sqrt(len(system.actions))
        widest = max(self.size, *(len(dynamics.targets) for dynamics in system.dynamics))
        limits.require(widest, limits.FLOAT_DIMENSIONS, "dimensions for singular values")
        groups = _by_emissions(system.dynamics if action is None else [system.dynamics[action]])
        matrices = len(system.actions) + len(groups) * len(system.observations)
        dense_work = len(system.alphabet) * self.size**2 * (self.size + _WORK_TO_MOVE_ENTRY)
        is_small = dense_work <= _WORK_PER_MATRIX * matrices
        # Without signs nothing cancels among an entry's terms, so its rounding errors are relative ones.
        if is_small and system.has_hidden_states and observation is None:
            operators = FloatSystem.from_system(system).operators.reshape(-1, self.size, self.size) / weight
            # An entry is a sum over the arrivals, of products of two rounded numbers, divided by a root.
            self._routes = [[Stage(operators, roundings=widest + 5)]]
        else:
            self._routes = [
                [
                    Stage([compressed(rounded_matrix(dynamics.transitions)) / weight for dynamics in group]),
                    Stage(_emitters(FloatDynamics.of(group[0]), self.size, observation)),
                ]
                for group in groups
            ]

    def extended(self, rows: Floats, seed: Factor | None, *, forward: bool) -> Factor:
        """The factor of `rows` times every operator, or every transpose, with `seed` as one more row."""

        def along(route: list[Stage]) -> Factor:
            factor = Factor(rows)
            for stage in route if forward else [stage.transposed for stage in reversed(route)]:
                factor = stage.applied(factor)
            return factor

        return gathered(itertools.chain([seed] if seed else [], map(along, self._routes)), self.size)

    def growth(self, length: int) -> Floats:
        """For each number of steps up to `length`, a bound on the factor by which they magnify an error.

        It is the root of the summed squares of all entries, in all products of that many operators. That sum
        is the trace of a quadratic form, which is moved one step at a time.
        """

        def along(route: list[Stage], form: Floats) -> Floats:
            for stage in route:
                form = stage.moved_form(form)
            return form

        form, gains = np.eye(self.size), [1.0]
        for _ in range(length):
            parts = [along(route, form) for route in self._routes]
            error = up((len(parts) + 2) * EPSILON * sum(map(norm, parts)), len(parts) + 2)
            form = sum(parts) + 2 * error * np.eye(self.size)
            gains.append(float(up(np.sqrt(up(np.abs(form.diagonal()).sum(), self.size)), 1)))
        return np.array(gains)

    @property
    def work(self) -> int:
        """About how many multiplications `extended` costs."""
        return sum(stage.work(self.size) for route in self._routes for stage in route)


def grown(
    seed: Factor,
    optional: Sequence[WeightedStep],
    required: Sequence[WeightedStep],
    growth: Floats,
    *,
    forward: bool,
) -> Factor:
    """The factor of a set of histories, or without `forward` of tests, that begin with the vector `seed`.

    Each sequence takes the last few of the `optional` steps, from none to all, and then all the `required`
    ones. `growth[k]` bounds how much `k` further steps magnify an error, as `WeightedStep.growth` gives it.
    """
    steps = [*optional, *required]
    rows, error, stretch = seed.rows, seed.error * growth[len(steps)], 1.0
    # NumPy and SciPy each have a pool of BLAS threads, and called in turn they starve each other.
    with threadpool_limits(1, "blas"):
        for done, step in enumerate(steps, 1):
            announce(f"{'histories' if forward else 'tests'} of length {done:,} of {len(steps):,}")
            factor = step.extended(rows, seed if done <= len(optional) else None, forward=forward)
            error = up(error + stretch * factor.error * growth[len(steps) - done], 3)
            rows, stretch = factor.rows, float(up(stretch * factor.stretch, 1))
    return Factor(rows, float(up(error, 1)), stretch)


def _by_emissions(actions: Sequence[Dynamics]) -> list[list[Dynamics]]:
    """The actions in groups whose arrivals have exactly the same emissions and targets."""
    groups: dict[object, list[Dynamics]] = {}
    for dynamics in actions:
        key = dynamics.targets.tobytes(), tuple(dynamics.emissions.entries())
        groups.setdefault(key, []).append(dynamics)
    return list(groups.values())


def _emitters(dynamics: FloatDynamics, size: int, observation: int | None) -> list[Matrix]:
    """For each observation that can occur, or only for this one, the matrix from arrivals to new states."""
    emissions, shape, matrices = compressed(dynamics.emissions), (len(dynamics.targets), size), []
    for row, each in enumerate(dynamics.observations):
        if observation in (None, each):
            cells = slice(*emissions.indptr[row : row + 2])
            arrivals = emissions.indices[cells]
            matrices.append(
                compressed((emissions.data[cells], (arrivals, dynamics.targets[arrivals])), shape)
            )
    return matrices or [compressed(np.zeros(shape))]
