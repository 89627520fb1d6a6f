"""Factors of all histories or all tests, grown one step at a time (proofs/spectrum.md).

There are too many sequences to keep a row for each. A `Factor` stands for that tall matrix X by a few `rows`:
X = U @ rows + E, where the norm of E is at most its `error`, and U changes lengths by at most the factor
`stretch`. To add a step to every sequence, the rows are multiplied by each operator G[a,o], and the products
are stacked and compressed again. For a large POMDP, that is done in two *stages*: by the transitions, and
then by the emissions.

The transitions lead from states to *arrivals*, and the emissions from arrivals to their *targets*, the new
states. In an ordinary POMDP the arrivals are just the new states.

Every rounding is accounted for. `up(x, n)` raises x by enough to cover n roundings.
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
    """One sparse matrix of a stage without its zero columns, or all the stage's dense matrices."""

    used_columns: Indices
    # The transpose of those columns. Dense matrices are held together, as matrices × used columns × rows.
    transposed: Matrix


class Stage:
    """Some matrices M of one shape, each of which is applied to every row of a factor.

    `matrices` is a list of sparse ones, or one dense array of matrices × rows × columns. Each entry is off by
    up to `roundings` roundings. The usual three are in making it a float, in taking the root of the number of
    actions, and in dividing by that root.

    `gain` bounds how much longer all of a row's products together are than the row.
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
        # An entry of a product is a sum down one column of a matrix, and each term can cost a rounding.
        longest_column = int((side_by_side != 0).sum(axis=0).max())
        self._relative_error = (longest_column + roundings + 1) * EPSILON
        # The spectral norm of the matrices side by side is at most the root of their largest column sum times
        # their largest row sum.
        column_sum, row_sum = (
            up(side_by_side.sum(axis=axis).max(), sum(side_by_side.shape)) for axis in (0, 1)
        )
        self.gain = float(up(np.sqrt(column_sum * row_sum), roundings + 1))

    @cached_property
    def transposed(self) -> Stage:
        """The stage of the transposed matrices. Histories grow by a stage, and tests by its transpose."""
        matrices = self.matrices.mT if is_dense(self.matrices) else [matrix.T for matrix in self.matrices]
        return Stage(matrices, self.roundings)

    def applied(self, factor: Factor) -> Factor:
        """The stack of the factor's products with each matrix."""
        images = gathered(self._images(np.ascontiguousarray(factor.rows.T)), self.width)
        # The new error is that of compressing the products, plus that of computing them. The old error is
        # multiplied along with the rows.
        new_error = images.error + self._relative_error * norm(factor.rows) * self.gain
        error = self.gain * factor.error + factor.stretch * new_error
        return Factor(images.rows, float(up(error, 6)), float(up(factor.stretch * images.stretch, 1)))

    def _images(self, columns: Floats) -> Iterator[Factor]:
        """A factor of `rows @ M` for the matrices M of each block that is not zero. `columns` is `rows.T`."""
        for used, block in self._blocks:
            if len(used):
                # (matrices × rows) × used columns
                image = Factor((block @ columns).mT.reshape(-1, len(used)))
                # An observation that few states emit uses few columns, and then as few rows will do.
                image = image.compressed() if 2 * len(used) < len(image.rows) else image
                rows = np.zeros((len(image.rows), self.width))
                rows[:, used] = image.rows
                yield Factor(rows, image.error, image.stretch)

    def moved_form(self, form: Floats) -> Floats:
        """The sum of `M.T @ form @ M` over the matrices M, rounded up as a quadratic form.

        That is, `x @ result @ x` is at least its true value for every x, because the identity times a bound
        on the rounding error is added. `WeightedStep.growth` needs this.
        """
        total, count = np.zeros((self.width, self.width)), len(self.matrices)
        for used, block in self._blocks:
            moved = block @ (block @ form.T).mT  # Mᵀ form M, at the used columns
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

    They are held as *routes*. A route is a list of stages, and stands for every product of one matrix from
    each. Actions with the same emissions share a route of two stages: their transitions, and then a matrix
    for each observation. Its work is that of its actions plus its observations, and not their product. A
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
        """The factor of `rows` times every operator, or without `forward` times every transpose.

        A `seed`, which is the vector of the empty sequence, is stacked on as one more row.
        """

        def along(route: list[Stage]) -> Factor:
            factor = Factor(rows)
            for stage in route if forward else [stage.transposed for stage in reversed(route)]:
                factor = stage.applied(factor)
            return factor

        return gathered(itertools.chain([seed] if seed else [], map(along, self._routes)), self.size)

    def growth(self, length: int) -> Floats:
        """For each number of steps k up to `length`, a bound on the factor by which they magnify an error.

        An error E becomes the stack of the products E G[w], over all sequences w of k steps. So the root of Σ
        ‖G[w]‖² is such a bound, in the Frobenius norm. That sum is the trace of Σ G[w]ᵀ G[w], which is found
        from the identity by taking `form` to Σ Gᵀ form G, k times. This bound usually falls with k, whereas
        the kth power of one step's `gain` may grow.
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
    ones. For example, three optional steps and the required step `listen tiger-left` give all histories of 1
    to 4 steps that end so. The shorter ones arise because `seed` is added as a new row after each optional
    step.

    Each step's own error is multiplied by `growth[k]`, from `WeightedStep.growth`, for the k steps still to
    come.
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
