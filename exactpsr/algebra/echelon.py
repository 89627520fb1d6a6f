"""Reduced row echelon forms modulo a prime, grown a block of rows at a time.

Elimination halves its rows recursively, so nearly all of its work is matrix products. Rows and columns
that are zero take no part, so a model that splits into blocks costs about what its blocks cost.
"""

from __future__ import annotations

import copy

import numpy as np

from exactpsr import limits
from exactpsr.algebra.modular import Matrix, Modulus, assemble, take_columns, used_columns, used_rows
from exactpsr.algebra.sparse import Floats, Indices

BLOCK_ROWS = 512
_LEAF_ROWS = 24


class Echelon:
    """Row `i` is 1 at `pivots[i]`, `rest[i]` at `columns`, and zero elsewhere."""

    def __init__(self, width: int, modulus: Modulus) -> None:
        self.width = width
        self.modulus = modulus
        self.pivots: Indices = np.empty(0, dtype=np.int64)
        self.columns: Indices = np.empty(0, dtype=np.int64)
        self.rest: Floats = np.empty((0, 0))

    @property
    def rank(self) -> int:
        return len(self.pivots)

    def copy(self) -> Echelon:
        other = copy.copy(self)
        other.rest = self.rest.copy()
        return other

    def insert(self, rows: Matrix, most: int | None = None) -> Indices:
        """Add the rows in order, until the rank is at least `most`. Returns those that raised the rank."""
        most = self.width if most is None else most
        candidates = used_rows(rows)
        kept = [candidates[:0]]
        for start in range(0, len(candidates), BLOCK_ROWS):
            if self.rank < most:
                block = candidates[start : start + BLOCK_ROWS]
                kept.append(block[self._insert(rows if len(block) == rows.shape[0] else rows[block])])
        return np.concatenate(kept)

    def annihilator(self) -> Floats:
        """A random column whose product with every row is zero."""
        column = self.modulus.random(self.width)
        column[self.pivots] = -self.modulus.multiply(self.rest, column[self.columns])
        return column[:, None]

    def canonical(self) -> tuple[Indices, Indices, Indices]:
        """`pivots`, `columns` and `rest` in the one form that every basis of this space leads to."""
        order = np.argsort(self.pivots)
        return self.pivots[order], self.columns, self.rest[order].astype(np.int64) % self.modulus.prime

    @property
    def key(self) -> bytes:
        """Equal for equal spaces."""
        return b"".join(
            part.tobytes() for part in (np.array([self.rank, len(self.columns)]), *self.canonical())
        )

    def basis(self) -> Matrix:
        rows, places = np.nonzero(self.rest)
        return assemble(
            (self.rank, self.width),
            np.concatenate([np.arange(self.rank), rows]),
            np.concatenate([self.pivots, self.columns[places]]),
            np.concatenate([np.ones(self.rank), self.rest[rows, places]]),
        )

    def _insert(self, rows: Matrix) -> Indices:
        used = np.zeros(self.width, dtype=bool)
        used[used_columns(rows)] = True
        touched = np.flatnonzero(used[self.pivots])
        used[self.pivots] = False
        used[self.columns] = True
        columns = np.flatnonzero(used)
        limits.require(self.rank * len(columns), limits.BASIS_ENTRIES, "entries in one echelon basis")
        rest = self.rest
        if len(columns) > len(self.columns):
            rest = np.zeros((self.rank, len(columns)))
            rest[:, np.searchsorted(columns, self.columns)] = self.rest
        block = take_columns(rows, columns)
        if len(touched) and len(self.columns):
            weights = take_columns(rows, self.pivots[touched])
            self.modulus.subtract_product(
                block, weights, rest if len(touched) == self.rank else rest[touched]
            )
        kept, pivots, block = _eliminate(block, self.modulus)
        if len(kept):
            rest = np.concatenate([_clear(rest, pivots, block, self.modulus), block])
            remaining = rest.any(axis=0)
            remaining[pivots] = False
            self.pivots = np.concatenate([self.pivots, columns[pivots]])
            self.columns, self.rest = columns[remaining], rest.compress(remaining, axis=1)
        return kept


def independent_rows(rows: Matrix, modulus: Modulus, most: int | None = None) -> Indices:
    """The rows that do not depend on those before them; only the first `most`, if given."""
    return Echelon(rows.shape[1], modulus).insert(rows, most)[:most]


def _clear(rows: Floats, pivots: Indices, basis: Floats, modulus: Modulus) -> Floats:
    """Make `rows` zero at the pivots of `basis`, in place."""
    weights = rows.take(pivots, axis=1)
    touched = np.flatnonzero(weights.any(axis=1))
    if 2 * len(touched) > len(rows):
        modulus.subtract_product(rows, weights, basis)
    elif len(touched):
        rows[touched] = modulus.subtract_product(rows[touched], weights[touched], basis)
    return rows


def _eliminate(rows: Floats, modulus: Modulus) -> tuple[Indices, Indices, Floats]:
    """The first independent rows, their pivots, and their reduced form."""
    alive, columns = np.flatnonzero(rows.any(axis=1)), np.flatnonzero(rows.any(axis=0))
    if not len(alive):
        return alive, columns, rows[:0]
    narrowed = 4 * len(columns) < 3 * rows.shape[1]
    block = rows[alive].take(columns, axis=1) if narrowed else rows[alive]
    if len(block) <= _LEAF_ROWS:
        kept, pivots, basis = _eliminate_few(block, modulus)
    else:
        half = len(block) // 2
        first, first_pivots, upper = _eliminate(block[:half], modulus)
        later, later_pivots, lower = _eliminate(_clear(block[half:], first_pivots, upper, modulus), modulus)
        kept, pivots = np.concatenate([first, later + half]), np.concatenate([first_pivots, later_pivots])
        basis = np.concatenate([_clear(upper, later_pivots, lower, modulus), lower])
    if not narrowed:
        return alive[kept], pivots, basis
    widened = np.zeros((len(kept), rows.shape[1]))
    widened[:, columns] = basis
    return alive[kept], columns[pivots], widened


def _eliminate_few(rows: Floats, modulus: Modulus) -> tuple[Indices, Indices, Floats]:
    # Integers need one call to reduce, not four, and these few updates cannot overflow them.
    prime, block = modulus.prime, rows.astype(np.int64)
    kept, pivots = [], []
    for index in range(len(block)):
        row = block[index] % prime
        support = row.nonzero()[0]
        if len(support):
            pivot = support[0]
            row = row * pow(int(row[pivot]), -1, prime) % prime
            block -= (block[:, pivot, None] % prime) * row
            block[index] = row
            kept.append(index)
            pivots.append(pivot)
    return np.array(kept), np.array(pivots), modulus.reduce(block[kept].astype(np.float64))
