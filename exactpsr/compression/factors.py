"""Small factors of the weighted system-dynamics matrix, with bounds on their rounding errors.

The matrix is `P @ Q.T`, where `P` has a row for each history and `Q` for each test. Both have exponentially
many rows, so after each step QR replaces them by a few rows with the same singular values. The analysis of
the errors is in proofs/spectrum.md.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from threadpoolctl import threadpool_limits

from exactpsr.algebra.intervals import EPSILON, up
from exactpsr.algebra.matrices import Matrix
from exactpsr.algebra.sparse import Floats, Vector
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.filtering import rounded_sparse
from exactpsr.model.floats import rounded_vector
from exactpsr.model.system import LinearSystem
from exactpsr.progress import announce

# Rows are compressed once they hold this many entries, so that memory does not grow with the alphabet.
_MOST_WAITING = 2**23


@dataclass(frozen=True, eq=False)
class Factor:
    """Stands for a matrix `U @ rows + E` of any height, where `E` has a Frobenius norm of at most `error`
    and the singular values of `U` lie between `1 / stretch` and `stretch`."""

    rows: Floats
    error: float = 0.0
    stretch: float = 1.0

    @classmethod
    def of_vector(cls, vector: Vector, size: int) -> Factor:
        row = rounded_vector(vector, size)[None]
        return cls(row, float(up(EPSILON * norm(row), 1)))

    @classmethod
    def stack(cls, parts: Sequence[Factor]) -> Factor:
        errors = np.array([part.error for part in parts])
        return cls(np.vstack([part.rows for part in parts]), norm(errors), max(p.stretch for p in parts))

    def compressed(self) -> Factor:
        """The same matrix with no more rows than columns."""
        height, width = self.rows.shape
        if height <= width:
            return self
        # The recursive QR runs at the speed of matrix products, even for a tall matrix.
        packed, weights, _ = lapack.dgeqrt(width, self.rows)
        triangle = np.triu(packed[:width])
        packed[:width] -= triangle
        np.fill_diagonal(packed, 1)
        basis = packed @ -(np.triu(weights) @ packed[:width].T)
        basis[:width] += np.eye(width)
        return self.in_basis(basis, triangle)

    def in_basis(self, basis: Floats, rows: Floats) -> Factor:
        """The same matrix with new rows, where `self.rows` is about `basis @ rows`. Any guess is valid."""
        stretch = stretch_of(basis)
        lengths = up(np.sqrt(up(np.square(rows).sum(axis=1), rows.shape[1])).sum(), len(rows) + 1)
        error = norm(basis @ rows - self.rows) + (len(rows) + 1) * EPSILON * stretch * lengths
        return Factor(
            rows, float(up(self.error + self.stretch * error, 6)), float(up(self.stretch * stretch, 1))
        )


def norm(matrix: Floats) -> float:
    """A bound on the Frobenius norm."""
    flat = matrix.ravel(order="K")
    return float(up(np.sqrt(up(flat @ flat, flat.size + 2)), 1))


def stretch_of(basis: Floats) -> float:
    """A bound on the singular values of nearly orthonormal columns, and on their reciprocals."""
    height, width = basis.shape
    defect = up(norm(basis.T @ basis - np.eye(width)) + (height + 1) * EPSILON * norm(basis) ** 2, 4)
    return float(up(1 + defect, 1)) if defect <= 0.5 else np.inf


class _Stage:
    """Half of a step: some sparse matrices, each of which is applied to every row. Each entry has been
    rounded up to three times."""

    def __init__(self, matrices: Sequence[Matrix]) -> None:
        self.matrices, self.width = matrices, int(matrices[0].shape[1])
        # Each matrix as its non-zero columns and their transpose, which SciPy multiplies fastest.
        self._blocks = []
        for matrix in matrices:
            used = np.unique(matrix.tocsr().indices)
            self._blocks.append((used, sparse.csr_array(matrix.T)[used]))
        sizes = abs(sparse.hstack(matrices, format="csc"))
        self._roundings = (int(np.diff(sizes.indptr).max()) + 4) * EPSILON
        # A bound on the spectral norm of the matrices side by side.
        product = up(sizes.sum(axis=0).max(), sum(sizes.shape)) * up(
            sizes.sum(axis=1).max(), sum(sizes.shape)
        )
        self.gain = float(up(np.sqrt(product), 4))

    @cached_property
    def transposed(self) -> _Stage:
        return _Stage([matrix.T for matrix in self.matrices])

    def applied(self, factor: Factor) -> Factor:
        """The stack of the factor's products with each matrix."""
        images = gathered(self._images(np.ascontiguousarray(factor.rows.T)), self.width)
        error = images.error + self._roundings * norm(factor.rows) * self.gain
        total = self.gain * factor.error + factor.stretch * error
        return Factor(images.rows, float(up(total, 6)), float(up(factor.stretch * images.stretch, 1)))

    def _images(self, columns: Floats) -> Iterator[Factor]:
        """The products of some rows, given as `columns`, with each matrix."""
        for used, block in self._blocks:
            image = Factor((block @ columns).T)
            if len(used) == self.width:
                yield image
            elif len(used):
                # An observation that few states emit needs only as many rows.
                image = image.compressed() if 2 * len(used) < len(image.rows) else image
                rows = np.zeros((len(image.rows), self.width))
                rows[:, used] = image.rows
                yield Factor(rows, image.error, image.stretch)

    def moved_form(self, form: Floats) -> Floats:
        """A quadratic form that is at least the sum of `M.T @ form @ M` over the matrices."""
        total = np.zeros((self.width, self.width))
        for used, block in self._blocks:
            total[np.ix_(used, used)] += block @ (block @ form.T).T
        count = len(self._blocks)
        error = (2 * self._roundings + (count + 2) * EPSILON) * norm(form) * count * self.gain**2
        return total + float(up(2 * error, 8)) * np.eye(self.width)

    def work(self, height: int) -> int:
        """About how many multiplications it costs to compress the products with a factor of this height."""
        rows = sum(min(height, 2 * len(used)) for used, _ in self._blocks)
        return rows * self.width * (min(height, self.width) + 50) + 200_000 * len(self._blocks)


