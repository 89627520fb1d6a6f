"""Dense elimination modulo a prime below 2^20, in floats that hold whole numbers and never round.

Floats let BLAS do the products. Every entry is less than the prime in size, and may be negative, so a sum of
up to 1,024 products is a whole number below 2^50. A *panel* is a block of upper rows that is eliminated at
once.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from exactpsr.certificate.fast.sparse import Array

# A panel's height is the number of products in a sum, which must stay below 2^50 for `_residues`.
_TALLEST_PANEL = 512
# Panels of a sixth of the matrix, and at least this height, keep most of the work in large BLAS products.
_PANELS_PER_MATRIX, _SHORTEST_PANEL = 6, 32
# Up to this many rows are reduced one by one. Each adds one product to an entry, in 64-bit integers.
_ROWS_ONE_BY_ONE = 16


class _Echelon(NamedTuple):
    """Rows in reduced echelon form: row i is 1 in the column `pivots[i]`, where the others are 0."""

    rows: Array
    pivots: list[int]

    def cleared(self, rows: Array, prime: int) -> Array:
        """Other rows, less the combinations of these that make them zero at the pivots."""
        return _residues(rows - rows[:, self.pivots] @ self.rows, prime)


def is_dense_invertible(square: Array, prime: int) -> bool:
    """Whether a square array of residues is invertible modulo the prime.

    That holds if and only if the panel's rows are independent, and the rows below are invertible once the
    panel has cleared its pivots' columns from them. What is left of those rows is the *Schur complement*.
    """
    if len(square) and (_is_triangular(square) or _is_triangular(square[:, ::-1])):
        return True
    while len(square):
        height = min(max(len(square) // _PANELS_PER_MATRIX, _SHORTEST_PANEL), _TALLEST_PANEL)
        panel, lower = _echelon(square[:height], prime), square[height:]
        if panel is None:
            return False
        others = np.delete(np.arange(len(square)), panel.pivots)
        taken_away = lower.take(panel.pivots, axis=1) @ panel.rows.take(others, axis=1)
        square = _residues(lower.take(others, axis=1) - taken_away, prime)
    return True


def _is_triangular(square: Array) -> bool:
    """Whether each row's first non-zero entry has a column of its own, which makes the array invertible."""
    is_set = square != 0
    return bool(is_set.any(axis=1).all() and np.bincount(is_set.argmax(axis=1)).max() == 1)


def _echelon(rows: Array, prime: int) -> _Echelon | None:
    """The rows' reduced echelon form, by halves, or None if they are dependent."""
    if len(rows) <= _ROWS_ONE_BY_ONE:
        return _echelon_one_by_one(rows, prime)
    half = len(rows) // 2
    upper = _echelon(rows[:half], prime)
    if upper is None:
        return None
    lower = _echelon(upper.cleared(rows[half:], prime), prime)
    if lower is None:
        return None
    return _Echelon(
        np.concatenate([lower.cleared(upper.rows, prime), lower.rows]), upper.pivots + lower.pivots
    )


def _echelon_one_by_one(rows: Array, prime: int) -> _Echelon | None:
    """The reduced echelon form of a few rows by Gauss-Jordan elimination, or None if they are dependent."""
    block, pivots = rows.astype(np.int64), []
    for index in range(len(block)):
        row = block[index] % prime
        pivot = int((row != 0).argmax())
        if not row[pivot]:
            return None
        row = row * pow(int(row[pivot]), -1, prime) % prime
        block -= block[:, pivot, None] % prime * row  # clears the pivot's column in every row
        block[index] = row
        pivots.append(pivot)
    return _Echelon(_residues(block.astype(np.float64), prime), pivots)


def _residues(array: Array, prime: int) -> Array:
    """Each whole float less the nearest multiple of the prime. This is exact, and quicker than `%`."""
    multiples = array * (1 / prime)
    np.rint(multiples, out=multiples)
    multiples *= -prime
    multiples += array
    return multiples
