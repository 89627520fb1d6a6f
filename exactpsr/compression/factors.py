"""Small factors of the weighted system-dynamics matrix, with bounds on their rounding errors.

The matrix is `P @ Q.T`, where `P` has a row for each history and `Q` for each test. Both have exponentially
many rows, so after each step QR replaces them by a few rows with the same singular values. The analysis of
the errors is in proofs/spectrum.md. `up(x, n)` raises x by enough to cover n float roundings.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from exactpsr.algebra.intervals import EPSILON, up
from exactpsr.algebra.sparse import Floats, Vector
from exactpsr.model.floats import rounded_vector

# Rows are compressed once they hold this many entries, which take 67 MB, so that memory does not grow
# with the alphabet.
_MAX_WAITING_ENTRIES = 2**23
# But at least this many rows for each column wait, since compressing leaves one for each.
_MIN_WAITING_ROWS_PER_COLUMN = 4


@dataclass(frozen=True, eq=False)
class Factor:
    """A few `rows` that stand for a matrix of any height, and have nearly its singular values.

    That matrix is `U @ rows + E`. The Frobenius norm of `E` is at most `error`, and the singular values of
    `U` lie between `1 / stretch` and `stretch`. Neither `U` nor `E` is stored.
    """

    rows: Floats
    error: float = 0.0
    stretch: float = 1.0

    @classmethod
    def of_vector(cls, vector: Vector, size: int) -> Factor:
        """An exact vector as a matrix of one row, whose error is that of rounding it."""
        row = rounded_vector(vector, size)[None]
        return cls(row, float(up(EPSILON * norm(row), 1)))

    @classmethod
    def stack(cls, parts: Sequence[Factor]) -> Factor:
        """The matrices one below the other."""
        errors = np.array([part.error for part in parts])
        return cls(np.vstack([part.rows for part in parts]), norm(errors), max(p.stretch for p in parts))

    def compressed(self) -> Factor:
        """The same matrix with no more rows than columns."""
        height, width = self.rows.shape
        if height <= width:
            return self
        # The recursive QR runs at the speed of matrix products, even for a tall matrix. Its R becomes the new
        # rows, and its Q is formed only so that `in_basis` can measure the error.
        packed, weights, _ = lapack.dgeqrt(width, self.rows)
        triangle = np.triu(packed[:width])
        # LAPACK gives Q as I − V T Vᵀ, with V below the diagonal of `packed` and T in `weights`.
        packed[:width] -= triangle
        np.fill_diagonal(packed, 1)
        basis = packed @ -(np.triu(weights) @ packed[:width].T)
        basis[:width] += np.eye(width)
        return self.in_basis(basis, triangle)

    def in_basis(self, basis: Floats, rows: Floats) -> Factor:
        """The same matrix with new `rows`, where `self.rows` is about `basis @ rows`.

        The result is valid whatever they are: a poor choice only raises its error and stretch.
        """
        stretch = stretch_of(basis)
        # Computing `basis @ rows` errs in proportion to the sum of the rows' lengths.
        summed_lengths = up(np.sqrt(up(np.square(rows).sum(axis=1), rows.shape[1])).sum(), len(rows) + 1)
        residual = norm(basis @ rows - self.rows) + (len(rows) + 1) * EPSILON * stretch * summed_lengths
        error = self.error + self.stretch * residual
        return Factor(rows, float(up(error, 6)), float(up(self.stretch * stretch, 1)))


def norm(matrix: Floats) -> float:
    """A bound on the Frobenius norm."""
    flat = matrix.ravel(order="K")
    return float(up(np.sqrt(up(flat @ flat, flat.size + 2)), 1))


def stretch_of(basis: Floats) -> float:
    """A bound on the singular values of nearly orthonormal columns, and on their reciprocals."""
    height, width = basis.shape
    # How far `basis.T @ basis` is from the identity, with the rounding of that product.
    defect = up(norm(basis.T @ basis - np.eye(width)) + (height + 1) * EPSILON * norm(basis) ** 2, 4)
    return float(up(1 + defect, 1)) if defect <= 0.5 else np.inf


def gathered(parts: Iterable[Factor], width: int) -> Factor:
    """The parts one below the other, with no more rows than columns. Each part has `width` columns."""
    waiting, height = [Factor(np.zeros((0, width)))], 0
    for part in parts:
        waiting.append(part)
        height += len(part.rows)
        if height > max(_MIN_WAITING_ROWS_PER_COLUMN * width, _MAX_WAITING_ENTRIES // width):
            waiting, height = [Factor.stack(waiting).compressed()], 0
    return Factor.stack(waiting).compressed()