def gathered(parts: Iterable[Factor], width: int) -> Factor:
    """The parts stacked, and compressed."""
    waiting, height = [Factor(np.zeros((0, width)))], 0
    for part in parts:
        waiting.append(part)
        height += len(part.rows)
        if height > max(4 * width, _MOST_WAITING // width):
            waiting, height = [Factor.stack(waiting).compressed()], 0
    return Factor.stack(waiting).compressed()


class Step:
    """The operators `G[a, o] / sqrt(actions)`, or only those of one action or one observation.

    Actions with the same emissions form a group, whose work is that of its actions plus its observations
    and not their product.
    """

    def __init__(
        self, system: LinearSystem, action: int | None = None, observation: int | None = None
    ) -> None:
        self.size = len(system.states)
        groups: list[list[Dynamics]] = []
        for dynamics in system.dynamics if action is None else [system.dynamics[action]]:
            if group := next((each for each in groups if _emit_alike(each[0], dynamics)), None):
                group.append(dynamics)
            else:
                groups.append([dynamics])
        weight = np.sqrt(len(system.actions))
        self._groups = [
            (
                _Stage([rounded_sparse(dynamics.transitions) / weight for dynamics in group]),
                _Stage(_emitters(group[0], self.size, observation)),
            )
            for group in groups
        ]

    def extended(self, rows: Floats, forward: bool, seed: Factor | None = None) -> Factor:
        """The factor of `rows` times every operator, or every transpose, with `seed` as one more row."""
        stages = (
            self._groups if forward else [(emit.transposed, move.transposed) for move, emit in self._groups]
        )
        parts = (second.applied(first.applied(Factor(rows))) for first, second in stages)
        return gathered(itertools.chain([] if seed is None else [seed], parts), self.size)

    def growth(self, length: int) -> Floats:
        """For each number of steps, a bound on the factor by which they can magnify an error."""
        form, gains = np.eye(self.size), [1.0]
        for _ in range(length):
            parts = [emit.moved_form(move.moved_form(form)) for move, emit in self._groups]
            error = up((len(parts) + 2) * EPSILON * sum(map(norm, parts)), len(parts) + 2)
            form = sum(parts) + 2 * error * np.eye(self.size)
            gains.append(float(up(np.sqrt(up(np.abs(form.diagonal()).sum(), self.size)), 1)))
        return np.array(gains)

    @property
    def work(self) -> int:
        return sum(move.work(self.size) + emit.work(self.size) for move, emit in self._groups)


def grown(seed: Factor, steps: Sequence[tuple[Step, bool]], forward: bool, growth: Floats) -> Factor:
    """The factor of all sequences made of these steps. A step marked True adds the empty sequence again."""
    factor, error, stretch = seed, seed.error * growth[len(steps)], 1.0
    # NumPy and SciPy each have a pool of BLAS threads, and called in turn they starve each other.
    with threadpool_limits(1, "blas"):
        for done, (step, restarts) in enumerate(steps, 1):
            announce(f"{'histories' if forward else 'tests'} of length {done:,} of {len(steps):,}")
            factor = step.extended(factor.rows, forward, seed if restarts else None)
            error = up(error + stretch * factor.error * growth[len(steps) - done], 3)
            stretch = float(up(stretch * factor.stretch, 1))
    return Factor(factor.rows, float(up(error, 1)), stretch)


def _emitters(dynamics: Dynamics, size: int, observation: int | None) -> list[Matrix]:
    """For each observation that can occur, the matrix from arrivals to the new states."""
    chances = rounded_sparse(dynamics.emissions).tocsc()
    possible = np.flatnonzero(np.diff(chances.indptr)).tolist() or [0]
    matrices = []
    for column in possible if observation is None else [observation]:
        cells = slice(*chances.indptr[column : column + 2])
        places = chances.indices[cells], dynamics.targets[chances.indices[cells]]
        matrices.append(sparse.csr_array((chances.data[cells], places), (chances.shape[0], size)))
    return matrices


def _emit_alike(first: Dynamics, second: Dynamics) -> bool:
    return np.array_equal(first.targets, second.targets) and first.emissions.by_row == second.emissions.by_row
